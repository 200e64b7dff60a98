-- relay.transform.gradient: a function that also gives the gradients of its result.
--
--   before:  function(x, w) return y end
--   after:   function(x, w) return y, dx, dw end
--
-- As in TVM, they are the gradients of the sum of all the results' elements.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local scope = require("tvm.relay.scope")

local function holds_floats(value) return make.is_tensor(value) and dtypes.is_float(value.dtype) end

local function of_graph(func)
  -- The rules are made of relay's operators, so they load on first use.
  local gradient, rules = require("tvm.relay.gradient"), require("tvm.relay.gradient.rules")
  local outputs, heads, inputs = graph.outputs(func), {}, {}
  for position, output in ipairs(outputs) do
    if holds_floats(output) then heads[position] = rules.full(output.shape, 1, output.dtype) end
  end
  for _, param in ipairs(func.params) do
    inputs[#inputs + 1] = holds_floats(param) and param or nil
  end
  local found = gradient.backward(outputs, heads, inputs)
  for position, input in ipairs(inputs) do
    found[position] = found[position] or rules.zeros_like(input)
  end
  return scope.func(func.params, make.tuple(lists.join(outputs, found)))
end

---@param given tvm.Function|tvm.Module Of a module, `main` is differentiated.
---@return any same Its results, and then a gradient for each parameter that holds floats.
return function(given)
  local is_module = ir.kind(given) == "Module"
  local func = is_module and given.functions.main or given
  if ir.kind(func) ~= "Function" then
    errors.raise("relay.transform.gradient: expected a relay.func or a module with a main, not %s",
      errors.describe(given))
  elseif not func.attrs.is_program then
    return is_module and make.module({ main = of_graph(func) }) or of_graph(func)
  elseif not is_module then
    errors.raise("relay.transform.gradient: put a function of the language in a relay.module")
  end
  return require("tvm.relay.gradient.program")(given --[[@as tvm.Module]])
end
