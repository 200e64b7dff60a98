-- Pooling regions of interest. Data is { batch, channels, height, width }, a region is
-- { batch index, x1, y1, x2, y2 }, and the result is { regions, channels, pooled_size... }.

local Window = require("tvm.topi.nn.window")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tables = require("tvm.tables")
local te = require("tvm.te")

local MOST_SAMPLES = 1 << 14

-- For the gradients, ALIGN_LINKS and POOL with LINKS do not pool, but pass each pixel that a result
-- is made of, and its weight, to `link`.

-- `each_pixel` passes the four neighbours of each sample of a bin, with their weights, to `visit`,
-- and calls `miss` for a sample outside the image. It gives the number of samples.
local SAMPLES = [[
  local function bins(first, last, count)
    local span = (last - first) * spatial_scale
    if not half_pixel then span = math.max(span, 1) end
    local samples = sample_ratio > 0 and sample_ratio or math.ceil(span / count)
    assert(samples <= MOST_SAMPLES, "a region is too large")
    return first * spatial_scale - (half_pixel and 0.5 or 0), span / count, math.max(samples, 0)
  end
  local function neighbours(place, size)
    local inside = math.min(math.max(place, 0), size - 1)
    local low = math.floor(inside)
    return low, math.min(low + 1, size - 1), inside - low
  end
  local function each_pixel(region, y, x, visit, miss)
    local top, tall, rows = bins(region[2], region[4], pooled_height)
    local left, wide, columns = bins(region[1], region[3], pooled_width)
    for i in range(rows) do
      for j in range(columns) do
        local down = top + (y + (i + 0.5) / rows) * tall
        local across = left + (x + (j + 0.5) / columns) * wide
        if down >= -1 and down <= height and across >= -1 and across <= width then
          local upper, lower, v = neighbours(down, height)
          local first, second, u = neighbours(across, width)
          visit(upper, first, (1 - v) * (1 - u), rows * columns)
          visit(upper, second, (1 - v) * u, rows * columns)
          visit(lower, first, v * (1 - u), rows * columns)
          visit(lower, second, v * u, rows * columns)
        else
          miss()
        end
      end
    end
    return rows * columns
  end
]]

-- With channels last, so that each sample is placed once for all of them. The "max" mode is ONNX's:
-- the largest of the four weighted pixels of any sample.
local ALIGN = [[
  function(data, regions, pooled)
    local height, width, channels = data:dim(1), data:dim(2), data:dim(3)
    local pooled_height, pooled_width = pooled:dim(1), pooled:dim(2)
]] .. SAMPLES .. [[
    for r in parallel(#regions) do
      local image = data[math.floor(regions[r][0])]
      for y in range(pooled_height) do
        for x in range(pooled_width) do
          local bin = pooled[r][y][x]
          local function visit(i, j, weight)
            for c in range(channels) do
              local value = weight * image[i][j][c]
              bin[c] = mode == "avg" and bin[c] + value or math.max(bin[c], value)
            end
          end
          local function miss()
            for c in range(mode == "max" and channels or 0) do bin[c] = math.max(bin[c], 0) end
          end
          for c in range(channels) do bin[c] = mode == "avg" and 0 or -math.huge end
          local samples = each_pixel(regions[r], y, x, visit, miss)
          for c in range(channels) do
            bin[c] = samples == 0 and 0 or mode == "avg" and bin[c] / samples or bin[c]
          end
        end
      end
    end
  end
]]

local ALIGN_LINKS = [[
  local height, width = data:dim(2), data:dim(3)
  local pooled_height, pooled_width = pooled:dim(2), pooled:dim(3)
]] .. SAMPLES .. [[
  for r in range(#regions) do
    local b = math.floor(regions[r][0])
    for c in range(data:dim(1)) do
      for y in range(pooled_height) do
        for x in range(pooled_width) do
          local peak, best_i, best_j, best_weight = -math.huge, 0, 0, 0
          local function visit(i, j, weight, samples)
            if mode == "avg" then
              link(b, c, i, j, r, y, x, weight / samples)
            else
              local value = weight * data[b][c][i][j]
              if value > peak then best_i, best_j, best_weight = i, j, weight end
              peak = math.max(peak, value)
            end
          end
          each_pixel(regions[r], y, x, visit, function()
            if peak < 0 then peak, best_weight = 0, 0 end
          end)
          if best_weight ~= 0 then link(b, c, best_i, best_j, r, y, x, best_weight) end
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

local function run(name, shape, inputs, text, attrs)
  if (attrs.sample_ratio or 0) > MOST_SAMPLES then
    errors.raise("sample_ratio is too large; the limit is %d", MOST_SAMPLES)
  end
  local env = { MOST_SAMPLES = MOST_SAMPLES, LINKS = attrs.gives ~= nil, link = false }
  for key, value in pairs(attrs) do env[key] = key ~= "pooled_size" and value end
  return te.kernel(shape, inputs, text, { name = name, dtype = inputs[1].dtype, env = env })
end

local function align(data, regions, attrs)
  local function moved(x, axes, dtype)
    return (operator.apply("cast", { (operator.apply("transpose", { x }, { axes = axes })) },
      { dtype = dtype }))
  end
  local count, channels, height, width = table.unpack(pooled_shape(data, regions, attrs))
  local pixels = moved(data, { 0, 2, 3, 1 }, dtypes.working(data.dtype))
  local pooled =
    run("roi_align", { count, height, width, channels }, { pixels, regions }, ALIGN, attrs)
  return moved(pooled, { 0, 3, 1, 2 }, data.dtype)
end

local function pool(data, regions, attrs)
  local text = ("function(data, regions, pooled) %s end"):format(POOL:format("parallel"))
  return run("roi_pool", pooled_shape(data, regions, attrs), { data, regions }, text, attrs)
end

local function define(name, compute, links, attrs)
  attrs.pooled_size, attrs.spatial_scale = operator.required, 1.0
  operator.define("vision." .. name, { attrs = attrs, check = check, compute = compute })
  -- The linear map from pixels to results that holds at this data, or its transpose, applied to x.
  operator.define(("vision.%s_linear"):format(name), {
    attrs = tables.with(attrs, { gives = operator.one_of("pooled", "pixels") }),
    check = check,
    compute = function(data, regions, x, given)
      local from, to = data.shape, pooled_shape(data, regions, given)
      if given.gives == "pixels" then from, to = to, from end
      shapes.expect(x, from, "x")
      return run(name, to, { data, regions, x }, LINKING[given.gives]:format(links), given)
    end,
  })
end

define("roi_align", align, ALIGN_LINKS,
  { sample_ratio = 0, half_pixel = false, mode = operator.one_of("avg", "max") })
define("roi_pool", pool, POOL:format("range"), {})
