-- Trains a small network to read drawn digits, writes it as an ONNX file, and scores that file
-- on drawings that the training never saw.
--
--   lua5.4 examples/digits/train.lua OUT.onnx
--
-- One step of gradient descent, with its derivatives written out, is one te kernel.

local files = require("tvm.runtime.files")
local tvm = require("tvm")
local writer = require("tvm.frontend.onnx.writer")
local nd, te = tvm.nd, tvm.te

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

---The tensor of element(i, j) = the sum of term(i, j, k) over k < extent.
local function sum_over(extent, shape, term)
  local k = te.reduce_axis({ 0, extent })
  return te.compute(shape, function(i, j) return te.sum(term(i, j, k), { axis = k }) end)
end

local function dense(x, w, b)
  local shape = { BATCH, w:dim(1) }
  local product = sum_over(w:dim(0), shape, function(n, j, i) return x(n, i) * w(i, j) end)
  return te.compute(shape, function(n, j) return product(n, j) + b(0, j) end)
end

---The derivative of the mean cross-entropy by the logits: softmax, less 1 at the right digit.
local function loss_slope(logits, digit)
  local k = te.reduce_axis({ 0, DIGITS })
  local top = te.compute({ BATCH }, function(n) return te.max(logits(n, k), { axis = k }) end)
  local odds = te.compute(logits.shape, function(n, j) return te.exp(logits(n, j) - top(n)) end)
  local total = sum_over(DIGITS, { BATCH, 1 }, function(n, _, j) return odds(n, j) end)
  return te.compute(logits.shape, function(n, j)
    return (odds(n, j) / total(n, 0) - digit(n):eq(j):astype("float32")) / BATCH
  end)
end

---The next weights and bias of a layer, from its input and the slope of the loss at its output.
local function descend(w, b, x, slope, rate)
  local dw = sum_over(BATCH, w.shape, function(i, j, n) return x(n, i) * slope(n, j) end)
  local db = sum_over(BATCH, b.shape, function(_, j, n) return slope(n, j) end)
  return te.compute(w.shape, function(i, j) return w(i, j) - rate * dw(i, j) end),
    te.compute(b.shape, function(i, j) return b(i, j) - rate * db(i, j) end)
end

---step(images, digits, rate, w1, b1, w2, b2, and then the same four to receive their next values)
local function build_step()
  local x, digit = te.placeholder({ BATCH, PIXELS }), te.placeholder({ BATCH }, { dtype = "int64" })
  local rate = te.var("rate", { dtype = "float32" })
  local w1, b1 = te.placeholder({ PIXELS, HIDDEN }), te.placeholder({ 1, HIDDEN })
  local w2, b2 = te.placeholder({ HIDDEN, DIGITS }), te.placeholder({ 1, DIGITS })

  local before = dense(x, w1, b1)
  local hidden = te.compute(before.shape, function(n, j) return te.max(before(n, j), 0) end)
  local slope2 = loss_slope(dense(hidden, w2, b2), digit)
  local back = sum_over(DIGITS, hidden.shape, function(n, i, j) return slope2(n, j) * w2(i, j) end)
  local slope1 = te.compute(hidden.shape, function(n, j)
    return te.if_then_else(hidden(n, j):gt(0), back(n, j), 0)
  end)

  local next_w1, next_b1 = descend(w1, b1, x, slope1, rate)
  local next_w2, next_b2 = descend(w2, b2, hidden, slope2, rate)
  return tvm.build({ x, digit, rate, w1, b1, w2, b2, next_w1, next_b1, next_w2, next_b2 })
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
  local step, old, new = build_step(), random_weights(), random_weights()
  for epoch = 0, EPOCHS - 1 do
    local rate = FIRST_RATE * (1 - epoch / EPOCHS)
    for _, batch in ipairs(batches) do
      step(batch.images, batch.digits, rate, old.w1, old.b1, old.w2, old.b2,
        new.w1, new.b1, new.w2, new.b2)
      old, new = new, old
    end
  end
  return old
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
