-- MXNet's quantised operators, and the fused ones of its oneDNN back end.
--
-- A quantised tensor is three: bytes, and the least and the most that they stand for. Its zero is
-- 0. Products are sums of integers; the rest is computed on real numbers and rounded.

local declarations = require("tvm.frontend.common.declarations")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local pointwise = require("tvm.frontend.common.pointwise")
local registry = require("tvm.frontend.mxnet.registry")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")
local tables = require("tvm.tables")
local windows = require("tvm.frontend.mxnet.windows")

local translations = registry.translations

local STEPS = { int8 = 127.5, uint8 = 255.5, int32 = 0x7fffffff }
local IS_POINTWISE =
  tables.set_of({ "Activation", "LeakyReLU", "abs", "clip", "exp", "relu", "sqrt", "square" })
local CALIBRATED = " min_calib_range:float max_calib_range:float "

local function define(...)
  local translation = registry.define(...)
  translation.outputs = 3
  return translation
end

local function reach_of(ops, low, high)
  return ops:call("maximum", { ops:call("abs", { low }), ops:call("abs", { high }) })
end

local function scale_of(ops, dtype, low, high)
  local steps = STEPS[dtype] or errors.raise("%s is no quantised type", dtype)
  return ops:reshape(ops:divide(reach_of(ops, low, high), steps), {})
end

local function real(node, x, low, high)
  local scale = scale_of(node:composer(), x.dtype, low, high)
  return node:call("qnn.dequantize", { x, scale, relay.const(0, x.dtype) })
end

local function quantized(node, x, dtype, low, high)
  local scale = scale_of(node:composer(), dtype, low, high)
  return node:call("qnn.quantize", { x, scale, relay.const(0, dtype) }), low, high
end

local function calibration(node, given)
  local ops = node:composer()
  if not (given.min_calib_range and given.max_calib_range) then
    errors.raise("it has no range for its output; quantise the model with calibration")
  end
  return ops:full({ 1 }, given.min_calib_range, "float32"),
    ops:full({ 1 }, given.max_calib_range, "float32")
end

local function quantize(node, given, x)
  local ops, dtype = node:composer(), given.out_type
  if dtype == "auto" then dtype = (given.min_calib_range or -1) >= 0 and "uint8" or "int8" end
  local function extreme(op) return ops:reshape(ops:call(op, { x }), { 1 }) end
  local low, high = extreme("min"), extreme("max")
  if given.min_calib_range then
    low, high = calibration(node, given)
  end
  if dtype == "uint8" then return quantized(node, x, dtype, low, high) end
  local reach = reach_of(ops, low, high)
  return quantized(node, x, dtype, ops:call("negative", { reach }), reach)
end

define("_contrib_quantize_v2", 1, "out_type=int8|uint8|auto" .. CALIBRATED, quantize)
define("_contrib_dequantize", 3, "out_type=float32|", function(node, _, ...)
  return real(node, ...)
end)

---An operator of floats that keeps the range.
local function define_in_range(name, declared, op, count)
  define("_contrib_quantized_" .. name, count + 2, declared, function(node, given, ...)
    local low, high = select(count + 1, ...)
    local args = lists.map(shapes.slice({ ... }, 1, count), function(x)
      return real(node, x, low, high)
    end)
    return quantized(node, translations[op].run(node, given, table.unpack(args)), (...).dtype, low,
      high)
  end)
end

define_in_range("act", "act_type=relu|", "Activation", 1)
define_in_range("flatten", "", "Flatten", 1)
define_in_range("pooling", windows.POOL, "Pooling", 1)
define_in_range("ring_buffer", "axis=0", "ring_buffer", 2)

define("_contrib_quantized_batch_norm", 7, windows.NORM, function(node, given, x, ...)
  local normal = translations.BatchNorm.run(node, given, real(node, x, select(5, ...)),
    table.unpack({ ... }, 1, 4))
  return quantized(node, normal, "int8", calibration(node, given))
end)

define("_contrib_quantized_concat", { 3, support.MANY }, "num_args dim=1",
  function(node, given, ...)
    local args, parts, lows, highs, dtype = { ... }, {}, {}, {}, "uint8"
    local count = #args // 3
    for position = 1, count do
      lows[position], highs[position] = args[count + 2 * position - 1], args[count + 2 * position]
      parts[position] = real(node, args[position], lows[position], highs[position])
      if args[position].dtype == "int8" then dtype = "int8" end
    end
    return quantized(node, node:composer():join(parts, given.dim), dtype,
      pointwise.fold(node, "minimum", lows), pointwise.fold(node, "maximum", highs))
  end)

---The nodes that were fused, in order, each with its `op` and its attributes as `given`.
local function steps_of(given, first)
  local steps = lists.map(given.fused.nodes, function(node)
    return {
      op = node.op,
      given = declarations.complete(translations[node.op], support.attribute_values(node)),
    }
  end)
  if (steps[1] or {}).op ~= first then errors.raise("its subgraph must start with a %s", first) end
  for position = 2, #steps do
    local op = steps[position].op
    local is_known = IS_POINTWISE[op]
      or op == "BatchNorm" and given.with_bn and position == 2
      or op == "elemwise_add" and given.with_sum
    if not is_known then errors.raise("a fused %s is not supported", op) end
  end
  return steps
end

local function queue(node)
  local taken = 0
  return function(count)
    local values = {}
    for position = 1, count do values[position] = node:input(taken + position) end
    taken = taken + count
    return table.unpack(values)
  end
end

---Weights as bytes, and the scale of each output's.
local function weight_bytes(node, weight)
  local ops, axes = node:composer(), shapes.axes_from(1, #weight.shape)
  local reach = ops:call("max", { ops:call("abs", { weight }) }, { axis = axes })
  local scale = ops:divide(ops:call("maximum", { reach, 1e-30 }), STEPS.int8)
  local zero = ops:full(scale.shape, 0, "int8")
  return ops:call("qnn.quantize", { weight, scale, zero }, { axis = 0, rounding = "away" }), scale
end

---The bias is rounded to the steps of the sums.
local function product(node, op, attrs, x, x_scale, weight, weight_scale, bias)
  local ops = node:composer()
  local sums = ops:call(op, { x, weight, relay.const(0, x.dtype), relay.const(0, "int8") }, attrs)
  local scale = ops:multiply(x_scale, weight_scale)
  local function along(vector)
    return #vector.shape == 0 and vector or ops:along(vector, 1, #sums.shape)
  end
  local result = ops:multiply(ops:cast(sums, "float32"), along(scale))
  if not bias then return result end
  return ops:add(result, along(ops:multiply(ops:call("round", { ops:divide(bias, scale) }), scale)))
end

local function fold_norm(node, given, weight, bias, gamma, beta, mean, variance)
  local ops = node:composer()
  local factor = ops:call("rsqrt", { ops:add(variance, given.eps) })
  if not given.fix_gamma then factor = ops:multiply(factor, gamma) end
  return ops:multiply(weight, ops:along(factor, 0, #weight.shape)),
    ops:add(beta, ops:multiply(factor, ops:subtract(bias or 0, mean)))
end

local function is_never_negative(step)
  local kind = step.given.act_type
  return step.op == "relu"
    or step.op == "clip" and step.given.a_min >= 0
    or step.op == "Activation" and (kind == "relu" or kind == "sigmoid" or kind == "softrelu")
end

local function finish(node, given, steps, result, addend)
  for position = 2, #steps do
    local step = steps[position]
    if step.op ~= "BatchNorm" then
      result = translations[step.op].run(node, step.given, result, addend)
    end
  end
  if not given.quantized or given.enable_float_output then return result end
  return quantized(node, result, is_never_negative(steps[#steps]) and "uint8" or "int8",
    calibration(node, given))
end

local FUSED = " fused!graph quantized=false" .. CALIBRATED

define("_sg_mkldnn_conv", { 2, 12 },
  "with_bn=false with_sum=false with_act with_relu with_postsum_act "
    .. "with_postsum_relu dedup_sum=false"
    .. FUSED,
  function(node, given)
    local steps, take = steps_of(given, "Convolution"), queue(node)
    local x, weight, bias = take(steps[1].given.no_bias and 2 or 3)
    if (steps[2] or {}).op == "BatchNorm" then
      weight, bias = fold_norm(node, steps[2].given, weight, bias, take(4))
    end
    local addend = given.with_sum and (given.dedup_sum and x or take(1)) or nil
    if not given.quantized then
      return finish(node, given, steps,
        translations.Convolution.run(node, steps[1].given, x, weight, bias), addend)
    end
    local range = { take(2) }
    if addend then
      addend = real(node, addend, table.unpack(given.dedup_sum and range or { take(2) }))
    end
    local bytes, scales = weight_bytes(node, weight)
    local result = product(node, windows.op("qnn.conv%dd", x), windows.convolution(steps[1].given),
      x, scale_of(node:composer(), x.dtype, table.unpack(range)), bytes, scales, bias)
    return finish(node, given, steps, result, addend)
  end).subgraphs = { "fused" }

define("_sg_mkldnn_fully_connected", { 2, 9 },
  "enable_float_output=false channel_wise_quantize=false with_eltwise with_relu" .. FUSED,
  function(node, given)
    local ops, steps, take = node:composer(), steps_of(given, "FullyConnected"), queue(node)
    local layer, x, weight, bias = steps[1].given, take(steps[1].given.no_bias and 2 or 3)
    if not given.quantized then
      return finish(node, given, steps,
        translations.FullyConnected.run(node, layer, x, weight, bias))
    end
    local x_scale = scale_of(ops, x.dtype, take(2))
    local weight_scale
    if given.channel_wise_quantize then
      weight, weight_scale = weight_bytes(node, weight)
    else
      weight_scale = scale_of(ops, weight.dtype, take(2))
      bias = bias and real(node, bias, take(2))
    end
    local result = product(node, "qnn.dense", {}, windows.rows(node, layer, x), x_scale, weight,
      weight_scale, bias)
    return finish(node, given, steps, windows.unrows(node, layer, x, result))
  end).subgraphs = { "fused" }
