-- The table of operators. An operator is one definition: its attributes, a check of its inputs,
-- and a reference compute. `tvm.topi.<name>` and `tvm.relay.<name>` both derive from it.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local options = require("tvm.runtime.options")
local tables = require("tvm.tables")
local tir = require("tvm.tir")

local operator = {}

---@alias tvm.Dim integer|tvm.Expr

---@class tvm.Attribute
---@field default? any
---@field required? boolean
---@field words? string[] The values that it may have.
---@field parse? fun(value: any, key: string): any Checks a given value, and makes it canonical.

---@class tvm.OperatorDefinition
---@field name? string Filled in by `operator.define`.
---@field attrs? table<string, any> For each key a default, or a `tvm.Attribute`.
---@field variadic? boolean Whether check and compute take their inputs as one list.
---@field impure? boolean Each call gives a new value, so it is never folded or merged.
---@field check? function Takes the inputs and then the attributes; raises if they do not fit.
---@field compute? function Takes the same, and returns one te tensor or several.
---@field gradient? function|false Of `(dy, inputs..., attrs, y)` in a graph, gives each input's
---gradient. By default that is derived from the compute; with false, none passes.
---@field expand? function Of a composite operator: see `tvm.topi.composite`.
---@field inputs_in_layout? integer How many of the first inputs follow `layout`; 1 by default.
---@field optional_inputs? integer How many of the last inputs may be left out.
---@field number_dtypes? table<integer, string> By position, the dtype of a number given as that
---input, in place of the other inputs'.
---@field trim? fun(attrs: table): table For a size that depends on data: the last
---result is an integer, and in a graph each other is cut to that length on the axis listed for it.

---@class tvm.OperatorRequirement
---@field condition tvm.Expr
---@field message string

local Attribute = {}

---Describe an attribute that needs more than a default value.
---@param fields tvm.Attribute
---@return tvm.Attribute
function operator.attribute(fields)
  options.argument("attribute", "its fields", fields, "table")
  return setmetatable(tables.with(fields), Attribute)
end

operator.optional = operator.attribute({})
operator.required = operator.attribute({ required = true })

---An attribute that is one of some words, the first by default.
---@param ... string
---@return tvm.Attribute
function operator.one_of(...)
  local words = { ... }
  local function parse(value, key)
    for _, word in ipairs(words) do
      if value == word then return value end
    end
    errors.raise("%s is '%s'; choose one of: %s", key, tostring(value), table.concat(words, ", "))
  end
  return operator.attribute({ default = words[1], words = words, parse = parse })
end

---@type table<string, tvm.OperatorDefinition>
local definitions = {}

-- What the operator being applied has required so far.
---@type tvm.OperatorRequirement[]?
local requirements

local function suggestion(word, map)
  local nearest = errors.nearest(word, lists.sorted_keys(map))
  return nearest and ("; did you mean '%s'?"):format(nearest)
end

local function is_librarys(info)
  local library = debug.getinfo(1, "S").source:match("^(.*)topi[/\\]operator%.lua$")
  return library ~= nil and info.source:sub(1, #library) == library
end

---A module of the library that an error has cut short, as Ctrl-C or a lack of memory may, runs
---again from its start when it is next needed.
local function is_loading_again(old)
  for level = 1, math.maxinteger do
    local info = debug.getinfo(level, "S")
    if not info or info.what == "main" then
      return info and is_librarys(info) and is_librarys(debug.getinfo(old.compute, "S"))
    end
  end
end

---Define an operator, which `relay` then has under that name.
---@param name string
---@param definition tvm.OperatorDefinition
---@return tvm.OperatorDefinition
function operator.define(name, definition)
  options.argument("operator", "the name", name, "string")
  options.argument(name, "the definition", definition, "table")
  if definitions[name] and not is_loading_again(definitions[name]) then
    errors.raise("operator '%s' is already defined", name)
  end
  if type(definition.compute) ~= "function" then
    errors.raise("operator '%s' needs a compute function", name)
  end
  definition.name = name
  definition.attrs = definition.attrs or {}
  definitions[name] = definition
  return definition
end

---An operator's definition.
---@param name string
---@return tvm.OperatorDefinition
function operator.get(name)
  if not definitions[name] then
    errors.raise("there is no operator '%s'%s", tostring(name), suggestion(name, definitions) or "")
  end
  return definitions[name]
end

---The dtype that a number takes as one of an operator's inputs, if that input has its own.
---@param name string
---@param position integer
---@return string?
function operator.number_dtype(name, position)
  local own = definitions[name] and definitions[name].number_dtypes
  return own and own[position]
end

---The names of all operators.
---@return string[] names Sorted.
function operator.names() return lists.sorted_keys(definitions) end

-- A whole float stands for an integer, except where the default shows that a real is meant.
local function plain_value(value, key, default)
  if default ~= nil and type(default) ~= "number" and type(value) ~= type(default) then
    errors.raise("%s must be a %s, not a %s", key, type(default), type(value))
  end
  if math.type(default) == "float" and type(value) ~= "number" then
    errors.raise("%s must be a number, not a %s", key, type(value))
  end
  if math.type(default) == "integer" and type(value) == "number" then
    return math.tointeger(value) or errors.raise("%s must be an integer, not %s", key, value)
  end
  return value
end

local function attribute_value(declared, key, given)
  if getmetatable(declared) ~= Attribute then
    if given == nil then return declared end
    return plain_value(given, key, declared)
  end
  if given == nil then
    if declared.required then errors.raise("attribute '%s' is required", key) end
    return declared.default
  end
  if declared.parse then return declared.parse(given, key) end
  return given
end

local function normalize(definition, given)
  if type(given) ~= "table" then
    errors.raise("the attributes must be a table, not %s", errors.describe(given))
  end
  for key in pairs(given) do
    if definition.attrs[key] == nil then
      local known = table.concat(lists.sorted_keys(definition.attrs), ", ")
      errors.raise("unknown attribute '%s'%s", tostring(key), suggestion(key, definition.attrs)
        or known == "" and "; it takes none" or "; choose from: " .. known)
    end
  end
  local attrs = {}
  for key, declared in pairs(definition.attrs) do
    attrs[key] = attribute_value(declared, key, given[key])
  end
  return attrs
end

local function result_or_raise(name, ok, result)
  if not ok then errors.raise("%s: %s", name, errors.message(result)) end
  return result
end

---Fill in the defaults, and refuse unknown keys.
---@param name string
---@param attrs? table
---@return table
function operator.normalize_attrs(name, attrs)
  return result_or_raise(name, pcall(normalize, operator.get(name), attrs or {}))
end

---Within a check or compute, state a condition on dimensions. One that is provably false is an
---error now, and one that cannot be decided is left for the caller to check on entry.
---@param condition boolean|tvm.Expr
---@param message string What is wrong if the condition fails.
function operator.require(condition, message)
  if arith.prove(condition) then return end
  if arith.prove(tir.logical_not(condition)) then errors.raise("%s", message) end
  assert(requirements, "operator.require belongs in an operator's check or compute")
  ---@cast condition tvm.Expr
  requirements[#requirements + 1] = { condition = condition, message = message }
end

---@return integer named How many inputs the definition has parameters for.
local function check_input_count(definition, count)
  local signature = debug.getinfo(definition.expand or definition.compute, "u")
  if definition.variadic or signature.isvararg then
    if count == 0 then errors.raise("needs at least one input") end
    return definition.variadic and 1 or count
  end
  local most = signature.nparams - (next(definition.attrs) and 1 or 0)
  if definition.expand then most = most - 1 end
  local fewest = most - (definition.optional_inputs or 0)
  if count < fewest or count > most then
    local range = fewest < most and fewest .. " to " .. most or most
    errors.raise("takes %s input%s, not %d", range, most == 1 and "" or "s", count)
  end
  return most
end

local function run(definition, inputs, given, compute)
  local last = check_input_count(definition, #inputs) + 1
  local args = definition.variadic and { inputs } or table.move(inputs, 1, #inputs, 1, {})
  args[last] = normalize(definition, given)
  if definition.check then definition.check(table.unpack(args, 1, last)) end
  local results = { compute(table.unpack(args, 1, last)) }
  return #results > 1 and results or results[1]
end

---Check the inputs, then compute.
---@param name string
---@param inputs tvm.TeTensor[]
---@param attrs? table
---@param compute? function In place of the definition's.
---@return tvm.TeTensor|tvm.TeTensor[] output A list if there are several; see `operator.results`.
---@return tvm.OperatorRequirement[] requirements Conditions that could not be proved.
function operator.apply(name, inputs, attrs, compute)
  local definition = operator.get(name)
  options.argument(name, "the inputs", inputs, "table")
  local outer, own = requirements, {}
  requirements = own
  local ok, result = pcall(run, definition, inputs, attrs or {}, compute or definition.compute)
  requirements = outer
  if outer then table.move(own, 1, #own, #outer + 1, outer) end
  return result_or_raise(name, ok, result), own
end

---What `operator.apply` gave, as a list even if it is one tensor.
---@param output tvm.TeTensor|tvm.TeTensor[]
---@return tvm.TeTensor[]
function operator.results(output) return type(output) == "table" and output or { output } end

return operator
