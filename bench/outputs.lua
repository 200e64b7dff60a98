-- Check an output before its time is believed.

local nd = require("tvm").nd

-- The tolerance of `tvm check --scaled`: a part of the element, plus a part of the largest one.
local RELATIVE, SCALED, SCALED_FLOAT16 = 1e-3, 1e-4, 1e-2

local outputs = {}

---@param tensor tvm.Tensor
---@return number[]
function outputs.elements(tensor)
  return tensor:astype("float64"):reshape({ tensor.size }):totable()
end

---A tensor for an output, which fails the check unless all of it is written.
---@param shape integer[]
---@param dtype? string
---@return tvm.Tensor
function outputs.blank(shape, dtype)
  return nd.full(shape, 0 / 0):astype(dtype or "float32")
end

---Raises unless the two agree.
---@param name string
---@param ours tvm.Tensor
---@param expected number[]
---@param scaled? number In place of the usual part of the largest element.
function outputs.check(name, ours, expected, scaled)
  local largest = 0
  for _, value in ipairs(expected) do
    if math.abs(value) < math.huge then largest = math.max(largest, math.abs(value)) end
  end
  local absolute = largest * (scaled or ours.dtype == "float16" and SCALED_FLOAT16 or SCALED)
  local is_float = ours.dtype:find("float") ~= nil
  for position, found in ipairs(outputs.elements(ours)) do
    local wanted = expected[position]
    local is_close = is_float and math.abs(wanted) < math.huge
      and math.abs(found - wanted) <= absolute + RELATIVE * math.abs(wanted)
    if not (is_close or found == wanted) then
      error(("element %d of '%s' is %s, not %s"):format(position - 1, name, found, wanted), 0)
    end
  end
end

return outputs
