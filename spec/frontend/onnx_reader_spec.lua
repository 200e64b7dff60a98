-- Reading ONNX files: every encoding of a tensor, and every way for a file to be wrong.

local arrays = require("spec.support.arrays")
local frontend = require("tvm.frontend")
local lfs = require("lfs")
local nd = require("tvm.runtime.nd")
local onnx = require("tvm.frontend.onnx")
local tensor_file = require("tvm.frontend.onnx.tensor_file")
local writer = require("tvm.frontend.onnx.writer")

local folder, written

local function write(name, bytes)
  local path = folder .. "/" .. name
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(bytes))
  written[path] = true
  return path
end

local function refuses(text, action, ...)
  local ok, message = pcall(action, ...)
  assert.is_false(ok)
  assert.matches(text, message, 1, true)
end

local function load(tensor)
  return tensor_file.load(write("tensor.pb", writer.tensor(tensor, "t")))
end

before_each(function()
  folder, written = os.tmpname(), {}
  assert(os.remove(folder))
  assert(lfs.mkdir(folder))
end)

after_each(function()
  for path in pairs(written) do os.remove(path) end
  assert(lfs.rmdir(folder))
end)

describe("a tensor file", function()
  for dtype, case in pairs({
    bool = { 5, { 1, 0 }, { true, false } },
    int8 = { 5, { -128, 127 } },
    uint8 = { 5, { 0, 255 } },
    int16 = { 5, { -300, 300 } },
    uint16 = { 5, { 1, 65535 } },
    int32 = { 5, { -70000, 70000 } },
    uint32 = { 11, { 1, 4000000000 } },
    int64 = { 7, { math.mininteger, math.maxinteger } },
    uint64 = { 11, { 1, math.maxinteger } },
    float16 = { 5, { 0x3c00, 0xc100 }, { 1, -2.5 } },
    bfloat16 = { 5, { 0x3f80, 0xc020 }, { 1, -2.5 } },
    float32 = { 4, { 0.5, -2.0 } },
    float64 = { 10, string.pack("<dd", 0.1, 1e300), { 0.1, 1e300 } },
  }) do
    it("holds " .. dtype .. " in a typed list, and again once saved", function()
      local expected = arrays.of({ 2, 1 }, case[3] or case[2], dtype)
      local tensor, name =
        load({ shape = { 2, 1 }, dtype = dtype, fields = writer.field(case[1], case[2]) })
      assert.are.equal("t", name)
      arrays.assert_equal(expected, tensor, 0)
      arrays.assert_equal(expected, nd.load(write("again.pb", tensor_file.encode(tensor))), 0)
    end)
  end

  it("may be a scalar or empty", function()
    arrays.assert_equal(arrays.of({}, { 3.5 }), (load({ shape = {}, 3.5 })))
    arrays.assert_equal(arrays.of({ 0, 3 }, {}), (load({ shape = { 0, 3 } })))
  end)

  it("is written from a strided view", function()
    local column = nd.array({ { 1, 2 }, { 3, 4 } }):slice(1, 1, 2)
    assert.are.equal(writer.tensor({ shape = { 2, 1 }, 2, 4 }), tensor_file.encode(column))
  end)

  it("must hold as many elements as its shape, which is checked before allocating", function()
    refuses("the shape needs 12 bytes, and the file has 8", load, { shape = { 3 }, 1, 2 })
    refuses("needs 1099511627776 elements", load, { shape = { 1 << 40 }, fields = "" })
    refuses("too large", load, { shape = { 1 << 40, 1 << 40 }, 1 })
    refuses("a dimension of -1", load, { shape = { -1 }, 1 })
    refuses("string elements are not supported", load, { dtype = "string", fields = "" })
  end)
end)

describe("external data", function()
  local function external(entries) return load({ shape = { 2 }, external = entries }) end

  before_each(function() write("weights.bin", string.pack("<fff", 1, 2, 3)) end)

  it("is read from its offset", function()
    local tensor = external({ location = "weights.bin", offset = "4", length = "8" })
    assert.are.same({ 2, 3 }, tensor:totable())
  end)

  it("must be there in full", function()
    refuses("absent.bin", external, { location = "absent.bin" })
    refuses("weights.bin is truncated", external, { location = "weights.bin", offset = "8" })
    refuses("offset is '-4'", external, { location = "weights.bin", offset = "-4" })
    refuses("needs 8 bytes", external, { location = "weights.bin", length = "12" })
  end)

  it("cannot come from outside the folder", function()
    local outside = os.tmpname()
    written[outside], written[folder .. "/link.bin"] = true, true
    assert(lfs.link(outside, folder .. "/link.bin", true))
    for _, location in ipairs({ outside, "../" .. outside:match("[^/]+$"), "link.bin" }) do
      refuses("outside the model's folder", external, { location = location })
    end
  end)
end)

describe("a model file", function()
  local bytes = writer.model({
    opset = 13,
    inputs = { { "x", { "batch", -1, 2 } }, { "w", { 2 } } },
    initializers = { w = { 1, 2 }, short = { shape = { 2 }, 1 } },
    nodes = {
      { "Add", { "x", "w" }, "a" },
      { "Swish", { "a" }, "b", name = "act", domain = "com.acme" },
      { "Add", { "b", "w" }, "y" },
    },
    outputs = { { "y", { "batch", 3, 2 } } },
  })

  it("is described even if it cannot be imported", function()
    local description = onnx.describe(write("model.onnx", bytes))
    assert.are.same({ 13, "tvm", 8 },
      { description.opset, description.producer, description.parameter_bytes })
    assert.are.equal(1, #description.inputs)
    assert.are.same({ "batch", "?", 2 }, description.inputs[1].shape)
    assert.are.same({ { name = "Add", count = 2 }, { name = "com.acme::Swish", count = 1 } },
      description.operators)
    assert.are.equal("operator com.acme::Swish, in node 'act'", description.unsupported[1])
    assert.matches("initializer 'short'", description.unsupported[2])
  end)

  it("that is something else is named for what it is", function()
    for text, content in pairs({
      ["the file is empty"] = "",
      ["Git LFS pointer"] = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
      ["HTML page"] = "\n\n<!DOCTYPE html><html></html>",
      ["zip archive"] = "PK\3\4\0\0",
      ["truncated"] = bytes:sub(1, #bytes // 2),
      ["in another format"] = "Not found",
    }) do
      refuses(text, frontend.from_onnx, write("model.onnx", content))
    end
    refuses("absent.onnx: No such file", frontend.from_onnx, folder .. "/absent.onnx")
    refuses("is a folder", frontend.from_onnx, folder)
  end)

  it("gives a result or the library's own error, whichever byte is damaged", function()
    math.randomseed(5)
    local sound = writer.model({
      inputs = { { "x", { 1, 1, 4 } } },
      initializers = { w = { shape = { 1, 1, 2 }, 1, 2 }, to = { dtype = "int64", -1 } },
      nodes = {
        { "Conv", { "x", "w" }, "a", { pads = { 1, 1 }, strides = { 2 }, group = 1 } },
        { "Reshape", { "a", "to" }, "y" },
      },
      outputs = { "y" },
    })
    for position = 1, #sound do
      local byte = string.char(math.random(0, 255))
      for _, content in ipairs({
        sound:sub(1, position - 1),
        sound:sub(1, position - 1) .. byte .. sound:sub(position + 1),
      }) do
        local ok, message = pcall(frontend.from_onnx, write("model.onnx", content))
        assert(ok or not (message:find("attempt to") or message:find("bad argument")), message)
      end
    end
  end)
end)
