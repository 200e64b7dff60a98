-- Gradients of layers that are worth a formula of their own. All take channels-last tensors.

local Window = require("tvm.topi.nn.window")
local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local function window_attrs(attrs)
  attrs.strides, attrs.padding, attrs.dilation = 1, 0, 1
  return attrs
end

local function window_of(data, taps, attrs)
  return Window.new(data, Window.per_axis(taps, #data.shape - 2, "the window"), {
    strides = attrs.strides,
    padding = attrs.padding,
    dilation = attrs.dilation,
    ceil_mode = attrs.ceil_mode,
    layout = "channels_last",
  })
end

-- Gives { parts, taps..., in / groups, out }, so that vectors run along the gradient's channels.
-- Each part sums over its share of the batch, which makes it a task that stays in cache.
operator.define("nn.conv_weight_grad", {
  attrs = window_attrs({ taps = operator.required, groups = 1, parts = 1 }),
  check = function(gradient, data) dtypes.expect("float", gradient, data) end,
  compute = function(gradient, data, attrs)
    local window, outputs = window_of(data, attrs.taps, attrs), gradient:dim(-1)
    shapes.expect(gradient, window:shape(data:dim(0), outputs), "the gradient")
    local padded = window:pad(data, tir.const(0, data.dtype))
    local members = shapes.divide(data:dim(-1), attrs.groups, "number of channels")
    local per_group = shapes.divide(outputs, attrs.groups, "number of output channels")
    local share = shapes.divide(data:dim(0), attrs.parts, "batch")
    local item = te.reduce_axis({ 0, share }, { name = "item" })
    local place = window:map(function(axis) return te.reduce_axis({ 0, axis.count }) end)
    local taps = window:map(function(axis) return axis.taps end)
    local shape = shapes.join({ attrs.parts }, taps, { members, outputs })
    return shapes.compute("conv_weight_grad", shape, function(index)
      local batch, member, channel = index[1] * share + item, index[#index - 1], index[#index]
      local source = arith.simplify(channel // per_group * members + member)
      local seen = window:place(place, shapes.slice(index, 2, #index - 2))
      return dtypes.sum_of_products(shapes.read(padded, shapes.join({ batch }, seen, { source })),
        shapes.read(gradient, shapes.join({ batch }, place, { channel })),
        shapes.join({ item }, place))
    end)
  end,
})

local function pool_attrs()
  return window_attrs({ pool_size = operator.required, ceil_mode = false })
end

---Reduces each window of the data, with a term made of a tap's element and its number.
local function over_taps(name, data, window, filler, reduce, term)
  local padded, taps = window:pad(data, tir.const(filler, data.dtype)), window:reduce_axes()
  local number = shapes.ravel(taps, window:map(function(axis) return axis.taps end))
  return shapes.compute(name, window:shape(data:dim(0), data:dim(-1)), function(index)
    local place = window:place(shapes.slice(index, 2, #index - 1), taps)
    local element = shapes.read(padded, shapes.join({ index[1] }, place, { index[#index] }))
    return reduce(term(element, tir.convert(number, "int32"), index), { axis = taps })
  end)
end

-- For each of a max pool's results, the number of the first tap that has it.
operator.define("nn.max_pool_taps", {
  attrs = pool_attrs(),
  check = function(data, peaks) dtypes.expect("float", data, peaks) end,
  compute = function(data, peaks, attrs)
    local window = window_of(data, attrs.pool_size, attrs)
    return over_taps("max_pool_taps", data, window, -math.huge, te.min, function(value, tap, index)
      local attains = dtypes.attains(value, shapes.read(peaks, index))
      return tir.if_then_else(attains, tap, tir.max_value("int32"))
    end)
  end,
})

-- From each window, the tap whose number is given.
operator.define("nn.pick_taps", {
  attrs = pool_attrs(),
  check = function(_, taps) dtypes.expect("integer", taps) end,
  compute = function(data, taps, attrs)
    local window = window_of(data, attrs.pool_size, attrs)
    return over_taps("pick_taps", data, window, 0, te.sum, function(value, tap, index)
      return tir.if_then_else(shapes.read(taps, index):astype("int32"):eq(tap), value, 0)
    end)
  end,
})
