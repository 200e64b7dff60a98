-- Decide whose memory each value of a fused function is.
--
-- A reshape is its source. The operands of a concatenation are computed straight into their places
-- in it, and a slice is read where it lies, so that neither needs a kernel. Both nest.

local access = require("tvm.relay.access")
local caches = require("tvm.relay.memory.caches")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local parts = require("tvm.relay.memory.parts")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")
local view = require("tvm.relay.memory.view")

---@class tvm.Home
---@field owner tvm.Value It has a buffer.
---@field place? tvm.View Nil for the whole buffer.
---@field is_in_cache? boolean The place's pitch accounts for the buffer's strides.

---What is left of a concatenation: an operand that lives elsewhere.
---@class tvm.Copy
---@field source tvm.Value
---@field home tvm.Home

---@class tvm.MemoryPlan
---@field results table<tvm.Value, tvm.Value[]> For each group's call, a value for each result.
---@field copies table<tvm.Value, tvm.Copy[]> For each call whose group need not run.
---@field pasts table<tvm.Value, tvm.Value> For each output that is a cache, the input it extends.
---@field private flow tvm.Dataflow
---@field private sources table<tvm.Value, tvm.Value> What each value is a reshape of, or itself.
---@field private uses table<tvm.Value, { call: tvm.Value, tensor: tvm.Value }[]> By source.
---@field private homes table<tvm.Value, tvm.Home> Of the sources that lie in another's buffer.
---@field private is_output table<tvm.Value, integer> By source: how many outputs it is.
---@field private view_takers table<tvm.Value, boolean> By call, once asked.
local Plan = {}
Plan.__index = Plan

---@param value tvm.Value
---@return tvm.Home
function Plan:home_of(value)
  local source = self.sources[value]
  return self.homes[source] or { owner = source }
end

---@param value tvm.Value
---@return tvm.View? place Nil unless the value is the past or the present of a cache.
function Plan:cache_place(value)
  local home = self.homes[value]
  return home and rawequal(home.owner, value) and home.place or nil
end

---@private
function Plan:find_sources()
  local sources, uses = self.sources, self.uses
  for _, value in ipairs(self.flow.order) do
    local kind, args = ir.kind(value), self.flow.args[value]
    if kind == "Item" then
      sources[value] = self.results[args[1]][value.index + 1]
    elseif access.of(value).is_reshape then
      sources[value] = sources[args[1]]
    else
      sources[value], uses[value] = value, {}
      self.results[value] = kind == "GraphCall" and make.items(value) or nil
      for _, result in ipairs(self.results[value] or {}) do
        sources[result], uses[result] = result, { { call = value, tensor = result } }
      end
      for _, arg in ipairs(args) do
        table.insert(uses[sources[arg]], { call = value, tensor = arg })
      end
    end
  end
  for _, output in ipairs(self.flow.outputs) do
    self.is_output[sources[output]] = (self.is_output[sources[output]] or 0) + 1
  end
end

---@return tvm.Home
local function moved(home, place)
  return { owner = home.owner, place = place, is_in_cache = home.is_in_cache }
end

---An opaque operator may hand its buffers to code that takes them to be compact.
local function takes_views(group)
  for _, member in ipairs((graph.order(graph.outputs(group)))) do
    if signature.of(member) and access.of(member).class == "opaque" then return false end
  end
  return true
end

---@private
function Plan:takes_views(call)
  if self.view_takers[call] == nil then self.view_takers[call] = takes_views(call.op) end
  return self.view_takers[call]
end

---Whether every kernel that reads or writes a call's result can do so at a place.
---@private
function Plan:suits(call, place)
  for _, use in ipairs(self.uses[call]) do
    if not (view.suits(place, use.tensor) and self:takes_views(use.call)) then return false end
  end
  return true
end

---Where the result of a call would be, at `place` in a tensor that lives at `home`.
---@private
---@return tvm.Home? home Nil if it cannot live there.
function Plan:try_home(call, home, place)
  local whole = view.within(home.place, place)
  local is_free = self.results[call] and not (self.homes[call] or self.is_output[call])
  if not (whole and is_free) or extents.count(call.shape) == 0 then return nil end
  return self:suits(call, whole) and moved(home, whole) or nil
end

---The values that a concatenation's group joins, in order.
local function operands_of(call)
  local args, given = {}, call.args
  for position, param in ipairs(call.op.params) do args[param] = given[position] end
  return graph.look_up(call.op.body.args, args)
end

---Let a concatenation share memory with its first operand, if that is an input with no other use.
---@private
function Plan:try_cache(call, places, is_wanted)
  local operands = operands_of(call)
  local past = operands[1]
  if ir.kind(past) ~= "GraphVar" or not is_wanted(past, call) then return end
  if #self.uses[past] > 1 or self.is_output[past] or self.is_output[call] ~= 1 then return end
  local position = shapes.position(call.op.body.attrs.axis, #call.shape)
  local place = caches.place_of(call, position)
  if type(past.shape[position]) == "number" or not self:suits(call, place) then return end
  for number, operand in ipairs(operands) do
    if number > 1 and rawequal(operand, past) then return end
    if not view.suits(places[number], operand) then return end
  end
  self.pasts[call] = past
  self.homes[call] = { owner = call, place = place, is_in_cache = true }
  self.homes[past] = { owner = past, place = caches.place_of(past, position), is_in_cache = true }
end

---One kernel copies all the operands at about the cost of a step for each, so most must be placed.
---@private
function Plan:place_operands(call, places)
  local home, placed, placed_count, copies = self:home_of(call), {}, 0, {}
  for number, operand in ipairs(operands_of(call)) do
    local place = view.within(home.place, places[number])
    local source = self.sources[operand]
    if not (place and view.suits(place, operand)) then return end
    local found = not placed[source] and self:try_home(source, home, places[number])
    if found then
      placed[source], placed_count = found, placed_count + 1
    elseif extents.count(operand.shape) > 0 then
      copies[#copies + 1] = { source = operand, home = moved(home, place) }
    end
  end
  if placed_count < math.max(#copies, 1) and not self.pasts[call] then return end
  for source, found in pairs(placed) do self.homes[source] = found end
  self.copies[call] = copies
end

---The one operator of a group that MarkViews chose.
local function marked_operator(value)
  local is_group = ir.kind(value) == "GraphCall" and type(value.op) ~= "string"
  return is_group and value.op.attrs.is_view and value.op.body or nil
end

---@param flow tvm.Dataflow Of a function that has been through FuseOps.
---@param may_share fun(input: tvm.Value, output: tvm.Value): boolean
---@return tvm.MemoryPlan
function Plan.new(flow, may_share)
  local self = setmetatable({ flow = flow, results = {}, copies = {}, pasts = {} }, Plan)
  self.sources, self.uses, self.homes, self.is_output = {}, {}, {}, {}
  self.view_takers = {}
  self:find_sources()
  -- A concatenation has its own place before its operands get theirs.
  for position = #flow.order, 1, -1 do
    local call = flow.order[position]
    local operator = marked_operator(call)
    local places = operator and parts.of_concatenation(operator)
    if places then
      self:try_cache(call, places, may_share)
      self:place_operands(call, places)
    end
  end
  for _, call in ipairs(flow.order) do
    local operator = marked_operator(call)
    local place = operator and parts.of_slice(operator)
    local home = place and self:try_home(call, self:home_of(call.args[1]), place)
    if home then self.homes[call], self.copies[call] = home, {} end
  end
  return self
end

return Plan
