-- How the text format writes names, numbers, sizes, types and patterns.

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")

local spelling = {}

---The suffix of a literal, for each dtype.
spelling.SUFFIXES = {
  float16 = "f16", bfloat16 = "bf16", float32 = "f", float64 = "f64",
  int8 = "i8", int16 = "i16", int32 = "i32", int64 = "i64",
  uint8 = "u8", uint16 = "u16", uint32 = "u32", uint64 = "u64",
}

---The arithmetic of sizes, with each operator's precedence. `/` floors.
spelling.INFIX = {
  Add = { "+", 1 }, Sub = { "-", 1 }, Mul = { "*", 2 }, FloorDiv = { "/", 2 },
  FloorMod = { "%", 2 },
}

---The kinds of OpenType.
spelling.CONTAINERS = {
  Tensor = {},
  Sequence = { is_sequence = true },
  Optional = { is_optional = true },
  OptionalSequence = { is_sequence = true, is_optional = true },
}

---The attributes of a function that are not written as attributes.
spelling.IS_IN_SYNTAX =
  { is_program = true, result_type = true, type_params = true, sizes = true, size_sources = true }

local RESERVED = {}
for word in ("True False true false inf nan fn ref bool _"):gmatch("%S+") do
  RESERVED[word] = true
end
for word in pairs(spelling.CONTAINERS) do RESERVED[word] = true end
for word in pairs(spelling.SUFFIXES) do RESERVED[word] = true end

---@param text string
---@return string
function spelling.quoted(text)
  local format = utf8.len(text) and '[%z\1-\31\127"\\]' or '[%z\1-\31\127-\255"\\]'
  return '"' .. text:gsub(format, function(character)
    return character:find('["\\]') and "\\" .. character or ("\\x%02x"):format(character:byte())
  end) .. '"'
end

---@param sigil "%"|"@"|""
---@param name string
---@return string
function spelling.name(sigil, name)
  if name:find("^[A-Za-z_][A-Za-z0-9_]*$") and (sigil ~= "" or not RESERVED[name]) then
    return sigil .. name
  end
  return (sigil == "" and "$" or sigil) .. spelling.quoted(name)
end

---A constructor is never taken for an operator or a keyword.
---@param symbol string
---@return string
function spelling.constructor(symbol)
  return symbol:find("^%u") and spelling.name("", symbol) or "$" .. spelling.quoted(symbol)
end

---The shortest text that reads back as the number.
---@param number number
---@param format? string How it is stored, for string.pack.
---@return string
function spelling.number(number, format)
  if math.type(number) == "integer" then return tostring(number) end
  if number ~= number then return "nan" end
  if math.abs(number) == math.huge then return number > 0 and "inf" or "-inf" end
  local text
  for digits = 6, 17 do
    text = ("%." .. digits .. "g"):format(number):gsub(",", ".")
    text = text:find("[.e]") and text or text .. ".0"
    if string.pack(format or "d", tonumber(text) or 0) == string.pack(format or "d", number) then
      break
    end
  end
  return text
end

---@class tvm.Speller
---@field size fun(size: tvm.Expr): string
---@field var fun(var: tvm.Value): string
---@field func? fun(func: tvm.Function): string

local FIELDS = {
  Not = { "a" }, Cast = { "value", "dtype" }, Select = { "condition", "if_true", "if_false" },
  Call = { "intrinsic", "args", "dtype" }, IntImm = { "value", "dtype" },
  FloatImm = { "value", "dtype" }, Requirement = { "condition", "message" },
}
for kind in ("Add Sub Mul Div Mod FloorDiv FloorMod Min Max EQ NE LT LE And Or"):gmatch("%S+") do
  FIELDS[kind] = { "a", "b" }
end

---The kinds of node that an attribute may hold, besides sizes and functions.
spelling.FIELDS = FIELDS

local function is_index(node) return ir.kind(node) == "IntImm" and node.dtype == "int64" end

local function node_text(node, speller, least)
  local kind = ir.kind(node)
  if kind == "Var" then return speller.size(node) end
  if kind == "Function" and speller.func then return speller.func(node) end
  if is_index(node) then return node.value .. (least and "" or "i64") end
  local infix = node.dtype == "int64" and spelling.INFIX[kind]
  if infix and not (is_index(node.a) and is_index(node.b)) then
    local text = ("%s %s %s"):format(node_text(node.a, speller, infix[2]), infix[1],
      node_text(node.b, speller, infix[2] + 1))
    return infix[2] < (least or 0) and "(" .. text .. ")" or text
  end
  local fields = {}
  if not FIELDS[kind] then errors.raise("a %s has no text form", kind) end
  for _, name in ipairs(FIELDS[kind]) do fields[name] = node[name] end
  return "#" .. kind .. spelling.value(fields, speller)
end

---@param map table
---@param speller tvm.Speller
---@return string[] entries Each is `name=value`.
function spelling.entries(map, speller)
  return lists.map(lists.sorted_keys(map), function(name)
    return spelling.name("", name) .. "=" .. spelling.value(map[name], speller)
  end)
end

---The value of an attribute.
---@param value any
---@param speller tvm.Speller
---@return string
function spelling.value(value, speller)
  local kind = type(value)
  if kind == "number" then return spelling.number(value) end
  if kind == "string" then return spelling.quoted(value) end
  if kind == "boolean" then return value and "True" or "False" end
  if ir.kind(value) then return node_text(value, speller) end
  if kind ~= "table" then errors.raise("%s has no text form", errors.describe(value)) end
  if #value == 0 and next(value) then
    return "{" .. table.concat(spelling.entries(value, speller), ", ") .. "}"
  end
  local items = {}
  for position = 1, #value do items[position] = spelling.value(value[position], speller) end
  return "[" .. table.concat(items, ", ") .. "]"
end

---@param items string[]
---@return string
function spelling.tuple(items)
  return "(" .. table.concat(items, ", ") .. (#items == 1 and ",)" or ")")
end

---@param params tvm.Node[]
---@return string
function spelling.type_params(params)
  local names = lists.map(params, function(param) return spelling.name("", param.symbol) end)
  return #names > 0 and "[" .. table.concat(names, ", ") .. "]" or ""
end

local function tensor_text(node, speller)
  local is_open = ir.kind(node) == "OpenType"
  local extents = node[is_open and "extents" or "shape"]
  local word = (is_open and node.is_optional and "Optional" or "")
    .. (is_open and node.is_sequence and "Sequence" or "")
  if word == "" and extents and #extents == 0 then return node.dtype end
  local shape = extents and spelling.tuple(lists.map(extents, function(extent)
    return extent and spelling.value(extent, speller) or "?"
  end))
  return ("%s[%s, %s%s]"):format(word == "" and "Tensor" or word, shape or "?", node.dtype,
    is_open and node.is_empty and ", empty" or "")
end

---@type tvm.Speller
local BY_LABEL = {
  size = function(size) return spelling.name("", size.name) end,
  var = function(var) return spelling.name("%", var.name) end,
}

---@param node tvm.Node
---@param speller? tvm.Speller
---@return string
function spelling.type_text(node, speller)
  local kind = ir.kind(node)
  local function text_of(part) return spelling.type_text(part, speller) end
  if kind == "IncompleteType" then return "_" end
  if kind == "TypeVar" then return spelling.name("", node.symbol) end
  if kind == "TupleType" then return spelling.tuple(lists.map(node.fields, text_of)) end
  if kind == "RefType" then return ("ref[%s]"):format(text_of(node.value)) end
  if kind == "FuncType" then
    return ("fn%s(%s) -> %s"):format(spelling.type_params(node.type_params),
      table.concat(lists.map(node.params, text_of), ", "), text_of(node.result))
  end
  if kind ~= "TypeCall" then return tensor_text(node, speller or BY_LABEL) end
  local args = table.concat(lists.map(node.args, text_of), ", ")
  return spelling.name("", node.symbol) .. (args ~= "" and "[" .. args .. "]" or "")
end

---A variable where it is bound.
---@param var tvm.Value
---@param speller tvm.Speller
---@return string
function spelling.binder(var, speller)
  if ir.kind(var.type) == "IncompleteType" then return speller.var(var) end
  return speller.var(var) .. ": " .. spelling.type_text(var.type, speller)
end

---@param pattern tvm.Node
---@param speller? tvm.Speller
---@return string
function spelling.pattern_text(pattern, speller)
  local kind = ir.kind(pattern)
  if kind == "PatternWildcard" then return "_" end
  if kind == "GraphVar" then return spelling.binder(pattern --[[@as any]], speller or BY_LABEL) end
  local parts =
    lists.map(pattern.patterns, function(part) return spelling.pattern_text(part, speller) end)
  if kind == "PatternTuple" then return spelling.tuple(parts) end
  return spelling.constructor(pattern.symbol)
    .. (#parts > 0 and "(" .. table.concat(parts, ", ") .. ")" or "")
end

return spelling
