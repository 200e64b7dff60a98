-- ONNX's operators that make a tensor from attributes and shapes, and read no data.

local computed = require("tvm.frontend.common.computed")
local errors = require("tvm.runtime.errors")
local nd = require("tvm.runtime.nd")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

operators.Constant = {
  inputs = { 0, 0 },
  attributes = {
    value = "tensor",
    value_float = "float",
    value_floats = "floats",
    value_int = "int",
    value_ints = "ints",
  },
  translate = function(node)
    local name, value = next(node.attributes)
    if not name or next(node.attributes, name) then errors.raise("Constant needs one value") end
    if name == "value" then return relay.const(node:tensor(name)) end
    local dtype = (name == "value_int" or name == "value_ints") and "int64" or "float32"
    if type(value) == "table" then value = nd.array(value, { dtype = dtype }) end
    return relay.const(value, dtype)
  end,
}

operators.ConstantOfShape = {
  inputs = { 1, 1 },
  attributes = { value = "tensor" },
  translate = function(node)
    local fill = node:tensor("value") or nd.zeros({})
    return node:call("full", {}, { shape = node:sizes(1), dtype = fill.dtype, value = fill:item() })
  end,
}

operators.EyeLike = {
  inputs = { 1, 1 },
  attributes = { dtype = "int", k = "int" },
  translate = function(node, like)
    return node:call("eye", {},
      { shape = like.shape, dtype = node:dtype("dtype") or like.dtype, k = node.attributes.k })
  end,
}

operators.Shape = {
  inputs = { 1, 1 },
  attributes = { start = "int", ["end"] = "int" },
  translate = function(node, x)
    local rank = #x.shape
    local function clamped(axis)
      return axis < 0 and math.max(axis + rank, 0) or math.min(axis, rank)
    end
    local start, stop = node.attributes.start or 0, node.attributes["end"] or rank
    return relay.dims(shapes.slice(x.shape, clamped(start) + 1, clamped(stop)))
  end,
}

operators.Size = {
  inputs = { 1, 1 },
  translate = function(_, x) return relay.dims({ shapes.product(x.shape) }, {}) end,
}

-- 16-bit floats are always stepped in float32, which is `stash_type` 1.
operators.Range = {
  inputs = { 3, 3 },
  attributes = { stash_type = { 1 } },
  translate = computed.range,
}

return operators
