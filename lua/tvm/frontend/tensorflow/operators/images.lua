-- TensorFlow's operators on images and boxes.

local errors = require("tvm.runtime.errors")
local family = require("tvm.frontend.tensorflow.family")
local images = require("tvm.frontend.common.tensorflow.images")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local shared = require("tvm.frontend.common.tensorflow.layers")

local operators, define = family()

local ALIGNMENT = { align_corners = false, half_pixel_centers = false }

define("ResizeNearestNeighbor", 2, images.nearest, ALIGNMENT)
define("ResizeBilinear", 2, function(node, x)
  return images.bilinear(node, node:cast(x, "float32"))
end, ALIGNMENT)
define("ResizeBicubic", 2, function(node, x)
  return images.bicubic_along(node, x, 1, images.new_size(node, x),
    node.attributes.half_pixel_centers)
end, ALIGNMENT)

for name, op in pairs({ DepthToSpace = "nn.depth_to_space", SpaceToDepth = "nn.space_to_depth" }) do
  define(name, 1, function(node, x)
    return node:call(op, { x },
      { block_size = node:required("block_size"), layout = node:layout() })
  end, { block_size = "int", data_format = { "NHWC", "NCHW" } })
end

define("SpaceToBatchND", 3, function(node, x) return images.space_to_batch(node, x) end)
define("BatchToSpaceND", 3, images.batch_to_space)

define("CropAndResize", 4, function(node, x, boxes, items)
  local given = node.attributes
  local attrs = { crop_size = node:integers(4), extrapolation_value = given.extrapolation_value,
    method = given.method == "nearest" and "nearest" or "linear" }
  return shared.in_order(node, node:cast(x, "float32"), { 0, 3, 1, 2 }, function(moved)
    return (node:call("image.crop_and_resize", { moved, boxes, items }, attrs))
  end)
end, { extrapolation_value = 0.0, method = { "bilinear", "nearest" } })

local function suppress(node, boxes, scores, most, overlap, least)
  shapes.expect(boxes, { false, 4 }, "the boxes")
  local ops, count, bound = node:composer(), boxes:dim(0), (relay.known_values(most) or {})[1]
  local rows = ops:call("vision.all_class_non_max_suppression", {
    ops:reshape(boxes, { 1, count, 4 }), ops:reshape(scores, { 1, 1, count }),
    ops:reshape(most, {}), ops:reshape(overlap, {}),
    least and ops:reshape(least, {}) or ops:full({}, -math.huge, scores.dtype),
  }, { max_output_size = math.type(bound) == "integer" and bound or nil })
  return ops:cast(ops:pick(rows, 1, 2), "int32")
end

define("NonMaxSuppressionV2", 4, suppress)
define("NonMaxSuppressionV3", 5, suppress)

define("NonMaxSuppressionV4", 5, function(node, ...)
  local kept = suppress(node, ...)
  local count = node:cast(relay.dims({ kept:dim(0) }, {}), "int32")
  if not node.attributes.pad_to_max_output_size then return kept, count end
  local room = node:size(3)
  local padded = node:call("nn.pad", { kept }, { pad_before = { 0 }, pad_after = { room } })
  return node:call("narrow", { padded }, { axis = 0, begin = 0, length = room }), count
end, { pad_to_max_output_size = false }).results = "selected_indices valid_outputs"

define("DecodeJpeg", 1, function(node, bytes)
  if node.attributes.channels ~= 3 then errors.raise("channels must be 3") end
  local size = node:read_sizes(node:call("image.measure", { bytes }))
  return node:call("image.decode", { bytes }, { size = size })
end, {
  acceptable_fraction = { 1 },
  channels = 0,
  dct_method = { "", "INTEGER_ACCURATE", "INTEGER_FAST" },
  fancy_upscaling = { true },
  ratio = { 1 },
  try_recover_truncated = { false },
})

return operators
