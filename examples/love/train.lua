-- Teaches fish to reach their food and keep clear of the shark, and exports the policy.
--
--   lua5.4 examples/love/train.lua OUT.so [TARGET]
--
-- It is an evolution strategy: each generation tries many small changes to the weights at once, in
-- one compiled model, and moves towards those that scored well.

local tvm = require("tvm")
local nd, relay = tvm.nd, tvm.relay

local world = dofile((arg[0]:gsub("[^/]*$", "world.lua", 1)))

local SENSES, HIDDEN, MOST_FISH = world.SENSES, 12, 1024
local WEIGHTS = (SENSES + 2) * HIDDEN
local GENERATIONS, CANDIDATES, SHOAL, STEPS, STEP_SECONDS = 60, 32, 10, 60, 1 / 15
local SPREAD, RATE, COST_OF_DANGER = 0.15, 0.25, 60

---The network, for one set of weights or for a batch of them.
local function steering(senses, weights)
  local function layer(first, rows, columns)
    local part = relay.strided_slice(weights,
      { begin = { first }, stop = { first + rows * columns }, axes = { -1 } })
    local shape = #weights.shape == 1 and { rows, columns } or { CANDIDATES, rows, columns }
    return relay.reshape(part, { newshape = shape })
  end
  local hidden = relay.tanh(relay.matmul(senses, layer(0, SENSES, HIDDEN)))
  return { steering = relay.tanh(relay.matmul(hidden, layer(SENSES * HIDDEN, HIDDEN, 2))) }
end

local try_all = tvm.compile(steering, {
  inputs = {
    { name = "senses", shape = { CANDIDATES, SHOAL, SENSES } },
    { name = "weights", shape = { CANDIDATES, WEIGHTS } },
  },
})

---Every candidate meets the same fish, food and shark.
local function score(candidates, seed)
  local shoals, randoms, scores, senses = {}, {}, {}, {}
  for c = 1, CANDIDATES do
    shoals[c], randoms[c], scores[c] = {}, world.generator(seed), 0
    for f = 1, SHOAL do shoals[c][f] = world.new_fish(randoms[c]) end
  end
  local inputs = { senses = nd.empty(try_all.inputs[1].shape), weights = nd.array(candidates) }
  local out, steers = try_all:new_outputs(), nil
  for step = 1, STEPS do
    local shark_x, shark_y = world.shark_at(seed + step * STEP_SECONDS)
    for c, shoal in ipairs(shoals) do
      for f, fish in ipairs(shoal) do
        world.sense(fish, shark_x, shark_y, senses, ((c - 1) * SHOAL + f - 1) * SENSES)
      end
    end
    inputs.senses:copyfrom(senses)
    steers = try_all:run(inputs, out).steering:totable(steers)
    for c, shoal in ipairs(shoals) do
      for f, fish in ipairs(shoal) do
        local steer = steers[c][f]
        scores[c] = scores[c] + world.swim(fish, steer[1], steer[2], STEP_SECONDS, randoms[c])
          - (world.is_in_danger(fish, shark_x, shark_y) and COST_OF_DANGER or 0)
      end
    end
  end
  return scores
end

local function noise() return (math.random() + math.random() + math.random() - 1.5) * 2 end

---Candidates come in pairs, on either side of the weights.
local function improve(weights, generation)
  local candidates, changes = {}, {}
  for pair = 1, CANDIDATES // 2 do
    local change, more, less = {}, {}, {}
    for i, weight in ipairs(weights) do
      change[i] = noise()
      more[i], less[i] = weight + SPREAD * change[i], weight - SPREAD * change[i]
    end
    changes[pair], candidates[2 * pair - 1], candidates[2 * pair] = change, more, less
  end
  local scores, gaps, size = score(candidates, 1000 + 7919 * generation), {}, 1e-9
  for pair in ipairs(changes) do
    gaps[pair] = scores[2 * pair - 1] - scores[2 * pair]
    size = size + math.abs(gaps[pair])
  end
  for pair, change in ipairs(changes) do
    for i in ipairs(weights) do weights[i] = weights[i] + RATE * gaps[pair] / size * change[i] end
  end
end

if not arg[1] then
  io.stderr:write("usage: lua5.4 ", arg[0], " OUT.so [TARGET]\n")
  os.exit(2)
end
math.randomseed(1)
local weights = {}
for i = 1, WEIGHTS do weights[i] = 0.1 * noise() end
for generation = 1, GENERATIONS do improve(weights, generation) end

local policy = tvm.compile(function(senses)
  return steering(senses, relay.const(nd.array(weights)))
end, {
  inputs = { { name = "senses", shape = { "fish", SENSES } } },
  dims = { fish = { max = MOST_FISH } },
  realtime = true,
})
policy:export(arg[1], { target = arg[2] })
print(("Wrote %s: %s"):format(arg[1], policy))
