-- Normalisations by groups, by a norm, and by neighbours.

local Window = require("tvm.topi.nn.window")
local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local pad = require("tvm.topi.nn.pad")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local function expect_float(x) dtypes.expect("float", x) end

local function widened(ops, x) return ops:cast(x, dtypes.working(x.dtype)) end

-- Gamma and beta have an entry for each channel.
composite.define("nn.group_norm", {
  attrs = { num_groups = operator.required, axis = 1, epsilon = 1e-5 },
  expand = function(ops, x, gamma, beta, attrs)
    local shape, groups = x.shape, attrs.num_groups
    local position = shapes.position(attrs.axis, #shape)
    if position == 1 then errors.raise("axis 0 is the batch") end
    local members = shapes.divide(shape[position], groups, "number of channels")
    local before = shapes.product(shapes.slice(shape, 2, position - 1))
    local after = shapes.product(shapes.slice(shape, position + 1))
    local function grouped(vector) return ops:reshape(vector, { groups, members, 1 }) end
    local data = ops:reshape(x, { shape[1], before, groups, members, after })
    return ops:reshape(ops:call("nn.layer_norm", { data, grouped(gamma), grouped(beta) },
      { axis = { 1, 3, 4 }, epsilon = attrs.epsilon }), shape)
  end,
})

-- x / sqrt(mean(x * x) + epsilon) * gamma, in gamma's dtype.
composite.define("nn.rms_norm", {
  attrs = { axis = -1, epsilon = 1e-5 },
  check = expect_float,
  expand = function(ops, x, gamma, attrs)
    local wide = widened(ops, x)
    local power =
      ops:call("mean", { ops:multiply(wide, wide) }, { axis = attrs.axis, keepdims = true })
    local unit = ops:multiply(wide, ops:call("rsqrt", { ops:add(power, attrs.epsilon) }))
    return ops:multiply(ops:cast(unit, gamma.dtype), gamma)
  end,
})

---The sum of magnitudes, for `p` = 1, or of squares.
local function power_sum(ops, x, p, axis)
  if p ~= 1 and p ~= 2 then errors.raise("p must be 1 or 2, not %s", p) end
  local terms = p == 1 and ops:call("abs", { x }) or ops:multiply(x, x)
  return ops:call("sum", { terms }, { axis = axis, keepdims = true })
end

-- Zeros stay zeros.
composite.define("nn.lp_normalize", {
  attrs = { axis = -1, p = 2 },
  check = expect_float,
  expand = function(ops, x, attrs)
    local wide = widened(ops, x)
    local norm = power_sum(ops, wide, attrs.p, attrs.axis)
    if attrs.p == 2 then norm = ops:call("sqrt", { norm }) end
    local divisor = ops:call("where", { ops:call("equal", { norm, 0 }), 1, norm })
    return ops:cast(ops:divide(wide, divisor), x.dtype)
  end,
})

-- x / sqrt(max(sum(x * x), eps))
composite.define("nn.l2_normalize", {
  attrs = { axis = operator.optional, eps = 1e-12 },
  check = expect_float,
  expand = function(ops, x, attrs)
    local wide = widened(ops, x)
    local total = ops:call("maximum", { power_sum(ops, wide, 2, attrs.axis), attrs.eps })
    return ops:cast(ops:divide(wide, ops:call("sqrt", { total })), x.dtype)
  end,
})

-- x / (bias + alpha * the mean square of `size` neighbours) ^ beta
operator.define("nn.lrn", {
  attrs = { size = 5, axis = 1, bias = 2.0, alpha = 1e-5, beta = 0.75 },
  check = function(x, attrs)
    expect_float(x)
    if attrs.size < 1 then errors.raise("size must be at least 1") end
    Window.expect_paddable({ attrs.size })
  end,
  compute = function(x, attrs)
    local position, none = shapes.position(attrs.axis, #x.shape), {}
    for axis in ipairs(x.shape) do none[axis] = 0 end
    local padded = pad.constant(x, shapes.with(none, position, (attrs.size - 1) // 2),
      shapes.with(none, position, attrs.size // 2), tir.const(0, x.dtype))
    local tap = te.reduce_axis({ 0, attrs.size }, { name = "tap" })
    return shapes.compute("lrn", x.shape, function(index)
      local neighbour = shapes.with(index, position, index[position] + tap)
      local value = dtypes.widen(shapes.read(padded, neighbour))
      local energy = attrs.bias + te.sum(value * value, { axis = tap }) * (attrs.alpha / attrs.size)
      return (dtypes.widen(shapes.read(x, index)) / tir.power(energy, attrs.beta)):astype(x.dtype)
    end)
  end,
})
