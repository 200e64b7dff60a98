-- Rewriting a graph by pattern: find a GELU that an exporter spelled out, and call the operator.
--
--   lua5.4 examples/rewrite.lua

local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay
local dataflow = relay.dataflow_pattern

-- A sum or a product matches in either order, and a number matches a constant.
local input = dataflow.wildcard()
local gate = dataflow.is_op("erf")(input / math.sqrt(2)) + 1
local RecognizeGelu = dataflow.rewrite_pass("RecognizeGelu", {
  pattern = input * gate * 0.5 | input * 0.5 * gate,
  callback = function(_, found) return relay.nn.gelu(found[input]) end,
})

-- Two layers, each with its own spelling.
local x = relay.var("x", { shape = { 1, 8 } })
local hidden = relay.nn.dense(x, nd.random({ 16, 8 }, { seed = 1, low = -1 }))
hidden = hidden * (relay.erf(hidden / math.sqrt(2)) + 1) * 0.5
local y = relay.nn.dense(hidden, nd.random({ 4, 16 }, { seed = 2, low = -1 }))
y = 0.5 * y * (1 + relay.erf(y / math.sqrt(2)))

local before = relay.module({ main = relay.func({ x }, y) })
local after = RecognizeGelu(before)
print("Before:\n" .. tostring(before))
print("After:\n" .. tostring(after))

local sample = nd.random({ 1, 8 }, { seed = 3 })
local difference = relay.abs(relay.build(before)(sample) - relay.build(after)(sample))
print(("Largest difference: %g"):format(relay.max(difference):item()))
