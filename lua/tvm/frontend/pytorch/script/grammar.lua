-- The subset of Python in which TorchScript saves its code.
--
-- A line is parsed by the grammar, and lines are nested by their indentation. Each node is a list
-- that starts with its kind:
--
--   y = torch.add(x, 1)      { "assign", { "name", "y" }, { "call", callee, { x, 1 } } }

local errors = require("tvm.runtime.errors")
local lpeg = require("lpeg")
local values = require("tvm.frontend.pytorch.program.values")

local P, R, S, V = lpeg.P, lpeg.R, lpeg.S, lpeg.V
local C, Cc, Cf, Cg, Cp, Cs, Ct = lpeg.C, lpeg.Cc, lpeg.Cf, lpeg.Cg, lpeg.Cp, lpeg.Cs, lpeg.Ct

local DEEPEST = 150

lpeg.setmaxstack(1 << 20)

local space, digit = S(" \t\r\n") ^ 0, R("09")
local letter = R("az", "AZ", "\128\255") + "_"
local function symbol(text) return text * space end
local function keyword(word) return word * -(letter + digit) * space end
local name = C(letter * (letter + digit) ^ 0) * space

local exponent = S("eE") * S("+-") ^ -1 * digit ^ 1
local numeral = C(P("-") ^ -1 * digit ^ 1 * ("." * digit ^ 0) ^ -1 * exponent ^ -1) / tonumber

local ESCAPES = { a = "\a", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", v = "\v" }
local octal = R("03") * R("07") * R("07") / function(code) return string.char(tonumber(code, 8)) end
local escape = P("\\") / "" * (octal + P(1) / ESCAPES)
local text = '"' * Cs((escape + (1 - S('"\\\n'))) ^ 0) * '"'

local function node(kind, pattern) return Ct(Cc(kind) * pattern) end
local function list_of(item)
  return Ct((item * (symbol(",") * item) ^ 0 * symbol(",") ^ -1) ^ -1)
end
local function between(open, pattern, close) return symbol(open) * pattern * symbol(close) end

local literal = (numeral + text) * space + keyword("None") * Cc(values.NONE)
  + keyword("True") * Cc(true) + keyword("False") * Cc(false) + keyword("nan") * Cc(0 / 0)
  + keyword("inf") * Cc(math.huge) + keyword("-inf") * Cc(-math.huge)

local function attach(base, kind, detail) return { kind, base, detail } end

---One item with no comma after it is itself, and any other list a tuple.
local function tuple_or_one(items, comma)
  return #items == 1 and not comma and items[1] or { "tuple", items }
end

local expression = V("expression")
local expressions = Ct(expression * (symbol(",") * expression) ^ 0) * (C(",") * space) ^ -1
  / tuple_or_one
local parameter = Ct(Cg(name, "name") * symbol(":") * Cg(expression, "type")
  * (symbol("=") * Cg(expression, "default")) ^ -1) + Ct(Cg(name, "name"))
local colon = symbol(":")

local LINE = P({
  V("statement") * -1,
  statement = node("class", keyword("class") * name * between("(", name, ")") ^ -1 * colon)
    + node("def", keyword("def") * name * between("(", list_of(parameter), ")")
      * (symbol("->") * expression) ^ -1 * colon)
    + node("if", keyword("if") * expression * colon)
    + node("else", keyword("else") * colon)
    + node("for", keyword("for") * name * keyword("in") * keyword("range")
      * between("(", expression, ")") * colon)
    + node("while", keyword("while") * expression * colon)
    + node("with", keyword("with") * expression * (keyword("as") * name) ^ -1 * colon)
    + node("return", keyword("return") * expressions)
    + node("pass", keyword("pass") + keyword("import") * P(1) ^ 0)
    + node("delete", keyword("del") * expression)
    + node("declare", name * colon * expression * (symbol("=") * expression) ^ -1)
    + node("assign", expressions * (symbol("=") * expressions) ^ -1),
  expression = Cf(V("atom") * V("suffix") ^ 0, attach),
  atom = node("constant", literal) + node("name", name)
    + between("(", expressions + Cc({ "tuple", {} }), ")")
    + node("list", between("[", list_of(expression), "]"))
    + node("dict", between("{", list_of(Ct(expression * colon * expression)), "}")),
  suffix = Cg(Cc("field") * symbol(".") * name)
    + Cg(Cc("index") * between("[", expressions, "]"))
    + Cg(Cc("call") * between("(", list_of(node("keyword", name * symbol("=") * expression)
      + expression), ")")),
})

local TOKEN = C((1 - S('"()[]{}\n')) ^ 1 + text / 0 + 1) * Cp()
local NESTING = { ["("] = 1, ["["] = 1, ["{"] = 1, [")"] = -1, ["]"] = -1, ["}"] = -1 }

---The lines, of which one that has a bracket open goes on in the next.
local function logical_lines(source)
  local lines, first, position, depth = {}, 1, 1, 0
  source = source .. "\n"
  while position <= #source do
    local token, after = TOKEN:match(source, position)
    depth, position = depth + (NESTING[token] or 0), after
    if depth > DEEPEST then errors.raise("its brackets are nested too deeply") end
    if token == "\n" and depth <= 0 then
      local indent, line = source:sub(first, after - 2):match("^( *)(.*)")
      if line:find("%S") then lines[#lines + 1] = { indent = #indent, text = line } end
      first, depth = after, 0
    end
  end
  if depth > 0 then errors.raise("it ends within brackets") end
  return lines
end

local HAS_BODY = { class = true, def = true, ["if"] = true, ["else"] = true, ["for"] = true }
HAS_BODY["while"], HAS_BODY.with = true, true

---@param source string
---@return table[] statements One that has a block holds it as `body`, and an `if` its `otherwise`.
return function(source)
  local open = { { indent = -1, body = {} } }
  for _, line in ipairs(logical_lines(source)) do
    while line.indent <= open[#open].indent do table.remove(open) end
    -- A line that is not understood matters only if it runs.
    local statement, block = LINE:match(line.text) or { "unknown", line.text }, open[#open].body
    if statement[1] == "else" and (block[#block] or {})[1] == "if" then
      block[#block].otherwise = statement
    else
      block[#block + 1] = statement
    end
    if HAS_BODY[statement[1]] or statement[1] == "unknown" then
      statement.indent, statement.body = line.indent, {}
      open[#open + 1] = statement
    end
    if #open > DEEPEST then errors.raise("its blocks are nested too deeply") end
  end
  return open[1].body
end
