-- PyTorch's operators that sort and search, and torchvision's for detection.

local define = require("tvm.frontend.pytorch.program.signatures").define
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local slices = require("tvm.frontend.pytorch.slices")

-- The results are sorted even if that is not asked for, and every sort is stable.
define("topk", "self, size k, dim=-1, largest=True, sorted=True",
  function(node, x, count, axis, is_largest)
    return node:apply("topk", x, { k = count, axis = axis, is_ascend = not is_largest })
  end)

local function argsort(node, x, axis, descends)
  return node:apply("argsort", x, { axis = axis, is_ascend = not descends })
end

local function sort(node, x, axis, descends)
  local order = argsort(node, x, axis, descends)
  return node:apply("gather", x, order, { axis = axis }), order
end

for name, translate in pairs({ argsort = argsort, sort = sort }) do
  define(name, "self, dim=-1, descending=False, *, bool stable=None", translate)
end

define("_unique2", "self, sorted=True, return_inverse=False, return_counts=False", function(node, x)
  local distinct, _, inverse, counts = node:apply("unique", x)
  return distinct, node:reshape(inverse, x.shape), counts
end)

---How many of each row of bounds lie before each element.
local function places_among(node, bounds, x, is_narrow, is_right)
  bounds, x = table.unpack(node:promote({ bounds, x }))
  if #bounds.shape > 1 then bounds = node:apply("expand_dims", bounds, { axis = -2 }) end
  local is_after = node:apply(is_right and "greater" or "greater_equal", bounds,
    node:apply("expand_dims", x, { axis = -1 }))
  local is_before = node:cast(node:apply("logical_not", is_after), is_narrow and "int32" or "int64")
  return node:apply("sum", is_before, { axis = -1 })
end

define("bucketize", "Operand self, boundaries, *, out_int32=False, right=False",
  function(node, x, bounds, ...)
    return places_among(node, bounds, x, ...)
  end)

define("searchsorted",
  "sorted_sequence, Operand self, *, out_int32=False, right=False, str side=None",
  function(node, bounds, x, is_narrow, is_right, side)
    return places_among(node, bounds, x, is_narrow, is_right or side == "right")
  end)

define("isin", "Operand elements, Operand test_elements, *, assume_unique=False, invert=False",
  function(node, x, sought, _, inverts)
    x, sought = table.unpack(node:promote({ x, sought }))
    local is_equal = node:apply("equal", node:apply("expand_dims", x, { axis = -1 }),
      node:reshape(sought, { shapes.product(sought.shape) }))
    local is_found = node:apply("any", is_equal, { axis = -1 })
    return inverts and node:apply("logical_not", is_found) or is_found
  end)

define("torchvision::nms", "dets, scores, float iou_threshold",
  function(node, boxes, scores, overlap)
    local count = boxes:dim(0)
    local rows =
      node:apply("vision.all_class_non_max_suppression", node:reshape(boxes, { 1, count, 4 }),
      node:reshape(scores, { 1, 1, count }), node:value(count, "int64"), relay.const(overlap),
        relay.const(-math.huge))
    return slices.pick(node, rows, 1, 2)
  end)

local REGIONS = "input, rois, float spatial_scale, int pooled_height, int pooled_width"

define("torchvision::roi_align", REGIONS .. ", int sampling_ratio, bool aligned",
  function(node, x, regions, scale, height, width, ratio, is_aligned)
    return node:apply("vision.roi_align", x, regions, {
      pooled_size = { height, width },
      spatial_scale = scale,
      sample_ratio = math.max(ratio, 0),
      half_pixel = is_aligned,
    })
  end)
