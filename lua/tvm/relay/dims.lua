-- Sizes as data: small int64 tensors whose elements are size expressions.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local make = require("tvm.relay.make")
local nd = require("tvm.runtime.nd")
local operator = require("tvm.topi.operator")
local options = require("tvm.runtime.options")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

operator.define("dims", {
  attrs = { values = operator.required, shape = operator.required },
  compute = function(attrs)
    return te.compute(attrs.shape, function(...)
      local offset = shapes.ravel({ ... }, attrs.shape)
      local element = tir.convert(attrs.values[#attrs.values], "int64")
      for position = #attrs.values - 1, 1, -1 do
        local value = tir.convert(attrs.values[position], "int64")
        element = tir.if_then_else(tir.eq(offset, position - 1), value, element)
      end
      return element
    end, { name = "dims" })
  end,
})

local dims = {}

---An int64 tensor of sizes.
---@param values tvm.Dim[] In row-major order.
---@param shape? integer[] A vector by default.
---@return tvm.Value
function dims.tensor(values, shape)
  options.argument("relay.dims", "the sizes", values, "table")
  shape = shape or { #values }
  if extents.count(shape) ~= #values then
    errors.raise("relay.dims: %d values do not fill the shape given", #values)
  end
  local simplified, is_fixed = {}, true
  for position, value in ipairs(values) do
    simplified[position] = arith.simplify(value)
    is_fixed = is_fixed and type(simplified[position]) == "number"
  end
  if not is_fixed then return make.call("dims", {}, { values = simplified, shape = shape }) end
  local data = nd.empty(shape, { dtype = "int64" })
  if #values > 0 then data:copyfrom(simplified) end
  return make.const(data)
end

---A value's shape, as an int64 vector. It does not depend on the value's elements.
---@param value tvm.Value
---@return tvm.Value
function dims.shape_of(value)
  value = make.lifted(value)
  if not make.is_tensor(value) then errors.raise("relay.shape_of: expected a graph tensor") end
  return dims.tensor(value.type.shape)
end

return dims
