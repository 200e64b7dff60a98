-- One operator of a TensorFlow Lite file as a node, with its options as attributes.

local flatbuffer = require("tvm.frontend.tflite.flatbuffer")
local lists = require("tvm.runtime.lists")
local schema = require("tvm.frontend.tflite.schema")

local nodes = {}

---@class tvm.TfliteNode: tvm.FileNode
---@field operands (tvm.TfliteTensor|false)[] What the file declares of its inputs.
---@field results tvm.TfliteTensor[] And of its outputs.
---@field intermediates? tvm.TfliteTensor[] They only carry scales.
---@field is_recurrent? boolean It gives the new values of its variables, after its outputs.

local IS_RECURRENT = {
  BIDIRECTIONAL_SEQUENCE_LSTM = true,
  LSTM = true,
  RNN = true,
  SVDF = true,
  UNIDIRECTIONAL_SEQUENCE_LSTM = true,
  UNIDIRECTIONAL_SEQUENCE_RNN = true,
}

---@param file tvm.TfliteFile
---@param stored table An operator as the file has it.
---@return string op A custom operator has its own name.
---@return boolean is_custom
function nodes.operator_of(file, stored)
  local entry = file:entry(file.stored.codes, stored.code, "operator code")
  local code = math.max(entry.short_code, entry.code)
  local op = schema.OPERATORS[code] or ("number %d"):format(code)
  if op ~= "CUSTOM" then return op, false end
  local name = entry.custom or op
  -- Built-in operators have names in capitals, for which a custom one must not pass.
  return name:find("^[%u%d_]*$") and "CUSTOM::" .. name or name, true
end

---Options that are absent, or are those of another operator, have their defaults.
---@param op string
---@param stored table
---@return table
function nodes.options_of(op, stored)
  local known = schema.OPTIONS[op]
  if not known then return { unknown_slot = (stored.options or {}).unknown_slot } end
  return stored[known.field .. "_tag"] == known.tag and stored[known.field]
    or flatbuffer.defaults(known.layout)
end

local function layout_of(op) return schema.OPTIONS[op] and schema.OPTIONS[op].layout or {} end

---@param op string
---@return string[]
function nodes.subgraph_fields(op)
  local names = {}
  for _, field in ipairs(layout_of(op)) do
    names[#names + 1] = field.is_subgraph and field[1] or nil
  end
  return names
end

local function kind_of(value) return type(value) == "table" and "list" or type(value) end

---The attributes that a built-in operator has, as a translation declares them.
---@param op string
---@return table<string, string|any[]>
function nodes.declared_attributes(op)
  local declared = {}
  for _, field in ipairs(layout_of(op)) do
    declared[field[1]] = field.words and lists.join({ field.words[0] }, field.words)
      or field.is_subgraph and "graph" or "option"
  end
  return declared
end

local function builtin_attributes(op, options)
  local attributes = {}
  for _, field in ipairs(layout_of(op)) do
    local value = options[field[1]]
    if value ~= nil and not field.is_subgraph then
      value = field.words and field.words[value] or value
      attributes[#attributes + 1] = { name = field[1], kind = "option", value = value }
    end
  end
  if options.unknown_slot then
    local name = ("number %d"):format(options.unknown_slot)
    attributes[#attributes + 1] = { name = name, kind = "option", value = true }
  end
  return attributes
end

---The entries of a FlexBuffer's map. Options in any other form are one string, `bytes`.
local function custom_attributes(file, stored)
  local span = stored.custom_options_offset > 1
    and file.reader:span(stored.custom_options_offset, stored.custom_options_size)
    or stored.custom_options
  local bytes = span and file.reader:text(span.start, span.length) or ""
  local reader = flatbuffer.reader(bytes, "")
  local ok, map = pcall(reader.flexible_root, reader)
  if not (ok and type(map) == "table" and type(next(map) or "") == "string") then
    map = { bytes = #bytes > 0 and bytes or nil }
  end
  return lists.map(lists.sorted_keys(map), function(name)
    return { name = name, kind = kind_of(map[name]), value = map[name] }
  end)
end

local IS_NARROW = { int8 = true, uint8 = true, int16 = true }

---@param tensor tvm.TfliteTensor|false|nil
---@return boolean
function nodes.is_quantized(tensor)
  return tensor and tensor.scales and IS_NARROW[tensor.dtype] or false
end

---Whether floats meet quantised weights.
---@param node tvm.TfliteNode
---@param position integer That of its data.
---@return boolean
function nodes.is_hybrid(node, position)
  local data = node.operands[position]
  return data and data.dtype == "float32" and nodes.is_quantized(node.operands[2]) or false
end

local function name_of(tensor) return tensor and tensor.name or "" end

---@param file tvm.TfliteFile
---@param stored table
---@param tensors tvm.TfliteTensor[] Those of its subgraph.
---@return tvm.TfliteNode node Without its subgraphs.
---@return table options
function nodes.read(file, stored, tensors)
  local function tensor_at(index) return file:entry(tensors, index, "tensor") end
  local op, is_custom = nodes.operator_of(file, stored)
  local options = nodes.options_of(op, stored)
  local node = {
    op = op,
    operands = lists.map(stored.inputs or {}, function(index)
      return index ~= -1 and tensor_at(index)
    end),
    results = lists.map(stored.outputs or {}, tensor_at),
    intermediates = lists.map(stored.intermediates or {}, tensor_at),
    attributes = is_custom and custom_attributes(file, stored) or builtin_attributes(op, options),
    is_recurrent = IS_RECURRENT[op],
  }
  node.inputs, node.outputs = lists.map(node.operands, name_of), lists.map(node.results, name_of)
  if nodes.is_hybrid(node, 1) then node.operands[1].is_quantized_by_range = true end
  -- The converter joins the names of all that it has fused, with semicolons.
  node.name = (node.outputs[1] or ""):match("^[^;]+") or op
  return node, options
end

return nodes
