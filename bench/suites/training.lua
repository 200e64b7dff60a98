-- One step of training with Adam, from the batch to the new weights, against eager PyTorch.

local outputs = require("bench.outputs")
local peers = require("bench.peers")
local turns = require("bench.turns")
local tvm = require("tvm")

local nd, nn = tvm.nd, tvm.relay.nn

local CLASSES = 10

-- The shapes of the batch and of each weight. A ReLU follows each layer but the last, and a 2x2 max
-- pool each convolution.
local NETWORKS = {
  { "MLP 784-128-10, batch 64", { 64, 784 }, { 128, 784 }, { CLASSES, 128 } },
  { "MLP 64-64-64-10, batch 32", { 32, 64 }, { 64, 64 }, { 64, 64 }, { CLASSES, 64 } },
  { "MLP 100-256-256-10, batch 128", { 128, 100 }, { 256, 100 }, { 256, 256 }, { CLASSES, 256 } },
  { "CNN 1-16-32, 28x28, batch 64", { 64, 1, 28, 28 }, { 16, 1, 3, 3 }, { 32, 16, 3, 3 },
    { CLASSES, 1568 } },
  { "CNN 3-32-64, 32x32, batch 32", { 32, 3, 32, 32 }, { 32, 3, 3, 3 }, { 64, 32, 3, 3 },
    { CLASSES, 4096 } },
  { "CNN 1-6-16, 5x5 taps, batch 50", { 50, 1, 28, 28 }, { 6, 1, 5, 5 }, { 16, 6, 5, 5 },
    { 120, 784 }, { CLASSES, 120 } },
}

local function loss(layers, x, labels)
  for number, layer in ipairs(layers) do
    if layer.weight.ndim == 4 then
      x = nn.bias_add(nn.conv2d(x, layer.weight, { padding = layer.weight:dim(-1) // 2 }),
        layer.bias)
      x = nn.max_pool2d(nn.relu(x), { pool_size = 2, strides = 2 })
    else
      x = nn.dense(nn.batch_flatten(x), layer.weight) + layer.bias
      if number < #layers then x = nn.relu(x) end
    end
  end
  return nn.softmax_cross_entropy(x, labels)
end

local function random_problem(data_shape, ...)
  local layers = {}
  for number, shape in ipairs({ ... }) do
    local bound = math.sqrt(shape[1] / nd.empty(shape).size)
    local range = { low = -bound, high = bound, seed = number }
    layers[number] = { weight = nd.random(shape, range), bias = nd.random({ shape[1] }, range) }
  end
  local labels = nd.random({ data_shape[1] }, { dtype = "int64", high = CLASSES, seed = 0 })
  return { layers = layers, data = nd.random(data_shape, { seed = 0 }), labels = labels }
end

---@return fun(threads: integer): string[] ask Gives the words of the peer's answer.
local function start_peer(problem)
  -- Otherwise the C library gives the activations' pages back after each step, which halves its
  -- speed.
  local python = "MALLOC_TRIM_THRESHOLD_=4000000000 MALLOC_MMAP_THRESHOLD_=33554432 "
    .. peers.file("torch") .. "/bin/python"
  local path, pipe = "build/bench/training.npz", "build/bench/training.pipe"
  nd.save(path, problem)
  assert(os.execute(("rm -f %s && mkfifo %s"):format(pipe, pipe)))
  local requests =
    assert(io.popen(("%s bench/peers/pytorch.py %s > %s"):format(python, path, pipe), "w"))
  local answers = assert(io.open(pipe))
  return function(threads)
    requests:write(threads, "\n"):flush()
    local words = {}
    for word in assert(answers:read(), "PyTorch failed"):gmatch("%S+") do
      words[#words + 1] = word
    end
    return words
  end
end

---Each makes the function that takes a step, and gives the loss.
local WAYS = {
  step = function(layers)
    local optimizer, gradient = tvm.optim.adam(layers), tvm.jit(tvm.value_and_grad(loss))
    return function(data, labels)
      local value, gradients = gradient(layers, data, labels)
      optimizer:step(gradients)
      return value
    end
  end,
  minimizer = function(layers) return tvm.optim.adam(layers):minimizer(loss) end,
}

local function prepare(settings, network, way)
  local problem = random_problem(table.unpack(network, 2))
  local ask, data, labels = start_peer(problem), problem.data, problem.labels
  local step, first = WAYS[way](problem.layers), ask(1)
  for number = 1, 2 do
    outputs.check("the loss", step(data, labels):reshape({ 1 }), { tonumber(first[number]) })
  end
  local function ours(repeats)
    for _ = 1, repeats do step(data, labels) end
  end
  return function(threads)
    local choice
    local result = turns.alternate(turns.rounds(settings), turns.of(ours), function(samples)
      peers.module("probes").wait_for_quiet()
      local words = ask(threads)
      choice = words[3]
      for position = 4, #words do samples[#samples + 1] = tonumber(words[position]) end
    end)
    result.choice = choice
    return result
  end
end

local suite = { title = "A step of training", peer = "PyTorch" }

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  local cases = {}
  for _, network in ipairs(NETWORKS) do
    for _, way in ipairs({ "step", "minimizer" }) do
      cases[#cases + 1] = {
        name = ("%s, %s"):format(network[1], way),
        prepare = function() return prepare(settings, network, way) end,
      }
    end
  end
  return cases
end

return suite
