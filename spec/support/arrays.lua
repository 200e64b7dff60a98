-- Plain Lua arrays, as the oracle that operators are compared with.
-- An array is { shape =, dtype =, values = }, and its indices count from 0.

local assert = require("luassert")
local nd = require("tvm.runtime.nd")
local operator = require("tvm.topi").operator
local te = require("tvm.te")
local tvm = require("tvm")

local arrays = {}

local Array = {}

function Array:__call(...)
  local offset = 0
  for position, index in ipairs({ ... }) do
    if index < 0 or index >= self.shape[position] then return nil end
    offset = offset * self.shape[position] + index
  end
  return self.values[offset + 1]
end

-- Calls `visit` with each index of a shape, in row-major order.
function arrays.each(shape, visit)
  local index = {}
  local function loop(position)
    if position > #shape then return visit(table.unpack(index)) end
    for value = 0, shape[position] - 1 do
      index[position] = value
      loop(position + 1)
    end
  end
  loop(1)
end

function arrays.of(shape, values, dtype)
  return setmetatable({ shape = shape, values = values, dtype = dtype or "float32" }, Array)
end

function arrays.generate(shape, element, dtype)
  local values = {}
  arrays.each(shape, function(...) values[#values + 1] = element(...) end)
  return arrays.of(shape, values, dtype)
end

-- Multiples of 1/16 within [-2, 2], which every float dtype holds exactly.
function arrays.random(shape, dtype)
  return arrays.generate(shape, function() return math.random(-32, 32) / 16 end, dtype)
end

function arrays.to_tensor(array)
  local tensor = nd.empty(array.shape, { dtype = array.dtype })
  if #array.values > 0 then tensor:copyfrom(array.values) end
  return tensor
end

function arrays.assert_equal(expected, tensor, tolerance)
  assert.are.same(expected.shape, { table.unpack(tensor.shape) })
  assert.are.equal(expected.dtype, tensor.dtype)
  local flat = nd.frombytes(tensor:tobytes(), { #expected.values }, { dtype = tensor.dtype })
  for position, got in ipairs(flat:totable()) do
    local want = expected.values[position]
    local close = math.type(got) == "float" and math.abs(want) < math.huge
      and math.abs(got - want) <= (tolerance or 1e-5) * math.max(1, math.abs(want))
    if not (close or got == want or (got ~= got and want ~= want)) then
      error(("element %d is %s, not %s"):format(position - 1, got, want), 2)
    end
  end
end

-- Extents in the set `open` become symbolic, the same size wherever they occur.
function arrays.placeholders(inputs, open)
  local sizes, tensors = {}, {}
  for _, extent in ipairs(open) do sizes[extent] = te.var("n" .. extent) end
  for position, input in ipairs(inputs) do
    local shape = {}
    for axis, extent in ipairs(input.shape) do shape[axis] = sizes[extent] or extent end
    tensors[position] = te.placeholder(shape, { name = "input" .. position, dtype = input.dtype })
  end
  return tensors
end

-- Asserts that an operator gives `expected`: with fixed shapes, and again with the extents listed
-- in `options.open` left symbolic.
function arrays.check(name, inputs, attrs, expected, options)
  options = options or {}
  for _, open in ipairs({ {}, options.open }) do
    local args, data = arrays.placeholders(inputs, open), {}
    local output = operator.apply(name, args, attrs)
    for position, input in ipairs(inputs) do data[position] = arrays.to_tensor(input) end
    args[#args + 1], data[#data + 1] = output, nd.empty(expected.shape, { dtype = output.dtype })
    tvm.interpret(args)(table.unpack(data))
    arrays.assert_equal(expected, data[#data], options.tolerance)
  end
end

return arrays
