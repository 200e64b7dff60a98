-- Make every spatial operator channels-last, and push transposes down the graph until they cancel.
--
--   before:  conv2d(relu(conv2d(x, v) + b), w)                                   channels first
--   after:   to_first(conv2d(relu(conv2d(to_last(x), v) + to_last(b)), w))       channels last
--
-- Each value is rewritten to a tvm.Deferred: a new value, and a transpose that it still needs. A
-- transpose becomes a call only where an operator cannot work without it. FoldConstant absorbs
-- those that land on constants. A light operator with no convolution around it may stay as it is.

local Deferred = require("tvm.relay.deferred")
local access = require("tvm.relay.access")
local contraction = require("tvm.relay.contraction")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local layout = require("tvm.topi.layout")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local operator = require("tvm.topi.operator")
local rearrange = require("tvm.relay.rearrange")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")

local IS_LAYOUT = { channels_first = true, channels_last = true }

local LEAST_PLANE_ROW, MOST_PLANE_TERMS = 16, 32

local function settled(operands)
  local args = {}
  for position, operand in ipairs(operands) do
    args[position] = operand:settled()
  end
  return args
end

local function call_like(call, args, changes)
  for name, value in pairs(signature.of(call).attrs) do
    if changes[name] == nil then changes[name] = value end
  end
  return make.call(call.op, args, changes, call.name)
end

---The call on the stored form of its first operand. The others must not depend on the layout.
local function on_stored(call, operands, changes)
  local args = shapes.join({ operands[1].stored }, settled(shapes.slice(operands, 2)))
  return call_like(call, args, changes)
end

---The numbers that some axes have in an operand's stored form.
local function stored_axes(operand, axes)
  local stored = {}
  for entry, position in ipairs((shapes.positions(axes, #operand.permutation))) do
    stored[entry] = operand.permutation[position] - 1
  end
  return stored
end

local function convert_spatial(call, operands, wanted)
  local rank = #call.shape
  local permutation = shapes.join({ 1, rank }, shapes.slice(rearrange.identity(rank), 2, rank - 1))
  if wanted == "channels_first" then permutation = rearrange.inverse(permutation) end
  local data = Deferred.new(operands[1]:stored_for(permutation, call.name), permutation, true)
  local rest = shapes.slice(operands, 2)
  for position = 1, (operator.get(call.op).inputs_in_layout or 1) - 1 do
    rest[position] = Deferred.new(operands[position + 1]:stored_for(permutation, call.name))
  end
  return data:like(on_stored(call, shapes.join({ data }, rest), { layout = wanted }))
end

local function is_light_convolution(call)
  if not call.op:find("^nn%.conv%dd$") or call.dtype ~= "float32" then return false end
  for _, stride in ipairs(shapes.dims(signature.of(call).attrs.strides, "strides")) do
    if stride ~= 1 then return false end
  end
  local terms = shapes.product(shapes.slice(call.args[2].shape, 2))
  return math.type(terms) == "integer" and terms <= MOST_PLANE_TERMS
end

---Whether an operator does too little with each element to pay for two transposes, and has long
---rows to make vectors of as it is.
local function suits_planes(call, data)
  local is_light = call.op:find("pool") or call.op == "image.resize"
    or call.op == "nn.instance_norm" or is_light_convolution(call)
  local row = call.args[1].shape[#call.shape]
  return is_light and not data:is_pending() and not (math.type(row) and row < LEAST_PLANE_ROW)
end

---The operand whose transpose the result of several should take over. Transposing the others to
---match pays if they are small or constant, or if it keeps a tensor channels-last.
local function leader_of(operands, is_large)
  local leader
  for _, operand in ipairs(operands) do
    local is_better = not leader or (operand.is_channels_last and not leader.is_channels_last)
    if is_better and operand:is_pending() and is_large(operand) then leader = operand end
  end
  if not leader or leader.is_channels_last then return leader end
  for _, operand in ipairs(operands) do
    local must_match = is_large(operand) and not make.is_constant(operand.stored)
    if must_match and not operand:is_stored_for(leader.permutation) then return nil end
  end
  return leader
end

local function stored_like(leader, operands, name)
  local args = {}
  for position, operand in ipairs(operands) do
    args[position] = operand:stored_for(leader.permutation, name)
  end
  return args
end

local function convert_pointwise(call, operands)
  local leader = leader_of(operands, function(operand)
    return extents.same_shape(operand:shape(), call.shape)
  end)
  return leader and leader:like(graph.with_args(call, stored_like(leader, operands, call.name)))
end

local function convert_concatenate(call, operands)
  local leader = leader_of(operands, function() return true end)
  if not leader then return nil end
  local axis = stored_axes(leader, call.attrs.axis)[1]
  return leader:like(call_like(call, stored_like(leader, operands, call.name), { axis = axis }))
end

---Rules for an operator whose first operand has a pending transpose.
---@type table<string, fun(call: tvm.Value, operands: tvm.Deferred[], attrs: table): tvm.Deferred?>
local rules = {}

for _, op in ipairs({ "nn.softmax", "nn.log_softmax", "nn.batch_norm" }) do
  rules[op] = function(call, operands, attrs)
    local axis = stored_axes(operands[1], attrs.axis)[1]
    return operands[1]:like(on_stored(call, operands, { axis = axis }))
  end
end

for _, op in ipairs({ "sum", "mean", "max", "min", "prod", "logsumexp", "argmax", "argmin" }) do
  rules[op] = function(call, operands, attrs)
    local axes = stored_axes(operands[1], attrs.axis)
    local axis = type(attrs.axis) == "number" and axes[1] or axes
    local result = on_stored(call, operands, { axis = axis })
    return attrs.keepdims and operands[1]:like(result) or operands[1]:like_without(result, axes)
  end
end

function rules.take(call, operands, attrs)
  if #operands[2].permutation > 1 then return nil end
  local axes = stored_axes(operands[1], attrs.axis)
  local result = on_stored(call, operands, { axis = axes[1] })
  return operands[1]:like_without(result, #operands[2].permutation == 0 and axes or {})
end

function rules.strided_slice(call, operands, attrs)
  local count = #shapes.dims(attrs.begin, "begin")
  local axes = shapes.slice(stored_axes(operands[1], attrs.axes), 1, count)
  return operands[1]:like(on_stored(call, operands, { axes = axes }))
end

rules["nn.pad"] = function(call, operands, attrs)
  local inverse = rearrange.inverse(operands[1].permutation)
  return operands[1]:like(on_stored(call, operands, {
    pad_before = rearrange.permuted(attrs.pad_before, inverse),
    pad_after = rearrange.permuted(attrs.pad_after, inverse),
  }))
end

---A dense layer on a flattened tensor can take the elements in their stored order, if the columns
---of its weight are put in that order too.
local function convert_flattened_dense(call, source, weight)
  local data_shape, shape, permutation = call.args[1].shape, source:shape(), source.permutation
  local kept = 0
  while permutation[kept + 1] == kept + 1 do
    kept = kept + 1
  end
  local columns = data_shape[#data_shape]
  while kept > 0 and extents.count(shapes.slice(shape, kept + 1)) ~= columns do
    kept = kept - 1
  end
  local flattened = shapes.slice(shape, kept + 1)
  if extents.count(flattened) ~= columns then return nil end
  local order = { 1 }
  for _, origin in ipairs(shapes.slice(rearrange.inverse(permutation), kept + 1)) do
    order[#order + 1] = origin - kept + 1
  end
  local unflattened = rearrange.reshape(weight, shapes.join({ weight.shape[1] }, flattened))
  local reordered = rearrange.reshape(rearrange.transpose(unflattened, order), weight.shape)
  local data = rearrange.reshape(source.stored, data_shape)
  return Deferred.new(graph.with_args(call, { data, reordered }))
end

local function convert_dense(call, operands, deferred)
  local data, permutation = call.args[1], operands[1].permutation
  -- Rows in their stored order make one run, and so whole tiles.
  if operands[1]:is_pending() and permutation[#permutation] == #permutation then
    return operands[1]:like(on_stored(call, operands, {}))
  end
  local source = access.of(data).is_reshape and deferred[data.args[1]]
  if not (source and source:is_pending() and contraction.has_constant_weight(call)) then
    return nil
  end
  return convert_flattened_dense(call, source, operands[2]:settled())
end

---@return tvm.Deferred? result Nil if the call must have its operands as they were.
local function convert(call, operands, deferred, layouts, is_before_layer)
  local known, kind = signature.of(call), access.of(call)
  if not known or #known.outputs > 1 or call.is_constant then return nil end
  local permutation = rearrange.permutation_of(call)
  if permutation then return operands[1]:transposed(permutation, call.name) end
  local own, wanted = known.attrs.layout, not layouts and "channels_last" or layouts[known.op]
  if IS_LAYOUT[own] and wanted and own ~= wanted and #known.shape > 2 then
    local stays = not layouts and not is_before_layer and suits_planes(call, operands[1])
    return not stays and convert_spatial(call, operands, wanted) or nil
  end
  if kind.is_reshape then return operands[1]:reshaped(known.shape, call.name) end
  if kind.is_pointwise then return convert_pointwise(call, operands) end
  if known.op == "concatenate" then return convert_concatenate(call, operands) end
  if known.op == "nn.dense" then return convert_dense(call, operands, deferred) end
  local rule = rules[known.op]
  return rule and operands[1]:is_pending() and rule(call, operands, known.attrs) or nil
end

---The values that a convolution depends on.
local function find_before_layers(flow)
  local found = {}
  for position = #flow.order, 1, -1 do
    local value = flow.order[position]
    local known = signature.of(value)
    if found[value] or known and known.op:find("conv%dd") then
      for _, arg in ipairs(flow.args[value]) do found[arg] = true end
    end
  end
  return found
end

local function convert_layout(func, layouts)
  local flow, deferred = graph.dataflow(func), {}
  local is_before_layer = find_before_layers(flow)
  for _, value in ipairs(flow.order) do
    local operands = graph.look_up(flow.args[value], deferred)
    deferred[value] = convert(value, operands, deferred, layouts, is_before_layer[value])
      or Deferred.new(graph.with_args(value, settled(operands)))
  end
  return graph.with_outputs(func, flow, settled(graph.look_up(flow.outputs, deferred)))
end

local function parse_layout(op, given)
  local data, weight = table.unpack(lists.of(given))
  if operator.get(op).attrs.layout ~= layout.attribute then
    errors.raise("ConvertLayout: '%s' has no layout", op)
  elseif weight and weight ~= "default" and not tostring(weight):find("^OID?H?W$") then
    errors.raise("ConvertLayout: a weight is { out, in, taps... } in every layout, so ask for "
      .. "'default', not %s", errors.describe(weight))
  end
  return layout.attribute.parse(data, "layout")
end

---@param desired? table<string, string|string[]> By operator, as "NCHW" or { "NHWC", "default" }.
---Those that it leaves out keep their layouts.
---@return tvm.Pass
return function(desired)
  if desired ~= nil and type(desired) ~= "table" then
    errors.raise('ConvertLayout: expected layouts by operator, as in { ["nn.conv2d"] = "NHWC" }')
  end
  local layouts = desired and {}
  for op, given in pairs(desired or {}) do layouts[op] = parse_layout(op, given) end
  return graph.pass("ConvertLayout", function(func) return convert_layout(func, layouts) end)
end
