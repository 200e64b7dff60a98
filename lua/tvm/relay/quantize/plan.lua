-- Find the layers that may be quantised, and the points of the graph at which floats become bytes.

local access = require("tvm.relay.access")
local contraction = require("tvm.relay.contraction")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local quantized = require("tvm.relay.quantized")
local round_weight = require("tvm.relay.quantize.weights")
local shapes = require("tvm.topi.shapes")
local worth = require("tvm.relay.quantize.worth")

local op_of = quantized.op_of

---With more, a sum of products of bytes could pass 2^31.
local MOST_TERMS = (1 << 31) // (255 * 127)

---@class tvm.QuantizedLayer
---@field call tvm.Value A convolution, a dense layer, or a `take` of an embedding's rows.
---@field name string
---@field reason? string Why it stays in float.
---@field weight? tvm.RoundedWeight
---@field point? tvm.BytePoint Its data, unless that stays float.
---@field error? number Of its own result.
---@field effect? number The error of the model's outputs when it alone is quantised.

---@class tvm.BytePoint
---@field value tvm.Value
---@field layers tvm.QuantizedLayer[] Those that read it, or else the one that makes it.
---@field is_shared boolean While all those are quantised, its other users read the bytes too.
---@field has_rows boolean Only dense layers read it, so each row may have its own scale.
---@field histogram? tvm.Histogram

---@class tvm.QuantizePlan
---@field func tvm.Function
---@field flow tvm.Dataflow
---@field layers tvm.QuantizedLayer[]
---@field layer_at table<tvm.Value, tvm.QuantizedLayer>
---@field points tvm.BytePoint[]
---@field point_at table<tvm.Value, tvm.BytePoint>

local function is_embedding(value)
  return op_of(value) == "take" and not value.is_constant and make.is_constant(value.args[1])
    and #value.args[1].shape == 2 and value.attrs.axis == 0
end

---@return tvm.Value? weight Nil unless the value is a float32 layer.
local function weight_of(value)
  local weight = is_embedding(value) and value.args[1]
    or contraction.has_constant_weight(value) and value.args[2]
  local fits = weight and value.dtype == "float32" and weight.dtype == "float32"
    and value.args[1].dtype == "float32" and extents.count(weight.shape) > 0
  return fits and weight or nil
end

local function find_layers(plan)
  local uses = {}
  for _, value in ipairs(plan.flow.order) do
    if weight_of(value) then
      local name = value.name ~= "" and value.name or op_of(value):gsub("^nn%.", "")
      uses[name] = (uses[name] or 0) + 1
      if value.name == "" or uses[name] > 1 then name = ("%s#%d"):format(name, uses[name]) end
      plan.layer_at[value] = { call = value, name = name }
      table.insert(plan.layers, plan.layer_at[value])
    end
  end
end

local function skip_layers(plan, names)
  local known, by_name = {}, {}
  for position, layer in ipairs(plan.layers) do
    known[position], by_name[layer.name] = layer.name, layer
  end
  for _, name in ipairs(names) do
    if not by_name[name] then
      local nearest = errors.nearest(name, known)
      errors.raise("quantize: there is no layer '%s' to skip%s", name,
        nearest and ("; did you mean '%s'?"):format(nearest) or "")
    end
    by_name[name].reason = "skipped"
  end
end

local function has_byte_data(layer, given)
  return not (given.weights or is_embedding(layer.call))
end

local function reason_against(layer, given)
  local weight, is_integer = weight_of(layer.call), has_byte_data(layer, given)
  ---@cast weight -?
  if is_integer and extents.count(shapes.slice(weight.shape, 2)) > MOST_TERMS then
    return "its sums could overflow"
  end
  local gains = is_integer and worth.integers or worth.narrow_weight
  return given.goal == "speed" and not gains(layer.call, weight) and "no faster" or nil
end

local function round_weights(plan, given)
  local rounded = {}
  for _, layer in ipairs(plan.layers) do
    layer.reason = layer.reason or reason_against(layer, given)
    local weight = not layer.reason and weight_of(layer.call)
    if weight then
      rounded[weight] = rounded[weight] or round_weight(weight, given.weights or "int8")
      local is_finite = rounded[weight].error < math.huge
      layer.weight = is_finite and rounded[weight] or nil
      layer.reason = not is_finite and "its weights are out of range" or nil
    end
  end
end

local function add_point(plan, value, layer)
  if not plan.point_at[value] then
    local is_inner = op_of(value) ~= nil and not plan.flow.is_output[value]
    plan.point_at[value] = { value = value, layers = {}, is_shared = is_inner, has_rows = true }
    table.insert(plan.points, plan.point_at[value])
  end
  local point = plan.point_at[value]
  table.insert(point.layers, layer)
  -- A transformer's residual stream is small beside its weights, and rounds badly.
  point.is_shared = point.is_shared and op_of(layer.call) ~= "nn.dense"
  point.has_rows = point.has_rows and op_of(layer.call) == "nn.dense"
  return point
end

---For each value that a quantised convolution's kernel could end with, that layer.
local function find_makers(plan)
  local makers, flow = {}, plan.flow
  for _, value in ipairs(flow.order) do
    local layer, source = plan.layer_at[value], flow.args[value][1]
    if layer then
      makers[value] = layer.point and op_of(value) ~= "nn.dense" and layer or nil
    elseif makers[source] and not plan.point_at[source] and access.of(value).is_pointwise
      and value.dtype == "float32" and make.is_constant(flow.args[value][2] or make.const(0)) then
      makers[value] = makers[source]
    end
  end
  return makers
end

---Between layers, a pool's data and the first of two branches that are added are bytes too.
local function add_points_between(plan)
  local makers, flow, positions, feeds_layer = find_makers(plan), plan.flow, {}, {}
  for position, value in ipairs(flow.order) do positions[value] = position end
  for position = #flow.order, 1, -1 do
    local value = flow.order[position]
    local op, args = op_of(value) or "", flow.args[value]
    feeds_layer[value] = feeds_layer[value] or plan.point_at[value] ~= nil
    for _, arg in ipairs(args) do feeds_layer[arg] = feeds_layer[arg] or feeds_layer[value] end
    local stored = op:find("^nn%.avg_pool") and args[1]
    if op == "add" and makers[args[1]] and makers[args[2]] then
      stored = positions[args[1]] < positions[args[2]] and args[1] or args[2]
    end
    if feeds_layer[value] and makers[stored] and not plan.point_at[stored] then
      add_point(plan, stored, makers[stored])
    end
  end
end

---@param func tvm.Function
---@param given tvm.QuantizeOptions
---@return tvm.QuantizePlan
return function(func, given)
  local plan = { func = func, flow = graph.dataflow(func), layers = {}, layer_at = {} }
  plan.points, plan.point_at = {}, {}
  find_layers(plan)
  skip_layers(plan, given.skip or {})
  round_weights(plan, given)
  for _, layer in ipairs(plan.layers) do
    if not layer.reason and has_byte_data(layer, given) then
      layer.point = add_point(plan, layer.call.args[1], layer)
    end
  end
  add_points_between(plan)
  return plan
end
