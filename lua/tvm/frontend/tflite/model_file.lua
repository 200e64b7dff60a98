-- A TensorFlow Lite file in the form that all importers share.

local Variables = require("tvm.frontend.tflite.variables")
local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local flatbuffer = require("tvm.frontend.tflite.flatbuffer")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local nodes = require("tvm.frontend.tflite.nodes")
local reading = require("tvm.frontend.common.reading")
local schema = require("tvm.frontend.tflite.schema")
local tensors = require("tvm.frontend.tflite.tensors")

local model_file = {}

local VERSION = 3
local DEEPEST = 16
-- A subgraph is translated anew for each of its callers.
local MOST_NODES = 1 << 20

---One file, while it is read.
---@class tvm.TfliteFile
---@field reader tvm.ByteReader
---@field stored table
---@field variables tvm.TfliteVariables
---@field tables table<integer, tvm.TfliteTensor[]> The tensors of each subgraph that was reached.
---@field nodes_left integer
local File = {}
File.__index = File

---Entry `index`, from 0, of one of the file's lists.
---@return any
function File:entry(list, index, what)
  return (list or {})[index + 1] or self.reader:damaged("it has no %s %d", what, index)
end

function File:bytes_of(tensor)
  if tensor.buffer == 0 then return "" end
  local buffer = self:entry(self.stored.buffers, tensor.buffer, "buffer")
  -- A model of over 2 GB keeps its buffers after the FlatBuffer.
  local span = buffer.offset > 1 and self.reader:span(buffer.offset, buffer.size) or buffer.data
  self.reader:spend(span and span.length // 64 or 0)
  return span and self.reader:content(span) or ""
end

local function handle_key(options)
  local name = options.shared_name or ""
  return "variable:" .. ((options.container or "") ~= "" and options.container .. "/" or "") .. name
end

local function tensor_key(index, tensor)
  return ("variable:%s%s"):format(index == 0 and "" or index .. "/", tensor.name)
end

local function starts_nonzero(tensor)
  return tensor.is_variable and tensor.dtype == "int8" and (tensor.zero_point or 0) ~= 0
end

local STARTED = { dtype = "bool", extents = {} }

---Read the tensors of a subgraph and of those that it calls, and find their variables.
function File:survey(index, preferred, depth)
  if depth > DEEPEST then
    errors.raise("%s: subgraphs nest over %d deep", self.reader.what, DEEPEST)
  end
  if self.tables[index] then return end
  local subgraph, list = self:entry(self.stored.subgraphs, index, "subgraph"), {}
  local names = tensors.names(subgraph, preferred)
  self.tables[index] = list
  for position, stored in ipairs(subgraph.tensors or {}) do
    local tensor = tensors.read(stored, names[position - 1], self:bytes_of(stored))
    list[position] = tensor
    if tensor.is_variable then self.variables:declare(tensor_key(index, tensor), tensor) end
    if starts_nonzero(tensor) then self.variables:declare(Variables.STARTED, STARTED) end
  end
  for _, stored in ipairs(subgraph.operators or {}) do
    local op = nodes.operator_of(self, stored)
    local options = nodes.options_of(op, stored)
    if op == "VAR_HANDLE" then self.variables:declare(handle_key(options)) end
    if op == "CALL_ONCE" then self.variables:declare(Variables.STARTED, STARTED) end
    for _, field in ipairs(nodes.subgraph_fields(op)) do
      self:survey(options[field], {}, depth + 1)
    end
  end
end

local function plain_node(op, input_names, output, attributes)
  return { name = output, op = op, inputs = input_names, outputs = { output }, operands = {},
    results = {}, attributes = attributes or {} }
end

function File:add_subgraphs(node, options, variables, depth)
  local fields, handles = nodes.subgraph_fields(node.op), {}
  local skipped = node.op == "IF" and 1 or 0
  for position = 1 + skipped, #node.inputs do
    handles[position - skipped] = variables.handles[node.inputs[position]]
    if node.op == "WHILE" and node.outputs[position] then
      variables.handles[node.outputs[position]] = handles[position]
    end
  end
  for _, field in ipairs(fields) do
    local graph = self:graph(options[field], handles, depth + 1)
    table.insert(node.attributes, { name = field, kind = "graph", value = graph })
  end
  if node.op == "CALL_ONCE" then node.inputs = { variables.current[Variables.STARTED] } end
  if #fields > 0 then variables:thread(node) end
end

function File:add_node(graph, stored, index, variables, depth)
  local node, options = nodes.read(self, stored, self.tables[index])
  self.nodes_left = self.nodes_left - 1
  if self.nodes_left < 0 then errors.raise("%s has over %d nodes", self.reader.what, MOST_NODES) end
  if node.op == "VAR_HANDLE" then variables.handles[node.outputs[1] or ""] = handle_key(options) end
  local keys = {}
  for position, operand in ipairs(node.operands) do
    keys[position] = operand and operand.is_variable and tensor_key(index, operand) or nil
  end
  variables:resolve(node, keys)
  self:add_subgraphs(node, options, variables, depth)
  table.insert(graph.nodes, node)
end

---Variables of int8 start at their zero points.
function File:add_first_values(graph, variables)
  for _, index in ipairs(lists.sorted_keys(self.tables)) do
    for _, tensor in ipairs(self.tables[index]) do
      if starts_nonzero(tensor) then
        local key, value = tensor_key(index, tensor), { name = "value", kind = "int" }
        value.value = tensor.zero_point
        table.insert(graph.nodes,
          plain_node("FIRST_VALUE", { Variables.STARTED, key }, variables:change(key), { value }))
      end
    end
  end
end

---@param handles table<integer, string> The variables that its inputs stand for, by position.
---@return tvm.FileGraph
function File:graph(index, handles, depth)
  if depth > DEEPEST then errors.raise("%s: subgraphs call themselves", self.reader.what) end
  local subgraph, list, variables =
    self.stored.subgraphs[index + 1], self.tables[index], self.variables:enter()
  local function tensor_at(number) return self:entry(list, number, "tensor") end
  local graph = { nodes = {}, initializers = {} }
  graph.inputs = lists.map(subgraph.inputs or {}, tensor_at)
  graph.outputs = lists.map(subgraph.outputs or {}, tensor_at)
  local is_given = {}
  for position, input in ipairs(graph.inputs) do
    if is_given[input] then self.reader:damaged("it lists input '%s' twice", input.name) end
    if input.problem then errors.raise("input '%s': %s", input.name, input.problem) end
    variables.handles[input.name], is_given[input] = handles[position], true
  end
  if depth == 0 then self:add_first_values(graph, variables) end
  for _, stored in ipairs(subgraph.operators or {}) do
    self:add_node(graph, stored, index, variables, depth)
    for _, result in ipairs(graph.nodes[#graph.nodes].results) do is_given[result] = true end
  end
  for _, tensor in ipairs(list) do
    local constants = graph.initializers
    constants[#constants + 1] = not is_given[tensor] and tensors.as_constant(tensor) or nil
  end
  graph.latest = variables:latest()
  if depth == 0 then return graph end
  for position, key in ipairs(variables.keys) do
    table.insert(graph.inputs, variables.infos[key])
    table.insert(graph.outputs, { name = graph.latest[position] })
  end
  return graph
end

---The variables become inputs, and outputs that feed them; or, if they are not kept, zeros.
function File:add_state(model, is_kept)
  model.state = {}
  for position, key in ipairs(self.variables.keys) do
    local info, next_name = self.variables.infos[key], key .. ":next"
    if is_kept then
      local op = key == Variables.STARTED and "MARK_STARTED" or "READ_VARIABLE"
      table.insert(model.inputs, info)
      table.insert(model.nodes, plain_node(op, { model.latest[position] }, next_name))
      table.insert(model.outputs, { name = next_name, dtype = info.dtype, shape = info.shape })
      model.state[key] = next_name
    else
      local zeros = nd.zeros(info.extents, { dtype = info.dtype })
      table.insert(model.initializers, { name = key, data = zeros })
    end
  end
end

local function find_signature(path, stored, wanted)
  local keys = {}
  for position, signature in ipairs(stored.signatures or {}) do
    if signature.key == wanted then return signature end
    keys[position] = signature.key or ""
  end
  errors.raise("%s has no signature '%s'; %s", path, wanted,
    #keys > 0 and "it has: " .. table.concat(keys, ", ") or "it has none")
end

---Give a subgraph the inputs and outputs of a signature.
---@return table<integer, string> names By tensor.
function File:apply_signature(signature)
  local subgraph, names = self:entry(self.stored.subgraphs, signature.subgraph, "subgraph"), {}
  for _, role in ipairs({ "inputs", "outputs" }) do
    subgraph[role] = lists.map(signature[role] or {}, function(entry)
      names[entry.tensor] = names[entry.tensor] or entry.name
      return entry.tensor
    end)
  end
  return names
end

local function open(path)
  reading.expect_path(path, "a TensorFlow Lite model")
  local reader = flatbuffer.reader(files.read(path), path)
  if reader.bytes:sub(5, 8) ~= schema.IDENTIFIER then
    errors.raise("%s is not a TensorFlow Lite model: bytes 4 to 7 are not '%s'", path,
      schema.IDENTIFIER)
  end
  local stored = reader:root(schema.MODEL)
  if stored.version ~= VERSION then
    errors.raise("%s has version %d of the format; only %d is known", path, stored.version, VERSION)
  end
  local self = { reader = reader, stored = stored, tables = {}, nodes_left = MOST_NODES }
  self.variables = Variables.new()
  return setmetatable(self, File)
end

---@param path string
---@param given tvm.TfliteOptions
---@return tvm.ModelFile
function model_file.read(path, given)
  local policy, self = given.variables or "keep", open(path)
  if policy ~= "keep" and policy ~= "reset" then
    errors.raise("option 'variables' is '%s'; choose \"keep\" or \"reset\"", policy)
  end
  local signature = given.signature and find_signature(path, self.stored, given.signature)
  local main = signature and signature.subgraph or 0
  self:survey(main, signature and self:apply_signature(signature) or {}, 0)
  local model = self:graph(main, {}, 0) --[[@as tvm.ModelFile]]
  self:add_state(model, policy == "keep")
  model.scales = {}
  for _, tensor in ipairs(self.tables[main]) do
    model.scales[tensor.name] =
      tensor.scale and { scale = tensor.scale, zero_point = tensor.zero_point }
  end
  local keys = lists.map(self.stored.signatures or {}, function(entry) return entry.key or "" end)
  model.format = "TensorFlow Lite"
    .. (#keys > 0 and (" (signatures: %s)"):format(table.concat(keys, ", ")) or "")
  model.producer = self.stored.description or ""
  return model
end

return model_file
