-- Keras's layers that combine several tensors. Keras 2 and 3 differ in what they do with masks.

local broadcasting = require("tvm.frontend.common.broadcasting")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local pointwise = require("tvm.frontend.common.pointwise")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.KerasOperator>
local layers = {}

---A tensor of a lower rank gets its new axes after the batch.
local function aligned(node, inputs)
  local rank = 0
  for _, x in ipairs(inputs) do rank = math.max(rank, #x.shape) end
  return lists.map(node:promoted(inputs), function(x)
    for _ = #x.shape + 1, rank do x = node:expanded(x, math.min(1, #x.shape)) end
    return x
  end)
end

local function masks_of(node, inputs)
  local masks = {}
  for _, x in ipairs(inputs) do masks[#masks + 1] = node.masks[x] end
  return masks
end

local function merged_mask(node, inputs)
  local masks = masks_of(node, inputs)
  if not node:is_modern() then return pointwise.fold(node, "logical_and", masks) end
  return #masks == #inputs and pointwise.fold(node, "logical_or", masks) or nil
end

---Keras 3 leaves a masked step out of a product, a maximum or a minimum.
local function fold_real_steps(node, op, inputs, values)
  local ops, result, is_real = node:composer(), nil, nil
  for position, x in ipairs(values) do
    local mask = node.masks[inputs[position]] and node:expanded(node.masks[inputs[position]], -1)
    if op == "multiply" then
      x = mask and ops:call("where", { mask, x, 1 }) or x
    elseif result then
      x = mask and ops:call("where", { mask, x, result }) or x
      result = is_real and ops:call("where", { is_real, result, x }) or result
    end
    is_real = not result and mask or is_real and mask and ops:call("logical_or", { is_real, mask })
    result = result and ops:call(op, { result, x }) or x
  end
  return op == "multiply" and is_real and ops:call("where", { is_real, result, 0 }) or result
end

for name, op in pairs({ Add = "add", Average = "add", Subtract = "subtract",
  Multiply = "multiply", Maximum = "maximum", Minimum = "minimum" }) do
  layers[name] = {
    call = "inputs*",
    translate = function(node, inputs)
      local values = broadcasting.prepare(node, aligned(node, inputs), 0)
      node.result_mask = merged_mask(node, inputs)
      if node:is_modern() and op ~= "add" and op ~= "subtract" then
        return fold_real_steps(node, op, inputs, values)
      end
      local result = pointwise.fold(node, op, values)
      return name == "Average" and node:composer():divide(node:real(result), #inputs) or result
    end,
  }
end

local function joined_mask(node, inputs, axis)
  local ops = node:composer()
  if #masks_of(node, inputs) == 0 then return nil end
  local masks = lists.map(inputs, function(x)
    local mask = node.masks[x] or ops:full(shapes.without(x.shape, #x.shape), 1, "bool")
    return #mask.shape < #x.shape and node:expanded(mask, -1) or mask
  end)
  return (ops:call(node:is_modern() and "any" or "all", { ops:join(masks, axis) }, { axis = -1 }))
end

layers.Concatenate = {
  call = "inputs*",
  attributes = { axis = -1 },
  translate = function(node, inputs)
    node.result_mask = joined_mask(node, inputs, node.attributes.axis)
    return node:composer():join(node:promoted(inputs), node.attributes.axis)
  end,
}

---As { batch, the other axes, the summed one }, and the extents of those others.
local function as_rows(node, x, axis)
  local ops, position = node:composer(), shapes.position(axis, #x.shape)
  if position == 1 then errors.raise("the batch axis cannot be summed over") end
  if node.attributes.normalize then x = ops:call("nn.l2_normalize", { x }, { axis = axis }) end
  local others = shapes.slice(shapes.without(x.shape, position), 2)
  local order =
    shapes.join(shapes.without(shapes.axes_from(0, #x.shape), position), { position - 1 })
  return ops:reshape(ops:transpose(x, order), { x:dim(0), shapes.product(others), x:dim(axis) }),
    others
end

layers.Dot = {
  call = "inputs*",
  attributes = { axes = "ints", normalize = false },
  translate = function(node, inputs)
    if #inputs ~= 2 then errors.raise("takes 2 tensors, not %d", #inputs) end
    local axes = node:per_axis("axes", 2)
    local a, first = as_rows(node, node:real(inputs[1]), axes[1])
    local b, second = as_rows(node, node:real(inputs[2]), axes[2])
    local shape = shapes.join({ a:dim(0) }, first, second)
    return node:reshape(node:call("nn.batch_matmul", { a, b }),
      #shape > 1 and shape or { a:dim(0), 1 })
  end,
}

return layers
