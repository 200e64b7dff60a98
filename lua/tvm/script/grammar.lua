-- Lua's syntax as an LPeg grammar, with the little more that printed loops need: typed parameters,
-- any number of keys in brackets, and `name = value` as an argument.
--
--   x = -a[i] + 1
--   Assign { targets = { Name }, values = { Binary { op = "+", a = Unary { ... }, b = Number } } }

local errors = require("tvm.runtime.errors")
local lpeg = require("lpeg")

local P, R, S, V = lpeg.P, lpeg.R, lpeg.S, lpeg.V
local C, Carg, Cc, Cmt, Cp, Ct = lpeg.C, lpeg.Carg, lpeg.Cc, lpeg.Cmt, lpeg.Cp, lpeg.Ct

local grammar = {}

---A piece of syntax. Its other fields are named where the grammar makes it.
---@class tvm.Syntax
---@field tag string
---@field line integer
---@field [string] any

-- LPeg's own limit would stop at a few dozen nested parentheses.
lpeg.setmaxstack(1 << 20)

local KEYWORDS = {}
for word in ([[and break do else elseif end false for function goto if in local nil not or repeat
  return then true until while]]):gmatch("%a+") do
  KEYWORDS[word] = true
end

local PRECEDENCE = {
  ["or"] = 1, ["and"] = 2, ["<"] = 3, [">"] = 3, ["<="] = 3, [">="] = 3, ["~="] = 3, ["=="] = 3,
  ["|"] = 4, ["~"] = 5, ["&"] = 6, ["<<"] = 7, [">>"] = 7, [".."] = 8, ["+"] = 9, ["-"] = 9,
  ["*"] = 10, ["/"] = 10, ["//"] = 10, ["%"] = 10,
}

---- Tokens ----

local function line_at(reading, position)
  local low, high = 1, #reading.line_starts
  while low < high do
    local middle = (low + high + 1) // 2
    if reading.line_starts[middle] <= position then low = middle else high = middle - 1 end
  end
  return low
end

local newline = P("\r\n") + "\n\r" + S("\r\n")
local long_bracket = Cmt("[" * C(P("=") ^ 0) * "[", function(text, position, level)
  local _, last = text:find("]" .. level .. "]", position, true)
  return last and last + 1
end)
local comment = "--" * (long_bracket + (1 - newline) ^ 0)
local space = (S(" \t\r\n\f\v") + comment) ^ 0 * Cmt(Carg(1), function(_, position, reading)
  reading.farthest = math.max(reading.farthest, position)
  return true
end)

local letter, digit = R("az", "AZ") + "_", R("09")
local hex_digits = (R("09", "af", "AF") + ".") ^ 1
local numeral = "0" * S("xX") * hex_digits * (S("pP") * S("+-") ^ -1 * digit ^ 1) ^ -1
  + #(P(".") ^ -1 * digit) * (digit + ".") ^ 1 * (S("eE") * S("+-") ^ -1 * digit ^ 1) ^ -1

local function quoted_by(quote) return quote * ("\\" * P(1) + (1 - P(quote))) ^ 0 * quote end

---Lua itself decodes the escapes: the text is one literal, so running it does nothing else.
local function decode(_, _, literal)
  local chunk = load("return " .. literal, "=literal", "t", {})
  return chunk ~= nil, chunk and chunk()
end

local text_literal = Cmt(C(quoted_by('"') + quoted_by("'") + long_bracket), decode) * space

local function symbol(text) return text * space end

---- Trees ----

local line = Carg(1) * Cp() / line_at

---Makes the tree as soon as it matches, since LPeg limits how deeply captures may nest.
local function at_once(pattern, make)
  return Cmt(pattern, function(_, _, ...) return true, make(...) end)
end

local function tree(tag, pattern, ...)
  local fields = { ... }
  return at_once(line * pattern, function(first_line, ...)
    local made = { tag = tag, line = first_line }
    for i, field in ipairs(fields) do made[field] = select(i, ...) or nil end
    return made
  end)
end

local function apply_suffixes(items)
  for i = 2, #items do items[i].target = items[i - 1] end
  return items[#items]
end

---`items` alternates operands and Binary trees that still lack theirs.
local function apply_operators(items)
  local position = 1
  local function climb(loosest)
    local left = items[position]
    while items[position + 1] and PRECEDENCE[items[position + 1].op] >= loosest do
      local binary = items[position + 1]
      position = position + 2
      binary.a, binary.b = left, climb(PRECEDENCE[binary.op] + 1)
      left = binary
    end
    return left
  end
  return climb(1)
end

local function apply_power(base, power)
  if power then power.a = base end
  return power or base
end

local function call_or_assignment(targets, values)
  if values then
    return { tag = "Assign", line = targets[1].line, targets = targets, values = values }
  end
  return { tag = "Evaluate", line = targets[1].line, call = targets[1] }
end

---- The grammar ----

---@param is_printed boolean Whether a name may hold dots, or anything between backquotes.
local function make_grammar(is_printed)
  local inside_word = letter + digit + (is_printed and "." or false)
  local function keyword(word) return word * -inside_word * space end
  local word = Cmt(C(letter * inside_word ^ 0), function(_, _, text)
    return not KEYWORDS[text], text
  end)
  local name = (word + (is_printed and C(quoted_by("`")) or false)) * space
  local function some(item) return item * (symbol(",") * item) ^ 0 end
  local function any(item) return Ct(some(item) ^ -1) end
  local function several(item) return Ct(some(item)) end
  local equals = "=" * -P("=") * space
  local expression, block = V("expression"), V("block")
  local loop_body = keyword("do") * block * keyword("end")
  local declared = tree("Declaration", name, "name")
  local attribute = (symbol("<") * keyword("const") * symbol(">")) ^ -1
  local binary_operator = C(P("<<") + ">>" + "//" + "==" + "~=" + "<=" + ">=" + ".."
    + S("<>|~&+-*/%") + (P("and") + "or") * -inside_word) * space

  return P({
    "chunk",
    chunk = space * block * -P(1),
    block = at_once(Ct((V("statement") + symbol(";")) ^ 0), function(list) return list end),
    statement = keyword("if") * V("branch") * keyword("end")
      + tree("While", keyword("while") * expression * loop_body, "condition", "body")
      + tree("Repeat", keyword("repeat") * block * keyword("until") * expression,
        "body", "condition")
      + tree("Do", loop_body, "body")
      + tree("For", keyword("for") * declared * equals * several(expression) * loop_body,
        "variable", "limits", "body")
      + tree("ForIn", keyword("for") * several(declared) * keyword("in") * several(expression)
        * loop_body, "variables", "iterators", "body")
      + tree("LocalFunction", keyword("local") * keyword("function") * declared * V("definition"),
        "variable", "value")
      + tree("Local", keyword("local") * several(declared * attribute)
        * (equals * several(expression) + Ct(P(true))), "variables", "values")
      + tree("GlobalFunction", keyword("function") * (name + Cc("")) * V("definition"),
        "name", "value")
      + tree("Return", keyword("return") * any(expression), "values")
      + tree("Break", keyword("break"))
      + tree("Goto", keyword("goto") * name + symbol("::") * name * symbol("::"))
      + at_once(Ct(some(V("suffixed"))) * (equals * several(expression)) ^ -1, call_or_assignment),
    branch = tree("If", expression * keyword("then") * block
      * (keyword("elseif") * Ct(V("branch")) + keyword("else") * block) ^ -1,
      "condition", "if_true", "if_false"),
    definition = tree("Function", symbol("(") * any(V("parameter")) * symbol(")") * block
      * keyword("end"), "parameters", "body"),
    parameter = V("vararg") + tree("Declaration",
      name * (symbol(":") * Ct(V("suffixed") ^ 1)) ^ -1, "name", "annotations"),
    vararg = tree("Vararg", symbol("...")),

    expression = at_once(Ct(V("unary") * (tree("Binary", binary_operator, "op") * V("unary")) ^ 0),
      apply_operators),
    unary = tree("Unary", C(S("-#~") + "not" * -inside_word) * space * V("unary"), "op", "operand")
      + at_once(V("simple") * tree("Binary", C("^") * space * V("unary"), "op", "b") ^ -1,
        apply_power),
    simple = tree("Number", C(numeral) * space, "text") + V("text") + V("table") + V("vararg")
      + tree("True", keyword("true")) + tree("False", keyword("false"))
      + tree("Nil", keyword("nil")) + keyword("function") * V("definition") + V("suffixed"),
    text = tree("String", text_literal, "value"),
    table = tree("Table", symbol("{") * Ct((V("item") * (S(",;") * space) ^ -1) ^ 0) * symbol("}"),
      "items"),
    item = tree("Named", name * equals * expression, "name", "value") + expression,
    suffixed = at_once(Ct((tree("Name", name, "name")
      + tree("Parenthesized", symbol("(") * expression * symbol(")"), "inner")) * V("suffix") ^ 0),
      apply_suffixes),
    suffix = tree("Call", V("arguments"), "arguments")
      + tree("Index", symbol("[") * any(expression) * symbol("]"), "keys")
      + tree("Field", "." * -P(".") * space * name, "name")
      + tree("Method", ":" * -P(":") * space * name * V("arguments"), "name", "arguments"),
    arguments = symbol("(") * any(V("item")) * symbol(")") + Ct(V("text") + V("table")),
  })
end

local grammars = { script = make_grammar(false), printed = make_grammar(true) }
local line_starts = Ct(Cp() * (newline * Cp() + 1) ^ 0)

---Raise an error that names a line of the text.
---@param source_name string
---@param line_number integer
---@param format string
---@param ... any
function grammar.refuse(source_name, line_number, format, ...)
  errors.raise("%s:%d: %s", source_name, line_number, format:format(...))
end

---@param text string
---@return string text Without the byte-order mark that an editor may have put first.
function grammar.without_mark(text) return (text:gsub("^\239\187\191", "")) end

---@param text string
---@return boolean
function grammar.starts_with_function_expression(text)
  return (space * "function" * space * "("):match(text, 1, { farthest = 1 }) ~= nil
end

---@param text string
---@param dialect "script"|"printed"
---@param source_name string For messages.
---@return tvm.Syntax[] statements
function grammar.parse(text, dialect, source_name)
  local reading = { line_starts = line_starts:match(text), farthest = 1 }
  local statements = grammars[dialect]:match(text, 1, reading)
  if not statements then
    local near = text:match("^%S+", reading.farthest)
    grammar.refuse(source_name, line_at(reading, reading.farthest), "syntax error near %s",
      near and "'" .. near:sub(1, 20) .. "'" or "the end")
  end
  return statements
end

return grammar
