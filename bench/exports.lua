-- Exports of the stored models, and processes that load one, or its source, and run it once.

local files = require("tvm.runtime.files")
local fixed_inputs = require("bench.fixed_inputs")
local folders = require("bench.folders")
local lfs = require("lfs")
local onnx = require("tvm.frontend.onnx")
local outputs = require("bench.outputs")
local peers = require("bench.peers")
local turns = require("bench.turns")
local tvm = require("tvm")

local FOLDER = "build/bench/exports"
local DLPACK_CODES = { int = 0, uint = 1, float = 2 }

local exports = {}

---@class bench.Export
---@field source string
---@field path string
---@field compiled tvm.Model
---@field inputs tvm.Tensors Those of the source, some of which the export may have bound.
---@field own_inputs tvm.Tensors

---With no options, unless the model has no code until its inputs are known.
local function compile(path, inputs)
  local model = tvm.compile(path)
  if not model.specializations then return model end
  return tvm.compile(path, fixed_inputs(inputs))
end

---@return bench.Export
local function make(source)
  local made = { source = source.locate(), inputs = {}, own_inputs = {} }
  for position, declared in ipairs(onnx.describe(made.source).inputs) do
    made.inputs[declared.name] = source.read_input(position, declared)
  end
  made.compiled = compile(made.source, made.inputs)
  made.path = ("%s/%s.so"):format(FOLDER, source.name)
  for _, input in ipairs(made.compiled.inputs) do
    made.own_inputs[input.name] = made.inputs[input.name]
  end
  lfs.mkdir("build/bench")
  lfs.mkdir(FOLDER)
  made.compiled:export(made.path)
  local results = tvm.runtime.load(made.path):run(made.own_inputs)
  for name, tensor in pairs(made.compiled:run(made.own_inputs)) do
    outputs.check(name, results[name], outputs.elements(tensor))
  end
  return made
end

---@type table<string, bench.Export>
local by_name = {}

---@param settings bench.Settings
---@param measure fun(export: bench.Export, threads: integer): bench.Result
---@return bench.Case[]
---@return string? note
function exports.cases(settings, measure)
  local cases, models, note = {}, folders.stored(settings.models)
  for position, source in ipairs(models) do
    local function prepare()
      local refusal = folders.refusal(source.locate())
      if refusal then return nil, refusal end
      by_name[source.name] = by_name[source.name] or make(source)
      return function(threads) return measure(by_name[source.name], threads) end
    end
    cases[position] = { name = source.name, prepare = prepare }
  end
  return cases, note
end

---The command line of bench/peers/first_result.c.
local function words_for(program, path, threads, signature, tensors)
  local words = {}
  local function add(...)
    for _, word in ipairs({ ... }) do words[#words + 1] = tostring(word) end
  end
  add(peers.file(program), path, threads, #signature.outputs)
  for _, output in ipairs(signature.outputs) do add(output.name) end
  for position, input in ipairs(signature.inputs) do
    local tensor, file = tensors[input.name], ("%s/%s.%d.raw"):format(FOLDER, program, position)
    local kind, bits = tensor.dtype:match("(%a+)(%d+)")
    files.write(file, tensor:tobytes())
    add(input.name, file, bits, DLPACK_CODES[kind], tensor.ndim, table.unpack(tensor.shape))
  end
  return words
end

---@param settings bench.Settings
---@param pattern string Captures the wanted figure from what the program prints.
---@return fun(export: bench.Export, threads: integer): bench.Result
function exports.first_result(settings, pattern)
  local function turn_of(words)
    return function(samples)
      samples[#samples + 1] = tonumber(peers.ask(table.unpack(words)):match(pattern))
    end
  end
  return function(export, threads)
    local ours = words_for("first_result", export.path, threads, export.compiled, export.inputs)
    local peer = words_for("first_result_onnxruntime", peers.with_constant_weights(export.source),
      threads, onnx.describe(export.source), export.inputs)
    return turns.alternate(settings.quick and 3 or 9, turn_of(ours), turn_of(peer))
  end
end

return exports
