-- Quotients and activations of quantised tensors, in TFLite's integer arithmetic.
-- Steps are codes less their zero point, as int32.

local combine = require("tvm.topi.broadcast").combine
local errors = require("tvm.runtime.errors")
local fixed_maths = require("tvm.topi.qnn.fixed_maths")
local fixed_point = require("tvm.topi.qnn.fixed_point")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local SHORT, choose = fixed_maths.SHORT, tir.if_then_else

local function expect(dtype, ...)
  for _, x in ipairs({ ... }) do
    if x.dtype ~= dtype then errors.raise("needs %s elements, not %s", dtype, x.dtype) end
  end
end

local function times(x, multiplier, shift)
  return fixed_point.multiply(x, multiplier, shift, "twice")
end

-- steps * 2 ^ shift / sqrt(total)
operator.define("qnn.divide_by_root", {
  attrs = { shift = 0 },
  check = function(steps, total) expect("int32", steps, total) end,
  compute = function(steps, total, attrs)
    local function part(name, number)
      return shapes.compute(name, total.shape, function(index)
        return (select(number, fixed_maths.inverse_root(shapes.read(total, index))))
      end)
    end
    return combine("divide_by_root", { steps, part("multiplier", 1), part("shift", 2) },
      function(x, multiplier, shift) return times(x, multiplier, shift + attrs.shift) end)
  end,
})

-- a / b * factor. A divisor of 0 counts as 1.
operator.define("qnn.divide_steps", {
  check = function(a, b) expect("int32", a, b) end,
  compute = function(a, b, factor)
    return combine("divide_steps", { a, b, factor }, function(top, bottom, real)
      local multiplier, shift = fixed_point.factor(real)
      local x, divisor = choose(bottom:lt(0), -top, top), tir.max(tir.abs(bottom), 1)
      local headroom = 31 - tir.max(fixed_maths.length(choose(x:lt(0), ~x, x)), 0)
      local reciprocal = fixed_maths.leading_reciprocal(divisor)
      local quotient = fixed_point.high_product(x << headroom, reciprocal)
      local count = shift + 1 - fixed_maths.length(divisor) - headroom
      -- What a shift of 31 bits leaves over is taken first.
      return times(quotient >> tir.max(-31 - count, 0), multiplier, tir.max(count, -31))
    end)
  end,
})

-- total / count * factor, where the count is folded into the multiplier.
operator.define("qnn.average_steps", {
  check = function(total) expect("int32", total) end,
  compute = function(total, count, factor)
    return combine("average_steps", { total, count, factor }, function(sum, terms, real)
      local multiplier, shift = fixed_point.factor(real)
      local extra = tir.min(fixed_maths.length(tir.max(terms, 1):astype("int32")) - 1, 31 + shift)
      local share = (multiplier:astype("int64") << extra:astype("int64")) // terms:astype("int64")
      return times(sum, share:astype("int32"), shift - extra)
    end)
  end,
})

---A real factor as a multiplier of 15 bits, and a shift.
local function short_factor(real)
  local multiplier, shift = fixed_point.factor(real)
  return tir.min((multiplier >> 15) + 1 >> 1, SHORT.most), shift
end

-- On the steps of 8-bit data, which are first made 128 times finer.
operator.define("qnn.hard_swish_steps", {
  attrs = { scale = 1.0, out_scale = 1.0 },
  check = function(steps) expect("int32", steps) end,
  compute = function(steps, attrs)
    local fine_scale = tir.const(attrs.scale / 128, "float32")
    local multiplier, shift = short_factor(fine_scale / attrs.out_scale)
    local ramp_multiplier, ramp_shift = short_factor(fine_scale / (3 / 32768))
    return combine("hard_swish", { steps }, function(x)
      local raised = SHORT:shift_left(x << 7, tir.min(tir.max(ramp_shift - 1, 0), 15))
      local ramp =
        SHORT:shift_left(SHORT:product(raised, ramp_multiplier), ramp_shift:gt(0):astype("int32"))
      local share = fixed_point.shift_rounding(ramp, tir.max(-ramp_shift, 0)) + (1 << 15) >> 1
      local result = tir.truncdiv(share * SHORT:product(x << 7, multiplier), 1 << 15)
      return fixed_point.shift_rounding(result, tir.max(-shift, 0))
    end)
  end,
})

local ENTRIES, ENTRIES_A_UNIT = 256, 24

---The sigmoid at each 24th from 0, with 16 bits, raised by half of what a chord would lose.
local function sigmoid_table()
  return te.compute({ ENTRIES }, function(entry)
    local function at(offset)
      return 65536 * tir.sigmoid((entry:astype("float64") + offset) / ENTRIES_A_UNIT)
    end
    local loss = at(0.5) - (at(0) + at(1)) / 2
    return choose(entry:eq(ENTRIES - 1), 65535, tir.round(at(0) + loss / 2):astype("int32"))
  end, { name = "sigmoid_table" })
end

---@param spacing integer Bits between two entries, where 3 * 4096 stands for 1.
---@param most integer For what lies beyond the table.
---@param finish fun(share: tvm.Expr, is_negative: tvm.Expr): tvm.Expr
local function define_interpolated(name, spacing, most, finish)
  operator.define("qnn.interpolated_" .. name, {
    attrs = { scale = 2 ^ -12 },
    check = function(x) expect("int16", x) end,
    compute = function(x, attrs)
      local entries, factor, shift = sigmoid_table(), attrs.scale * 3 * 4096, 0
      while factor <= 32767 / 2 and shift <= 30 do factor, shift = factor * 2, shift + 1 end
      return combine(name, { x }, function(code)
        local place = code:astype("int32") * math.floor(factor) + (1 << shift >> 1) >> shift
        local entry = tir.max(tir.min(tir.abs(place) >> spacing, ENTRIES - 2), 0):astype("int64")
        local rise = (tir.abs(place) & (1 << spacing) - 1) * (entries(entry + 1) - entries(entry))
        local is_beyond = (tir.abs(place) >> spacing):ge(ENTRIES - 1)
        local share = choose(is_beyond, most, (entries(entry) << spacing) + rise)
        return finish(share, place:lt(0)):astype("int16")
      end)
    end,
  })
end

-- Both take int16 codes of a scale, and give 15 bits of fraction.
define_interpolated("sigmoid", 9, 0x7FFF << 10, function(share, is_negative)
  return choose(is_negative, (1 << 25) - share - 1, share) + (1 << 9) >> 10
end)

define_interpolated("tanh", 8, 0xFFFF << 8, function(share, is_negative)
  return choose(is_negative, (1 << 23) - share - 1, share - (1 << 23)) + (1 << 7) >> 8
end)
