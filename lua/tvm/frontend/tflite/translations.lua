-- The translation of each TensorFlow Lite operator.
--
-- A node takes one of up to three, by what the file declares of its tensors: `translate` for floats
-- and plain integers, `quantized` if its data has a scale, and `hybrid` for floats that meet
-- quantised weights.

local errors = require("tvm.runtime.errors")
local families = require("tvm.frontend.common.families")
local nodes = require("tvm.frontend.tflite.nodes")
local schema = require("tvm.frontend.tflite.schema")
local sizes = require("tvm.frontend.common.tensorflow.sizes")

---@alias tvm.TfliteTranslate fun(node: tvm.TfliteCall, ...: tvm.Value): tvm.Value?, ...

---@class tvm.TfliteOperator
---@field inputs integer[] The fewest and the most.
---@field outputs? integer The most; 1 by default.
---@field data? integer The input whose type decides; the first by default.
---@field broadcasts? integer
---@field attributes? table Of a custom operator.
---@field is_internal? boolean Only our reader makes it.
---@field translate tvm.TfliteTranslate
---@field quantized? tvm.TfliteTranslate|true True if `translate` serves, as it only moves elements.
---@field hybrid? tvm.TfliteTranslate

local FAMILIES = { "activations", "arithmetic", "control", "detection", "indexing", "layers",
  "recurrent", "reduce", "resize", "shape", "signal", "slice" }

---The inputs that give sizes or bounds.
local SIZES = {
  BROADCAST_TO = { 2 },
  FILL = { 1 },
  RESHAPE = { 2 },
  SLICE = { 2, 3 },
  STRIDED_SLICE = { 2, 3 },
  TILE = { 2 },
}

local TAKES_COMPLEX = {}
for name in ([[
  COMPLEX_ABS CONCATENATION EXPAND_DIMS GATHER IMAG PACK REAL RESHAPE RFFT2D SHAPE SLICE SPLIT
  SQUEEZE STRIDED_SLICE TRANSPOSE UNPACK
]]):gmatch("%S+") do
  TAKES_COMPLEX[name] = true
end

local function variant_for(operator, node)
  local data = operator.data or 1
  if nodes.is_quantized(node.operands[data]) then
    return operator.quantized == true and operator.translate or operator.quantized
  end
  return nodes.is_hybrid(node, data) and operator.hybrid or operator.translate
end

local function problem_of(operator, node)
  for _, tensors in ipairs({ node.operands, node.results }) do
    for _, tensor in ipairs(tensors) do
      if tensor and tensor.problem then
        return ("tensor '%s': %s"):format(tensor.name, tensor.problem)
      elseif tensor and tensor.is_complex and not TAKES_COMPLEX[node.op] then
        return "complex64 elements"
      elseif tensor and not tensor.supported and tensor.dtype ~= "resource" then
        return tensor.dtype .. " elements"
      end
    end
  end
  if variant_for(operator, node) then return nil end
  return ("quantised %s data"):format(node.operands[operator.data or 1].dtype)
end

---The next operator's variant is chosen by the declared dtype, so that must be the real one.
local function checked(node, ...)
  for position, declared in ipairs(node.source.results) do
    local value = select(position, ...)
    if value and declared.supported and value.dtype ~= declared.dtype then
      errors.raise("'%s' is declared as %s, but %s gives %s", declared.name, declared.dtype,
        node.source.op, value.dtype)
    end
  end
  return ...
end

---@return tvm.Translation
local function translation_of(name, operator)
  return {
    operator = operator,
    inputs = operator.inputs,
    outputs = operator.outputs,
    broadcasts = operator.broadcasts,
    attributes = schema.OPTIONS[name] and nodes.declared_attributes(name) or operator.attributes,
    refuse = function(_, _, node) return problem_of(operator, node) end,
    translate = function(node)
      sizes.widen_inputs(node, SIZES[name])
      local variant = variant_for(operator, node.source)
      return checked(node, variant(node, table.unpack(node.inputs, 1, #node.input_names)))
    end,
  }
end

---@type table<string, tvm.Translation|{ operator: tvm.TfliteOperator }>
local translations = families.gather("tvm.frontend.tflite.operators.", FAMILIES, translation_of)

return translations
