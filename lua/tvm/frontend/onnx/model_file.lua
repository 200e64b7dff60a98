-- An ONNX model as plain tables, with the format's optional fields and encodings resolved.

local errors = require("tvm.runtime.errors")
local native = require("tvm.native")
local plugin = require("tvm.plugin")

local model_file = {}

---@class tvm.OnnxTensor
---@field name string
---@field data? tvm.NDArray
---@field problem? string Why there is no data.

---@class tvm.OnnxValueInfo
---@field name string
---@field dtype? string Nil unless it is declared to be a tensor.
---@field supported? boolean Whether the dtype is one of ours.
---@field shape? (integer|string)[] An open dimension is its name, or "?". Nil if not declared.

---@class tvm.OnnxAttribute
---@field name string
---@field kind string "int", "float", "string", "tensor", "ints", "floats" or "other".
---@field value any

---@class tvm.OnnxNode
---@field name string Its own, or else made from its operator and its first output.
---@field op string With "domain::" before it, outside the default domain.
---@field inputs string[] An optional one that is left out is "".
---@field outputs string[]
---@field attributes tvm.OnnxAttribute[]

---@class tvm.OnnxModel
---@field ir_version? integer
---@field opset? integer Of the default domain.
---@field producer string
---@field inputs tvm.OnnxValueInfo[] Those that are not initializers.
---@field outputs tvm.OnnxValueInfo[]
---@field initializers tvm.OnnxTensor[]
---@field nodes tvm.OnnxNode[]

model_file.UNNAMED = "?"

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

local function map(list, convert)
  local converted = {}
  for position, item in ipairs(list) do converted[position] = convert(item) end
  return converted
end

local function dimension(dim)
  if dim.dim_value and dim.dim_value >= 0 then return dim.dim_value end
  return dim.dim_param ~= "" and dim.dim_param or model_file.UNNAMED
end

local function value_info(stored)
  local info, declared = { name = stored.name or "" }, stored.type and stored.type.tensor_type
  if declared then
    info.dtype, info.supported = model_file.element_type(declared.elem_type or 0)
    info.shape = declared.shape and native.list(map(declared.shape.dim, dimension))
  end
  return info
end

-- By ONNX's number. A writer may leave out a value that is zero or empty.
local ATTRIBUTE_TYPES = {
  [1] = { kind = "float", field = "f", absent = 0.0 },
  [2] = { kind = "int", field = "i", absent = 0 },
  [3] = { kind = "string", field = "s", absent = "" },
  [4] = { kind = "tensor", field = "t", absent = { problem = "it has no tensor" } },
  [6] = { kind = "floats", field = "floats" },
  [7] = { kind = "ints", field = "ints" },
}

local function attribute(stored)
  local known = ATTRIBUTE_TYPES[stored.type]
  return {
    name = stored.name or "",
    kind = known and known.kind or "other",
    value = known and (stored[known.field] or known.absent),
  }
end

local function node(stored)
  local op = stored.op_type or ""
  if not is_default_domain(stored.domain) then op = stored.domain .. "::" .. op end
  return {
    name = stored.name ~= "" and stored.name or op .. " " .. (stored.output[1] or ""),
    op = op,
    inputs = stored.input,
    outputs = stored.output,
    attributes = map(stored.attribute, attribute),
  }
end

local function initializers_and_inputs(graph)
  local initializers, inputs, initialized = graph.initializer, {}, {}
  for _, sparse in ipairs(graph.sparse_initializer) do
    local name = sparse.values and sparse.values.name or ""
    initializers[#initializers + 1] = { name = name, problem = "sparse tensors are not supported" }
  end
  for _, initializer in ipairs(initializers) do initialized[initializer.name] = true end
  for _, input in ipairs(graph.input) do
    if not initialized[input.name] then inputs[#inputs + 1] = value_info(input) end
  end
  return initializers, inputs
end

---@param path string
---@return tvm.OnnxModel
function model_file.read(path)
  if type(path) ~= "string" then
    errors.raise("the path of an ONNX model must be a string, not a %s", type(path))
  end
  local stored = plugin["onnx.read_model"](path)
  if not stored.graph then
    errors.raise("%s is not an ONNX model, or is incomplete: it has no graph", path)
  end
  local producer = (stored.producer_name or "") .. " " .. (stored.producer_version or "")
  local model = {
    ir_version = stored.ir_version,
    producer = producer:match("^ ?(.-) ?$"),
    outputs = map(stored.graph.output, value_info),
    nodes = map(stored.graph.node, node),
  }
  model.initializers, model.inputs = initializers_and_inputs(stored.graph)
  for _, set in ipairs(stored.opset_import) do
    if is_default_domain(set.domain) then model.opset = set.version end
  end
  return model
end

return model_file
