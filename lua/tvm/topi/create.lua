-- Operators that make a tensor from their attributes alone.

local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local function scalar(value, dtype)
  return tir.is_expr(value) and value:astype(dtype) or tir.const(value, dtype)
end

operator.define("full", {
  attrs = { shape = operator.required, dtype = "float32", value = operator.required },
  compute = function(attrs)
    return shapes.compute("full", shapes.dims(attrs.shape, "shape"), function()
      return scalar(attrs.value, attrs.dtype)
    end)
  end,
})

for name, value in pairs({ zeros = 0, ones = 1 }) do
  operator.define(name, {
    attrs = { shape = operator.required, dtype = "float32" },
    compute = function(attrs)
      local settings = { shape = attrs.shape, dtype = attrs.dtype, value = value }
      return (operator.apply("full", {}, settings))
    end,
  })
end

-- Ones on diagonal `k`, which is above the main one if it is positive.
operator.define("eye", {
  attrs = { shape = operator.required, dtype = "float32", k = 0 },
  compute = function(attrs)
    local shape = shapes.dims(attrs.shape, "shape")
    if #shape ~= 2 then errors.raise("needs the shape of a matrix, not %s", shapes.text(shape)) end
    return shapes.compute("eye", shape, function(index)
      return (index[2] - index[1]):eq(attrs.k):astype(attrs.dtype)
    end)
  end,
})

local function is_real(value)
  return math.type(value) == "float" or (tir.is_expr(value) and dtypes.is_float(value.dtype))
end

local function arange_length(start, stop, step)
  if type(step) ~= "number" or step == 0 then errors.raise("step must be a number other than 0") end
  local span = stop - start
  if is_real(span) or is_real(step) then
    if type(span) == "number" then return math.max(math.ceil(span / step), 0) end
    local steps = tir.ceil(span:astype("float64") / step):astype("int64")
    return arith.simplify(tir.max(steps, 0))
  end
  local stride = math.abs(step)
  local distance = tir.convert(step > 0 and span or -span):astype("int64")
  return arith.simplify(tir.max(shapes.divide_up(distance, stride), 0))
end

operator.define("arange", {
  attrs = {
    start = operator.attribute({ default = 0 }),
    stop = operator.required,
    step = operator.attribute({ default = 1 }),
    dtype = "float32",
  },
  compute = function(attrs)
    local length = arange_length(attrs.start, attrs.stop, attrs.step)
    local working = dtypes.counting(attrs.dtype)
    return shapes.compute("arange", { length }, function(index)
      local offset = index[1]:astype(working) * scalar(attrs.step, working)
      return (scalar(attrs.start, working) + offset):astype(attrs.dtype)
    end)
  end,
})
