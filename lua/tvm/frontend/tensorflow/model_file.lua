-- A frozen graph or a SavedModel as plain tables: its inputs, and what its outputs need.

local Checkpoint = require("tvm.frontend.tensorflow.checkpoint")
local Extraction = require("tvm.frontend.tensorflow.extraction")
local Library = require("tvm.frontend.tensorflow.library")
local Scope = require("tvm.frontend.tensorflow.scope")
local assertions = require("tvm.frontend.tensorflow.assertions")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local locate = require("tvm.frontend.tensorflow.locate")
local native = require("tvm.native")
local plugin = require("tvm.plugin")
local ports = require("tvm.frontend.tensorflow.ports")
local reading = require("tvm.frontend.common.reading")

local model_file = {}

local IS_VARIABLE = { VarHandleOp = true, Variable = true, VariableV2 = true }

local function no_checkpoint()
  errors.raise("it is a variable, whose value a graph does not hold; freeze the graph, or save a "
    .. "SavedModel")
end

---The outputs that the user names, or else the file's own; and those that feed the user's state.
local function outputs_to_extract(declared, given)
  local outputs, by_name, seen = {}, {}, {}
  for _, output in ipairs(declared) do by_name[output.name] = output end
  local names = given.outputs or lists.map(declared, function(output) return output.name end)
  local state = given.state or {}
  local fed = lists.map(lists.sorted_keys(state), function(input) return state[input] end)
  for _, name in ipairs(lists.join(names, fed)) do
    if type(name) == "string" and not seen[name] then
      outputs[#outputs + 1] = by_name[name] or { name = name, tensor = Scope.spelling(name) }
    end
    seen[name] = true
  end
  return outputs, given.outputs and #outputs or #names
end

---An output keeps its name, so a tensor that is checked on the way there takes another.
local function add_outputs(extraction, outputs, inputs_by_tensor, found)
  local function is_input(output)
    return (inputs_by_tensor[output.tensor] or {}).name == output.name
  end
  for _, output in ipairs(found[1] and outputs or {}) do
    extraction.reserved[output.name] = extraction.reserved[output.name] or not is_input(output)
  end
  for _, output in ipairs(outputs) do
    local name = extraction:want(output.tensor)
    if name ~= output.name and not is_input(output) then
      extraction:alias(output.name, assertions.guard(extraction, found, name))
    end
  end
end

---@param saved { scope: tvm.TensorflowScope, library: tvm.TensorflowLibrary, checkpoint: table? }
---@param declared tvm.TensorflowPorts
---@return tvm.ModelFile
local function extract(saved, declared, given)
  local by_tensor, is_used = {}, {}
  for _, input in ipairs(declared.inputs) do by_tensor[input.tensor] = input end
  local extraction = Extraction.new(saved.scope, saved.library, 0, function(self, node, index)
    local tensor = Scope.tensor(node.name, index)
    local input, name = by_tensor[tensor], self:name(tensor)
    if input then
      is_used[input] = true
      if input.name ~= name then self:alias(name, input.name) end
    elseif IS_VARIABLE[node.op] then
      self:add_initializer(name, function()
        return saved.checkpoint and saved.checkpoint:variable(tensor) or no_checkpoint()
      end)
    end
    return input ~= nil or IS_VARIABLE[node.op]
  end)
  for _, port in ipairs(lists.join(declared.inputs, declared.outputs)) do
    extraction.reserved[port.name] = declared.are_keys
  end
  local outputs, shown = outputs_to_extract(declared.outputs, given)
  local tensors = lists.map(outputs, function(output) return output.tensor end)
  add_outputs(extraction, outputs, by_tensor, assertions.find(extraction, tensors))
  local model = extraction:finish() --[[@as tvm.ModelFile]]
  model.outputs = table.move(outputs, 1, shown, 1, {})
  for _, input in ipairs(declared.inputs) do
    if is_used[input] or declared.are_keys then table.insert(model.inputs, input) end
  end
  local change = saved.library:find_change(saved.scope:needed_by(tensors))
  if change then extraction:add({ name = change.name, op = change.op }) end
  return model
end

local function open(graph, given)
  if #graph.node == 0 then errors.raise("it has no nodes") end
  return { scope = Scope.of_graph(graph), library = Library.new(graph, given.operators or {}) }
end

local function read_graph(graph, given)
  if given.signature then errors.raise("a frozen graph has no signatures") end
  local saved, version = open(graph, given), graph.versions and graph.versions.producer
  local model = extract(saved, ports.of_graph(saved.scope, version, given), given)
  model.format, model.producer = "TensorFlow graph", version and "graph version " .. version or ""
  return model
end

local function serving_graph(stored)
  for _, meta in ipairs(stored.meta_graphs) do
    local tags = meta.info and meta.info.tags or {}
    if #tags == 1 and tags[1] == "serve" then return meta end
  end
  return stored.meta_graphs[1] or errors.raise("it has no graph")
end

local function read_saved_model(stored, given, path)
  local meta = serving_graph(stored)
  local saved = open(meta.graph or errors.raise("it has no graph"), given)
  local restorer = meta.saver and meta.saver.restore_op_name
  saved.checkpoint = restorer and Checkpoint.new(path, saved.scope, saved.library, restorer)
  local declared, names = ports.of_signatures(meta.signatures, given)
  local model = extract(saved, declared or ports.of_graph(saved.scope, nil, given), given)
  model.format = "TensorFlow SavedModel"
    .. (#names > 0 and ", with the signatures " .. table.concat(names, ", ") or "")
  model.producer = "TensorFlow " .. (meta.info and meta.info.tensorflow_version or "")
  model.files = saved.checkpoint and native.list(saved.checkpoint.files)
  return model
end

---@param path string
---@param given tvm.TensorflowOptions
---@return tvm.ModelFile
function model_file.read(path, given)
  reading.expect_path(path, "a TensorFlow model")
  path = locate.model(path)
  locate.refuse_others(path)
  local is_saved = locate.is_saved_model(path)
  local what = is_saved and "a SavedModel" or "a TensorFlow graph"
  local stored =
    plugin["protobuf.read"](is_saved and "tvm_tensorflow.SavedModel" or "tvm_tensorflow.Graph",
      path, what)
  local read = is_saved and read_saved_model or read_graph
  return reading.attempt(path, what, read, stored, given, path)
end

return model_file
