-- ONNX's operators on sequences and optionals.

local errors = require("tvm.runtime.errors")
local forms = require("tvm.relay.forms")
local make = require("tvm.relay.make")
local model_file = require("tvm.frontend.onnx.model_file")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")

local optional, sequence = relay.optional, relay.sequence

---Up to so many parts of a known number are separate values, and need no loop.
local MOST_PARTS_LISTED = 256

---A container that tensors can be taken from.
local function ranked(node, container)
  if not forms.of(container).extents then node.demands:on_ranks() end
  return container
end

---@type table<string, tvm.OnnxTranslation>
local operators = {}

local function define(name, fewest, most, translate, attributes)
  operators[name] = {
    inputs = { fewest, most },
    takes_containers = true,
    attributes = attributes,
    translate = translate,
  }
end

define("SequenceEmpty", 0, 0, function(node)
  local dtype, is_supported = model_file.element_type(node.attributes.dtype or 1)
  if not is_supported then errors.raise("%s elements are not supported", dtype) end
  return sequence.empty(dtype, node.name)
end, { dtype = "int" })

define("SequenceConstruct", 1, math.huge, function(node)
  return sequence.construct(node.inputs, node.name)
end)

define("SequenceInsert", 2, 3, function(node, list, tensor, position)
  return sequence.insert(list, tensor, position, node.name)
end)

define("SequenceErase", 1, 2, function(node, list, position)
  return sequence.erase(list, position, node.name)
end)

define("SequenceAt", 2, 2, function(node, list, position)
  return sequence.at(ranked(node, list), position, node.name)
end)

define("SequenceLength", 1, 1, function(node, list) return sequence.length(list, node.name) end)

define("ConcatFromSequence", 1, 1, function(node, list)
  local join = node:flag("new_axis") and sequence.stack or sequence.concatenate
  return join(ranked(node, list), node:required("axis"), node.name)
end, { axis = "int", new_axis = "int" })

---Nil unless there are few, and all are known now.
local function known_lengths(extent, split)
  local lengths = relay.known_values(split)
  if lengths and #split.shape == 0 then
    local chunk = lengths[1]
    if type(chunk) ~= "number" or type(extent) ~= "number" then return nil end
    if chunk < 1 then errors.raise("split must be at least 1, not %d", chunk) end
    lengths = {}
    for begin = 0, math.min(extent - 1, chunk * MOST_PARTS_LISTED), chunk do
      lengths[#lengths + 1] = math.min(chunk, extent - begin)
    end
  end
  return lengths and #lengths > 0 and #lengths <= MOST_PARTS_LISTED and lengths or nil
end

local function split_by_loop(node, x, axis, split, finish)
  local extent, is_list = relay.dims({ x:dim(axis) }, {}), #split.shape > 0
  local trips = is_list and relay.dims({ split:dim(0) }, {}) or shapes.divide_up(extent, split)
  local initial = { sequence.empty(x.dtype, node.name), relay.const(0, "int64") }
  return node:loop(trips, nil, initial, function(trip, list, begin)
    local length = is_list and relay.take(split, trip) or relay.minimum(split, extent - begin)
    local range = { axis = axis, begin = node:read_sizes(begin)[1] }
    range.length = node:read_sizes(length, { max = x:dim(axis) })[1]
    local part = finish(node:call("narrow", { x }, range))
    return { sequence.insert(list, part, nil, node.name), begin + length }
  end)[1]
end

operators.SplitToSequence = {
  inputs = { 1, 2 },
  attributes = { axis = "int", keepdims = "int" },
  translate = function(node, x, split)
    -- ONNX's text ignores `keepdims` beside a `split`. PyTorch writes `unbind` with a split of 1,
    -- though, and ONNX Runtime then drops the axis.
    local axis, is_list = node.attributes.axis or 0, split and #split.shape > 0
    local is_one = not split or not is_list and (relay.known_values(split) or {})[1] == 1
    local drops_axis = is_one and not node:flag("keepdims", true)
    local function finish(part)
      return drops_axis and node:call("squeeze", { part }, { axis = axis }) or part
    end
    split = split and node:cast(split, "int64") or relay.const(1, "int64")
    local lengths = known_lengths(x:dim(axis), split)
    if not lengths then return split_by_loop(node, x, axis, split, finish) end
    local parts = node:split(x, axis, lengths)
    for position, part in ipairs(parts) do parts[position] = finish(part) end
    return sequence.construct(parts, node.name)
  end,
}

-- The lists' dtypes are those of the body's outputs, which a first translation of it tells.
define("SequenceMap", 1, math.huge, function(node, first)
  local function body(index)
    local args = {}
    for position, input in ipairs(node.inputs) do
      args[position] = make.is_tensor(input) and input
        or sequence.at(ranked(node, input), index, node.name)
    end
    return node:subgraph("body", args)
  end
  local lists = {}
  for position, output in ipairs(body(relay.var("index", { shape = {}, dtype = "int64" }))) do
    lists[position] = sequence.empty(output.dtype, node.name)
  end
  return table.unpack(node:loop(sequence.length(first, node.name), nil, lists, function(trip, ...)
    local grown = shapes.slice({ ... }, 1)
    for position, output in ipairs(body(trip)) do
      grown[position] = sequence.insert(grown[position], output, nil, node.name)
    end
    return grown
  end))
end, { body = "graph" })
operators.SequenceMap.outputs = support.MANY

define("Optional", 0, 1, function(node, value)
  if value then return optional.some(value, node.name) end
  local declared = node:required("type")
  if not declared.supported then errors.raise("its type is not supported") end
  return optional.none(declared, node.name)
end, { type = "type" })

define("OptionalHasElement", 0, 1, function(node, value)
  return value and optional.has(value, node.name) or relay.const(false)
end)

define("OptionalGetElement", 1, 1, function(node, value)
  return optional.get(forms.of(value).is_sequence and value or ranked(node, value), node.name)
end)

return operators
