-- tvm run on images and sounds.

local Sandbox = require("spec.support.sandbox")
local nd = require("tvm").nd

local sandbox

setup(function()
  sandbox = Sandbox.new()
  sandbox:save("a.png", { { { 255, 0, 51 }, { 255, 0, 51 } } }, "uint8")
  nd.save(sandbox:path("a.wav"), nd.array({ { 1, 0 }, { -1, -1 } }), { rate = 8000 })
end)

teardown(function() sandbox:remove() end)

local function fitted(shape, dtype, ...)
  sandbox:write_model("same.onnx", {
    inputs = { { "x", shape, dtype } },
    nodes = { { "Identity", { "x" }, "y" } },
    outputs = { "y" },
  })
  local status, _, remarks = sandbox:tvm("run", "same.onnx", "-o", "out.npz", "-i", ...)
  assert.are.equal(0, status, remarks)
  return nd.load(sandbox:path("out.npz")).y:totable(), remarks
end

it("resizes, orders and scales an image, and says so", function()
  local values, remarks = fitted({ "n", 3, 1, 1 }, "float32", "a.png")
  assert.near(1, values[1][1][1][1], 1e-6)
  assert.near(0.2, values[1][3][1][1], 1e-6)
  assert.matches("a 2x1 image, resized to 1x1, RGB, channels first, pixels from 0 to 255 as "
    .. "(x - 0) / 255", remarks, 1, true)
  assert.are.same({ { { 25, -1, 126 }, { 25, -1, 126 } } },
    (fitted({ "h", "w", 3 }, "float32", "a.png", "--bgr", "--mean", "1,2,3", "--std", "2")))
  assert.are.same({ { 82, 82 } }, (fitted({ "h", "w" }, "uint8", "a.png")))
  assert.are.same({ 255, 0, 51, 255 }, fitted({ 1, "h", "w", 4 }, "uint8", "a.png")[1][1][1])
end)

it("mixes a sound, and fits its length", function()
  local values, remarks = fitted({ "n", 3 }, "float32", "a.wav")
  assert.are.same({ { 0.5, -1, 0 } }, values)
  assert.matches("2 frames at 8000 Hz, the mean of 2 channels, padded to 3", remarks, 1, true)
  assert.are.same({ { 16384, -32768 } }, (fitted({ "n", "time" }, "int16", "a.wav")))
end)

it("takes inputs from an archive", function()
  nd.save(sandbox:path("in.safetensors"), { x = nd.array({ 4, 5 }) })
  assert.are.same({ 4, 5 }, (fitted({ 2 }, "float32", "in.safetensors")))
end)
