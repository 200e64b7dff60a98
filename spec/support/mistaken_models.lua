-- Model files that cannot be run, each with a piece of the message that must say why.

local writer = require("tvm.frontend.onnx.writer")

local HUGE = 1 << 62
local IMAGE = { 1, 1, 4, 4 }

local mistakes = {}

local function integers(...) return { dtype = "int64", ... } end

local function add_file(name, cause, content)
  mistakes[#mistakes + 1] = { name = name, cause = cause, content = content }
end

local function model_of(shape, nodes, initializers)
  return writer.model({ inputs = { { "x", shape } }, nodes = nodes, initializers = initializers,
    outputs = { "y" } })
end

local function add(name, cause, shape, nodes, initializers)
  add_file(name, cause, model_of(shape, nodes, initializers))
end

-- One operator on `x` and perhaps some weights.
local function add_node(name, cause, shape, op, attrs, ...)
  local inputs, initializers = { "x" }, {}
  for position, tensor in ipairs({ ... }) do
    inputs[position + 1], initializers["w" .. position] = "w" .. position, tensor
  end
  add(name, cause, shape, { { op, inputs, "y", attrs } }, initializers)
end

local VALID = model_of({ 2 }, { { "Add", { "x", "w" }, "y" } }, { w = { 1, 2 } })

add_file("an empty file", "empty", "")
add_file("half a file", "truncated", VALID:sub(1, #VALID // 2))
add_file("a web page", "HTML page", "<!DOCTYPE html>\n<html><body>Sign in</body></html>\n")
add_file("a web page after a byte-order mark", "HTML page", "\u{FEFF}\r\n<html></html>\r\n")
add_file("a server's answer in JSON", "JSON", '{"error": "Repository not found"}')
add_file("a Git LFS pointer", "LFS", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
add_file("a zip archive", "zip", "PK\3\4" .. ("\0"):rep(60))
add_file("a gzip archive", "gzip", "\31\139\8\0" .. ("\0"):rep(60))
add_file("a file of zeros", "not an ONNX model", ("\0"):rep(4096))

add("a cycle", "depends on its own output", { 2 },
  { { "Add", { "x", "y" }, "t" }, { "Relu", { "t" }, "y" } })
add("a name that is made twice", "'y'", { 2 }, { { "Abs", { "x" }, "y" }, { "Neg", { "x" }, "y" } })
add("an input that nothing makes", "hiden", { 2 }, { { "Add", { "x", "hiden" }, "y" } })
add("an output that nothing makes", "'y'", { 2 }, { { "Abs", { "x" }, "z" } })
add("a missing input, beside a tensor with no name", "input 2 of Add is missing", { 2 },
  { { "Add", { "x" }, "y" } }, { [""] = { 1, 2 } })
add_node("an unknown operator", "FancyNorm", { 2 }, "FancyNorm")
add_node("a wrong rank", "spatial axes", { 4, 4 }, "MaxPool", { kernel_shape = { 2, 2 } })
add_node("a wrong axis", "axis 5", { 4, 4 }, "Softmax", { axis = 5 })
add_node("a wrong extent", "must equal", { 2, 4 }, "MatMul", nil, { shape = { 3, 1 }, 1, 2, 3 })
add_node("a wrong dtype", "int64", { 1 }, "Add", nil, integers(1))
add_node("a short initializer", "size is wrong", { 2 }, "Add", nil, { shape = { 2 }, 1 })
add_node("a rank of 17", "16", { 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1 }, "Abs")
add_node("a stride of 0", "strides", IMAGE, "MaxPool",
  { kernel_shape = { 2, 2 }, strides = { 0, 0 } })

for name, case in pairs({
  ["is missing"] = { "absent.bin", location = "absent.bin" },
  ["is short"] = { "truncated", location = "model.onnx", offset = "100000" },
  ["is outside the folder"] = { "folder", location = "../model.onnx" },
}) do
  local external = { location = case.location, offset = case.offset }
  add_node("external data that " .. name, case[1], { 2 }, "Add", nil,
    { shape = { 2 }, external = external })
end

-- Past what a size can count, past any address space, and past the memory that there is.
for _, bits in ipairs({ 62, 50, 40 }) do
  local size, cause = 1 << bits, bits == 40 and "memory" or "too large"
  local function add_huge(name, ...) add_node(("%s of 2^%d"):format(name, bits), cause, ...) end
  add_huge("an input", { size, 4 }, "Abs")
  add_huge("a tile", { 4 }, "Tile", nil, integers(size))
  add_huge("an expansion", { 4 }, "Expand", nil, integers(size, 4))
  add_huge("a padding", { 4 }, "Pad", nil, integers(size, size))
  add_huge("a resize", IMAGE, "Resize", nil, { shape = { 0 } }, { shape = { 0 } },
    integers(1, 1, size, 4))
  add(("a constant of 2^%d"):format(bits), cause, { 1 },
    { { "ConstantOfShape", { "s" }, "t" }, { "Add", { "t", "x" }, "y" } },
    { s = integers(size, 4) })
  add(("a range of 2^%d"):format(bits), cause, { 1 }, { { "Range", { "a", "b", "c" }, "y" } },
    { a = { dtype = "int64", shape = {}, 0 }, b = { dtype = "int64", shape = {}, size },
      c = { dtype = "int64", shape = {}, 1 } })
end

-- These have small results, and would take centuries over them.
for _, op in ipairs({ "MaxPool", "AveragePool", "LpPool" }) do
  add_node(op .. " of 2^62 taps", "too large", IMAGE, op,
    { kernel_shape = { HUGE, 1 }, auto_pad = "SAME_UPPER" })
  add_node(op .. " of 2^31 by 2^31 taps", "too large", IMAGE, op,
    { kernel_shape = { 1 << 31, 1 << 31 }, auto_pad = "SAME_UPPER" })
  add_node(op .. " of 2^40 taps", "too large", IMAGE, op,
    { kernel_shape = { 1 << 40, 1 }, auto_pad = "SAME_UPPER" })
end
add_node("a normalisation over 2^62 channels", "too large", IMAGE, "LRN", { size = HUGE })
add_node("a dilation of 2^62", "too large", IMAGE, "MaxPool",
  { kernel_shape = { 5, 1 }, dilations = { HUGE, 1 }, auto_pad = "SAME_UPPER" })
add("a sum of 2^62 copies", "too large", { 1 },
  { { "Expand", { "x", "s" }, "t" }, { "ReduceSum", { "t" }, "y" } }, { s = integers(HUGE) })
add_node("2^30 samples for each bin", "too large", IMAGE, "RoiAlign", { sampling_ratio = 1 << 30 },
  { shape = { 1, 4 }, 0, 0, 2, 2 }, integers(0))
add_node("a Fourier transform of 2^62 points", "too large", { 1, 4, 1 }, "DFT", nil,
  { dtype = "int64", shape = {}, HUGE })
add_node("a Fourier transform of 2^40 points", "memory", { 1, 4, 1 }, "DFT", nil,
  { dtype = "int64", shape = {}, 1 << 40 })
add_node("a transposed convolution with a stride of 2^62", "too large", IMAGE, "ConvTranspose",
  { strides = { HUGE, 1 } }, { shape = { 1, 1, 1, 1 }, 1 })
add_node("a transposed convolution with a stride of 2^40", "too large", IMAGE, "ConvTranspose",
  { strides = { 1 << 40, 1 } }, { shape = { 1, 1, 1, 1 }, 1 })
add_node("a transposed convolution with a dilation of 2^40", "memory", IMAGE, "ConvTranspose",
  { strides = { 2, 1 }, dilations = { 1 << 40, 1 } }, { shape = { 1, 1, 2, 1 }, 1, 2 })
add_node("a transposed convolution whose reach passes 2^48", "too large", IMAGE, "ConvTranspose",
  { dilations = { 1 << 48, 1 } }, { shape = { 1, 1, 3, 1 }, 1, 2, 3 })
add_node("a convolution with a padding of 2^62", "too large", IMAGE, "Conv",
  { pads = { HUGE, HUGE, HUGE, HUGE } }, { shape = { 1, 1, 1, 1 }, 1 })
add_node("blocks of 2^32 by 2^32", "too large", IMAGE, "DepthToSpace", { blocksize = 1 << 32 })
add_node("a scale of 1e30", "below 2^24", IMAGE, "Resize", nil, { shape = { 0 } },
  { 1, 1, 1e30, 1 })
add_node("a shape whose product wraps to the input's", "too large", { 4 }, "Reshape", nil,
  integers(HUGE + 1, 4))
add_node("the top 2^62", "4611686018427387904", { 4 }, "TopK", nil, integers(HUGE))
add_node("2^62 groups", "4611686018427387904", IMAGE, "Conv", { group = HUGE },
  { shape = { 1, 1, 1, 1 }, 1 })
for op, inputs in pairs({ Reshape = { "x", "s" }, Slice = { "x", "s", "s" } }) do
  add_file(("a %s by a list of 2^40 sizes"):format(op), "a short list", writer.model({
    inputs = { { "x", { 2 } }, { "s", { 1 << 40 }, "int64" } },
    nodes = { { op, inputs, "y" } },
    outputs = { "y" },
  }))
end

table.sort(mistakes, function(a, b) return a.name < b.name end)
return mistakes
