-- Small layers that reach each GPU schedule. The oracle is the plain schedule, interpreted.

local arrays = require("spec.support.arrays")
local tvm = require("tvm")

local te, topi = tvm.te, tvm.topi

local function convolution(attrs)
  attrs.layout = attrs.layout or "channels_last"
  return function(x, w) return topi.nn.relu(topi.nn.conv2d(x, w, attrs)) end
end

local function along(operator, axis) return function(x) return operator(x, { axis = axis }) end end

local gpu_layers = {}

-- Extents that are listed in `open` are symbolic.
gpu_layers.all = {
  { name = "a broadcast sum", kernels = 1, shapes = { { 5, 3, 24 }, { 24 } }, make = topi.add,
    is_tuned = true },
  { name = "a transpose", kernels = 1, shapes = { { 2, 35, 40 } },
    make = function(x) return topi.transpose(x, { axes = { 0, 2, 1 } }) end },
  { name = "a dense layer", kernels = 1, shapes = { { 20, 24 }, { 36, 24 } }, make = topi.nn.dense,
    is_tuned = true },
  { name = "a dense layer of many terms", kernels = 2, shapes = { { 9, 1030 }, { 10, 1030 } },
    make = topi.nn.dense },
  { name = "a dense layer of one row", kernels = 1, shapes = { { 1, 200 }, { 30, 200 } },
    make = topi.nn.dense, is_tuned = true },
  { name = "a batch of products", kernels = 1, shapes = { { 3, 10, 9 }, { 3, 9, 12 } },
    make = topi.matmul, open = { 3, 10 } },
  { name = "a padded convolution", kernels = 1, shapes = { { 2, 6, 5, 4 }, { 12, 4, 3, 3 } },
    make = convolution({ padding = 1 }), open = { 2 } },
  { name = "a strided convolution, channels first", kernels = 1,
    shapes = { { 1, 3, 9, 9 }, { 10, 3, 3, 3 } },
    make = convolution({ strides = 2, layout = "channels_first" }) },
  { name = "a grouped convolution", kernels = 2, shapes = { { 1, 4, 4, 6 }, { 18, 3, 3, 3 } },
    make = convolution({ padding = 1, groups = 2 }) },
  { name = "a depthwise convolution", kernels = 1, shapes = { { 1, 6, 7, 8 }, { 8, 1, 3, 3 } },
    make = convolution({ padding = 1, groups = 8 }), is_tuned = true },
  { name = "a float16 product", kernels = 1, shapes = { { 20, 40 }, { 40, 24 } }, dtype = "float16",
    make = topi.matmul, uses_tensor_cores = true, is_tuned = true },
  { name = "a bfloat16 dense layer", kernels = 1, shapes = { { 35, 19 }, { 17, 19 } },
    dtype = "bfloat16", make = topi.nn.dense, uses_tensor_cores = true, open = { 35 } },
  { name = "a softmax", kernels = 1, shapes = { { 2, 5, 260 } }, make = topi.nn.softmax,
    is_tuned = true },
  { name = "a log_softmax of open rows", kernels = 1, shapes = { { 3, 70 } },
    make = topi.nn.log_softmax, open = { 3, 70 } },
  { name = "a layer norm", kernels = 1, shapes = { { 7, 96 }, { 96 }, { 96 } },
    make = topi.nn.layer_norm, open = { 7 } },
  { name = "sums of columns", kernels = 1, shapes = { { 100, 21 } }, make = along(topi.sum, 0),
    is_tuned = true },
  { name = "a long maximum", kernels = 2, shapes = { { 70001 } }, make = along(topi.max, 0) },
  { name = "an argmax", kernels = 2, shapes = { { 5, 130 } }, make = along(topi.argmax, 1) },
}

function gpu_layers.arguments(layer)
  local inputs = {}
  for position, shape in ipairs(layer.shapes) do
    inputs[position] = { shape = shape, dtype = layer.dtype }
  end
  local args = arrays.placeholders(inputs, layer.open or {})
  args[#args + 1] = layer.make(table.unpack(args))
  return args
end

function gpu_layers.check(layer, args, kernel)
  math.randomseed(1)
  local values, fixed = {}, {}
  for position, shape in ipairs(layer.shapes) do
    values[position] = arrays.to_tensor(arrays.random(shape, layer.dtype))
    fixed[position] = te.placeholder(shape, { dtype = layer.dtype })
  end
  local output = layer.make(table.unpack(fixed))
  local shape, dtype = { table.unpack(output.shape) }, output.dtype
  local function result_of(run)
    values[#args] = tvm.nd.full(shape, 99, { dtype = dtype })
    run(table.unpack(values))
    return values[#args]
  end
  local expected, count = result_of(tvm.interpret(args)), 1
  for _, extent in ipairs(shape) do count = count * extent end
  local flat = tvm.nd.frombytes(expected:tobytes(), { count }, { dtype = dtype })
  arrays.assert_equal(arrays.of(shape, flat:totable(), dtype), result_of(kernel))
end

return gpu_layers
