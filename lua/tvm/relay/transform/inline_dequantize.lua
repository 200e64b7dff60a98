-- Dequantise in each kernel that needs the reals, so that only bytes pass between kernels.
--
--   before:  r = float(center(x, z)) * s;  mean(r), r * y
--   after:   mean(float(center(x, z)) * s), float(center(x, z)) * s * y
--
-- Bytes that are made only to be dequantised again in the same kernel stay floats:
-- `float(center(round(v, z), z))` becomes `whole_steps(v, z)`. No result changes.

local access = require("tvm.relay.access")
local constants = require("tvm.relay.constants")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local quantized = require("tvm.relay.quantized")

local op_of = quantized.op_of

---The cast and the centring of a dequantised value.
local function parts_of(value) return value.args[1], value.args[1].args[1] end

local function is_dequantized(value)
  if op_of(value) ~= "multiply" or value.is_constant or value.dtype ~= "float32"
    or op_of(value.args[1]) ~= "cast" then
    return false
  end
  local _, center = parts_of(value)
  return op_of(center) == "qnn.center" and center.args[1].dtype:find("int8") ~= nil
end

local function is_round_trip(value, flow)
  local real, center = parts_of(value)
  local bytes, zero = table.unpack(center.args)
  for _, part in ipairs({ value, real, center, bytes }) do
    if not flow:has_one_user(part) then return false end
  end
  if op_of(bytes) ~= "qnn.round" or bytes.attrs.rounding ~= "even" then return false end
  local element = #zero.shape == 0 and constants.uniform(zero)
  return bytes.args[1].dtype == "float32" and element
    and element == constants.uniform(bytes.args[2])
end

local function own_copy(value, is_made_here)
  local real, center = parts_of(value)
  local function copy(call, first)
    return make.call(call.op, { first, call.args[2] }, call.attrs, call.name)
  end
  local bytes = center.args[1]
  local steps = is_made_here and make.call("qnn.whole_steps", bytes.args, {}, bytes.name)
    or copy(real, copy(center, bytes))
  return copy(value, steps)
end

---For each value, the position of the latest reduction whose kernel it could be computed in.
local function find_anchors(flow)
  local anchors = {}
  for position, value in ipairs(flow.order) do
    local kind = op_of(value) and not value.is_constant and access.of(value) or {}
    anchors[value] = kind.class == "reduction" and position or 0
    for _, arg in ipairs(kind.is_aligned and flow.args[value] or {}) do
      anchors[value] = math.max(anchors[value], anchors[arg])
    end
  end
  return anchors
end

local function inline_all(func)
  local anchors
  return graph.rewrite(func, function(value, args, flow)
    local is_changed = false
    for position, source in ipairs(op_of(value) and flow.args[value] or {}) do
      if is_dequantized(source) and is_dequantized(args[position]) then
        anchors = anchors or find_anchors(flow)
        local is_stored = anchors[source] > 0 and anchors[source] < anchors[value]
        args[position] = own_copy(args[position], not is_stored and is_round_trip(source, flow))
        is_changed = true
      end
    end
    return is_changed and graph.with_args(value, args) or nil
  end)
end

---@return tvm.Pass
return function() return graph.pass("InlineDequantize", inline_all) end
