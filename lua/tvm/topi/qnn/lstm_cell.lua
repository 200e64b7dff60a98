-- One step of TFLite's integer LSTM: int8 states and weights, and int16 gates and cells.
-- Its tensors are { time, batch, units }, and a row is a unit of one of the four gates.

local fixed_maths = require("tvm.topi.qnn.fixed_maths")
local fixed_point = require("tvm.topi.qnn.fixed_point")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local SHORT, shifted = fixed_maths.SHORT, fixed_point.shift_rounding
local INPUT, OUTPUT, FORGET, CANDIDATE = 0, 1, 2, 3
local SUM_WHOLE_BITS = 3
---The bits of fraction in a normalised sum.
local NORM_BITS = 10

---@alias tvm.Rescaler fun(x: tvm.Expr, row: tvm.Dim): tvm.Expr
---@alias tvm.UnitReader fun(time: tvm.Dim, item: tvm.Dim, unit: tvm.Dim): tvm.Expr

---@class tvm.IntegerLstm
---@field attrs table
---@field recurrence { columns: tvm.TeTensor, rescale: tvm.Rescaler }
---@field peepholes? { weight: tvm.TeTensor, rescale: tvm.Rescaler }
---@field norms? { weight: tvm.TeTensor, rescale: tvm.Rescaler, bias: tvm.TeTensor, least: any }
---@field projection? { columns: tvm.TeTensor, rescale: tvm.Rescaler, bias: tvm.TeTensor }

local function within(x, low, high) return tir.max(tir.min(x, high), low) end
local function short(x) return within(x, -32768, 32767) end

local function rescaled(x, multiplier, shift)
  return fixed_point.multiply(x, multiplier, shift, "twice")
end

local function products_of(codes, zero_point, columns)
  local k = te.reduce_axis({ 0, codes.shape[3] }, { name = "k" })
  return te.compute(shapes.with(codes.shape, 3, columns.shape[2]), function(time, item, row)
    local steps = codes(time, item, k):astype("int32") - zero_point
    return te.sum(steps * columns(k, row):astype("int32"), { axis = k })
  end, { name = "products" })
end

---@param sums tvm.TeTensor Of the gate whose rows start at `first`.
---@return tvm.UnitReader
local function normalized(norms, first, sums)
  local count = sums.shape[3]
  local function total_of(term)
    local k = te.reduce_axis({ 0, count }, { name = "k" })
    return te.compute(shapes.slice(sums.shape, 1, 2), function(time, item)
      return te.sum(term(sums(time, item, k):astype("int64")), { axis = k })
    end, { name = "total" })
  end
  local total = total_of(function(x) return x end)
  local squares = total_of(function(x) return x * x end)
  return function(time, item, unit)
    local row, one = first + unit, 1 << NORM_BITS
    local mean = tir.truncdiv(total(time, item) * one, count)
    local spread = squares(time, item) * (one * one // count) - mean * mean
    local variance = (spread >> 2 * NORM_BITS):astype("int32")
    local steps = rescaled(sums(time, item, unit) * one - mean:astype("int32"),
      fixed_maths.inverse_root(tir.if_then_else(variance:lt(1), norms.least(row), variance)))
    local weighted = steps * norms.weight(row):astype("int32") + norms.bias(row)
    return short(norms.rescale(shifted(weighted, NORM_BITS), row))
  end
end

---A gate's sums, with what its peepholes see of `cell`, and then normalised.
---@param plain tvm.UnitReader By row.
---@return tvm.UnitReader
local function gate_sums(layer, plain, gate, cell)
  local first, peepholes = gate * cell.shape[3], gate ~= CANDIDATE and layer.peepholes
  local function sum_at(time, item, unit)
    local sum = plain(time, item, first + unit)
    if not peepholes then return sum end
    local seen = peepholes.weight(first + unit):astype("int32")
      * cell(time, item, unit):astype("int32")
    return short(sum + peepholes.rescale(seen, first + unit))
  end
  if not layer.norms then return sum_at end
  return normalized(layer.norms, first, te.compute(cell.shape, sum_at, { name = "sums" }))
end

---Plain gates share one stage, which fills more of each vector.
---@return fun(gate: integer, cell: tvm.TeTensor): tvm.UnitReader
local function openings_of(layer, plain, shape)
  local function stage(sum_at, units)
    return te.compute(shapes.with(shape, 3, units), function(time, item, unit)
      return SHORT:sigmoid(sum_at(time, item, unit), SUM_WHOLE_BITS)
    end, { name = "openings" })
  end
  local shared = not (layer.peepholes or layer.norms) and stage(plain, 3 * shape[3])
  return function(gate, cell)
    local openings = shared or stage(gate_sums(layer, plain, gate, cell), shape[3])
    local first = shared and gate * shape[3] or 0
    return function(time, item, unit) return openings(time, item, first + unit) end
  end
end

local function next_cell(attrs, cell, keep, admit, candidate_sum)
  return te.compute(cell.shape, function(time, item, unit)
    local candidate = SHORT:tanh(candidate_sum(time, item, unit), SUM_WHOLE_BITS)
    local share = attrs.coupled and SHORT.most - keep(time, item, unit) or admit(time, item, unit)
    local kept = keep(time, item, unit) * cell(time, item, unit):astype("int32")
    local sum = shifted(kept, 15) + shifted(share * candidate, 30 - attrs.cell_bits)
    return within(sum, -(attrs.cell_clip or 32768), attrs.cell_clip or 32767):astype("int16")
  end, { name = "cell" })
end

local function output_of(attrs, cell, opening)
  local multiplier, shift = fixed_point.factor(tir.const(attrs.out_factor, "float64"))
  return te.compute(cell.shape, function(time, item, unit)
    local shown = SHORT:tanh(cell(time, item, unit):astype("int32"), 15 - attrs.cell_bits)
    local steps = rescaled(opening(time, item, unit) * shown, multiplier, shift)
    return within(steps + attrs.out_zero_point, -128, 127):astype("int8")
  end, { name = "state" })
end

local function projected(projection, attrs, output)
  local products, limit = products_of(output, attrs.out_zero_point, projection.columns), attrs.clip
  return te.compute(products.shape, function(time, item, unit)
    local steps = projection.rescale(products(time, item, unit) + projection.bias(unit), unit)
    return within(steps + attrs.state_zero_point, -(limit or 128), limit or 127):astype("int8")
  end, { name = "projected" })
end

---@param layer tvm.IntegerLstm
---@param current tvm.TeTensor The data's share of each row's sum.
---@param state tvm.TeTensor
---@param cell tvm.TeTensor
---@return tvm.TeTensor[] states The new state and cell.
return function(layer, current, state, cell)
  local attrs, recurrence = layer.attrs, layer.recurrence
  local products = products_of(state, attrs.state_zero_point, recurrence.columns)
  local function plain(time, item, row)
    local recurred = recurrence.rescale(products(time, item, row), row)
    return short(recurred + current(time, item, row):astype("int32"))
  end
  local opening = openings_of(layer, plain, cell.shape)
  local new_cell = next_cell(attrs, cell, opening(FORGET, cell), opening(INPUT, cell),
    gate_sums(layer, plain, CANDIDATE, cell))
  local output = output_of(attrs, new_cell, opening(OUTPUT, new_cell))
  return { layer.projection and projected(layer.projection, attrs, output) or output, new_cell }
end
