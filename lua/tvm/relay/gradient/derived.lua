-- The rule of an operator that has none: a call of `derivative` for each input.

local derivative = require("tvm.topi.derivative")
local formulas = require("tvm.te.gradient.formulas")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local te = require("tvm.te")

local function placeholder_for(value)
  return te.placeholder(value.shape, { dtype = value.dtype })
end

---The set of tensors that one is computed from, and itself.
local function sources_of(output)
  local tensors, is_source = { output }, { [output] = true }
  for _, tensor in ipairs(tensors) do
    for _, source in ipairs(formulas.sources_of(tensor)) do
      if not is_source[source] then tensors[#tensors + 1], is_source[source] = source, true end
    end
  end
  return is_source
end

---An input that the gradient does not read is left out, or it would have to be kept for it.
local function gradient_by(step, input, results, heads)
  local tensors = lists.map(step.args, placeholder_for)
  local formula =
    derivative.of(step.op, tensors, step.attrs, results, lists.map(heads, placeholder_for), input)
  if not formula then return nil end
  local is_read, operands, unread = sources_of(formula), lists.join(heads), {}
  for position, arg in ipairs(step.args) do
    if is_read[tensors[position]] then
      operands[#operands + 1] = arg
    else
      unread[#unread + 1] = { input = position - 1, shape = arg.shape, dtype = arg.dtype }
    end
  end
  return make.call("derivative", operands, {
    of = step.op,
    attrs = next(step.attrs) and step.attrs or nil,
    input = input,
    results = #step.results > 1 and results or nil,
    unread = unread[1] and unread,
  })
end

---@param step tvm.GradientStep
---@return tvm.Gradients
return function(step)
  local results, heads, gradients = {}, {}, {}
  for position = 1, #step.results do
    if step.heads[position] then
      results[#results + 1], heads[#heads + 1] = position - 1, step.heads[position]
    end
  end
  for position = 1, #step.args do
    if step.wanted[position] then
      gradients[position] = gradient_by(step, position - 1, results, heads)
    end
  end
  return gradients
end
