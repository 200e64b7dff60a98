-- The TensorFlow Lite models in the folder `tflite` beside the ONNX ones, on random inputs.

local folders = require("bench.folders")
local lists = require("tvm.runtime.lists")
local outputs = require("bench.outputs")
local peers = require("bench.peers")
local turns = require("bench.turns")
local tvm = require("tvm")

local INTEGER_MODELS = { "int8$", "hybrid$", "dynamic_range$" }
-- XNNPACK rounds otherwise than the reference kernels, whose bits the specs hold us to.
local MEAN_GAP_OF_INTEGERS = 0.1

local suite = {
  title = "TensorFlow Lite models",
  peer = "LiteRT",
  is_charted = true,
  means = {
    { name = "all", patterns = { "" } },
    { name = "float", patterns = { "f32$", "fp16$", "^basic_pitch$" } },
    { name = "integer", patterns = INTEGER_MODELS },
  },
}

local function random_input(declared)
  local shape = lists.map(declared.shape, function(dim)
    return type(dim) == "number" and dim or 1
  end)
  local ranges = { int8 = { -128, 127 }, uint8 = { 0, 255 } }
  local low, high = table.unpack(ranges[declared.dtype] or { -1, 1 })
  return tvm.nd.random(shape, { seed = 1, low = low, high = high }):astype(declared.dtype)
end

local function has_integer_weights(path)
  for _, weight in ipairs(require("tvm.frontend.tflite").read(path, {}).initializers) do
    if weight.data and weight.data.dtype:find("int8") then return true end
  end
  return false
end

---Near ties may put detections in another order, so the elements are sorted.
local function check_roughly(name, ours, theirs)
  local found, gaps, largest = outputs.elements(ours), 0, 0
  table.sort(found)
  table.sort(theirs)
  for position, wanted in ipairs(theirs) do
    gaps, largest = gaps + math.abs(found[position] - wanted), math.max(largest, math.abs(wanted))
  end
  if gaps > MEAN_GAP_OF_INTEGERS * largest * #theirs then
    error(("'%s' is off by %g on average"):format(name, gaps / #theirs), 0)
  end
end

local function copy(session, role, tensors)
  for name, tensor in pairs(tensors) do
    session:copy(role, name, tensor:data(), #tensor:tobytes())
  end
end

local function prepare(settings, path)
  local model, inputs = tvm.compile(path), {}
  local check = has_integer_weights(path) and check_roughly or outputs.check
  for _, declared in ipairs(model.inputs) do inputs[declared.name] = random_input(declared) end
  return function(threads)
    local session <close> = peers.module("litert").load(path, threads)
    model:reset()
    local out, theirs = model:run(inputs), model:new_outputs(inputs)
    copy(session, "input", inputs)
    session:run(1)
    copy(session, "output", theirs)
    for name, tensor in pairs(out) do check(name, tensor, outputs.elements(theirs[name])) end
    return turns.measure(settings, function(repeats)
      for _ = 1, repeats do model:run(inputs, out) end
    end, function(repeats) session:run(repeats) end)
  end
end

---@param settings bench.Settings
---@return bench.Case[]
---@return string? note
function suite.cases(settings)
  local models, note = folders.stored(settings.models .. "/../tflite", "model.tflite")
  return lists.map(models, function(model)
    return { name = model.name, prepare = function() return prepare(settings, model.locate()) end }
  end), note
end

return suite
