-- lua5.4 examples/webgpu/compile.lua build/digits.onnx build/webgpu/digits

local pack = require("examples.webgpu.pack")
local tvm = require("tvm")

local path, name = assert(arg[1], "give a model"), assert(arg[2], "give a name for its files")
local pixels = tvm.nd.zeros({ 1, 256 })
-- A portable target has the limits that every browser gives, whatever this machine's are.
local model = tvm.compile(path,
  { shapes = { pixels = pixels.shape }, target = tvm.target.portable("webgpu") })
pack(tvm.launches(model, pixels), name)
