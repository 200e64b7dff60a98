-- Find the speech in a WAV file, 32 ms at a time, as a game would from a microphone. What the
-- network remembers, and the end of the previous chunk, are state inside the model.
--
--   lua5.4 examples/voice.lua MODEL.onnx SOUND.wav
--
-- The model is src/silero_vad/data/silero_vad.onnx, from https://github.com/snakers4/silero-vad
-- (MIT). The sound must have 8,000 or 16,000 frames a second.

local tvm = require("tvm")
local nd, relay = tvm.nd, tvm.relay

-- Two thresholds, so that a probability that hovers does not chop a word up.
local STARTS_ABOVE, STOPS_BELOW = 0.5, 0.35
-- Anything briefer is a click or a breath.
local FEWEST_SECONDS = 0.25

if #arg ~= 2 then
  io.stderr:write("usage: voice.lua MODEL.onnx SOUND.wav\n")
  os.exit(2)
end

local sound, rate = nd.load(arg[2])
if rate ~= 8000 and rate ~= 16000 then
  io.stderr:write(("the model takes 8000 or 16000 frames a second, not %s\n"):format(rate))
  os.exit(1)
end
local length, overlap = rate * 32 // 1000, rate * 4 // 1000

local net = tvm.import(arg[1], { constants = { sr = rate } })
local detector = tvm.compile(function(chunk, context, memory)
  local mono = relay.reshape(relay.mean(chunk, { axis = 1 }), { newshape = { 1, length } })
  local speech, next_memory = net(relay.concatenate({ context, mono }, { axis = 1 }), memory)
  local tail = relay.strided_slice(mono, { begin = { -overlap }, stop = { length }, axes = { 1 } })
  return { speech = speech, next_context = tail, next_memory = next_memory }
end, {
  inputs = {
    { name = "chunk", shape = { length, sound:dim(1) } },
    { name = "context", shape = { 1, overlap } },
    { name = "memory", shape = { 2, 1, 128 } },
  },
  state = { context = "next_context", memory = "next_memory" },
  threads = 1,
})

local inputs = { chunk = nd.empty({ length, sound:dim(1) }) }
local out = detector:new_outputs()
local started, count = nil, 0

local function stop_at(frame)
  if (frame - started) / rate >= FEWEST_SECONDS then
    print(("speech from %.2f s to %.2f s"):format(started / rate, frame / rate))
    count = count + 1
  end
  started = nil
end

for frame = 0, sound:dim(0) - length, length do
  inputs.chunk:copyfrom(sound:slice(0, frame, frame + length))
  local probability = detector:run(inputs, out).speech:item()
  if not started and probability > STARTS_ABOVE then started = frame end
  if started and probability < STOPS_BELOW then stop_at(frame) end
end
if started then stop_at(sound:dim(0)) end
if count == 0 then print("no speech") end
