-- Making, describing and running small graphs.

local assert = require("luassert")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay

local graphs = {}

local seed = 0

function graphs.seed(value) seed = value end

function graphs.tensor(shape, low, high)
  seed = seed + 1
  return nd.random(shape, { seed = seed, low = low or -1, high = high or 1 })
end

function graphs.const(shape, low, high) return relay.const(graphs.tensor(shape, low, high)) end

function graphs.var(name, shape, dtype) return relay.var(name, { shape = shape, dtype = dtype }) end

function graphs.module(params, ...)
  local body = select("#", ...) == 1 and ... or relay.tuple({ ... })
  return relay.module({ main = relay.func(params, body) })
end

local function operator_names(func)
  local names = {}
  for _, value in ipairs((graph.order(graph.outputs(func)))) do
    if ir.kind(value) == "GraphCall" then
      local op = value.op
      if type(op) ~= "string" then
        names[#names + 1] = "(" .. operator_names(op) .. ")"
      elseif op ~= "full" or func.params[1] == nil or value.name ~= "" then
        names[#names + 1] = op:match("[^.]+$")
      end
    end
  end
  return table.concat(names, " ")
end

-- The operators of main in order, with each fused group in brackets, and without its literals.
function graphs.outline(module) return operator_names(module.functions.main) end

function graphs.flat(tensor) return tensor:reshape({ tensor.size }):totable() end

function graphs.assert_close(expected, actual, context, tolerance)
  assert.are.equal(#expected, #actual, context)
  local largest = 1
  for _, value in ipairs(expected) do
    largest = math.max(largest, math.abs(value))
  end
  for position, value in ipairs(expected) do
    local is_close = math.abs(value - actual[position]) <= (tolerance or 1e-5) * largest
    if not is_close then
      error(("%s: element %d is %s, not %s"):format(context, position - 1, actual[position], value))
    end
  end
end

-- The results of main from the reference interpreter, an operator at a time, with no pass.
function graphs.interpret(module, inputs)
  local func, tensors = module.functions.main, {}
  for position, param in ipairs(func.params) do
    tensors[param] = inputs[position]
  end
  local order, args = graph.order(graph.outputs(func))
  for _, value in ipairs(order) do
    if ir.kind(value) == "Constant" then
      tensors[value] = value.data
    elseif ir.kind(value) == "Item" then
      tensors[value] = tensors[value.tuple][value.index + 1]
    elseif ir.kind(value) == "GraphCall" then
      local operands, formula = graph.look_up(args[value], tensors), {}
      for position, operand in ipairs(operands) do
        formula[position] = tvm.te.placeholder(operand.shape, { dtype = operand.dtype })
      end
      local output = tvm.topi.operator.apply(value.op, formula, value.attrs)
      local results = {}
      for position, result in ipairs(tvm.topi.operator.results(output)) do
        results[position] = nd.empty(result.shape, { dtype = result.dtype })
        formula[#formula + 1], operands[#operands + 1] = result, results[position]
      end
      tensors[value] = #results > 1 and results or results[1]
      tvm.interpret(formula)(table.unpack(operands))
    end
  end
  return graph.look_up(graph.outputs(func), tensors)
end

function graphs.random_inputs(module)
  local inputs = {}
  for position, param in ipairs(module.functions.main.params) do
    inputs[position] = graphs.tensor(param.shape)
  end
  return inputs
end

function graphs.assert_same_tensors(expected, actual, context, tolerance)
  assert.are.equal(#expected, #actual, context)
  for position, tensor in ipairs(expected) do
    assert.are.same(tensor.shape, actual[position].shape, context)
    graphs.assert_close(graphs.flat(tensor), graphs.flat(actual[position]), context, tolerance)
  end
end

-- Runs a pass, checks that no value changed, and gives the outline of its result.
function graphs.after(pass, module)
  local result, inputs = pass(module), graphs.random_inputs(module)
  local outline = graphs.outline(result)
  local expected, actual = graphs.interpret(module, inputs), graphs.interpret(result, inputs)
  graphs.assert_same_tensors(expected, actual, outline)
  return outline
end

-- Checks a compiled model against the interpreter.
function graphs.assert_compiles(module, options, context)
  local inputs = graphs.random_inputs(module)
  local actual = { relay.build(module, options)(table.unpack(inputs)) }
  graphs.assert_same_tensors(graphs.interpret(module, inputs), actual, context or "model")
end

return graphs
