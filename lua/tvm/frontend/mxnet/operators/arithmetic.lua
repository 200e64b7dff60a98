-- MXNet's elementwise operators and reductions.

local dimensions = require("tvm.frontend.common.dimensions")
local pointwise = require("tvm.frontend.common.pointwise")
local registry = require("tvm.frontend.mxnet.registry")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")

local define, with_an_axis = registry.define, dimensions.with_an_axis

for name, op in pointwise.renamed([[
  abs ceil cos cosh erf exp expm1 floor log log10 log1p log2 logical_not negative reciprocal round
  rsqrt sigmoid sign sin sinh sqrt tan tanh trunc fix:trunc ones_like zeros_like arccos:acos
  arccosh:acosh arcsin:asin arcsinh:asinh arctan:atan arctanh:atanh relu:nn.relu
  softsign:nn.softsign
]]) do
  define(name, 1, "", function(node, _, x) return pointwise.numeric(node, op, { x }) end)
end

-- As in Python, a remainder has the sign of the divisor.
for name, op in pointwise.renamed([[
  add plus:add sub:subtract minus:subtract mul:multiply div:divide mod:floor_mod power pow:power
  maximum minimum equal not_equal greater greater_equal lesser:less lesser_equal:less_equal
  logical_and logical_or logical_xor
]]) do
  local is_alias = name == "pow"
  local names = (is_alias and "" or "broadcast_%s _%s "):format(name, name)
  local has_operator = (" add sub mul div pow "):find(" " .. name .. " ")
  if has_operator and not is_alias then names = names .. "elemwise_" .. name end
  local function combine(node, _, a, b) return pointwise.numeric(node, op, { a, b }) end
  define(names, 2, "", combine).broadcasts = 0
  local has_scalar = name ~= "add" and name ~= "sub" and not is_alias
  local is_ordered = (" sub minus div mod power pow "):find(" " .. name .. " ")
  for _, prefix in ipairs({ "", is_ordered and "r" or nil }) do
    local spellings = (has_scalar and "_%s_scalar " or "")
      .. (has_operator and "__%s_scalar__" or "")
    define(spellings:format(prefix .. name, prefix .. name), 1, "scalar=1.0 is_int",
      function(node, given, x)
        return pointwise.numeric(node, op,
          prefix == "" and { x, given.scalar } or { given.scalar, x })
      end)
  end
end

-- The names of releases before 0.9.
for old, name in pointwise.renamed([[
  _Plus:_plus _Minus:_minus _Mul:_mul _Div:_div _PlusScalar:_plus_scalar _MinusScalar:_minus_scalar
  _MulScalar:_mul_scalar _DivScalar:_div_scalar
]]) do
  registry.translations[old] = registry.translations[name]
end

define("_copy identity BlockGrad stop_gradient make_loss MakeLoss", 1,
  "grad_scale valid_thresh normalization", function(_, _, x) return x end)

define("Dropout", 1, "p axes mode=training|", function(_, _, x) return x end)

define("add_n ElementWiseSum", { 1, support.MANY }, "num_args", function(node, _, ...)
  return pointwise.fold(node, "add", { ... })
end)

define("square", 1, "", function(node, _, x) return node:call("multiply", { x, x }) end)

for name, exponent in pairs({ cbrt = 1 / 3, rcbrt = -1 / 3 }) do
  define(name, 1, "", function(node, _, x)
    local ops = node:composer()
    return ops:multiply(ops:call("sign", { x }),
      ops:call("power", { ops:call("abs", { x }), exponent }))
  end)
end

define("clip", 1, "a_min!float a_max!float", function(node, given, x)
  return node:call("clip", { x }, given)
end)

define("hard_sigmoid", 1, "alpha:float beta:float", function(node, given, x)
  return node:call("nn.hard_sigmoid", { x }, given)
end)

define("smooth_l1", 1, "scalar=1.0 is_int", function(node, given, x)
  local ops, steepness = node:composer(), given.scalar ^ 2
  local size = ops:call("abs", { x })
  return ops:call("where", {
    ops:call("less", { size, 1 / steepness }),
    ops:multiply(ops:multiply(x, x), steepness / 2),
    ops:subtract(size, 0.5 / steepness),
  })
end)

define("Cast cast amp_cast", 1, "dtype=float32" .. registry.DTYPES, function(node, given, x)
  return node:cast(x, given.dtype)
end)

define("_contrib_div_sqrt_dim", 1, "", function(node, _, x)
  local ops = node:composer()
  return ops:divide(x, ops:call("sqrt", { ops:full({}, x:dim(-1), x.dtype) }))
end)

-- A condition of one axis chooses whole rows.
define("where", 3, "", function(node, _, condition, a, b)
  local ops = node:composer()
  if #condition.shape == 1 then condition = ops:along(condition, 0, #a.shape) end
  return ops:call("where", { ops:call("not_equal", { condition, 0 }), a, b })
end)

local function reduce(node, op, given, x)
  local axes = given.axis and #given.axis > 0 and given.axis or nil
  if axes and given.exclude then
    local _, is_listed = shapes.positions(axes, #x.shape)
    axes = {}
    for position in ipairs(x.shape) do
      axes[#axes + 1] = not is_listed[position] and position - 1 or nil
    end
  end
  return with_an_axis(node, node:call(op, { x }, { axis = axes, keepdims = given.keepdims }))
end

for name, op in pointwise.renamed("sum sum_axis:sum mean prod max max_axis:max min min_axis:min") do
  define(name, 1, "axis:ints keepdims=false exclude=false", function(node, given, x)
    return reduce(node, op, given, x)
  end)
end

define("norm", 1, "ord=2|1 axis:ints keepdims=false", function(node, given, x)
  if given.ord == 1 then return reduce(node, "sum", given, node:call("abs", { x })) end
  return node:call("sqrt", { reduce(node, "sum", given, node:call("multiply", { x, x })) })
end)

for _, name in ipairs({ "argmax", "argmin" }) do
  define(name, 1, "axis:int keepdims=false", function(node, given, x)
    local places = node:call(name, { given.axis and x or node:reshape(x, { -1 }) },
      { axis = given.axis, keepdims = given.keepdims })
    if given.keepdims and not given.axis then
      places = node:call("expand_dims", { node:reshape(places, {}) },
        { axis = shapes.axes_from(0, #x.shape) })
    end
    return node:cast(with_an_axis(node, places), x.dtype)
  end)
end
