-- Checks gradients of the first and second order against central differences, in float64.

local assert = require("luassert")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay

local slopes = {}

local STEP, TOLERANCE = 1e-6, 2e-6

local seed = 0

function slopes.random(shape, low, high)
  seed = seed + 1
  return nd.random(shape, { dtype = "float64", low = low or -1, high = high or 1, seed = seed })
end

function slopes.restart() seed = 0 end

local function elements(tensor) return tensor:reshape({ tensor.size }):totable() end

local function moved(tensor, direction, distance)
  local values, steps = elements(tensor), elements(direction)
  for i, value in ipairs(values) do values[i] = value + distance * steps[i] end
  return nd.empty(tensor.shape, { dtype = "float64" }):copyfrom(values)
end

local function dot(a, b)
  local total, others = 0, elements(b)
  for i, value in ipairs(elements(a)) do total = total + value * others[i] end
  return total
end

-- One number that every float element of the results has its own share in.
local function mixed(results)
  local total
  for number, result in ipairs(results) do
    if result.dtype:find("float") then
      local flat = relay.reshape(result:astype("float64"), { newshape = { -1 } })
      local weights = relay.sin(relay.arange({ stop = flat:dim(0), dtype = "float64" }) + number)
      local part = relay.sum(relay.sin(flat * 0.5 + weights))
      total = total and total + part or part
    end
  end
  return total
end

local function expect_close(what, expected, found)
  assert(math.abs(expected - found) <= TOLERANCE * math.max(1, math.abs(expected)),
    ("%s is %.9g, but differences give %.9g"):format(what, found, expected))
end

-- Differentiates `func` by each of its float64 inputs. It returns whether any gradient is not 0.
function slopes.check(func, inputs, given)
  local is_second_checked, varied = not (given or {}).first_only, {}
  for position, input in ipairs(inputs) do
    varied[position] = input.dtype == "float64" and input or nil
  end
  local first = tvm.value_and_grad(function(floats, all)
    local args = {}
    for position, input in ipairs(all) do args[position] = floats[position] or input end
    return mixed({ func(table.unpack(args)) })
  end)
  local both = tvm.value_and_grad(function(floats, all)
    local value, gradients = first(floats, all)
    local list = {}
    for position = 1, #all do list[#list + 1] = gradients[position] end
    return mixed(list), value, gradients
  end)
  local function evaluate(floats)
    if not is_second_checked then return { first(floats, inputs) } end
    local outer, second, value, gradients = both(floats, inputs)
    return { value, gradients, outer, second }
  end
  local here, has_slope = evaluate(varied), false
  for position = 1, #inputs do
    local input = varied[position]
    if input then
      local direction, sides = slopes.random(input.shape), {}
      for side, distance in ipairs({ STEP, -STEP }) do
        varied[position] = moved(input, direction, distance)
        sides[side] = evaluate(varied)
      end
      varied[position] = input
      for order = 1, #here // 2 do
        local rise = sides[1][2 * order - 1]:item() - sides[2][2 * order - 1]:item()
        local slope = dot(here[2 * order][position], direction)
        expect_close(("the slope of order %d by input %d"):format(order, position),
          rise / (2 * STEP), slope)
        has_slope = has_slope or slope ~= 0
      end
    end
  end
  return has_slope
end

return slopes
