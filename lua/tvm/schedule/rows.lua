-- Tensors whose rows will be given padding once they are lowered, so no loop should span two rows.

local te = require("tvm.te")

local rows = {
  ---Tensors that will be parts of larger ones, so only their short rows should be fused.
  ---@type table<tvm.TeTensor, boolean>
  may_have_gaps = setmetatable({}, { __mode = "k" }),
}

---For each such tensor, the position of the axis that steps from row to row.
local row_positions = setmetatable({}, { __mode = "k" })

---@param tensor tvm.TeTensor
---@param position integer
function rows.pad(tensor, position) row_positions[tensor] = position end

local PADDING = te.var("padding")

---The tensor's shape in memory, as far as a schedule can know it.
---@param tensor tvm.TeTensor
---@return tvm.Dim[]
function rows.stored_shape(tensor)
  local shape, position = tensor.shape, row_positions[tensor]
  if position then shape[position + 1] = shape[position + 1] + PADDING end
  return shape
end

---Whether a step of the axis passes over padding in the tensor that it is an axis of.
---@param tensor tvm.TeTensor
---@param axis tvm.Axis
---@return boolean
function rows.is_stepped_by(tensor, axis)
  return row_positions[tensor] ~= nil and rawequal(tensor.op.axis[row_positions[tensor]], axis)
end

return rows
