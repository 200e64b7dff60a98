-- A Lua function of graph values, as a source that tvm.compile takes in place of a file.

local Demands = require("tvm.frontend.common.demands")
local broadcasting = require("tvm.frontend.common.broadcasting")
local errors = require("tvm.runtime.errors")
local inputs = require("tvm.frontend.common.inputs")
local make = require("tvm.relay.make")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local trace = require("tvm.jit.trace")

local INPUT = { name = "string", shape = "table", dtype = "string" }

local function declare(given)
  if not given then
    errors.raise("tvm.compile: a function needs `inputs`, a list of { name, shape, dtype }")
  elseif #given == 0 and next(given) then
    errors.raise("tvm.compile: `inputs` must be a list, in the order of the function's parameters")
  end
  local declared = {}
  for position, entry in ipairs(given) do
    local input = options.check(("tvm.compile: input %d"):format(position), entry, INPUT)
    if not input.shape then errors.raise("tvm.compile: input %d needs a shape", position) end
    declared[position] = {
      name = input.name or ("input%d"):format(position - 1),
      shape = native.list(shapes.slice(input.shape, 1)),
      dtype = input.dtype or "float32",
    }
  end
  return declared
end

---@return string[] names
---@return table<string, tvm.Value> values
local function name_results(results)
  local names, values = {}, {}
  if results.n == 1 and type(results[1]) == "table" then results = results[1] end
  for position = 1, results.n or #results do
    names[position] = ("output%d"):format(position - 1)
    values[names[position]] = results[position]
  end
  if #names == 0 and not results.n then
    for name, value in pairs(results) do names[#names + 1], values[name] = name, value end
    table.sort(names)
  end
  if #names == 0 then errors.raise("tvm.compile: the function returns nothing") end
  for _, name in ipairs(names) do
    values[name] = make.lifted(values[name])
    if select(2, native.type_of(values[name])) ~= "GraphValue" then
      errors.raise("tvm.compile: the function must return graph values, but '%s' is %s", name,
        errors.describe(values[name]))
    end
  end
  return names, values
end

---It calls the function once.
---@param func function
---@param given tvm.CompileOptions
---@return tvm.Source
return function(func, given)
  local model = { inputs = declare(given.inputs), initializers = {} }
  local scope, args = inputs.bind(model, given, Demands.new()), {}
  for position, input in ipairs(model.inputs) do args[position] = scope.values[input.name] end
  local with_checks, _ <close> = broadcasting.watch_imports()
  local names, values = name_results(table.pack(trace.within(func, table.unpack(args))))
  local source = { inputs = inputs.describe(model, given), outputs = {} }
  for position, name in ipairs(names) do source.outputs[position] = { name = name } end
  function source.import(_, wanted)
    local results = {}
    wanted = wanted or names
    for position, name in ipairs(wanted) do
      results[position] = values[name] or errors.raise(
        "the function returns no '%s'; it returns: %s", name, table.concat(names, ", "))
    end
    local main = relay.func(scope.variables, relay.tuple(results), { output_names = wanted })
    return relay.module({ main = with_checks(main) }), {}
  end
  return source
end
