-- Whether a candidate's results are those of the code that it would replace.

local Memo = require("tvm.memo")
local build = require("tvm.build")
local nd = require("tvm.runtime.nd")
local te = require("tvm.te")

local agreement = {}

---Of the largest finite magnitude. Schedules differ only in the order of sums, but an
---implementation may round otherwise. Integers must be equal.
local TOLERANCES = { float64 = 1e-10, float32 = 1e-4, float16 = 4e-3, bfloat16 = 2e-2 }

local function build_comparison(dtype)
  local count = te.var("count")
  local expected = te.placeholder({ count }, { name = "expected", dtype = dtype })
  local found = te.placeholder({ count }, { name = "found", dtype = dtype })
  local wide = dtype == "float64" and dtype or "float32"
  local function largest(name, measure)
    local i = te.reduce_axis({ 0, count })
    return te.compute({}, function()
      return te.max(measure(expected(i), found(i)), { axis = i })
    end, { name = name })
  end
  local distance = largest("distance", function(a, b)
    if not TOLERANCES[dtype] then return a:ne(b):astype(wide) end
    local is_same = te.any(a:eq(b), te.all(te.isnan(a), te.isnan(b)))
    return te.if_then_else(is_same, 0, te.abs(a:astype(wide) - b:astype(wide)))
  end)
  local scale = largest("scale", function(a)
    return te.if_then_else(te.isfinite(a:astype(wide)), te.abs(a:astype(wide)), 0)
  end)
  local kernel = build.build({ expected, found, distance, scale }, { threads = 1 })
  return function(a, b)
    local results = { nd.empty({}, { dtype = wide }), nd.empty({}, { dtype = wide }) }
    kernel(a, b, results[1], results[2])
    return results[1]:item(), results[2]:item()
  end
end

local comparisons = Memo.new(16)

local function flattened(tensor)
  return nd.frombytes(tensor:tobytes(), { tensor.size }, { dtype = tensor.dtype })
end

---@param expected tvm.NDArray|table Or tensors in tables.
---@param found tvm.NDArray|table
---@return string? complaint
function agreement.difference(expected, found)
  if not nd.is_tensor(expected) then
    for name, item in pairs(type(expected) == "table" and expected or {}) do
      local complaint = agreement.difference(item, found and found[name])
      if complaint then return complaint end
    end
    return nil
  end
  if not nd.is_tensor(found) or tostring(found.shape) ~= tostring(expected.shape) then
    return "a result has another shape"
  end
  if expected.size == 0 then return nil end
  local compare = comparisons:get(expected.dtype, build_comparison, expected.dtype)
  local distance, scale = compare(flattened(expected), flattened(found))
  if distance <= (TOLERANCES[expected.dtype] or 0) * scale then return nil end
  return ("a result is off by %.3g, where the largest is %.3g"):format(distance, scale)
end

return agreement
