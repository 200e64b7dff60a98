-- The quantised form of a tensor, and of a layer.
--
--   before:  conv2d(x, w)
--   after:   float(conv2d(center(round(x / s, z), z), center(codes, 0))) * (s * scales)
--   or:      conv2d(x, widen(codes) * scales)                               for weights alone

local contraction = require("tvm.relay.contraction")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local shapes = require("tvm.topi.shapes")

---What a byte stands for: `(byte - zero) * scale`.
---@class tvm.ByteCoding
---@field scale tvm.Value
---@field zero tvm.Value

local forms = {
  ---Scales multiply each other, and must then still be normal floats.
  SMALLEST_SCALE = 2 ^ -60,
}

local function real_of(value, name)
  return make.call("cast", { value }, { dtype = "float32" }, name)
end

---A constant vector that broadcasts along the axis which has `trailing` more after it.
local function along(vector, trailing)
  return make.const(vector:reshape(shapes.join({ vector.size }, extents.padded({}, trailing))))
end

---The coding that spans each row of a value, and 0, as a run finds them.
---@param value tvm.Value
---@param dtype string
---@return tvm.ByteCoding
function forms.coding_by_rows(value, dtype)
  local function limit(reduction, bound)
    local extreme = make.call(reduction, { value }, { axis = -1, keepdims = true })
    return make.call(bound, { extreme, make.const(0) })
  end
  local low, high = limit("min", "minimum"), limit("max", "maximum")
  local scale = make.call("maximum", { (high - low) / 255, make.const(forms.SMALLEST_SCALE) })
  local lowest = make.const(dtype == "int8" and -128 or 0, dtype)
  return { scale = scale, zero = make.call("qnn.round", { -low / scale, lowest }) }
end

---@param value tvm.Value
---@param coding tvm.ByteCoding
---@return tvm.Value bytes
function forms.encode(value, coding)
  local steps = #coding.scale.shape > 0 and value * (1 / coding.scale) or value / coding.scale
  return make.call("qnn.round", { steps, coding.zero })
end

---@param bytes tvm.Value
---@param coding tvm.ByteCoding
---@return tvm.Value
function forms.decode(bytes, coding)
  return real_of(make.call("qnn.center", { bytes, coding.zero })) * coding.scale
end

---@param layer tvm.QuantizedLayer
---@param bytes tvm.Value Its data.
---@param coding tvm.ByteCoding
---@return tvm.Value
function forms.on_bytes(layer, bytes, coding)
  local call, attrs, weight = layer.call, layer.call.attrs, layer.weight
  ---@cast weight -?
  attrs.out_dtype = "int32"
  local sums = make.call(call.op --[[@as string]], {
    make.call("qnn.center", { bytes, coding.zero }),
    make.call("qnn.center", { weight.codes, make.const(0, "int8") }),
  }, attrs, call.name)
  local scales = along(weight.scales, #call.shape - contraction.channel_position(call))
  return make.call("multiply", { real_of(sums, call.name), scales * coding.scale }, {}, call.name)
end

---@param layer tvm.QuantizedLayer
---@param args tvm.Value[] Those of its float form.
---@return tvm.Value
function forms.on_floats(layer, args)
  local call, codes, vector = layer.call, layer.weight.codes, layer.weight.scales
  local scales = vector and along(vector, #codes.shape - 1)
  if call.op == "take" then
    local rows = real_of(graph.with_args(call, { codes, args[2] }), call.name)
    return scales and rows * graph.with_args(call, { scales, args[2] }) or rows
  end
  local weight = make.call("qnn.widen", { codes })
  return graph.with_args(call, { args[1], scales and weight * scales or weight })
end

---Whether all the users of a point read its bytes.
---@param point tvm.BytePoint
---@param is_chosen table<tvm.QuantizedLayer, boolean>
---@return boolean
function forms.is_shared(point, is_chosen)
  for _, layer in ipairs(point.layers) do
    if not is_chosen[layer] then return false end
  end
  return point.is_shared
end

return forms
