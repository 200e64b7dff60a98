-- The stages of anchor-based detectors: SSD's priors and decoding, and Faster R-CNN's proposals.
-- A box is { left, top, right, bottom }.

local dtypes = require("tvm.topi.dtypes")
local operator = require("tvm.topi.operator")
local ops = require("tvm.topi.composite").tensors
local shapes = require("tvm.topi.shapes")
local suppress = require("tvm.topi.vision.suppression")
local te = require("tvm.te")
local tir = require("tvm.tir")

local function real(size, dtype) return tir.convert(size, "int64"):astype(dtype or "float32") end

local function within_unit(x, is_clipped) return is_clipped and tir.max(tir.min(x, 1), 0) or x end

---One side of a box, from its middle and half its length on that side's axis.
local function edge(side, middle, half)
  return tir.if_then_else(side:lt(2), middle - half, middle + half)
end

-- Boxes around each cell of a feature map, as fractions of the image: one for each size, and one of
-- the first size for each ratio but the first. `steps` and `offsets` are { y, x }.
operator.define("vision.multibox_prior", {
  attrs = {
    sizes = { 1.0 },
    ratios = { 1.0 },
    steps = { -1.0, -1.0 },
    offsets = { 0.5, 0.5 },
    clip = false,
  },
  check = function(x) shapes.expect(x, { false, false, false, false }, "the feature map") end,
  compute = function(x, attrs)
    local widths, heights = shapes.slice(attrs.sizes, 1), shapes.slice(attrs.sizes, 1)
    for position = 2, #attrs.ratios do
      widths[#widths + 1] = attrs.sizes[1] * math.sqrt(attrs.ratios[position])
      heights[#heights + 1] = attrs.sizes[1] / math.sqrt(attrs.ratios[position])
    end
    local grid = { x:dim(2), x:dim(3), #widths }
    return te.compute({ 1, shapes.product(grid), 4 }, function(_, box, side)
      local cell = shapes.unravel(box, grid)
      local function along(axis, lengths, stretch)
        local step = attrs.steps[axis] > 0 and attrs.steps[axis] or 1 / real(grid[axis])
        local half = shapes.pick(lengths, cell[3], "float32") * stretch / 2
        return edge(side, (real(cell[axis]) + attrs.offsets[axis]) * step, half)
      end
      local across = along(2, widths, real(grid[1]) / real(grid[2]))
      local place = tir.if_then_else((side % 2):eq(0), across, along(1, heights, 1))
      return within_unit(place, attrs.clip)
    end, { name = "priors" })
  end,
})

local function with_decoding(attrs)
  attrs.clip, attrs.threshold, attrs.variances = true, 0.01, { 0.1, 0.1, 0.2, 0.2 }
  return attrs
end

local function check_predictions(probabilities, offsets, anchors)
  dtypes.expect("float", probabilities, offsets, anchors)
  shapes.expect(probabilities, { false, false, false }, "the probabilities")
  shapes.expect(offsets, { probabilities:dim(0), probabilities:dim(2) * 4 }, "the offsets")
  shapes.expect(anchors, { 1, probabilities:dim(2), 4 }, "the anchors")
end

---Rows { class, score, box... } for the anchors whose best class passes, and their count. Class 0
---of the probabilities is the background.
local function decode(probabilities, offsets, anchors, attrs)
  local objects = ops:slice(probabilities, 1, 1, probabilities:dim(1))
  local classes, dtype = ops:call("argmax", { objects }, { axis = 1 }), probabilities.dtype
  local rows = te.compute({ objects:dim(0), objects:dim(2), 6 }, function(image, box, column)
    local axis, score = column % 2, objects(image, classes(image, box), box)
    local function offset(number)
      return offsets(image, 4 * box + number) * shapes.pick(attrs.variances, number, dtype)
    end
    local low, high = anchors(0, box, axis), anchors(0, box, axis + 2)
    local side = edge(column - 2, (low + high) / 2 + offset(axis) * (high - low),
      tir.exp(offset(axis + 2)) * (high - low) / 2)
    local class = tir.if_then_else(score:ge(attrs.threshold), classes(image, box), -1):astype(dtype)
    return tir.if_then_else(column:ge(2), within_unit(side, attrs.clip),
      shapes.pick({ class, score }, column, dtype))
  end, { name = "decoded" })
  local counts, valid =
    ops:call("vision.get_valid_counts", { rows }, { score_threshold = -math.huge })
  return valid, counts
end

operator.define("vision.multibox_transform_loc",
  { attrs = with_decoding({}), check = check_predictions, compute = decode })

operator.define("vision.multibox_detection", {
  attrs = with_decoding({ nms_threshold = 0.5, force_suppress = false, nms_topk = -1 }),
  check = check_predictions,
  compute = function(probabilities, offsets, anchors, attrs)
    local rows, counts = decode(probabilities, offsets, anchors, attrs)
    return ops:call("vision.non_max_suppression", { rows, counts }, {
      iou_threshold = attrs.nms_threshold,
      force_suppress = attrs.force_suppress,
      top_k = attrs.nms_topk,
      return_indices = false,
    })
  end,
})

---The widths and the heights, in pixels, of the anchors at one cell.
local function anchor_lengths(attrs)
  local widths, heights = {}, {}
  for _, ratio in ipairs(attrs.ratios) do
    local width = math.floor(math.sqrt(math.floor(attrs.feature_stride ^ 2 / ratio)) + 0.5)
    for _, scale in ipairs(attrs.scales) do
      widths[#widths + 1] = width * scale
      heights[#heights + 1] = math.floor(width * ratio + 0.5) * scale
    end
  end
  return widths, heights
end

---Each anchor moved by its deltas, and clipped to the image. A box includes its last pixel.
local function moved_anchors(deltas, image_info, grid, attrs)
  local widths, heights = anchor_lengths(attrs)
  local dtype, stride = deltas.dtype, attrs.feature_stride
  return te.compute({ deltas:dim(0), shapes.product(grid), 4 }, function(image, box, side)
    local row, column, anchor = table.unpack(shapes.unravel(box, grid))
    local function delta(number) return deltas(image, 4 * anchor + number, row, column) end
    local axis = side % 2
    local middle = real(shapes.pick({ column, row }, axis) * stride, dtype) + (stride - 1) / 2
    local length = shapes.pick(shapes.join(widths, heights), axis * #widths + anchor, dtype)
    local moved = attrs.iou_loss and edge(side, middle, (length - 1) / 2) + delta(side)
      or edge(side, middle + delta(axis) * length, (tir.exp(delta(axis + 2)) * length - 1) / 2)
    return tir.max(tir.min(moved, image_info(image, 1 - axis) - 1), 0)
  end, { name = "moved_anchors" })
end

---A box that is too small grows, and scores -1, as does one whose cell is outside the image.
local function screened(boxes, probabilities, image_info, grid, attrs)
  local function least(image) return image_info(image, 2) * attrs.rpn_min_size end
  local function is_small(image, box)
    local function length(axis) return boxes(image, box, axis + 2) - boxes(image, box, axis) + 1 end
    return tir.min(length(0), length(1)):lt(least(image))
  end
  local grown = te.compute(boxes.shape, function(image, box, side)
    local margin = tir.if_then_else(is_small(image, box), least(image) / 2, 0)
    return edge(side, boxes(image, box, side), margin)
  end, { name = "grown" })
  return grown, te.compute({ boxes:dim(0), 1, boxes:dim(1) }, function(image, _, box)
    local row, column, anchor = table.unpack(shapes.unravel(box, grid))
    local function cells(axis)
      return (image_info(image, axis) / attrs.feature_stride):astype("int64")
    end
    local is_bad = tir.any(is_small(image, box), row:ge(cells(0)), column:ge(cells(1)))
    return tir.if_then_else(is_bad, -1, probabilities(image, grid[3] + anchor, row, column))
  end, { name = "scores" })
end

-- `image_info` has rows { height, width, scale }. Gives `rpn_post_nms_top_n` rows { image, box... }
-- for each image, best first; if too few survive, they repeat.
operator.define("vision.proposal", {
  attrs = {
    scales = { 4.0, 8.0, 16.0, 32.0 },
    ratios = { 0.5, 1.0, 2.0 },
    feature_stride = 16,
    threshold = 0.7,
    rpn_pre_nms_top_n = 6000,
    rpn_post_nms_top_n = 300,
    rpn_min_size = 16,
    iou_loss = false,
  },
  compute = function(probabilities, deltas, image_info, attrs)
    local anchors, most = #attrs.scales * #attrs.ratios, attrs.rpn_post_nms_top_n
    dtypes.expect("float", probabilities, deltas, image_info)
    shapes.expect(probabilities, { false, 2 * anchors, false, false }, "the probabilities")
    local images, _, height, width = table.unpack(probabilities.shape)
    shapes.expect(deltas, { images, 4 * anchors, height, width }, "the deltas")
    shapes.expect(image_info, { images, 3 }, "image_info")
    local grid = { height, width, anchors }
    local moved = moved_anchors(deltas, image_info, grid, attrs)
    local boxes, scores = screened(moved, probabilities, image_info, grid, attrs)
    local kept, counts = suppress({
      corners = te.compute(boxes.shape, function(image, box, side)
        return boxes(image, box, side) + real(side // 2, boxes.dtype)
      end, { name = "corners" }),
      scores = scores,
      overlap = attrs.threshold,
      room = most,
      tried = attrs.rpn_pre_nms_top_n > 0 and attrs.rpn_pre_nms_top_n or nil,
    })
    return te.compute({ shapes.product({ images, most }), 5 }, function(row, column)
      local image = row // most
      local box = kept(image, 0, row % most % counts(image, 0))
      return tir.if_then_else(column:eq(0), real(image, boxes.dtype), boxes(image, box, column - 1))
    end, { name = "proposal" })
  end,
})
