-- ONNX's operators that take parts of a tensor.

local arith = require("tvm.arith")
local computed = require("tvm.frontend.common.computed")
local errors = require("tvm.runtime.errors")
local known_values = require("tvm.relay.known_values")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")
local tir = require("tvm.tir")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

operators.NonZero = {
  inputs = { 1, 1 },
  translate = function(node, x) return node:call("transpose", { node:call("argwhere", { x }) }) end,
}

operators.Compress = {
  inputs = { 2, 2 },
  attributes = { axis = "int" },
  translate = function(node, x, condition)
    if not node.attributes.axis then x = node:reshape(x, { shapes.product(x.shape) }) end
    local indices = node:call("squeeze", { node:call("argwhere", { condition }) }, { axis = 1 })
    return node:call("take", { x, indices }, node.attributes)
  end,
}

operators.Gather = {
  inputs = { 2, 2 },
  attributes = { axis = "int" },
  translate = function(node) return node:call("take", node.inputs, node.attributes) end,
}

local function slice_in_run(node, x)
  local begins, stops = node:cast(node:fixed(2), "int64"), node:cast(node:fixed(3), "int64")
  local count, axes, strides = begins:dim(0), node:known(4), node:known(5)
  if stops:dim(0) ~= count or (axes and #axes ~= count) or (strides and #strides ~= count) then
    errors.raise("starts, ends, axes and steps must have one entry for each axis sliced")
  end
  local positions = shapes.positions(axes, #x.shape)
  local known_begins, known_stops = known_values.partly(begins), known_values.partly(stops)
  for entry = 1, count do
    local index, stride = relay.const(entry - 1, "int64"), strides and strides[entry] or 1
    if math.type(stride) ~= "integer" or stride == 0 then
      errors.raise("a step must be a constant other than 0, not %s", tostring(stride))
    end
    local axis = (positions[entry] or #x.shape + 1) - 1
    if known_begins[entry] and known_stops[entry] then
      x = node:call("strided_slice", { x },
        { begin = known_begins[entry], stop = known_stops[entry], strides = stride, axes = axis })
    else
      x = computed.slice(node, x, axis, relay.take(begins, index), relay.take(stops, index), stride)
    end
  end
  return x
end

operators.Slice = {
  inputs = { 1, 5 },
  attributes = { starts = "ints", ends = "ints", axes = "ints" },
  translate = function(node, x, begins, stops)
    if begins and stops and not (relay.known_values(begins) and relay.known_values(stops)) then
      return slice_in_run(node, x)
    end
    return node:call("strided_slice", { x }, {
      begin = node:required_setting("starts", 2),
      stop = node:required_setting("ends", 3),
      axes = node:setting("axes", 4),
      strides = node:known(5),
    })
  end,
}

-- Equal parts, of which the last may be smaller.
local function equal_parts(length, count)
  local part, parts = arith.simplify(shapes.divide_up(length, count)), {}
  for index = 1, count do
    parts[index] = arith.simplify(tir.max(tir.min(part, length - (index - 1) * part), 0))
  end
  return parts
end

operators.Split = {
  inputs = { 1, 2 },
  outputs = support.MANY,
  attributes = { axis = "int", split = "ints", num_outputs = "int" },
  translate = function(node, x)
    local axis, count = node.attributes.axis or 0, #node.output_names
    local parts = node.attributes.split or node:sizes(2, { max = x:dim(axis) }) or {}
    if #parts == 0 then parts = equal_parts(x:dim(axis), count) end
    if #parts ~= count or (node.attributes.num_outputs or count) ~= count then
      errors.raise("the number of parts differs from the %d outputs", count)
    end
    return table.unpack(node:split(x, axis, parts))
  end,
}

return operators
