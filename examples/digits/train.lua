-- Trains a small network to read drawn digits, writes it as an ONNX file, and scores that file
-- on drawings that the training never saw.
--
--   lua5.4 examples/digits/train.lua OUT.onnx

local files = require("tvm.runtime.files")
local tvm = require("tvm")
local writer = require("tvm.frontend.onnx.writer")
local nd, nn, relay = tvm.nd, tvm.relay.nn, tvm.relay

local drawing = dofile((arg[0]:gsub("[^/]*$", "drawing.lua", 1)))

local PIXELS, HIDDEN, DIGITS = drawing.SIZE * drawing.SIZE, 64, 10
local BATCH, BATCHES, EPOCHS, FIRST_RATE = 32, 200, 10, 0.4
local UNSEEN = 1000

---Drawings of random digits, with those digits.
local function draw_cases(count)
  local images, digits = {}, {}
  for i = 1, count do
    digits[i] = math.random(0, DIGITS - 1)
    images[i] = drawing.draw(digits[i])
  end
  return nd.array(images), digits
end

local function loss(weights, images, digits)
  local hidden = nn.relu(relay.matmul(images, weights.w1) + weights.b1)
  return nn.softmax_cross_entropy(relay.matmul(hidden, weights.w2) + weights.b2, digits)
end

local function random_weights()
  local function random(shape) return nd.random(shape, { low = -0.1, high = 0.1 }) end
  return {
    w1 = random({ PIXELS, HIDDEN }),
    b1 = random({ 1, HIDDEN }),
    w2 = random({ HIDDEN, DIGITS }),
    b2 = random({ 1, DIGITS }),
  }
end

local function train()
  local batches = {}
  for i = 1, BATCHES do
    local images, digits = draw_cases(BATCH)
    batches[i] = { images = images, digits = nd.array(digits, { dtype = "int64" }) }
  end
  local weights = random_weights()
  local optimizer = tvm.optim.sgd(weights)
  local step = optimizer:minimizer(loss)
  for epoch = 0, EPOCHS - 1 do
    optimizer.rate = FIRST_RATE * (1 - epoch / EPOCHS)
    for _, batch in ipairs(batches) do step(batch.images, batch.digits) end
  end
  return weights
end

local function encode(weights)
  local initializers = {}
  for name, tensor in pairs(weights) do
    initializers[name] = tensor:reshape({ -1 }):totable()
    initializers[name].shape = tensor.shape
  end
  return writer.model({
    name = "digits",
    inputs = { { "pixels", { "batch", PIXELS } } },
    initializers = initializers,
    nodes = {
      { "Gemm", { "pixels", "w1", "b1" }, "before", name = "layer1" },
      { "Relu", { "before" }, "hidden", name = "relu" },
      { "Gemm", { "hidden", "w2", "b2" }, "logits", name = "layer2" },
      { "Softmax", { "logits" }, "probabilities", name = "softmax" },
    },
    outputs = { { "probabilities", { "batch", DIGITS } } },
  })
end

local function count_right(model)
  local images, digits = draw_cases(UNSEEN)
  local right = 0
  for i, probabilities in ipairs(model(images):totable()) do
    if drawing.likeliest(probabilities) == digits[i] then right = right + 1 end
  end
  return right
end

if #arg ~= 1 then
  io.stderr:write("usage: lua5.4 ", arg[0], " OUT.onnx\n")
  os.exit(2)
end
local path = arg[1]
math.randomseed(1)
print(("Training a network on %d drawn digits..."):format(BATCH * BATCHES))
files.write(path, encode(train()))
print(("Wrote %s, which reads %d of %d unseen drawings correctly."):format(path,
  count_right(tvm.compile(path)), UNSEEN))
