-- The recurrence of TFLite's integer LSTM. Its gates are in `nn.lstm`'s order.
--
-- The list holds `inputs` { time, batch, 4 * units }, the data's share of each gate's sum; the int8
-- state and the int16 cell; and then these, of which all but the first need their attribute:
--
--   recurrence   an int8 weight, and the factors that take its products to the scale of a sum
--   peepholes    int16 weights, and their factors
--   norms        int16 gains, their factors, int32 biases, and the least variances
--   projection   an int8 weight, its factors and an int32 bias
--
-- Each has a row for each unit of each gate; the projection has one for each unit of the state.

local composite = require("tvm.topi.composite")
local errors = require("tvm.runtime.errors")
local fixed_point = require("tvm.topi.qnn.fixed_point")
local operator = require("tvm.topi.operator")
local scan = require("tvm.topi.nn.scan")
local shapes = require("tvm.topi.shapes")
local step = require("tvm.topi.qnn.lstm_cell")

local PARTS = {
  { name = "recurrence", "int8", "float64" },
  { name = "peepholes", "int16", "float64" },
  { name = "norms", "int16", "float64", "int32", "int32" },
  { name = "projection", "int8", "float64", "int32" },
}

local function expect(x, dtype, shape, what)
  if not x then errors.raise("%s is missing", what) end
  if x.dtype ~= dtype then errors.raise("%s must be %s, not %s", what, dtype, x.dtype) end
  shapes.expect(x, shape, what)
end

---@return table<string, tvm.TeTensor[]> parts By name, once they are checked.
local function parts_of(list, attrs)
  local width, units, parts, position = list[2].shape[2], list[3].shape[2], {}, 4
  local matrices = { recurrence = { 4 * units, width }, projection = { width, units } }
  for number, part in ipairs(PARTS) do
    if number == 1 or attrs[part.name] then
      local matrix = matrices[part.name]
      parts[part.name] = shapes.slice(list, position, position + #part - 1)
      for own, dtype in ipairs(part) do
        local shape = own == 1 and matrix or { matrix and matrix[1] or 4 * units }
        expect(list[position], dtype, shape, ("input %d of the %s"):format(own, part.name))
        position = position + 1
      end
    end
  end
  if list[position] then errors.raise("takes %d inputs, not %d", position - 1, #list) end
  return parts
end

local function prepared(weight, factors, bias, least)
  local ops = composite.tensors
  local multipliers = ops:call("qnn.fixed_point_multiplier", { factors })
  local shifts = ops:call("qnn.fixed_point_shift", { factors })
  return {
    weight = weight,
    columns = #weight.shape == 2 and ops:transpose(weight, { 1, 0 }) or nil,
    rescale = function(x, row)
      return fixed_point.multiply(x, multipliers(row), shifts(row), "twice")
    end,
    bias = bias,
    least = least,
  }
end

operator.define("qnn.lstm", {
  attrs = {
    state_zero_point = 0,
    cell_bits = 11,
    cell_clip = operator.optional,
    out_factor = 2 ^ -23,
    out_zero_point = 0,
    coupled = false,
    peepholes = false,
    norms = false,
    projection = false,
    clip = operator.optional,
  },
  variadic = true,
  check = function(list, attrs)
    local inputs, state, cell = table.unpack(list)
    if attrs.cell_bits < 9 or attrs.cell_bits > 15 then
      errors.raise("the cell must have 9 to 15 bits of fraction, not %d", attrs.cell_bits)
    end
    expect(cell, "int16", { false, false }, "the cell")
    local batch, units = table.unpack(cell.shape)
    expect(state, "int8", { batch, not attrs.projection and units }, "the state")
    expect(inputs, "int16", { false, batch, 4 * units }, "the inputs")
  end,
  compute = function(list, attrs)
    local layer = { attrs = attrs }
    for name, part in pairs(parts_of(list, attrs)) do layer[name] = prepared(table.unpack(part)) end
    return scan(list[1], { list[2], list[3] }, function(current, previous)
      return step(layer, current, table.unpack(previous))
    end)
  end,
})
