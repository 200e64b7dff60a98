-- Writes small ONNX files, straight in protobuf's wire format, for the examples and the specs.
-- It checks nothing and shares no code with the reader, so it can also write faulty files.
--
--   writer.model({
--     inputs = { { "x", { "batch", 3 } } },                     -- name, shape, dtype
--     initializers = { w = { shape = { 3 }, 1, 2, 3 } },        -- float32, unless `dtype`
--     nodes = { { "Add", { "x", "w" }, "y", name = "add" } },   -- op, inputs, outputs, attributes
--     outputs = { "y" },
--   })
--
-- An attribute with `nodes` is a subgraph, and one with `refers_to` stands for a caller's. An input
-- may have `is_sequence` or `is_optional`. Each of the model's `functions` is a graph with a
-- `name`, in the domain "local", whose inputs and outputs are names; it may have `defaults`.

local lists = require("tvm.runtime.lists")

local writer = {}

local ELEMENTS = {
  float32 = { 1, "f" },
  uint8 = { 2, "I1" },
  int8 = { 3, "i1" },
  uint16 = { 4, "I2" },
  int16 = { 5, "i2" },
  int32 = { 6, "i4" },
  int64 = { 7, "i8" },
  string = { 8 },
  bool = { 9, "I1" },
  float16 = { 10 },
  float64 = { 11, "d" },
  uint32 = { 12, "I4" },
  uint64 = { 13, "I8" },
  bfloat16 = { 16 },
}

local function varint(number)
  local bytes = {}
  repeat
    local low = number & 0x7f
    number = number >> 7
    bytes[#bytes + 1] = number ~= 0 and low | 0x80 or low
  until number == 0
  return string.char(table.unpack(bytes))
end

---An integer is a varint, a float 32 bits and a string bytes; a list repeats, and nil is absent.
---@param number integer
---@param value any
---@return string
function writer.field(number, value)
  if value == nil then return "" end
  if math.type(value) == "integer" then return varint(number << 3) .. varint(value) end
  if math.type(value) == "float" then return varint(number << 3 | 5) .. string.pack("<f", value) end
  if type(value) == "string" then return varint(number << 3 | 2) .. varint(#value) .. value end
  local parts = {}
  for position, item in ipairs(value) do parts[position] = writer.field(number, item) end
  return table.concat(parts)
end

local field = writer.field

local function map_sorted(entries, convert)
  local keys = {}
  for key in pairs(entries or {}) do keys[#keys + 1] = key end
  table.sort(keys)
  return lists.map(keys, function(key) return convert(key, entries[key]) end)
end

---The elements go into raw_data, unless `fields` or `external` gives another encoding.
---@param tensor table The elements, with `shape` and `dtype`.
---@param name? string
---@return string
function writer.tensor(tensor, name)
  local element = ELEMENTS[tensor.dtype or "float32"]
  local data = tensor.fields
  if tensor.external then
    data = field(14, 1) .. field(13, map_sorted(tensor.external, function(key, value)
      return field(1, key) .. field(2, value)
    end))
  end
  data = data or field(9, table.concat(lists.map(tensor, function(value)
    return string.pack("<" .. element[2], value)
  end)))
  return field(1, tensor.shape or { #tensor }) .. field(2, element[1]) .. field(8, name) .. data
end

local graph

local function attribute(name, value)
  local is_list = type(value) == "table"
  if is_list and value.nodes then
    return field(1, name) .. field(6, graph(value)) .. field(20, 5)
  end
  if is_list and value.refers_to then return field(1, name) .. field(21, value.refers_to) end
  local sample = is_list and (value[1] or 0) or value
  local number, kind = 4, 3
  if is_list and value.shape then
    number, kind, value = 5, 4, writer.tensor(value)
  elseif math.type(sample) == "float" then
    number, kind = is_list and 7 or 2, is_list and 6 or 1
  elseif math.type(sample) == "integer" then
    number, kind = is_list and 8 or 3, is_list and 7 or 2
  end
  return field(1, name) .. field(number, value) .. field(20, kind)
end

local function node(given)
  return field(1, given[2]) .. field(2, given[3]) .. field(3, given.name) .. field(4, given[1])
    .. field(5, map_sorted(given[4], attribute)) .. field(7, given.domain)
end

local function value_info(given)
  if type(given) == "string" then return field(1, given) end
  local dims = given[2] and field(1, lists.map(given[2], function(dim)
    return field(type(dim) == "string" and 2 or 1, dim)
  end))
  local declared = field(1, field(1, ELEMENTS[given[3] or "float32"][1]) .. field(2, dims))
  if given.is_sequence then declared = field(4, field(1, declared)) end
  if given.is_optional then declared = field(9, field(1, declared)) end
  return field(1, given[1]) .. field(2, declared)
end

function graph(given)
  local initializers = map_sorted(given.initializers, function(name, tensor)
    return writer.tensor(tensor, name)
  end)
  return field(1, lists.map(given.nodes or {}, node)) .. field(2, given.name)
    .. field(5, initializers) .. field(11, lists.map(given.inputs or {}, value_info))
    .. field(12, lists.map(given.outputs or {}, value_info))
end

local function local_function(given)
  return field(1, given.name) .. field(4, given.inputs) .. field(5, given.outputs)
    .. field(7, lists.map(given.nodes or {}, node)) .. field(10, "local")
    .. field(11, map_sorted(given.defaults, attribute))
end

---@param model table As at the top of this file; it may have `name`, and an `opset` or several.
---@return string
function writer.model(model)
  return field(1, 8) .. field(2, "tvm") .. field(7, graph(model))
    .. field(8, lists.map(lists.of(model.opset or 19), function(set) return field(2, set) end))
    .. field(25, lists.map(model.functions or {}, local_function))
end

return writer
