-- PyTorch's reductions, norms of vectors, and running totals.

local define = require("tvm.frontend.pytorch.program.signatures").define
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local shapes = require("tvm.topi.shapes")

---No axes mean all of them.
local function reduce(node, op, x, axes, keeps)
  if #x.shape == 0 or axes and #axes == 0 then axes = nil end
  return node:apply(op, x, { axis = axes, keepdims = keeps or false })
end

local function as_total(node, x, dtype)
  return node:cast(x, dtype or dtypes.is_float(x.dtype) and x.dtype or "int64")
end

local OVER_AXES = "self, int[] dim=None, keepdim=False"

for _, name in ipairs({ "sum", "prod", "mean" }) do
  define(name, OVER_AXES .. ", *, dtype=None", function(node, x, axes, keeps, dtype)
    return reduce(node, name, as_total(node, x, dtype), axes, keeps)
  end, { quantized = name == "mean" and "same" or nil })
end

for _, name in ipairs({ "all", "any" }) do
  define(name, OVER_AXES, function(node, x, axes, keeps)
    local result = axes and #axes == 0 and node:cast(x, "bool")
      or reduce(node, name, node:cast(x, "bool"), axes, keeps)
    return x.dtype == "uint8" and node:cast(result, "uint8") or result
  end)
end

define("logsumexp", OVER_AXES, function(node, x, ...)
  return reduce(node, "logsumexp", node:real(x), ...)
end)

define("count_nonzero", "self, int[] dim=None", function(node, x, axes)
  return reduce(node, "sum", node:cast(node:cast(x, "bool"), "int64"), axes)
end)

for name, of_booleans in pairs({ max = "any", min = "all" }) do
  local function extreme(node, x, ...)
    return reduce(node, x.dtype == "bool" and of_booleans or name, x, ...)
  end
  local function place(node, x, axis, keeps)
    if x.dtype == "bool" then x = node:cast(x, "uint8") end
    if axis and #x.shape > 0 then
      return node:apply("arg" .. name, x, { axis = axis, keepdims = keeps })
    end
    local found = node:apply("arg" .. name, node:reshape(x, { shapes.product(x.shape) }))
    return keeps and node:reshape(found, lists.map(x.shape, function() return 1 end)) or found
  end
  define("a" .. name, OVER_AXES, extreme)
  define("arg" .. name, "self, int dim=None, keepdim=False", place)
  define(name, "self", extreme)
  define(name, "self, int dim, keepdim=False", function(node, x, axis, keeps)
    return extreme(node, x, { axis }, keeps), place(node, x, axis, keeps)
  end)
end

local function variance(node, x, axes, correction, keeps)
  local biased = reduce(node, "variance", x, axes, keeps)
  if correction == 0 then return biased end
  local extents = axes and #axes > 0 and lists.map(axes, function(axis) return x:dim(axis) end)
  local count = node:value(shapes.product(extents or x.shape), dtypes.working(x.dtype))
  local freedom = node:apply("maximum", node:apply("subtract", count, correction), 0)
  return node:apply("multiply", biased, node:cast(node:apply("divide", count, freedom), x.dtype))
end

for name, row in pairs({
  var = {},
  std = { is_root = true },
  var_mean = { has_mean = true },
  std_mean = { is_root = true, has_mean = true },
}) do
  local function translate(node, x, axes, correction, keeps)
    local spread = variance(node, x, axes, correction or 1, keeps)
    if row.is_root then spread = node:apply("sqrt", spread) end
    if row.has_mean then return spread, reduce(node, "mean", x, axes, keeps) end
    return spread
  end
  local function by_bias(node, x, axes, is_unbiased, keeps)
    return translate(node, x, axes, is_unbiased and 1 or 0, keeps)
  end
  define(name, "self, unbiased=True", function(node, x, is_unbiased)
    return by_bias(node, x, nil, is_unbiased)
  end)
  define(name, "self, int[]? dim, unbiased=True, keepdim=False", by_bias)
  define(name, "self, int[] dim=None, *, float correction=None, keepdim=False", translate)
end

local function vector_norm(node, x, order, axes, keeps, dtype)
  x, order = node:cast(x, dtype or x.dtype), order or 2
  local function total(terms) return reduce(node, "sum", terms, axes, keeps) end
  if order == 2 then return node:apply("sqrt", total(node:apply("multiply", x, x))) end
  if order == 0 then return total(node:cast(node:apply("not_equal", x, 0), x.dtype)) end
  local sizes = node:apply("abs", x)
  if math.abs(order) == math.huge then
    return reduce(node, order > 0 and "max" or "min", sizes, axes, keeps)
  end
  if order == 1 then return total(sizes) end
  return node:apply("power", total(node:apply("power", sizes, order)), 1 / order)
end

local NORM = ", int[] dim=None, keepdim=False, *, dtype=None"

define("norm", "self, float p=None" .. NORM, vector_norm)
define("linalg_vector_norm", "self, ord=2.0" .. NORM, vector_norm)
define("frobenius_norm", OVER_AXES, function(node, x, ...) return vector_norm(node, x, 2, ...) end)

define("linalg_norm", "self, any ord=None" .. NORM, function(node, x, order, axes, ...)
  local is_vector = #(axes or x.shape) == 1 and type(order) == "number"
  if order and order ~= "fro" and not is_vector then
    errors.raise("of the norms of matrices, only Frobenius's is supported")
  end
  return vector_norm(node, x, is_vector and order or 2, axes, ...)
end)

define("cosine_similarity", "x1, x2, dim=1, eps=1e-8", function(node, a, b, axis, least)
  local shape = node:common_shape(a.shape, b.shape)
  local function unit(x)
    x = node:broadcast(x, shape)
    return node:apply("divide", x,
      node:apply("maximum", vector_norm(node, x, 2, { axis }, true), least))
  end
  return reduce(node, "sum", node:apply("multiply", unit(a), unit(b)), { axis })
end)

local function distances(node, a, b, order)
  local differences = node:apply("subtract", node:apply("expand_dims", a, { axis = -2 }),
    node:apply("expand_dims", b, { axis = -3 }))
  return vector_norm(node, differences, order, { -1 })
end

-- `compute_mode` only chooses between formulas.
define("cdist _cdist_forward", "x1, x2, p=2.0, int compute_mode=None", distances)

for _, name in ipairs({ "cumsum", "cumprod", "logcumsumexp" }) do
  define(name, "self, int dim, *, dtype=None", function(node, x, axis, dtype)
    return node:apply(name, as_total(node, x, dtype), { axis = axis })
  end)
end

define("diff", "self, n=1, dim=-1, prepend=None, append=None",
  function(node, x, times, axis, before, after)
    local ops = node:composer()
    if before then x = ops:join({ before, x }, axis) end
    if after then x = ops:join({ x, after }, axis) end
    for _ = 1, times do
      node.run:count_operator()
      x = node:apply(x.dtype == "bool" and "logical_xor" or "subtract",
        ops:slice(x, axis, 1, math.maxinteger), ops:slice(x, axis, 0, -1))
    end
    return x
  end)
