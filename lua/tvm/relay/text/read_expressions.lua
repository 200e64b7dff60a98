-- The part of the parser that reads expressions and functions. Nodes are made as they are read, and
-- have their types at once where their operands do.

local Parser = require("tvm.relay.text.read_types")
local calls = require("tvm.relay.language.calls")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local operator = require("tvm.topi.operator")
local syntax = require("tvm.relay.language.syntax")
local terms = require("tvm.relay.language.terms")

local INFIX = {
  ["||"] = { "logical_or", 1 }, ["&&"] = { "logical_and", 2 },
  ["=="] = { "equal", 3 }, ["!="] = { "not_equal", 3 }, ["<"] = { "less", 3 },
  ["<="] = { "less_equal", 3 }, [">"] = { "greater", 3 }, [">="] = { "greater_equal", 3 },
  ["+"] = { "add", 4 }, ["-"] = { "subtract", 4 },
  ["*"] = { "multiply", 5 }, ["/"] = { "divide", 5 }, ["%"] = { "floor_mod", 5 },
}

function Parser:make(kind, start, fields)
  fields.name = self.tokens:place(start)
  return syntax.make(kind, fields)
end

local function scalar(number, dtype)
  local constant = make.const(number, dtype)
  local held = constant.data:item()
  if math.type(number) == "integer" and held ~= number or math.abs(held) == math.huge then
    error(("%s does not fit %s"):format(number, dtype), 0)
  end
  return constant
end

---A literal without a suffix is a Lua number for as long as an infix operator may give it a dtype.
function Parser:fixed(value)
  if type(value) ~= "number" then return value end
  local dtype = math.type(value) == "integer" and "int32" or "float32"
  return self:at(self.tokens.index - 1, scalar, value, dtype)
end

function Parser:call(start, op, operands, attrs, name)
  local call = { op = op, attrs = attrs or {}, name = name or self.tokens:place(start) }
  self:at(start, operator.get, op)
  return self:at(start, calls.typed, syntax.make("OpenCall", call), operands)
end

---@return tvm.Value[] args
---@return table attrs
function Parser:arguments()
  local attrs = {}
  return self.tokens:list("(", ")", function()
    return not self:entry(attrs) and self:expression() or nil
  end), attrs
end

function Parser:label()
  return self.tokens:accept("as") and self.tokens:take("string", "a name in quotes") or nil
end

local IS_RAW = { GraphCall = true, OpenCall = true, Branch = true, Repeat = true, Builtin = true }

---`#Kind(args, fields) -> type`: a node just as a pass or an importer left it.
function Parser:raw(start)
  local tokens = self.tokens
  if not IS_RAW[tokens.text] then tokens:expected("GraphCall, Branch, Repeat or Builtin") end
  local kind = tokens:advance()
  local args, fields = self:arguments()
  local node_type = tokens:accept("->") and self:type()
  local name = self:label() or tokens:place(start)
  if kind == "OpenCall" then return self:call(start, fields.op, args, fields.attrs, name) end
  if kind == "GraphCall" and type(fields.op) == "string" then
    return self:at(start, make.call, fields.op, args, fields.attrs, name)
  end
  if not node_type then tokens:expected("'->' and its type") end
  self.body.has_control = self.body.has_control or kind ~= "GraphCall" or nil
  fields.args, fields.name = args, name
  return self:at(start, syntax.make, kind, fields, node_type)
end

---@param seen table<string, boolean> The names of the variables so far.
function Parser:pattern(seen)
  local tokens = self.tokens
  local function read() return self:pattern(seen) end
  if tokens:accept("_") then return terms.PatternWildcard() end
  if tokens.kind == "local" then
    if seen[tokens.text] then tokens:fail("the pattern has %%%s twice", tokens.text) end
    seen[tokens.text] = true
    return self:bind(self:binder())
  end
  if tokens:is("(") then
    local parts, has_comma = tokens:list("(", ")", read)
    return #parts == 1 and not has_comma and parts[1] or terms.PatternTuple(parts)
  end
  local symbol = tokens:name("a pattern")
  return terms.PatternConstructor(symbol, tokens:is("(") and tokens:list("(", ")", read) or nil)
end

function Parser:parenthesized()
  self.tokens:expect("(")
  local value = self:expression()
  self.tokens:expect(")")
  return value
end

local keywords = {}

keywords["if"] = function(self, start)
  local tokens, condition, if_true = self.tokens, self:parenthesized(), self:block()
  tokens:expect("else")
  local if_false = tokens:is("if") and self:primary() or self:block()
  return self:make("GraphIf", start,
    { condition = condition, if_true = if_true, if_false = if_false })
end

function keywords.match(self, start)
  local tokens = self.tokens
  local is_partial, value, clauses = tokens:accept("?"), self:parenthesized(), {}
  tokens:expect("{")
  while not tokens:accept("}") do
    local mark, pattern = #self.shadowed, self:pattern({})
    tokens:expect("=>")
    local is_braced = tokens:is("{")
    clauses[#clauses + 1] = syntax.clause(pattern, is_braced and self:block() or self:expression())
    self:unbind(mark)
    if not (tokens:accept(",") or is_braced or tokens:is("}")) then
      tokens:expected("',' or '}'")
    end
  end
  return self:make("Match", start, { value = value, clauses = clauses, is_partial = is_partial })
end

function keywords.fn(self, start) return self:make("Closure", start, { func = self:func() }) end

function keywords.ref(self, start)
  return self:make("RefCreate", start, { value = self:parenthesized() })
end

function keywords.const(self) return self:constant() end

function keywords.meta(self)
  self.tokens:expect("[")
  local number = self:integer()
  if not self.large[number] then self.tokens:fail("the text does not hold meta[%d]", number) end
  self.tokens:expect("]")
  return self.large[number]
end

function keywords.True() return make.const(true) end

function keywords.False() return make.const(false) end

keywords["true"], keywords["false"] = keywords.True, keywords.False

function Parser:named(start)
  local tokens = self.tokens
  local is_quoted, name = tokens.kind == "quoted name", tokens:name("an expression")
  if keywords[name] and not is_quoted then return keywords[name](self, start) end
  if is_quoted or self.arities[name] or name:find("^%u") then
    local constructor = self:make("Constructor", start, { symbol = name })
    if self.arities[name] ~= 0 then return constructor end
    if tokens:is("(") then return constructor end
    return self:make("Apply", start, { callee = constructor })
  end
  if not tokens:is("(") then
    tokens:seek(start)
    tokens:fail("'%s' is neither called nor a constructor; a variable is written %%%s", name, name)
  end
  local args, attrs = self:arguments()
  return self:call(start, name, args, attrs, self:label())
end

function Parser:primary()
  local tokens = self.tokens
  local start, kind = tokens.index, tokens.kind
  if kind == "local" or kind == "node" then
    return self.bound[kind .. tokens:advance()] or self:unbound(start)
  elseif kind == "global" then
    return self:make("GlobalVar", start, { symbol = tokens:advance() })
  elseif kind == "number" or tokens:is("-") then
    local number, dtype = self:number()
    return dtype and self:at(start, scalar, number, dtype) or number
  elseif tokens:is("(") then
    local fields, has_comma = tokens:list("(", ")", function() return self:expression() end)
    return #fields == 1 and not has_comma and fields[1] or terms.tuple(fields)
  elseif tokens:is("{") then
    return self:block()
  end
  return tokens:accept("#") and self:raw(start) or self:named(start)
end

function Parser:item(tuple, start, index)
  if not math.tointeger(index) then self.tokens:fail("a tuple has no item %.0f", index) end
  if ir.kind(tuple) ~= "Tuple" and make.is_tuple(tuple) and ir.kind(tuple) ~= "GraphVar" then
    return self:at(start, make.item, tuple, index)
  end
  return syntax.make("Item", { tuple = tuple, index = index })
end

function Parser:unary()
  local tokens = self.tokens
  local start = tokens.index
  if tokens:accept("!") then
    return self:make("RefRead", start, { ref = self:fixed(self:unary()) })
  end
  if tokens:is("-") and tokens:kind_ahead() ~= "number" then
    tokens:advance()
    return self:call(start, "negative", { self:fixed(self:unary()) })
  end
  local value = self:primary()
  while tokens.kind == "item" or tokens:is("(") do
    value, start = self:fixed(value), tokens.index
    if tokens.kind == "item" then
      value = self:item(value, start, tonumber(tokens:advance()))
    else
      local args = tokens:list("(", ")", function() return self:expression() end)
      value = self:make("Apply", start, { callee = value, args = args })
    end
  end
  return value
end

function Parser:infix(least)
  local tokens, value = self.tokens, self:unary()
  while true do
    local infix, start = tokens.kind == "symbol" and INFIX[tokens.text], tokens.index
    if not infix or infix[2] < least then return value end
    tokens:advance()
    local operands = { value, self:infix(infix[2] + 1) }
    if type(value) == "number" and type(operands[2]) == "number" then
      local is_real = math.type(value) == "float" or math.type(operands[2]) == "float"
      operands = lists.map(operands, function(x) return self:fixed(is_real and x + 0.0 or x) end)
    end
    value = self:call(start, infix[1], operands)
  end
end

local DEEPEST = 10000

---@return tvm.Value
function Parser:expression()
  self.depth = self.depth + 1
  if self.depth > DEEPEST then self.tokens:fail("expressions nest more than %d deep", DEEPEST) end
  local value, start = self:fixed(self:infix(1)), self.tokens.index
  if self.tokens:accept(":=") then
    value = self:make("RefWrite", start, { ref = value, value = self:expression() })
  end
  self.depth = self.depth - 1
  return value
end

return Parser
