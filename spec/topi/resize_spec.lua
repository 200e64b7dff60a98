local arrays = require("spec.support.arrays")
local ir = require("tvm.ir")
local te = require("tvm.te")
local topi = require("tvm.topi")

before_each(function() math.randomseed(4) end)

-- The formulas of ONNX's specification: the output's place, the scale, and the two lengths.
local COORDINATES = {
  half_pixel = function(y, scale) return (y + 0.5) / scale - 0.5 end,
  half_pixel_symmetric = function(y, scale, size, count)
    return size / 2 * (1 - count / (scale * size)) + (y + 0.5) / scale - 0.5
  end,
  pytorch_half_pixel = function(y, scale, _, count)
    return count > 1 and (y + 0.5) / scale - 0.5 or 0
  end,
  asymmetric = function(y, scale) return y / scale end,
  align_corners = function(y, _, size, count) return y * (size - 1) / math.max(count - 1, 1) end,
}

local WEIGHTS = {
  linear = function(d) return math.max(1 - d, 0) end,
  cubic = function(d)
    if d <= 1 then return 1.25 * d ^ 3 - 2.25 * d ^ 2 + 1 end
    return d < 2 and -0.75 * d ^ 3 + 3.75 * d ^ 2 - 6 * d + 3 or 0
  end,
}

local function resized(x, scale, attrs)
  local size = x.shape[3]
  local count = math.floor(size * scale)
  local function pixel(place) return x(0, 0, math.max(0, math.min(place, size - 1))) end
  return arrays.generate({ 1, 1, count }, function(_, _, y)
    local place = COORDINATES[attrs.coordinate_transformation_mode](y, scale, size, count)
    if attrs.method == "nearest" then return pixel(math.ceil(place - 0.5 - 1e-9)) end
    local total, weights = 0, 0
    for tap = attrs.exclude_outside and 0 or -20, attrs.exclude_outside and size - 1 or 30 do
      local stretch = attrs.antialias and math.min(scale, 1) or 1
      local weight = WEIGHTS[attrs.method](math.abs(tap - place) * stretch)
      total, weights = total + weight * pixel(tap), weights + weight
    end
    return total / weights
  end)
end

describe("image.resize", function()
  for mode in pairs(COORDINATES) do
    it("samples at " .. mode .. " coordinates with every method", function()
      local x = arrays.random({ 1, 1, 7 })
      for _, scale in ipairs({ 0.25, 0.6, 1.5, 3 }) do
        for _, attrs in ipairs({
          { method = "nearest" },
          { method = "linear" },
          { method = "linear", antialias = true },
          { method = "cubic", exclude_outside = true },
          { method = "cubic", antialias = true },
        }) do
          attrs.coordinate_transformation_mode, attrs.scales = mode, { scale }
          arrays.check("image.resize", { x }, attrs, resized(x, scale, attrs), { open = { 7 } })
        end
      end
    end)
  end

  it("numbers its axes alike in either layout", function()
    local x = arrays.random({ 1, 2, 3, 5 })
    local attrs = { method = "nearest", layout = "NHWC", axes = { 3 }, size = { 6 } }
    arrays.check("image.resize", { x }, attrs,
      arrays.generate({ 1, 2, 6, 5 }, function(n, y, z, c) return x(n, y, z // 2, c) end))
  end)

  it("keeps the aspect ratio if asked", function()
    local x = te.placeholder({ 1, 1, 2, 4 })
    local expected = { not_larger = "{ 1, 1, 3, 6 }", not_smaller = "{ 1, 1, 5, 10 }" }
    for policy, shape in pairs(expected) do
      local output = topi.image.resize(x, { size = { 5, 6 }, keep_aspect_ratio_policy = policy })
      assert.are.equal(shape, tostring(output.shape))
    end
  end)

  it("fills what lies outside the image when it crops", function()
    arrays.check("image.resize", { arrays.of({ 1, 1, 3 }, { 10, 20, 30 }) }, {
      size = { 5 },
      roi = { 0.5, 1.5 },
      coordinate_transformation_mode = "tf_crop_and_resize",
      extrapolation_value = -1,
    }, arrays.of({ 1, 1, 5 }, { 20, 25, 30, -1, -1 }), { open = { 3 } })
  end)

  it("enlarges by a whole factor with a plain division", function()
    local n = te.var("n")
    for _, attrs in ipairs({
      { scales = { 2 }, coordinate_transformation_mode = "asymmetric", rounding_method = "floor" },
      { size = { 2 * n } },
    }) do
      attrs.method = "nearest"
      local op = topi.image.resize(te.placeholder({ 1, 1, n }), attrs).op
      local index = ir.collect(op.body, "Read")[1].indices[3]
      assert.are.equal(tostring(op.axis[3] // 2), tostring(index))
    end
  end)
end)
