-- Checks an operator both ways: as te tensors in the interpreter, and as a compiled graph.

local arrays = require("spec.support.arrays")
local tvm = require("tvm")

local operators = {}

-- Extents in the list `open` become symbolic, the same size wherever they occur.
function operators.opener(open, make_size)
  local sizes = {}
  for _, extent in ipairs(open or {}) do sizes[extent] = make_size("n" .. extent) end
  return function(shape)
    local opened = {}
    for axis, extent in ipairs(shape) do opened[axis] = sizes[extent] or extent end
    return opened
  end
end

local function interpreted(name, inputs, attrs, expected)
  local args, data, results = {}, {}, {}
  for position, input in ipairs(inputs) do
    args[position] = tvm.te.placeholder(input.shape, { dtype = input.dtype })
    data[position] = arrays.to_tensor(input)
  end
  local operator = tvm.topi.operator
  for position, output in ipairs(operator.results((operator.apply(name, args, attrs)))) do
    results[position] = tvm.nd.empty(expected[position].shape, { dtype = output.dtype })
    args[#args + 1], data[#data + 1] = output, results[position]
  end
  tvm.interpret(args)(table.unpack(data))
  return results
end

local function compiled(name, inputs, attrs, open)
  local relay, opened = tvm.relay, operators.opener(open, tvm.te.var)
  local args, feeds, results = {}, {}, {}
  for position, input in ipairs(inputs) do
    args[position] = relay.var("x" .. position, { shape = opened(input.shape), dtype = input.dtype })
    feeds["x" .. position] = arrays.to_tensor(input)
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
