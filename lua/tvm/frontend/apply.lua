-- tvm.import: a model file as a function of graph values.

local Demands = require("tvm.frontend.common.demands")
local broadcasting = require("tvm.frontend.common.broadcasting")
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

local function fits(input, value)
  if not make.is_tensor(value) then return input.is_sequence or input.is_optional end
  local declared = input.shape or value.shape
  for position, dim in ipairs(value.shape) do
    local wanted = declared[position]
    if type(dim) == "number" and type(wanted) == "number" and dim ~= wanted then return false end
  end
  return value.dtype == input.dtype and #declared == #value.shape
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

local function translate(model, arguments, names, demands)
  local values = {}
  for name, value in pairs(arguments) do values[name] = value end
  local results = graph.translate(model, values, names, { model = model, demands = demands })
  if not broadcasting.stretch_unchecked(demands, model, results, {}) then return results end
  return translate(model, arguments, names, demands)
end

---@param path string
---@param given? { constants: table?, outputs: string[]?, operators: table<string, function>? }
---@return fun(...: tvm.Value|tvm.NDArray): tvm.Value, ...
return function(path, given)
  local importer = importers.for_file("tvm.import", path)
  given = sources.check_options("tvm.import", importer, given, "shapes")
  local model, constants = sources.read(importer, path, given), given.constants or {}
  inputs.check_names("constants", constants, model)
  local weights, names = {}, {}
  for _, initializer in ipairs(model.initializers) do
    weights[initializer.name] = make.const(file.data_of(initializer))
  end
  for position, output in ipairs(model.outputs) do names[position] = output.name end
  return function(...)
    local values, count = {}, 0
    for name, weight in pairs(weights) do values[name] = weight end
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
end
