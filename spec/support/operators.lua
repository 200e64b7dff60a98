-- Checks an operator both ways: as te tensors in the interpreter, and as a compiled graph.

local arrays = require("spec.support.arrays")
local tvm = require("tvm")

local operators = {}

local function interpreted(name, inputs, attrs, expected)
  local args, data, results = arrays.placeholders(inputs, {}), {}, {}
  for position, input in ipairs(inputs) do data[position] = arrays.to_tensor(input) end
  local operator = tvm.topi.operator
  for position, output in ipairs(operator.results((operator.apply(name, args, attrs)))) do
    results[position] = tvm.nd.empty(expected[position].shape, { dtype = output.dtype })
    args[#args + 1], data[#data + 1] = output, results[position]
  end
  tvm.interpret(args)(table.unpack(data))
  return results
end

local function compiled(name, inputs, attrs, open)
  local relay, args, feeds, results = tvm.relay, {}, {}, {}
  for position, input in ipairs(arrays.placeholders(inputs, open or {})) do
    args[position] = relay.var(input.name, { shape = input.shape, dtype = input.dtype })
    feeds[input.name] = arrays.to_tensor(inputs[position])
  end
  local main = relay.func(args, relay.tuple({ relay.call(name, args, attrs) }))
  local model = relay.build(relay.module({ main = main }))
  local named = model:run(feeds)
  for position, output in ipairs(model.outputs) do results[position] = named[output.name] end
  return results
end

-- `expected` is an array or a list of them. The graph leaves the extents in `open` symbolic.
function operators.check(name, inputs, attrs, expected, open)
  expected = expected.shape and { expected } or expected
  local runs = { interpreted(name, inputs, attrs, expected), compiled(name, inputs, attrs, open) }
  for _, results in ipairs(runs) do
    for position, array in ipairs(expected) do arrays.assert_equal(array, results[position]) end
  end
end

-- The sum of `term` over every index of a shape.
function operators.sum(shape, term)
  local total = 0
  arrays.each(shape, function(...) total = total + term(...) end)
  return total
end

-- Zeros, and a function that adds to the element at an index, if that is within them.
function operators.accumulator(shape)
  local array = arrays.generate(shape, function() return 0.0 end)
  local count = 0
  local places = arrays.generate(shape, function()
    count = count + 1
    return count
  end)
  return array, function(value, ...)
    local place = places(...)
    if place then array.values[place] = array.values[place] + value end
  end
end

return operators
