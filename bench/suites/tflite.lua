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
-- Below this, the C API is tried too, and the faster way into LiteRT is timed.
local SHORT_SECONDS = 1e-3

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

local function has_integer_weights(file)
  for _, weight in ipairs(file.initializers) do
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

---@return bench.Turn
---@return tvm.Tensors outputs Of its first run.
---@return number seconds
local function through_python(path, threads, inputs)
  local python, folder = peers.file("ai_edge_litert") .. "/bin/python", "build/bench"
  local function turn(samples)
    local line = peers.ask(python, "bench/peers/litert.py", path, tostring(threads), folder)
    for seconds in line:gmatch("%S+") do samples[#samples + 1] = tonumber(seconds) end
  end
  tvm.nd.save(folder .. "/inputs.npz", inputs)
  local samples = {}
  turn(samples)
  return turn, tvm.nd.load(folder .. "/outputs.npz"), math.min(table.unpack(samples))
end

local function prepare(settings, path)
  local model, inputs, file = tvm.compile(path), {}, require("tvm.frontend.tflite").read(path, {})
  local check = has_integer_weights(file) and check_roughly or outputs.check
  for _, declared in ipairs(model.inputs) do inputs[declared.name] = random_input(declared) end
  return function(threads)
    local peer, theirs, seconds = through_python(path, threads, inputs)
    -- The C API refuses variable tensors, and outputs whose shapes a run sets.
    local is_short = seconds < SHORT_SECONDS and not next(file.state or {})
    local session <close> = is_short and peers.module("litert").load(path, threads)
    local function direct(repeats) session:run(repeats) end
    if session then copy(session, "input", inputs) end
    local is_direct = session and turns.least(direct) < seconds
    if is_direct then
      copy(session, "output", theirs)
      peer = turns.of(direct)
    end
    model:reset()
    local out = model:run(inputs)
    for name, tensor in pairs(out) do check(name, tensor, outputs.elements(theirs[name])) end
    local result = turns.alternate(turns.rounds(settings), turns.of(function(repeats)
      for _ = 1, repeats do model:run(inputs, out) end
    end), peer)
    result.remark = is_direct and "through LiteRT's C API" or nil
    return result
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
