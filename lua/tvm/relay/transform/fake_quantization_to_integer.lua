-- Compute with integers between a dequantise and a quantise.
--
--   before:  quantize(conv2d(dequantize(x, a), dequantize(w, b)) + dequantize(bias, a * b), c)
--   after:   round(float(conv2d(center(x), center(w)) + bias) * (a * b / c))
--
-- A dequantised value is `float(steps) * scale`. That form is carried forward through layers, their
-- biases and whatever only moves elements, and a quantise then divides the scale, not the data.
-- The results agree only in real arithmetic.

local constants = require("tvm.relay.constants")
local contraction = require("tvm.relay.contraction")
local dtypes = require("tvm.topi.dtypes")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local quantized = require("tvm.relay.quantized")
local rearrange = require("tvm.relay.rearrange")
local shapes = require("tvm.topi.shapes")

local op_of = quantized.op_of

---Sums and biases below this cannot wrap when they are added.
local LARGEST_SUM = 1 << 30
---Scales this close differ only in how their product was rounded.
local SCALE_TOLERANCE = 2 ^ -22
---How many sums and activations may lie between the integers and their quantise.
local MOST_STEPS_DIVIDED = 3

---A value that equals `float(steps) * scale`.
---@class tvm.ScaledSteps
---@field steps tvm.Value int32
---@field scale tvm.Value A constant, which broadcasts to the shape of the steps.

---@return tvm.ScaledSteps?
local function scaled_of(value)
  if op_of(value) ~= "multiply" or value.dtype ~= "float32" then return nil end
  local real, scale = table.unpack(value.args)
  local fits = op_of(real) == "cast" and real.args[1].dtype == "int32" and make.is_constant(scale)
    and extents.same_shape(real.shape, value.shape)
  return fits and { steps = real.args[1], scale = scale } or nil
end

local function real_of(steps, scale, name)
  local real = make.call("cast", { steps }, { dtype = "float32" }, name)
  return make.call("multiply", { real, scale }, {}, name)
end

local function is_positive(scale) return (constants.range(scale) or 0) > 0 end

---How far from zero the steps can be. Infinite unless they are made of bytes.
local function reach_of(steps)
  local centered = quantized.centered(steps)
  if not centered or dtypes.bits(centered.stored.dtype) > 8 then return math.huge end
  local middle = centered.stored.dtype == "uint8" and 128 or 0
  return constants.uniform(centered.zero) == middle and 128 or 255
end

local function terms_of(call)
  if op_of(call) == "matmul" then return extents.count({ call.args[1]:dim(-1) }) end
  return extents.count(shapes.slice(call.args[2].shape, 2))
end

local function has_small_sums(layer, data, weight)
  return terms_of(layer) * reach_of(data) * reach_of(weight) < LARGEST_SUM
end

local function through_layer(call, args)
  local data, weight = scaled_of(args[1]), scaled_of(args[2])
  if not (data and weight) then return nil end
  local attrs, rank, is_matmul = call.attrs, #args[2].shape, op_of(call) == "matmul"
  local scale = quantized.along(weight.scale, rank, is_matmul and rank or 1)
  if attrs.out_dtype or rank < 2 or not (scale and quantized.is_single(data.scale)) then
    return nil
  end
  if terms_of(call) == 0 or not has_small_sums(call, data.steps, weight.steps) then return nil end
  scale = make.call("multiply", { rearrange.reshape(data.scale, {}), scale })
  if #scale.shape > 0 then
    local trailing = extents.padded({}, #call.shape - contraction.channel_position(call))
    scale = rearrange.reshape(scale, shapes.join(scale.shape, trailing))
  end
  attrs.out_dtype = "int32"
  return real_of(make.call(call.op, { data.steps, weight.steps }, attrs, call.name), scale,
    call.name)
end

local function through_move(call, args)
  local source = scaled_of(args[1])
  if not source or op_of(source.steps) ~= "qnn.center" then return nil end
  local stored, zero = table.unpack(source.steps.args)
  if not extents.same_shape(stored.shape, args[1].shape) then return nil end
  local moved_scale = quantized.moved(call, args, source.scale)
  local moved_zero = moved_scale and quantized.moved(call, args, zero)
  if not moved_zero then return nil end
  local steps = make.call("qnn.center", { quantized.applied(call, args, stored), moved_zero })
  return real_of(steps, moved_scale, call.name)
end

local function through_maximum(call, args)
  local source = scaled_of(args[1])
  local is_ordered = source and op_of(source.steps) == "qnn.center"
    and quantized.is_single(source.steps.args[2])
    and quantized.is_single(source.scale) and is_positive(source.scale)
  return is_ordered and through_move(call, args) or nil
end

local function are_equal_scales(a, b)
  local lowest, highest = constants.range(make.call("divide", { a, b }))
  return lowest and lowest >= 1 - SCALE_TOLERANCE and highest <= 1 + SCALE_TOLERANCE
end

---Whether steps are a layer's sums, too small for a bias to make them wrap.
local function has_room(steps)
  local op = op_of(steps) or ""
  if not (op == "matmul" or op == "nn.dense" or op:find("^nn%.conv%dd$")) then return false end
  return has_small_sums(steps, steps.args[1], steps.args[2])
end

local function through_bias(call, args)
  for side = 1, 2 do
    local sums, bias = scaled_of(args[side]), scaled_of(args[3 - side])
    if sums and bias and has_room(sums.steps) and make.is_constant(bias.steps)
      and extents.same_shape(sums.steps.shape, call.shape)
      and are_equal_scales(sums.scale, bias.scale) then
      -- A channel with tiny weights can have a bias so large that the sum would wrap.
      local lowest, highest = constants.range(bias.steps)
      if not lowest or math.max(-lowest, highest) >= LARGEST_SUM then return nil end
      return real_of(make.call("add", { sums.steps, bias.steps }, {}, call.name), sums.scale,
        call.name)
    end
  end
end

---`real / scale` with no division left for a run, or nil.
local function divided(real, scale, depth)
  if make.is_constant(real) then return make.call("divide", { real, scale }) end
  local source, op = scaled_of(real), op_of(real)
  if source then
    return real_of(source.steps, make.call("divide", { source.scale, scale }), real.name)
  end
  if op == "multiply" and scaled_of(real.args[2]) then
    return graph.with_args(real, { real.args[1], divided(real.args[2], scale, 0) })
  end
  if depth == 0 or not (op == "add" or op == "subtract" or op == "nn.relu" or op == "clip") then
    return nil
  end
  local operands = {}
  for position, arg in ipairs(real.args) do
    operands[position] = divided(arg, scale, depth - 1)
    if not operands[position] then return nil end
  end
  if op ~= "clip" then return graph.with_args(real, operands) end
  local result = operands[1]
  for _, limit in ipairs({ { "maximum", real.attrs.a_min }, { "minimum", real.attrs.a_max } }) do
    local bound = limit[2] and divided(make.const(limit[2], real.dtype), scale, 0)
    result = bound and make.call(limit[1], { result, bound }, {}, real.name) or result
  end
  return result
end

---The integers that `real` was dequantised from, if they have this scale and zero point.
local function original(real, scale, zero)
  local source = scaled_of(real)
  if not source or op_of(source.steps) ~= "qnn.center" then return nil end
  local stored, own_zero = table.unpack(source.steps.args)
  local function same(a, b)
    local element = constants.uniform(a)
    return element and element == constants.uniform(b)
  end
  local fits = stored.dtype == zero.dtype and dtypes.bits(zero.dtype) <= 16
    and extents.same_shape(stored.shape, real.shape)
  return fits and same(source.scale, scale) and same(own_zero, zero) and stored or nil
end

local function requantized(call, real, scale, zero)
  local same = original(real, scale, zero)
  if same then return same end
  local steps = divided(real, scale, MOST_STEPS_DIVIDED)
  return steps and graph.with_args(call, { steps, zero })
end

local function through_quantize(call, args)
  if op_of(args[1]) ~= "divide" then return nil end
  local real, scale = table.unpack(args[1].args)
  local fits = real.dtype == "float32" and call.attrs.rounding == "even"
    and extents.same_shape(real.shape, call.shape) and not make.is_constant(real)
  if not (fits and make.is_constant(scale)) then return nil end
  local op = op_of(real)
  local is_candidate =
    scaled_of(real) or op == "concatenate" or divided(real, scale, MOST_STEPS_DIVIDED)
  if not (is_candidate and is_positive(scale)) then return nil end
  if op ~= "concatenate" then return requantized(call, real, scale, args[2]) end
  if #scale.shape + #args[2].shape > 0 then return nil end
  local pieces = {}
  for position, piece in ipairs(real.args) do
    pieces[position] = requantized(call, piece, scale, args[2])
    if not pieces[position] then return nil end
  end
  return graph.with_args(real, pieces)
end

local RULES = {
  add = through_bias,
  matmul = through_layer,
  ["nn.dense"] = through_layer,
  ["qnn.round"] = through_quantize,
}
for count = 1, 3 do
  RULES[("nn.conv%dd"):format(count)] = through_layer
  RULES[("nn.max_pool%dd"):format(count)] = through_maximum
end

local function to_integers(value, args)
  local op = op_of(value)
  local rule = op and (RULES[op] or args[1] and quantized.only_moves(value) and through_move)
  return rule and rule(value, args) or nil
end

---@return tvm.Pass
return function()
  return graph.pass("FakeQuantizationToInteger", function(func)
    return graph.rewrite(func, to_integers)
  end)
end
