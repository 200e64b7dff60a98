-- The Darknet, MXNet and Core ML importers, on small files that come with their oracles' outputs.

local Sandbox = require("spec.support.sandbox")
local conformance = require("spec.support.conformance")
local fails = require("spec.support.fails")
local fixtures = require("spec.support.other_formats")()
local tvm = require("tvm")

local nd, frontend = tvm.nd, tvm.relay.frontend

local sandbox

before_each(function() sandbox = Sandbox.new() end)
after_each(function() sandbox:remove() end)

local function write(name, content)
  sandbox:write(name, content)
  return sandbox:path(name)
end

local function unpack_case(case)
  for path, content in pairs(fixtures) do
    if path:find(case, 1, true) == 1 then sandbox:write(path, content) end
  end
end

local function weights(...)
  return ("<i4i4i4i8" .. ("f"):rep(select("#", ...))):pack(0, 2, 0, 0, ...)
end

local NET = "[net]\nwidth=2\nheight=1\nchannels=1\n"
local LINE = NET .. "[convolutional]\nfilters=1\nactivation=linear\n"
local PIXELS = nd.array({ { { { 1, 2 } } } })

local function run(path, options) return tvm.compile(path, options)(PIXELS):totable()[1][1][1] end

local function onnx_network()
  local initializers = {}
  for name, shape in pairs({
    w1 = { 8, 3, 3, 3 },
    w2 = { 8, 8, 1, 1 },
    w3 = { 4, 8 },
    b = { 4 },
    v = { 8 },
  }) do
    local tensor = nd.random(shape, { seed = 1 })
    initializers[name] = tensor:reshape({ tensor.size }):totable()
    initializers[name].shape = shape
  end
  return {
    inputs = { { "x", { 1, 3, 16, 16 } } },
    outputs = { "y" },
    initializers = initializers,
    nodes = {
      { "Conv", { "x", "w1" }, { "c1" }, { pads = { 1, 1, 1, 1 } } },
      { "BatchNormalization", { "c1", "v", "v", "v", "v" }, { "n1" } },
      { "Relu", { "n1" }, { "r1" } },
      { "MaxPool", { "r1" }, { "p" }, { kernel_shape = { 2, 2 }, strides = { 2, 2 } } },
      { "Conv", { "p", "w2" }, { "c2" } },
      { "BatchNormalization", { "c2", "v", "v", "v", "v" }, { "n2" } },
      { "Add", { "n2", "p" }, { "sum" } },
      { "Relu", { "sum" }, { "r2" } },
      { "GlobalAveragePool", { "r2" }, { "mean" } },
      { "Flatten", { "mean" }, { "rows" } },
      { "Gemm", { "rows", "w3", "b" }, { "y" }, { transB = 1 } },
    },
  }
end

---The operators of each kernel.
local function kernels(format, path, input)
  local module, params =
    frontend["from_" .. format](sandbox:path(path), { shapes = { [input] = { 1, 3, 16, 16 } } })
  local text, found = tvm.relay.astext(tvm.relay.optimize(module, { params = params })), {}
  for body in text:gmatch("fn[^\n]*\n(.-)\n%s*}") do
    local operators = {}
    for name in body:gmatch("([%w_.]+)%(") do operators[#operators + 1] = name end
    table.sort(operators)
    found[#found + 1] = table.concat(operators, " ")
  end
  return found
end

describe("Darknet, MXNet and Core ML models", function()
  it("give their oracles' outputs, with a batch of 2 from YOLO and region layers", function()
    unpack_case("")
    conformance.check(sandbox.folder)
  end)

  it("are refused when a file is truncated", function()
    for name, format in pairs({
      ["darknet_yolo/model.weights"] = "darknet",
      ["mxnet_network/model-0000.params"] = "mxnet",
      ["mxnet_network/model-symbol.json"] = "mxnet",
      ["coreml_network/model.mlmodel"] = "coreml",
    }) do
      unpack_case(name:match("^.*/"))
      for _, length in ipairs({ 0, 7, 30, #fixtures[name] // 2, #fixtures[name] - 2 }) do
        fails(
          format == "coreml" and "a Core ML model: " or "cannot read",
          frontend["from_" .. format],
          write(name, fixtures[name]:sub(1, length))
        )
      end
    end
  end)

  it("give one network the kernels that it has from ONNX", function()
    unpack_case("")
    sandbox:write_model("network.onnx", onnx_network())
    local expected = kernels("onnx", "network.onnx", "x")
    assert.truthy(#expected > 2)
    assert.same(expected, kernels("darknet", "darknet_network/model.cfg", "data"))
    assert.same(expected, kernels("mxnet", "mxnet_network/model-symbol.json", "x"))
    assert.same(expected, kernels("coreml", "coreml_network/model.mlmodel", "x0"))
  end)
end)

describe("a pair of files", function()
  it("is found from either, and compiled again when either changes", function()
    local description, first = write("net.cfg", LINE), write("net_best.weights", weights(1, 2))
    assert.same({ 3, 5 }, run(description))
    write("net_best.weights", weights(1, 3))
    assert.same({ 4, 7 }, run(description))
    write("net.cfg", LINE .. "[upsample]\nstride=1\nscale=2\n")
    assert.same({ 8, 14 }, run(first))
    write("net_last.weights", weights(0, 1))
    fails("give the path of one: net_best.weights, net_last.weights", tvm.compile, description)
  end)

  it("is compiled again when its weights get a description of their own", function()
    write("net_v2.weights", weights(1, 2))
    assert.same({ 3, 5 }, run(write("net.cfg", LINE)))
    assert.same({ 6, 10 }, run(write("net_v2.cfg", LINE .. "[upsample]\nstride=1\nscale=2\n")))
  end)

  it("does not lose its weights to those of an export", function()
    local trained = write("net.weights", weights(1, 2))
    local model = tvm.compile(write("net.cfg", LINE))
    fails("net.weights' exists and is not an export's weights", model.export, model,
      sandbox:path("net.so"), { weights = trained })
    assert.same({ 3, 5 }, run(trained))
  end)

  it("says if its description is a web page", function()
    for _, name in ipairs({ "page.cfg", "page-symbol.json" }) do
      fails("is an HTML page", tvm.compile, write(name, "<!DOCTYPE html>\n<html></html>"))
    end
  end)

  it("does not match if a norm's statistics are missing", function()
    unpack_case("mxnet_network/")
    local name = "mxnet_network/model-0000.params"
    fails("do not match", tvm.compile, write(name, (fixtures[name]:gsub("_mean", "_moan"))))
  end)

  it("says which of the two is missing", function()
    fails("only the weights of a model of Darknet", tvm.compile, write("a.weights", weights()))
    fails("beside it, as b-symbol.json", tvm.compile, write("b-0007.params", ""))
    fails("no .weights file", tvm.compile, write("c.cfg", LINE))
    fails(
      "no .params file",
      tvm.compile,
      write("d-symbol.json", fixtures["mxnet_network/model-symbol.json"])
    )
  end)
end)

describe("a Darknet description", function()
  before_each(function() write("net.weights", weights(1, 2)) end)

  it("may be typed loosely", function()
    local text = "\239\187\191" .. LINE:gsub("=", " = "):gsub("\n", " # note\r\n\r\n")
    assert.same({ 3, 5 }, run(write("net.cfg", text)))
    local input = require("tvm.frontend.darknet").read(sandbox:path("net.cfg"), {}).inputs[1]
    assert.equal("{ batch, 1, 1, 2 }", tostring(input.shape))
  end)

  it("is refused with the line or the option at fault", function()
    for more, message in pairs({
      ["size=three"] = "line 8: size must be an integer, not 'three'",
      ["filters=2"] = "line 8: filters has another value on line 6",
      ["stride=0"] = "line 5, [convolutional]: stride must be positive",
      ["xnor=1"] = "convolutional with attribute 'xnor' = 1",
      ["strde=2"] = "attribute 'strde'",
      ["[route]\nlayers=-2"] = "-2 names no earlier layer",
      ["[lstm]"] = "operator lstm, in node '[lstm] on line 8'",
      ["[yolo]\nanchors=1,1"] = "need filters=25 in the layer before, not 1",
    }) do
      fails(message, frontend.from_darknet, write("net.cfg", LINE .. more))
    end
    fails("leave 8 bytes of the weights unread", tvm.compile, write("net.cfg", NET .. "[dropout]"))
  end)

  it("takes outputs, shapes and operators, and composes", function()
    local path = write("net.cfg", LINE .. "[shift]\nby=10\n")
    local operators = { shift = function(x, attributes) return x + attributes.by end }
    local taller = tvm.compile(
      path,
      { operators = operators, outputs = { "conv_0" }, shapes = { data = { 1, 1, 3, 1 } } }
    )
    assert.same({ { { { 1 }, { 1 }, { 1 } } } }, taller(nd.zeros({ 1, 1, 3, 1 })):totable())
    assert.same(
      { { { { 13, 15 } } } },
      tvm.jit(tvm.import(path, { operators = operators }))(PIXELS):totable()
    )
  end)
end)

describe("an MXNet symbol", function()
  local function symbol(op, attributes)
    return write(
      "net-symbol.json",
      ([=[{"nodes": [{"op": "null", "name": "a", "inputs": []},
      {"op": "null", "name": "b", "inputs": []},
      {"op": "%s", "name": "y", "attrs": {%s}, "inputs": [[0, 0], [1, 0]]}],
      "heads": [[2, 0]]}]=]):format(
        op,
        attributes
      )
    )
  end

  it("compiles for each shape that it is called with", function()
    local model = tvm.compile(symbol("ring_buffer", '"axis": "0"'))
    assert.same({ 2, 3, 9 }, model(nd.array({ 9 }), nd.array({ 1, 2, 3 })):totable())
    assert.same({ { 2 }, { 9 } }, model(nd.array({ { 9 } }), nd.array({ { 1 }, { 2 } })):totable())
  end)

  it("is refused for an attribute that is not implemented", function()
    fails(
      "Convolution with attribute 'layout' = NHWC",
      tvm.compile,
      symbol("Convolution", '"layout": "NHWC"')
    )
    fails(
      "elemwise_add with attribute 'colour'",
      tvm.compile,
      symbol("elemwise_add", '"colour": "red"')
    )
  end)
end)

describe("a Core ML model", function()
  it("takes a custom layer from `operators`", function()
    local function shift(x, offsets, parameters) return x + offsets * parameters.times end
    local path = write("model.mlmodel", fixtures["coreml_custom/model.mlmodel"])
    local model = tvm.compile(path, { operators = { Shift = shift } })
    assert.same({ 11, 21, 31, 41 }, model(nd.full({ 4 }, 1)):totable())
  end)

  it("is told how to become a neural network, if it is a package", function()
    write("model.mlpackage/Manifest.json", "{}")
    fails('convert_to="neuralnetwork"', tvm.compile, sandbox:path("model.mlpackage") .. "/")
  end)
end)
