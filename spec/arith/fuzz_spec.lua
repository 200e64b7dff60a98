-- Random expressions under random facts, against a plain evaluator.

local arith = require("tvm.arith")
local integers = require("spec.support.integers")
local ir = require("tvm.ir")
local tir = require("tvm.tir")

local random = math.random
local function pick(list) return list[random(#list)] end

local FACTORS = { 2, 2, 3, 4, 4, 6, 8, 12, 16 }
local EXTREMES = {
  math.mininteger, math.mininteger + 1, math.maxinteger, math.maxinteger - 1, 1 << 62, -(1 << 62),
  1 << 32, (1 << 31) - 1, 6364136223846793005, 127, 128, 255, -128,
}

-- Each variable comes with a way to draw its value from those of the earlier ones.
local function new_world(has_data)
  local world = { vars = {}, draws = {}, facts = {}, ranges = {}, has_data = has_data }
  local function add(var, draw)
    world.vars[#world.vars + 1], world.draws[var] = var, draw
    return var
  end
  local sizes = {}
  for index = 1, random(3) do
    local size = integers.size("n" .. index)
    sizes[index] = add(size, function() return random(0, pick({ 3, 20 })) end)
  end
  world.sizes = sizes
  for index = 1, random(3) do
    local a, b, c = pick(sizes), pick(sizes), pick(FACTORS)
    local extent = pick({ c, c, a, a * b, a * c, (a + c - 1) // c, a - 2, (a - 1) * (b - 1) })
    local min = random(4) == 1 and pick({ -3, 2, pick(world.vars) }) or 0
    local is_axis = tir.constant_value(min) and random(3) == 1
    local name = "i" .. index
    local var = is_axis and integers.axis(name, extent, min) or integers.scalar(name)
    local in_range = tir.all(var:ge(min), var:lt(min + extent))
    table.insert(is_axis and world.ranges or world.facts, in_range)
    local first, count = integers.evaluator(min), integers.evaluator(extent)
    add(var, function(values) return first(values) + random(math.max(count(values), 1)) - 1 end)
  end
  for index = 1, has_data and 2 or 0 do
    local dtype = pick({ "int64", "int64", "int32", "int8", "uint8" })
    add(integers.scalar("x" .. index, dtype), function()
      return integers.wrap(pick({ random(-9, 9), pick(EXTREMES) - random(0, 2), random(0) }), dtype)
    end)
  end
  return world
end

local random_index

local function random_condition(world, depth)
  local choice = random(depth > 0 and 10 or 6)
  if choice <= 6 then
    local compare = pick({ tir.lt, tir.lt, tir.le, tir.le, tir.eq, tir.ne })
    return compare(random_index(world, depth), random_index(world, depth - 1))
  end
  local first = random_condition(world, depth - 1)
  if choice == 7 then return tir.logical_not(first) end
  if choice == 8 then return integers.call("masked", first) end
  return pick({ tir.all, tir.any })(first, random_condition(world, depth - 1))
end

local function random_divisor(world)
  local size = pick(world.sizes)
  if random(3) > 1 then return random(8) > 1 and pick(FACTORS) or -pick(FACTORS) end
  return pick({ size, size, size * pick(world.sizes), size * 2, size - 1, size + 1 })
end

local BINARY = {
  function(a, b) return a + b end, function(a, b) return a - b end,
  function(a, b) return a * b end, tir.min, tir.max,
}
local RARE = {
  tir.floordiv, tir.floormod, tir.truncdiv, tir.truncmod,
  function(a, b) return a & b end, function(a, b) return a | b end,
  function(a, b) return a ~ b end, function(a, b) return a >> b end,
  function(a) return tir.abs(a) end,
}

-- Each takes an index, and a function that makes more.
local SHAPES = {
  function(_, a, more) return pick(BINARY)(a, more()) end,
  function(_, a, more) return pick(BINARY)(a, more()) end,
  function(_, a, more) return pick(BINARY)(a, pick(BINARY)(a, more())) end,
  function(_, a, more) return pick(RARE)(a, more()) end,
  function(world, a, more) return a * random_divisor(world) + more() end,
  function(_, a) return a + random(-9, 9) end,
  function(world, a) return a // random_divisor(world) end,
  function(world, a) return a % random_divisor(world) end,
  function(world, a) return pick({ tir.truncdiv, tir.truncmod })(a, random_divisor(world)) end,
  function(world, a)
    local b, c = random_divisor(world), random_divisor(world)
    local digits = { a // (b * c) * b * c, a // b % c * b, a % b, a // b * b, -a, a % (b * c) }
    return pick(digits) + pick(digits) + pick(digits)
  end,
  function(world, a, more) return tir.if_then_else(random_condition(world, 1), a, more()) end,
  function(_, a, more)
    local b = more()
    return tir.if_then_else(pick({ tir.lt, tir.le, tir.eq })(a, b), pick({ a, b }), pick({ a, b }))
  end,
  function(world, a, more)
    local dtype = world.has_data and pick({ "int8", "uint8", "int32" }) or "int32"
    local operation = pick(random(2) == 1 and BINARY or RARE)
    return operation(a:astype(dtype), more():astype(dtype)):astype("int64")
  end,
  function(_, a, more)
    local var = integers.scalar("bound")
    return ir.make("Bind", { var = var, value = a, body = pick(BINARY)(var, more()) })
  end,
}

function random_index(world, depth)
  if depth > 0 and random(8) > 1 then
    local function more() return random_index(world, depth - random(2)) end
    return pick(SHAPES)(world, random_index(world, depth - 1), more)
  end
  if random(5) > 1 then return pick(world.vars):astype("int64") end
  return tir.const(world.has_data and random(4) == 1 and pick(EXTREMES) or random(-4, 12))
end

local function all_hold(facts, values)
  for _, fact in ipairs(facts) do
    if fact(values) == 0 then return false end
  end
  return true
end

-- Adds a few facts, and gives values of the variables that satisfy them all.
local function sample(world)
  for _ = 1, random(0, 2) do
    world.facts[#world.facts + 1] = random_condition(world, random(0, 2))
  end
  local facts, samples = {}, {}
  for _, list in ipairs({ world.facts, world.ranges }) do
    for _, fact in ipairs(list) do facts[#facts + 1] = integers.evaluator(fact) end
  end
  for _ = 1, 30 do
    local values = {}
    for _, var in ipairs(world.vars) do values[var] = world.draws[var](values) end
    if all_hold(facts, values) then samples[#samples + 1] = values end
  end
  return samples
end

local function fail(world, values, problem, ...)
  local lines = { problem:format(...) }
  for _, fact in ipairs(world.facts) do lines[#lines + 1] = "given " .. tostring(fact) end
  for _, var in ipairs(world.vars) do
    lines[#lines + 1] = ("%s: %s = %d"):format(var.name, var.dtype, values[var])
  end
  error(table.concat(lines, "\n"), 0)
end

local function check_same(world, samples, expression, result)
  local expected, actual = integers.evaluator(expression), integers.evaluator(result)
  for _, values in ipairs(samples) do
    if expected(values) ~= actual(values) then
      fail(world, values, "%s\nis not %s", expression, result)
    end
  end
end

local function check_between(world, samples, index, min, max)
  local value = integers.evaluator(index)
  local low, high = integers.evaluator(min or index), integers.evaluator(max or index)
  for _, values in ipairs(samples) do
    if value(values) < low(values) or value(values) > high(values) then
      fail(world, values, "%s\nis not within [%s, %s]", index, min, max)
    end
  end
end

-- A limit that one sample just breaks must not be proved.
local function check_limits(world, samples, index)
  local other = random_index(world, random(0, 1))
  local values = samples[1] and pick(samples)
  if not values then return end
  local limit = other + integers.evaluator(index - other)(values)
  for _, compare in ipairs({ tir.lt, tir.gt, tir.ne }) do
    local condition = compare(index, limit)
    if arith.prove(condition, world.facts) then fail(world, values, "proved %s", condition) end
  end
end

local function check_interval(world, samples, index)
  local position = random(2, #world.vars)
  local key, start = world.vars[position], world.vars[random(position - 1)]:astype("int64")
  local min = pick({ start, start * 2, start - 3, 0 })
  local domain = { var = key, min = min, max = min + pick({ 3, 7, world.sizes[1] }) }
  if ir.mentions(domain.max, key) then return end
  local inside, members = integers.evaluator(tir.all(key:ge(min), key:le(domain.max))), {}
  for _, values in ipairs(samples) do
    if inside(values) == 1 then members[#members + 1] = values end
  end
  local low, high = arith.interval(index, { domain }, world.facts)
  assert(not ir.mentions(low or 0, key) and not ir.mentions(high or 0, key), "an end has the key")
  check_between(world, members, index, low, high)
end

local function check_one(seed)
  math.randomseed(seed)
  local world = new_world(seed % 3 == 0)
  local samples = sample(world)
  local index, condition = random_index(world, random(4)), random_condition(world, random(0, 3))
  check_same(world, samples, index, arith.simplify(index, world.facts))
  check_same(world, samples, condition, arith.simplify(condition, world.facts))
  check_limits(world, samples, index)
  check_between(world, samples, index, arith.bounds(index, world.facts))
  check_interval(world, samples, index)
  local var = pick(world.vars)
  local base, stride = arith.split_linear(index, var, world.facts)
  if base then
    assert(not ir.mentions(base, var) and not ir.mentions(stride, var), "a part has the variable")
    check_same(world, samples, index, base + stride * var:astype("int64"))
  end
end

local function check_seeds(first, last)
  for seed = first, last do
    local ok, problem = pcall(check_one, seed)
    if not ok then error(("seed %d: %s"):format(seed, problem), 0) end
  end
end

describe("the analyzer, on random expressions", function()
  it("agrees with evaluation", function() check_seeds(1, 1200) end)
  it("agrees with evaluation on many more #heavy", function() check_seeds(1201, 20000) end)
end)
