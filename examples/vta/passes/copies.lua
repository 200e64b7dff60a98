-- Recognising a nest as a copy of a box, with constant padding around it.
--
--   nest:  for y in range(4), x in range(16) do B[y][x] = if_then_else(1 <= y, A[y - 1][x], 0)
--   copy:  from A to B, on axes y (1 of padding, then 3 rows) and x (16)

local nests = require("vta.passes.nests")
local tvm = require("tvm")

local arith, ir, tir = tvm.arith, tvm.ir, tvm.tir

---@class vta.CopyAxis: vta.Loop
---@field to integer How far a trip moves in the target.
---@field from integer The same for the source.
---@field conditions tvm.Expr[] On its variable. Where one fails, the target gets padding.

---@class vta.Copy
---@field target tvm.Node A Store.
---@field source tvm.Node A Load.
---@field to tvm.Dim The target's offset in the first trip.
---@field from tvm.Dim The source's, which may be outside it.
---@field axes vta.CopyAxis[] Outermost first.
---@field conditions tvm.Expr[] Those that no loop of the nest changes.
---@field padding integer

local copies = {}

local function conjuncts(condition, list)
  if ir.kind(condition) == "And" then
    conjuncts(condition.a, list)
    conjuncts(condition.b, list)
  else
    table.insert(list, condition)
  end
end

---The axis that a condition bounds; the copy itself if it bounds none; nil if it is no bound.
local function owner_of(condition, copy)
  local owner = copy
  for _, axis in ipairs(copy.axes) do
    if ir.mentions(condition, axis.var) then
      if owner ~= copy or arith.deduce_bound(axis.var, condition):is_nothing() then return nil end
      owner = axis
    end
  end
  return owner
end

---@param nest vta.Nest Around a Store.
---@return vta.Copy?
function copies.match(nest)
  local value, conditions, padding = nest.body.value, {}, 0
  if ir.kind(value) == "Select" and ir.kind(value.if_false) == "IntImm" then
    value, padding = value.if_true, value.if_false.value
    conjuncts(nest.body.value.condition, conditions)
  end
  local source = ir.kind(value) == "Cast" and value.value or value
  if ir.kind(source) ~= "Load" then return nil end
  local to, to_strides = nests.strides(nest.body, nest.loops)
  local from, from_strides = nests.strides(source, nest.loops)
  local copy = { target = nest.body, source = source, to = to, from = from, axes = {},
    conditions = {}, padding = padding }
  for i, loop in ipairs(nest.loops) do
    copy.axes[i] = { var = loop.var, extent = loop.extent, to = to_strides[i],
      from = from_strides[i], conditions = {} }
  end
  for _, condition in ipairs(conditions) do
    local owner = owner_of(condition, copy)
    if not owner then return nil end
    table.insert(owner.conditions, condition)
  end
  return copy
end

---The trips of an axis that read the source.
---@param axis vta.CopyAxis
---@return tvm.Dim begin
---@return tvm.Dim stop From `begin` to the extent.
function copies.inside(axis)
  if #axis.conditions == 0 then return 0, axis.extent end
  local first, last =
    arith.deduce_bound(axis.var, tir.all(table.unpack(axis.conditions))):finite_ends()
  local begin = first and tir.min(tir.max(first, 0), axis.extent) or 0
  return begin, last and tir.min(tir.max(last + 1, begin), axis.extent) or axis.extent
end

return copies
