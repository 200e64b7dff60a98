-- The recurrence of TFLite's integer LSTM: int8 states and weights, and int16 gates and cells.

local composite = require("tvm.topi.composite")
local errors = require("tvm.runtime.errors")
local fixed_maths = require("tvm.topi.qnn.fixed_maths")
local fixed_point = require("tvm.topi.qnn.fixed_point")
local operator = require("tvm.topi.operator")
local scan = require("tvm.topi.nn.scan")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local SHORT, shifted = fixed_maths.SHORT, fixed_point.shift_rounding
local INPUT, OUTPUT, FORGET, CANDIDATE = 0, 1, 2, 3
local SUM_WHOLE_BITS = 3

local function within(x, low, high) return tir.max(tir.min(x, high), low) end

local function rescaled(x, multiplier, shift)
  return fixed_point.multiply(x, multiplier, shift, "twice")
end

local function step(layer, attrs, current, state, cell)
  local hidden, k = state.shape[3], te.reduce_axis({ 0, state.shape[3] }, { name = "k" })
  local products = te.compute(current.shape, function(time, item, row)
    local steps = state(time, item, k):astype("int32") - attrs.state_zero_point
    return te.sum(steps * layer.columns(k, row):astype("int32"), { axis = k })
  end, { name = "products" })
  local function sum_at(time, item, row)
    local recurred = rescaled(products(time, item, row), layer.multipliers(row), layer.shifts(row))
    return within(recurred + current(time, item, row):astype("int32"), -32768, 32767)
  end
  local openings = te.compute(shapes.with(current.shape, 3, 3 * hidden), function(time, item, row)
    return SHORT:sigmoid(sum_at(time, item, row), SUM_WHOLE_BITS)
  end, { name = "openings" })
  local new_cell = te.compute(cell.shape, function(time, item, unit)
    local candidate = SHORT:tanh(sum_at(time, item, CANDIDATE * hidden + unit), SUM_WHOLE_BITS)
    local kept =
      openings(time, item, FORGET * hidden + unit) * cell(time, item, unit):astype("int32")
    local admitted = openings(time, item, INPUT * hidden + unit) * candidate
    local sum = shifted(kept, 15) + shifted(admitted, 30 - attrs.cell_bits)
    return within(sum, -(attrs.cell_clip or 32768), attrs.cell_clip or 32767):astype("int16")
  end, { name = "cell" })
  local multiplier, shift = fixed_point.factor(tir.const(attrs.out_factor, "float64"))
  local new_state = te.compute(state.shape, function(time, item, unit)
    local shown = SHORT:tanh(new_cell(time, item, unit):astype("int32"), 15 - attrs.cell_bits)
    local steps = rescaled(openings(time, item, OUTPUT * hidden + unit) * shown, multiplier, shift)
    return within(steps + attrs.out_zero_point, -128, 127):astype("int8")
  end, { name = "state" })
  return { new_state, new_cell }
end

-- `inputs` { time, batch, 4 * hidden } is the data's share of each gate's sum, with 12 bits of
-- fraction, to which `factors` take the products of `weight`. The gates are in `nn.lstm`'s order.
operator.define("qnn.lstm", {
  attrs = {
    state_zero_point = 0,
    cell_bits = 11,
    cell_clip = operator.optional,
    out_factor = 2 ^ -23,
    out_zero_point = 0,
  },
  check = function(inputs, weight, factors, state, cell, attrs)
    local has_short_sums = inputs.dtype == "int16" and cell.dtype == "int16"
    if not (has_short_sums and weight.dtype == "int8" and state.dtype == "int8") then
      errors.raise("needs int16 inputs and cell, and an int8 weight and state")
    end
    if attrs.cell_bits < 9 or attrs.cell_bits > 15 then
      errors.raise("the cell must have 9 to 15 bits of fraction, not %d", attrs.cell_bits)
    end
    shapes.expect(state, { false, false }, "the state")
    local batch, hidden = table.unpack(state.shape)
    shapes.expect(cell, state.shape, "the cell")
    shapes.expect(inputs, { false, batch, 4 * hidden }, "the inputs")
    shapes.expect(weight, { 4 * hidden, hidden }, "the weight")
    shapes.expect(factors, { 4 * hidden }, "the factors")
  end,
  compute = function(inputs, weight, factors, state, cell, attrs)
    local ops = composite.tensors
    local layer = {
      columns = ops:transpose(weight, { 1, 0 }),
      multipliers = ops:call("qnn.fixed_point_multiplier", { factors }),
      shifts = ops:call("qnn.fixed_point_shift", { factors }),
    }
    return scan(inputs, { state, cell }, function(current, previous)
      return step(layer, attrs, current, table.unpack(previous))
    end)
  end,
})
