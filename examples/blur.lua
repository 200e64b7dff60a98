-- A 3x3 box blur in two passes, under five schedules that trade memory for repeated work.
--
--   lua5.4 examples/blur.lua [WIDTH HEIGHT]

local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

local WIDTH, HEIGHT = tonumber(arg[1] or 3840), tonumber(arg[2] or 2160)
local LANES = tvm.target.create().vector_bytes // 2

-- The sizes are open, so each kernel takes an image of any size.
local width, height = te.var("width"), te.var("height")
local Image = te.placeholder({ height + 2, width + 2 }, { name = "Image", dtype = "uint16" })
local Across = te.compute({ height + 2, width }, function(y, x)
  return (Image(y, x) + Image(y, x + 1) + Image(y, x + 2)) // 3
end, { name = "Across" })
local Blurred = te.compute({ height, width }, function(y, x)
  return (Across(y, x) + Across(y + 1, x) + Across(y + 2, x)) // 3
end, { name = "Blurred" })

-- The image is a formula too: rings, with 12 bits to a pixel.
local Rings = te.compute({ HEIGHT + 2, WIDTH + 2 }, function(y, x)
  return ((x * x + y * y * 3) % 4096):astype("uint16")
end)
local image = nd.empty(Rings.shape, { dtype = "uint16" })
tvm.build({ Rings })(image)

local function blurred_in_lua(y, x)
  local total = 0
  for row = y, y + 2 do
    total = total + (image:get(row, x) + image:get(row, x + 1) + image:get(row, x + 2)) // 3
  end
  return total // 3
end

local expected
local function report(name, kernel)
  local result = nd.zeros({ HEIGHT, WIDTH }, { dtype = "uint16" })
  kernel(image, result)
  expected = expected or result:tobytes()
  assert(result:get(HEIGHT - 1, WIDTH - 1) == blurred_in_lua(HEIGHT - 1, WIDTH - 1)
    and result:tobytes() == expected, name .. " is wrong")
  print(("%-16s %7.2f ms"):format(name, kernel:time(image, result).median * 1e3))
end

local function vectorize(stage, x) stage:vectorize(select(2, stage:split(x, LANES))) end

local function variant(name, schedule_with)
  local s = te.create_schedule(Blurred)
  schedule_with(s[Across], s[Blurred], s[Blurred]:axes())
  report(name, tvm.build(s, { Image, Blurred }))
end

-- Nothing is computed twice, but the first pass goes out to memory and comes back.
variant("root", function(across, blurred, y, x)
  local row, column = across:axes()
  vectorize(across:parallel(row), column)
  vectorize(blurred:parallel(y), x)
end)

-- Nothing is stored, but each value of the first pass is computed three times.
variant("inline", function(across, blurred, y, x)
  across:compute_inline()
  vectorize(blurred:parallel(y), x)
end)

-- A tile of the first pass stays in the cache. Only the rows at its edges are computed twice.
variant("tiles", function(across, blurred, y, x)
  local band, tile, _, column = blurred:tile(y, x, 32, 256)
  vectorize(blurred:parallel(band), column)
  vectorize(across:compute_at(blurred, tile), select(2, across:axes()))
end)

-- Each thread keeps a ring of rows, and computes one new row of it for each row of the result.
variant("sliding window", function(across, blurred, y, x)
  local band, row = blurred:split(y, 64)
  vectorize(blurred:parallel(band), x)
  vectorize(across:compute_at(blurred, row):store_at(blurred, band), select(2, across:axes()))
end)

report("automatic", tvm.build({ Image, Blurred }))
