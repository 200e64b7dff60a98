-- Reads the expressions of printed loops, exactly as csrc/ir/print/expr.c writes them: nothing is
-- folded or promoted.

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local tir = require("tvm.tir")

local printed_expressions = {}

---@class tvm.PrintedReader
---@field names table<string, any> Each name's node, or the function that makes a shared part.
---@field line integer Of the syntax in hand.
---@field free_role? string While a declaration is read, the role of a name that is new.

local read

local function expect(syntax, tag, what)
  if not syntax or syntax.tag ~= tag then errors.raise("expected %s", what) end
  return syntax
end

printed_expressions.expect = expect

---@param syntax tvm.Syntax?
---@return string
function printed_expressions.text(syntax) return expect(syntax, "String", "a string").value end

local text_of = printed_expressions.text

---@param name string As the text spells it.
---@return string
function printed_expressions.label(name)
  return ((name:match("^`(.*)`$") or name):gsub("\\(.)", "%1"))
end

---Reads what `make_rest` makes while a name stands for a node.
---@param reader tvm.PrintedReader
---@param name string
---@param node any
---@param make_rest fun(): any
---@return any
function printed_expressions.with_name(reader, name, node, make_rest)
  local shadowed = reader.names[name]
  reader.names[name] = node
  local rest = make_rest()
  reader.names[name] = shadowed
  return rest
end

---A name means one variable in all the text, since a shared part may be used in several scopes.
---@param reader tvm.PrintedReader
---@param name string
---@param dtype string
---@param role? string
---@return tvm.Expr
function printed_expressions.var(reader, name, dtype, role)
  local key = ("%s: %s"):format(name, dtype)
  reader.names[key] = reader.names[key]
    or ir.make("Var", { name = printed_expressions.label(name), dtype = dtype, role = role })
  return reader.names[key]
end

---- Constants ----

local NAMED_NUMBERS = { inf = math.huge, nan = math.abs(0 / 0) }

---The value of a number as it is written; nil for other syntax.
local function literal_of(syntax)
  if syntax.tag == "Unary" and syntax.op == "-" then
    local magnitude = literal_of(syntax.operand)
    return magnitude and -magnitude
  end
  if syntax.tag == "Name" then return NAMED_NUMBERS[syntax.name] end
  if syntax.tag ~= "Number" then return nil end
  if syntax.text:find("%D") then return tonumber(syntax.text) end
  -- The upper half of uint64 wraps into its bits, where tonumber would give a float.
  local value = 0
  for digit in syntax.text:gmatch("%d") do value = value * 10 + tonumber(digit) end
  return value
end

---@param syntax tvm.Syntax?
---@return integer
function printed_expressions.integer(syntax)
  local value = syntax and literal_of(syntax)
  if math.type(value) ~= "integer" then errors.raise("expected an integer") end
  return value --[[@as integer]]
end

---A Lua value, where the syntax is not an expression's.
---@param reader tvm.PrintedReader
---@param syntax tvm.Syntax?
---@return any
function printed_expressions.plain_value(reader, syntax)
  if not syntax or syntax.tag == "Nil" then return nil end
  if syntax.tag == "True" or syntax.tag == "False" then return syntax.tag == "True" end
  if syntax.tag == "String" then return syntax.value end
  if syntax.tag ~= "Table" then return literal_of(syntax) or read(reader, syntax) end
  local values = {}
  for i, item in ipairs(syntax.items) do
    local is_named = item.tag == "Named"
    values[is_named and item.name or i] =
      printed_expressions.plain_value(reader, is_named and item.value or item)
  end
  return values
end

---Operands among which a number takes the dtype of the last that is not a number or a condition.
local function read_operands(reader, list)
  local operands, dtype = {}, nil
  for i, syntax in ipairs(list) do
    if not literal_of(syntax) then
      operands[i] = read(reader, syntax)
      local is_number = tir.is_expr(operands[i]) and not operands[i].dtype:find("^bool")
      if is_number and not tir.constant_value(operands[i]) then dtype = operands[i].dtype end
    end
  end
  for i, syntax in ipairs(list) do operands[i] = operands[i] or read(reader, syntax, dtype) end
  return operands
end

---@param reader tvm.PrintedReader
---@param list tvm.Syntax[]
---@param first? integer
---@param last? integer
---@return any[]
function printed_expressions.each(reader, list, first, last)
  local nodes = {}
  for i = first or 1, last or #list do nodes[#nodes + 1] = read(reader, list[i]) end
  return nodes
end

---- Calls ----

local function make_binary(reader, kind, list)
  local operands = read_operands(reader, list)
  return ir.make(kind, { a = operands[1], b = operands[2] })
end

local function make_intrinsic(reader, name, list)
  return ir.make("Call", { intrinsic = name, args = read_operands(reader, list) })
end

---@type table<string, fun(reader: tvm.PrintedReader, arguments: tvm.Syntax[]): any>
local calls = {}

for name, kind in pairs({ min = "Min", max = "Max", truncdiv = "Div", truncmod = "Mod" }) do
  calls[name] = function(reader, arguments) return make_binary(reader, kind, arguments) end
end

function calls.const(reader, arguments) return read(reader, arguments[1], text_of(arguments[2])) end

function calls.if_then_else(reader, arguments)
  local condition, if_true, if_false = table.unpack(read_operands(reader, arguments))
  return ir.make("Select", { condition = condition, if_true = if_true, if_false = if_false })
end

function calls.reinterpret(reader, arguments)
  local args = { read(reader, arguments[2]) }
  return ir.make("Call", { intrinsic = "reinterpret", dtype = text_of(arguments[1]), args = args })
end

function calls.ramp(reader, arguments)
  local base, stride = table.unpack(read_operands(reader, { arguments[1], arguments[2] }))
  local dtype = base and base.dtype .. "x" .. printed_expressions.integer(arguments[3])
  return ir.make("Ramp", { base = base, stride = stride, dtype = dtype })
end

function calls.broadcast(reader, arguments)
  local value = read(reader, arguments[1])
  local dtype = value.dtype .. "x" .. printed_expressions.integer(arguments[2])
  return ir.make("Broadcast", { value = value, dtype = dtype })
end

function calls.when(reader, arguments)
  local load = read(reader, expect(arguments[2], "Index", "an element"))
  return load:with({ predicate = read(reader, arguments[1]) })
end

function calls.address_of(reader, arguments)
  return ir.make("Address", { element = read(reader, arguments[1]), is_written = #arguments > 1 })
end

function calls.let(reader, arguments)
  local binding = expect(arguments[1], "Named", "'name = value'")
  local value = read(reader, binding.value)
  local var = printed_expressions.var(reader, binding.name, value.dtype)
  return printed_expressions.with_name(reader, binding.name, var, function()
    return ir.make("Bind", { var = var, value = value, body = read(reader, arguments[2]) })
  end)
end

---A part is read where it is first used, since it may mention what a `let` binds there.
function calls.share(reader, arguments)
  for i = 1, #arguments - 1 do
    local part = expect(arguments[i], "Named", "'name = value'")
    reader.names[part.name] = function()
      reader.names[part.name] = nil
      reader.names[part.name] = read(reader, part.value)
      return reader.names[part.name]
    end
  end
  return read(reader, arguments[#arguments])
end

local FOREIGN_CALLS = {
  packed = { "call_packed_as", "call_pure_packed" },
  extern = { "call_extern", "call_pure_extern" },
  llvm = { "call_llvm_intrin", "call_llvm_pure_intrin" },
}
for linkage, names in pairs(FOREIGN_CALLS) do
  for position, name in ipairs(names) do
    calls[name] = function(reader, arguments)
      local dtype, last = text_of(arguments[1]), arguments[#arguments]
      local site = last.tag == "Named" and printed_expressions.integer(last.value) or nil
      return ir.make("Foreign", {
        linkage = linkage, callee = text_of(arguments[2]), is_pure = position == 2, site = site,
        dtype = dtype == "void" and "int32" or dtype, is_void = dtype == "void",
        args = printed_expressions.each(reader, arguments, 3, #arguments - (site and 1 or 0)),
      })
    end
  end
end

---- Syntax ----

local BINARY_KINDS = {
  ["+"] = "Add", ["-"] = "Sub", ["*"] = "Mul", ["/"] = "Div", ["//"] = "FloorDiv",
  ["%"] = "FloorMod", ["=="] = "EQ", ["~="] = "NE", ["<"] = "LT", ["<="] = "LE", ["and"] = "And",
  ["or"] = "Or",
}
local MIRRORED_KINDS = { [">"] = "LT", [">="] = "LE" }
local BINARY_INTRINSICS = {
  ["&"] = "bitwise_and", ["|"] = "bitwise_or", ["~"] = "bitwise_xor", ["<<"] = "shift_left",
  [">>"] = "shift_right", ["^"] = "power",
}

---@type table<string, fun(reader: tvm.PrintedReader, syntax: tvm.Syntax): any>
local readers = {}

function readers.True() return tir.const(true) end

function readers.False() return tir.const(false) end

function readers.String(_, syntax) return ir.make("Text", { text = syntax.value }) end

function readers.Parenthesized(reader, syntax) return read(reader, syntax.inner) end

function readers.Name(reader, syntax)
  local name = syntax.name
  if not reader.names[name] and reader.free_role then
    reader.names[name] = printed_expressions.var(reader, name, "int64", reader.free_role)
  end
  local node = reader.names[name] or errors.raise("'%s' is not defined here", name)
  return type(node) == "function" and node() or node
end

function readers.Unary(reader, syntax)
  if syntax.op ~= "not" then errors.raise("loops have no unary '%s'", syntax.op) end
  return ir.make("Not", { a = read(reader, syntax.operand) })
end

function readers.Binary(reader, syntax)
  local op, a, b = syntax.op, syntax.a, syntax.b
  if BINARY_KINDS[op] then return make_binary(reader, BINARY_KINDS[op], { a, b }) end
  if MIRRORED_KINDS[op] then return make_binary(reader, MIRRORED_KINDS[op], { b, a }) end
  return make_intrinsic(reader, BINARY_INTRINSICS[op] or op, { a, b })
end

function readers.Index(reader, syntax)
  local keys = {}
  while syntax.tag == "Index" do
    if #syntax.keys > 1 then errors.raise("write each index in brackets of its own") end
    if syntax.keys[1] then table.insert(keys, 1, syntax.keys[1]) end
    syntax = syntax.target
  end
  local indices = printed_expressions.each(reader, keys)
  return ir.make("Load", { buffer = read(reader, syntax), indices = indices })
end

function readers.Call(reader, syntax)
  local name, arguments = expect(syntax.target, "Name", "a function's name").name, syntax.arguments
  if calls[name] then return calls[name](reader, arguments) end
  if not (name:find("^u?int%d") or name:find("^b?float%d") or name:find("^bool")) then
    return make_intrinsic(reader, name, arguments)
  end
  return ir.make("Cast", { dtype = name, value = read(reader, arguments[1]) })
end

---@param reader tvm.PrintedReader
---@param syntax tvm.Syntax?
---@param dtype? string For a number.
---@return any
function printed_expressions.read(reader, syntax, dtype)
  reader.line = syntax and syntax.line or reader.line
  local literal = syntax and literal_of(syntax)
  if literal then return tir.const(literal, dtype) end
  if syntax and readers[syntax.tag] then return readers[syntax.tag](reader, syntax) end
  errors.raise("expected an expression")
end

read = printed_expressions.read

return printed_expressions
