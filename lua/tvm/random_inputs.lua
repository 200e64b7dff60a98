-- Seeded random inputs for a model, where the user gives none.

local nd = require("tvm.runtime.nd")

local random_inputs = {}

-- The first axis is a batch as a rule. On another, 1 would be too small for a window to fit.
local USUAL_BATCH, OTHER_AXIS_SIZE = 1, 64

---@param input tvm.Param It has a shape.
---@param sizes table<string, integer> Open sizes by name. Those that are chosen here are added.
---@param seed integer
---@param batch? integer For an open first axis.
---@return tvm.NDArray tensor
---@return string[] chosen As in "n = 1".
function random_inputs.tensor(input, sizes, seed, batch)
  local shape, chosen = {}, {}
  for position, dim in ipairs(input.shape) do
    if type(dim) == "string" and (dim == "?" or not sizes[dim]) then
      sizes[dim] = position == 1 and (batch or USUAL_BATCH) or OTHER_AXIS_SIZE
      chosen[#chosen + 1] = dim .. " = " .. sizes[dim]
    end
    shape[position] = sizes[dim] or dim
  end
  -- Integers are often indices, so they stay small.
  local high = input.dtype:find("float") and 1 or 2
  return nd.random(shape, { dtype = input.dtype, seed = seed, high = high }), chosen
end

return random_inputs
