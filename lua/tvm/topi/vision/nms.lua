-- Choosing among detections: non-maximum suppression in ONNX's form and in TVM's.

local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local suppress = require("tvm.topi.vision.suppression")
local te = require("tvm.te")
local tir = require("tvm.tir")

local function candidate(is_eligible, score)
  return tir.if_then_else(is_eligible, score, tir.const(0 / 0, score.dtype))
end

---Low and then high corners, from four numbers that start at column `first` of each row.
local function corners_of(rows, first, box_format)
  return te.compute({ rows:dim(0), rows:dim(1), 4 }, function(image, box, side)
    local a, b = rows(image, box, first + side % 2), rows(image, box, first + side % 2 + 2)
    a, b = dtypes.widen(a), dtypes.widen(b)
    if box_format == "center" then a, b = a - b / 2, a + b / 2 end
    return tir.if_then_else(side:lt(2), tir.min(a, b), tir.max(a, b))
  end, { name = "corners" })
end

local LIST = [[
  function(kept, counts, rows, total)
    for image in range(#kept) do
      for class in range(kept:dim(1)) do
        for rank in range(counts[image][class]) do
          local row = rows[total:get()]
          row[0], row[1], row[2] = image, class, kept[image][class][rank]
          total:set(total:get() + 1)
        end
      end
    end
  end
]]

-- Gives a row { image, class, box } for each box that is kept. The limit for each class and the two
-- thresholds are scalar tensors; `max_output_size` bounds that limit, and so the memory.
operator.define("vision.all_class_non_max_suppression", {
  attrs = {
    box_format = operator.one_of("corners", "center"),
    max_output_size = operator.optional,
  },
  trim = function() return { 0 } end,
  check = function(boxes, scores, most, overlap, least_score)
    dtypes.expect("float", boxes, scores)
    shapes.expect(boxes, { false, false, 4 }, "the boxes")
    shapes.expect(scores, { boxes:dim(0), false, boxes:dim(1) }, "the scores")
    dtypes.expect("integer", most)
    if #most.shape + #overlap.shape + #least_score.shape > 0 then
      errors.raise("the limit and the thresholds must be scalars")
    end
  end,
  compute = function(boxes, scores, most, overlap, least_score, attrs)
    local room, bound = scores:dim(2), attrs.max_output_size
    if bound then room = arith.simplify(tir.min(room, tir.max(bound, 0))) end
    local kept, counts = suppress({
      corners = corners_of(boxes, 0, attrs.box_format),
      scores = shapes.compute("candidates", scores.shape, function(index)
        local score, least = shapes.read(scores, index), least_score()
        return candidate(tir.any(score:gt(least), least:eq(-math.huge)), score)
      end),
      overlap = overlap,
      most = most,
      room = room,
    })
    return te.kernel({ { shapes.product(kept.shape), 3 }, {} }, { kept, counts }, LIST,
      { name = "list_kept", dtype = "int64" })
  end,
})

-- The choice alone, among boxes { count, 4 } of low and then high corners, for each row of scores.
-- Gives the numbers of the kept ones as { rows, room }, followed by zeros, and how many they are.
operator.define("vision.suppress", {
  attrs = { room = operator.required, inclusive = false },
  check = function(corners, scores, is_candidate, overlap)
    dtypes.expect("float", corners, scores, overlap)
    dtypes.expect("bool", is_candidate)
    shapes.expect(corners, { false, 4 }, "the boxes")
    shapes.expect(scores, { false, corners:dim(0) }, "the scores")
    shapes.expect(is_candidate, scores.shape, "the candidates")
  end,
  compute = function(corners, scores, is_candidate, overlap, attrs)
    local rows, boxes, room = scores:dim(0), scores:dim(1), shapes.dims(attrs.room, "room")[1]
    local kept, counts = suppress({
      corners = te.compute({ 1, boxes, 4 }, function(_, box, side) return corners(box, side) end),
      scores = te.compute({ 1, rows, boxes }, function(_, row, box)
        return candidate(is_candidate(row, box), scores(row, box))
      end, { name = "candidates" }),
      overlap = overlap,
      is_inclusive = attrs.inclusive,
      room = room,
    })
    return te.compute({ rows, room }, function(row, rank) return kept(0, row, rank) end),
      te.compute({ rows }, function(row) return counts(0, row) end)
  end,
})

local function check_detections(data)
  dtypes.expect("float", data)
  shapes.expect(data, { false, false, false }, "the detections")
end

---The chosen rows of each image and their numbers, both followed by -1; and how many there are.
local function chosen_rows(data, kept, counts)
  local function or_none(image, rank, value)
    return tir.if_then_else(rank:lt(counts(image, 0)), value, -1)
  end
  local rows = te.compute(data.shape, function(image, rank, column)
    return or_none(image, rank, data(image, kept(image, 0, rank), column))
  end, { name = "rows" })
  local numbers = te.compute({ data:dim(0), data:dim(1) }, function(image, rank)
    return or_none(image, rank, kept(image, 0, rank):astype("int32"))
  end, { name = "numbers" })
  return rows, numbers, te.compute({ data:dim(0) }, function(image)
    return counts(image, 0):astype("int32")
  end, { name = "counts" })
end

local function is_detection(data, image, box, attrs, least_score)
  local has_class = attrs.id_index < 0 or data(image, box, attrs.id_index):ge(0)
  return tir.all(has_class, data(image, box, attrs.score_index):gt(least_score))
end

local COMPACT = [[
  function(valid, kept, counts)
    for image in parallel(#valid) do
      local count = 0
      for box in range(valid:dim(1)) do
        kept[image][0][count] = box
        if valid[image][box] then count = count + 1 end
      end
      counts[image][0] = count
    end
  end
]]

-- Moves up the rows that have a class and pass the threshold. Gives their count, the rows, and
-- where they were. A negative `id_index` means that rows have no class.
operator.define("vision.get_valid_counts", {
  attrs = { score_threshold = 0.0, id_index = 0, score_index = 1 },
  check = check_detections,
  compute = function(data, attrs)
    local images, boxes = data:dim(0), data:dim(1)
    local valid = te.compute({ images, boxes }, function(image, box)
      return is_detection(data, image, box, attrs, attrs.score_threshold)
    end, { name = "valid" })
    local kept, totals = te.kernel({ { images, 1, boxes }, { images, 1 } }, { valid }, COMPACT,
      { name = "compact", dtype = "int64" })
    local rows, numbers, counts = chosen_rows(data, kept, totals)
    return counts, rows, numbers
  end,
})

-- Among each image's first `valid_count` rows, those with a class and a positive score. Gives the
-- kept rows, best first; or with `return_indices`, their numbers and their count.
operator.define("vision.non_max_suppression", {
  attrs = {
    max_output_size = -1,
    iou_threshold = 0.5,
    force_suppress = false,
    top_k = -1,
    coord_start = 2,
    score_index = 1,
    id_index = 0,
    return_indices = true,
  },
  check = function(data, valid_count)
    check_detections(data)
    shapes.expect(valid_count, { data:dim(0) }, "valid_count")
  end,
  compute = function(data, valid_count, attrs)
    local images, boxes = data:dim(0), data:dim(1)
    local is_by_class = attrs.id_index >= 0 and not attrs.force_suppress
    local rows, numbers, counts = chosen_rows(data, suppress({
      corners = corners_of(data, attrs.coord_start, "corners"),
      scores = te.compute({ images, 1, boxes }, function(image, _, box)
        local is_valid =
          tir.all(box:lt(valid_count(image)), is_detection(data, image, box, attrs, 0))
        return candidate(is_valid, data(image, box, attrs.score_index))
      end, { name = "candidates" }),
      labels = is_by_class and te.compute({ images, boxes }, function(image, box)
        return data(image, box, attrs.id_index)
      end, { name = "labels" }) or nil,
      overlap = attrs.iou_threshold > 0 and attrs.iou_threshold or math.huge,
      is_inclusive = true,
      room = boxes,
      most = attrs.max_output_size > 0 and attrs.max_output_size or nil,
      tried = attrs.top_k > 0 and attrs.top_k or nil,
    }))
    if attrs.return_indices then return numbers, counts end
    return rows
  end,
})
