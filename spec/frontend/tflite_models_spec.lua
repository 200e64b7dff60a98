-- Trained TensorFlow Lite models, from a collection that is kept beside the checkout.

local Sandbox = require("spec.support.sandbox")
local cases = require("spec.support.onnx_cases")
local devices = require("spec.support.devices")
local files = require("tvm.runtime.files")
local lists = require("tvm.runtime.lists")
local litert = require("spec.support.tflite.litert")
local model_file = require("tvm.frontend.tflite.model_file")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local ROOT = "../shared/models/tflite/"
local RUNS = 3

local function path_of(name) return ROOT .. name .. "/model.tflite" end

---The last run has a batch of 2, where that is open.
local function seeded_runs(path)
  local runs, inputs = {}, model_file.read(path, { variables = "reset" }).inputs
  math.randomseed(8)
  for run = 1, RUNS do
    runs[run] = lists.map(inputs, function(input)
      local shape = lists.map(input.shape, function(dim)
        return type(dim) == "number" and dim or run == RUNS and 2 or 1
      end)
      return litert.random(shape, input.dtype, input.dtype == "float32" and { -1, 1 } or nil)
    end)
  end
  return runs
end

describe("trained TFLite models #heavy", function()
  if not cases.exists(ROOT) then return pending(ROOT .. " is absent") end
  for _, name in ipairs(cases.list(ROOT, "model.tflite")) do
    it(name .. " gives LiteRT's outputs", function()
      local scratch, runs = shell.new_folder(), seeded_runs(path_of(name))
      finally(function() shell.remove(scratch) end)
      litert.prepare(scratch .. "/case", files.read(path_of(name)), runs)
      litert.answer({ scratch .. "/case" })
      litert.check(scratch .. "/case", runs)
    end)
  end
end)

describe("trained TFLite models", function()
  if not cases.exists(ROOT) then return pending(ROOT .. " is absent") end

  it("know the sine, in float and in int8", function()
    local float, integer =
      tvm.compile(path_of("hello_world_f32")), tvm.compile(path_of("hello_world_int8"))
    local from, to = integer.inputs[1], integer.outputs[1]
    for angle = 0.5, 6, 0.5 do
      assert.is_near(math.sin(angle), float(tvm.nd.array({ { angle } })):item(), 0.05)
      local code = tvm.nd.array({ { angle // from.scale + from.zero_point } }, { dtype = "int8" })
      assert.is_near(math.sin(angle), (integer(code):item() - to.zero_point) * to.scale, 0.15)
    end
  end)

  it("read a 7 from the command line, with an LSTM in float and in int8", function()
    local sandbox, here = Sandbox.new(), require("lfs").currentdir() .. "/"
    finally(function() sandbox:remove() end)
    for _, name in ipairs({ "mnist_lstm_f32", "mnist_lstm_int8" }) do
      assert.are.equal(0, (sandbox:tvm("run", here .. path_of(name), "-o", "scores.npy",
        "-i", here .. ROOT .. "../samples/digit7.png")))
      local scores = tvm.nd.load(sandbox:path("scores.npy")):totable()[1]
      assert.are.equal(math.max(table.unpack(scores)), scores[7 + 1])
    end
  end)
end)

describe("on an emulated Cortex-M4 #heavy", function()
  local missing = devices.missing_tool("cortex-m4") or not cases.exists(ROOT) and ROOT
  if missing then return pending(missing .. " is absent") end
  for _, name in ipairs({ "micro_speech_int8", "kws_int8", "mnist_lstm_int8" }) do
    it(name .. " gives this machine's bits", function()
      local sandbox, path, options = Sandbox.new(), path_of(name), { variables = "reset" }
      finally(function() sandbox:remove() end)
      local runs, input = seeded_runs(path), model_file.read(path, options).inputs[1]
      options.shapes = { [input.name] = runs[1][1].shape }
      local here = tvm.compile(path, options)
      options.target = devices.all["cortex-m4"].target
      local there = tvm.compile(path, options)
      for run = 1, RUNS - 1 do
        assert.are.same(here(runs[run][1]):totable(),
          devices.run("cortex-m4", sandbox, there, runs[run])[1]:totable())
      end
    end)
  end
end)
