-- Exports a model that finds what has moved in a camera's picture.
--
--   lua5.4 examples/embedded/compile.lua OUT.so

local tvm = require("tvm")
local nd, relay = tvm.nd, tvm.relay

local path = assert(arg[1], "usage: compile.lua OUT.so")

local HEIGHT, WIDTH = 480, 640
local LEAST_CHANGE = 40

local function mean_position(weights, extent)
  local positions = {}
  for i = 1, extent do positions[i] = i - 1 end
  local total = relay.maximum(relay.sum(weights, { keepdims = true }), 1)
  return relay.sum(weights * relay.const(nd.array(positions)), { keepdims = true }) / total
end

local tracker = tvm.compile(function(frame, previous)
  local brightness = relay.mean(frame:astype("float32"), { axis = 2 })
  local is_new = relay.greater(brightness - previous, LEAST_CHANGE):astype("float32")
  local x = mean_position(relay.sum(is_new, { axis = 0 }), WIDTH)
  local y = mean_position(relay.sum(is_new, { axis = 1 }), HEIGHT)
  return { centre = relay.concatenate({ x, y }, { axis = 0 }), brightness = brightness }
end, {
  inputs = {
    { name = "frame", shape = { HEIGHT, WIDTH, 3 }, dtype = "uint8" },
    { name = "previous", shape = { HEIGHT, WIDTH } },
  },
  state = { previous = "brightness" },
  padded = { "frame" },
})
tracker:export(path)
print(tracker)
