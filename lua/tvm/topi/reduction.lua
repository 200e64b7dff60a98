-- A reduction over some axes of a tensor: the loops that sums, norms and softmax all share.

local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

---@class tvm.Reduction
---@field input_shape tvm.Dim[]
---@field shape tvm.Dim[] Of the result.
---@field count tvm.Dim How many elements make one of the result.
---@field reduced table<integer, boolean> By position.
---@field keepdims boolean
local Reduction = {}
Reduction.__index = Reduction

---@param input_shape tvm.Dim[]
---@param axis? integer|integer[] All axes, if nil.
---@param keepdims? boolean Whether reduced axes stay, with extent 1.
---@return tvm.Reduction
function Reduction.new(input_shape, axis, keepdims)
  local _, reduced = shapes.positions(axis, #input_shape)
  local shape, extents = {}, {}
  for position, dim in ipairs(input_shape) do
    if reduced[position] then extents[#extents + 1] = dim end
    if keepdims or not reduced[position] then shape[#shape + 1] = reduced[position] and 1 or dim end
  end
  return setmetatable({
    input_shape = input_shape,
    shape = shape,
    count = shapes.product(extents),
    reduced = reduced,
    keepdims = keepdims or false,
  }, Reduction)
end

---The element of `result` that an element of the input goes into.
---@param result tvm.TeTensor
---@param input_index tvm.Dim[]
---@return tvm.Expr
function Reduction:read(result, input_index)
  local index = {}
  for position, value in ipairs(input_index) do
    if not self.reduced[position] then
      index[#index + 1] = value
    elseif self.keepdims then
      index[#index + 1] = 0
    end
  end
  return shapes.read(result, index)
end

---@param name string
---@param reducer function Such as `te.sum`.
---@param element fun(input_index: tvm.Expr[]): tvm.Expr
---@param finish? fun(total: tvm.Expr): tvm.Expr
---@return tvm.TeTensor
function Reduction:compute(name, reducer, element, finish)
  return shapes.compute(name, self.shape, function(index)
    local input_index, axes = {}, {}
    for position, dim in ipairs(self.input_shape) do
      if self.reduced[position] then
        axes[#axes + 1] = te.reduce_axis({ 0, dim }, { name = "k" .. #axes })
        input_index[position] = axes[#axes]
      else
        input_index[position] = index[self.keepdims and position or position - #axes]
      end
    end
    local total = element(input_index)
    if #axes > 0 then total = reducer(total, { axis = axes }) end
    return finish and finish(total) or total
  end)
end

return Reduction
