-- Print the seconds that one side takes from a model's file to something that can be run:
--
--   lua5.4 bench/load_once.lua first|later|peer PATH THREADS
--
-- It is a process of its own so that neither side has seen the model before. Both sides' libraries
-- are loaded before the clock starts. A later compile finds the cache filled, and needs no LLVM.

local native = require("tvm.native")

local side, path, threads = arg[1], arg[2], math.tointeger(arg[3])

local function time(load_model, ...)
  local start = native.seconds()
  load_model(...)
  print(native.seconds() - start)
end

if side == "peer" then
  time(require("bench.peers").module("onnxruntime").load, path, threads)
else
  local tvm = require("tvm")
  tvm.runtime.set_threads(threads)
  if side == "first" then tvm.target.create() end
  time(tvm.compile, path)
end
