-- Small networks to quantise, and the plain Lua that judges the results.

local tvm = require("tvm")

local nd = tvm.nd

local quantizing = {}

function quantizing.random(shape, seed, reach)
  return nd.random(shape, { seed = seed, low = -(reach or 1), high = reach or 1 })
end

function quantizing.flat(tensor) return tensor:reshape({ tensor.size }):totable() end

-- The root mean square of the difference, over that of the expected elements.
function quantizing.error(actual, expected)
  local ours, noise, signal = quantizing.flat(actual), 0, 0
  if nd.is_tensor(expected) then expected = quantizing.flat(expected) end
  for position, element in ipairs(expected) do
    noise, signal = noise + (ours[position] - element) ^ 2, signal + element ^ 2
  end
  return math.sqrt(noise / signal)
end

-- A function of one input, compiled with no timing.
function quantizing.compile(func, shape, quantize, given)
  given = given or {}
  given.inputs, given.quantize = given.inputs or { { name = "x", shape = shape } }, quantize
  if quantize then quantize.timing = false end
  return tvm.compile(func, given)
end

function quantizing.column(model, field)
  local values = {}
  for position, layer in ipairs((model.quantization or model).layers) do
    values[position] = layer[field] or false
  end
  return values
end

-- Rows of data by rows of weights.
function quantizing.dense(data, weight)
  local results = {}
  for _, row in ipairs(data) do
    for _, channel in ipairs(weight) do
      local sum = 0
      for position, element in ipairs(row) do sum = sum + element * channel[position] end
      results[#results + 1] = sum
    end
  end
  return results
end

-- Each row to the nearest 127th of its largest magnitude.
function quantizing.rounded_rows(rows)
  for _, row in ipairs(rows) do
    local step = math.max(math.max(table.unpack(row)), -math.min(table.unpack(row))) / 127
    for position, element in ipairs(row) do
      row[position] = step > 0 and math.floor(element / step + 0.5) * step or 0
    end
  end
  return rows
end

return quantizing
