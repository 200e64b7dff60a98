-- The examples on a photo and a sound, with models from a collection beside the checkout.

local cases = require("spec.support.onnx_cases")
local nd = require("tvm").nd
local shell = require("spec.support.shell")

local MODELS = "../shared/models/"

if not cases.exists(MODELS) then return pending(MODELS .. " is absent") end

local folder
setup(function() folder = shell.new_folder() end)
teardown(function() shell.remove(folder) end)

describe("examples/faces.lua", function()
  local function run(photo)
    return shell.run("lua5.4 examples/faces.lua %s %s %s",
      MODELS .. "onnx/ultraface_rfb320/model.onnx", photo, folder .. "/out.png")
  end

  it("draws one box around a portrait's face", function()
    local corners = { run(MODELS .. "samples/astronaut.png")
      :match("^a face from (%d+), (%d+) to (%d+), (%d+), with score 1.00\n$") }
    -- ONNX Runtime's box, as fractions of the 512 pixels.
    for position, fraction in ipairs({ 0.351, 0.120, 0.523, 0.340 }) do
      assert.near(fraction * 512, tonumber(corners[position]), 3)
    end
    local rows = nd.load(folder .. "/out.png"):slice(0, 100, 101):totable()
    assert.are.same({ 0, 255, 0 }, rows[1][corners[1] + 1])
  end)

  it("finds none in a small grey picture", function()
    assert.are.equal("no faces\n", run(MODELS .. "samples/digit7.png"))
  end)
end)

it("examples/voice.lua finds each of two words, and not the silence between", function()
  local word, rate = nd.load(MODELS .. "samples/yes.wav")
  local sound = nd.zeros({ 3 * rate, 2 })
  for channel = 0, 1 do
    sound:slice(0, 2 * channel * rate, (2 * channel + 1) * rate):slice(1, channel, channel + 1)
      :copyfrom(word)
  end
  nd.save(folder .. "/twice.wav", sound, { rate = rate })
  assert.matches("^speech from 0%.%d+ s to [01]%.%d+ s\nspeech from 2%.%d+ s to [23]%.%d+ s\n$",
    shell.run("lua5.4 examples/voice.lua %s %s", MODELS .. "onnx/silero_vad/model.onnx",
      folder .. "/twice.wav"))
end)
