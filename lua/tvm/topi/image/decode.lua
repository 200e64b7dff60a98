-- The pixels of an image file's bytes. Their number depends on the data, so it is measured first.

local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

---ITU-R 601's weights of red, green and blue, in units of 2^-16.
local LUMA = { 19595, 38470, 7471 }

local function check(bytes)
  if bytes.dtype ~= "uint8" or #bytes.shape ~= 1 then
    errors.raise("needs a file's bytes as a uint8 vector, not %s %s", bytes.dtype,
      shapes.text(bytes.shape))
  end
end

local function grey(rgb)
  return te.compute({ rgb:dim(0), rgb:dim(1), 1 }, function(y, x)
    local sum = te.const(1 << 15, "int32")
    for channel, weight in ipairs(LUMA) do
      sum = sum + rgb(y, x, channel - 1):astype("int32") * weight
    end
    return (sum >> 16):astype("uint8")
  end, { name = "grey" })
end

operator.define("image.measure", {
  check = check,
  compute = function(bytes)
    return te.extern({ 2 }, { bytes }, "image.measure", { name = "sides", dtype = "int64" })
  end,
})

operator.define("image.decode", {
  attrs = { size = operator.required, pixel_format = operator.one_of("RGB", "BGR", "Grayscale") },
  check = check,
  compute = function(bytes, attrs)
    local shape = shapes.join(shapes.dims(attrs.size, "size"), { 3 })
    if #shape ~= 3 then errors.raise("size must be { height, width }") end
    local rgb = te.extern(shape, { bytes }, "image.decode_into", { name = "rgb", dtype = "uint8" })
    if attrs.pixel_format == "Grayscale" then return grey(rgb) end
    if attrs.pixel_format == "RGB" then return rgb end
    return te.compute(shape, function(y, x, c) return rgb(y, x, 2 - c) end, { name = "bgr" })
  end,
})
