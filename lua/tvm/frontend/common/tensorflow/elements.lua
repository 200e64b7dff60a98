-- Arithmetic that TensorFlow and TensorFlow Lite define alike.

local shapes = require("tvm.topi.shapes")

local elements = {}

---@param node tvm.ImportCall
---@param y tvm.Value
---@param x tvm.Value
---@return tvm.Value
function elements.atan2(node, y, x)
  local ops, bits = node:composer(), x.dtype == "float64" and "int64" or "int32"
  local function has_sign(value)
    return ops:call("less", { ops:call("reinterpret", { value }, { dtype = bits }), 0 })
  end
  local rise, run = ops:call("abs", { y }), ops:call("abs", { x })
  local slope = ops:call("where",
    { ops:call("equal", { rise, run }), ops:call("sign", { rise }), ops:divide(rise, run) })
  local angle = ops:call("atan", { slope })
  angle = ops:call("where", { has_sign(x), ops:subtract(math.pi, angle), angle })
  return ops:call("where", { has_sign(y), ops:call("negative", { angle }), angle })
end

---A vector of conditions chooses whole rows.
---@param node tvm.ImportCall
---@param condition tvm.Value
---@param a tvm.Value
---@param b tvm.Value
---@return tvm.Value
function elements.select(node, condition, a, b)
  if #condition.shape == 1 and #a.shape > 1 then
    condition = node:composer():along(condition, 0, #a.shape)
  end
  return node:call("where", { condition, a, b })
end

---The attributes of our reduction over the axes in input 2, of which one may repeat.
---@param node tvm.ImportCall
---@param x tvm.Value
---@return table attrs
---@return tvm.Dim count How many elements each result covers.
function elements.reduction_of(node, x)
  local axes, extents, is_listed = {}, {}, {}
  for _, axis in ipairs(#x.shape > 0 and node:integers(2) or {}) do
    local position = shapes.position(axis, #x.shape)
    if not is_listed[position] then
      axes[#axes + 1], extents[#extents + 1] = position - 1, x.shape[position]
    end
    is_listed[position] = true
  end
  return { axis = axes, keepdims = node.attributes.keep_dims }, shapes.product(extents)
end

---The axis is input 2.
---@param node tvm.ImportCall
---@param x tvm.Value
---@param op "argmax"|"argmin"|string
---@return tvm.Value
function elements.place_of_extreme(node, x, op)
  local ordered = x.dtype == "bool" and node:cast(x, "uint8") or x
  return (node:call(op, { ordered }, { axis = node:integer(2) }))
end

---The axis is input 2.
---@param node tvm.ImportCall
---@param x tvm.Value
---@param op string
---@return tvm.Value
function elements.cumulative(node, x, op)
  local given = node.attributes
  return node:call(op, { x },
    { axis = node:integer(2), exclusive = given.exclusive, reverse = given.reverse })
end

---@param node tvm.ImportCall
---@param x tvm.Value
---@param radius integer
---@return tvm.Value
function elements.lrn(node, x, radius)
  local given = node.attributes
  local size = 2 * radius + 1
  return node:call("nn.lrn", { x },
    { axis = -1, size = size, alpha = given.alpha * size, beta = given.beta, bias = given.bias })
end

return elements
