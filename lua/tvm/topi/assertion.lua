-- A truth that a run must find to hold, or fail with a message.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

local TEXT = [[
  function(holds, out)
    assert(holds:get(), MESSAGE)
    out:set(true)
  end
]]

-- It gives true. Like any operator, it runs only if its result is used, as by a `where`.
operator.define("assertion", {
  attrs = { message = operator.required },
  check = function(holds, attrs)
    shapes.expect(holds, {}, "the condition")
    dtypes.expect("bool", holds)
    if type(attrs.message) ~= "string" then
      errors.raise("the message must be a string, not %s", errors.describe(attrs.message))
    end
  end,
  compute = function(holds, attrs)
    return te.kernel({}, { holds }, TEXT,
      { name = "assertion", dtype = "bool", env = { MESSAGE = attrs.message } })
  end,
  gradient = false,
})
