-- Catches the uses of an expression that Lua accepts, but that would give a wrong kernel:
--
--   i == 0                  always false; no metamethod runs
--   if i:lt(n) then ...     always taken, as are `and`, `or` and `not`
--   weights[i] or 0         always nil, for a Lua list
--
-- A debug hook follows the user's code while a formula runs, and looks at what each comparison and
-- test is really given. The library's own formulas run with no hook.

local bytecode = require("tvm.te.bytecode")
local errors = require("tvm.runtime.errors")
local native = require("tvm.native")
local tir = require("tvm.tir")

local mistakes = {}

local OWN_SOURCE = debug.getinfo(1, "S").source
-- All stripped code has one source, so a stripped library cannot tell a user's from its own.
local LIBRARY = OWN_SOURCE:match("^(.*)te[/\\]mistakes%.lua$")
  or OWN_SOURCE == "=?" and "=?" or "=tvm"
local BUILDERS = LIBRARY .. "tir"

local EQUALITIES = { EQ = true, EQK = true, EQI = true }
local TESTS = { TEST = true, TESTSET = true, NOT = true }

---The functions of `math` that te has under the same name.
local MATHS = {}
for name in ("abs acos asin atan ceil cos exp floor fmod log max min sin sqrt tan"):gmatch("%a+") do
  MATHS[math[name]] = name
end

local OPERATORS = { fmod = "mod", max = "maximum", min = "minimum" }

---What to do with the operands of the user's `==`, `if`, `for` and indexing. `test` is also told
---whether the library has just returned the value, in which case the question is not if it is nil.
---@alias tvm.LuaChecks { equality: function, test: function?, loop: function, indexing: function }

---@class tvm.Watch
---@field checks tvm.LuaChecks
---@field frames tvm.WatchedFrame[] The calls in progress, innermost last.
---@field conditions tvm.Expr[] Those that the user's code built or tested.
---@field first_test? tvm.Expr
---@field tested_at table<tvm.Expr, string> Positions, for messages.
---@field is_used table<tvm.Expr, boolean> Whether it went into another expression, since its test.

---@class tvm.WatchedFrame
---@field func function
---@field cursor tvm.Cursor|false Only in the user's code.
---@field previous? tvm.Instruction
---@field called_builder? boolean Whether its latest call was to a maker of expressions.
---@field called_library? boolean Whether it was to any Lua function of ours.

local function starts_with(text, prefix) return text:sub(1, #prefix) == prefix end

local function is_users(info) return info.what ~= "C" and not starts_with(info.source, LIBRARY) end

local function is_condition(value) return tir.is_expr(value) and value.dtype == "bool" end

local function as_receiver(expr)
  local text = tostring(expr)
  local is_simple = text:find("^[%a_][%w_]*$") or text:find("^[%a_][%w_]*%b()$")
  return is_simple and text or "(" .. text .. ")"
end

local function check_equality(a, b)
  if not tir.is_expr(a) then a, b = b, a end
  if not tir.is_expr(a) or rawequal(a, b) then return end
  if type(b) ~= "number" and not tir.is_expr(b) then return end
  errors.raise("Lua's == and ~= cannot compare expressions: write %s:eq(%s) or %s:ne(%s), and "
    .. "choose with te.if_then_else (te.constant_value(x) gives a number that is already known)",
    as_receiver(a), b, as_receiver(a), b)
end

local function check_indexing(list, key)
  if type(list) ~= "table" or rawlen(list) == 0 or not tir.is_expr(key) then return end
  if rawget(list, key) ~= nil or getmetatable(list) then return end
  errors.raise("a Lua list cannot be indexed by the expression %s: pass the values as a "
    .. "te.placeholder, or loop over the list in Lua", key)
end

local function check_loop(first, last)
  if not tir.is_expr(first) and not tir.is_expr(last) then return end
  errors.raise("Lua's for cannot count from %s to %s, which is known only when the kernel runs: "
    .. "reduce over a te.reduce_axis, or write the loops in te.kernel", first, last)
end

local function truth_message(condition)
  return ("the condition %s is an expression, which Lua's if, and, or and not take for true: write "
    .. "te.if_then_else(condition, x, y), te.all(a, b), te.any(a, b) or te.logical_not(a) "
    .. "(to ask whether there is a condition at all, compare it with nil)"
  ):format(condition)
end

-- ---- The hook. In each function that it calls directly, level 3 is the hooked function. ----

local function note_arguments(watch, count)
  -- Varargs have negative numbers.
  for number = count, math.mininteger, -1 do
    local name, value = debug.getlocal(4, number)
    if not name and number < 0 then return end
    if tir.is_expr(value) then watch.is_used[value] = true end
  end
end

local function check_maths(name)
  for number = 1, 2 do
    local _, family = native.type_of(select(2, debug.getlocal(4, number)) or false)
    if family == "Expr" then
      errors.raise("math.%s takes only Lua numbers: for an expression write te.%s", name, name)
    elseif family == "GraphValue" then
      errors.raise("math.%s takes only Lua numbers: for a traced value write relay.%s", name,
        OPERATORS[name] or name)
    end
  end
end

local function enter(watch, is_tail_call)
  local info, frames = debug.getinfo(3, "Sfu"), watch.frames
  local is_builder = starts_with(info.source, BUILDERS)
  if MATHS[info.func] then check_maths(MATHS[info.func]) end
  if is_builder then note_arguments(watch, info.nparams) end
  if is_tail_call then
    frames[#frames] = nil
  elseif #frames > 0 then
    frames[#frames].called_builder = is_builder
    frames[#frames].called_library = starts_with(info.source, LIBRARY)
  end
  frames[#frames + 1] = { func = info.func, cursor = is_users(info) and bytecode.cursor(info.func) }
end

---An error ends calls with no event, so more than one may be over.
local function leave(watch)
  local func, frames = debug.getinfo(3, "f").func, watch.frames
  for depth = #frames, 1, -1 do
    if frames[depth].func == func then
      for i = #frames, depth, -1 do frames[i] = nil end
      return
    end
  end
end

local function registers_of_hooked()
  local values = {}
  for number = 0, math.maxinteger do
    local name, value = debug.getlocal(4, number + 1)
    if not name then break end
    values[number] = value
  end
  return function(number) return values[number] end
end

---Testing a variable for nil is fine, so the verdict waits to see if the condition is then used.
local function note_test(watch, condition)
  watch.is_used[condition] = nil
  local info = debug.getinfo(4, "Sl")
  watch.tested_at[condition] = ("%s:%d: "):format(info.short_src, info.currentline)
  watch.first_test = watch.first_test or condition
  table.insert(watch.conditions, condition)
end

local function step(watch)
  local frame = watch.frames[#watch.frames]
  if not frame or not frame.cursor then return end
  local cursor, previous, register = frame.cursor, frame.previous, registers_of_hooked()
  local instruction, position = cursor:step(register)
  frame.previous = instruction
  local returned = previous and previous.name == "CALL" and register(previous.a)
  local built = frame.called_builder and returned
  if is_condition(built) then table.insert(watch.conditions, built) end
  local checks = watch.checks
  if EQUALITIES[instruction.name] then checks.equality(cursor:operands(instruction, register)) end
  if instruction.name == "GETTABLE" then checks.indexing(cursor:operands(instruction, register)) end
  if instruction.name == "FORPREP" then
    checks.loop(register(instruction.a), (register(instruction.a + 1)))
  end
  local tested = TESTS[instruction.name] and cursor:operands(instruction, register)
  if not (tested and checks.test or is_condition(tested)) then return end
  -- The middle of `flag and this or that` is tested, though the choice is not about it.
  local has_other_way = instruction.is_target
    or instruction.name ~= "NOT" and cursor.code[position + 2].is_target
  if checks.test then
    local is_just_made = frame.called_library and rawequal(tested, returned)
    return checks.test(tested, is_just_made and not has_other_way)
  end
  local is_surely_wrong = rawequal(tested, built) or cursor:is_or_before_call(position)
  if is_surely_wrong and not has_other_way then errors.raise("%s", truth_message(tested)) end
  note_test(watch, tested)
end

local function hook_for(watch)
  return function(event)
    if event == "count" then
      step(watch)
    elseif event == "return" then
      leave(watch)
    else
      enter(watch, event == "tail call")
    end
  end
end

-- ---- Running a formula ----

---`a and b` loses the condition that it tests, and `a or b` loses the other.
local function check_conditions_used(watch, results)
  if not watch.first_test then return end
  for _, result in ipairs(results) do watch.is_used[result] = true end
  for _, condition in ipairs(watch.conditions) do
    if not watch.is_used[condition] then
      local tested = watch.tested_at[condition] and condition or watch.first_test
      error(watch.tested_at[tested] .. truth_message(tested), 0)
    end
  end
end

local function values_of(first, ...)
  return type(first) == "table" and first or { first, ... }
end

local FORMULA_CHECKS = { equality = check_equality, loop = check_loop, indexing = check_indexing }

local function new_watch(checks)
  return { checks = checks, frames = {}, conditions = {}, tested_at = {}, is_used = {} }
end

local function run_hooked(hook, formula, ...)
  local _ <close> = native.watch(hook)
  return formula(...)
end

---Call a function, with checks of one's own on the user's code that runs.
---@param checks tvm.LuaChecks
---@param func function
---@param ... any
---@return any ...
function mistakes.inspect(checks, func, ...)
  return run_hooked(hook_for(new_watch(checks)), func, ...)
end

---Call the library at full speed, even from code that is watched.
---@param func function
---@param ... any
---@return any ...
function mistakes.unwatched(func, ...) return run_hooked(false, func, ...) end

---Call a formula, and raise if it treats an expression as a Lua value.
---@param formula fun(...: tvm.Expr): any
---@param ... tvm.Expr
---@return any[] results It may return them one by one, or as a list.
function mistakes.watch(formula, ...)
  if not is_users(debug.getinfo(formula, "S")) then return values_of(formula(...)) end
  local watch = new_watch(FORMULA_CHECKS)
  local results = values_of(run_hooked(hook_for(watch), formula, ...))
  check_conditions_used(watch, results)
  return results
end

return mistakes
