-- The gradient of any operator by one of its inputs, derived from its compute by te.gradient.
-- Being an operator with a compute, it has a gradient itself.

local gradient = require("tvm.te.gradient")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

local derivative = {}

---@param op string
---@param inputs tvm.TeTensor[]
---@param attrs? table
---@param results integer[] The numbers, from 0, of the results that have a gradient.
---@param heads tvm.TeTensor[] Those gradients.
---@param input integer From 0.
---@return tvm.TeTensor? gradient Nil if it is zero.
function derivative.of(op, inputs, attrs, results, heads, input)
  local all, outputs = operator.results((operator.apply(op, inputs, attrs))), {}
  for position, number in ipairs(results) do outputs[position] = all[number + 1] end
  return gradient.backward(outputs, heads, { inputs[input + 1] })[1]
end

-- The list holds the results' gradients, and then the inputs of `of`. Those whose elements do not
-- matter may be left out, and listed in `unread` as { input, shape, dtype }.
operator.define("derivative", {
  attrs = {
    of = operator.required,
    attrs = operator.optional,
    input = 0,
    results = operator.optional,
    unread = operator.optional,
  },
  variadic = true,
  compute = function(operands, attrs)
    local results = attrs.results or { 0 }
    local heads, inputs = shapes.slice(operands, 1, #results), shapes.slice(operands, #results + 1)
    for _, entry in ipairs(attrs.unread or {}) do
      table.insert(inputs, entry.input + 1, te.placeholder(entry.shape, { dtype = entry.dtype }))
    end
    -- One tensor may be two inputs, of which only one is meant.
    local meant = operator.apply("copy", { inputs[attrs.input + 1] })
    inputs[attrs.input + 1] = meant
    return derivative.of(attrs.of, inputs, attrs.attrs, results, heads, attrs.input)
      or (operator.apply("zeros_like", { meant }))
  end,
})

-- A copy, through which no gradient passes.
operator.define("stop_gradient", {
  gradient = false,
  compute = function(x) return (operator.apply("copy", { x })) end,
})

return derivative
