-- Operators that send values back from windows to the places that the windows cover.

local Window = require("tvm.topi.nn.window")
local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

---For each place of `shape`, the sum of `term(index, window's place, taps)` over its windows.
local function gather(name, shape, window, dtype, term)
  local taps = window:reduce_axes()
  return shapes.compute(name, shape, function(index)
    local _, _, place = layout.split(window.layout, index)
    local covers = tir.const(true)
    local output = window:map(function(axis, number)
      local start = place[number] + axis.before - taps[number] * axis.dilation
      local step = start // axis.stride
      covers = tir.all(covers, tir.eq(start % axis.stride, 0), step:ge(0), step:lt(axis.count))
      return step
    end)
    local value = dtypes.widen(term(index, output, taps))
    return te.sum(value, { axis = taps, where = covers }):astype(dtype)
  end)
end

-- { batch, channels * taps, windows } gives { batch, channels, size... }.
operator.define("nn.col2im", {
  attrs = {
    size = operator.required,
    block_size = operator.required,
    strides = 1,
    padding = 0,
    dilation = 1,
  },
  check = function(columns) dtypes.expect("numeric", columns) end,
  compute = function(columns, attrs)
    shapes.expect(columns, { false, false, false }, "the data")
    local size = shapes.dims(attrs.size, "size")
    local block = Window.per_axis(attrs.block_size, #size, "block_size")
    local area = shapes.product(block)
    local channels = shapes.divide(columns.shape[2], area, "number of rows")
    local shape = shapes.join({ columns.shape[1], channels }, size)
    local window = Window.new({ shape = shape }, block, attrs)
    local counts = window:map(function(axis) return axis.count end)
    shapes.unify(columns.shape[3], shapes.product(counts), "the number of windows")
    return gather("col2im", shape, window, columns.dtype, function(index, output, taps)
      local row = index[2] * area + shapes.ravel(taps, block)
      return columns(index[1], row, shapes.ravel(output, counts))
    end)
  end,
})

---`share(data, window, attrs)` gives the function that makes what a place gets of a gradient.
local function define_gradient(pool, share)
  operator.define(pool .. "_grad", {
    attrs = operator.get(pool).attrs,
    inputs_in_layout = 2,
    check = function(gradient, data) dtypes.expect("float", gradient, data) end,
    compute = function(gradient, data, attrs)
      local window = Window.new(data, Window.per_axis(attrs.pool_size, 2, "pool_size"), attrs)
      shapes.expect(gradient, window:shape(layout.split(attrs.layout, data.shape)), "the gradient")
      local part = share(data, window, attrs)
      return gather("pool_grad", data.shape, window, data.dtype, function(index, output)
        local batch, channel = layout.split(attrs.layout, index)
        local source = layout.join(attrs.layout, batch, channel, output)
        return part(dtypes.widen(shapes.read(gradient, source)), index, source)
      end)
    end,
  })
end

-- The first maximum of a window gets all of its gradient.
define_gradient("nn.max_pool2d", function(data, _, attrs)
  local winners = composite.tensors:call("nn.max_pool2d_indices", { data }, attrs)
  local function channels_first(list)
    return layout.join("channels_first", layout.split(attrs.layout, list))
  end
  return function(value, index, source)
    local offset = shapes.ravel(channels_first(index), channels_first(data.shape))
    return tir.if_then_else(shapes.read(winners, source):eq(offset), value, 0)
  end
end)

define_gradient("nn.avg_pool2d", function(_, window, attrs)
  return function(value, _, source)
    local _, _, output = layout.split(attrs.layout, source)
    return dtypes.average(value, window:counted_taps(output, attrs.count_include_pad))
  end
end)

local UNPOOL = [=[
  function(values, offsets, result)
    for i in range(#values) do result[offsets[i]] = values[i] end
  end
]=]

-- Each value goes to its row-major offset in zeros of `shape`. The last of equal offsets wins.
operator.define("nn.max_unpool", {
  attrs = { shape = operator.required },
  check = function(values, offsets)
    dtypes.expect("integer", offsets)
    shapes.expect(offsets, values.shape, "the indices")
  end,
  compute = function(values, offsets, attrs)
    local ops, shape = composite.tensors, shapes.dims(attrs.shape, "shape")
    local flat = { shapes.product(values.shape) }
    local inputs = { ops:reshape(values, flat), ops:reshape(offsets, flat) }
    local settings = { name = "max_unpool", dtype = values.dtype }
    return ops:reshape(te.kernel({ shapes.product(shape) }, inputs, UNPOOL, settings), shape)
  end,
})
