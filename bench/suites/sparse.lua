-- A pruned dense layer after DenseToSparse, beside the same layer left dense.

local outputs = require("bench.outputs")
local turns = require("bench.turns")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay

local SIZE, BLOCK = 1024, 16

local function pruned(sparsity)
  local is_kept = relay.greater(nd.random({ SIZE // BLOCK, 1, SIZE }, { seed = 1 }), sparsity)
  local weight = nd.random({ SIZE // BLOCK, BLOCK, SIZE }, { seed = 2, low = -1 })
  return (weight * is_kept:astype("float32")):reshape({ SIZE, SIZE })
end

local function prepare(settings, rows, sparsity)
  local x = relay.var("x", { shape = { rows, SIZE } })
  local module = relay.module({ main = relay.func({ x }, relay.nn.dense(x, pruned(sparsity))) })
  local dense = relay.build(module)
  local sparse = relay.build(relay.transform.DenseToSparse({ sparsity_threshold = 0 })(module))
  local inputs = { x = nd.random({ rows, SIZE }, { seed = 3 }) }
  outputs.check("the product", sparse(inputs.x), outputs.elements(dense(inputs.x)))
  local ours, peer = turns.runs_of(sparse, inputs), turns.runs_of(dense, inputs)
  return function() return turns.measure(settings, ours, peer) end
end

local suite = { title = "A dense layer with a block-sparse weight", peer = "Left dense" }

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  local cases = {}
  for _, rows in ipairs({ 1, 128 }) do
    for _, percent in ipairs({ 60, 90 }) do
      cases[#cases + 1] = {
        name = ("batch %d, %d%% zeros"):format(rows, percent),
        prepare = function() return prepare(settings, rows, percent / 100) end,
      }
    end
  end
  return cases
end

return suite
