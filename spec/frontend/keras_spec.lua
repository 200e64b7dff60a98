-- The Keras importer, on files that the frameworks saved with their outputs; see keras/pack.py.

local Sandbox = require("spec.support.sandbox")
local conformance = require("spec.support.conformance")
local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local json = require("dkjson")
local plugin = require("tvm.plugin")
local tensorflow = require("spec.support.tensorflow")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay

local sandbox

setup(function()
  sandbox = Sandbox.new()
  tensorflow.unpack_fixtures(sandbox)
end)

teardown(function() sandbox:remove() end)

local function tensor(case, name)
  return nd.load(sandbox:path(("%s/run0_%s.npy"):format(case, name)))
end

local function assert_near(expected, found)
  assert.same({ table.unpack(expected.shape) }, { table.unpack(found.shape) })
  expected, found = expected:reshape({ expected.size }), found:reshape({ found.size })
  for place = 0, expected.size - 1 do assert.near(expected:get(place), found:get(place), 1e-5) end
end

---The path of a copy of a .keras file, whose description has been changed.
local function edited(case, edit)
  local entries = plugin["zip.decode"](files.read(sandbox:path(case .. "/model.keras")))
  local description = json.decode(entries["config.json"], 1, json.null)
  edit(description.config.layers, description.config)
  entries["config.json"] = json.encode(description)
  sandbox:write("edited.keras", plugin["zip.encode"](entries))
  return sandbox:path("edited.keras")
end

describe("a Keras model", function()
  it("gives its framework's outputs, as do the TensorFlow models", function()
    conformance.check(sandbox.folder)
  end)

  it("is known by its content, whatever its name", function()
    for case, file in pairs({ compressed = "model.h5",
      ["keras2_masking.keras"] = "model.keras" }) do
      sandbox:write("renamed.bin", files.read(sandbox:path(case .. "/" .. file)))
      assert_near(tensor(case, "output0"),
        tvm.compile(sandbox:path("renamed.bin"))(tensor(case, "input0")))
    end
  end)

  it("keeps its batch open, and goes the long way round", function()
    local path = sandbox:path("compressed/model.h5")
    assert.equal("batch", tostring(tvm.compile(path).inputs[1].shape[1]))
    local module, params = relay.frontend.from_keras(path, { shapes = { x = { 2, 4 } } })
    local model = relay.build(module, { params = params })
    assert_near(tensor("compressed", "output0"), model(tensor("compressed", "input0")))
  end)

  it("composes with functions", function()
    local network = tvm.import(sandbox:path("compressed/model.h5"))
    local model = tvm.compile(function(x) return -network(-(-x)) end,
      { inputs = { { shape = { 2, 4 } } } })
    assert_near(-tensor("compressed", "output0"), model(tensor("compressed", "input0")))
  end)

  it("aligns the ranks of what it merges before it stretches an open batch", function()
    local path = edited("keras3_ops_reductions.keras", function(layers, config)
      local by_name, outputs = {}, config.output_layers
      for _, layer in ipairs(layers) do by_name[layer.name] = layer end
      local function output_of(layer)
        return { class_name = "__keras_tensor__",
          config = { keras_history = { layer.name, 0, 0 }, dtype = "float32" } }
      end
      local maximum, merged = by_name[outputs[1][1]], by_name[outputs[2][1]]
      assert.equal("Max", maximum.class_name)
      merged.module, merged.class_name, merged.registered_name = "keras.layers", "Subtract", nil
      merged.config = { name = merged.name }
      merged.inbound_nodes[1].args = { { output_of(layers[1]), output_of(maximum) } }
      merged.inbound_nodes[1].kwargs = nil
    end)
    local x = relay.var("x", { shape = { tvm.te.var("batch"), 7, 4 } })
    local _, differences = tvm.import(path)(x)
    local model = relay.build(relay.module({ main = relay.func({ x }, differences) }))
    local data = tensor("keras3_ops_reductions.keras", "input0")
    local maxima = tensor("keras3_ops_reductions.keras", "output0")
    assert_near(data - maxima:reshape({ 2, 1, 4 }), model(data))
  end)

  it("starts a stateful layer anew after a reset", function()
    local case = "keras2_GRU_stateful.h5"
    local model, x = tvm.compile(sandbox:path(case .. "/model.h5")), tensor(case, "input0")
    assert.are_not.equal(model(x):tobytes(), model(x):tobytes())
    model:reset()
    assert_near(tensor(case, "output0"), model(x))
  end)

  it("takes a custom layer from `operators`, with its weights and settings", function()
    local function scale(x, factor, settings) return (x * factor) ^ settings.power end
    for _, form in ipairs({ "h5", "keras" }) do
      local case = "custom." .. form
      local model =
        tvm.compile(sandbox:path(case .. "/model." .. form), { operators = { Scale = scale } })
      assert_near(tensor(case, "output0"), model(tensor(case, "input0")))
    end
  end)

  it("takes a Lambda from `operators`", function()
    local case = "keras3_lambda.keras"
    local model = tvm.compile(sandbox:path(case .. "/model.keras"),
      { operators = { Lambda = function(x) return x + 1 end } })
    assert_near(tensor(case, "output0"), model(tensor(case, "input0")))
  end)

  it("is described by the command line", function()
    local status, output = sandbox:tvm("inspect", "keras1.h5/model.h5")
    assert.equal(0, status)
    assert.matches("Keras 1.2.2", output, 1, true)
  end)
end)

describe("a faulty Keras file", function()
  local function refuses(text, edit)
    fails(text, relay.frontend.from_keras, edited("custom.keras", edit))
  end

  it("has no setting ignored", function()
    refuses("Dense with attribute 'colour'", function(layers) layers[2].config.colour = false end)
    refuses("attribute 'activation' = wave",
      function(layers) layers[2].config.activation = "wave" end)
    refuses("2 weights in the file, where its settings need 1",
      function(layers) layers[2].config.use_bias = false end)
  end)

  it("does not pass a custom layer for the one whose name it has", function()
    refuses("operator custom::Dense", function(layers) layers[2].module = "mine" end)
  end)

  it("has its cycles and damage named", function()
    refuses("the config of a Dense is 3", function(layers) layers[2].config = 3 end)
    fails("depends on its own output", relay.frontend.from_keras,
      edited("keras3_lambda.keras", function(layers)
      layers[2].inbound_nodes[1].args[1].config.keras_history[1] = layers[2].name
    end))
  end)

  it("is said to be truncated", function()
    for _, file in ipairs({ "compressed/model.h5", "custom.keras/model.keras" }) do
      local bytes, name = files.read(sandbox:path(file)), "cut." .. file:match("%w+$")
      for _, size in ipairs({ 9, 100, #bytes // 2, #bytes - 1 }) do
        sandbox:write(name, bytes:sub(1, size))
        fails("truncated", tvm.compile, sandbox:path(name))
      end
      sandbox:write(name, "")
      fails("the file is empty", tvm.compile, sandbox:path(name))
    end
  end)

  it("never crashes the host", function()
    local bytes, refusals = files.read(sandbox:path("compressed/model.h5")), 0
    math.randomseed(3)
    for _ = 1, 40 do
      local damaged = bytes:gsub("[\1-\32]", function(byte)
        return math.random(150) == 1 and string.char(math.random(0, 255)) or byte
      end)
      sandbox:write("damaged.h5", damaged)
      local ok, failure = pcall(relay.frontend.from_keras, sandbox:path("damaged.h5"))
      refusals = refusals + (ok and 0 or 1)
      assert.not_matches("attempt to", ok and "" or failure)
    end
    assert.is_true(refusals > 0)
  end)
end)
