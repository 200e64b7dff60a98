-- ONNX's operators that take parts of a tensor.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local tir = require("tvm.tir")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

operators.Gather = {
  inputs = { 2, 2 },
  attributes = { axis = "int" },
  translate = function(node) return node:call("take", node.inputs, node.attributes) end,
}

operators.Slice = {
  inputs = { 1, 5 },
  attributes = { starts = "ints", ends = "ints", axes = "ints" },
  translate = function(node, x)
    return node:call("strided_slice", { x }, {
      begin = node:required_setting("starts", 2),
      stop = node:required_setting("ends", 3),
      axes = node:setting("axes", 4),
      strides = node:known(5),
    })
  end,
}

-- Equal parts, of which the last may be smaller.
local function equal_parts(length, count)
  local part, parts = arith.simplify((length + count - 1) // count), {}
  for index = 1, count do
    parts[index] = arith.simplify(tir.max(tir.min(part, length - (index - 1) * part), 0))
  end
  return parts
end

operators.Split = {
  inputs = { 1, 2 },
  outputs = math.maxinteger - 1,
  attributes = { axis = "int", split = "ints", num_outputs = "int" },
  translate = function(node, x)
    local axis, count = node.attributes.axis or 0, #node.output_names
    local parts = node:setting("split", 2) or {}
    if #parts == 0 then parts = equal_parts(x:dim(axis), count) end
    if #parts ~= count or (node.attributes.num_outputs or count) ~= count then
      errors.raise("the number of parts differs from the %d outputs", count)
    end
    local results = {}
    for index = 1, count do
      results[index] = node:call("split", { x }, { axis = axis, sizes = parts, part = index - 1 })
    end
    return table.unpack(results)
  end,
}

return operators
