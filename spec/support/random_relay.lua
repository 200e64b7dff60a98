-- Random well-typed programs, each as text and as a Lua function that shares no code with tvm.
--
-- An expression is its text and a function from an environment to its value. Integers stay small.

local choices = require("spec.support.choices")

local pick, chance = choices.pick, choices.chance

local TYPES = {
  int = "int32", vector = "Tensor[(?,), int32]", list = "List[int32]",
  pair = "(int32, List[int32])", func = "fn(int32) -> int32", ref = "ref[int32]",
}
local KINDS = { "int", "int", "vector", "list", "pair", "func", "ref" }

local generate
local count, seed = 0, 0

-- The low bits of the next random key, which is SplitMix64's.
local function draw()
  seed = seed + 0x9E3779B97F4A7C15
  local mixed = (seed ~ seed >> 30) * 0xBF58476D1CE4E5B9
  mixed = (mixed ~ mixed >> 27) * 0x94D049BB133111EB
  return (mixed ~ mixed >> 31) & 63
end

local function bind(scope, kind)
  count = count + 1
  local name = ("%%v%d"):format(count)
  return name, { name = name, kind = kind, outer = scope }
end

local function with(env, name, value) return setmetatable({ [name] = value }, { __index = env }) end

-- Operands are generated, and later evaluated, from left to right.
local function form(format, kinds, compute)
  return function(scope, depth)
    local texts, operands = {}, {}
    for position, kind in ipairs(kinds) do
      texts[position], operands[position] = generate(kind, scope, depth - 1)
    end
    return format:format(table.unpack(texts)), function(env)
      local values = {}
      for position, operand in ipairs(operands) do values[position] = operand(env) end
      return compute(table.unpack(values))
    end
  end
end

local function mapped(list, change)
  local result = {}
  for position, item in ipairs(list) do result[position] = change(item) end
  return result
end

local function joined(a, b) return table.move(b, 1, #b, #a + 1, { table.unpack(a) }) end

local function total(list)
  local sum = 0
  for _, item in ipairs(list) do sum = sum + item end
  return sum % 97
end

local function number()
  local value = math.random(0, 9)
  return tostring(value), function() return value end
end

local function lambda(scope, depth)
  local name, inner = bind(scope, "int")
  local text, body = generate("int", inner, depth - 1)
  return ("fn(%s: int32) { %s }"):format(name, text), function(env)
    return function(x) return body(with(env, name, x)) end
  end
end

local function loop(scope, depth)
  local go = bind(scope, "func")
  local total_name, inner = bind(scope, "int")
  local text, step = generate("int", inner, depth - 1)
  local trips_text, trips = generate("int", scope, depth - 1)
  local format = "{ let %s = fn(%%n: int32, %s: int32) -> int32 { if (%%n == 0) { %s } else "
    .. "{ %s(%%n - 1, %s) } }; %s((%s) %% 3, 1) }"
  return format:format(go, total_name, total_name, go, text, go, trips_text), function(env)
    local value = 1
    for _ = 1, trips(env) % 3 do value = step(with(env, total_name, value)) end
    return value
  end
end

local FORMS = {
  int = {
    number,
    form("((%s + %s) %% 97)", { "int", "int" }, function(a, b) return (a + b) % 97 end),
    form("((%s * %s) %% 97)", { "int", "int" }, function(a, b) return a * b % 97 end),
    form("{ %%0 = %s; (%%0 * %%0 + %%0) %% 97 }", { "int" }, function(a)
      return (a * a + a) % 97
    end),
    form("(%s)(%s)", { "func", "int" }, function(f, x) return f(x) end),
    form("@twice(%s, %s)", { "func", "int" }, function(f, x) return f(f(x)) end),
    form("(!(%s))", { "ref" }, function(ref) return ref.value end),
    form("@swap(%s, %s)", { "ref", "int" }, function(ref, x)
      ref.value, x = x, ref.value
      return x
    end),
    form("(%s).0", { "pair" }, function(pair) return pair[1] end),
    form("(sum(%s) %% 97)", { "vector" }, total),
    form("(@sum(%s) %% 97)", { "list" }, total),
    form("@square(%s)", { "int" }, function(x) return x * x % 97 end),
    form("@draw()", {}, draw),
    form("(%s + @draw())", { "int" }, function(x) return x + draw() end),
    loop,
  },
  vector = {
    form("expand_dims(%s, axis=0)", { "int" }, function(x) return { x } end),
    form("concatenate(%s, %s, axis=0)", { "vector", "vector" }, joined),
    form("((%s + %s) %% 97)", { "vector", "int" }, function(vector, x)
      return mapped(vector, function(element) return (element + x) % 97 end)
    end),
  },
  list = {
    form("Cons(%s, Nil)", { "int" }, function(x) return { x } end),
    form("Nil", {}, function() return {} end),
    form("Cons(%s, %s)", { "int", "list" }, function(x, list) return joined({ x }, list) end),
    form("@map(%s, %s)", { "func", "list" }, function(f, list) return mapped(list, f) end),
    form("@concat(%s, %s)", { "list", "list" }, joined),
    form("(%s).1", { "pair" }, function(pair) return pair[2] end),
  },
  pair = { form("(%s, %s)", { "int", "list" }, function(...) return { ... } end) },
  func = {
    lambda,
    form("@id", {}, function() return function(x) return x end end),
    form("@compose(%s, %s)", { "func", "func" }, function(f, g)
      return function(x) return f(g(x)) end
    end),
  },
  ref = { form("ref(%s)", { "int" }, function(x) return { value = x } end) },
}

local ANY_KIND = {}

function ANY_KIND.let(kind, scope, depth)
  local own = pick(KINDS)
  local name, inner = bind(scope, own)
  local value_text, value = generate(own, scope, depth - 1)
  local body_text, body = generate(kind, inner, depth - 1)
  local annotation = (own == "vector" or chance(0.3)) and ": " .. TYPES[own] or ""
  return ("{ let %s%s = %s; %s }"):format(name, annotation, value_text, body_text), function(env)
    return body(with(env, name, value(env)))
  end
end

function ANY_KIND.branch(kind, scope, depth)
  local condition_text, condition =
    form("%s < %s", { "int", "int" }, function(a, b) return a < b end)(scope, depth)
  local first_text, first = generate(kind, scope, depth - 1)
  local second_text, second = generate(kind, scope, depth - 1)
  return ("(if (%s) { %s } else { %s })"):format(condition_text, first_text, second_text),
    function(env) return (condition(env) and first or second)(env) end
end

function ANY_KIND.match(kind, scope, depth)
  local list_text, list = generate("list", scope, depth - 1)
  local head, inner = bind(scope, "int")
  local rest, innermost = bind(inner, "list")
  local full_text, full = generate(kind, innermost, depth - 1)
  local empty_text, empty = generate(kind, scope, depth - 1)
  local format = "(match (%s) { Cons(%s: int32, %s) => (%s), _ => (%s) })"
  return format:format(list_text, head, rest, full_text, empty_text), function(env)
    local items = list(env)
    if #items == 0 then return empty(env) end
    return full(with(with(env, head, items[1]), rest, { table.unpack(items, 2) }))
  end
end

function ANY_KIND.write(kind, scope, depth)
  local write_text, write =
    form("(%s) := %s", { "ref", "int" }, function(ref, x) ref.value = x end)(scope, depth)
  local text, value = generate(kind, scope, depth - 1)
  return ("{ %s; %s }"):format(write_text, text), function(env)
    write(env)
    return value(env)
  end
end

function generate(kind, scope, depth)
  local names, entry = {}, scope
  while entry do
    names[#names + 1], entry = entry.kind == kind and entry.name or nil, entry.outer
  end
  if #names > 0 and chance(depth <= 0 and 0.8 or 0.15) then
    local name = pick(names)
    return name, function(env) return env[name] end
  end
  if depth <= 0 then return FORMS[kind][1](scope, depth) end
  if chance(0.6) then return pick(FORMS[kind])(scope, depth) end
  return ANY_KIND[pick({ "let", "let", "write", "branch", "match" })](kind, scope, depth)
end

local HEADER = [[
import prelude
def @twice(%f, %x) { %f(%f(%x)) }
def @swap(%r, %x) { let %old = !%r; %r := %x; %old }
def @square(%x: int32) { %x * %x % 97 }
def @draw() { cast(random.key() % 64, dtype=int32) }
def @main(%x: int32) -> (int32, List[int32], int32) {
  let %r = ref(%x);
]]

-- The text, and a function from main's integer to its two integers and the list between them.
return function(depth)
  count = 0
  local scope = { name = "%r", kind = "ref", outer = { name = "%x", kind = "int" } }
  local text, value =
    form("%s, %s, !%%r", { "int", "list" }, function(...) return { ... } end)(scope, depth)
  return HEADER .. "  (" .. text .. ")\n}\n", function(x)
    local env = { ["%x"] = x, ["%r"] = { value = x } }
    seed = 0
    local results = value(env)
    return { results[1], { tag = "List", table.unpack(results[2]) }, env["%r"].value }
  end
end
