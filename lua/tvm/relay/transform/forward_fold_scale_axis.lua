-- Gather constant per-channel scales and shifts in a row, and fold a scale into the layer after it.
--
--   before:  (x * s + t) * u + v              conv2d(x * s, w)
--   after:   x * (s * u) + (t * u + v)        conv2d(x, w * s)
--
-- These are identities of real arithmetic. A shift stays before its layer: a large mean that is
-- subtracted after the sum would cancel most of the sum's digits.

local contraction = require("tvm.relay.contraction")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local rearrange = require("tvm.relay.rearrange")
local signature = require("tvm.relay.signature")

local IS_WIDE = { float32 = true, float64 = true }

---The operands of `variable op constant`, where the constant varies along one axis at most.
---@return tvm.Value? variable
---@return tvm.Value constant
local function operands(value, op, args)
  local known = signature.of(value)
  if not (known and known.op == op and IS_WIDE[value.dtype]) then return nil, value end
  local variable, constant = table.unpack(args or value.args)
  if make.is_constant(variable) then variable, constant = constant, variable end
  local is_vector = make.is_constant(constant)
    and extents.count(constant.shape) == math.max(1, table.unpack(constant.shape))
  local applies = is_vector and not make.is_constant(variable)
    and extents.same_shape(variable.shape, value.shape)
  return applies and variable or nil, constant
end

local function are_alike(a, b)
  local rank = math.max(#a.shape, #b.shape)
  return extents.same_shape(extents.padded(a.shape, rank), extents.padded(b.shape, rank))
end

---`value` as `x * scale + shift`, where the shift may be missing, if both are like `constant`.
local function affine_of(value, constant, is_private)
  local scaled, shift = operands(value, "add")
  if scaled and not (is_private[scaled] and are_alike(shift, constant)) then return nil end
  local x, scale = operands(scaled or value, "multiply")
  return x and are_alike(scale, constant) and x or nil, scale, scaled and shift or nil
end

local function into_layer(layer, data, weight)
  local x, scale = operands(data, "multiply")
  if not x or weight.dtype ~= x.dtype then return nil end
  local count, groups = extents.count(scale.shape), layer.attrs.groups or 1
  local along = extents.padded(scale.shape, #x.shape)[contraction.channel_position(layer)]
  if count ~= along or count > 1 and groups > 1 then return nil end
  if not contraction.can_absorb("multiply", scale) then return nil end
  local shape = extents.padded({}, #weight.shape)
  shape[2] = count
  return graph.with_args(layer, { x, weight * rearrange.reshape(scale, shape) })
end

local function gathered(value, args, is_private)
  local is_scaling = operands(value, "multiply", args) ~= nil
  local source, constant = operands(value, is_scaling and "multiply" or "add", args)
  if not (source and is_private[source]) then return nil end
  local x, scale, shift = affine_of(source, constant, is_private)
  if not (x and (shift or is_scaling)) then return nil end
  if is_scaling then
    scale, shift = scale * constant, shift and shift * constant
  else
    shift = shift + constant
  end
  local scaled = make.call("multiply", { x, scale }, {}, value.name)
  is_private[scaled] = true
  return shift and make.call("add", { scaled, shift }, {}, value.name) or scaled
end

local function fold_forward(func)
  local is_private = {}
  return graph.rewrite(func, function(value, args, flow)
    local result
    if contraction.has_constant_weight(value) then
      result = is_private[args[1]] and flow:has_one_user(value.args[2])
        and into_layer(value, args[1], args[2])
    else
      result = gathered(value, args, is_private)
    end
    result = result or graph.with_args(value, args)
    is_private[result] = flow:has_one_user(value)
    return result
  end)
end

---@return tvm.Pass
return function() return graph.pass("ForwardFoldScaleAxis", fold_forward) end
