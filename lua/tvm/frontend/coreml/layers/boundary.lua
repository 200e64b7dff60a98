-- Between a Core ML model's features and its blobs. The reader adds these nodes.

local errors = require("tvm.runtime.errors")
local nd = require("tvm.runtime.nd")
local pointwise = require("tvm.frontend.common.pointwise")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

local define = require("tvm.frontend.coreml.registry").define

define("input", 1, "rank:int", function(node, given, x)
  local shape = shapes.join(x.shape, given.rank and #x.shape < 3 and { 1, 1 } or {})
  while #shape < (given.rank or 0) do
    table.insert(shape, #shape == 3 and 1 or 2, 1)
  end
  return node:cast(#shape == #x.shape and x or node:reshape(x, shape), "float32")
end)

-- A sequence keeps its axis, before those that the feature declares.
define("output", 1, "dtype=float32 rank:int hasSequence=false", function(node, given, x)
  if given.rank and #x.shape > given.rank and #x.shape >= 3 then
    local own = shapes.slice(x.shape, #x.shape - 2)
    local steps = shapes.product(shapes.slice(x.shape, 1, #x.shape - 3))
    local has_steps = given.hasSequence or given.rank > 3 or steps ~= 1
    if given.rank == 1 then own = { shapes.product(own) } end
    x = node:reshape(x, shapes.join(has_steps and { steps } or {}, own))
  end
  return node:cast(x, given.dtype)
end)

define("scaler", 1, "channelScale=0.0 biases!floats", function(node, given, x)
  local ops = node:composer()
  local biases = ops:along(relay.const(nd.array(given.biases)), -3, #x.shape)
  return ops:add(pointwise.affine(node, x, given.channelScale), biases)
end)

define("meanImage", 1, "mean", function(node, given, x)
  return node:call("subtract",
    { x, node:weights(given.mean, shapes.slice(x.shape, #x.shape - 2)) })
end)

local function scores_of(node, x) return node:reshape(x, { #x.shape > 1 and x:dim(0) or 1, -1 }) end

define("classProbabilities", 1, "", function(node, _, x) return scores_of(node, x) end)

-- A label that is text is given as its number.
define("classLabel", 1, "labels:ints", function(node, given, x)
  local scores = scores_of(node, x)
  local best = node:call("argmax", { scores }, { axis = 1 })
  if not given.labels then return best end
  if scores:dim(1) ~= #given.labels then
    errors.raise("it has %d labels for %s scores", #given.labels, scores:dim(1))
  end
  return node:call("take", { relay.const(nd.array(given.labels, { dtype = "int64" })), best })
end)
