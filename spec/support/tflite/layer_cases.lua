-- Cases for TensorFlow Lite's convolutions, products, pools, recurrences and detection.

local define = require("spec.support.tflite.cases").define
local join = require("tvm.runtime.lists").join
local slice = require("tvm.topi.shapes").slice

local WINDOWS = {
  same = { padding = "same", stride_h = 2, stride_w = 1, activation = "relu6" },
  valid = { padding = "valid", stride_h = 1, stride_w = 2, activation = "none" },
  dilated = { padding = "same", stride_h = 1, stride_w = 1, dilation_h = 2, dilation_w = 3,
    activation = "relu_n1_to_1" },
}

local function layer(data, shape, axis, outputs, options)
  return function(c, op)
    local x, weights = c:input(data), c:weights(shape, axis)
    return c:op(op, { x, weights, c:bias(outputs, x, weights) }, c:type(6), options)
  end
end

for _, label in ipairs({ "same", "valid", "dilated" }) do
  local window = WINDOWS[label]
  define("CONV_2D", "fquwh", layer({ 2, 8, 9, 5 }, { 7, 3, 2, 5 }, 0, 7, window), label)
  define("DEPTHWISE_CONV_2D", "fquwh", layer({ 2, 8, 9, 3 }, { 1, 3, 3, 6 }, 3, 6, window), label)
end
define("CONV_2D", "qh", layer({ 2, 6, 5, 4 }, { 8, 3, 3, 4 }, nil, 8, WINDOWS.same), "of one scale")
define("CONV_2D", "fq", layer({ 1, 6, 5, 6 }, { 4, 3, 3, 3 }, 0, 4, WINDOWS.valid), "in groups")
define("CONV_2D", "h", function(c, op)
  local taps, weights = c:constant({ 1, 3, 3, 16 }, {}), c:weights({ 8, 1, 1, 16 })
  local smoothed = c:op("DEPTHWISE_CONV_2D",
    { c:input({ 2, 8, 9, 16 }), taps, c:constant({ 16 }, {}) }, c:type(), WINDOWS.dilated)
  return c:op(op, { smoothed, weights, c:bias(8) }, c:type(), WINDOWS.valid), smoothed
end, "after a float depthwise layer")
define("CONV_3D", "f", layer({ 1, 4, 5, 6, 2 }, { 2, 3, 2, 2, 3 }, nil, 3,
  { padding = "same", stride_d = 1, stride_h = 2, stride_w = 1 }))

define("FULLY_CONNECTED", "fquwh",
  layer({ 4, 10, 24 }, { 19, 24 }, nil, 19, { activation = "relu" }))
define("FULLY_CONNECTED", "qwh", layer({ 4, 10, 24 }, { 19, 24 }, 0, 19,
  { keep_dims = true, asymmetric_inputs = true }), "by channel")
define("FULLY_CONNECTED", "fqw", function(c, op)
  return c:op(op, { c:input({ 40, 3, 4 }), c:weights({ 50, 12 }), false }, c:type())
end, "with no bias")

for label, adjoint in pairs({ plain = false, transposed = true }) do
  define("BATCH_MATMUL", "fqw", function(c, op)
    return c:op(op, { c:input({ 20, 3, 8, 8 }), c:input({ 3, 8, 8 }) }, c:type(20),
      { adj_x = adjoint, adj_y = adjoint })
  end, label)
  define("BATCH_MATMUL", "h", function(c, op)
    return c:op(op, { c:input({ 3, 5, 8 }), c:weights({ 8, 8 }) }, c:type(),
      { adj_y = adjoint, asymmetric_inputs = adjoint })
  end, label)
end

for label, size in pairs({ same = { 8, 9 }, valid = { 9, 12 } }) do
  define("TRANSPOSE_CONV", "fquwh", function(c, op)
    local x, weights = c:input({ 2, 4, 3, 5 }), c:weights({ 6, 3, 4, 5 }, 0)
    return c:op(op, { c:ints({ 2, size[1], size[2], 6 }), weights, x, c:bias(6, x, weights) },
      c:type(6),
      { padding = label, stride_h = 2, stride_w = 3 })
  end, label)
end
define("CONV_3D_TRANSPOSE", "f", function(c, op)
  return c:op(op, { c:ints({ 1, 4, 3, 6, 3 }), c:weights({ 3, 2, 2, 3, 2 }),
    c:input({ 1, 2, 3, 3, 2 }) },
    c:type(), { padding = "same", stride_d = 2, stride_h = 1, stride_w = 2 })
end)

for _, padding in ipairs({ "same", "valid" }) do
  local function pool(c, op)
    local x = c:input({ 2, 8, 7, 5 })
    return c:op(op, { x }, c:like(x),
      { padding = padding, stride_h = 2, stride_w = 3, filter_h = 3, filter_w = 2,
        activation = "relu" })
  end
  define("AVERAGE_POOL_2D MAX_POOL_2D", "fquw", pool, padding)
  define("L2_POOL_2D", "f", pool, padding)
end

local BATCH, FEATURES, UNITS, STEPS = 2, 5, 6, 4

local function variable(c, width, declared)
  declared = declared or {}
  declared.shape, declared.is_variable = { BATCH, width }, true
  return c.graph:tensor(declared)
end

local function sequence_shape(op, time_major)
  if not op:find("SEQUENCE") then return { BATCH, FEATURES } end
  return time_major and { STEPS, BATCH, FEATURES } or { BATCH, STEPS, FEATURES }
end

local function lstm_inputs(c, x, has, held)
  local is_integer, width, inputs = c.dtype == "int8", has.projection and 3 or UNITS, { x }
  local function shorts(scale)
    return is_integer and c:constant({ UNITS }, { dtype = "int16", scale = scale })
  end
  for position = 2, 24 do inputs[position] = false end
  for gate = has.coupled and 1 or 0, 3 do
    inputs[2 + gate] = c:weights({ UNITS, FEATURES })
    inputs[6 + gate] = c:weights({ UNITS, width })
    inputs[13 + gate] = c:bias(UNITS, x, inputs[2 + gate])
    if has.peepholes and gate ~= 2 then
      inputs[10 + math.min(gate, 2)] = shorts(3e-5 + gate * 1e-5) or c:weights({ UNITS })
    end
    if has.norms then
      inputs[21 + gate] = shorts(5e-5 + gate * 1e-5) or c:constant({ UNITS }, {})
    end
  end
  if has.projection then
    inputs[17] = c:weights({ width, UNITS })
    inputs[18] = c:bias(width, x, inputs[17])
  end
  inputs[19] = variable(c, width, held)
  inputs[20] = variable(c, UNITS, is_integer and { dtype = "int16", scale = 2 ^ -12 } or nil)
  return inputs
end

local function lstm_options(has)
  return { activation = "tanh", cell_clip = 0.9, proj_clip = has.coupled and 1.5 or 0.15,
    merge_outputs = has.merged, time_major = has.time_major or false,
    asymmetric_inputs = has.time_major }
end

local function lstm(has)
  return function(c, op)
    local is_integer, intermediates = c.dtype == "int8", {}
    local held = is_integer and { dtype = "int8", scale = 0.007, zero_point = -9 } or {}
    local inputs = lstm_inputs(c, c:input(sequence_shape(op, has.time_major)), has, held)
    for position = 1, is_integer and 5 or 0 do
      local sums = { dtype = "int16", shape = { 0 }, scale = 2e-4 + position * 1e-5 }
      intermediates[position] = c.graph:tensor(position < 5 and sums or c:like(held, { 0 }))
    end
    return c:op(op, inputs, c:like(held), lstm_options(has), intermediates)
  end
end

local LSTMS = "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM"
define(LSTMS, "fhq", lstm({}))
define("UNIDIRECTIONAL_SEQUENCE_LSTM", "fhq", lstm({ time_major = true }), "by time")
define(LSTMS, "fh", lstm({ coupled = true, peepholes = true, projection = true, norms = true }),
  "in full")
-- LiteRT's integer peepholes go by the width of a projection, so no case has both.
define(LSTMS, "q", lstm({ coupled = true, peepholes = true }), "coupled, with peepholes")
define(LSTMS, "q", lstm({ projection = true }), "projected")
define(LSTMS, "q", lstm({ norms = true, peepholes = true }), "with norms and peepholes")
define(LSTMS, "q", lstm({ coupled = true, norms = true, projection = true }), "with norms")

for label, has in pairs({
  merged = { merged = true, time_major = true, peepholes = true, projection = true },
  ["with data for each way"] = { other_data = true },
}) do
  define("BIDIRECTIONAL_SEQUENCE_LSTM", "fh", function(c, op)
    local x = c:input(sequence_shape(op, has.time_major))
    local ahead, back = lstm_inputs(c, x, has), lstm_inputs(c, x, has)
    local inputs = join(slice(ahead, 1, 18), slice(back, 2, 18), slice(ahead, 19, 20),
      slice(back, 19, 20), { has.other_data and c:input(x.shape) or false })
    for position = 41, 48 do inputs[position] = false end
    return c:op(op, inputs, has.merged and c:type() or { c:type(), c:type() }, lstm_options(has))
  end, label)
end

define("RNN UNIDIRECTIONAL_SEQUENCE_RNN", "fh", function(c, op)
  return c:op(op, { c:input(sequence_shape(op)), c:weights({ UNITS, FEATURES }),
    c:weights({ UNITS, UNITS }),
    c:constant({ UNITS }, {}), variable(c, UNITS) }, c:type(), { activation = "tanh" })
end)
define("SVDF", "fh", function(c, op)
  return c:op(op, { c:input({ BATCH, FEATURES }), c:weights({ 6, FEATURES }), c:weights({ 6, 4 }),
    c:constant({ 3 }, {}), variable(c, 24) }, c:type(), { rank = 2, activation = "relu" })
end)

for label, options in pairs({
  fast = { max_classes_per_detection = 1, nms_score_threshold = 0.1 },
  sparse = { max_classes_per_detection = 1, nms_score_threshold = 1.97 },
  ["by class"] = { max_classes_per_detection = 1, nms_score_threshold = 0.1, use_regular_nms = true,
    detections_per_class = 4 },
}) do
  define("TFLite_Detection_PostProcess", "fu", function(c, op)
    for name, value in pairs({ max_detections = 8, nms_iou_threshold = 0.3, num_classes = 3,
      y_scale = 10.0, x_scale = 9.0, h_scale = 5.0, w_scale = 4.0 }) do
      options[name] = value
    end
    local anchors = c.dtype == "uint8" and { dtype = "uint8", scale = 1 / 255, range = { 25, 255 } }
      or { range = { 0.1, 1 } }
    local floats = { shape = {} }
    -- LiteRT leaves the rows of an earlier run after those that it finds, so their count must stay.
    local scores = (label == "sparse" and c.constant or c.input)(c, { 1, 50, 4 }, c:type())
    return c:op(op, { c:input({ 1, 50, 4 }), scores, c:constant({ 50, 4 }, anchors) },
      { floats, floats, floats, floats }, options)
  end, label)
end

local INTS = { dtype = "int32", shape = {} }
define("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", "f", function(c, op)
  local is_soft = op:find("5")
  return c:op(op, { c:input({ 30, 4 }), c:input({ 30 }), c:ints(20), c:real(0.2), c:real(0.1),
    is_soft and c:real(0) },
    is_soft and { INTS, { shape = {} }, INTS } or { INTS, INTS })
end)
