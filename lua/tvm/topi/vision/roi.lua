-- Pooling regions of interest. Data is { batch, channels, height, width }, a region is
-- { batch index, x1, y1, x2, y2 }, and the result is { regions, channels, pooled_size... }.

local Window = require("tvm.topi.nn.window")
local dtypes = require("tvm.topi.dtypes")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

-- The "max" mode is ONNX's: the largest of the four weighted pixels of any sample.
local ALIGN = [[
  function(data, regions, pooled)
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
    local function sample(plane, y, x)
      if not (y >= -1 and y <= height and x >= -1 and x <= width) then return 0 end
      local top, bottom, down = neighbours(y, height)
      local left, right, across = neighbours(x, width)
      local a = (1 - down) * (1 - across) * plane[top][left]
      local b = (1 - down) * across * plane[top][right]
      local c = down * (1 - across) * plane[bottom][left]
      local d = down * across * plane[bottom][right]
      return mode == "max" and math.max(a, b, c, d) or a + b + c + d
    end
    for r in parallel(#regions) do
      local image = data[math.floor(regions[r][0])]
      local top, tall, rows = bins(regions[r][2], regions[r][4], pooled:dim(2))
      local left, wide, columns = bins(regions[r][1], regions[r][3], pooled:dim(3))
      assert(rows <= MOST_SAMPLES and columns <= MOST_SAMPLES, "a region is too large")
      for c in range(#image) do
        for y in range(pooled:dim(2)) do
          for x in range(pooled:dim(3)) do
            local total = 0
            for i in range(rows) do
              for j in range(columns) do
                local value = sample(image[c],
                  top + (y + (i + 0.5) / rows) * tall, left + (x + (j + 0.5) / columns) * wide)
                if mode == "avg" then
                  total = total + value / (rows * columns)
                else
                  total = i + j == 0 and value or math.max(total, value)
                end
              end
            end
            pooled[r][c][y][x] = total
          end
        end
      end
    end
  end
]]

local POOL = [[
  function(data, regions, pooled)
    local function pixel(place)
      local whole = math.floor(math.min(math.abs(place * spatial_scale), 2 ^ 40) + 0.5)
      return place < 0 and -whole or whole
    end
    local function bin(first, last, number, count, size)
      local start, span = pixel(first), math.max(pixel(last) - pixel(first) + 1, 1)
      return math.max(start + number * span // count, 0),
        math.min(start + ((number + 1) * span + count - 1) // count, size)
    end
    for r in parallel(#regions) do
      local region = regions[r]
      local image = data[math.floor(region[0])]
      for c in range(#image) do
        for y in range(pooled:dim(2)) do
          for x in range(pooled:dim(3)) do
            local top, bottom = bin(region[2], region[4], y, pooled:dim(2), data:dim(2))
            local left, right = bin(region[1], region[3], x, pooled:dim(3), data:dim(3))
            local peak = -math.huge
            for i in range(top, bottom) do
              for j in range(left, right) do peak = math.max(peak, image[c][i][j]) end
            end
            if top < bottom and left < right then pooled[r][c][y][x] = peak end
          end
        end
      end
    end
  end
]]

local function define(name, loops, attrs)
  attrs.pooled_size, attrs.spatial_scale = operator.required, 1.0
  operator.define("vision." .. name, {
    attrs = attrs,
    check = function(data, regions)
      dtypes.expect("float", data)
      dtypes.expect("float", regions)
      layout.expect_spatial(data, 2)
      shapes.expect(regions, { false, 5 }, "the regions")
    end,
    compute = function(data, regions, given)
      local size = Window.per_axis(given.pooled_size, 2, "pooled_size")
      local env = { MOST_SAMPLES = 1 << 14 }
      for key, value in pairs(given) do env[key] = key ~= "pooled_size" and value end
      return te.kernel(shapes.join({ regions.shape[1], data.shape[2] }, size), { data, regions },
        loops, { name = name, dtype = data.dtype, env = env })
    end,
  })
end

define("roi_align", ALIGN,
  { sample_ratio = 0, half_pixel = false, mode = operator.one_of("avg", "max") })
define("roi_pool", POOL, {})
