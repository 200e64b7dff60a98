-- The TensorFlow importer, on graphs that are written here and on damaged SavedModels.

local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local shell = require("spec.support.shell")
local tensorflow = require("spec.support.tensorflow")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay
local constant, placeholder = tensorflow.constant, tensorflow.placeholder

local sandbox

before_each(function() sandbox = Sandbox.new() end)
after_each(function() sandbox:remove() end)

local function path_of(nodes, functions)
  sandbox:write("model.pb", tensorflow.graph(nodes, functions))
  return sandbox:path("model.pb")
end

local function flat(x) return x:reshape({ x.size }):totable() end

local function plus_one(shape)
  return { placeholder("x", shape), constant("one", {}, { 1.0 }),
    { "y", "AddV2", { "x", "one:0" } } }
end

describe("a TensorFlow graph", function()
  it("has GatherNd's coordinates on the last axis", function()
    local model = tvm.compile(path_of({
      placeholder("x", { 2, 2, 2 }),
      constant("at", { 2, 3 }, { 1, 0, 0, 0, 1, 1 }),
      { "y", "GatherNd", { "x", "at" } },
    }))
    assert.same({ 4, 3 }, flat(model(nd.array({ 0, 1, 2, 3, 4, 5, 6, 7 }):reshape({ 2, 2, 2 }))))
  end)

  it("has depthwise weights as { height, width, channel, multiplier }", function()
    for format, shape in pairs({ NHWC = { 1, 1, 1, 2 }, NCHW = { 1, 2, 1, 1 } }) do
      local settings = { strides = { 1, 1, 1, 1 }, padding = "VALID", data_format = format }
      local model = tvm.compile(path_of({
        placeholder("x", shape),
        constant("w", { 1, 1, 2, 2 }, { 1.0, 2.0, 3.0, 4.0 }),
        { "y", "DepthwiseConv2dNative", { "x", "w" }, settings },
      }))
      local y = model(nd.array({ 1, 10 }):reshape(shape))
      assert.same({ 1, 2, 30, 40 }, flat(y))
      assert.equal(4, y:dim(format == "NCHW" and 1 or 3))
    end
  end)

  it("never has an unknown dimension or rank replaced by 1", function()
    assert.same({ 2, 3, 4 }, flat(tvm.compile(path_of(plus_one({ -1 })))(nd.array({ 1, 2, 3 }))))
    assert.same({ { 2 }, { 3 } },
      tvm.compile(path_of(plus_one(nil)))(nd.array({ { 1 }, { 2 } })):totable())
  end)

  it("is known by its content, even under the name of a SavedModel", function()
    sandbox:write("saved_model.pb", tensorflow.graph(plus_one({ 1 })))
    assert.equal(3, tvm.compile(sandbox:path("saved_model.pb"))(nd.array({ 2 })):item())
  end)

  it("checks what EnsureShape says", function()
    local function ensuring(shape)
      return tvm.compile(path_of({ placeholder("x", shape),
        { "y", "EnsureShape", { "x" }, { shape = { shape = { -1, 2 } } } } }))
    end
    local model = ensuring({ -1, -1 })
    assert.same({ 1, 2 }, flat(model(nd.array({ { 1, 2 } }))))
    fails("x_dim1 must equal 2", model, nd.zeros({ 1, 3 }))
    fails("3 must equal 2", ensuring, { -1, 3 })
    fails("must have rank 2", ensuring, { 2 })
  end)

  it("fails where CheckNumerics finds a NaN or an infinity", function()
    local model = tvm.compile(path_of({ placeholder("x", { -1 }),
      { "y", "CheckNumerics", { "x" }, { message = '"%d" logits' } } }))
    assert.same({ 1, -2 }, flat(model(nd.array({ 1, -2 }))))
    fails([[node 'y': "%d" logits: the tensor has a NaN]], model, nd.array({ 1, 0 / 0 }))
    fails("an infinity", model, nd.array({ -1 / 0 }))
  end)

  describe("with an Assert", function()
    local WORDS = { "words", "Const", {},
      { value = { tensor = { "x must be positive" }, shape = {}, dtype = "string" } } }

    ---y = -x, after the node `checking`.
    local function compile(checking, more, functions, given)
      return tvm.compile(path_of({ placeholder("x", {}), constant("zero", {}, { 0.0 }),
        { "holds", "Greater", { "x", "zero" } }, { "y", "Neg", { "x", "^" .. checking } },
        table.unpack(more) }, functions), given or { outputs = { "y" } })
    end

    local function check(model)
      assert.equal("y", model.outputs[1].name)
      assert.equal(-2, model(nd.array(2)):item())
      fails("assertion failed: x must be positive", model, nd.array(-1))
    end

    it("fails if its condition is false", function()
      check(compile("a", { WORDS, { "a", "Assert", { "holds", "words", "x" } } }))
    end)

    it("finds it in the guard of TensorFlow 1", function()
      check(compile("AssertGuard/Merge", { WORDS,
        { "AssertGuard/Switch", "Switch", { "holds", "holds" } },
        { "AssertGuard/Assert", "Assert", { "AssertGuard/Switch", "words" } },
        { "AssertGuard/no", "Identity", { "AssertGuard/Switch", "^AssertGuard/Assert" } },
        { "AssertGuard/Merge", "Merge", { "AssertGuard/no", "AssertGuard/Switch:1" } } }))
    end)

    it("finds it in the guard of TensorFlow 2", function()
      check(compile("AssertGuard", { { "AssertGuard", "If", { "holds", "holds" },
        { then_branch = { func = "yes" }, else_branch = { func = "no" } } } }, {
        { name = "yes", returns = "x" },
        { name = "no", returns = "x", WORDS, { "Assert", "Assert", { "x", "words:output:0" } } },
      }))
    end)

    it("fails in a function whose result does not wait for it", function()
      check(tvm.compile(path_of({ placeholder("x", {}), { "y", "f", { "x" } } }, {
        { name = "f", returns = "y:y:0", effect = "a", WORDS, constant("zero", {}, { 0.0 }),
          { "holds", "Greater", { "x", "zero:output:0" } }, { "y", "Neg", { "x" } },
          { "a", "Assert", { "holds:z:0", "words:output:0" } } },
      })))
    end)

    it("passes over one that a branch may skip, that cannot be computed, or that the user takes",
      function()
        local skipped = { { "s", "Switch", { "holds", "holds" } }, { "a", "Assert", { "s" } } }
        local unknown = { { "m", "Mystery", { "x" } }, { "a", "Assert", { "m" } } }
        for _, nodes in ipairs({ skipped, unknown }) do
          assert.equal(1, compile("a", nodes)(nd.array(-1)):item())
        end
        assert.equal(1, compile("a", { { "a", "Assert", { "holds" } } }, nil,
          { operators = { Assert = function(_, x) return x end } })(nd.array(-1)):item())
      end)
  end)

  it("stretches an open 1 in a broadcast of which only the shape is used", function()
    for op, attributes in pairs({ AddV2 = {}, Einsum = { equation = "i,i->i" } }) do
      local model = tvm.compile(path_of({ placeholder("a", { -1 }), placeholder("b", { -1 }),
        { "both", op, { "a", "b" }, attributes }, { "y", "OnesLike", { "both" } } }))
      assert.same({ 1, 1 }, flat(model(nd.zeros({ 1 }), nd.zeros({ 2 }))))
      assert.same({ 1, 1 }, flat(model(nd.zeros({ 2 }), nd.zeros({ 1 }))))
    end
  end)

  it("gives any tensor, and needs only what leads to that", function()
    local nodes = plus_one({ 2 })
    nodes[4], nodes[5] = placeholder("labels", { 2 }), { "loss", "Mystery", { "y", "labels" } }
    local path = path_of(nodes)
    fails("operator Mystery, in node 'loss'", tvm.compile, path)
    fails("no node 'lose'; did you mean 'loss'?", tvm.compile, path, { outputs = { "lose" } })
    local model = tvm.compile(path, { outputs = { "y:0" } })
    assert.same({ 2, 3 }, flat(model:run({ x = nd.array({ 1, 2 }) })["y:0"]))
  end)

  it("takes an operator from the user, and state", function()
    local path = path_of({ placeholder("x", { 1 }), { "y", "Raise", { "x" }, { by = 2.5 } } })
    local model = tvm.compile(path, { state = { x = "y" }, outputs = { "y" },
      operators = { Raise = function(x, attributes) return x + attributes.by end } })
    assert.same({ 2.5, 5 }, { model():item(), model():item() })
  end)

  it("makes a placeholder with a default an input only if it is named", function()
    local nodes = plus_one({ 1 })
    nodes[4] = { "k", "PlaceholderWithDefault", { "one" }, { dtype = { type = "float32" } } }
    nodes[5] = { "z", "Mul", { "y", "k" } }
    local path, x = path_of(nodes), nd.array({ 1 })
    assert.equal(2, tvm.compile(path)(x):item())
    assert.equal(6, tvm.compile(path, { constants = { k = 3 } })(x):item())
    assert.equal(8, tvm.compile(path, { shapes = { k = { 1 } } })(x, nd.array({ 4 })):item())
  end)

  it("has no attribute or element type ignored", function()
    local function refuses(text, attributes)
      fails(text, tvm.compile,
        path_of({ placeholder("x", { 1 }), { "y", "Relu", { "x" }, attributes } }))
    end
    refuses("Relu with attribute 'slope'", { slope = 0.5 })
    refuses("Relu with complex64 elements", { T = { type = "complex64" } })
  end)

  it("is refused if it has variables, cycles, endless calls or loose routes", function()
    local x = placeholder("x", { 1 })
    local function refuses(text, ...) fails(text, relay.frontend.from_tensorflow, path_of(...)) end
    refuses("freeze the graph", { x, { "w", "VariableV2", {} }, { "y", "Mul", { "x", "w" } } })
    refuses("depends on its own output",
      { x, { "a", "Mul", { "x", "a" } }, { "y", "Neg", { "a" } } })
    refuses("nest more than 24 deep", { x, { "y", "f", { "x" } } },
      { { name = "f", returns = "again:y:0", { "again", "f", { "x" } } } })
    refuses("'s:1' has a value only within its branch",
      { x, { "s", "Switch", { "x", "x" } }, { "y", "Neg", { "s:1" } } })
    refuses("does not merge the two sides", { x, { "y", "Merge", { "x", "x" } } })
    refuses("2^31 elements",
      { constant("c", { 1 << 20, 1 << 20 }, { 1.0 }), { "y", "Neg", { "c" } } })
  end)

  it("is said to be truncated", function()
    local bytes = tensorflow.graph(plus_one({ 3 }))
    for _, size in ipairs({ 5, 20, #bytes - 1 }) do
      sandbox:write("cut.pb", bytes:sub(1, size))
      fails("is not a TensorFlow graph: it is truncated", tvm.compile, sandbox:path("cut.pb"))
    end
  end)
end)

describe("a SavedModel", function()
  local FOLDER = "saved_serving_default/model"
  local INDEX = FOLDER .. "/variables/variables.index"
  local DATA = FOLDER .. "/variables/variables.data-00000-of-00001"

  before_each(function() tensorflow.unpack_fixtures(sandbox) end)

  local function refuses(text, given) fails(text, tvm.compile, sandbox:path(FOLDER), given) end

  it("has the names of its signature", function()
    local model = tvm.compile(sandbox:path(FOLDER .. "/"), { signature = "project" })
    assert.same({ "x", "y" }, { model.inputs[1].name, model.outputs[1].name })
    refuses("no signature 'other'; it has: count, project, serving_default",
      { signature = "other" })
    refuses("operator AssignAddVariableOp", { signature = "count" })
  end)

  it("runs the loop of a Keras LSTM as one kernel, even with open shapes", function()
    local text =
      relay.astext((relay.frontend.from_tensorflow(sandbox:path("keras3_LSTM.saved/model"))))
    assert.matches("nn.recurrence", text, 1, true)
  end)

  it("has each of its files checked", function()
    for _, name in ipairs({ FOLDER .. "/saved_model.pb", INDEX, DATA }) do
      local bytes = files.read(sandbox:path(name))
      sandbox:write(name, bytes:sub(1, 1000 < #bytes and 1000 or #bytes // 2))
      refuses("truncated")
      sandbox:write(name, bytes:sub(1, 20) .. "\1\2" .. bytes:sub(23))
      if not name:find("%.pb$") then refuses("damaged") end
      sandbox:write(name, bytes)
    end
    os.remove(sandbox:path(INDEX))
    refuses("variables.index")
  end)

  it("follows no link out of its folder", function()
    shell.run("mv %s %s && ln -s %s %s", sandbox:path(DATA), sandbox:path("outside"),
      sandbox:path("outside"), sandbox:path(DATA))
    refuses("outside the model's folder")
  end)

  it("is cached by all its files", function()
    sandbox:write("compile.lua", ([[
      local ok = pcall(require("tvm").compile, %q, { signature = "project" })
      print(ok, package.loaded["tvm.compile"] ~= nil)
    ]]):format(FOLDER))
    local function compile()
      return shell.run("cd %s && TVM_CACHE_MB=100 TVM_CACHE_DIR=$PWD/cache lua5.4 compile.lua",
        sandbox.folder)
    end
    assert.equal("true\ttrue\n", compile())
    assert.equal("true\tfalse\n", compile())
    sandbox:write(DATA, "")
    assert.equal("false\ttrue\n", compile())
  end)
end)
