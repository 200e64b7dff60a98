-- Compute layers of bytes with the dot products of schedule/integer/.
--
--   before:  conv2d(center(x, zx), center(w, zw))
--   after:   integer.conv(x, unpack(pack(words(w))), zx) - zw * sums(center(x, zx)) - zx * sums(w)
--
-- There x, w and their zero points are as the instructions see them: 128 more or less, if their
-- signedness differs. The second term vanishes for symmetric weights, and the third is a constant
-- that joins the bias. No result changes.

local constants = require("tvm.relay.constants")
local dtypes = require("tvm.topi.dtypes")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local hvx = require("tvm.schedule.hvx")
local integer = require("tvm.schedule.integer")
local make = require("tvm.relay.make")
local options = require("tvm.runtime.options")
local packing = require("tvm.schedule.packing")
local quantized = require("tvm.relay.quantized")
local rearrange = require("tvm.relay.rearrange")
local shapes = require("tvm.topi.shapes")
local words = require("tvm.schedule.integer.words")

local op_of = quantized.op_of

local IS_SUM = { int32 = true, int64 = true }

---@class tvm.IntegerLayer
---@field call tvm.Value
---@field data tvm.Centered
---@field weight tvm.Centered Its outputs come before its inputs.
---@field target tvm.Target
---@field byte_dtype string

local function call_of(layer, op, args, attrs)
  return make.call(op, args, attrs, layer.call.name)
end

local function packed(layer, weight)
  if not make.is_constant(weight) then return weight end
  local block = hvx.block_for(layer.target, packing.block_for(weight.shape))
  local blocks = make.call(packing.PACK, { weight }, { block = block })
  return make.call(packing.UNPACK, { blocks }, { channels = weight.shape[1] })
end

---A zero point as an int32, once its bytes are taken as `dtype`. Nil if it is known to be 0.
local function zero_as(zero, dtype)
  local move = zero.dtype == dtype and 0 or dtype == "uint8" and 128 or -128
  if constants.uniform(zero) == -move then return nil end
  return zero:astype("int32") + move
end

local function centered(operand)
  return make.call("qnn.center", { operand.stored, operand.zero })
end

local function row_sums(layer)
  local sums =
    call_of(layer, "sum", { layer.data.stored:astype("int32") }, { axis = -1, keepdims = true })
  local terms = layer.data.zero:astype("int32") * layer.data.stored:dim(-1)
  return call_of(layer, "subtract", { sums, terms })
end

---The sum of the weight's int8s for each output, shaped to broadcast against the result.
local function weight_sums(weight_words, batch)
  local shape = weight_words.shape
  local rows = shapes.product(shapes.slice(shape, 1, #batch + 1))
  local matrix =
    rearrange.reshape(weight_words, { rows, shapes.product(shapes.slice(shape, #batch + 2)) })
  local result = shapes.join(batch, #batch > 0 and { 1 } or {}, { shape[#batch + 1] })
  return rearrange.reshape(make.call(words.SUM, { matrix }), result)
end

---@param data_sums fun(): tvm.Value
local function corrected(layer, raw, column_sums, weight_zero, data_sums)
  local data_zero = zero_as(layer.data.zero, layer.byte_dtype)
  if weight_zero then raw = call_of(layer, "subtract", { raw, data_sums() * weight_zero }) end
  return data_zero and call_of(layer, "add", { raw, -data_zero * column_sums }) or raw
end

local function window_of(layer, attrs)
  for _, key in ipairs({ "strides", "padding", "dilation", "groups" }) do
    attrs[key] = layer.call.attrs[key]
  end
  return attrs
end

---A constant weight less its zero point, in the fewest bits that hold it.
local function narrowed(weight, is_depthwise)
  local is_plain = weight.stored.dtype == "int8" and constants.uniform(weight.zero) == 0
  if is_plain and not is_depthwise then return weight.stored end
  return centered(weight):astype("int16")
end

local function convolve_widened(layer)
  local data, dtype = layer.data, layer.call.dtype
  local weight = narrowed(layer.weight, dtype == "int32")
  local attrs = window_of(layer, { out_dtype = dtype })
  local raw =
    call_of(layer, integer.WIDENED, { data.stored, packed(layer, weight), data.zero }, attrs)
  if constants.uniform(data.zero) == 0 then return raw end
  local terms = rearrange.reshape(weight:astype(dtype), { weight.shape[1], -1 })
  local sums = make.call("sum", { terms }, { axis = 1 })
  return call_of(layer, "add", { raw, -data.zero:astype(dtype) * sums })
end

local function window_sums(layer)
  local sums, taps = row_sums(layer), shapes.slice(layer.weight.stored.shape, 3)
  if integer.is_pointwise(taps, layer.call.attrs) then return sums end
  local ones =
    make.call("full", {}, { shape = shapes.join({ 1, 1 }, taps), value = 1, dtype = "int32" })
  return call_of(layer, integer.WIDENED, { sums, ones, make.const(0, "int32") },
    window_of(layer, { out_dtype = "int32" }))
end

local function has_byte_products(layer)
  return layer.call.dtype == "int32" and dtypes.bits(layer.data.stored.dtype) == 8
end

---@param layer tvm.IntegerLayer
local function convolve(layer)
  local attrs, data, weight = layer.call.attrs, layer.data, layer.weight.stored
  local zero = quantized.along(layer.weight.zero, #weight.shape, 1)
  if attrs.layout ~= "channels_last" or not (zero and quantized.is_single(data.zero))
    or extents.count(weight.shape) == math.huge then
    return nil
  end
  data.zero = rearrange.reshape(data.zero, {})
  local weight_zero = zero_as(zero, "int8")
  if not has_byte_products(layer) or attrs.groups > 1 and (weight.shape[2] == 1 or weight_zero) then
    return convolve_widened(layer)
  end
  local axis = integer.joins_taps(data.stored:dim(-1), attrs) and -1 or 1
  local weight_words = make.call(words.JOIN, { weight }, { axis = axis })
  local operands = { data.stored, packed(layer, weight_words), data.zero }
  local raw = call_of(layer, integer.CONVOLVE, operands,
    window_of(layer, { taps = shapes.slice(weight.shape, 3), byte_dtype = layer.byte_dtype }))
  return corrected(layer, raw, weight_sums(weight_words, {}), weight_zero, function()
    return window_sums(layer)
  end)
end

---@param layer tvm.IntegerLayer
local function multiply(layer)
  local data, weight = layer.data, layer.weight.stored
  local batch = shapes.slice(weight.shape, 1, #weight.shape - 2)
  local zero = quantized.along(layer.weight.zero, #weight.shape, #batch + 1)
  local is_by_rows = #data.zero.shape == 0 or shapes.is(data.zero:dim(-1), 1)
  if not (zero and is_by_rows) or #batch > 0 and #data.stored.shape < 2 then return nil end
  if not has_byte_products(layer) then
    if #batch > 0 or not make.is_constant(weight) then return nil end
    return call_of(layer, "nn.dense", { centered(data), narrowed(layer.weight) }, layer.call.attrs)
  end
  local weight_words = make.call(words.JOIN, { weight }, { axis = -1 })
  local operand = #batch == 0 and packed(layer, weight_words) or weight_words
  local raw =
    call_of(layer, integer.DENSE, { data.stored, operand }, { byte_dtype = layer.byte_dtype })
  return corrected(layer, raw, weight_sums(weight_words, batch), zero_as(zero, "int8"), function()
    return row_sums(layer)
  end)
end

local function with_outputs_first(weight)
  local rank = #weight.shape
  return rearrange.transpose(weight,
    shapes.join(rearrange.identity(rank - 2), { rank, rank - 1 }))
end

local function select_layer(call, args, target)
  local op = call.op
  local is_convolution = op:find("^nn%.conv%dd$")
  if not (is_convolution or op == "nn.dense" or op == "matmul") or call.is_constant
    or #args[2].shape < 2 then
    return nil
  end
  local data = quantized.centered(args[1])
  local weight = quantized.centered(op == "matmul" and with_outputs_first(args[2]) or args[2])
  if not (data and weight and dtypes.bits(weight.stored.dtype) == 8) then return nil end
  local layer = { call = call, data = data, weight = weight, target = target,
    byte_dtype = integer.byte_dtype(target) }
  return (is_convolution and convolve or multiply)(layer)
end

---(x + a) + b as x + (a + b), for constants. Integers wrap, so that is exact.
local function merge_biases(call, args)
  local inner = op_of(args[1]) == "add" and args[1].args
  if not (inner and make.is_constant(inner[2]) and make.is_constant(args[2])) then return nil end
  local merged = inner[2] + args[2]
  local larger = math.max(extents.count(inner[2].shape), extents.count(args[2].shape))
  if extents.count(merged.shape) > larger then return nil end
  return graph.with_args(call, { inner[1], merged })
end

---Compute layers of bytes with the target's dot products.
---@param given? { target: tvm.TargetLike? }
---@return tvm.Pass
return function(given)
  given = options.check("SelectIntegerKernels", given, { target = "string|table|Target" })
  local target = require("tvm.target").create(given.target)
  return graph.pass("SelectIntegerKernels", function(func)
    return graph.rewrite(func, function(value, args)
      if not (op_of(value) and IS_SUM[value.dtype]) then return nil end
      if op_of(value) == "add" then return merge_biases(value, args) end
      return select_layer(value, args, target)
    end)
  end)
end
