local Sandbox = require("spec.support.sandbox")
local lfs = require("lfs")
local nd = require("tvm.runtime.nd")
local tflite = require("spec.support.tflite.builder")
local writer = require("tvm.frontend.onnx.writer")

-- The weight is listed among the inputs, ahead of the real ones, as old exporters do.
local MODEL = {
  inputs = { { "w", { 2 } }, { "a", { 2 } }, { "b", { 2 } } },
  initializers = { w = { 10, 100 } },
  nodes = {
    { "Sub", { "a", "b" }, "gap" },
    { "Mul", { "gap", "w" }, "scaled" },
    { "Neg", { "scaled" }, "negated" },
  },
  outputs = { "scaled", "negated" },
}

describe("tvm check", function()
  local sandbox
  before_each(function() sandbox = Sandbox.new() end)
  after_each(function() sandbox:remove() end)

  local function add_set(folder, number, tensors)
    for name, values in pairs(tensors) do
      sandbox:save(("%s/test_data_set_%d/%s.pb"):format(folder, number, name), values)
    end
  end

  local function add_folder(folder, outputs)
    sandbox:write_model(folder .. "/model.onnx", MODEL)
    add_set(folder, 0, { input_0 = { 5, 7 }, input_1 = { 1, 2 } })
    add_set(folder, 0, outputs)
  end

  local function check(expected_status, lines, ...)
    assert.are.same({ expected_status, table.concat(lines, "\n") .. "\n", "" },
      { sandbox:tvm("check", ...) })
  end

  it("feeds inputs by position, and compares the outputs that have a file in each set", function()
    add_folder("good", { output_0 = { 40, 500 }, output_1 = { -40, -500 } })
    add_set("good", 1, { input_0 = { 1, 1 }, input_1 = { 0, 0 }, output_1 = { -10, -100 } })
    check(0, { "PASS good (3 tensors)", "1 passed, 0 failed" }, "good")
  end)

  it("takes a TensorFlow Lite model and .npy files, and resets its state for each set", function()
    local graph = tflite.new()
    local function one(value) return graph:constant(nd.array({ { value } })) end
    local inputs = { graph:input({ 1, 1 }), one(2), one(10), graph:constant(nd.array({ 1 })),
      graph:tensor({ shape = { 1, 1 }, is_variable = true }) }
    local recurred = graph:op("RNN", inputs, { shape = {}, name = "h" }, { activation = "relu" })
    add_set("lite", 0, { input_0 = { { 3 } }, output_0 = { { -7 } } })
    sandbox:save("lite/test_data_set_1/input_0.npy", { { 4 } })
    sandbox:save("lite/test_data_set_1/output_0.npy", { { -9 } })
    assert(lfs.mkdir(sandbox:path("lite/taps")))
    nd.save(sandbox:path("lite/taps/all.npz"), { h = nd.array({ { 7 } }) })
    graph:save(sandbox:path("lite/model.tflite"), { graph:op("NEG", { recurred }, { shape = {} }) })
    check(0, { "PASS lite (3 tensors)", "1 passed, 0 failed" }, "lite")
    assert.matches("\nstate +%S+: float32 { 1, 1 }\n",
      select(2, sandbox:tvm("inspect", "lite/model.tflite")))
    add_set("lite", 1, { input_0 = { { 4 } } })
    check(1, { "FAIL lite: it has both input_0.pb and input_0.npy", "0 passed, 1 failed" }, "lite")
  end)

  it("shows the worst element, in the first data set that fails", function()
    add_folder("bad", { output_0 = { 40, 500 } })
    for _, number in ipairs({ 10, 2 }) do
      add_set("bad", number, { input_0 = { 1, 1 }, input_1 = { 0, 0 } })
      add_set("bad", number, { output_0 = { 11, 90 }, output_1 = { 0, 0 } })
    end
    check(1, {
      "FAIL bad: test_data_set_2: output 'scaled' differs in 2 of 2 elements; "
        .. "the worst, at [1], is 100, expected 90 (and 1 more tensor)",
      "0 passed, 1 failed",
    }, "bad")
  end)

  it("widens the tolerance as each flag says", function()
    add_folder("near", { output_0 = { 41, 500 } })
    for flag, status in pairs({
      ["--rtol=0.03"] = 0, ["--rtol=0.02"] = 1,
      ["--atol=1"] = 0, ["--atol=0.9"] = 1,
      ["--scaled=0.002"] = 0, ["--scaled=0.001"] = 1,
    }) do
      assert.are.equal(status, (sandbox:tvm("check", "near", flag)), flag)
    end
  end)

  it("compares each tap with the tensor of its name", function()
    add_folder("tapped", {})
    sandbox:write("tapped/taps/tap_0.pb", writer.tensor({ 4, 5 }, "gap"))
    sandbox:write("tapped/test_data_set_0/taps/a.pb", writer.tensor({ 40, 500 }, "scaled"))
    add_folder("departs", { output_0 = { 40, 500 } })
    sandbox:write("departs/taps/any name.pb", writer.tensor({ 4, 5, 6 }, "gap"))
    add_folder("nameless", {})
    sandbox:write("nameless/taps/t.pb", writer.tensor({ 4, 5 }))
    check(1, {
      "PASS tapped (2 tensors)",
      "FAIL departs: test_data_set_0: tap 'gap' is float32 { 2 }, expected float32 { 3 }"
        .. "; the first layer to depart is 'Sub gap' (Sub)",
      "FAIL nameless: the tensor in taps/t.pb has no name",
      "1 passed, 2 failed",
    }, "tapped", "departs", "nameless")
  end)

  it("keeps the files' positions when an input is bound as a constant", function()
    add_folder("bound", { output_0 = { 0, -100 } })
    check(0, { "PASS bound (1 tensor)", "1 passed, 0 failed" }, "bound", "--constant", "a=[1,1]")
  end)

  it("fails a folder that is incomplete or compares nothing, and goes on to the next", function()
    add_folder("silent", {})
    add_folder("extra", { output_2 = { 0, 0 } })
    add_folder("short", { output_0 = { 40, 500 } })
    os.remove(sandbox:path("short/test_data_set_0/input_1.pb"))
    sandbox:write_model("bare/model.onnx", MODEL)
    lfs.mkdir(sandbox:path("empty"))
    add_folder("good", { output_0 = { 40, 500 } })
    check(1, {
      "FAIL silent: compared nothing: it has no output_N.pb or taps/*.pb",
      "FAIL extra: test_data_set_0: there is an output_2.pb, but the model has 2 outputs",
      "FAIL short: test_data_set_0: there is no input_1.pb, for 'b'",
      "FAIL bare: compared nothing: it has no test_data_set_* folder",
      "FAIL empty: it has none of model.onnx, model.tflite, model.pt2, model.pt, model.keras, "
        .. "model.h5, model.pb, saved_model.pb, model.cfg, model-symbol.json, model.mlmodel",
      "FAIL absent: no such folder",
      "FAIL good/model.onnx: it is not a folder",
      "PASS good/ (1 tensor)",
      "1 passed, 7 failed",
    }, "silent", "extra", "short", "bare", "empty", "absent", "good/model.onnx", "good/")
  end)
end)
