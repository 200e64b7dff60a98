-- Seeded random programs of branches, loops, filters and sequences, against plain Lua.
--
-- A program works on vectors of small integers and on lists of them. It is a function of a set of
-- operations, so the same one builds a graph and computes the expected result.

local choices = require("spec.support.choices")
local graphs = require("spec.support.graphs")
local tvm = require("tvm")

local nd, relay, te = tvm.nd, tvm.relay, tvm.te

local LONGEST = 9

local function collect(list, element)
  local result = {}
  for _, item in ipairs(list) do result[#result + 1] = element(item) end
  return result
end

local function joined(a, b) return table.move(b, 1, #b, #a + 1, { table.unpack(a) }) end

local function total(vector)
  local sum = #vector
  for _, element in ipairs(vector) do sum = sum + element end
  return sum
end

local plain = {}
function plain.mix(a, b) return collect(a, function(x) return (x + total(b)) % 7 end) end
function plain.filter(a) return collect(a, function(x) return x > 1 and x or nil end) end
function plain.join(a, b) return table.move(joined(a, b), 1, LONGEST, 1, {}) end
function plain.push(list, a) return joined(list, { a }) end
function plain.pick(list, a) return list[total(a) % #list + 1] end
function plain.start(a) return { a } end

function plain.branch(a, if_true, if_false) return (total(a) % 2 == 0 and if_true or if_false)() end

function plain.loop(a, state, body)
  for _ = 1, total(a) % 3 do state = body(state) end
  return state
end

local function total_of(a) return relay.sum(a) + a:dim(0) end

local traced = { push = relay.sequence.insert }
function traced.mix(a, b) return (a + total_of(b)) % 7 end
function traced.start(a) return relay.sequence.construct({ a }) end

function traced.filter(a)
  return relay.take(a, relay.squeeze(relay.argwhere(relay.greater(a, 1)), { axis = 1 }))
end

function traced.join(a, b)
  return relay.strided_slice(relay.concatenate({ a, b }), { begin = 0, stop = LONGEST })
end

function traced.pick(list, a)
  return relay.sequence.at(list, total_of(a) % relay.sequence.length(list))
end

function traced.branch(a, if_true, if_false)
  return { relay.branch(relay.equal(total_of(a) % 2, 0),
    function() return table.unpack(if_true()) end,
    function() return table.unpack(if_false()) end) }
end

function traced.loop(a, state, body)
  local trips = total_of(a) % 3
  local function trip(left, ...)
    return relay.greater(left, 1), joined({ left - 1 }, body({ ... }))
  end
  return { select(2, relay.loop(relay.greater(trips, 0), joined({ trips }, state), trip)) }
end

---A function from the vectors and lists in scope to two vectors and a list.
local function random_block(depth)
  local steps = {}
  for position = 1, math.random(0, 4) do
    local kind = math.random(depth > 0 and 8 or 5)
    steps[position] = { kind = kind, math.random(99), math.random(99), math.random(99) }
    steps[position].blocks = kind > 5 and { random_block(depth - 1), random_block(depth - 1) }
  end
  steps[#steps + 1] = { math.random(0, 2), math.random(0, 3), math.random(0, 1) }
  return function(ops, vectors, lists)
    local function add(results)
      vectors, lists = joined(vectors, { results[1], results[2] }), joined(lists, { results[3] })
    end
    for _, step in ipairs(steps) do
      local a, b = vectors[#vectors - step[1] % #vectors], vectors[#vectors - step[2] % #vectors]
      local list, kind = lists[#lists - step[3] % #lists], step.kind
      if not kind then return { a, b, list } end
      if kind <= 5 then
        add({ kind == 1 and ops.mix(a, b) or kind == 2 and ops.filter(a)
          or kind == 3 and ops.join(a, b) or kind == 4 and ops.pick(list, a) or a,
          [3] = kind == 5 and ops.push(list, b) or nil })
      elseif kind == 6 then
        add(ops.branch(a, function() return step.blocks[1](ops, vectors, lists) end,
          function() return step.blocks[2](ops, vectors, lists) end))
      else
        add(ops.loop(a, { a, b, list }, function(state)
          local visible = joined(vectors, { state[1], state[2] })
          return step.blocks[1](ops, visible, joined(lists, { state[3] }))
        end))
      end
    end
  end
end

local function random_vector()
  local vector = {}
  for position = 1, math.random(0, LONGEST) do vector[position] = math.random(0, 6) end
  return vector
end

local function tensor_of(vector) return nd.array(vector, { dtype = "int64" }) end
local function totable(tensor) return tensor:totable() end

describe("a random program with control flow", function()
  local first_seed, count = choices.seeds(12)
  for seed = first_seed, first_seed + count - 1 do
    it("agrees with plain Lua, for seed " .. seed, function()
      math.randomseed(seed)
      local block = random_block(2)
      local function run(ops, x, y) return block(ops, { x, y }, { ops.start(x) }) end
      local x = graphs.var("x", { te.var("n") }, "int64")
      local y = graphs.var("y", { te.var("m") }, "int64")
      local module = graphs.module({ x, y }, table.unpack(run(traced, x, y)))
      local model = relay.build(module, { opt_level = seed % 3 == 0 and 0 or nil })
      for _ = 1, 20 do
        local first, second = random_vector(), random_vector()
        local a, b, list = model(tensor_of(first), tensor_of(second))
        assert.are.same(run(plain, first, second),
          { a:totable(), b:totable(), collect(list, totable) })
      end
    end)
  end
end)
