-- Quantising by the data's own range, as dynamic-range layers do on each run.

local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local extremes = te.comm_reducer(function(a, b) return tir.min(a[1], b[1]), tir.max(a[2], b[2]) end,
  function(dtype) return tir.const(0, dtype), tir.const(0, dtype) end,
  { name = "extremes", commutative = true })

-- The least and the greatest of a vector's elements and 0, in one pass.
operator.define("qnn.range", {
  check = function(x)
    dtypes.expect("float", x)
    shapes.expect(x, { false }, "the data")
  end,
  compute = function(x)
    local place = te.reduce_axis({ 0, x:dim(0) }, { name = "k" })
    return te.compute({}, function() return extremes({ x(place), x(place) }, { axis = place }) end,
      { name = "range" })
  end,
})

local function unless_empty(ops, span, value, otherwise)
  return ops:call("where", { ops:call("equal", { span, 0 }), otherwise, value })
end

local function nearest_code(ops, steps)
  return ops:call("qnn.round", { steps, ops:full({}, 0, "int8") }, { rounding = "away" })
end

local function symmetric(ops, x, over)
  local span = ops:call("max", { ops:call("abs", { x }) }, over)
  local steps = ops:multiply(x, unless_empty(ops, span, ops:divide(127, span), 0))
  return nearest_code(ops, steps), ops:divide(span, 127), ops:full(span.shape, 0, "int8")
end

local function asymmetric(ops, x, over)
  local least = ops:call("minimum", { ops:call("min", { x }, over), 0 })
  local most = ops:call("maximum", { ops:call("max", { x }, over), 0 })
  local low, span = ops:cast(least, "float64"), ops:cast(ops:subtract(most, least), "float64")
  local exact_scale = unless_empty(ops, span, ops:divide(span, 255), 1)
  local zero_point = nearest_code(ops, ops:subtract(-128, ops:divide(low, exact_scale)))
  local scale = ops:cast(exact_scale, x.dtype)
  local steps = ops:call("qnn.unfused_multiply", { x, ops:divide(1, scale) })
  return nearest_code(ops, ops:add(steps, ops:cast(zero_point, x.dtype))), scale, zero_point
end

-- Gives the codes, and a scale and a zero point for each place on the axes other than `axis`.
composite.define("qnn.quantize_by_range", {
  attrs = { axis = operator.optional, symmetric = false },
  check = function(x) dtypes.expect("float", x) end,
  expand = function(ops, x, attrs)
    return (attrs.symmetric and symmetric or asymmetric)(ops, x,
      { axis = attrs.axis, keepdims = true })
  end,
})
