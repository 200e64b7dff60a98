-- Gradients through branches and loops. Each body is computed again on the way back.
--
--   branch(c, f, g)   branch(c, gradient of f, gradient of g)
--   loop(body)        a loop that stacks the state before each trip, and then one that takes those
--                     in reverse and carries the gradients of the state and of what it captures

local control = require("tvm.relay.control")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local replay = require("tvm.relay.gradient.replay")
local rules = require("tvm.relay.gradient.rules")
local scope = require("tvm.relay.scope")
local shapes = require("tvm.topi.shapes")

local function refuse(node, reason)
  errors.raise("cannot differentiate '%s': %s", node.name, reason)
end

---The gradients of a body by the arguments at some positions, with zeros where there is none.
local function through_body(step, body, args, positions, heads)
  local is_outer, inputs = scope.open(), {}
  args = lists.join(args)
  for number, position in ipairs(positions) do
    args[position] = make.distinct(args[position])
    inputs[number] = args[position]
  end
  local found = step.backward(replay.body(body, args), heads, inputs, is_outer)
  for number, input in ipairs(inputs) do
    found[number] = found[number] or rules.zeros_like(input)
  end
  return found
end

---Which of some of a node's arguments need gradients, counted from `first`.
local function wanted_among(node, step, first, count)
  local positions = {}
  for position = 1, count do
    if step.wanted[first + position - 1] then
      if not make.is_tensor(step.args[first + position - 1]) then
        refuse(node, "gradients do not pass through sequences and optionals")
      end
      positions[#positions + 1] = position
    end
  end
  return positions
end

local function through_branch(node, step)
  local captures = shapes.slice(step.args, 2)
  local positions, gradients = wanted_among(node, step, 2, #captures), {}
  local function arm(number)
    return function()
      return table.unpack(through_body(step, node.bodies[number], captures, positions, step.heads))
    end
  end
  for number, found in ipairs({ control.branch(step.args[1], arm(1), arm(2), node.name) }) do
    gradients[positions[number] + 1] = found
  end
  return gradients
end

---@return tvm.Value trips
---@return tvm.Value[] stacks For each value of the state, what it was before each trip.
local function record_states(node, condition, initial, captures)
  local results = { control.loop(condition, lists.join({ make.const(0, "int64") }, initial),
    function(trips, ...)
      local outputs = replay.body(node.bodies[1], lists.join({ ... }, captures))
      return outputs[1], lists.join({ trips + 1 }, shapes.slice(outputs, 2, #initial + 1)), { ... }
    end, node.name) }
  return results[1], shapes.slice(results, #initial + 2)
end

---The positions among the body's parameters of the floats in the state.
local function float_state(node, count)
  local positions = {}
  for position = 1, count do
    local param = node.bodies[1].params[position]
    if not make.is_tensor(param) then
      refuse(node, "its state must be tensors that keep their shapes from trip to trip")
    end
    if dtypes.is_float(param.dtype) then positions[#positions + 1] = position end
  end
  return positions
end

local function through_loop(node, step)
  local initial, captures = replay.loop_arguments(node, step.args)
  local first_capture, params = #step.args - #captures + 1, lists.join(initial, captures)
  local positions, carried = float_state(node, #initial), {}
  local state_count = #positions
  for _, position in ipairs(wanted_among(node, step, first_capture, #captures)) do
    positions[#positions + 1] = #initial + position
  end
  for number, position in ipairs(positions) do
    carried[number] = number <= state_count and step.heads[position]
      or rules.zeros_like(params[position])
  end
  local trips, stacks = record_states(node, step.args[1], initial, captures)
  local function trip_back(left, ...)
    local trip, sums, heads = left - 1, { ... }, {}
    local function row_of(stack) return stack and make.call("take", { stack, trip }) end
    for number = 1, state_count do heads[positions[number] + 1] = sums[number] end
    for position = #initial + 1, #node.type.fields do
      heads[position + 1] = row_of(step.heads[position])
    end
    local args = lists.join(lists.map(stacks, row_of), captures)
    local found = through_body(step, node.bodies[1], args, positions, heads)
    for number = state_count + 1, #positions do found[number] = sums[number] + found[number] end
    return trip:gt(0), lists.join({ trip }, found)
  end
  local results =
    { control.loop(trips:gt(0), lists.join({ trips }, carried), trip_back, node.name) }
  local gradients = {}
  for number, position in ipairs(positions) do
    local argument =
      number <= state_count and position + 1 or first_capture + position - #initial - 1
    gradients[argument] = results[number + 1]
  end
  return gradients
end

return {
  ---@param node tvm.Value Anything but a call of an operator.
  ---@param step tvm.GradientStep
  ---@return tvm.Gradients
  through = function(node, step)
    local kind = ir.kind(node)
    if kind == "Branch" then return through_branch(node, step) end
    if kind == "Repeat" then return through_loop(node, step) end
    if kind ~= "Builtin" then
      errors.raise("cannot differentiate a %s; for a program with closures or data types, use "
        .. "relay.transform.gradient on its module", kind)
    elseif node.op ~= "name_shape" then
      refuse(node, "gradients do not pass through sequences and optionals")
    end
    return step.heads
  end,
}
