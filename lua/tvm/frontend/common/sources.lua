-- The way from a file of any format to a relay module and its weights.

local Demands = require("tvm.frontend.common.demands")
local broadcasting = require("tvm.frontend.common.broadcasting")
local dataflow = require("tvm.relay.graph").dataflow
local errors = require("tvm.runtime.errors")
local file = require("tvm.frontend.common.file")
local graph = require("tvm.frontend.common.graph")
local inputs = require("tvm.frontend.common.inputs")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local relay = require("tvm.relay")
local support = require("tvm.frontend.common.support")

local sources = {}

local OPTIONS = { shapes = "table", constants = "table", outputs = "table", operators = "table" }

---Check the options that every importer takes, and those of its own.
---@param caller string
---@param importer tvm.Importer
---@param given? table
---@param changes? table<string, string|false> The types of more, or false for one to refuse.
---@return tvm.ImportOptions
function sources.check_options(caller, importer, given, changes)
  local types = {}
  for _, known in ipairs({ OPTIONS, importer.options or {}, changes }) do
    for name, kind in pairs(known) do types[name] = kind or nil end
  end
  return options.check(caller, given, types)
end

---The file, in which each node that the user translates has that function as `supplied`.
---@param importer tvm.Importer
---@param path string
---@param given tvm.ImportOptions
---@return tvm.ModelFile
function sources.read_any(importer, path, given)
  local operators = given.operators or {}
  for name, supplied in pairs(operators) do
    if type(name) ~= "string" or type(supplied) ~= "function" then
      errors.raise("operators: '%s' must be a function of graph values, not %s", tostring(name),
        errors.describe(supplied))
    end
  end
  local model = importer.read(path, given)
  model.importer = importer
  for _, node in ipairs(next(operators) and file.all_nodes(model) or {}) do
    node.supplied = operators[node.op]
  end
  return model
end

---Read a file, and raise unless all of it can be imported.
---@param importer tvm.Importer
---@param path string
---@param given tvm.ImportOptions
---@return tvm.ModelFile
function sources.read(importer, path, given)
  local model, lines = sources.read_any(importer, path, given), {}
  for position, entry in ipairs(support.unsupported(model)) do
    lines[position] = "\n  " .. support.describe_unsupported(entry)
  end
  if #lines > 0 then
    errors.raise("%s needs what is not supported:%s", path, table.concat(lines))
  end
  if importer.check then importer.check(model, path) end
  if #model.outputs == 0 then errors.raise("%s has no outputs", path) end
  return model
end

---@class tvm.ImportOptions
---@field shapes? table<string, tvm.Dim[]> Fixes what the file leaves open, by input name.
---@field constants? table<string, tvm.NDArray|table|number|boolean> Binds inputs now.
---@field outputs? string[] The tensors to return, of any in the graph.
---@field operators? table<string, function> Translations, by "domain::Name" or "Name".

local function evaluate(model, scope, wanted, context)
  local results, names, kept, checked = model.evaluate(scope.values, wanted, context)
  local links = {}
  for _, state in ipairs(kept) do
    links[state.input.name] = state.input.name .. ":next"
    table.insert(scope.variables, state.input)
    table.insert(results, state.output)
    table.insert(names, links[state.input.name])
  end
  local body = #results == 1 and results[1] or relay.tuple(results)
  local main = relay.func(scope.variables, body, { output_names = names })
  if checked[1] then main = broadcasting.with_checks_of(main, checked) end
  return relay.module({ main = main }), scope.params, links
end

local function translate(model, given, names, demands)
  local scope = inputs.bind(model, given, demands)
  local context = { model = model, demands = demands }
  if model.evaluate then return evaluate(model, scope, names, context) end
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
---@field state? table<string, string> What the format itself keeps between runs.
---@field may_find_state? boolean An import may find more.
---@field files? string[] The others that it was read from, by their paths from its folder.
---@field scales? table<string, tvm.Scale> Of its quantised tensors.
---@field import fun(facts: tvm.Fact[], outputs: string[]?, dropped: table?): tvm.Module?, ...
---A module that makes no `dropped` tvm.Assumption, its weights, the set of those that it makes,
---and any state that it has besides `state`; or nil, what else it must know, and a message.

---@param importer tvm.Importer
---@param path string
---@param given tvm.ImportOptions Checked.
---@return tvm.Source
function sources.open(importer, path, given)
  local model = sources.read(importer, path, given)
  local source = { inputs = inputs.describe(model, given), outputs = native.list({}) }
  source.state, source.files, source.scales = model.state, model.files, model.scales
  source.may_find_state = model.evaluate ~= nil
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
    local ok, module, params, links = pcall(translate, model, given, wanted or names, demands)
    if next(demands.assumed) then demands.assumes.broadcast = true end
    if ok then return module, params, demands.assumes, links end
    if #demands.asked == 0 then error(module, 0) end
    return nil, demands.asked, errors.message(module)
  end
  return source
end

---Import a model. The variables of `main` are the inputs, then the weights that `params` binds.
---@param caller string
---@param importer tvm.Importer
---@param path string
---@param given? tvm.ImportOptions
---@return tvm.Module mod
---@return table<string, tvm.NDArray> params
function sources.module(caller, importer, path, given)
  given = sources.check_options(caller, importer, given)
  local module, params, complaint = sources.open(importer, path, given).import({})
  if not module then errors.raise("%s", complaint) end
  return module --[[@as tvm.Module]], params
end

return sources
