-- Numbers that TensorFlow Lite computes when it loads a model: bounds and tables of functions.
-- It mostly does so in float32, so each step here is rounded to that.

local nd = require("tvm.runtime.nd")
local relay = require("tvm.relay")

local tables = {}

local SPARSE_STEPS = 512

---@param number number
---@return number
function tables.single(number)
  if math.abs(number) > 0x1.fffffep127 then return number * math.huge end
  return (string.unpack("f", string.pack("f", number)))
end

local single = tables.single

---Halves go away from zero.
local function round(number) return number < 0 and -((0.5 - number) // 1) or (number + 0.5) // 1 end

---@param dtype string Of integers, of up to 32 bits.
---@return integer low
---@return integer high
function tables.limits(dtype)
  local bits = math.min(math.tointeger(tonumber(dtype:match("%d+"))) or 1, 62)
  if dtype:find("^u") then return 0, (1 << bits) - 1 end
  return -(1 << bits - 1), (1 << bits - 1) - 1
end

local function nearest(steps, dtype, zero_point)
  local low, high = tables.limits(dtype)
  if steps <= low - zero_point or steps ~= steps then return low end
  return math.floor(round(math.min(steps, high - zero_point))) + zero_point
end

---@param real number
---@param tensor { scale: number?, zero_point: integer?, dtype: string? }
---@return integer
function tables.quantize(real, tensor)
  return nearest(single(real / tensor.scale), tensor.dtype, tensor.zero_point)
end

---A vector, or a scalar if all its numbers are one.
---@param numbers number[]
---@param dtype string
---@return tvm.Value
function tables.constant(numbers, dtype)
  for _, number in ipairs(numbers) do
    if number ~= numbers[1] then return relay.const(nd.array(numbers, { dtype = dtype })) end
  end
  return relay.const(numbers[1], dtype)
end

local function dense_entries(func, from, to)
  local entries, inverse, low, high = {}, single(1 / to.scale), tables.limits(from.dtype)
  for code = low, high do
    local value = single(func(single(from.scale * (code - from.zero_point))))
    entries[#entries + 1] = nearest(single(value * inverse), to.dtype, to.zero_point)
  end
  return entries
end

local function span_of(tensor, fit)
  local low, high = tables.limits("int16")
  return fit(tensor.scale * (low - tensor.zero_point)),
    fit(tensor.scale * (high - tensor.zero_point))
end

---Each entry is moved by half of the error that interpolation would leave after it.
---@param fit fun(number: number): number Rounds to the precision of the arithmetic.
local function sparse_entries(func, from, to, fit)
  local first, last = span_of(from, fit)
  local least, most = span_of(to, fit)
  local step, inverse =
    fit(fit(last - first) / SPARSE_STEPS), fit(65536 / fit(most - least))
  local function place(number) return fit(first + fit(number * step)) end
  local function steps_at(x)
    return math.max(-2 ^ 40, math.min(fit(fit(func(x)) * inverse), 2 ^ 40))
  end
  local entries = {}
  for number = 0, SPARSE_STEPS - 1 do
    local sample = round(steps_at(place(number)))
    local between = round(fit(steps_at(place(number + 1)) + sample) / 2)
    local excess = between - round(steps_at(fit(place(number) + step / 2)))
    entries[number + 1] = nearest(sample - round(excess / 2), "int16", 0)
  end
  entries[SPARSE_STEPS + 1] = nearest(steps_at(last), "int16", 0)
  return entries
end

---The table of `qnn.lookup` for a real function.
---@param func fun(x: number): number
---@param from { scale: number, zero_point: integer, dtype: string? }
---@param to { scale: number, zero_point: integer, dtype: string? }
---@param is_double? boolean Whether one for int16 is computed in float64.
---@return tvm.Value
function tables.of(func, from, to, is_double)
  local fit = is_double and function(number) return number end or single
  local entries = from.dtype == "int16" and sparse_entries(func, from, to, fit)
    or dense_entries(func, from, to)
  return relay.const(nd.array(entries, { dtype = to.dtype }))
end

return tables
