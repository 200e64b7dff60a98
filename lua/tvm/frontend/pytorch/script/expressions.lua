-- The values of TorchScript's expressions.

local Code = require("tvm.frontend.pytorch.script.code")
local Run = require("tvm.frontend.pytorch.program.run")
local builtins = require("tvm.frontend.pytorch.program.builtins")
local dispatch = require("tvm.frontend.pytorch.program.dispatch")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local modules = require("tvm.frontend.pytorch.script.modules")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local values = require("tvm.frontend.pytorch.program.values")

local expressions = {}

local KINDS = {}

---@param frame tvm.ScriptFrame
---@param expression any
---@return any
function expressions.evaluate(frame, expression)
  if not (expression and KINDS[expression[1]]) then errors.raise("an expression is damaged") end
  return KINDS[expression[1]](frame, expression[2], expression[3])
end

local evaluate = expressions.evaluate

local function evaluate_all(frame, list)
  return lists.map(list, function(item) return evaluate(frame, item) end)
end

function KINDS.constant(_, value) return value end
function KINDS.list(frame, items) return values.list(evaluate_all(frame, items)) end
function KINDS.tuple(frame, items) return values.tuple(evaluate_all(frame, items)) end

function KINDS.dict(frame, entries)
  return builtins["aten::dict"](frame:node("dict"), values.tuple(lists.map(entries, function(entry)
    return KINDS.tuple(frame, entry)
  end)))
end

function KINDS.name(frame, name)
  local value = frame.variables["." .. name]
  if value ~= nil then return value end
  if name == "__torch__" or name == "CONSTANTS" then return { kind = "package", name = name } end
  errors.raise("the code reads '%s', which has no value", name)
end

function KINDS.index(frame, holder, index)
  return builtins["aten::__getitem__"](frame:node("index"), evaluate(frame, holder),
    evaluate(frame, index))
end

---The attribute of a value of each kind, or nil.
local MEMBERS = {}

function MEMBERS.package(frame, package, name)
  if package.name == "CONSTANTS" then return frame.constants[(tonumber(name:sub(2)) or -1) + 1] end
  name = package.name .. "." .. name
  return frame.code:find(name) or { kind = "package", name = name }
end

function MEMBERS.object(frame, object, name)
  local value, class = object.fields["." .. name], object.class
  if value ~= nil then return value end
  if class.methods[name] then
    return { kind = "method", func = class.methods[name], self = object }
  end
  if class.constants[name] then return evaluate(frame, class.constants[name]) end
end

function MEMBERS.class(frame, class, name)
  if name == "__new__" then return { kind = "new", class = class } end
  local member = class.base == "Enum" and class.constants[name]
  return member and { kind = "enum", class = class, value = evaluate(frame, member) }
    or class.methods[name]
end

function MEMBERS.tensor(_, tensor, name)
  return { kind = "operator", name = name, self = tensor }
end

function MEMBERS.enum(_, member, name) return name == "value" and member.value or nil end

function MEMBERS.tuple(_, tuple, name)
  for position, own in ipairs(tuple.names or {}) do
    if own == name then return tuple.items[position] end
  end
end

local function member_of(frame, owner, name)
  local find, member = MEMBERS[values.kind(owner)], nil
  if find then member = find(frame, owner, name) end
  if member ~= nil then return member end
  errors.raise("the attribute '%s' of this %s is not supported", name, values.kind(owner))
end

function KINDS.field(frame, owner, name) return member_of(frame, evaluate(frame, owner), name) end

local SCALAR_TYPES = { int = "int64", float = "float64", bool = "bool" }

local CONVERSIONS = { int64 = "aten::Int", float64 = "aten::Float", bool = "aten::Bool" }

local function convert(frame, value, dtype)
  local node = frame:node("item")
  if values.kind(value) == "tensor" then
    return dispatch.call(node, CONVERSIONS[dtype] or "aten::ScalarImplicit", { value }, {})
  end
  if type(value) == "string" then
    value = ({ inf = math.huge, ["-inf"] = -math.huge, nan = 0 / 0 })[value] or tonumber(value)
  end
  if not dtype then return value end
  return scalars.convert(node, value, dtype)
end

local KINDS_OF_TYPES = {
  Tensor = "tensor",
  NoneType = "None",
  List = "list",
  Tuple = "tuple",
  Dict = "dict",
}

local function is_instance(frame, value, annotation)
  local name, arguments = Code.split_type(annotation)
  local kind = values.kind(value)
  if annotation[1] == "tuple" or name == "Union" or name == "Optional" then
    for _, choice in ipairs(name and arguments or annotation[2]) do
      if is_instance(frame, value, choice) then return true end
    end
    return name == "Optional" and value == values.NONE
  end
  if SCALAR_TYPES[name] then return scalars.dtype(value) == SCALAR_TYPES[name] end
  if name and name:find("^__torch__") then
    local class = frame.code:find(name) or {}
    return kind == "tuple" and value.names == class.fields
      or kind == "object" and value.class == class
  end
  if kind ~= (KINDS_OF_TYPES[name] or name) then return name == "Any" end
  for position, item in ipairs(#arguments > 0 and kind ~= "dict" and values.items(value) or {}) do
    local wanted = arguments[kind == "list" and 1 or position]
    if not (wanted and is_instance(frame, item, wanted)) then return false end
  end
  return true
end

---The functions whose arguments may be types.
local SPECIAL = {
  uninitialized = function() return values.UNINITIALIZED end,
  unchecked_cast = function(frame, _, value) return evaluate(frame, value) end,
  print = function() return values.NONE end,
  str = function(frame, value)
    return builtins["aten::str"](frame:node("str"), evaluate(frame, value))
  end,
  getattr = function(frame, owner, name)
    return member_of(frame, evaluate(frame, owner), values.expect(evaluate(frame, name), "str"))
  end,
  isinstance = function(frame, value, annotation)
    return is_instance(frame, evaluate(frame, value), annotation or {})
  end,
  annotate = function(frame, annotation, expression)
    local name, value = Code.split_type(annotation), evaluate(frame, expression)
    local is_implicit = values.kind(value) == "tensor" and (SCALAR_TYPES[name] or name == "number")
    if is_implicit then return convert(frame, value, SCALAR_TYPES[name]) end
    return value
  end,
}
for name, dtype in pairs(SCALAR_TYPES) do
  SPECIAL[name] = function(frame, value) return convert(frame, evaluate(frame, value), dtype) end
end

local function call_operator(frame, op, args, keywords)
  local node = frame:node(op:match("[^:]*$"))
  local result = Run.at(node.name, dispatch.call, node, op, args, keywords)
  if result == nil then return values.NONE end
  return result
end

local function call_value(frame, callee, args, keywords)
  local kind = values.kind(callee)
  if kind == "function" then return frame:call(callee, args, keywords) end
  if kind == "method" then
    return frame:call(callee.func, lists.join({ callee.self }, args), keywords)
  end
  if kind == "operator" then
    return call_operator(frame, "aten::" .. callee.name, lists.join({ callee.self }, args),
      keywords)
  end
  if kind == "new" then return modules.new_object(callee.class) end
  if kind == "class" and callee.base == "NamedTuple" then
    return values.tuple(args, callee.fields)
  end
  errors.raise("the code calls %s, which the file does not define",
    kind == "package" and callee.name or "a " .. kind)
end

function KINDS.call(frame, callee, arguments)
  local special =
    callee[1] == "name" and frame.variables["." .. callee[2]] == nil and SPECIAL[callee[2]]
  if special then return special(frame, arguments[1], arguments[2]) end
  local op = Code.operator_of(callee)
  local called = not op and evaluate(frame, callee)
  local args, keywords = {}, {}
  for _, argument in ipairs(arguments) do
    if argument[1] == "keyword" then
      keywords[argument[2]] = evaluate(frame, argument[3])
    else
      args[#args + 1] = evaluate(frame, argument)
    end
  end
  if not op then return call_value(frame, called, args, keywords) end
  return call_operator(frame, op, args, keywords)
end

return expressions
