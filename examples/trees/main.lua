-- Train a recursive network to do arithmetic modulo 5 on small, full trees, and then run it on
-- larger trees of any shape.
--
--   lua5.4 examples/trees/main.lua [network.so]

local tvm = require("tvm")

local nd, nn, relay = tvm.nd, tvm.relay.nn, tvm.relay

local BATCH, STEPS, TRAINING_DEPTH = 32, 1500, 2
local SIGNS = { [0] = "+", "-", "*" }

local function operate(kind, a, b)
  return (kind == 0 and a + b or kind == 1 and a - b or a * b) % 5
end

---- Training. A batch of full trees has one shape, so Lua's own recursion traces it. ----

local function random_batch(depth)
  local batch = { values = {} }
  if depth > 0 then batch.left, batch.right = random_batch(depth - 1), random_batch(depth - 1) end
  local symbols = {}
  for row = 1, BATCH do
    symbols[row] = math.random(0, depth > 0 and 2 or 4)
    batch.values[row] = depth == 0 and symbols[row]
      or operate(symbols[row], batch.left.values[row], batch.right.values[row])
  end
  batch.tensors = {
    symbols = nd.array(symbols, { dtype = "int32" }),
    values = nd.array(batch.values, { dtype = "int32" }),
    left = batch.left and batch.left.tensors,
    right = batch.right and batch.right.tensors,
  }
  return batch
end

---The loss of every node of the trees, and the vectors of their roots.
local function loss(weights, tree)
  local vectors, total
  if tree.left then
    local left_loss, left = loss(weights, tree.left)
    local right_loss, right = loss(weights, tree.right)
    local operation = relay.take(weights.operations, tree.symbols, { axis = 0 })
    local parts = relay.concatenate({ operation, left, right }, { axis = 1 })
    vectors = relay.tanh(nn.dense(nn.relu(nn.dense(parts, weights.hidden)), weights.output))
    total = left_loss + right_loss
  else
    vectors, total = relay.tanh(relay.take(weights.numbers, tree.symbols, { axis = 0 })), 0
  end
  return total + nn.softmax_cross_entropy(nn.dense(vectors, weights.classes), tree.values), vectors
end

local function train(params)
  local weights = {}
  for seed, param in ipairs(params) do
    weights[param.name] = nd.random(param.shape, { low = -0.3, high = 0.3, seed = seed })
  end
  local gradient = tvm.grad(function(...) return (loss(...)) end)
  local optimizer = tvm.optim.adam(weights, { rate = 0.01 })
  for _ = 1, STEPS do optimizer:step(gradient(weights, random_batch(TRAINING_DEPTH).tensors)) end
  return weights
end

---- Running. The tree is the model's input, and the recursion is compiled. ----

---@return table tree
---@return integer value
---@return string text
local function random_tree(leaves)
  if leaves == 1 then
    local digit = math.random(0, 4)
    return { tag = "Number", digit }, digit, tostring(digit)
  end
  local kind, count = math.random(0, 2), math.random(leaves - 1)
  local left, a, left_text = random_tree(count)
  local right, b, right_text = random_tree(leaves - count)
  return { tag = "Operation", kind, left, right }, operate(kind, a, b),
    ("(%s %s %s)"):format(left_text, SIGNS[kind], right_text)
end

math.randomseed(1)
local module = relay.parse_file(arg[0]:gsub("[^/]*$", "network.rly", 1))
local model =
  relay.build(module, { params = train({ table.unpack(module.functions.main.params, 2) }) })
print(model)

local tree, value, text = random_tree(6)
print(("%s = %d (mod 5); the network says %d"):format(text, value, model(tree):item()))
for _, leaves in ipairs({ 4, 16, 64 }) do
  local right = 0
  for _ = 1, 200 do
    tree, value = random_tree(leaves)
    if model(tree):item() == value then right = right + 1 end
  end
  print(("%2d leaves: %d of 200 right"):format(leaves, right))
end
if arg[1] then model:export(arg[1]) end
