-- Making the language's expressions from Lua. What has no type yet gets one from `relay.module`.
--
--   local n, f = relay.var("n", { type = "int32" }), relay.GlobalVar("count_down")
--   relay.module({ count_down = relay.func({ n }, relay.If(n:eq(0), n, f(n - 1))) })

local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local plugin = require("tvm.plugin")
local scope = require("tvm.relay.scope")
local syntax = require("tvm.relay.language.syntax")
local tables = require("tvm.tables")
local types = require("tvm.relay.language.types")

local terms = {}

local function family_of(x) return select(2, native.type_of(x)) end

---A node that is named after the user's line, for messages.
local function placed(kind, fields)
  fields.name = native.position():match("^(.-): $")
  return syntax.make(kind, fields)
end

---A function that is used twice is one shared node, so its variables are still bound once.
local closures = setmetatable({}, { __mode = "k" })

---@param x any A graph value, a function, a tensor, a float32 or a boolean.
---@return tvm.Value
function terms.value(x)
  if family_of(x) == "GraphValue" then return x end
  local kind = native.type_of(x) or type(x)
  if kind == "Function" then
    closures[x] = closures[x] or placed("Closure", { func = x })
    return closures[x]
  end
  if kind ~= "Tensor" and kind ~= "number" and kind ~= "boolean" then
    errors.raise("expected a graph value or a relay.func, got %s", errors.describe(x))
  end
  return make.const(x)
end

local function checked_var(caller, var)
  if ir.kind(var) == "GraphVar" then return var end
  errors.raise("%s: expected a variable from relay.var, got %s", caller, errors.describe(var))
end

local function checked_name(caller, name)
  if type(name) == "string" then return name end
  errors.raise("%s: expected a name, got %s", caller, errors.describe(name))
end

---Each item through `check`, which also meets a nil among them.
local function checked_list(caller, list, check)
  if type(list) ~= "table" then
    errors.raise("%s: expected a list, got %s", caller, errors.describe(list))
  end
  local checked = {}
  for position = 1, list.n or #list do checked[position] = check(list[position]) end
  return checked
end

local function has_unknown_extent(shape)
  for _, extent in ipairs(type(shape) == "table" and shape or {}) do
    if extent == "?" then return true end
  end
  return false
end

---A variable. With neither a shape nor a type, its type is inferred.
---@param name string
---@param given? { shape: (tvm.Dim|"?")[]?, dtype: string?, type: (tvm.Node|string)? }
---@return tvm.Value
function terms.var(name, given)
  if type(name) ~= "string" then return make.var(name, given --[[@as any]]) end
  if given == nil then return make.var_of_type(name, types.INCOMPLETE) end
  given = options.check("relay.var", given, { shape = "table", dtype = "string", type = "any" })
  if given.type then
    if given.shape or given.dtype then
      errors.raise("relay.var: give '%s' a type, or a shape and a dtype, but not both", name)
    end
    return make.var_of_type(name, types.checked("relay.var", given.type))
  end
  if not has_unknown_extent(given.shape) then return make.var(name, given) end
  return make.var_of_type(name, types.tensor(given.shape, given.dtype))
end

local function are_single(values)
  for _, value in ipairs(values) do
    if family_of(value) ~= "GraphValue" or not types.is_single(value.type) then return false end
  end
  return true
end

---Several values as one, such as the outputs of a function.
---@param fields tvm.Value[]
---@return tvm.Value
function terms.tuple(fields)
  if type(fields) ~= "table" or are_single(fields) then return make.tuple(fields) end
  return syntax.make("Tuple", { fields = lists.map(fields, terms.value) })
end

---A field of a tuple.
---@param tuple tvm.Value
---@param index integer From 0.
---@return tvm.Value
function terms.item(tuple, index)
  if family_of(tuple) ~= "GraphValue" or ir.kind(tuple.type) ~= "IncompleteType" then
    return make.item(tuple, index)
  end
  if math.type(index) ~= "integer" or index < 0 then
    errors.raise("relay.item: the index counts from 0, and cannot be %s", errors.describe(index))
  end
  return syntax.make("Item", { tuple = tuple, index = index })
end

---Whether a function of these needs no inference.
---@param params any[]
---@param body any
---@return boolean
function terms.is_graph(params, body)
  for _, param in ipairs(params) do
    local is_unknown = family_of(param) == "GraphValue" and not make.is_tensor(param)
      and (types.extents(param.type) or not types.is_single(param.type))
    if is_unknown then return false end
  end
  if family_of(body) ~= "GraphValue" then return ir.kind(body) ~= "Function" end
  return types.is_single(body.type) or (make.is_tuple(body) and are_single(make.items(body)))
end

---@class tvm.FunctionOptions
---@field output_names? string[]
---@field result_type? tvm.Node|string
---@field type_params? tvm.Node[]
---@field attrs? table Others, such as `Inline = true`.

local FUNCTION_OPTIONS =
  { output_names = "table", result_type = "any", type_params = "table", attrs = "table" }

---A function of some variables. Where a value is expected, it becomes a closure.
---@param params tvm.Value[] Variables, with distinct names.
---@param body tvm.Value|tvm.Function
---@param given? tvm.FunctionOptions
---@return tvm.Function
function terms.func(params, body, given)
  given = options.check("relay.func", given, FUNCTION_OPTIONS)
  local func
  if type(params) ~= "table"
    or (terms.is_graph(params, body) and not (given.result_type or given.type_params)) then
    func = scope.func(params, body --[[@as tvm.Value]], { output_names = given.output_names })
  else
    for _, param in ipairs(params) do checked_var("relay.func", param) end
    func = ir.make("Function", { params = params, body = terms.value(body), attrs = {
      is_program = true,
      output_names = given.output_names,
      type_params = given.type_params,
      result_type = given.result_type and types.checked("relay.func", given.result_type),
    } })
  end
  if not given.attrs then return func end
  return func:with({ attrs = tables.with(func.attrs, given.attrs) })
end

---A module, with all its types inferred and checked.
---@param functions table<string, tvm.Function> A model is built from the one called `main`.
---@param data_types? table<string, tvm.Node> Each from relay.TypeData.
---@return tvm.Module
function terms.module(functions, data_types)
  options.argument("relay.module", "the types", data_types, "table | nil")
  local module = make.module(functions)
  for name, data in pairs(data_types or {}) do
    if type(name) ~= "string" or ir.kind(data) ~= "TypeData" then
      errors.raise("relay.module: type '%s' must be a named relay.TypeData", tostring(name))
    end
  end
  if not next(data_types or {}) then return graph.with_functions(module, functions) end
  return require("tvm.relay.language.infer_module")(module:with({ types = data_types }))
end

---One of the module's functions, by its name.
---@param symbol string
---@return tvm.Value
function terms.GlobalVar(symbol)
  return placed("GlobalVar", { symbol = checked_name("relay.GlobalVar", symbol) })
end

---A data type's constructor, by its name. Call it, even if it has no fields.
---@param symbol string
---@return tvm.Value
function terms.Constructor(symbol)
  return placed("Constructor", { symbol = checked_name("relay.Constructor", symbol) })
end

---Call a function or a constructor. Also written `callee(...)`.
---@param callee tvm.Value|tvm.Function
---@param args any[]
---@return tvm.Value
function terms.Call(callee, args)
  return placed("Apply",
    { callee = terms.value(callee), args = checked_list("relay.Call", args, terms.value) })
end

---The body, in which a variable has a value.
---@param var tvm.Value
---@param value any A function may mention `var`, to call itself.
---@param body any
---@return tvm.Value
function terms.Let(var, value, body)
  return placed("GraphLet",
    { var = checked_var("relay.Let", var), value = terms.value(value), body = terms.value(body) })
end

---One of two expressions, by a condition that is one bool.
---@return tvm.Value
function terms.If(condition, if_true, if_false)
  if type(condition) == "boolean" then
    errors.raise("relay.If: the condition is Lua's own %s; == and ~= cannot compare graph values, "
      .. "so write a:eq(b) or a:ne(b)", tostring(condition))
  end
  return placed("GraphIf", { condition = terms.value(condition), if_true = terms.value(if_true),
    if_false = terms.value(if_false) })
end

local function checked_pattern(pattern)
  if family_of(pattern) == "Pattern" or ir.kind(pattern) == "GraphVar" then return pattern end
  errors.raise("expected a pattern or a variable, got %s", errors.describe(pattern))
end

---The pattern that fits every value.
---@return tvm.Node
function terms.PatternWildcard() return ir.make("PatternWildcard") end

---A variable is a pattern as it is.
---@param var tvm.Value
---@return tvm.Node
function terms.PatternVar(var) return checked_var("relay.PatternVar", var) end

---The pattern of a tuple whose fields fit these.
---@param patterns tvm.Node[]
---@return tvm.Node
function terms.PatternTuple(patterns)
  return ir.make("PatternTuple",
    { patterns = checked_list("relay.PatternTuple", patterns, checked_pattern) })
end

---The pattern of data from that constructor, whose fields fit these.
---@param constructor string|tvm.Value
---@param patterns? tvm.Node[]
---@return tvm.Node
function terms.PatternConstructor(constructor, patterns)
  return ir.make("PatternConstructor", {
    symbol = ir.kind(constructor) == "Constructor" and constructor.symbol
      or checked_name("relay.PatternConstructor", constructor),
    patterns = checked_list("relay.PatternConstructor", patterns or {}, checked_pattern),
  })
end

---One case of a `Match`.
---@return tvm.Node
function terms.Clause(pattern, body)
  return syntax.clause(checked_pattern(pattern), terms.value(body))
end

---The body of the clause whose pattern fits a value.
---@param value any
---@param clauses tvm.Node[] The first that fits is chosen.
---@param given? { complete: boolean? } If false they need not cover every value.
---@return tvm.Value
function terms.Match(value, clauses, given)
  local is_partial = options.check("relay.Match", given, { complete = "boolean" }).complete == false
  return placed("Match", { value = terms.value(value), clauses = clauses, is_partial = is_partial })
end

---A new reference that holds a value.
---@return tvm.Value
function terms.RefCreate(value) return placed("RefCreate", { value = terms.value(value) }) end

---What a reference holds.
---@return tvm.Value
function terms.RefRead(ref) return placed("RefRead", { ref = terms.value(ref) }) end

---Make a reference hold another value. It gives the empty tuple.
---@return tvm.Value
function terms.RefWrite(ref, value)
  return placed("RefWrite", { ref = terms.value(ref), value = terms.value(value) })
end

local Value, Function = native.class("GraphValue"), native.class("Function")

function Value:__call(...) return terms.Call(self, table.pack(...)) end

Function.__call = Value.__call

local function is_of_language(node)
  local kind = syntax.kind(node)
  if kind == "Function" then return (node.attrs or {}).is_program end
  if kind ~= "Module" then return ir.kind(node.type) == "IncompleteType" end
  for _, func in pairs(node.functions) do
    if is_of_language(func) then return true end
  end
  return node.types ~= nil
end

local function astext(node, given) return require("tvm.relay.text.print")(node, given) end

local function text_of(node)
  return is_of_language(node) and astext(node, { show_meta_data = false })
    or plugin["ir.text"](node)
end

for _, class in ipairs({ Value, Function, native.class("Module") }) do
  class.astext, class.__tostring = astext, text_of
end

return terms
