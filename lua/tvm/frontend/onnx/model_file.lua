-- An ONNX model as plain tables, with the format's optional fields and encodings resolved.

local errors = require("tvm.runtime.errors")
local expand_functions = require("tvm.frontend.onnx.local_functions")
local file = require("tvm.frontend.common.file")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local plugin = require("tvm.plugin")
local reading = require("tvm.frontend.common.reading")

local model_file = {}

---@class tvm.OnnxModel: tvm.ModelFile

---The name of an ONNX element type, and whether it is one of our dtypes.
---@param number integer
---@return string name
---@return boolean supported
function model_file.element_type(number)
  local answer = plugin["onnx.element_type"](number)
  return answer[1], answer[2]
end

local function is_default_domain(domain)
  return domain == nil or domain == "" or domain == "ai.onnx"
end

local function dimension(dim)
  if dim.dim_value and dim.dim_value >= 0 then return dim.dim_value end
  return dim.dim_param ~= "" and dim.dim_param or file.UNNAMED
end

local function value_info(stored)
  local info, held = { name = stored.name or "" }, stored.type or {}
  if held.optional_type then info.is_optional, held = true, held.optional_type.elem_type or {} end
  if held.sequence_type then info.is_sequence, held = true, held.sequence_type.elem_type or {} end
  local declared = held.tensor_type
  if declared then
    info.dtype, info.supported = model_file.element_type(declared.elem_type or 0)
    info.shape = declared.shape and native.list(lists.map(declared.shape.dim, dimension))
  end
  return info
end

local graph

local function declared_type(stored) return value_info({ type = stored }) end
local function subgraph(stored) return graph(stored) end

-- By ONNX's number. A writer may leave out a value that is zero or empty.
local ATTRIBUTE_TYPES = {
  [1] = { kind = "float", field = "f", absent = 0.0 },
  [2] = { kind = "int", field = "i", absent = 0 },
  [3] = { kind = "string", field = "s", absent = "" },
  [4] = { kind = "tensor", field = "t", absent = { problem = "it has no tensor" } },
  [5] = { kind = "graph", field = "g", convert = subgraph },
  [6] = { kind = "floats", field = "floats" },
  [7] = { kind = "ints", field = "ints" },
  [8] = { kind = "strings", field = "strings" },
  [13] = { kind = "type", field = "tp", convert = declared_type },
}

local function attribute(stored)
  local known = ATTRIBUTE_TYPES[stored.type]
  local value = known and (stored[known.field] or known.absent)
  if value and known.convert then value = known.convert(value) end
  return {
    name = stored.name or "",
    kind = value and known.kind or "other",
    value = value,
    reference = stored.ref_attr_name ~= "" and stored.ref_attr_name or nil,
  }
end

local function qualified(domain, name)
  return (is_default_domain(domain) and "" or domain .. "::") .. (name or "")
end

local function node(stored)
  local op = qualified(stored.domain, stored.op_type)
  return {
    name = stored.name ~= "" and stored.name or op .. " " .. (stored.output[1] or ""),
    op = op,
    overload = stored.overload or "",
    inputs = stored.input,
    outputs = stored.output,
    attributes = lists.map(stored.attribute, attribute),
  }
end

local function initializers_and_inputs(stored)
  local initializers, inputs, initialized = stored.initializer, {}, {}
  for _, sparse in ipairs(stored.sparse_initializer) do
    local name = sparse.values and sparse.values.name or ""
    initializers[#initializers + 1] = { name = name, problem = "sparse tensors are not supported" }
  end
  for _, initializer in ipairs(initializers) do initialized[initializer.name] = true end
  for _, input in ipairs(stored.input) do
    if not initialized[input.name] then inputs[#inputs + 1] = value_info(input) end
  end
  return initializers, inputs
end

---@return tvm.FileGraph
function graph(stored)
  local result = {
    outputs = lists.map(stored.output, value_info),
    nodes = lists.map(stored.node, node),
  }
  result.initializers, result.inputs = initializers_and_inputs(stored)
  return result
end

---Of several versions, nodes bind to the highest.
local function default_opset(stored)
  local highest
  for _, set in ipairs(stored.opset_import) do
    if is_default_domain(set.domain) and set.version then
      highest = math.max(highest or set.version, set.version)
    end
  end
  return highest
end

local function functions_by_name(stored_functions)
  local function named(name) return { name = name } end
  local functions = {}
  for _, stored in ipairs(stored_functions) do
    functions[qualified(stored.domain, stored.name) .. "/" .. (stored.overload or "")] = {
      inputs = lists.map(stored.input, named),
      outputs = lists.map(stored.output, named),
      initializers = {},
      nodes = lists.map(stored.node, node),
      defaults = lists.map(stored.attribute_proto, attribute),
      opset = default_opset(stored),
    }
  end
  return functions
end

---@param path string
---@return tvm.OnnxModel
function model_file.read(path)
  reading.expect_path(path, "an ONNX model")
  local stored = plugin["onnx.read_model"](path)
  if not stored.graph then
    errors.raise("%s is not an ONNX model, or is incomplete: it has no graph", path)
  end
  local producer = (stored.producer_name or "") .. " " .. (stored.producer_version or "")
  local model = graph(stored.graph) --[[@as tvm.OnnxModel]]
  model.ir_version, model.opset = stored.ir_version, default_opset(stored)
  model.format = ("ONNX, opset %s"):format(model.opset or "missing")
  model.files = stored.external_files
  model.producer = producer:match("^ ?(.-) ?$")
  if #stored.functions > 0 then
    model.nodes = expand_functions(model, functions_by_name(stored.functions))
  end
  return model
end

return model_file
