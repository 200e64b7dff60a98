-- ONNX's random operators.

local computed = require("tvm.frontend.common.computed")
local relay = require("tvm.relay")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

local function new_key(node)
  local seed = node.attributes.seed
  return computed.random_key(node, seed and string.unpack("i8", string.pack("d", seed)))
end

for name, row in pairs({
  RandomNormal = { "random.normal", "mean", "scale" },
  RandomUniform = { "random.uniform", "low", "high" },
}) do
  local op, first, second = table.unpack(row)
  local function sample(node, shape, default_dtype)
    local attrs = { shape = shape, dtype = node:dtype("dtype") or default_dtype }
    attrs[first], attrs[second] = node.attributes[first], node.attributes[second]
    return node:call(op, { new_key(node) }, attrs)
  end
  local function attributes(shape)
    return { dtype = "int", seed = "float", [first] = "float", [second] = "float", shape = shape }
  end
  operators[name] = {
    inputs = { 0, 0 },
    attributes = attributes("ints"),
    translate = function(node) return sample(node, node:required("shape"), "float32") end,
  }
  operators[name .. "Like"] = {
    inputs = { 1, 1 },
    attributes = attributes(),
    translate = function(node, like) return sample(node, like.shape, like.dtype) end,
  }
end

operators.Bernoulli = {
  inputs = { 1, 1 },
  attributes = { dtype = "int", seed = "float" },
  translate = function(node, x)
    local drawn = node:call("random.bernoulli", { new_key(node), x })
    return node:cast(drawn, node:dtype("dtype") or x.dtype)
  end,
}

operators.Multinomial = {
  inputs = { 1, 1 },
  attributes = { dtype = "int", sample_size = "int", seed = "float" },
  translate = function(node, logits)
    return node:call("random.multinomial", { new_key(node), logits },
      { sample_size = node.attributes.sample_size, dtype = node:dtype("dtype") })
  end,
}

local function is_zero(value) return (relay.known_values(value) or {})[1] == 0 end

-- Outside training the ratio is 0, which keeps every element and scales none.
local function drop(node, x, ratio, training)
  local dtype = x.dtype == "float64" and x.dtype or "float32"
  local zero, one = relay.const(0, dtype), relay.const(1, dtype)
  ratio = ratio and node:cast(ratio, dtype) or relay.const(0.5, dtype)
  local kept = node:call("subtract", { one, node:call("where", { training, ratio, zero }) })
  local chances = node:call("broadcast_to", { kept }, { shape = x.shape })
  local mask = node:call("random.bernoulli", { new_key(node), chances })
  local scaled = node:call("divide", { node:cast(x, dtype), kept })
  return node:cast(node:call("where", { mask, scaled, zero }), x.dtype), mask
end

operators.Dropout = {
  inputs = { 1, 3 },
  outputs = 2,
  attributes = { ratio = "float", seed = "int", is_test = { 1 } },
  translate = function(node, x, ratio, training)
    if training and not is_zero(training) and not (ratio and is_zero(ratio)) then
      return drop(node, x, ratio, training)
    end
    if not node:wants_output(2) then return x end
    local dtype = node.opset < 10 and x.dtype or "bool"
    return x, node:call("full", {}, { shape = x.shape, dtype = dtype, value = 1 })
  end,
}

return operators
