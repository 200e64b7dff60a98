-- The part of the parser that reads types, sizes, constants and the values of attributes.

local constants = require("tvm.relay.text.constants")
local dtypes = require("tvm.ir.dtypes")
local forms = require("tvm.relay.forms")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local places = require("tvm.relay.language.places")
local spelling = require("tvm.relay.text.spelling")
local te = require("tvm.te")
local tir = require("tvm.tir")
local types = require("tvm.relay.language.types")

---@class tvm.Parser
---@field tokens tvm.Tokens
---@field sizes table<string, tvm.Expr>
---@field type_vars table<string, integer> How many functions around this place declare each.
---@field [string] any
local Parser = {}
Parser.__index = Parser

local DTYPES, OPERATORS = { f32 = "float32" }, {}
for dtype, suffix in pairs(spelling.SUFFIXES) do DTYPES[suffix] = dtype end
for kind, infix in pairs(spelling.INFIX) do OPERATORS[infix[1]] = { kind, infix[2] } end

local NAMED_VALUES = { True = true, False = false, ["true"] = true, ["false"] = false,
  inf = math.huge, nan = 0 / 0, bool = "bool" }
for dtype in pairs(spelling.SUFFIXES) do NAMED_VALUES[dtype] = dtype end

---Call a function of the library, whose error then has the place of the token at `index`.
function Parser:at(index, func, ...) return places.protect(self.tokens:place(index), func, ...) end

---@return number
---@return string? dtype
function Parser:number()
  local tokens = self.tokens
  local sign = tokens:accept("-") and "-" or ""
  if tokens:accept("inf") then return sign == "" and math.huge or -math.huge end
  if tokens.kind ~= "number" then tokens:expected("a number") end
  local digits, suffix = tokens.text:match("^([%d.]+[eE][+-]?%d+)(.*)$")
  if not digits then digits, suffix = tokens.text:match("^([%d.]+)(.*)$") end
  local dtype =
    suffix ~= "" and (DTYPES[suffix] or tokens:fail("'%s' is not a number", tokens.text))
  local is_whole = not digits:find("[.eE]")
  local is_real = dtype and dtype:find("float")
  local number = tonumber(sign .. digits .. (is_whole and is_real and ".0" or ""))
  if digits == "9223372036854775808" and sign == "-" and not is_real then
    number = math.mininteger
  end
  if math.type(number) == "float" and not is_real and (is_whole or dtype) then
    tokens:fail("%s is not an integer of 64 bits", digits)
  end
  tokens:advance()
  return number --[[@as number]], dtype or nil
end

---@return integer
function Parser:integer()
  local number = self:number()
  if math.type(number) ~= "integer" then self.tokens:fail("expected an integer") end
  return number --[[@as integer]]
end

---@param name string
---@return tvm.Expr
function Parser:size(name)
  self.sizes[name] = self.sizes[name] or te.var(name)
  return self.sizes[name]
end

---Reads `name=value` into a table, if that is what comes next.
---@return boolean
function Parser:entry(map)
  local tokens = self.tokens
  if not (tokens.kind:find("name") and tokens:is("=", 1)) then return false end
  if map[tokens.text] ~= nil then tokens:fail("'%s' is given twice", tokens.text) end
  local name = tokens:advance()
  tokens:advance()
  map[name] = self:value()
  return true
end

function Parser:map()
  local map = {}
  self.tokens:list("{", "}", function()
    if not self:entry(map) then self.tokens:expected("name=value") end
  end)
  return map
end

function Parser:simple_value()
  local tokens = self.tokens
  local start = tokens.index
  local function read() return self:value() end
  if tokens.kind == "string" then return tokens:advance() end
  if tokens.kind == "number" or tokens:is("-") then
    local number, dtype = self:number()
    return dtype and self:at(start, tir.const, number, dtype) or number
  elseif tokens:is("[") then
    return (tokens:list("[", "]", read))
  elseif tokens:is("(") then
    local items, has_comma = tokens:list("(", ")", read)
    if #items == 1 and not has_comma then return items[1] end
    return items
  elseif tokens:is("{") then
    return self:map()
  elseif tokens:accept("fn") then
    return self:func(true)
  elseif tokens:accept("#") then
    if not spelling.FIELDS[tokens.text] then tokens:expected("the kind of an expression") end
    return self:at(start, ir.make, tokens:advance(), self:map())
  elseif tokens.kind == "name" and NAMED_VALUES[tokens.text] ~= nil then
    return NAMED_VALUES[tokens:advance()]
  end
  return self:size(tokens:name("a value"))
end

local function combined(kind, a, b)
  local function index(x) return math.type(x) == "integer" and tir.const(x, "int64") or x end
  local node = ir.make(kind, { a = index(a), b = index(b) })
  return type(a) == "number" and type(b) == "number" and require("tvm.arith").simplify(node) or node
end

---@param least? integer The lowest precedence that it takes.
---@return any
function Parser:value(least)
  local tokens, value = self.tokens, self:simple_value()
  while true do
    local infix, start = tokens.kind == "symbol" and OPERATORS[tokens.text], tokens.index
    if not infix or infix[2] < (least or 0) then return value end
    tokens:advance()
    value = self:at(start, combined, infix[1], value, self:value(infix[2] + 1))
  end
end

local function container_type(flags, shape, dtype, is_empty)
  local checked = types.tensor(shape or {}, dtype)
  return forms.type({ dtype = checked.dtype, extents = shape and types.extents(checked),
    is_sequence = flags.is_sequence, is_optional = flags.is_optional, is_empty = is_empty })
end

function Parser:container()
  local tokens = self.tokens
  local start, flags = tokens.index, spelling.CONTAINERS[tokens:advance()]
  tokens:expect("[")
  local shape = not (next(flags) and tokens:accept("?"))
    and tokens:list("(", ")", function() return not tokens:accept("?") and self:value() end)
  tokens:expect(",")
  local dtype = tokens:take("name", "a dtype")
  local is_empty = next(flags) and tokens:accept(",") or nil
  if is_empty then tokens:expect("empty") end
  tokens:expect("]")
  return self:at(start, container_type, flags, shape or nil, dtype, is_empty)
end

---Reads `[A, B]` if it is there. They are in scope until the result is called.
---@return tvm.Node[] params
---@return fun() close
function Parser:type_params()
  local tokens, declared = self.tokens, self.type_vars
  local params = tokens:is("[") and tokens:list("[", "]", function()
    local name = tokens:name("a type parameter")
    declared[name] = (declared[name] or 0) + 1
    return types.var(name)
  end) or {}
  return params, function()
    for _, param in ipairs(params) do declared[param.symbol] = declared[param.symbol] - 1 end
  end
end

---@param open string
---@param close string
function Parser:types(open, close)
  return self.tokens:list(open, close, function() return self:type() end)
end

function Parser:named_type()
  local tokens = self.tokens
  local start, name = tokens.index, tokens:name("a type")
  if (self.type_vars[name] or 0) > 0 then return types.var(name) end
  local call = types.call(name, tokens:is("[") and self:types("[", "]") or nil)
  self.mentioned_types[#self.mentioned_types + 1] = { call, start }
  return call
end

---@return tvm.Node
function Parser:type()
  local tokens = self.tokens
  local word = tokens.kind == "name" and tokens.text
  if spelling.CONTAINERS[word] then return self:container() end
  if word == "bool" or spelling.SUFFIXES[word] then return types.tensor({}, tokens:advance()) end
  if word and dtypes.is_custom(word) then
    return self:at(tokens.index, types.tensor, {}, tokens:advance())
  end
  if tokens:accept("_") then return types.INCOMPLETE end
  if tokens:is("(") then
    local fields, has_comma = self:types("(", ")")
    return #fields == 1 and not has_comma and fields[1] or types.tuple(fields)
  elseif tokens:accept("ref") then
    tokens:expect("[")
    local value = self:type()
    tokens:expect("]")
    return types.ref(value)
  elseif not tokens:accept("fn") then
    return self:named_type()
  end
  local type_params, close = self:type_params()
  local params = self:types("(", ")")
  tokens:expect("->")
  local result = self:type()
  close()
  return types.func(params, result, type_params)
end

---`(type, elements)`, after the word `const`.
---@return tvm.Value
function Parser:constant()
  local tokens = self.tokens
  local start = tokens.index
  tokens:expect("(")
  local own = self:type()
  if ir.kind(own) ~= "TensorType" or #ir.collect(own, "Var") > 0 then
    tokens:fail("a constant needs a tensor type with a fixed shape")
  end
  tokens:expect(",")
  local contents = self:value()
  if type(contents) ~= "string" then contents = require("tvm.runtime.lists").of(contents) end
  tokens:expect(")")
  return make.const(self:at(start, constants.tensor, contents, own.shape, own.dtype))
end

return Parser
