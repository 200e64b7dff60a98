-- Move a shuffle of channels down the graph, until a layer's weight takes it in.
--
--   before:  conv2d(depthwise(shuffle(x), v) + b, w)
--   after:   conv2d(depthwise(x, unshuffle(v)) + unshuffle(b), unshuffle(w))
--
-- It stops before a grouped convolution, where SeparateGroups makes it index arithmetic.

local access = require("tvm.relay.access")
local contraction = require("tvm.relay.contraction")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local shuffle = require("tvm.relay.shuffle")

local function unshuffled(constant, groups, position)
  local extent = position > 0 and constant.shape[position]
  if not extent or extent == 1 then return constant end
  return shuffle.apply(constant, extent // groups, position)
end

local function through_layer(call, source, groups, weight)
  local layer_groups, channels = call.attrs.groups or 1, source.shape[#source.shape]
  if contraction.channel_position(call) ~= #call.shape then return nil end
  if layer_groups == 1 then
    return graph.with_args(call, { source, unshuffled(weight, groups, 2) })
  elseif layer_groups == channels and weight.shape[1] == channels then
    return shuffle.apply(graph.with_args(call, { source, unshuffled(weight, groups, 1) }), groups)
  end
end

local function through_pointwise(call, args, position, source, groups)
  if not extents.same_shape(source.shape, call.shape) then return nil end
  local operands = {}
  for number, arg in ipairs(args) do
    if number ~= position and not make.is_constant(arg) then return nil end
    operands[number] = number == position and source or unshuffled(arg, groups, #arg.shape)
  end
  return shuffle.apply(graph.with_args(call, operands), groups)
end

local function fold(value, args, flow)
  local is_layer = contraction.has_constant_weight(value)
  if not (is_layer or access.of(value).is_pointwise) then return nil end
  for position, arg in ipairs(args) do
    local is_own = flow:has_one_user(flow.args[value][position]) and not make.is_constant(arg)
    local source, groups = shuffle.source_of(arg)
    if source and is_own then
      if is_layer then return through_layer(value, source, groups, args[2]) end
      return through_pointwise(value, args, position, source, groups)
    end
  end
end

---@return tvm.Pass
return function()
  return graph.pass("FoldShuffles", function(func) return graph.rewrite(func, fold) end)
end
