-- TensorFlow Lite's Fourier transform, and the parts of its complex numbers.
--
-- A complex64 is held as the uint64 with its bits, so operators that move elements serve it too.

local errors = require("tvm.runtime.errors")

---@type table<string, tvm.TfliteOperator>
local operators = {}

local function packed(ops, pairs_of_parts)
  local function bits(place)
    local part =
      ops:call("reinterpret", { ops:pick(pairs_of_parts, -1, place) }, { dtype = "uint32" })
    return ops:cast(part, "uint64")
  end
  return ops:call("bitwise_or", { bits(0), ops:call("left_shift", { bits(1), 32 }) })
end

---@param place integer 0 for the real part, and 1 for the imaginary one.
local function part_of(node, x, place)
  if not node.source.operands[1].is_complex then errors.raise("needs complex64 elements") end
  local ops = node:composer()
  local bits = ops:cast(ops:call("right_shift", { x, 32 * place }), "uint32")
  return ops:call("reinterpret", { bits }, { dtype = "float32" })
end

operators.RFFT2D = {
  inputs = { 2, 2 },
  translate = function(node, x)
    local ops, lengths = node:composer(), node:integers(2)
    if #lengths ~= 2 or #x.shape < 2 then errors.raise("needs two axes, and their lengths") end
    local rows = ops:call("signal.dft", { ops:call("expand_dims", { x }, { axis = -1 }) },
      { axis = -2, length = lengths[2], onesided = true })
    if lengths[1] == 1 then return packed(ops, ops:slice(rows, -3, 0, 1)) end
    return packed(ops, ops:call("signal.dft", { rows }, { axis = -3, length = lengths[1] }))
  end,
}

operators.REAL = { inputs = { 1, 1 }, translate = function(node, x) return part_of(node, x, 0) end }
operators.IMAG = { inputs = { 1, 1 }, translate = function(node, x) return part_of(node, x, 1) end }

-- In float64, no square overflows.
operators.COMPLEX_ABS = {
  inputs = { 1, 1 },
  translate = function(node, x)
    local ops = node:composer()
    local real, imaginary = part_of(node, x, 0), part_of(node, x, 1)
    real, imaginary = ops:cast(real, "float64"), ops:cast(imaginary, "float64")
    local square = ops:add(ops:multiply(real, real), ops:multiply(imaginary, imaginary))
    return ops:cast(ops:call("sqrt", { square }), "float32")
  end,
}

return operators
