-- Draw a box around each face in a photo. Resizing, the network and the choice among overlapping
-- boxes are one compiled model, which takes a photo of any size.
--
--   lua5.4 examples/faces.lua MODEL.onnx PHOTO.jpg OUT.png
--
-- The model is models/onnx/version-RFB-320.onnx, from
-- https://github.com/Linzaer/Ultra-Light-Fast-Generic-Face-Detector-1MB (MIT).

local tvm = require("tvm")
local nd, relay = tvm.nd, tvm.relay

local MOST_FACES, MOST_OVERLAP, LEAST_SCORE = 100, 0.3, 0.7
local GREEN = { 0, 255, 0 }

if #arg ~= 3 then
  io.stderr:write("usage: faces.lua MODEL.onnx PHOTO.jpg OUT.png\n")
  os.exit(2)
end

local function prepare(photo)
  local planes = relay.transpose(photo:astype("float32"), { axes = { 2, 0, 1 } })
  local small = relay.image.resize(relay.expand_dims(planes, { axis = 0 }), { size = { 240, 320 } })
  return (small - 127) / 128
end

local function pick(value, index, axis)
  return relay.take(value, nd.array(index, { dtype = "int64" }), { axis = axis })
end

-- For each of 4,420 places the network gives two scores, of no face and of a face, and a box.
local function decode(scores, boxes)
  scores = relay.reshape(pick(scores, 1, 2), { newshape = { 1, 1, -1 } })
  local kept = relay.vision.all_class_non_max_suppression(boxes, scores,
    relay.const(MOST_FACES, "int64"), relay.const(MOST_OVERLAP), relay.const(LEAST_SCORE),
    { max_output_size = MOST_FACES })
  local places = pick(kept, 2, 1)
  return relay.take(relay.reshape(boxes, { newshape = { -1, 4 } }), places, { axis = 0 }),
    relay.take(relay.reshape(scores, { newshape = { -1 } }), places, { axis = 0 })
end

local net = tvm.import(arg[1])
local detector = tvm.compile(function(frame) return decode(net(prepare(frame))) end,
  { inputs = { { name = "frame", shape = { "h", "w", 3 }, dtype = "uint8" } } })

-- A file may be grey or 16-bit, and may have alpha.
local function load_rgb(path)
  local stored = nd.load(path)
  local function convert(image)
    image = pick(image, image:dim(2) < 3 and { 0, 0, 0 } or { 0, 1, 2 }, 2)
    return (image.dtype == "uint16" and image // 257 or image):astype("uint8")
  end
  local input = { shape = stored.shape, dtype = stored.dtype }
  return tvm.compile(convert, { inputs = { input } })(stored)
end

local function paint(photo, left, top, right, bottom)
  local area = photo:slice(0, top, bottom + 1):slice(1, left, right + 1)
  for channel, level in ipairs(GREEN) do area:slice(2, channel - 1, channel):fill(level) end
end

local function pixel(fraction, extent)
  return math.max(0, math.min(extent - 1, math.floor(fraction * extent)))
end

local photo = load_rgb(arg[2])
local height, width = photo:dim(0), photo:dim(1)
local boxes, scores = detector(photo)
for number, box in ipairs(boxes:totable()) do
  local left, right = pixel(box[1], width), pixel(box[3], width)
  local top, bottom = pixel(box[2], height), pixel(box[4], height)
  paint(photo, left, top, right, top)
  paint(photo, left, bottom, right, bottom)
  paint(photo, left, top, left, bottom)
  paint(photo, right, top, right, bottom)
  print(("a face from %d, %d to %d, %d, with score %.2f"):format(left, top, right, bottom,
    scores:get(number - 1)))
end
if scores.size == 0 then print("no faces") end
nd.save(arg[3], photo)
