-- The ONNX importer: a file becomes a relay module and its weights.

local Demands = require("tvm.frontend.onnx.demands")
local broadcasting = require("tvm.frontend.onnx.broadcasting")
local dataflow = require("tvm.relay.graph").dataflow
local errors = require("tvm.runtime.errors")
local graph = require("tvm.frontend.onnx.graph")
local inputs = require("tvm.frontend.onnx.inputs")
local model_file = require("tvm.frontend.onnx.model_file")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local translations = require("tvm.frontend.onnx.translations")

local onnx = {}

local OPTIONS = { shapes = "table", constants = "table", outputs = "table", operators = "table" }

---The file, in which each node that the user translates has that function as `supplied`.
local function read_supplied(path, operators)
  for name, supplied in pairs(operators or {}) do
    if type(name) ~= "string" or type(supplied) ~= "function" then
      errors.raise("operators: '%s' must be a function of graph values, not %s", tostring(name),
        errors.describe(supplied))
    end
  end
  local model = model_file.read(path)
  for _, node in ipairs(operators and model_file.all_nodes(model) or {}) do
    node.supplied = operators[node.op]
  end
  return model
end

local function has_only_other_domains(model)
  for _, node in ipairs(model.nodes) do
    if not node.op:find("::") then return false end
  end
  return #model.nodes > 0
end

---Read a file, and raise unless all of it can be imported.
---@param path string
---@param operators? table<string, function>
---@return tvm.OnnxModel
function onnx.read(path, operators)
  local model, lines = read_supplied(path, operators), {}
  for position, entry in ipairs(translations.unsupported(model)) do
    lines[position] = "\n  " .. translations.describe_unsupported(entry)
  end
  if #lines > 0 then
    errors.raise("%s needs what is not supported:%s", path, table.concat(lines))
  end
  if not model.opset and not has_only_other_domains(model) then
    errors.raise("%s is incomplete: it names no ONNX opset", path)
  end
  if #model.outputs == 0 then errors.raise("%s has no outputs", path) end
  return model
end

---@class tvm.OnnxOptions
---@field shapes? table<string, tvm.Dim[]> Fixes what the file leaves open, by input name.
---@field constants? table<string, tvm.NDArray|table|number|boolean> Binds inputs now.
---@field outputs? string[] The tensors to return, of any in the graph.
---@field operators? table<string, function> Translations, by "domain::Name" or "Name".

local function translate(model, given, names, demands)
  local scope = inputs.bind(model, given, demands)
  local context = { opset = model.opset, demands = demands }
  local results = graph.translate(model, scope.values, names, context)
  local body = #results == 1 and results[1] or relay.tuple(results)
  local main = relay.func(scope.variables, body, { output_names = names })
  if next(demands.assumed) then
    if broadcasting.stretch_unchecked(demands, model, dataflow(main).outputs, model.nodes) then
      return translate(model, given, names, demands)
    end
    main = broadcasting.with_all_checks(main, model, scope.values)
  end
  return relay.module({ main = main }), scope.params
end

---A file that has been read, and can be imported for any facts about its inputs.
---@class tvm.Source
---@field inputs tvm.Param[]
---@field outputs tvm.Param[] As declared, which may be wrong.
---@field import fun(facts: tvm.Fact[], outputs: string[]?, dropped: table?): tvm.Module?, ...
---A module that makes no `dropped` tvm.Assumption, its weights, and the set of those that it makes;
---or nil, what else it must know, and the message that says so.

---@param path string
---@param given? tvm.OnnxOptions
---@return tvm.Source
function onnx.open(path, given)
  given = options.check("from_onnx", given, OPTIONS)
  local model = onnx.read(path, given.operators)
  local source = { inputs = inputs.describe(model, given), outputs = native.list({}) }
  local names, declared = {}, {}
  for position, output in ipairs(model.outputs) do
    names[position], declared[output.name] = output.name, output
  end
  names = given.outputs or names
  for position, name in ipairs(names) do
    source.outputs[position] = inputs.as_param(declared[name] or { name = name })
  end
  function source.import(facts, wanted, dropped)
    local demands = Demands.new(facts)
    demands.dropped = dropped or {}
    local ok, module, params = pcall(translate, model, given, wanted or names, demands)
    if next(demands.assumed) then demands.assumes.broadcast = true end
    if ok then return module, params, demands.assumes end
    if #demands.asked == 0 then error(module, 0) end
    return nil, demands.asked, errors.message(module)
  end
  return source
end

---Import a model. The variables of `main` are the inputs, then the weights that `params` binds.
---@param path string
---@param given? tvm.OnnxOptions
---@return tvm.Module mod
---@return table<string, tvm.NDArray> params
function onnx.from_onnx(path, given)
  local module, params, complaint = onnx.open(path, given).import({})
  if not module then errors.raise("%s", complaint) end
  return module --[[@as tvm.Module]], params
end

---@class tvm.OnnxDescription
---@field opset? integer
---@field ir_version? integer
---@field producer string
---@field inputs tvm.OnnxValueInfo[]
---@field outputs tvm.OnnxValueInfo[] As declared, which may be wrong.
---@field nodes tvm.OnnxNode[] Of the outermost graph.
---@field node_count integer
---@field operators { name: string, count: integer }[] The most frequent first.
---@field parameter_count integer
---@field parameter_bytes integer
---@field unsupported string[] A line for each operator, attribute or tensor that stops an import.

local function count_operators(nodes)
  local operators, by_name = {}, {}
  for _, node in ipairs(nodes) do
    if not by_name[node.op] then
      by_name[node.op] = { name = node.op, count = 0 }
      operators[#operators + 1] = by_name[node.op]
    end
    by_name[node.op].count = by_name[node.op].count + 1
  end
  table.sort(operators, function(a, b)
    if a.count ~= b.count then return a.count > b.count end
    return a.name < b.name
  end)
  return operators
end

---What a model holds. It works for a model that cannot be imported, too.
---@param path string
---@param operators? table<string, function>
---@return tvm.OnnxDescription
function onnx.describe(path, operators)
  local model = read_supplied(path, operators)
  local unsupported, count, bytes = {}, 0, 0
  for position, entry in ipairs(translations.unsupported(model)) do
    unsupported[position] = translations.describe_unsupported(entry)
  end
  for _, tensor in ipairs(model.initializers) do
    if tensor.data then
      local elements = shapes.product(tensor.data.shape) --[[@as integer]]
      local bits = tonumber(tensor.data.dtype:match("%d+")) or 8
      count, bytes = count + elements, bytes + elements * bits // 8
    else
      unsupported[#unsupported + 1] = ("initializer '%s': %s"):format(tensor.name, tensor.problem)
    end
  end
  local nodes = model_file.all_nodes(model)
  return {
    opset = model.opset,
    ir_version = model.ir_version,
    producer = model.producer,
    inputs = model.inputs,
    outputs = model.outputs,
    nodes = model.nodes,
    node_count = #nodes,
    operators = count_operators(nodes),
    parameter_count = count,
    parameter_bytes = bytes,
    unsupported = unsupported,
  }
end

return onnx
