-- Trained TensorFlow Lite models, from a collection that is kept beside the checkout.

local cases = require("spec.support.onnx_cases")
local files = require("tvm.runtime.files")
local lists = require("tvm.runtime.lists")
local litert = require("spec.support.tflite.litert")
local model_file = require("tvm.frontend.tflite.model_file")
local shell = require("spec.support.shell")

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
