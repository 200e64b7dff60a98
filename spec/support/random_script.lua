-- Random scripts over float64 and int64 tensors, which the Lua interpreter can also run.
--
-- A variable keeps one type, no integer is divided by zero and no float is summed in parallel,
-- since there a script may differ from Lua. Some indices are out of range, and some loops race.

local choices = require("spec.support.choices")
local nd = require("tvm").nd

local pick, chance = choices.pick, choices.chance

local random_script = {}

local TENSORS = { integer = { "p", "q" }, float = { "x", "y" } }
local CONSTANTS = {
  integer = { "0", "1", "2", "3", "7", "(-1)", "(-5)", "63", "64", "0x7fffffff", "2654435761",
    "6364136223846793005", "math.maxinteger", "math.mininteger", "((1 << 53) + 1)",
    "K", "(#x)", "n" },
  float = { "0.0", "1.0", "0.5", "(-2.25)", "3.", "1e-3", "0x1p53", "math.pi", "math.huge", "F",
    "(-0.0)", "s" },
  boolean = { "true", "false", "flag" },
}
-- I, F and B stand for an integer, a float and a boolean; N for either kind of number.
local FORMS = {
  integer = { "(I + I)", "(I - I)", "(I * I)", "(I + I * I)", "(I // (I | 1))", "(I % (I | 1))",
    "(I % 5)", "(I // 4)", "(I // -3)", "(I & I)", "(I | I)", "(I ~ I)", "(~I)", "(- I)",
    "(I << I)", "(I >> I)", "(I >> 3)", "math.abs(I)", "math.min(I, I)", "math.max(I, I, I)",
    "(B and I or I)", "math.floor(limit(F))", "math.ceil(limit(F))", "math.fmod(I, I | 1)",
    "(math.tointeger(F) or I)", "(math.modf(limit(F)))" },
  float = { "(F + N)", "(N - F)", "(F * N)", "(F * F + F)", "(N / N)", "(F // N)", "(N % F)",
    "(- F)", "(N ^ 2)", "(math.abs(F) ^ 0.3)", "math.sqrt(N)", "math.abs(F)", "math.min(F, F)",
    "math.max(F, F)", "(B and F or F)", "math.sin(N)", "math.exp(F)", "math.log(N)",
    "math.atan(N, N)", "math.fmod(F, N)", "limit(F)", "(I + 0.0)", "math.log(F, 2)" },
  boolean = { "(N < N)", "(N <= N)", "(I > I)", "(F >= F)", "(N == N)", "(I ~= I)", "(not B)",
    "(B and B)", "(B or B)", "(B == B)", "(I % 2 == 0)", "math.ult(I, I)" },
}
local TYPES = { I = "integer", F = "float", B = "boolean" }
local PRELUDE = [[
local function limit(v)
  if v ~= v then return 0.0 elseif v > 99 then return 99.0 end
  return math.max(v, -99.0)
end]]

local expression, block

local function inside(scope, changes)
  local inner = setmetatable(changes or {}, { __index = scope })
  inner.variables = { table.unpack(scope.variables) }
  inner.functions = { table.unpack(scope.functions) }
  inner.depth = scope.depth + 1
  return inner
end

local function declare(scope, kind, is_fixed)
  scope.names.count = scope.names.count + 1
  local name = kind:sub(1, 1) .. scope.names.count
  table.insert(scope.variables,
    { name = name, kind = kind, is_fixed = is_fixed, owner = scope.owner })
  return name
end

local function find(list, accepts)
  local found = {}
  for _, item in ipairs(list) do found[#found + 1] = accepts(item) and item or nil end
  return #found > 0 and pick(found) or nil
end

local function index(scope, tensor)
  if scope.index and chance(0.85) then
    if chance(0.93) then return scope.index end
    return pick({ "#x - 1 - @", "@ // 2", "(@ + 1) % #x", "@ + 1", "@ - 1" }):gsub("@", scope.index)
  end
  if chance(0.02) then return expression(scope, "integer", 1) end
  return expression(scope, "integer", 1) .. " % #" .. tensor
end

local function element(scope, kind)
  if kind == "float" and chance(0.25) then
    local column = scope.column or tostring(math.random(0, 2))
    return ("m[%s][%s]"):format(index(scope, "m"), column)
  end
  local tensor = pick(TENSORS[kind])
  return ("%s[%s]"):format(tensor, (index(scope, tensor)))
end

function expression(scope, kind, depth)
  if depth > 0 and chance(0.75) then
    local callee = chance(0.15) and find(scope.functions, function(f) return f.kind == kind end)
    local form = callee and "(" .. callee.name .. "(I, F))" or pick(FORMS[kind])
    return (form:gsub("[IFBN]", function(mark)
      return expression(scope, TYPES[mark] or pick({ "integer", "float" }), depth - 1)
    end))
  end
  if kind ~= "boolean" and depth >= 0 and chance(0.35) then return element(scope, kind) end
  local variable = chance(0.65) and find(scope.variables, function(v) return v.kind == kind end)
  return variable and variable.name or pick(CONSTANTS[kind])
end

local function any_kind() return pick({ "integer", "integer", "float", "float", "boolean" }) end

local function assignable(scope)
  return find(scope.variables, function(variable)
    return not variable.is_fixed and variable.owner == scope.owner
  end)
end

local function loop(scope, header, traits)
  local inner = inside(scope)
  inner.may_break = not traits.is_parallel and chance(0.4)
  if traits.is_parallel then inner.may_return, inner.owner = false, {} end
  local name = declare(inner, traits.kind or "integer", true)
  if traits.is_over_tensors then inner.index = name end
  if traits.is_over_columns then inner.column = name end
  return ("for %s %s do\n%s\nend"):format(name, header, block(inner))
end

local statements = {}

function statements.declare(scope)
  local kind = any_kind()
  local value = expression(scope, kind, 3)
  return ("local %s = %s"):format(declare(scope, kind), value)
end

function statements.assign(scope)
  local a, b = assignable(scope), assignable(scope)
  if not a or not b then return statements.declare(scope) end
  if a == b or chance(0.7) then return ("%s = %s"):format(a.name, expression(scope, a.kind, 3)) end
  return ("%s, %s = %s, %s"):format(a.name, b.name, expression(scope, a.kind, 1),
    expression(scope, b.kind, 1))
end

function statements.accumulate(scope)
  local total = find(scope.variables, function(variable)
    local is_exact = variable.kind == "integer" or variable.owner == scope.owner
    return is_exact and not variable.is_fixed and variable.kind ~= "boolean"
  end)
  if not total or scope.result then return statements.declare(scope) end
  local form = pick({ "@ = @ + %s", "@ = @ - %s", "@ = %s * @", "@ = math.max(@, %s)" })
  return form:gsub("@", total.name):format(expression(scope, total.kind, 2))
end

function statements.store(scope)
  if scope.result then return statements.assign(scope) end
  local kind = pick({ "integer", "float" })
  if kind == "integer" and chance(0.15) then
    return ("atomic_add(q, %s, %s)"):format(index(scope, "q"), expression(scope, kind, 2))
  end
  return ("%s = %s"):format(element(scope, kind), expression(scope, kind, 3))
end

function statements.branch(scope)
  local function clause()
    return ("if %s then\n%s\n"):format(expression(scope, "boolean", 2), block(inside(scope), true))
  end
  local text = clause() .. (chance(0.25) and "else" .. clause() or "")
  return text .. (chance(0.4) and "else\n" .. block(inside(scope), true) .. "\nend" or "end")
end

function statements.sweep(scope)
  if chance(0.35) then
    return loop(scope, "in parallel(#x)", { is_over_tensors = true, is_parallel = true })
  end
  return loop(scope, pick({ "in range(#x)", "in range(#x)", "= 0, #x - 1", "= #x - 1, 0, -1",
    "= 1, #x - 2", "in range(1, #x, 2)", "= 0, n - 1", "in range(n)" }), { is_over_tensors = true })
end

function statements.count(scope)
  if chance(0.3) then return loop(scope, "in range(3)", { is_over_columns = true }) end
  if chance(0.2) then return loop(scope, "= 0.5, s, 0.75", { kind = "float" }) end
  local header = pick({ "= @ % 5, @ % 7", "= @ % 9, -2, -(@ % 3 + 1)", "= -2, limit(s)",
    "in range(@ % 6, 0, -2)", "= math.maxinteger - 2, math.maxinteger", "= 1, @ % 20, 3" })
  return loop(scope, header:gsub("@", function() return expression(scope, "integer", 1) end), {})
end

statements["repeat"] = function(scope)
  local fuel = declare(scope, "integer", true)
  local inner = inside(scope, { may_break = true })
  local condition = expression(scope, "boolean", 2)
  local form = chance(0.5) and "local @ = 0\nwhile @ < 4 and %s do\n@ = @ + 1\n%s\nend"
    or "local @ = 0\nrepeat\n@ = @ + 1\nlocal done = %s\n%s\nuntil done or @ > 3"
  return form:gsub("@", fuel):format(condition, block(inner))
end

function statements.define(scope)
  local kind = any_kind()
  local inner = inside(scope, { result = kind, may_return = true, may_break = false, owner = {} })
  local parameters = declare(inner, "integer") .. ", " .. declare(inner, "float")
  local body, name = block(inner), declare(scope, "g", true)
  table.insert(scope.functions, { name = name, kind = kind })
  return ("local function %s(%s)\n%s\nreturn %s\nend"):format(name, parameters, body,
    expression(inner, kind, 2))
end

local SIMPLE = { "declare", "assign", "accumulate", "store", "store" }
local COMPOUND = { "branch", "branch", "sweep", "sweep", "count", "repeat", "define" }

local function results(scope)
  if scope.result then return expression(scope, scope.result, 2) end
  return expression(scope, "integer", 1) .. ", " .. expression(scope, "float", 1)
end

function block(scope, may_jump)
  local lines = {}
  for i = 1, math.random(1, scope.depth == 0 and 6 or 3) do
    local is_compound = chance(({ [0] = 0.6, 0.45, 0.2 })[scope.depth] or 0)
    lines[i] = statements[pick(is_compound and COMPOUND or SIMPLE)](scope)
  end
  if may_jump and scope.may_break and chance(0.6) then
    lines[#lines + 1] = "break"
  elseif may_jump and scope.may_return and chance(scope.result and 0.5 or 0.1) then
    lines[#lines + 1] = "return " .. results(scope)
  end
  return table.concat(lines, "\n")
end

local function filled(shape, dtype, make)
  local tensor, elements = nd.empty(shape, { dtype = dtype }), {}
  for i = 1, tensor.size do elements[i] = make() end
  tensor:copyfrom(elements)
  return tensor
end

local function some_integer() return chance(0.9) and math.random(-9, 9) or math.random(0) end

local function some_float()
  return chance(0.95) and math.random() * 8 - 4 or pick({ 0.0, 2.0, 0 / 0, -math.huge, 2.0 ^ 63 })
end

---Returns the text, the arguments and the environment.
function random_script.new(seed)
  math.randomseed(seed)
  local scope = { variables = {}, functions = {}, names = { count = 0 }, depth = 0, owner = {},
    may_return = true }
  local totals = ("local %s, %s = n, s"):format(declare(scope, "integer"), declare(scope, "float"))
  local text = ("function(x, y, m, p, q, n, s, flag)\n%s\n%s\n%s\nreturn i1, f2\nend")
    :format(PRELUDE, totals, block(scope))
  local count = pick({ 1, 3, 8, 21, 37 })
  return text, {
    filled({ count }, "float64", some_float), filled({ count + 1 }, "float64", some_float),
    filled({ count, 3 }, "float64", some_float), filled({ count }, "int64", some_integer),
    filled({ count + 2 }, "int64", some_integer), math.random(-1, count), math.random() * 4,
    chance(0.5),
  }, { K = 12, F = 0.1 }
end

return random_script
