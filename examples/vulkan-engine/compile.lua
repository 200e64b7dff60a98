-- Writes the model that main.c runs: each element times the sum of them all.

local tvm = require("tvm")

local model = tvm.compile(function(x) return x * tvm.relay.sum(x) end,
  { inputs = { { name = "x", shape = { 256 } } }, target = "vulkan" })
model:export(arg[1] or "model.so")
