local arrays = require("spec.support.arrays")
local compiled = require("spec.support.compiled")

local function scalar(value, dtype) return arrays.of({}, { value }, dtype) end

local function rows(shape, list)
  local values = {}
  for _, row in ipairs(list) do table.move(row, 1, #row, #values + 1, values) end
  return arrays.of(shape, values)
end

local NONE = { -1, -1, -1, -1, -1, -1 }

describe("non-maximum suppression", function()
  local function overlap(boxes, image, a, b)
    local shared, area_a, area_b = 1, 1, 1
    for axis = 0, 1 do
      local low = math.max(boxes(image, a, axis), boxes(image, b, axis))
      local high = math.min(boxes(image, a, axis + 2), boxes(image, b, axis + 2))
      shared = shared * math.max(high - low, 0)
      area_a = area_a * (boxes(image, a, axis + 2) - boxes(image, a, axis))
      area_b = area_b * (boxes(image, b, axis + 2) - boxes(image, b, axis))
    end
    return shared / (area_a + area_b - shared)
  end

  it("agrees with striking out the best box's neighbours again and again", function()
    math.randomseed(3)
    local boxes = arrays.generate({ 2, 60, 4 }, function(_, _, side)
      return math.random(0, 7) + (side >= 2 and 8 or 0)
    end)
    local scores, expected = arrays.random({ 2, 3, 60 }), {}
    arrays.each({ 2, 3 }, function(image, class)
      local is_out = {}
      for _ = 1, 9 do
        local best, least = nil, -1
        for box = 0, 59 do
          local score = scores(image, class, box)
          if not is_out[box] and score > least then best, least = box, score end
        end
        if not best then break end
        expected[#expected + 1] = { image, class, best }
        for box = 0, 59 do is_out[box] = is_out[box] or overlap(boxes, image, best, box) > 0.25 end
      end
    end)
    assert.are.same({ expected }, compiled.tables("vision.all_class_non_max_suppression",
      { boxes, scores, scalar(9, "int64"), scalar(0.25), scalar(-1) }, {}, { 2, 60 }))
  end)

  local list = {
    { 0, 0.75, 1, 20, 25, 45 },
    { 1, 0.5, 30, 60, 50, 80 },
    { 0, 0.25, 4, 21, 25, 45 },
    { 2, 0.875, 31, 61, 50, 80 },
    { -1, 0.5, 100, 60, 170, 110 },
  }
  local data = rows({ 1, 5, 6 }, list)

  it("counts and moves up the valid rows", function()
    assert.are.same(
      { { 3 }, { { list[1], list[2], list[4], NONE, NONE } }, { { 0, 1, 3, -1, -1 } } },
      compiled.tables("vision.get_valid_counts", { data }, { score_threshold = 0.25 }, { 5 }))
  end)

  it("in TVM's form keeps to a class, unless forced", function()
    local function kept(attrs)
      local inputs = { data, arrays.of({ 1 }, { 5 }, "int32") }
      return compiled.tables("vision.non_max_suppression", inputs, attrs)[1][1]
    end
    assert.are.same({ 3, 0, 1, -1, -1 }, kept({}))
    assert.are.same({ 3, -1, -1, -1, -1 }, kept({ top_k = 1 }))
    assert.are.same({ list[4], list[1], NONE, NONE, NONE },
      kept({ force_suppress = true, return_indices = false }))
  end)
end)

describe("anchors", function()
  it("lie around each cell", function()
    local attrs = { sizes = { 0.5 }, ratios = { 1, 4 }, clip = true }
    local features = arrays.random({ 1, 3, 1, 2 })
    arrays.check("vision.multibox_prior", { features }, attrs, rows({ 1, 4, 4 }, {
      { 0.125, 0.25, 0.375, 0.75 },
      { 0, 0.375, 0.5, 0.625 },
      { 0.625, 0.25, 0.875, 0.75 },
      { 0.5, 0.375, 1, 0.625 },
    }), { open = { 2 } })
  end)

  it("are moved by SSD's offsets, for each image of a batch", function()
    local probabilities = arrays.of({ 2, 3, 1 }, { 0.1, 0.2, 0.7, 1, 0, 0 })
    local offsets = arrays.of({ 2, 4 }, { 1, 0, 0, 5 * math.log(2), 0, 0, 0, 0 })
    local anchors = arrays.of({ 1, 1, 4 }, { 0.2, 0.4, 0.4, 0.6 })
    arrays.assert_equal(rows({ 2, 1, 6 }, { { 1, 0.7, 0.22, 0.3, 0.42, 0.7 }, NONE }),
      compiled.run("vision.multibox_detection", { probabilities, offsets, anchors }, {}, { 2 }))
  end)

  it("become proposals, best first, clipped, and repeated to fill the result", function()
    local probabilities = arrays.of({ 1, 2, 1, 2 }, { 0, 0, 0.2, 0.9 })
    local deltas = arrays.of({ 1, 4, 1, 2 }, { 0, 0.25, 0, 0, 0, 0, 0, 0 })
    local first, second = { 0, 20, 0, 33, 15 }, { 0, 0, 0, 15, 15 }
    local attrs = { scales = { 1 }, ratios = { 1 }, rpn_post_nms_top_n = 3, rpn_min_size = 4 }
    local inputs = { probabilities, deltas, arrays.of({ 1, 3 }, { 16, 34, 1 }) }
    arrays.assert_equal(rows({ 3, 5 }, { first, second, first }),
      compiled.run("vision.proposal", inputs, attrs))
  end)
end)

describe("vision.yolo_reorg", function()
  it("has Darknet's order, for a batch of any size", function()
    local x, values = arrays.random({ 3, 8, 2, 4 }), {}
    arrays.each(x.shape, function(image, channel, row, column)
      local offset = channel // 2
      local source_row = row * 2 + offset // 2 + 4 * (channel % 2 + 2 * image)
      values[#values + 1] = x.values[column * 2 + offset % 2 + 8 * source_row + 1]
    end)
    arrays.check("vision.yolo_reorg", { x }, { stride = 2 }, arrays.of({ 3, 32, 1, 2 }, values),
      { open = { 3 } })
  end)
end)
