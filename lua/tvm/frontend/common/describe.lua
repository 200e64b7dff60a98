-- What a model file holds. It works for a model that cannot be imported, too.

local dtypes = require("tvm.topi.dtypes")
local file = require("tvm.frontend.common.file")
local shapes = require("tvm.topi.shapes")
local sources = require("tvm.frontend.common.sources")
local support = require("tvm.frontend.common.support")

---@class tvm.FileDescription
---@field format string
---@field opset? integer
---@field ir_version? integer
---@field producer string
---@field inputs tvm.FileValueInfo[]
---@field state tvm.FileValueInfo[] What the format itself keeps between runs.
---@field outputs tvm.FileValueInfo[] As declared, which may be wrong.
---@field nodes tvm.FileNode[] Of the outermost graph.
---@field node_count integer
---@field operators { name: string, count: integer }[] The most frequent first.
---@field parameter_count integer
---@field parameter_bytes integer
---@field unsupported string[] A line for each operator, attribute or tensor that stops an import.

local function count_operators(nodes)
  local operators, by_name = {}, {}
  for _, node in ipairs(nodes) do
    if not by_name[node.op] then
      by_name[node.op] = { name = node.op, count = 0 }
      operators[#operators + 1] = by_name[node.op]
    end
    by_name[node.op].count = by_name[node.op].count + 1
  end
  table.sort(operators, function(a, b)
    if a.count ~= b.count then return a.count > b.count end
    return a.name < b.name
  end)
  return operators
end

---@return tvm.FileValueInfo[] own
---@return tvm.FileValueInfo[] kept Those that the format itself carries from run to run.
local function split_state(ports, state)
  local own, kept, is_state = {}, {}, {}
  for input, output in pairs(state or {}) do is_state[input], is_state[output] = true, true end
  for _, port in ipairs(ports) do table.insert(is_state[port.name] and kept or own, port) end
  return own, kept
end

---@param importer tvm.Importer
---@param path string
---@param given tvm.ImportOptions
---@return tvm.FileDescription
return function(importer, path, given)
  local model = sources.read_any(importer, path, given)
  local unsupported, count, bytes = {}, 0, 0
  for position, entry in ipairs(support.unsupported(model)) do
    unsupported[position] = support.describe_unsupported(entry)
  end
  for _, tensor in ipairs(model.initializers) do
    if tensor.data then
      local elements = shapes.product(tensor.data.shape) --[[@as integer]]
      count, bytes = count + elements, bytes + elements * dtypes.bytes(tensor.data.dtype)
    else
      unsupported[#unsupported + 1] = ("initializer '%s': %s"):format(tensor.name, tensor.problem)
    end
  end
  local nodes, inputs, state = file.all_nodes(model), split_state(model.inputs, model.state)
  return {
    format = model.format,
    opset = model.opset,
    ir_version = model.ir_version,
    producer = model.producer,
    inputs = inputs,
    state = state,
    outputs = split_state(model.outputs, model.state),
    nodes = model.nodes,
    node_count = #nodes,
    operators = count_operators(nodes),
    parameter_count = count,
    parameter_bytes = bytes,
    unsupported = unsupported,
  }
end
