-- Random nests of guards, bindings and loops go through every pass, and must then do what the
-- interpreter does with the original.

local L = require("spec.support.loops")
local tir = require("tvm.tir")

local ROWS, COLUMNS, INPUTS = 5, 27, 23

local function pick(choices) return choices[math.random(#choices)] end

local function random_index(scope)
  local index = tir.const(math.random(-6, 6))
  for _ = 1, math.random(2) do index = index + pick(scope) * pick({ 1, 1, 1, 2, 3, -1, -2 }) end
  return pick({ index, index, index, index // 3, index % 5, tir.min(index, pick(scope)) })
end

local function random_condition(scope, depth)
  if depth > 0 and math.random(3) == 1 then
    local join = pick({ tir.all, tir.all, tir.all, tir.any })
    return join(random_condition(scope, depth - 1), random_condition(scope, depth - 1))
  end
  local compare = pick({ tir.lt, tir.lt, tir.le, tir.gt, tir.ge, tir.ge, tir.eq, tir.ne })
  local condition = compare(random_index(scope), pick({ math.random(0, 12), pick(scope) }))
  return math.random(3) == 1 and L.masked(condition) or condition
end

local function random_value(nest, scope, depth)
  local choice = math.random(depth > 0 and 5 or 2)
  if choice == 1 then return random_index(scope):astype("float32") end
  if choice == 2 then
    return L.let(random_index(scope), function(i)
      return tir.if_then_else(tir.all(i:ge(0), i:lt(nest.inputs)), L.load(nest.input, i), -1)
    end)
  end
  local a, b = random_value(nest, scope, depth - 1), random_value(nest, scope, depth - 1)
  if choice == 3 then return tir.if_then_else(random_condition(scope, 1), a, b) end
  if choice == 4 then return L.let(a, function(x) return tir.if_then_else(x:lt(2), b, x) end) end
  return a + b
end

local function with(scope, var) return { var, table.unpack(scope) } end

-- Adds to one element of the output.
local function random_update(nest, scope, place, depth)
  local function inner(inner_scope) return random_update(nest, inner_scope, place, depth - 1) end
  local choice = depth > 0 and math.random(7) or 7
  if choice <= 2 then return L.when(random_condition(scope, 2), inner(scope)) end
  if choice == 3 then return L.when(random_condition(scope, 1), inner(scope), inner(scope)) end
  if choice == 4 then return L.seq(inner(scope), inner(scope)) end
  if choice == 5 then
    return L.let(random_index(scope), function(x) return inner(with(scope, x)) end)
  end
  if choice == 6 then
    return pick({ L.serial, L.unrolled })({ math.random(-1, 1), math.random(3) },
      function(k) return inner(with(scope, k)) end)
  end
  local old = L.load(nest.output, table.unpack(place))
  return L.store(nest.output, place, old + random_value(nest, scope, 2))
end

local function random_func()
  local columns, inputs = pick({ COLUMNS, L.size("n") }), pick({ INPUTS, L.size("m") })
  local nest = {
    inputs = inputs, input = L.buffer("A", { inputs }), output = L.buffer("B", { ROWS, columns }),
  }
  local lanes = pick({ 2, 4, 5, 8, 16 })
  return L.func({ nest.input, nest.output }, pick({ L.serial, L.parallel })(ROWS, function(row)
    return L.serial((columns + lanes - 1) // lanes, function(tile)
      local cases = pick({ {}, { (tile * lanes + lanes):le(columns) }, { row:lt(1), row:lt(4) } })
      local loop = pick({ L.vectorized, L.vectorized, L.serial })
      return L.specialize(cases, loop(lanes, function(lane)
        local column = tile * lanes + lane
        local scope = { row, tile, lane, column, column, tir.convert(columns) }
        local guard = pick({ column:lt(columns), L.masked(column:lt(columns)) })
        return L.when(guard, random_update(nest, scope, { row, column }, 3))
      end))
    end)
  end))
end

local function check(first_seed, last_seed)
  for seed = first_seed, last_seed do
    math.randomseed(seed)
    local succeeded, message =
      pcall(L.assert_agrees, random_func(), { L.whole_numbers({ INPUTS }) }, { ROWS, COLUMNS })
    assert(succeeded, ("seed %d: %s"):format(seed, tostring(message)))
  end
end

describe("random loop nests", function()
  it("agree with the interpreter", function() check(1, 50) end)
  it("agree with the interpreter, many times over #heavy", function() check(51, 1000) end)
end)
