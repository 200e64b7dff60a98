-- An Einstein sum of two tensors as a dense layer or a matrix product, which the passes know: its
-- weights are then packed, and attention that is written so becomes one kernel.
--
--   "btnh,bsnh->bnts"   is   matmul(transpose(a, bnth), transpose(b, bnhs))

local broadcasting = require("tvm.frontend.common.broadcasting")
local extents = require("tvm.relay.extents")
local lists = require("tvm.runtime.lists")
local shapes = require("tvm.topi.shapes")

local function has(term, label) return term:find(label, 1, true) ~= nil end

---The labels of a term that another has, or lacks.
local function shared(term, other, is_wanted)
  return (term:gsub(".", function(label) return has(other, label) == is_wanted and label or "" end))
end

local function each_of(labels, value_of)
  local values = {}
  for position, label in labels:gmatch("()(.)") do values[position] = value_of(label) end
  return values
end

local function extents_of(operand, labels)
  return each_of(labels, function(label) return operand.value.shape[operand.term:find(label)] end)
end

local function arranged(ops, operand, labels)
  if labels == operand.term then return operand.value end
  return ops:transpose(operand.value, each_of(labels, function(label)
    return operand.term:find(label) - 1
  end))
end

---Whether each label is in two of the terms or in all, and nowhere twice.
local function is_product(a, b, result)
  for _, terms in ipairs({ { a, b .. result }, { b, a .. result }, { result, a .. b } }) do
    if terms[1]:find("(.).*%1") or shared(terms[1], terms[2], false) ~= "" then return false end
  end
  return true
end

local function multiply(ops, a, b, result)
  local summed = shared(a.term, result, false)
  local batch = shared(shared(result, a.term, true), b.term, true)
  local rows, columns = shared(result, b.term, false), shared(result, a.term, false)
  local depth, width = shapes.product(extents_of(a, summed)), shapes.product(extents_of(b, columns))
  local left = arranged(ops, a, batch .. rows .. summed)
  local product
  if batch == "" then
    product = ops:call("nn.dense", { ops:reshape(left, lists.join(extents_of(a, rows), { depth })),
      ops:reshape(arranged(ops, b, columns .. summed), { width, depth }) })
  else
    local height, right =
      shapes.product(extents_of(a, rows)), arranged(ops, b, batch .. summed .. columns)
    product = ops:call("matmul", {
      ops:reshape(left, lists.join(extents_of(a, batch), { height, depth })),
      ops:reshape(right, lists.join(extents_of(b, batch), { depth, width })),
    })
  end
  local shape =
    lists.join(shapes.slice(product.shape, 1, #batch), extents_of(a, rows), extents_of(b, columns))
  return arranged(ops, { term = batch .. rows .. columns, value = ops:reshape(product, shape) },
    result)
end

---@param node tvm.ImportCall
---@param inputs tvm.Value[]
---@param equation string
---@return tvm.Value
return function(node, inputs, equation)
  inputs = broadcasting.by_labels(node, inputs, equation)
  local first, second, result = equation:match("^(%a+),(%a+)%->(%a+)$")
  local a, b = { term = first, value = inputs[1] }, { term = second, value = inputs[2] }
  local summed = first and shared(first, result, false) or ""
  local fits = summed ~= "" and #inputs == 2 and #first == #inputs[1].shape
    and #second == #inputs[2].shape and is_product(first, second, result)
    and extents.same_shape(extents_of(a, summed), extents_of(b, summed))
  if not fits then return (node:call("einsum", inputs, { equation = equation })) end
  local own = shared(result, shared(first, second, true), false)
  if own ~= "" and has(second, own:sub(1, 1)) then a, b = b, a end
  return multiply(node:composer(), a, b, result)
end
