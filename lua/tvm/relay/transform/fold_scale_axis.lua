-- Fold the constant per-channel scales and shifts after a layer into its weight and one bias.
--
--   before:  (conv2d(x, w) + b) * s + t
--   after:   conv2d(x, w * s) + (b * s + t)
--
-- This is an identity of real arithmetic. 16-bit floats would lose too much by it.

local contraction = require("tvm.relay.contraction")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local rearrange = require("tvm.relay.rearrange")
local signature = require("tvm.relay.signature")

---A value that equals `layer + bias`.
---@class tvm.Affine
---@field layer tvm.Value A contraction with a constant weight.
---@field bias? tvm.Value A constant vector, with one element or one for each channel.

local function along(vector, position, rank)
  local shape = extents.padded({}, rank)
  shape[position] = vector.shape[1]
  return rearrange.reshape(vector, shape)
end

---The constant as a vector, if it varies along the layer's channels at most.
local function per_channel(constant, layer)
  local shape, rank = constant.shape, #layer.shape
  if not make.is_constant(constant) or #shape > rank then return nil end
  local position, count = contraction.channel_position(layer), extents.count(shape)
  local fits = count == layer.shape[position] and extents.padded(shape, rank)[position] == count
  return (count == 1 or fits) and rearrange.reshape(constant, { count }) or nil
end

local function scaled(op, affine, vector)
  local data, weight = table.unpack(affine.layer.args)
  weight = make.call(op, { weight, along(vector, 1, #weight.shape) })
  local bias = affine.bias and make.call(op, { affine.bias, vector })
  return { layer = graph.with_args(affine.layer, { data, weight }), bias = bias }
end

local function shifted(affine, vector)
  return { layer = affine.layer, bias = affine.bias and affine.bias + vector or vector }
end

---@type table<string, fun(affine: tvm.Affine, vector: tvm.Value): tvm.Affine>
local STEPS = {
  add = shifted,
  subtract = function(affine, vector) return shifted(affine, -vector) end,
  multiply = function(affine, vector) return scaled("multiply", affine, vector) end,
  divide = function(affine, vector) return scaled("divide", affine, vector) end,
}

local COMMUTES = { add = true, multiply = true }

local function value_of(affine, name)
  local layer = affine.layer
  if not affine.bias then return layer end
  local bias = along(affine.bias, contraction.channel_position(layer), #layer.shape)
  return make.call("add", { layer, bias }, {}, name)
end

local function is_foldable_layer(call)
  if not contraction.has_constant_weight(call) then return false end
  local dtype = call.dtype
  return (dtype == "float32" or dtype == "float64") and call.args[2].dtype == dtype
end

local function fold_scales(func)
  local affines = {} ---@type table<tvm.Value, tvm.Affine>
  return graph.rewrite(func, function(value, args, flow)
    local known = signature.of(value)
    if not known then return nil end
    if is_foldable_layer(value) then
      affines[value] = { layer = graph.with_args(value, args) }
      return affines[value].layer
    end
    for side = 1, COMMUTES[known.op] and 2 or STEPS[known.op] and 1 or 0 do
      local source = flow.args[value][side]
      local affine = flow:has_one_user(source) and affines[source]
      local vector = affine and per_channel(args[3 - side], affine.layer)
      if affine and vector and contraction.can_absorb(known.op, args[3 - side]) then
        affines[value] = STEPS[known.op](affine, vector)
        return value_of(affines[value], value.name)
      end
    end
  end)
end

---@return tvm.Pass
return function() return graph.pass("FoldScaleAxis", fold_scales) end
