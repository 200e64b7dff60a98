-- From a script's text to its function's syntax, with what the names and the jumps mean.
--
--   Name.declaration        the local that it names; nil for a global
--   Declaration.is_assigned whether it changes after it is declared
--   statement.may_exit      whether a break or return in it may skip the statements that follow
--   loop.is_left            whether a break or return may end it
--   Function.returns_early  whether it has a return before its last statement

local errors = require("tvm.runtime.errors")
local grammar = require("tvm.script.grammar")

local resolve = {}

---@class tvm.ScriptScope
---@field source_name string
---@field names table<string, tvm.Syntax>
---@field func? tvm.Syntax
---@field open tvm.Syntax[] The statements around this point in the function, outermost first.

local LOOPS = { While = true, For = true, ForIn = true }
local UNSUPPORTED = {
  Goto = "goto is not supported; use if, break or return",
  Vararg = "'...' is not supported; name each parameter",
  GlobalFunction = "a script cannot define a global; write 'local function'",
}
local FORM = "a script is one function, as in 'function(x, y) ... end', or locals and then "
  .. "'return function(x, y) ... end'"
---The fields that hold syntax, in the order in which they are resolved.
local CHILDREN = { "target", "operand", "inner", "call", "a", "b", "condition" }
local LISTS = { "keys", "arguments", "items", "values", "targets", "limits", "iterators" }

local visit

local function inside(scope)
  return setmetatable({ names = setmetatable({}, { __index = scope.names }) }, { __index = scope })
end

local function declare(scope, declarations)
  for _, declaration in ipairs(declarations) do
    visit(scope, declaration)
    scope.names[declaration.name] = declaration
  end
end

local function visit_block(scope, statements, declarations)
  scope = inside(scope)
  declare(scope, declarations or {})
  for _, statement in ipairs(statements) do
    table.insert(scope.open, statement)
    visit(scope, statement)
    table.remove(scope.open)
  end
end

local function mark_exit(scope, stops_at_loop)
  for i = #scope.open, 1, -1 do
    local statement = scope.open[i]
    if LOOPS[statement.tag] then
      statement.is_left = true
      if stops_at_loop then return end
    end
    statement.may_exit = true
  end
end

local visitors = {}

function visitors.Name(scope, name) name.declaration = scope.names[name.name] end

function visitors.Named(scope, item) visit(scope, item.value) end

function visitors.Function(scope, func)
  scope = inside(scope)
  scope.func, scope.open = func, {}
  visit_block(scope, func.body, func.parameters)
end

function visitors.Local(scope, statement) declare(scope, statement.variables) end

function visitors.LocalFunction(scope, statement)
  declare(scope, { statement.variable })
  visit(scope, statement.value)
end

function visitors.Assign(scope, statement)
  for _, target in ipairs(statement.targets) do
    if target.declaration then
      target.declaration.is_assigned = true
    elseif target.tag == "Name" then
      grammar.refuse(scope.source_name, target.line,
        "'%s' is not a local, so it cannot be assigned; declare it with 'local'", target.name)
    end
  end
end

function visitors.If(scope, statement)
  visit_block(scope, statement.if_true)
  visit_block(scope, statement.if_false or {})
end

function visitors.Do(scope, statement) visit_block(scope, statement.body) end

visitors.While = visitors.Do

function visitors.For(scope, loop) visit_block(scope, loop.body, { loop.variable }) end

function visitors.ForIn(scope, loop) visit_block(scope, loop.body, loop.variables) end

function visitors.Break(scope) mark_exit(scope, true) end

function visitors.Return(scope, statement)
  mark_exit(scope, false)
  if statement ~= scope.func.body[#scope.func.body] then scope.func.returns_early = true end
end

---`repeat body until c` is `while true do body if c then break end end`.
local function turn_into_while(loop)
  local line = loop.condition.line
  local exit = { tag = "Break", line = line }
  local test = { tag = "If", line = line, condition = loop.condition, if_true = { exit } }
  table.insert(loop.body, test)
  loop.tag, loop.condition = "While", { tag = "True", line = line }
end

function visit(scope, syntax)
  if UNSUPPORTED[syntax.tag] then
    grammar.refuse(scope.source_name, syntax.line, "%s", UNSUPPORTED[syntax.tag])
  end
  if syntax.tag == "Repeat" then turn_into_while(syntax) end
  for _, field in ipairs(CHILDREN) do
    if syntax[field] then visit(scope, syntax[field]) end
  end
  for _, field in ipairs(LISTS) do
    for _, item in ipairs(syntax[field] or {}) do visit(scope, item) end
  end
  if visitors[syntax.tag] then visitors[syntax.tag](scope, syntax) end
end

---The statements of the text, which is a chunk or only a function expression.
local function parse(text, source_name)
  local is_expression = grammar.starts_with_function_expression(text)
  text = (is_expression and "return " or "") .. text
  -- Lua's own compiler words syntax errors best, and bounds the nesting. Nothing is run.
  local compiled, problem = load(text, "=" .. source_name, "t", {})
  if not compiled then errors.raise("%s", problem) end
  return grammar.parse(text, "script", source_name)
end

---The function that a chunk's last statement returns or defines.
local function function_of(statement)
  if statement.tag == "GlobalFunction" or statement.tag == "LocalFunction" then
    return statement.value
  end
  local value = statement.tag == "Return" and #statement.values == 1 and statement.values[1]
  return value and value.tag == "Function" and value or nil
end

---The locals before the function become its first statements, so each call would set them anew.
local function check_constant(statement, source_name)
  for _, declaration in ipairs(statement.variables or { statement.variable }) do
    if declaration.is_assigned then
      grammar.refuse(source_name, declaration.line, "'%s' is outside the function, so it cannot be "
        .. "assigned; keep what lasts between calls in a tensor", declaration.name)
    end
  end
end

---@param text string A function, perhaps after locals that it uses.
---@param source_name string For messages.
---@return tvm.Syntax func
function resolve.script(text, source_name)
  if type(text) ~= "string" then
    errors.raise("%s: expected the text of a function, as in [[ function(x) ... end ]], not %s",
      source_name, errors.describe(text))
  end
  local locals = parse(grammar.without_mark(text), source_name)
  local last = table.remove(locals) or { line = 1 }
  local func = function_of(last)
  if not func then grammar.refuse(source_name, last.line, FORM) end
  ---@cast func -nil
  local scope = { source_name = source_name, names = {}, open = {} }
  for _, statement in ipairs(locals) do
    if statement.tag ~= "Local" and statement.tag ~= "LocalFunction" then
      grammar.refuse(source_name, statement.line, UNSUPPORTED[statement.tag] or FORM)
    end
    visit(scope, statement)
  end
  visit(scope, func)
  for _, statement in ipairs(locals) do check_constant(statement, source_name) end
  func.body = table.move(func.body, 1, #func.body, #locals + 1, locals)
  return func
end

return resolve
