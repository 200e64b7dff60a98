-- TensorFlow Lite's operators that reshape, reorder, join, repeat, pad and fill.

local broadcasting = require("tvm.frontend.common.broadcasting")
local computed = require("tvm.frontend.common.computed")
local errors = require("tvm.runtime.errors")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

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

define("BROADCAST_TO", 2, 2, function(node, x)
  local shape = node:sizes(2) or {}
  return node:call("broadcast_to", { broadcasting.against(node, x, shape) }, { shape = shape })
end)

define("BROADCAST_ARGS", 2, 2, function(node)
  local ops, length = node:composer(), math.max(node:fixed(1):dim(0), node:fixed(2):dim(0))
  local function aligned(shape)
    return ops:call("nn.pad", { shape },
      { pad_before = { length - shape:dim(0) }, pad_after = { 0 }, pad_value = 1 })
  end
  local a, b = aligned(node.inputs[1]), aligned(node.inputs[2])
  return ops:call("where", { ops:call("equal", { a, 1 }), b, a })
end)

local function padding_of(node, x)
  local amounts, before, after = node:sizes(2) or {}, {}, {}
  if #amounts ~= 2 * #x.shape then
    errors.raise("the paddings must have %d entries, not %d", 2 * #x.shape, #amounts)
  end
  for position in ipairs(x.shape) do
    before[position], after[position] = amounts[2 * position - 1], amounts[2 * position]
  end
  return { pad_before = before, pad_after = after, pad_mode = node.attributes.mode }
end

for _, name in ipairs({ "PAD", "PADV2", "MIRROR_PAD" }) do
  define(name, 2, 3, function(node, x, _, fill)
    local attrs = padding_of(node, x)
    if not fill then attrs.pad_value = node.source.operands[1].zero_point end
    return computed.pad(node, x, attrs, fill)
  end)
end

define("SHAPE", 1, 1, function(node, x)
  return node:cast(relay.shape_of(x), node:result_dtype())
end)
define("RANK", 1, 1, function(_, x) return relay.const(#x.shape, "int32") end)
define("ZEROS_LIKE", 1, 1, function(node, x) return node:composer():full(x.shape, 0, x.dtype) end)

define("FILL", 2, 2, function(node, _, value)
  return node:call("broadcast_to", { node:reshape(value, {}) }, { shape = node:sizes(1) })
end).data = 2

operators.RANGE = { inputs = { 3, 3 }, translate = computed.range }

local function random_key(node)
  return computed.random_key(node,
    node.attributes.seed * 0x9E3779B97F4A7C15 ~ node.attributes.seed2)
end

for name, op in pairs({ RANDOM_UNIFORM = "random.uniform",
  RANDOM_STANDARD_NORMAL = "random.normal" }) do
  operators[name] = {
    inputs = { 1, 1 },
    translate = function(node)
      return node:call(op, { random_key(node) }, { shape = node:sizes(1) })
    end,
  }
end

operators.MULTINOMIAL = {
  inputs = { 2, 2 },
  translate = function(node, logits)
    return node:call("random.multinomial", { random_key(node), logits },
      { sample_size = node:integer(2), dtype = node:result_dtype() })
  end,
}

return operators
