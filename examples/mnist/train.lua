-- Trains a convolutional network on handwritten digits, scores it on digits that it never saw, and
-- exports it. README.md says where to get the data.
--
--   lua5.4 examples/mnist/train.lua MNIST.csv OUT_FOLDER

local lfs = require("lfs")
local tvm = require("tvm")
local nd, nn, relay = tvm.nd, tvm.relay.nn, tvm.relay

local report = dofile((arg[0]:gsub("[^/]*$", "report.lua", 1)))

local SIDE, DIGITS, MOST_SHIFT = 28, 10, 2
local BATCH, EPOCHS, FIRST_RATE = 50, 20, 0.004

---Every fifth line is kept back for the test.
local function read_digits(path)
  local training, test, number = { pixels = {}, labels = {} }, { pixels = {}, labels = {} }, 0
  for line in io.lines(path) do
    number = number + 1
    local values = {}
    for word in line:gmatch("%d+") do values[#values + 1] = tonumber(word) end
    if #values ~= SIDE * SIDE + 1 then
      error(("%s:%d: expected %d pixels and a label"):format(path, number, SIDE * SIDE), 0)
    end
    local set = number % 5 == 0 and test or training
    table.insert(set.labels, table.remove(values))
    table.insert(set.pixels, string.char(table.unpack(values)))
  end
  for _, set in ipairs({ training, test }) do
    set.pixels = nd.frombytes(table.concat(set.pixels), { #set.labels, SIDE, SIDE },
      { dtype = "uint8" })
    set.labels = nd.array(set.labels, { dtype = "int64" })
  end
  return training, test
end

local function layer(shape)
  local weight = nd.empty(shape)
  local bound = math.sqrt(6 * shape[1] / weight.size)
  return { weight = nd.random(shape, { low = -bound, high = bound }),
    bias = nd.zeros({ shape[1] }) }
end

local function block(x, own)
  local features = nn.bias_add(nn.conv2d(x, own.weight, { padding = 2 }), own.bias)
  return nn.max_pool2d(nn.relu(features), { pool_size = 2, strides = 2 })
end

---From pixels { batch, 28, 28 } of 0 to 255, a score for each digit.
local function network(weights, pixels)
  local x = relay.expand_dims(pixels / 255, { axis = 1 })
  local features = nn.batch_flatten(block(block(x, weights.first), weights.second))
  return nn.dense(features, weights.last.weight) + weights.last.bias
end

---Moves each image along an axis, by its own random number of pixels.
local function shifted(pixels, axis)
  local shifts = relay.random.uniform(relay.random.key(),
    { shape = { BATCH, 1, 1 }, low = -MOST_SHIFT, high = MOST_SHIFT + 1 })
  local places = relay.arange({ stop = SIDE }):reshape(axis == 1 and { SIDE, 1 } or { SIDE })
  local sources = relay.clip(relay.floor(places + shifts), { a_min = 0, a_max = SIDE - 1 })
  return relay.gather(pixels, relay.broadcast_to(sources:astype("int64"), { shape = pixels.shape }),
    { axis = axis })
end

local function loss(weights, set, rows)
  local pixels = shifted(shifted(relay.take(set.pixels, rows), 1), 2)
  return nn.softmax_cross_entropy(network(weights, pixels), relay.take(set.labels, rows))
end

local function train(weights, set)
  local optimizer = tvm.optim.adam(weights)
  local step, count, losses = optimizer:minimizer(loss), set.labels.size, {}
  local steps = EPOCHS * (count // BATCH)
  for epoch = 1, EPOCHS do
    local order = relay.argsort(nd.random({ count }))
    for first = 0, count - BATCH, BATCH do
      optimizer.rate = FIRST_RATE * (1 - #losses / steps)
      losses[#losses + 1] = step(set, order:slice(0, first, first + BATCH)):item()
      report.progress(losses, steps, ("epoch %d/%d"):format(epoch, EPOCHS))
    end
  end
  return losses
end

---With samples, the model is quantised.
local function export(weights, path, test, samples)
  local function classify(pixels)
    return { probabilities = nn.softmax(network(weights, pixels)) }
  end
  tvm.compile(classify, {
    inputs = { { name = "pixels", shape = { "batch", SIDE, SIDE }, dtype = "uint8" } },
    quantize = samples,
  }):export(path)

  local probabilities = tvm.runtime.load(path)(test.pixels)
  local right = relay.sum(relay.argmax(probabilities, { axis = 1 }):eq(test.labels):astype("int32"))
  print(("%s reads %d of %d unseen digits correctly."):format(path, right:item(), test.labels.size))
end

local function main(path, folder)
  math.randomseed(1)
  local training, test = read_digits(path)
  if training.labels.size < BATCH then error(path .. " has too few digits", 0) end
  if not lfs.attributes(folder) then assert(lfs.mkdir(folder)) end
  local weights = {
    first = layer({ 16, 1, 5, 5 }),
    second = layer({ 32, 16, 5, 5 }),
    last = layer({ DIGITS, 32 * (SIDE // 4) ^ 2 }),
  }
  report.plot(train(weights, training), folder .. "/loss.svg")
  nd.save(folder .. "/mnist.safetensors", weights)
  export(weights, folder .. "/mnist.so", test)
  export(weights, folder .. "/mnist_int8.so", test, training.pixels)
end

if #arg ~= 2 then
  io.stderr:write("usage: lua5.4 ", arg[0], " MNIST.csv OUT_FOLDER\n")
  os.exit(2)
end
local has_run, failure = pcall(main, arg[1], arg[2])
if not has_run then
  io.stderr:write(failure, "\n")
  os.exit(1)
end
