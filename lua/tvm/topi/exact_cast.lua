-- A conversion of one number to an integer dtype, which fails the run rather than change the value.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

local TEXT = [[
  function(x, whole, out)
    assert(whole:get() == x:get(), "a number meets %s, which cannot hold it; use :astype first")
    out:set(whole:get())
  end
]]

operator.define("exact_cast", {
  attrs = { dtype = operator.required },
  check = function(x, attrs)
    shapes.expect(x, {}, "the number")
    dtypes.expect("numeric", x)
    if not dtypes.is_integer(attrs.dtype) then
      errors.raise("%s is no integer dtype", errors.describe(attrs.dtype))
    end
  end,
  compute = function(x, attrs)
    local whole = operator.apply("cast", { x }, attrs)
    return te.kernel({}, { x, whole }, TEXT:format(attrs.dtype),
      { name = "exact_cast", dtype = attrs.dtype })
  end,
  gradient = false,
})
