-- Making patterns. A pattern is a graph of its own: one that is used twice must match one value.

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local matcher = require("tvm.relay.dataflow_pattern.matcher")
local operator = require("tvm.topi.operator")
local tests = require("tvm.relay.dataflow_pattern.tests")

---@class tvm.DataflowPattern
---@field kind "any"|"op"|"call"|"tuple"|"item"|"either"|"where"|"dominator"
---@field parts tvm.DataflowPattern[]
---@field test? fun(value: tvm.Value, found: tvm.Found): any
---@field name? string Of an operator.
---@field partition fun(self: tvm.DataflowPattern, root: any, given?: table): any
---Move each match into a function, as `dataflow_pattern.partition` does.
---@field has_attr fun(self: tvm.DataflowPattern, attrs: table): tvm.DataflowPattern
---This pattern, for a call that has these attributes.
---@field has_dtype fun(self: tvm.DataflowPattern, dtype: string): tvm.DataflowPattern
---This pattern, for a value of that dtype.
---@field has_shape fun(self: tvm.DataflowPattern, shape: table): tvm.DataflowPattern
---This pattern, for a value of that shape, in which false is any extent.
---@field has_type fun(self: tvm.DataflowPattern, type: tvm.Node): tvm.DataflowPattern
---This pattern, for a value of that type.
---@field index? integer Of an item.
---@operator call(...): tvm.DataflowPattern
---@operator add(tvm.DataflowPattern|number): tvm.DataflowPattern
---@operator sub(tvm.DataflowPattern|number): tvm.DataflowPattern
---@operator mul(tvm.DataflowPattern|number): tvm.DataflowPattern
---@operator div(tvm.DataflowPattern|number): tvm.DataflowPattern
---@operator pow(tvm.DataflowPattern|number): tvm.DataflowPattern
---@operator unm: tvm.DataflowPattern
---@operator bor(tvm.DataflowPattern): tvm.DataflowPattern
local Pattern = {}
Pattern.__index = Pattern

local patterns = { Pattern = Pattern }

---@return tvm.DataflowPattern
local function new(kind, parts, fields)
  fields = fields or {}
  fields.kind, fields.parts = kind, parts
  return setmetatable(fields, Pattern)
end

---A number stands for a constant that has it in every element.
---@param caller string
---@param given any
---@return tvm.DataflowPattern
function patterns.checked(caller, given)
  if type(given) == "number" then return patterns.is_constant(given) end
  if getmetatable(given) ~= Pattern then
    local hint = ir.kind(given) and "; is_expr(value) matches a graph value" or ""
    errors.raise("%s: expected a pattern, got %s%s", caller, errors.describe(given), hint)
  end
  return given
end

local function all_checked(caller, ...)
  local parts = {}
  for position = 1, select("#", ...) do
    parts[position] = patterns.checked(caller, (select(position, ...)))
  end
  return parts
end

---Matches any value.
---@return tvm.DataflowPattern
function patterns.wildcard() return new("any", {}) end

---Matches a variable, of any name by default.
---@param name? string
---@return tvm.DataflowPattern
function patterns.is_var(name) return new("any", {}, { test = tests.variable(name) }) end

patterns.is_input = patterns.is_var

---A constant, or what is computed from constants alone.
---@param number? number What all its elements must be.
---@return tvm.DataflowPattern
function patterns.is_constant(number) return new("any", {}, { test = tests.constant(number) }) end

---Matches what is structurally equal to a value.
---@param value tvm.Value
---@return tvm.DataflowPattern
function patterns.is_expr(value) return new("any", {}, { test = tests.equal_to(value) }) end

---Matches a call of an operator. Call the result with patterns for the arguments.
---@param name string
---@return tvm.DataflowPattern
function patterns.is_op(name)
  if operator.get(name).expand then
    errors.raise("is_op: a graph holds '%s' only as the operators that it is made of; print a "
      .. "call of it, and match those", name)
  end
  return new("op", {}, { name = name })
end

---Matches a tuple whose fields match these.
---@param fields tvm.DataflowPattern[]
---@return tvm.DataflowPattern
function patterns.is_tuple(fields)
  if type(fields) ~= "table" or getmetatable(fields) == Pattern then
    errors.raise("is_tuple: expected a list of patterns, as in { a, b }")
  end
  return new("tuple", all_checked("is_tuple", table.unpack(fields)))
end

---Matches one of an operator's several results.
---@param tuple tvm.DataflowPattern
---@param index? integer From 0; any by default.
---@return tvm.DataflowPattern
function patterns.is_tuple_get_item(tuple, index)
  if index ~= nil and (math.type(index) ~= "integer" or index < 0) then
    errors.raise("is_tuple_get_item: expected an index from 0, got %s", errors.describe(index))
  end
  return new("item", all_checked("is_tuple_get_item", tuple), { index = index })
end

---`child`, if all uses of a `parent` lead to it, and only through values that match `path`.
---@param parent tvm.DataflowPattern
---@param path tvm.DataflowPattern
---@param child tvm.DataflowPattern
---@return tvm.DataflowPattern
function patterns.dominates(parent, path, child)
  return new("dominator", all_checked("dominates", parent, path, child))
end

---`dominates`, with this pattern as the child.
---@param parent tvm.DataflowPattern
---@param path? tvm.DataflowPattern Anything by default.
---@return tvm.DataflowPattern
function Pattern:dominates(parent, path)
  return patterns.dominates(parent, path or patterns.wildcard(), self)
end

---This pattern, where a function agrees. That sees what the pattern's own parts have matched.
---@param test fun(value: tvm.Value, found: tvm.Found): any
---@return tvm.DataflowPattern
function Pattern:where(test)
  if type(test) ~= "function" then
    errors.raise("where: expected a function, got %s", errors.describe(test))
  end
  return new("where", { self }, { test = test })
end

---Each is a method, and a function that takes the pattern last, or else any value.
for name, test_for in pairs(tests.properties) do
  Pattern[name] = function(self, wanted) return self:where(test_for(wanted)) end
  patterns[name] = function(wanted, pattern)
    return patterns.checked(name, pattern or patterns.wildcard()):where(test_for(wanted))
  end
end

---`extend(self)`, or else this pattern alone.
---@param extend fun(pattern: tvm.DataflowPattern): tvm.DataflowPattern
---@return tvm.DataflowPattern
function Pattern:optional(extend) return patterns.checked("optional", extend(self)) | self end

---The value that each part of the pattern matches.
---@param value tvm.Value
---@return tvm.Found? found Nil unless it matches.
function Pattern:match(value)
  tests.check_value("match", value)
  return (matcher.match(self, value))
end

function Pattern:__call(...)
  return new("call", lists.join({ self }, all_checked(self.name or "a call's pattern", ...)))
end

function Pattern.__bor(a, b) return new("either", all_checked("|", a, b)) end

function Pattern.__unm(a) return patterns.is_op("negative")(a) end

local EVENTS = { add = "add", sub = "subtract", mul = "multiply", div = "divide", pow = "power" }
for event, op in pairs(EVENTS) do
  Pattern["__" .. event] = function(a, b) return patterns.is_op(op)(a, b) end
end

return patterns
