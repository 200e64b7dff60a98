-- Pooling regions of interest. Data is { batch, channels, height, width }, a region is
-- { batch index, x1, y1, x2, y2 }, and the result is { regions, channels, pooled_size... }.

local Window = require("tvm.topi.nn.window")
local dtypes = require("tvm.topi.dtypes")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

-- With LINKS, these loops do not pool, but pass each pixel that a result is made of, and its
-- weight, to `link`. That serves the gradients.

-- The "max" mode is ONNX's: the largest of the four weighted pixels of any sample.
local ALIGN = [[
  local height, width = data:dim(2), data:dim(3)
  local function bins(first, last, count)
    local span = (last - first) * spatial_scale
    if not half_pixel then span = math.max(span, 1) end
    local samples = sample_ratio > 0 and sample_ratio or math.ceil(span / count)
    return first * spatial_scale - (half_pixel and 0.5 or 0), span / count, samples
  end
  local function neighbours(place, size)
    local inside = math.min(math.max(place, 0), size - 1)
    local low = math.floor(inside)
    return low, math.min(low + 1, size - 1), inside - low
  end
  for r in %s(#regions) do
    local b = math.floor(regions[r][0])
    local image = data[b]
    local top, tall, rows = bins(regions[r][2], regions[r][4], pooled:dim(2))
    local left, wide, columns = bins(regions[r][1], regions[r][3], pooled:dim(3))
    assert(rows <= MOST_SAMPLES and columns <= MOST_SAMPLES, "a region is too large")
    for c in range(#image) do
      for y in range(pooled:dim(2)) do
        for x in range(pooled:dim(3)) do
          local total, peak, best_i, best_j, best_weight = 0, -math.huge, 0, 0, 0
          local function visit(i, j, weight)
            if mode == "avg" then
              total = total + weight * image[c][i][j]
              if LINKS then link(b, c, i, j, r, y, x, weight / (rows * columns)) end
            else
              local value = weight * image[c][i][j]
              if value > peak then best_i, best_j, best_weight = i, j, weight end
              peak = math.max(peak, value)
            end
          end
          for i in range(rows) do
            for j in range(columns) do
              local down = top + (y + (i + 0.5) / rows) * tall
              local across = left + (x + (j + 0.5) / columns) * wide
              if down >= -1 and down <= height and across >= -1 and across <= width then
                local upper, lower, v = neighbours(down, height)
                local first, second, u = neighbours(across, width)
                visit(upper, first, (1 - v) * (1 - u))
                visit(upper, second, (1 - v) * u)
                visit(lower, first, v * (1 - u))
                visit(lower, second, v * u)
              elseif peak < 0 then
                peak, best_weight = 0, 0
              end
            end
          end
          if LINKS then
            if best_weight ~= 0 then link(b, c, best_i, best_j, r, y, x, best_weight) end
          elseif rows > 0 and columns > 0 then
            pooled[r][c][y][x] = mode == "avg" and total / (rows * columns) or peak
          end
        end
      end
    end
  end
]]

local POOL = [[
  local function pixel(place)
    local whole = math.floor(math.min(math.abs(place * spatial_scale), 2 ^ 40) + 0.5)
    return place < 0 and -whole or whole
  end
  local function bin(first, last, number, count, size)
    local start, span = pixel(first), math.max(pixel(last) - pixel(first) + 1, 1)
    return math.max(start + number * span // count, 0),
      math.min(start + ((number + 1) * span + count - 1) // count, size)
  end
  for r in %s(#regions) do
    local region = regions[r]
    local b = math.floor(region[0])
    local image = data[b]
    for c in range(#image) do
      for y in range(pooled:dim(2)) do
        for x in range(pooled:dim(3)) do
          local top, bottom = bin(region[2], region[4], y, pooled:dim(2), data:dim(2))
          local left, right = bin(region[1], region[3], x, pooled:dim(3), data:dim(3))
          local peak, best_i, best_j = -math.huge, top, left
          for i in range(top, bottom) do
            for j in range(left, right) do
              if LINKS and image[c][i][j] > peak then best_i, best_j = i, j end
              peak = math.max(peak, image[c][i][j])
            end
          end
          if top < bottom and left < right then
            if LINKS then link(b, c, best_i, best_j, r, y, x, 1) else pooled[r][c][y][x] = peak end
          end
        end
      end
    end
  end
]]

local POOLING = "function(data, regions, pooled) %s end"

local LINKING = {
  pooled = [[
    function(data, regions, pixels, pooled)
      local function link(b, c, i, j, r, y, x, weight)
        pooled[r][c][y][x] = pooled[r][c][y][x] + weight * pixels[b][c][i][j]
      end
      %s
    end
  ]],
  pixels = [[
    function(data, regions, pooled, pixels)
      local function link(b, c, i, j, r, y, x, weight)
        pixels[b][c][i][j] = pixels[b][c][i][j] + weight * pooled[r][c][y][x]
      end
      %s
    end
  ]],
}

local function check(data, regions)
  dtypes.expect("float", data)
  dtypes.expect("float", regions)
  layout.expect_spatial(data, 2)
  shapes.expect(regions, { false, 5 }, "the regions")
end

local function pooled_shape(data, regions, attrs)
  return shapes.join({ regions.shape[1], data.shape[2] },
    Window.per_axis(attrs.pooled_size, 2, "pooled_size"))
end

local function define(name, loops, attrs)
  attrs.pooled_size, attrs.spatial_scale = operator.required, 1.0
  local function run(shape, inputs, text, given)
    local env = { MOST_SAMPLES = 1 << 14, LINKS = given.gives ~= nil, link = false }
    for key, value in pairs(given) do env[key] = key ~= "pooled_size" and value end
    return te.kernel(shape, inputs, text, { name = name, dtype = inputs[1].dtype, env = env })
  end
  operator.define("vision." .. name, {
    attrs = attrs,
    check = check,
    compute = function(data, regions, given)
      local text = POOLING:format(loops:format("parallel"))
      return run(pooled_shape(data, regions, given), { data, regions }, text, given)
    end,
  })
  -- The linear map from pixels to results that holds at this data, or its transpose, applied to x.
  local linear_attrs = { gives = operator.one_of("pooled", "pixels") }
  for key, default in pairs(attrs) do linear_attrs[key] = default end
  operator.define(("vision.%s_linear"):format(name), {
    attrs = linear_attrs,
    check = check,
    compute = function(data, regions, x, given)
      local from, to = data.shape, pooled_shape(data, regions, given)
      if given.gives == "pixels" then from, to = to, from end
      shapes.expect(x, from, "x")
      return run(to, { data, regions, x }, LINKING[given.gives]:format(loops:format("range")),
        given)
    end,
  })
end

define("roi_align", ALIGN,
  { sample_ratio = 0, half_pixel = false, mode = operator.one_of("avg", "max") })
define("roi_pool", POOL, {})
