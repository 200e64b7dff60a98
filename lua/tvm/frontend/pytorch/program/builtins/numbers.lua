-- The operators of Python's numbers and booleans.

local lists = require("tvm.runtime.lists")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local shared = require("tvm.frontend.pytorch.program.builtins.shared")
local values = require("tvm.frontend.pytorch.program.values")

local items_of = values.items
local define = shared.define
local known_integer = shared.known_integer
local fold = shared.fold

local function combining(op)
  return function(node, a, b) return scalars.combine(node, op, a, b) end
end

for names, op in pairs({
  ["sub python::sub"] = "subtract",
  ["div python::truediv python::float_truediv"] = "divide",
  ["floordiv python::floordiv"] = "floor_divide",
  ["remainder python::mod"] = "floor_mod",
  ["pow python::pow"] = "power",
  ["lt python::lt"] = "less",
  ["le python::le"] = "less_equal",
  ["gt python::gt"] = "greater",
  ["ge python::ge"] = "greater_equal",
  ["__and__ python::and_"] = "bitwise_and",
  ["__or__ python::or_"] = "bitwise_or",
  __xor__ = "bitwise_xor",
  ["__lshift__ python::lshift"] = "left_shift",
  ["__rshift__ python::rshift"] = "right_shift",
}) do
  define(names, combining(op))
end

for name, op in pairs({ max = "maximum", min = "minimum" }) do
  define(("prim::%s python::sym_%s"):format(name, name), function(node, a, b)
    return fold(node, op, b == nil and items_of(a) or { a, b })
  end)
end

define("sum python::sym_sum", function(node, list) return fold(node, "add", items_of(list), 0) end)

for name, row in pairs({ all = { "bitwise_and", true }, any = { "bitwise_or", false } }) do
  define(name, function(node, list)
    return fold(node, row[1], lists.map(items_of(list), function(item)
      return scalars.convert(node, item, "bool")
    end), row[2])
  end)
end

define("neg python::neg", function(node, a) return scalars.combine(node, "subtract", 0, a) end)
define("python::pos", function(_, a) return a end)
define("python::sym_float", function(node, a) return scalars.convert(node, a, "float64") end)
define("python::sym_int python::trunc", function(node, a)
  return scalars.convert(node, a, "int64")
end)
define("prim::abs python::abs", function(node, a) return scalars.apply(node, "abs", a) end)
define("__not__ python::sym_not python::not_", function(node, a)
  return scalars.apply(node, "logical_not", a, "bool")
end)

for name, op in pairs({ floor = "floor", ceil = "ceil", ["python::round"] = "nearbyint" }) do
  define(name .. (name:find("::") and "" or " python::" .. name), function(node, a)
    if scalars.dtype(a) == "int64" then return a end
    return scalars.convert(node, scalars.apply(node, op, a), "int64")
  end)
end

for name in ("sqrt exp log log10 log1p sin cos tan tanh erf isnan isinf isfinite"):gmatch("%S+") do
  define(name, function(node, a, base)
    local result = scalars.apply(node, name, a, "float64")
    if base == nil then return result end
    return scalars.combine(node, "divide", result, scalars.apply(node, name, base, "float64"))
  end)
end

define("python::_sym_sqrt python::sym_sqrt python::sqrt", shared.by_name["aten::sqrt"])
define("round", function(node, a) return scalars.apply(node, "nearbyint", a, "float64") end)

define("__range_length", function(node, first, stop, step)
  step = known_integer(node, step)
  local span = scalars.combine(node, "subtract", stop, first)
  span = scalars.combine(node, "add", span, step > 0 and step - 1 or step + 1)
  return scalars.combine(node, "maximum", scalars.combine(node, "floor_divide", span, step), 0)
end)

define("__derive_index", function(node, trip, first, step)
  return scalars.combine(node, "add", scalars.combine(node, "multiply", trip, step), first)
end)
