-- Reverse-mode differentiation of a graph. The gradients are graph values like any other.
--
--   before:  y = sum(relu(dense(x, w)))
--   after:   dw = matmul(transpose(where(relu(dense(x, w)) > 0, 1, 0)), x)
--
-- An operator's rule is its definition's `gradient`, or one of this folder's, or else derived from
-- its compute.

local control = require("tvm.relay.gradient.control")
local derived = require("tvm.relay.gradient.derived")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local operator = require("tvm.topi.operator")
local rules = require("tvm.relay.gradient.rules")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")

require("tvm.relay.gradient.layers")
require("tvm.relay.gradient.loops")
require("tvm.relay.gradient.scatters")

---By position. One that is zero is absent.
---@alias tvm.Gradients table<integer, tvm.Value>

---A call that a gradient passes through.
---@class tvm.GradientStep
---@field op string
---@field args tvm.Value[]
---@field attrs table
---@field results tvm.Value[]
---@field heads tvm.Gradients Of the results.
---@field wanted table<integer, boolean> The arguments whose gradients are needed.
---@field backward function `gradient.backward`, for a rule that builds on other operators' rules.

local gradient = {}

local function carries_floats(value) return make.is_tuple(value) or dtypes.is_float(value.dtype) end

local function is_blocked(value)
  local known = signature.of(value)
  return known and operator.get(known.op).gradient == false
end

---The values between the inputs and the outputs, each after its arguments.
local function find_active(outputs, inputs, is_outside)
  local is_active, active = {}, {}
  for _, input in ipairs(inputs) do is_active[input] = true end
  local order, args = graph.order(outputs, function(value)
    return is_active[value] or is_outside and is_outside(value)
  end)
  for _, value in ipairs(order) do
    for _, arg in ipairs(args[value]) do
      if is_active[arg] and not is_active[value] and carries_floats(value)
        and not is_blocked(value) then
        is_active[value], active[#active + 1] = true, value
      end
    end
  end
  return active, is_active, args
end

local function check_own(step, found)
  for position, arg in ipairs(step.args) do
    local own = found[position]
    local fits = make.is_tensor(own) and own.dtype == arg.dtype
      and extents.same_shape(own.shape, arg.shape)
    if own and step.wanted[position] and not fits then
      errors.raise("its `gradient` must give %s %s for input %d, not %s", arg.dtype,
        shapes.text(arg.shape), position,
        make.is_tensor(own) and own.dtype .. " " .. shapes.text(own.shape) or errors.describe(own))
    end
  end
  return found
end

---`gradient(dy, inputs..., attrs, y)`, where `dy` and `y` are lists if there are several.
local function by_definition(step, definition)
  local heads, is_single = {}, #step.results == 1
  for position, result in ipairs(step.results) do
    heads[position] = step.heads[position] or rules.zeros_like(result)
  end
  local args = shapes.join({ is_single and heads[1] or heads },
    definition.variadic and { step.args } or step.args,
    { step.attrs, is_single and step.results[1] or step.results })
  local found = { definition.gradient(table.unpack(args)) }
  return check_own(step, definition.variadic and type(found[1]) == "table" and found[1] or found)
end

local function through_operator(step)
  local definition = operator.get(step.op)
  if definition.gradient then return by_definition(step, definition) end
  if step.attrs.layout == "channels_first" and #step.results == 1 and #step.args[1].shape > 2 then
    return rules.in_channels_last(step)
  end
  return (rules.by_name[step.op] or derived)(step)
end

---@return tvm.Gradients
local function through(value, args, heads, is_active)
  local wanted, known = {}, signature.of(value)
  for position, arg in ipairs(args) do wanted[position] = is_active[arg] end
  local step = { args = args, heads = heads, wanted = wanted, backward = gradient.backward }
  if not known then return control.through(value, step) end
  step.op, step.attrs, step.results = known.op, known.attrs, make.items(value)
  local ok, found = pcall(through_operator, step)
  if not ok then
    local place = value.name ~= "" and (" (node '%s')"):format(value.name) or ""
    errors.raise("cannot differentiate %s%s: %s", known.op, place,
      (errors.message(found):gsub("^cannot differentiate [%w._]+: ", "")))
  end
  return found
end

---Control flow gives open extents new names, so equal shapes may not look it.
local function fitted(head, value)
  if not make.is_tensor(value) or extents.same_shape(head.shape, value.shape) then return head end
  return rules.reshape(head, value.shape)
end

---The gradient of a loss by itself.
---@param loss tvm.Value
---@return tvm.Value? one Nil unless the loss is one float.
function gradient.seed_for(loss)
  local is_single = dtypes.is_float(loss.dtype) and extents.count(loss.shape) == 1
  return is_single and rules.full(loss.shape, 1, loss.dtype) or nil
end

---@param outputs tvm.Value[]
---@param heads tvm.Gradients Of some loss, by the outputs.
---@param inputs tvm.Value[] Distinct. What they are made from does not count.
---@param is_outside? fun(value: tvm.Value): boolean Which values surely depend on no input.
---@return tvm.Gradients gradients Of that loss, by the inputs.
function gradient.backward(outputs, heads, inputs, is_outside)
  local active, is_active, args = find_active(outputs, inputs, is_outside)
  local sums = {} ---@type table<tvm.Value, tvm.Gradients>
  local function add(value, head, position)
    if not (head and is_active[value]) then return end
    sums[value] = sums[value] or {}
    local earlier = sums[value][position]
    head = fitted(head, value)
    sums[value][position] = earlier and make.call("add", { earlier, head }) or head
  end
  for position, output in ipairs(outputs) do add(output, heads[position], 1) end
  for number = #active, 1, -1 do
    local value = active[number]
    if sums[value] and ir.kind(value) == "Item" then
      add(value.tuple, sums[value][1], value.index + 1)
    elseif sums[value] then
      local found = through(value, args[value], sums[value], is_active)
      for position, arg in ipairs(args[value]) do add(arg, found[position], 1) end
    end
  end
  local gradients = {}
  for position, input in ipairs(inputs) do gradients[position] = (sums[input] or {})[1] end
  return gradients
end

return gradient
