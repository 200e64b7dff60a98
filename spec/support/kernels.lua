-- Runs te kernels, interpreted and compiled, against plain Lua arrays.

local arrays = require("spec.support.arrays")
local tvm = require("tvm")

local kernels = {}

-- Asserts that the last of `args` comes out as `expected`. Inputs are arrays or numbers.
function kernels.check(schedule, args, inputs, expected)
  for _, make in ipairs({ tvm.interpret, tvm.build }) do
    local values = {}
    for i, input in ipairs(inputs) do
      values[i] = type(input) == "table" and arrays.to_tensor(input) or input
    end
    values[#values + 1] = tvm.nd.full(expected.shape, 99, { dtype = expected.dtype })
    local kernel = schedule and make(schedule, args) or make(args)
    kernel(table.unpack(values))
    arrays.assert_equal(expected, values[#values])
  end
end

function kernels.matmul(a, b)
  return arrays.generate({ a.shape[1], b.shape[2] }, function(i, j)
    local total = 0
    for k = 0, a.shape[2] - 1 do total = total + a(i, k) * b(k, j) end
    return total
  end)
end

-- The shape of the buffer that a lowered function allocates under this name, or nil.
function kernels.allocated(func, name)
  for _, allocate in ipairs(tvm.ir.collect(func, "Allocate")) do
    if allocate.buffer.name == name then return { table.unpack(allocate.buffer.shape) } end
  end
end

return kernels
