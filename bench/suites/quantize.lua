-- What the option `quantize` gains over the same model in float.

local folders = require("bench.folders")
local onnx = require("tvm.frontend.onnx")
local turns = require("bench.turns")
local tvm = require("tvm")

local MOST_ERROR = 0.05

local suite = { title = "Quantising a float model", peer = "In float" }

---@param weights? string Otherwise the data is quantised too.
local function compare(settings, source, given, inputs, weights)
  local float = tvm.compile(source, given)
  given.quantize = { samples = { inputs }, weights = weights, timing = false }
  local model = tvm.compile(source, given)
  local report = model.quantization
  assert(report:count() > 0 and report.error <= MOST_ERROR, tostring(report))
  local ours, peer = turns.runs_of(model, inputs), turns.runs_of(float, inputs)
  return function() return turns.measure(settings, ours, peer) end
end

local function model_case(settings, source, weights)
  return {
    name = ("%s, %s"):format(source.name, weights and weights .. " weights" or "int8"),
    prepare = function()
      local path, inputs = source.locate(), {}
      for position, declared in ipairs(onnx.describe(path).inputs) do
        inputs[declared.name] = source.read_input(position, declared)
      end
      return compare(settings, path, {}, inputs, weights)
    end,
  }
end

local function product_case(settings, size, weights)
  return {
    name = ("a %d x %d matrix by a vector, %s weights"):format(size, size, weights),
    prepare = function()
      local matrix = tvm.nd.random({ size, size }, { seed = 1, low = -1 })
      return compare(settings, function(x) return tvm.relay.nn.dense(x, matrix) end,
        { inputs = { { name = "x", shape = { 1, size } } } },
        { x = tvm.nd.random({ 1, size }, { seed = 2 }) }, weights)
    end,
  }
end

---@param settings bench.Settings
---@return bench.Case[]
---@return string? note
function suite.cases(settings)
  local cases, stored, note = {}, folders.stored(settings.models)
  local computing = folders.resnets()
  local reading = { folders.network("distilgpt2", 128), folders.network("vgg19") }
  table.insert(computing, folders.network("minilm", 128))
  for _, model in ipairs(stored) do
    if model.name == "ultraface_rfb320" then table.insert(computing, model) end
    if model.name == "mlagents_crawler" then table.insert(reading, model) end
  end
  for _, model in ipairs(computing) do cases[#cases + 1] = model_case(settings, model) end
  for _, weights in ipairs({ "float16", "int8" }) do
    for _, size in ipairs({ 512, 4096 }) do
      cases[#cases + 1] = product_case(settings, size, weights)
    end
    for _, model in ipairs(reading) do cases[#cases + 1] = model_case(settings, model, weights) end
  end
  return cases, note
end

return suite
