-- Pools whose windows follow from the size of the result. Of `count` outputs on an axis, number i
-- covers the places from floor(i * size / count) up to ceil((i + 1) * size / count).

local Window = require("tvm.topi.nn.window")
local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local function longest_window(size, count)
  if arith.equal(size % count, 0) then return arith.simplify(size // count) end
  return arith.simplify((size + 2 * count - 2) // count)
end

local function pool(data, counts, name, reduce)
  local batch, channels, sizes = layout.split(name, data.shape)
  return shapes.compute("adaptive_pool", layout.join(name, batch, channels, counts), function(index)
    local item, channel, output = layout.split(name, index)
    local taps, place, lengths, inside = {}, {}, {}, tir.const(true)
    for number, size in ipairs(sizes) do
      local count = counts[number]
      local first = output[number] * size // count
      lengths[number] = shapes.divide_up((output[number] + 1) * size, count) - first
      taps[number] = te.reduce_axis({ 0, longest_window(size, count) }, { name = "tap" })
      place[number] = tir.min(first + taps[number], size - 1)
      inside = tir.all(inside, taps[number]:lt(lengths[number]))
    end
    local value = dtypes.widen(shapes.read(data, layout.join(name, item, channel, place)))
    local area = shapes.product(lengths)
    return reduce(value, { axis = taps, where = inside }, area):astype(data.dtype)
  end)
end

local function average(value, window, area) return dtypes.average(te.sum(value, window), area) end

for kind, row in pairs({ max = { "numeric", te.max }, avg = { "float", average } }) do
  for count = 1, 3 do
    operator.define(("nn.adaptive_%s_pool%dd"):format(kind, count), {
      attrs = { output_size = operator.required, layout = layout.attribute },
      check = function(data)
        dtypes.expect(row[1], data)
        layout.expect_spatial(data, count)
      end,
      compute = function(data, attrs)
        local counts = Window.per_axis(attrs.output_size, count, "output_size")
        return pool(data, counts, attrs.layout, row[2])
      end,
    })
  end
end
