-- ONNX's branches and loops.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")
local tir = require("tvm.tir")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

---The results of the one branch that has any, in a model that fails where it would take the other.
local function without_branch(node, is_taken, failure, results)
  local count = node:read_sizes(node:reshape(is_taken, {}))[1]
  local checked = node:call("expect_zero", { is_taken }, { size = count, message = failure })
  local function same() return table.unpack(results) end
  return relay.branch(checked, same, same, node.name)
end

operators.If = {
  inputs = { 1, 1 },
  outputs = support.MANY,
  attributes = { then_branch = "graph", else_branch = "graph" },
  translate = function(node, condition)
    local translated, failed = {}, nil
    local function branch(name)
      return function()
        failed = name
        translated[name] = node:subgraph(name, {})
        failed = nil
        return table.unpack(translated[name])
      end
    end
    local results = table.pack(
      pcall(relay.branch, condition, branch("then_branch"), branch("else_branch"), node.name))
    if results[1] then return table.unpack(results, 2, results.n) end
    -- The ranks may differ, or one branch may not fit these shapes: then only one can be kept.
    if #node.demands.asked == 0 then node.demands:on_elements(condition, false) end
    local known = relay.known_values(condition)
    if not failed or #node.demands.asked > 0 or known and type(known[1]) == "number" then
      error(results[2], 0)
    end
    local is_then = failed == "then_branch"
    return without_branch(node, is_then and condition or node:call("logical_not", { condition }),
      errors.message(results[2]), translated.then_branch or node:subgraph("else_branch", {}))
  end,
}

---A scalar, in the shape that the body declares for it: some declare one element.
local function as_declared(node, value, declared)
  return #(declared and declared.shape or {}) == 1 and node:reshape(value, { 1 }) or value
end

---Stacks whose length is known now have it in their shape.
local function with_length(node, results, first, length)
  for position = first, #results do
    local stack = results[position]
    results[position] = node:reshape(stack, shapes.with(stack.shape, 1, length))
  end
  return results
end

local function is_true(condition)
  local known = relay.known_values(condition)
  return known ~= nil and known[1] == 1
end

operators.Loop = {
  inputs = { 0, support.MANY },
  outputs = support.MANY,
  takes_containers = true,
  attributes = { body = "graph" },
  translate = function(node, trips, condition)
    local declared, state = node:required("body").inputs, node:inputs_from(3)
    local yes = relay.const(true)
    trips, condition = trips and node:reshape(trips, {}), node:reshape(condition or yes, {})
    local runs_to_end = is_true(condition)
    local results = node:loop(trips, condition, state, function(trip, ...)
      local first = { as_declared(node, trip, declared[1]), as_declared(node, yes, declared[2]) }
      local outputs = node:subgraph("body", shapes.join(first, { ... }))
      if #outputs <= #state then errors.raise("the body has too few outputs") end
      runs_to_end = runs_to_end and is_true(outputs[1])
      return shapes.slice(outputs, 2, #state + 1), shapes.slice(outputs, #state + 2),
        node:reshape(outputs[1], {})
    end)
    local known = runs_to_end and trips and relay.known_values(trips)
    if known then with_length(node, results, #state + 1, arith.simplify(tir.max(known[1], 0))) end
    return table.unpack(results)
  end,
}

local function reversed(node, value)
  return node:call("strided_slice", { value }, { begin = -1, stop = math.mininteger, strides = -1 })
end

local function first_axis_to(node, value, axis)
  local axes = {}
  for other = 1, #value.shape - 1 do axes[other] = other end
  table.insert(axes, shapes.position(axis, #value.shape), 0)
  return node:call("transpose", { value }, { axes = axes })
end

---Call `body(state and slices)` for each slice of the last `count` inputs.
---@param inputs tvm.Value[]
---@param settings table The attributes of Scan.
---@return tvm.Value[] results The last state, and then the stacked rows.
local function scan(node, inputs, count, settings, body)
  local state_count, axes = #inputs - count, settings.scan_input_axes or {}
  local scanned = shapes.slice(inputs, state_count + 1) ---@type tvm.Value[]
  local length = scanned[1]:dim(axes[1] or 0)
  for position, input in ipairs(scanned) do
    -- This requires the lengths to be equal.
    local whole = { axis = axes[position], sizes = length, part = 0 }
    scanned[position] = node:call("split", { input }, whole)
  end
  local trips = relay.dims({ length }, {})
  local results = node:loop(trips, nil, shapes.slice(inputs, 1, state_count), function(trip, ...)
    local args = { ... }
    for position, input in ipairs(scanned) do
      local is_backwards = (settings.scan_input_directions or {})[position] == 1
      local index = is_backwards and trips - 1 - trip or trip
      args[#args + 1] = node:call("take", { input, index }, { axis = axes[position] })
    end
    local outputs = body(args)
    if #outputs < state_count then errors.raise("the body has too few outputs") end
    return shapes.slice(outputs, 1, state_count), shapes.slice(outputs, state_count + 1)
  end)
  with_length(node, results, state_count + 1, length)
  for position = 1, #results - state_count do
    local stack = results[state_count + position]
    if (settings.scan_output_directions or {})[position] == 1 then stack = reversed(node, stack) end
    results[state_count + position] =
      first_axis_to(node, stack, (settings.scan_output_axes or {})[position] or 0)
  end
  return results
end

operators.Scan = {
  inputs = { 0, support.MANY },
  outputs = support.MANY,
  attributes = {
    body = "graph",
    directions = "ints",
    num_scan_inputs = "int",
    scan_input_axes = "ints",
    scan_input_directions = "ints",
    scan_output_axes = "ints",
    scan_output_directions = "ints",
  },
  translate = function(node)
    local inputs = node:inputs_from(node.opset < 9 and 2 or 1)
    local count = node:required("num_scan_inputs")
    if count < 1 or count > #inputs then
      errors.raise("num_scan_inputs must be from 1 to %d, not %d", #inputs, count)
    end
    local function body(args) return node:subgraph("body", args) end
    if node.opset >= 9 then
      return table.unpack(scan(node, inputs, count, node.attributes, body))
    end
    -- Before opset 9, every input has a batch axis first.
    if node.inputs[1] then errors.raise("sequence_lens is not supported") end
    local settings = { scan_input_directions = node.attributes.directions }
    return table.unpack(scan(node, inputs, #inputs, {}, function(sample)
      return scan(node, sample, count, settings, body)
    end))
  end,
}

return operators
