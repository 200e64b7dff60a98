-- TensorFlow's branches and loops, and the operators that only pass a value on.

local List = require("tvm.frontend.tensorflow.list")
local dimensions = require("tvm.frontend.common.dimensions")
local errors = require("tvm.runtime.errors")
local is_tensor = require("tvm.relay.make").is_tensor
local lists = require("tvm.runtime.lists")
local recurrences = require("tvm.frontend.tensorflow.recurrences")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")

---@type table<string, tvm.TensorflowOperator>
local operators = {}

for name, attributes in pairs({
  Exit = {},
  Identity = {},
  PlaceholderWithDefault = { dtype = "type", shape = "shape" },
  PreventGradient = { message = "string" },
  ReadVariableOp = { dtype = "type" },
  Snapshot = {},
}) do
  operators[name] = {
    inputs = 1,
    attributes = attributes,
    takes_containers = true,
    translate = function(_, x) return x end,
  }
end

---The same elements, in a run in which a condition holds. Sizes that are known now stay so.
local function guarded(node, x, condition, message)
  local is_certain = (relay.known_values(condition) or {})[1] == true
  if is_certain or not is_tensor(x) or relay.known_values(x) then return x end
  local holds = node:call("assertion", { condition },
    { message = ("node '%s': %s"):format(node.name, message) })
  return node:call("where", { holds, x, node:composer():full({}, 0, x.dtype) })
end

-- As assertions.lua makes it: of the condition, and of a result.
operators.Assert = {
  inputs = 2,
  attributes = { message = "string" },
  takes_containers = true,
  translate = function(node, condition, x)
    local message = ("assertion failed: " .. node:required("message")):gsub(": $", "")
    return guarded(node, x, node:reshape(condition, {}), message)
  end,
}

operators.CheckNumerics = {
  inputs = 1,
  attributes = { message = "string" },
  translate = function(node, x)
    local is_finite = node:call("all", { node:call("isfinite", { x }) })
    return guarded(node, x, is_finite,
      (node.attributes.message or "") .. ": the tensor has a NaN or an infinity")
  end,
}

operators.EnsureShape = {
  inputs = 1,
  attributes = { shape = "shape" },
  takes_containers = true,
  translate = function(node, x)
    if not (node.attributes.shape and is_tensor(x)) then return x end
    local wanted =
      lists.map(node.attributes.shape, function(dim) return type(dim) == "number" and dim end)
    return dimensions.expect(node, x, wanted, "the tensor")
  end,
}

operators.IdentityN = {
  inputs = { 1, math.huge },
  outputs = support.MANY,
  takes_containers = true,
  translate = function(_, ...) return ... end,
}

-- The reader makes the others inputs.
operators.Placeholder = {
  inputs = 0,
  attributes = { dtype = "type", shape = "shape" },
  translate = function() errors.raise("the signature has no input for this Placeholder") end,
}

---A list is carried as two values.
---@return tvm.Value[] flat
---@return any[] carried The same values, with each list in the form that it is carried in.
local function flatten(node, values)
  local flat, carried = {}, {}
  for position, value in ipairs(values) do
    carried[position] = List.is(value) and value:as_sequence(node) or value
    flat[#flat + 1] = List.is(value) and carried[position].items or value
    flat[#flat + 1] = List.is(value) and carried[position].slots or nil
  end
  return flat, carried
end

local function unflatten(carried, flat)
  local taken = 0
  return lists.map(carried, function(like)
    taken = taken + (List.is(like) and 2 or 1)
    return List.is(like) and like:with(flat[taken - 1], flat[taken]) or flat[taken]
  end)
end

---A scalar is true unless it is zero, and any other tensor unless it is empty.
local function truth_of(node, x)
  if not is_tensor(x) then errors.raise("the condition must be a tensor") end
  if #x.shape > 0 then x = relay.dims({ shapes.product(x.shape) }, {}) end
  return node:cast(x, "bool")
end

local function branch(node, condition)
  local carried
  local function side(name)
    return function()
      local flat
      flat, carried = flatten(node, node:subgraph(name, node:inputs_from(2)))
      return table.unpack(flat)
    end
  end
  local flat =
    { relay.branch(truth_of(node, condition), side("then_branch"), side("else_branch"), node.name) }
  return table.unpack(unflatten(carried, flat))
end

---A function takes all that it reads as state. What it gives back unchanged stays outside the loop.
local function changing_positions(body, count)
  local positions = {}
  if #body.outputs ~= count or #body.inputs ~= count then
    errors.raise("the body must take and give %d values", count)
  end
  for position, input in ipairs(body.inputs) do
    positions[#positions + 1] = body.outputs[position].name ~= input.name and position or nil
  end
  return positions
end

local function loop(node)
  local initial = node:inputs_from(1)
  local positions = changing_positions(node:required("body"), #initial)
  local as_layer = recurrences(node, initial, positions)
  if as_layer then return table.unpack(as_layer) end
  local function flat_state(values)
    return flatten(node, lists.map(positions, function(position) return values[position] end))
  end
  local start, carried = flat_state(initial)
  local function all_values(flat)
    local values = lists.join(initial)
    for number, value in ipairs(unflatten(carried, flat)) do values[positions[number]] = value end
    return values
  end
  local function goes_on(values) return truth_of(node, node:subgraph("cond", values)[1]) end
  return table.unpack(all_values({ relay.loop(goes_on(initial), start, function(...)
    local values = node:subgraph("body", all_values({ ... }))
    return goes_on(values), (flat_state(values))
  end, node.name) }))
end

for _, prefix in ipairs({ "", "Stateless" }) do
  operators[prefix .. "If"] = {
    inputs = { 1, math.huge },
    outputs = support.MANY,
    attributes = { then_branch = "graph", else_branch = "graph", output_shapes = "shapes" },
    takes_containers = true,
    translate = branch,
  }
  operators[prefix .. "While"] = {
    inputs = { 1, math.huge },
    outputs = support.MANY,
    attributes =
      { cond = "graph", body = "graph", output_shapes = "shapes", parallel_iterations = "int" },
    takes_containers = true,
    translate = loop,
  }
end

return operators
