-- tvm.grad and tvm.value_and_grad: from a function that gives a loss, one that gives its gradients.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local gradient = require("tvm.relay.gradient")
local jit = require("tvm.jit")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local mistakes = require("tvm.te.mistakes")
local numbers = require("tvm.relay.numbers")
local options = require("tvm.runtime.options")
local rules = require("tvm.relay.gradient.rules")
local scope = require("tvm.relay.scope")
local trace = require("tvm.jit.trace")
local tree = require("tvm.runtime.tree")

local grad = {}

local function positions_of(caller, given)
  local wrt = options.check(caller, given, { wrt = "integer|table" }).wrt
  local positions, seen = lists.of(wrt or 1), {}
  for _, position in ipairs(#positions > 0 and positions or { false }) do
    if math.type(position) ~= "integer" or position < 1 or seen[position] then
      errors.raise("%s: `wrt` must be the position of an argument, from 1, or a list of them",
        caller)
    end
    seen[position] = true
  end
  return lists.join(positions)
end

---A value of its own, so that another use of the same tensor is not taken for it.
local function input_for(caller, leaf, path)
  if type(leaf) == "number" then leaf = numbers.mark(make.const(leaf, "float64")) end
  if numbers.is(leaf) then
    return numbers.mark(make.distinct(numbers.convert(leaf, "float64")))
  end
  local value = make.lifted(leaf)
  if make.is_tensor(value) and dtypes.is_float(value.dtype) then return make.distinct(value) end
  errors.raise("%s: only floats have gradients, but %s is %s", caller, path,
    make.is_tensor(value) and value.dtype or errors.describe(value))
end

local function as_loss(caller, result)
  local loss = type(result) == "number" and make.const(result) or make.lifted(result)
  local seed = make.is_tensor(loss) and gradient.seed_for(loss)
  if seed then return loss, seed end
  errors.raise("%s: the function must return one float, not %s; reduce it with relay.sum or "
    .. "relay.mean", caller,
    make.is_tensor(loss) and ("%s %s"):format(loss.dtype, loss.shape) or errors.describe(result))
end

---A weight that gets no gradient may be unused, but not because an outer variable was read instead.
local function check_not_captured(caller, leaf, path, loss)
  if trace.is_also_captured(leaf, loss) then
    errors.raise("%s: %s would get no gradient, since the function reads that tensor through an "
      .. "outer variable, which makes it a constant; read it from the argument", caller, path)
  end
end

---@return table results The loss, a gradient for each position, and the function's other results.
local function differentiate(caller, func, positions, args)
  local is_outer, inputs, leaves, numbered = scope.open(), {}, {}, {}
  for number, position in ipairs(positions) do
    local name = ("argument %d"):format(position)
    numbered[number] = tree.map(caller, args[position], name, function(leaf, path)
      inputs[#inputs + 1], leaves[#inputs + 1] = input_for(caller, leaf, path), leaf
      return #inputs
    end)
    args[position] = tree.map(caller, numbered[number], name, function(n) return inputs[n] end)
  end
  local own = table.pack(func(table.unpack(args, 1, args.n)))
  local loss, seed = as_loss(caller, own[1])
  local found = mistakes.unwatched(gradient.backward, { loss }, { seed }, inputs, is_outer)
  local results = { loss, n = own.n + #positions }
  for number, pattern in ipairs(numbered) do
    local name = ("argument %d"):format(positions[number])
    results[number + 1] = tree.map(caller, pattern, name, function(n, path, keys)
      if #keys > 0 and not found[n] then check_not_captured(caller, leaves[n], path, loss) end
      local value = found[n] or rules.zeros_like(inputs[n])
      return numbers.is(inputs[n]) and numbers.mark(make.distinct(value)) or value
    end)
  end
  return table.move(own, 2, own.n, #positions + 2, results)
end

local function transformation(caller, first_result)
  ---@param func function|tvm.Jitted Its first result is one float. Any others follow the gradients.
  ---@param given? { wrt: integer|integer[] } The arguments to differentiate by; 1 by default.
  ---@return tvm.Jitted
  return function(func, given)
    if not jit.is_callable(func) then
      errors.raise("%s: expected a function, not %s", caller, errors.describe(func))
    end
    local positions = positions_of(caller, given)
    return jit.wrap(function(...)
      local results = differentiate(caller, func, positions, table.pack(...))
      return table.unpack(results, first_result, results.n)
    end, {}, func)
  end
end

---The gradient of a function of tensors, as a jitted function of the same arguments.
grad.grad = transformation("tvm.grad", 2)
---As `tvm.grad`, but the function's value comes before the gradients.
grad.value_and_grad = transformation("tvm.value_and_grad", 1)

return grad
