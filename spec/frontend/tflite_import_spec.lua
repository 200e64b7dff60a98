-- Importing TensorFlow Lite files: options, state, errors, and small answers worked out here.

local Sandbox = require("spec.support.sandbox")
local builder = require("spec.support.tflite.builder")
local fails = require("spec.support.fails")
local fixed_point = require("spec.support.fixed_point")
local flat = require("spec.support.graphs").flat
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay
local ANY, PAIR = { shape = {} }, { shape = { 2 } }

local sandbox
setup(function() sandbox = Sandbox.new() end)
teardown(function() sandbox:remove() end)

---The path of the model whose outputs `build(graph)` returns.
local function saved(build, name, is_large)
  local graph = builder.new()
  return graph:save(sandbox:path(name or "model.tflite"), { build(graph) }, is_large)
end

local function ints(values, dtype) return nd.array(values, { dtype = dtype or "int32" }) end

---y = relu(x + { 1, -5 }), through `sum`.
local function shifted(g)
  local x = g:input({ 1, 2 }, { name = "x", shape_signature = { -1, 2 } })
  local sum = g:op("ADD", { x, g:constant(nd.array({ 1, -5 })) }, { shape = {}, name = "sum" })
  return g:op("RELU", { sum }, { shape = {}, name = "y" })
end

describe("a TFLite file", function()
  local x = nd.array({ { 1, 2 }, { 3, 7 } })

  it("is known by its content, and keeps an open dimension open", function()
    local model = tvm.compile(saved(shifted, "model.onnx"))
    assert.are.equal("{ x_dim0, 2 }", tostring(model.inputs[1].shape))
    assert.are.same({ 2, 0, 4, 2 }, flat(model(x)))
  end)

  it("keeps an open dimension through a shape in int32", function()
    local model = tvm.compile(saved(function(g)
      local shape = g:op("SHAPE", { shifted(g) }, { shape = { 2 }, dtype = "int32" })
      return g:op("FILL", { shape, g:constant(nd.array(7)) }, ANY)
    end))
    assert.are.equal("{ x_dim0, 2 }", tostring(model.outputs[1].shape))
    assert.are.same({ 7, 7, 7, 7 }, flat(model(x)))
  end)

  it("may keep its buffers after the FlatBuffer", function()
    assert.are.same({ 2, 0, 4, 2 }, flat(tvm.compile(saved(shifted, nil, true))(x)))
  end)

  it("takes shapes, outputs, constants and state", function()
    local path = saved(shifted)
    local model = tvm.compile(path, { shapes = { x = { 2, 2 } }, outputs = { "sum" } })
    assert.are.equal("{ 2, 2 }", tostring(model.outputs[1].shape))
    assert.are.same({ 2, -3, 4, 2 }, flat(model:run({ x = x }).sum))
    assert.are.same({ 2, 0, 4, 2 }, flat(tvm.compile(path, { constants = { x = x } })()))
    model = tvm.compile(path, { state = { x = "y" }, outputs = { "sum" } })
    model()
    assert.are.same({ 2, -5 }, flat(model()))
  end)

  it("composes with functions, and becomes a module", function()
    local net = tvm.import(saved(shifted))
    local twice = tvm.compile(function(v) return net(net(v)) end,
      { inputs = { { shape = { 2, 2 } } } })
    assert.are.same({ 3, 0, 5, 0 }, flat(twice(x)))
    local module, params = relay.frontend.from_tflite(saved(shifted))
    assert.are.same({ 2, 0, 4, 2 }, flat(relay.build(module, { params = params })(x)))
  end)

  it("gives a signature's subgraph under its names", function()
    local path = saved(function(g)
      local second = g:subgraph(function(h) return h:op("NEG", { h:input({ 2 }) }, PAIR) end)
      g.model.signatures = { { key = "negate", subgraph = second,
        inputs =
          { { name = "value", tensor = 0 } }, outputs = { { name = "opposite", tensor = 1 } } } }
      return shifted(g)
    end)
    local out = tvm.compile(path, { signature = "negate" }):run({ value = nd.array({ 1, 2 }) })
    assert.are.same({ -1, -2 }, flat(out.opposite))
    fails("has no signature 'neg'; it has: negate", tvm.compile, path, { signature = "neg" })
    fails("`signature` is for TensorFlow Lite", tvm.compile, "a.onnx", { signature = "negate" })
  end)

  it("tells tensors of one name apart", function()
    local model = tvm.compile(saved(function(g)
      local input = g:input({ 2 }, { name = "v" })
      return g:op("SUB", { g:op("SQUARE", { input }, { shape = {}, name = "v" }), input }, ANY)
    end))
    assert.are.same({ 2, 6 }, flat(model:run({ v = nd.array({ 2, 3 }) }).t2))
  end)

  it("holds weights of float16 and int4", function()
    local model = tvm.compile(saved(function(g)
      local halves =
        g:op("DEQUANTIZE", { g:constant(nd.array({ 0.5, 1, 2 }):astype("float16")) }, ANY)
      local nibbles = g:tensor({ shape = { 3 }, dtype = "int4", bytes = "\x7F\x08", scale = 2 })
      return g:op("MUL", { halves, g:op("DEQUANTIZE", { nibbles }, ANY) }, ANY)
    end))
    assert.are.same({ -1, 14, -32 }, flat(model()))
  end)

  it("draws new random numbers on each run", function()
    local model = tvm.compile(saved(function(g)
      local shape, logits = g:constant(ints({ 500 })), g:constant(nd.array({ { -50, 0 } }))
      return g:op("RANDOM_UNIFORM", { shape }, ANY), g:op("RANDOM_STANDARD_NORMAL", { shape }, ANY),
        g:op("MULTINOMIAL", { logits, g:constant(ints({ 3 })) }, { shape = {}, dtype = "int64" })
    end))
    local uniform, normal, classes = model()
    assert.are_not.same(flat(uniform), flat((model())))
    assert.is_true(math.min(table.unpack(flat(uniform))) >= 0)
    assert.is_true(math.min(table.unpack(flat(normal))) < -1.5)
    assert.are.same({ 1, 1, 1 }, flat(classes))
  end)
end)

describe("TensorFlow's conventions", function()
  it("put GATHER_ND's coordinates on the last axis", function()
    local model = tvm.compile(saved(function(g)
      return g:op("GATHER_ND", { g:input({ 2, 2, 2 }),
        g:constant(ints({ { 1, 0, 0 }, { 0, 1, 1 } })) }, ANY)
    end))
    assert.are.same({ 4, 3 },
      flat(model(nd.array({ 0, 1, 2, 3, 4, 5, 6, 7 }):reshape({ 2, 2, 2 }))))
  end)

  it("give a depthwise channel its multiples side by side", function()
    local model = tvm.compile(saved(function(g)
      local weights = g:constant(nd.array({ 1, 2, 3, 4 }):reshape({ 1, 1, 1, 4 }))
      return g:op("DEPTHWISE_CONV_2D", { g:input({ 1, 1, 1, 2 }), weights }, ANY,
        { stride_h = 1, stride_w = 1, depth_multiplier = 2 })
    end))
    assert.are.same({ 1, 2, 30, 40 }, flat(model(nd.array({ 1, 10 }):reshape({ 1, 1, 1, 2 }))))
  end)

  it("make GELU the exact one", function()
    local values = flat(tvm.compile(saved(function(g)
      return g:op("GELU", { g:input({ 2 }) }, ANY)
    end))(nd.array({ 1, -3 })))
    assert.is_near(0.8413447, values[1], 1e-5)
    assert.is_near(-0.0040497, values[2], 1e-5)
  end)
end)

describe("a quantised TFLite model", function()
  local function codes(name, scale, zero_point)
    return { name = name, shape = {}, dtype = "int8", scale = scale, zero_point = zero_point }
  end

  local function rescaling(g)
    return g:op("QUANTIZE", { g:input({ 1, 16, 16, 1 }, codes("x", 0.25, -3)) },
      codes("y", 0.375, 9))
  end

  it("rounds as TFLite does", function()
    local values, expected = {}, {}
    for code = -128, 127 do
      table.insert(values, code)
      table.insert(expected, fixed_point.saturate(fixed_point.twice(code + 3, 0.25 / 0.375) + 9,
        "int8"))
    end
    local model = tvm.compile(saved(rescaling))
    assert.are.same(expected, flat(model(ints(values, "int8"):reshape({ 1, 16, 16, 1 }))))
  end)

  it("has a softmax within a step of the real one", function()
    local values, total = { -100, 3, 40, 47, 50 }, 0
    local model = tvm.compile(saved(function(g)
      return g:op("SOFTMAX", { g:input({ 1, 5 }, codes("x", 0.125, 7)) }, codes("y", 1 / 256, -128),
        { beta = 1 })
    end))
    for _, value in ipairs(values) do total = total + math.exp(value / 8) end
    for position, code in ipairs(flat(model(ints({ values }, "int8")))) do
      assert.is_near(256 * math.exp(values[position] / 8) / total - 128, code, 0.51)
    end
  end)

  it("tells its scales, and so do its clones and exports", function()
    local model = tvm.compile(saved(rescaling))
    model:export(sandbox:path("model.so"))
    for _, each in ipairs({ model, model:clone(), tvm.runtime.load(sandbox:path("model.so")) }) do
      local input, output = each.inputs[1], each.outputs[1]
      assert.are.same({ 0.25, -3, 0.375, 9 },
        { input.scale, input.zero_point, output.scale, output.zero_point })
    end
    model:export(sandbox:path("model.c"))
    assert.matches("MODEL_IN_X_SCALE 2.50000000e-01F\n#define MODEL_IN_X_ZERO_POINT (-3)",
      require("tvm.runtime.files").read(sandbox:path("model.h")), 1, true)
    assert.is_nil(tvm.compile(saved(shifted)).inputs[1].scale)
  end)

  it("refuses weights that came with other scales, since it would go on telling its own", function()
    local function export(name, build)
      tvm.compile(saved(build)):export(sandbox:path(name .. ".so"),
        { weights = sandbox:path(name .. ".weights"), target = "llvm" })
    end
    export("first", rescaling)
    export("doubled", function(g)
      return g:op("QUANTIZE", { g:input({ 1, 16, 16, 1 }, codes("x", 0.5, -3)) },
        codes("y", 0.75, 9))
    end)
    local model = tvm.runtime.load(sandbox:path("first.so"))
    fails("they are for other code", model.load_weights, model, sandbox:path("doubled.weights"))
  end)

  it("takes an image on the command line", function()
    saved(rescaling)
    nd.save(sandbox:path("grey.png"), nd.full({ 16, 16, 1 }, 140, { dtype = "uint8" }))
    local function first_code(...)
      assert.are.equal(0, (sandbox:tvm("run", "model.tflite", "-i", "grey.png", "-o", "y.npy",
        ...)))
      return flat(nd.load(sandbox:path("y.npy")))[1]
    end
    assert.are.equal((140 - 128 + 3) * 0.25 / 0.375 + 9, first_code())
    assert.are.equal(3 / 0.375 + 9, first_code("--mean", "110", "--std", "10"))
    local _, report = sandbox:tvm("inspect", "model.tflite")
    assert.matches("TensorFlow Lite.*scale 0.25, zero point %-3.*1 QUANTIZE", report)
  end)
end)

describe("a TFLite variable", function()
  local function totalling(g)
    local function handle(h)
      return h:op("VAR_HANDLE", {}, { dtype = "resource", shape = {} }, { shared_name = "total" })
    end
    g:op("CALL_ONCE", {}, {}, { body = g:subgraph(function(h)
      h:op("ASSIGN_VARIABLE", { handle(h), h:constant(nd.array({ 100, 200 })) }, {})
    end) })
    local total = handle(g)
    local sum = g:op("ADD", { g:op("READ_VARIABLE", { total }, PAIR), g:input({ 2 }) }, PAIR)
    g:op("ASSIGN_VARIABLE", { total, sum }, {})
    return sum
  end

  local x = nd.array({ 1, 2 })

  it("lasts from run to run, until a reset", function()
    local model = tvm.compile(saved(totalling))
    assert.are.same({ 1, 1 }, { #model.inputs, #model.outputs })
    assert.are.same({ 101, 202 }, flat(model(x)))
    local after_one = model:get_state()
    assert.are.same({ 102, 204 }, flat(model(x)))
    model:reset()
    assert.are.same({ 101, 202 }, flat(model(x)))
    model(x)
    model:set_state(after_one)
    assert.are.same({ 102, 204 }, flat(model(x)))
  end)

  it("starts anew on each run, if asked", function()
    local model = tvm.compile(saved(totalling), { variables = "reset" })
    assert.are.same({ { 101, 202 }, { 101, 202 } }, { flat(model(x)), flat(model(x)) })
    fails("option 'variables' is 'never'", tvm.compile, saved(totalling), { variables = "never" })
  end)

  it("is never dropped in silence by tvm.import", function()
    local inputs = { inputs = { { shape = { 2 } } } }
    fails("input 'variables:started' is missing", tvm.compile, tvm.import(saved(totalling)), inputs)
    local net = tvm.import(saved(totalling), { variables = "reset" })
    assert.are.same({ 101, 202 }, flat(tvm.compile(net, inputs)(x)))
  end)
end)

describe("what the TFLite importer lacks", function()
  local function custom(g)
    return g:op("Scale", { g:input({ 2 }) }, { shape = {}, name = "y" },
      { factor = 2.5, negate = true })
  end

  it("can be supplied, and gets its options", function()
    local path = saved(custom)
    fails("operator Scale, in node 'y'", tvm.compile, path)
    local model = tvm.compile(path, { operators = { Scale = function(x, attrs)
      return x * (attrs.negate and -attrs.factor or attrs.factor)
    end } })
    assert.are.same({ -2.5, -5 }, flat(model(nd.array({ 1, 2 }))))
  end)

  it("is all named in one error", function()
    local message = fails("needs what is not supported", tvm.compile, saved(function(g)
      local x = g:input({ 2 })
      local later = { extra = 1, layout = { { "approximate", "bool" }, { "extra", "int32" } } }
      return g:op("HASHTABLE_SIZE", { x }, ANY), g:op("ADD", { x, x }, ANY, { activation = 5 }),
        g:op("GELU", { x }, ANY, later), g:op("CAST", { x }, { shape = {}, dtype = "complex64" }),
        g:op("FLOOR", { g:input({ 2 }, { dtype = "int8", scale = 1 }) }, ANY),
        g:op("ADD", { x, g:tensor({ name = "short", shape = { 2 }, bytes = "abc" }) }, ANY)
    end))
    for _, part in ipairs({ "operator HASHTABLE_SIZE", "ADD with attribute 'activation' = 5",
      "GELU with attribute 'number 1'", "CAST with complex64", "FLOOR with quantised int8 data",
      "tensor 'short': it has 3 bytes, but float32 { 2 } needs 8" }) do
      assert.matches(part, message, 1, true)
    end
  end)

  it("includes a subgraph that calls itself", function()
    fails("subgraphs call themselves", tvm.compile, saved(function(g)
      return g:op("WHILE", { g:input({ 2 }) }, PAIR, { condition = 0, body = 0 })
    end))
  end)
end)
