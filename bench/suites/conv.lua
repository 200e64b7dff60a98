-- A padded 3x3 convolution with bias, residual and ReLU, written in te as five computes and
-- scheduled automatically.

local limits = require("bench.limits")
local outputs = require("bench.outputs")
local peers = require("bench.peers")
local turns = require("bench.turns")
local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

local LAYERS = { { side = 56, channels = 64 }, { side = 14, channels = 256 } }

local function build(side, channels, target)
  local shape = { 1, side, side, channels }
  local data = te.placeholder(shape, { name = "data" })
  local weight = te.placeholder({ 3, 3, channels, channels }, { name = "weight" })
  local bias = te.placeholder({ channels }, { name = "bias" })
  local residual = te.placeholder(shape, { name = "residual" })
  local padded = te.compute({ 1, side + 2, side + 2, channels }, function(n, y, x, c)
    local is_inside = te.all(y:ge(1), y:le(side), x:ge(1), x:le(side))
    return te.if_then_else(is_inside, data(n, y - 1, x - 1, c), 0)
  end, { name = "padded" })
  local ry = te.reduce_axis({ 0, 3 }, { name = "ry" })
  local rx = te.reduce_axis({ 0, 3 }, { name = "rx" })
  local rc = te.reduce_axis({ 0, channels }, { name = "rc" })
  local function layer(name, element) return te.compute(shape, element, { name = name }) end
  local conv = layer("conv", function(n, y, x, c)
    return te.sum(padded(n, y + ry, x + rx, rc) * weight(ry, rx, rc, c), { axis = { ry, rx, rc } })
  end)
  local biased = layer("biased", function(n, y, x, c) return conv(n, y, x, c) + bias(c) end)
  local added = layer("added", function(n, y, x, c)
    return biased(n, y, x, c) + residual(n, y, x, c)
  end)
  local relu = layer("relu", function(n, y, x, c) return te.max(added(n, y, x, c), 0) end)
  return tvm.build({ data, weight, bias, residual, relu }, { name = "conv", target = target })
end

---The same result with no generated code: each pixel's nine neighbours are copied into one row,
---OpenBLAS multiplies the rows by the weights, and Lua does the rest.
local function oracle(data, weight, bias, residual)
  local side, channels = data:dim(1), data:dim(3)
  local padded = nd.zeros({ 1, side + 2, side + 2, channels })
  padded:slice(1, 1, side + 1):slice(2, 1, side + 1):copyfrom(data)
  local rows, sums = nd.empty({ 1, side, side, 9 * channels }), nd.zeros(data.shape)
  for tap = 0, 8 do
    local y, x = tap // 3, tap % 3
    local shifted = padded:slice(1, y, y + side):slice(2, x, x + side)
    rows:slice(3, tap * channels, (tap + 1) * channels):copyfrom(shifted)
  end
  peers.module("openblas").multiply(1, side * side, 9 * channels, channels, rows:data(),
    weight:data(), sums:data())
  local result = outputs.elements(sums)
  local biases, residuals = outputs.elements(bias), outputs.elements(residual)
  for i, sum in ipairs(result) do
    result[i] = math.max(sum + biases[(i - 1) % channels + 1] + residuals[i], 0)
  end
  return result
end

local function prepare(settings, target, side, channels)
  local kernel, shape = build(side, channels, target), { 1, side, side, channels }
  local data = nd.random(shape, { seed = 1, low = -1 })
  local weight = nd.random({ 3, 3, channels, channels }, { seed = 2, low = -1 })
  local bias = nd.random({ channels }, { seed = 3, low = -1 })
  local residual = nd.random(shape, { seed = 4, low = -1 })
  local expected = oracle(data, weight, bias, residual)
  local work = {
    operations = 2 * side * side * weight.size,
    bytes = 4 * (data.size + weight.size + residual.size),
    target = target,
  }
  return function(threads)
    local result = outputs.blank(shape)
    local function ours(repeats)
      for _ = 1, repeats do kernel(data, weight, bias, residual, result) end
    end
    ours(1)
    outputs.check("relu", result, expected)
    return turns.measure(settings, ours), limits.of(work, threads)
  end
end

local suite = { title = "Padded 3x3 convolutions with bias, residual and ReLU" }

---@param settings bench.Settings
---@param target? string
---@return bench.Case[]
function suite.cases(settings, target)
  local cases = {}
  for position, layer in ipairs(LAYERS) do
    cases[position] = {
      name = ("conv %dx%dx%d"):format(layer.side, layer.side, layer.channels),
      prepare = function() return prepare(settings, target, layer.side, layer.channels) end,
    }
  end
  return cases
end

return suite
