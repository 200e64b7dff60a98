-- TensorFlow Lite's operators that reshape, reorder, join, repeat, pad and fill.

local computed = require("tvm.frontend.common.computed")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local shaping = require("tvm.frontend.common.tensorflow.shaping")

---@type table<string, tvm.TfliteOperator>
local operators = {}

local function define(name, fewest, most, translate)
  operators[name] = { inputs = { fewest, most }, quantized = true, translate = translate }
  return operators[name]
end

define("RESHAPE", 1, 2, function(node, x, shape)
  if shape and #shape.shape == 1 then return computed.reshape(node, x, true) end
  local given = node.attributes.new_shape or {}
  -- Old files write the shape of a scalar as { 0 }.
  return node:reshape(x, #given == 1 and given[1] == 0 and {} or given)
end)

define("EXPAND_DIMS", 2, 2, function(node, x)
  return node:call("expand_dims", { x }, { axis = node:integer(2) })
end)

define("SQUEEZE", 1, 1, function(node, x)
  return computed.squeeze(node, x, node.attributes.axes)
end)

define("TRANSPOSE", 2, 2, function(node, x)
  return node:composer():transpose(x, node:integers(2))
end)

define("REVERSE_V2", 2, 2, function(node, x)
  return node:call("flip", { x }, { axis = node:integers(2) })
end)

define("REVERSE_SEQUENCE", 2, 2, function(node)
  return node:call("reverse_sequence", node.inputs, node.attributes)
end)

local function concatenate(node, parts)
  return node:activate(node:call("concatenate", parts, { axis = node.attributes.axis }))
end

define("CONCATENATION", 1, math.huge, function(node) return concatenate(node, node.inputs) end)

function operators.CONCATENATION.quantized(node)
  local result, parts = node:result(), {}
  for position, x in ipairs(node.inputs) do
    local own = node:operand(position)
    local args = shapes.join({ node.parameters(result) }, { x, node.parameters(own) })
    local is_alike = own.scale == result.scale and own.zero_point == result.zero_point
    parts[position] = is_alike and x or node:call("qnn.concatenate", args, { rounding = "away" })
  end
  return concatenate(node, parts)
end

define("PACK", 1, math.huge, function(node)
  return node:call("stack", node.inputs, { axis = node.attributes.axis })
end)

define("TILE", 2, 2, function(node, x)
  return node:call("tile", { x }, { reps = node:sizes(2) })
end)

define("BROADCAST_TO", 2, 2, shaping.broadcast_to)
define("BROADCAST_ARGS", 2, 2, shaping.broadcast_shapes)

for _, name in ipairs({ "PAD", "PADV2", "MIRROR_PAD" }) do
  define(name, 2, 3, function(node, x, _, fill)
    local attrs = shaping.padding_of(node, x)
    if not fill then attrs.pad_value = node.source.operands[1].zero_point end
    return computed.pad(node, x, attrs, fill)
  end)
end

define("SHAPE", 1, 1, function(node, x)
  return node:cast(relay.shape_of(x), node:result_dtype())
end)
define("RANK", 1, 1, function(_, x) return relay.const(#x.shape, "int32") end)
define("ZEROS_LIKE", 1, 1, function(node, x) return node:composer():full(x.shape, 0, x.dtype) end)

define("FILL", 2, 2, shaping.fill).data = 2

operators.RANGE = { inputs = { 3, 3 }, translate = computed.range }

for name, op in pairs({ RANDOM_UNIFORM = "random.uniform",
  RANDOM_STANDARD_NORMAL = "random.normal" }) do
  operators[name] = {
    inputs = { 1, 1 },
    translate = function(node)
      return node:call(op, { shaping.random_key(node) }, { shape = node:sizes(1) })
    end,
  }
end

operators.MULTINOMIAL = {
  inputs = { 2, 2 },
  translate = function(node, logits)
    return node:call("random.multinomial", { shaping.random_key(node), logits },
      { sample_size = node:integer(2), dtype = node:result_dtype() })
  end,
}

return operators
