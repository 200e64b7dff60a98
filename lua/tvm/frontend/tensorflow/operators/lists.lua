-- TensorFlow's operators on tensor lists, and on the tensor arrays of TensorFlow 1.
--
-- An array has a handle, which never changes, and a "flow" that orders its uses. Here the flow is
-- the list itself.

local List = require("tvm.frontend.tensorflow.list")
local errors = require("tvm.runtime.errors")
local known_values = require("tvm.relay.known_values")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local relay = require("tvm.relay")

---@type table<string, tvm.TensorflowOperator>
local operators = {}

---@param kinds string A letter for each input: a list, a tensor, or one that is not read.
local function define(name, kinds, attributes, translate)
  operators[name] = {
    inputs = #kinds,
    attributes = attributes,
    takes_containers = true,
    translate = function(node, ...)
      for position, kind in kinds:gmatch("()(.)") do
        if kind == "l" then List.expect(node.inputs[position]) end
        if kind == "t" and not make.is_tensor(node.inputs[position]) then
          errors.raise("input %d must be a tensor", position)
        end
      end
      return translate(node, ...)
    end,
  }
  return operators[name]
end

local function known_extents(shape)
  return shape and lists.map(shape, function(extent)
    return type(extent) ~= "string" and not (type(extent) == "number" and extent < 0) and extent
  end) or nil
end

---A scalar stands for an unknown rank.
local function element_shape(node, given)
  if #given.shape ~= 1 or type(given:dim(0)) ~= "number" then return nil end
  local extents = known_values.partly(node:cast(given, "int64"))
  for position, extent in ipairs(extents) do extents[position] = extent or -1 end
  return known_extents(extents)
end

local function length_of(node, list)
  return node:cast(relay.dims({ list:length() }, {}), "int32")
end

local TYPED = { element_dtype = "type" }

define("TensorListReserve", "tt", TYPED, function(node, shape)
  return List.blank(node, node:size(2), node:required("element_dtype"), element_shape(node, shape))
end)

define("EmptyTensorList", "t-", TYPED, function(node, shape)
  return List.blank(node, 0, node:required("element_dtype"), element_shape(node, shape))
end)

define("TensorListFromTensor", "t-", TYPED, function(_, rows) return List.of_rows(rows) end)
define("TensorListLength", "l", nil, length_of)
define("TensorListGetItem", "lt-", TYPED, function(node, list, place)
  return list:get(node, place)
end)

local function set(node, list, place, item, grows)
  list = list:with(list.items, list.slots)
  list.grows = grows
  return list:set(node, place, item)
end

define("TensorListSetItem", "ltt",
  { element_dtype = "type", resize_if_index_out_of_bounds = false },
  function(node, list, place, item)
    return set(node, list, place, item, node.attributes.resize_if_index_out_of_bounds)
  end)

define("TensorListPushBack", "lt", TYPED, function(node, list, item)
  return set(node, list, length_of(node, list), item, true)
end)

define("TensorListStack", "l-", { element_dtype = "type", num_elements = -1 }, function(node, list)
  return list:gather(node)
end)

define("TensorListGather", "lt-", TYPED, function(node, list, places)
  return list:gather(node, places)
end)

define("TensorListScatterIntoExistingList", "ltt", TYPED, function(node, list, rows, places)
  return list:scatter(node, places, rows)
end)

define("TensorListConcatV2", "l--", TYPED, function(node, list)
  return list:concatenate(node)
end).results = "tensor lengths"

define("TensorArrayV3", "t", {
  clear_after_read = "bool",
  dtype = "type",
  dynamic_size = false,
  element_shape = "shape",
  identical_element_shapes = "bool",
  tensor_array_name = "string",
}, function(node)
  local given = node.attributes
  local list =
    List.blank(node, node:size(1), node:required("dtype"), known_extents(given.element_shape))
  list.grows = given.dynamic_size
  return list, list
end).results = "handle flow"

define("TensorArrayWriteV3", "-ttl", nil, function(node, _, place, item, list)
  return list:set(node, place, item)
end)

define("TensorArrayReadV3", "-tl", { dtype = "type" }, function(node, _, place, list)
  return list:get(node, place)
end)

define("TensorArraySizeV3", "-l", nil, function(node, _, list) return length_of(node, list) end)

define("TensorArrayScatterV3", "-ttl", nil, function(node, _, places, rows, list)
  return list:scatter(node, places, rows)
end)

define("TensorArrayGatherV3", "-tl", { dtype = "type", element_shape = "shape" },
  function(node, _, places, list) return list:gather(node, places) end)

define("TensorArrayConcatV3", "-l", { dtype = "type", element_shape_except0 = "shape" },
  function(node, _, list) return list:concatenate(node) end).results = "value lengths"

define("TensorArraySplitV3", "-ttl", nil, function(node, _, x, lengths, list)
  local starts = node:call("cumsum", { lengths }, { exclusive = true })
  return list:set_each(node, node:range(lengths:dim(0)), function(number)
    local function size(vector)
      return node:read_sizes(node:call("take", { vector, number }), { max = x:dim(0) })[1]
    end
    return node:call("narrow", { x }, { axis = 0, begin = size(starts), length = size(lengths) })
  end)
end)

return operators
