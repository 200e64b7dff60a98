-- TensorFlow Lite's choice among detected boxes.

local errors = require("tvm.runtime.errors")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.TfliteOperator>
local operators = {}

local MOST_DETECTIONS = 1 << 20

local function count_option(node, name, default)
  local count = math.tointeger(node.attributes[name] or default or node:required(name))
  if count and count >= 1 and count <= MOST_DETECTIONS then return count end
  errors.raise("%s must be from 1 to %d, not %s", name, MOST_DETECTIONS, node.attributes[name])
end

---Rows of { top, left, bottom, right }, from offsets to anchors of { y, x, height, width }.
local function decode(node, offsets, anchors)
  local ops, low, high = node:composer(), {}, {}
  local function column(rows, place)
    return ops:cast(ops:slice(rows, 1, place, place + 1), "float64")
  end
  for place, names in ipairs({ { "y_scale", "h_scale" }, { "x_scale", "w_scale" } }) do
    local size = column(anchors, place + 1)
    local shift =
      ops:multiply(ops:divide(column(offsets, place - 1), node:required(names[1])), size)
    local centre = ops:cast(ops:add(shift, column(anchors, place - 1)), "float32")
    local growth =
      ops:call("exp", { ops:divide(column(offsets, place + 1), node:required(names[2])) })
    local half = ops:cast(ops:multiply(ops:multiply(growth, size), 0.5), "float32")
    low[place], high[place] = ops:subtract(centre, half), ops:add(centre, half)
  end
  return ops:join(shapes.join(low, high), 1)
end

---The numbers of the boxes that each row of scores keeps, and how many those are.
local function suppress(node, boxes, scores, room)
  local overlap = relay.const(node:required("nms_iou_threshold"))
  local is_candidate =
    node:composer():call("greater_equal", { scores, node:required("nms_score_threshold") })
  return node:call("vision.suppress", { boxes, scores, is_candidate, overlap }, { room = room })
end

---Which of the first `room` places are below a count, as a last axis.
local function is_below(ops, count, room)
  return ops:call("less", { ops:call("arange", {}, { stop = room, dtype = "int64" }), count })
end

---Boxes compete by their best scores, and each that is kept is listed with its best classes.
local function choose_fast(node, boxes, codes, real, most)
  local ops = node:composer()
  local best = real(ops:call("max", { codes }, { axis = 1 }))
  local kept, count = suppress(node, boxes, ops:reshape(best, { 1, best:dim(0) }), most)
  kept = ops:reshape(kept, { most })
  local listed = math.min(count_option(node, "max_classes_per_detection"), codes:dim(1))
  local scores, classes =
    ops:call("topk", { real(ops:call("take", { codes, kept })) }, { k = listed })
  local function flat(x) return ops:reshape(x, { most * listed }) end
  return ops:call("repeat", { kept }, { repeats = listed }), flat(classes), flat(scores), count,
    ops:call("repeat", { is_below(ops, count, most) }, { repeats = listed })
end

---Each class keeps its own boxes, and then the best of all those are taken.
local function choose_by_class(node, boxes, codes, real, most)
  local ops, room = node:composer(), count_option(node, "detections_per_class", 100)
  local scores = ops:transpose(real(codes), { 1, 0 })
  local kept, counts = suppress(node, boxes, scores, room)
  local is_kept = is_below(ops, ops:reshape(counts, { scores:dim(0), 1 }), room)
  local own = ops:call("gather", { scores, kept }, { axis = 1 })
  local all = ops:reshape(ops:call("where", { is_kept, own, -math.huge }), { -1 })
  local best, places = ops:call("topk", { all }, { k = math.min(most, all:dim(0)) })
  local count = ops:call("minimum", { ops:call("sum", { counts }, { keepdims = true }), most })
  return ops:call("take", { ops:reshape(kept, { -1 }), places }),
    ops:call("floor_divide", { places, room }), best, count, is_below(ops, count, best:dim(0))
end

local function postprocess(node, offsets, predictions, anchors)
  shapes.expect(anchors, { false, 4 }, "the anchors")
  shapes.expect(offsets, { 1, anchors:dim(0), false }, "the box encodings")
  shapes.expect(predictions, { 1, anchors:dim(0), false }, "the class predictions")
  node.demands:on_extents(predictions.shape)
  local ops, columns, classes =
    node:composer(), predictions:dim(2), count_option(node, "num_classes")
  if columns ~= classes and columns ~= classes + 1 then
    errors.raise("has %s scores for each box, but %d classes", tostring(columns), classes)
  end
  local function real(codes)
    if not node.source.operands[2].scales then return codes end
    return node:call("qnn.dequantize", { codes, node.parameters(node:operand(2)) })
  end
  local boxes = decode(node, ops:pick(node:real(1), 0, 0), node:real(3))
  -- A first score beyond the classes is the background's.
  local codes = ops:slice(ops:pick(predictions, 0, 0), 1, columns - classes, columns)
  local most, is_regular = count_option(node, "max_detections"), node.attributes.use_regular_nms
  local choose = is_regular and is_regular ~= 0 and choose_by_class or choose_fast
  local kept, labels, scores, count, is_valid = choose(node, boxes, codes, real, most)
  local rows = most * count_option(node, "max_classes_per_detection")
  local function listing(values)
    local mask = ops:along(is_valid, 0, #values.shape)
    local after = shapes.slice({ rows - values:dim(0), 0 }, 1, #values.shape)
    local shown = ops:call("where", { mask, ops:cast(values, "float32"), 0 })
    local padded =
      ops:call("nn.pad", { shown }, { pad_before = shapes.with(after, 1, 0), pad_after = after })
    return ops:call("expand_dims", { padded }, { axis = 0 })
  end
  return listing(ops:call("take", { boxes, kept })), listing(labels), listing(scores),
    ops:cast(count, "float32")
end

---@type table<string, string|any[]>
local attributes = { use_regular_nms = { true, false, 0, 1 } }
for name in ([[
  detections_per_class h_scale max_classes_per_detection max_detections nms_iou_threshold
  nms_score_threshold num_classes w_scale x_scale y_scale
]]):gmatch("%S+") do
  attributes[name] = "number"
end
-- Notes that the converter leaves for itself.
for _, name in ipairs({ "_output_quantized", "_support_output_type_float_in_quantized_op" }) do
  attributes[name] = "boolean"
end

operators.TFLite_Detection_PostProcess = {
  inputs = { 3, 3 },
  outputs = 4,
  attributes = attributes,
  quantized = true,
  translate = postprocess,
}

---The numbers of the kept boxes, their scores, and their count. Zeros follow them.
local function keep_best(node, boxes, scores, _, overlap, least)
  shapes.expect(boxes, { false, 4 }, "the boxes")
  local ops, room = node:composer(), node:size(3)
  local first, second = ops:slice(boxes, 1, 0, 2), ops:slice(boxes, 1, 2, 4)
  local corners =
    ops:join({ ops:call("minimum", { first, second }), ops:call("maximum", { first, second }) }, 1)
  local row = ops:reshape(scores, { 1, boxes:dim(0) })
  local args = { corners, row, ops:call("greater", { row, least }), ops:reshape(overlap, {}) }
  local kept, count = ops:call("vision.suppress", args, { room = room, inclusive = true })
  kept = ops:reshape(kept, { room })
  local own =
    ops:call("where", { is_below(ops, count, room), ops:call("take", { scores, kept }), 0 })
  return ops:cast(kept, "int32"), own, ops:cast(ops:reshape(count, {}), "int32")
end

operators.NON_MAX_SUPPRESSION_V4 = {
  inputs = { 5, 5 },
  outputs = 2,
  translate = function(...)
    local kept, _, count = keep_best(...)
    return kept, count
  end,
}

operators.NON_MAX_SUPPRESSION_V5 = {
  inputs = { 6, 6 },
  outputs = 3,
  translate = function(node, ...)
    if node:known(6)[1] ~= 0 then errors.raise("soft_nms_sigma other than 0 is not supported") end
    return keep_best(node, ...)
  end,
}

return operators
