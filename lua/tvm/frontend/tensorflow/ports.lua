-- The inputs and outputs of a TensorFlow model: those of a signature, or the loose ends of a graph.

local Scope = require("tvm.frontend.tensorflow.scope")
local errors = require("tvm.runtime.errors")
local file = require("tvm.frontend.common.file")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local tensors = require("tvm.frontend.tensorflow.tensors")

local ports = {}

---@class tvm.TensorflowPort: tvm.FileValueInfo
---@field tensor string

---@class tvm.TensorflowPorts
---@field inputs tvm.TensorflowPort[]
---@field outputs tvm.TensorflowPort[]
---@field are_keys? boolean Whether their names are a signature's, and not those of the tensors.

local DEFAULT_SIGNATURE = "serving_default"
local LAST_VERSION_WITHOUT_SCALARS = 21

---One string is the vector of its bytes.
local function port_of(name, tensor, dtype, shape)
  local port = { name = name, tensor = Scope.spelling(tensor), shape = shape }
  port.dtype, port.supported = tensors.dtype(dtype)
  if port.dtype == "string" and #(shape or {}) == 0 then
    port.dtype, port.supported, port.shape = "uint8", true, native.list({ file.UNNAMED })
  end
  return port
end

local function ports_of(stored)
  local by_key = {}
  for _, entry in ipairs(stored) do by_key[entry.key or ""] = entry.value or {} end
  return lists.map(lists.sorted_keys(by_key), function(key)
    local info = by_key[key]
    if key == "" or not info.name then errors.raise("'%s' is sparse, ragged or damaged", key) end
    return port_of(key, info.name, info.dtype, tensors.shape(info.shape))
  end)
end

---An output cannot have the name of an input.
local function set_apart(inputs, outputs)
  local is_input = {}
  for _, input in ipairs(inputs) do is_input[input.name] = true end
  for _, output in ipairs(outputs) do
    while is_input[output.name] do output.name = output.name .. ":output" end
  end
end

---@param stored table[]
---@param given tvm.TensorflowOptions
---@return tvm.TensorflowPorts? ports Nil if the model has no signature.
---@return string[] names Of all its signatures.
function ports.of_signatures(stored, given)
  local signatures = {}
  for _, entry in ipairs(stored) do
    if not (entry.key or "__"):find("^__") then signatures[entry.key] = entry.value end
  end
  local names = lists.sorted_keys(signatures)
  if #names == 0 and not given.signature then
    if given.outputs then return nil, names end
    errors.raise("it has no signature; save it with one, or name its `outputs`")
  end
  local name = given.signature or #names == 1 and names[1] or DEFAULT_SIGNATURE
  local chosen = signatures[name] or errors.raise("it has no signature '%s'; it has: %s", name,
    table.concat(names, ", "))
  local inputs, outputs = ports_of(chosen.inputs), ports_of(chosen.outputs)
  set_apart(inputs, outputs)
  return { inputs = inputs, outputs = outputs, are_keys = true }, names
end

---Old graphs write an unknown shape as that of a scalar. Freezing often drops the version.
local function placeholder(node, version, given)
  local shape = tensors.shape((node.attr.shape or {}).shape)
  local may_be_unknown = (version or 0) <= LAST_VERSION_WITHOUT_SCALARS
    and ((version or 0) > 0 or (given.shapes or {})[node.name])
  if shape and #shape == 0 and may_be_unknown then shape = nil end
  return port_of(node.name, node.name, (node.attr.dtype or {}).type, shape)
end

local function is_input(node, given)
  local is_named = (given.shapes or {})[node.name] or (given.constants or {})[node.name] ~= nil
  return node.op == "Placeholder" or node.op == "PlaceholderWithDefault" and is_named
end

local IS_NO_RESULT = { Assert = true, Const = true, NoOp = true, Placeholder = true,
  PlaceholderWithDefault = true, SaveV2 = true, Switch = true }

---What a tf.cond or a tf.while_loop leaves unused is no output.
local function is_leftover(scope, node)
  local source = scope:producer(scope:original(node.name))
  return IS_NO_RESULT[node.op] or node.op == "Exit" or source.op == "Switch"
end

---@param scope tvm.TensorflowScope
---@param version? integer
---@param given tvm.TensorflowOptions
---@return tvm.TensorflowPorts
function ports.of_graph(scope, version, given)
  local inputs, outputs, is_read = {}, {}, {}
  for _, node in ipairs(scope.order) do
    for _, tensor in ipairs(lists.join(node.inputs, node.controls)) do
      is_read[tensor:match("^[^:]*")] = true
    end
  end
  for _, node in ipairs(scope.order) do
    if is_input(node, given) then table.insert(inputs, placeholder(node, version, given)) end
    if not (given.outputs or is_read[node.name] or is_leftover(scope, node)) then
      table.insert(outputs, { name = node.name, tensor = node.name })
    end
  end
  return { inputs = inputs, outputs = outputs }
end

return ports
