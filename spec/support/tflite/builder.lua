-- Writes small TensorFlow Lite files.
--
--   local g = builder.new()
--   local x = g:input({ 1, 4 })
--   g:save(path, { g:op("RELU", { x }, { shape = { 1, 4 } }) })

local files = require("tvm.runtime.files")
local flatbuffer = require("tvm.frontend.tflite.flatbuffer")
local lists = require("tvm.runtime.lists")
local schema = require("tvm.frontend.tflite.schema")

local function number_of(names, wanted)
  for number, name in pairs(names) do
    if name == wanted then return number end
  end
  return math.type(wanted) == "integer" and wanted or error("no number for " .. tostring(wanted))
end

---A FlatBuffer whose parts follow their parents. Each field of a table gets eight bytes.
local function encode(root, root_layout)
  local pieces, size, waiting = {}, 0, {}
  local function emit(bytes)
    pieces[#pieces + 1], size = bytes, size + #bytes
  end
  local function align(width, past) emit(("\0"):rep(((past or 0) - size) % width)) end
  local function emit_value(value, kind)
    local format = flatbuffer.SCALARS[kind]
    if format then return emit(format:pack(value == true and 1 or value or 0)) end
    waiting[#waiting + 1] = { piece = #pieces + 1, at = size, value = value, kind = kind }
    emit("....")
  end
  local function emit_table(fields, layout)
    align(2)
    local slots = size
    emit(("<I2I2"):pack(4 + 2 * #layout, 8 + 8 * #layout))
    for slot, field in ipairs(layout) do
      emit(("<I2"):pack(fields[field[1]] == nil and 0 or 8 * slot))
    end
    align(8)
    local start = size
    emit(("<i4I4"):pack(start - slots, 0))
    for _, field in ipairs(layout) do
      local value, kind = fields[field[1]], field[2]
      if value ~= nil and field.words then value = number_of(field.words, value) end
      if value ~= nil and kind.union then
        kind = value.layout or kind.union[fields[field[1] .. "_tag"]]
      end
      if value == nil then emit("\0") else emit_value(value, kind) end
      align(8)
    end
    return start
  end
  local function emit_part(value, kind)
    if type(kind) == "table" and not kind.list then return emit_table(value, kind) end
    align(16, 12)
    local start = size
    emit(("<I4"):pack(#value))
    if type(value) == "string" then emit(value .. "\0") end
    for _, item in ipairs(kind.list and value or {}) do emit_value(item, kind.list) end
    return start
  end
  emit_value(root, root_layout)
  emit(schema.IDENTIFIER)
  for _, part in ipairs(waiting) do
    pieces[part.piece] = ("<I4"):pack(emit_part(part.value, part.kind) - part.at)
  end
  return table.concat(pieces)
end

---A FlexBuffer's map of numbers and booleans.
local function flexible_map(map)
  local keys, bytes, starts = lists.sorted_keys(map), "", {}
  for position, key in ipairs(keys) do starts[position], bytes = #bytes, bytes .. key .. "\0" end
  bytes = bytes .. ("\0"):rep(-#bytes % 4) .. ("<I4"):pack(#keys)
  local keys_at, types = #bytes, ""
  for _, start in ipairs(starts) do bytes = bytes .. ("<I4"):pack(#bytes - start) end
  bytes = bytes .. ("<I4I4I4"):pack(#bytes - keys_at, 4, #keys)
  local values_at = #bytes
  for _, key in ipairs(keys) do
    local value = map[key]
    local kind = type(value) == "boolean" and 26 or math.type(value) == "float" and 3 or 1
    bytes = bytes .. (kind == 3 and "<f" or "<i4"):pack(value == true and 1 or value or 0)
    types = types .. string.char(kind << 2 | 2)
  end
  bytes = bytes .. types .. ("\0"):rep(-#types % 4)
  return bytes .. ("<I4BB"):pack(#bytes - values_at, 9 << 2 | 2, 4)
end

local Graph = {}
Graph.__index = Graph

local function add_graph(model)
  local graph =
    { model = model, number = #model.subgraphs, tensors = {}, inputs = {}, operators = {} }
  table.insert(model.subgraphs, graph)
  return setmetatable(graph, Graph)
end

local function indices_of(tensors)
  return lists.map(tensors, function(tensor) return tensor and tensor.index or -1 end)
end

---`given` has shape, and perhaps dtype, name, scale, zero_point, axis, and the file's own fields.
function Graph:tensor(given)
  local tensor = { index = #self.tensors, dtype = "float32", name = "t" .. #self.tensors }
  for key, value in pairs(given) do tensor[key] = value end
  tensor.type = number_of(schema.DTYPES, tensor.dtype)
  if tensor.scale then
    local scales, zero_points = lists.of(tensor.scale), {}
    for position in ipairs(scales) do zero_points[position] = tensor.zero_point or 0 end
    tensor.quantization = { scales = scales, zero_points = zero_points, axis = tensor.axis }
  end
  if tensor.bytes then
    table.insert(self.model.buffers, { data = tensor.bytes })
    tensor.buffer = #self.model.buffers - 1
  end
  table.insert(self.tensors, tensor)
  return tensor
end

local function with(given, fields)
  for key, value in pairs(given or {}) do fields[key] = fields[key] or value end
  return fields
end

function Graph:input(shape, given)
  local tensor = self:tensor(with(given, { shape = shape }))
  table.insert(self.inputs, tensor.index)
  return tensor
end

function Graph:constant(data, given)
  return self:tensor(with(given,
    { shape = data.shape, dtype = data.dtype, bytes = data:tobytes() }))
end

---An input that is left out is false. `results` describes one tensor, or is a list of several.
function Graph:op(name, inputs, results, options, intermediates)
  local outputs = lists.map(results.shape and { results } or results, function(given)
    return self:tensor(given)
  end)
  local is_custom, known = name:find("%l") ~= nil, schema.OPTIONS[name]
  local code = number_of(schema.OPERATORS, is_custom and "CUSTOM" or name)
  table.insert(self.model.codes, { code = code, short_code = math.min(code, 127),
    custom = is_custom and name or nil, version = name == "BROADCAST_TO" and 2 or 1 })
  local operator = { code = #self.model.codes - 1, inputs = indices_of(inputs),
    outputs = indices_of(outputs), intermediates = indices_of(intermediates or {}) }
  if known then
    operator[known.field .. "_tag"], operator[known.field] = known.tag, options or {}
  end
  if is_custom and options then operator.custom_options = flexible_map(options) end
  table.insert(self.operators, operator)
  return table.unpack(outputs)
end

---Add a subgraph, whose outputs `build(graph)` returns, and give its number.
function Graph:subgraph(build)
  local graph = add_graph(self.model)
  graph.outputs = indices_of({ build(graph) })
  return graph.number
end

---With `is_large`, the buffers follow the FlatBuffer, as in a file of over 2 GB.
function Graph:bytes(outputs, is_large)
  self.outputs = indices_of(outputs)
  if not is_large then return encode(self.model, schema.MODEL) end
  local tail = ""
  for _, buffer in ipairs(self.model.buffers) do
    if buffer.data then
      buffer.offset, buffer.size, tail = #tail, #buffer.data, tail .. buffer.data
      buffer.data = nil
    end
  end
  local size = #encode(self.model, schema.MODEL)
  for _, buffer in ipairs(self.model.buffers) do
    buffer.offset = buffer.offset and buffer.offset + size
  end
  return encode(self.model, schema.MODEL) .. tail
end

function Graph:save(path, outputs, is_large)
  files.write(path, self:bytes(outputs, is_large))
  return path
end

return {
  new = function()
    return add_graph({ version = 3, codes = {}, subgraphs = {}, buffers = { {} } })
  end,
}
