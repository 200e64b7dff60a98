-- Operators that only mark a place in a graph, and the one that calls code which is not ours.

local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

local function parse_name(value, key)
  return type(value) == "string" and value
    or errors.raise("%s must be a name, not %s", key, errors.describe(value))
end

local name = operator.attribute({ required = true, parse = parse_name })

-- Where a value enters and leaves the region of a code generator. Each gives its input.
for _, op in ipairs({ "annotation.compiler_begin", "annotation.compiler_end" }) do
  operator.define(op, { attrs = { compiler = name }, compute = function(x, _) return x end })
end

-- The tensor that a registered function fills, from the inputs and constants alone; as `te.extern`.
operator.define("extern", {
  attrs = {
    callee = name,
    shape = operator.required,
    dtype = "float32",
    constants = operator.optional,
  },
  variadic = true,
  compute = function(inputs, attrs)
    return te.extern(shapes.dims(attrs.shape, "shape"), inputs, attrs.callee,
      { name = attrs.callee:match("[^.]*$"), dtype = attrs.dtype, constants = attrs.constants })
  end,
})
