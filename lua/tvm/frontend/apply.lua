-- tvm.import: a model file as a function of graph values.

local Demands = require("tvm.frontend.common.demands")
local broadcasting = require("tvm.frontend.common.broadcasting")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local file = require("tvm.frontend.common.file")
local graph = require("tvm.frontend.common.graph")
local importers = require("tvm.frontend.importers")
local inputs = require("tvm.frontend.common.inputs")
local make = require("tvm.relay.make")
local mistakes = require("tvm.te.mistakes")
local native = require("tvm.native")
local shapes = require("tvm.topi.shapes")
local sources = require("tvm.frontend.common.sources")
local tables = require("tvm.tables")

local function fits(input, value)
  if not make.is_tensor(value) then return input.is_sequence or input.is_optional end
  local declared = input.shape or value.shape
  for position, dim in ipairs(value.shape) do
    local wanted = declared[position]
    if type(dim) == "number" and type(wanted) == "number" and dim ~= wanted then return false end
  end
  return (input.is_dtype_open or value.dtype == input.dtype) and #declared == #value.shape
end

local function argument_for(path, input, value)
  if value == nil then errors.raise("%s: input '%s' is missing", path, input.name) end
  if select(2, native.type_of(value)) ~= "GraphValue" then
    value = make.const(inputs.constant_tensor(input, value))
  end
  if fits(input, value) then return value end
  errors.raise("%s: input '%s' must be %s %s, not %s", path, input.name, input.dtype,
    input.shape and shapes.text(input.shape) or "of any shape",
    make.is_tensor(value) and value.dtype .. " " .. shapes.text(value.shape) or "a container")
end

local function evaluate(model, arguments, names, demands)
  local context = { model = model, demands = demands, is_applied = true }
  local results, _, kept = model.evaluate(arguments, names, context)
  if #kept == 0 then return results end
  errors.raise("tvm.import: the model keeps '%s' from call to call, which a function of graph "
    .. "values cannot; use tvm.compile", kept[1].input.name)
end

local function translate_nodes(model, arguments, names, demands)
  local results =
    graph.translate(model, tables.with(arguments), names, { model = model, demands = demands })
  if not broadcasting.stretch_unchecked(demands, model, results, {}) then return results end
  return translate_nodes(model, arguments, names, demands)
end

local function translate(model, arguments, names, demands)
  local results = (model.evaluate and evaluate or translate_nodes)(model, arguments, names, demands)
  if broadcasting.note_import(demands, results) then return results end
  demands.dropped.broadcast, demands.assumed = true, {}
  return translate(model, arguments, names, demands)
end

---The weights that the caller trains, as copies, and their types, as inputs.
local function choose_trained(weights, is_trained)
  local tensors, declared = {}, {}
  for name, weight in pairs(weights) do
    if dtypes.is_float(weight.dtype) and is_trained(name, weight.data) then
      tensors[name] = weight.data:copy()
      declared[name] = { name = name, dtype = weight.dtype, shape = weight.shape }
    end
  end
  if not next(tensors) then errors.raise("tvm.import: `trained` chooses none of the weights") end
  return tensors, declared
end

local function with_trained(path, weights, declared, given)
  if type(given) ~= "table" then
    errors.raise("%s: the first argument must be the table of trained weights, not %s", path,
      errors.describe(given))
  end
  local values = {}
  for name, weight in pairs(weights) do
    values[name] = declared[name] and argument_for(path, declared[name], given[name]) or weight
  end
  return values
end

---@class tvm.ApplyOptions: tvm.ImportOptions
---@field trained? fun(name: string, weight: tvm.NDArray): any Chooses among the float weights.

---@param path string
---@param given? tvm.ApplyOptions
---@return fun(...: any): tvm.Value, ... network With `trained`, it takes those weights first.
---@return table<string, tvm.NDArray>? trained
return function(path, given)
  local importer = importers.for_file("tvm.import", path)
  given = sources.check_options("tvm.import", importer, given, { shapes = false,
    trained = "function" }) --[[@as tvm.ApplyOptions]]
  local model, constants = sources.read(importer, path, given), given.constants or {}
  inputs.check_names("constants", constants, model)
  local weights, names = {}, {}
  for _, initializer in ipairs(model.initializers) do
    weights[initializer.name] = make.const(file.data_of(initializer))
  end
  for position, output in ipairs(model.outputs) do names[position] = output.name end
  local function apply(values, ...)
    local count = 0
    for _, input in ipairs(model.inputs) do
      local value = constants[input.name]
      if value == nil then count, value = count + 1, select(count + 1, ...) end
      values[input.name] = argument_for(path, input, value)
    end
    if select("#", ...) > count then
      errors.raise("%s: takes %d inputs, got %d", path, count, select("#", ...))
    end
    local wanted = given.outputs or names
    return table.unpack(mistakes.unwatched(translate, model, values, wanted, Demands.new()))
  end
  if not given.trained then
    return function(...) return apply(with_trained(path, weights, {}, {}), ...) end
  end
  local trained, declared = choose_trained(weights, given.trained)
  return function(own, ...) return apply(with_trained(path, weights, declared, own), ...) end,
    trained
end
