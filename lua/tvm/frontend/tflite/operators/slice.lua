-- TensorFlow Lite's operators that take or replace a box of a tensor.

local extents = require("tvm.relay.extents")
local relay = require("tvm.relay")
local slices = require("tvm.frontend.common.tensorflow.slices")
local support = require("tvm.frontend.common.support")

---@type table<string, tvm.TfliteOperator>
local operators = {}

local function define(name, count, translate, outputs)
  operators[name] =
    { inputs = { count, count }, outputs = outputs, quantized = true, translate = translate }
  return operators[name]
end

define("STRIDED_SLICE", 4, slices.strided)
define("SLICE", 3, slices.box)

-- A start is moved back as far as the update needs to fit.
define("DYNAMIC_UPDATE_SLICE", 3, function(node, x, update)
  local ops, rank, is_inside = node:composer(), #x.shape, nil
  for position, start in ipairs(slices.entries_of(node, 3, rank)) do
    local axis, extent, length = position - 1, x.shape[position], update:dim(position - 1)
    if not extents.equal(extent, length) then
      local first = relay.maximum(relay.minimum(slices.as_tensor(start), extent - length), 0)
      local places = node:range(extent) - first
      local clamped = relay.maximum(relay.minimum(places, length - 1), 0)
      local is_own = ops:along(places:eq(clamped), axis, rank)
      update = ops:call("take", { update, clamped }, { axis = axis })
      is_inside = is_inside and ops:call("logical_and", { is_inside, is_own }) or is_own
    end
  end
  return is_inside and ops:call("where", { is_inside, update, x }) or update
end)

define("SPLIT", 2, slices.split, support.MANY).data = 2
define("SPLIT_V", 3, slices.split_by_sizes, support.MANY)
define("UNPACK", 1, slices.unpack, support.MANY)

return operators
