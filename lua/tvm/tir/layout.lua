-- Layouts such as "NCHW16c", and the maps between the indices and shapes of two of them.
--
-- A capital letter is a primal axis. A number and a small letter are a block of that axis: channel
-- 37 of "NCHW" is C = 2 and c = 5 of "NCHW16c".

local arith = require("tvm.arith")
local ascii = require("tvm.runtime.ascii")
local errors = require("tvm.runtime.errors")
local tir = require("tvm.tir")

---@class tvm.Layout
---@field name string
---@field axes string[] A letter for each axis.
---@field ndim integer
---@field package positions table<string, integer>
---@field package factors table<string, integer> By primal axis.
local Layout = {}
Layout.__index = Layout

function Layout:__tostring() return self.name end

function Layout:__eq(other) return self.name == other.name end

---The position of an axis.
---@param axis string A letter.
---@return integer? number From 0; nil if there is no such axis.
function Layout:index_of(axis) return self.positions[axis] and self.positions[axis] - 1 end

---The factor by which an axis is blocked.
---@param axis string A letter, in either case.
---@return integer? factor The length of its block; nil if it has none.
function Layout:factor_of(axis) return self.factors[ascii.upper(axis)] end

local layout = {}

local function add_axis(self, digits, letter)
  local function refuse(reason) errors.raise("layout '%s': '%s' %s", self.name, letter, reason) end
  if self.positions[letter] then refuse("appears twice") end
  if letter:find("%l") then
    local factor = #digits < 10 and tonumber(digits) or 0
    if factor < 1 then refuse("needs the length of its block before it, as in NCHW16c") end
    if not self.name:find(ascii.upper(letter)) then
      refuse("is a block of an axis that is missing")
    end
    self.factors[ascii.upper(letter)] = factor
  elseif digits ~= "" then
    refuse("is a primal axis, which takes no number")
  end
  self.ndim = self.ndim + 1
  self.axes[self.ndim], self.positions[letter] = letter, self.ndim
end

---A layout such as "NCHW16c". A capital is an axis, and a number and a small letter a block of it.
---@param name string|tvm.Layout
---@return tvm.Layout
function layout.parse(name)
  if getmetatable(name) == Layout then return name --[[@as tvm.Layout]] end
  if type(name) ~= "string" or not name:find("^[0-9A-Za-z]*$") or name:find("%d$") then
    errors.raise('a layout is written like "NCHW16c", not %s', errors.describe(name))
  end
  ---@cast name string
  local self = { name = name, axes = {}, ndim = 0, positions = {}, factors = {} }
  for digits, letter in name:gmatch("(%d*)(%a)") do add_axis(self, digits, letter) end
  return setmetatable(self, Layout)
end

local function check_rank(from, list)
  if type(list) == "table" and #list == from.ndim then return end
  errors.raise("layout '%s' needs a list of %d items, one for each axis", from.name, from.ndim)
end

---The position along each primal axis, with its block put back in.
---@param index tvm.Extent[]
---@return table<string, tvm.Extent>
function Layout:primal_index(index)
  check_rank(self, index)
  local primal = {}
  for position, axis in ipairs(self.axes) do
    local factor = self.factors[axis]
    primal[axis] = factor and index[position] * factor + index[self.positions[ascii.lower(axis)]]
      or axis:find("%u") and index[position] or nil
  end
  return primal
end

---The extent of each primal axis, with its block put back in.
---@param shape tvm.Extent[]
---@return table<string, tvm.Extent>
function Layout:primal_shape(shape)
  check_rank(self, shape)
  local primal = {}
  for position, axis in ipairs(self.axes) do
    if axis:find("%u") then
      primal[axis] = shape[position] * (self.factors[axis] or 1)
    elseif arith.prove(tir.ne(shape[position], self.factors[ascii.upper(axis)])) then
      errors.raise("layout '%s': the extent of '%s' cannot be %s", self.name, axis, shape[position])
    end
  end
  return primal
end

local function map_index(from, to, index)
  local primal, mapped = from:primal_index(index), {}
  for position, axis in ipairs(to.axes) do
    local whole, factor = primal[ascii.upper(axis)], to:factor_of(axis) or 1
    mapped[position] = arith.simplify(axis:find("%u") and whole // factor or whole % factor)
  end
  return mapped
end

local function map_shape(from, to, shape)
  local primal, mapped = from:primal_shape(shape), {}
  for position, axis in ipairs(to.axes) do
    local factor = to:factor_of(axis) or 1
    mapped[position] = primal[axis] and arith.simplify((primal[axis] + factor - 1) // factor)
      or factor
  end
  return mapped
end

---@class tvm.BijectiveLayout
---@field src_layout tvm.Layout
---@field dst_layout tvm.Layout
local Bijective = {}
Bijective.__index = Bijective

---An index of the source layout, in the other.
---@param index tvm.Extent[]
---@return tvm.Extent[]
function Bijective:forward_index(index)
  return map_index(self.src_layout, self.dst_layout, index)
end

---The inverse of `forward_index`.
---@param index tvm.Extent[]
---@return tvm.Extent[]
function Bijective:backward_index(index)
  return map_index(self.dst_layout, self.src_layout, index)
end

---A shape of the source layout, in the other. A last block that is not full counts as a whole one.
---@param shape tvm.Extent[]
---@return tvm.Extent[]
function Bijective:forward_shape(shape)
  return map_shape(self.src_layout, self.dst_layout, shape)
end

---A shape of the other layout, in the source one.
---@param shape tvm.Extent[]
---@return tvm.Extent[]
function Bijective:backward_shape(shape)
  return map_shape(self.dst_layout, self.src_layout, shape)
end

local function primal_axes(of)
  local letters = {}
  for letter in of.name:gmatch("%u") do letters[#letters + 1] = letter end
  table.sort(letters)
  return table.concat(letters)
end

---The map between two layouts of the same primal axes.
---@param src string|tvm.Layout
---@param dst string|tvm.Layout
---@return tvm.BijectiveLayout
function layout.bijective(src, dst)
  local from, to = layout.parse(src), layout.parse(dst)
  if primal_axes(from) ~= primal_axes(to) then
    errors.raise("the layouts '%s' and '%s' must have the same capital letters", from, to)
  end
  return setmetatable({ src_layout = from, dst_layout = to }, Bijective)
end

return layout
