-- Operators that combine their inputs element by element, under NumPy's broadcasting.

local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

---A number that stands in for a tensor needs no stage of its own.
local function read_broadcast(input, index)
  local is_number = #input.shape == 0 and ir.kind(input.op) == "ComputeOp"
    and tir.constant_value(input.op.body) and #input.requirements == 0
  return is_number and input.op.body
    or shapes.read(input, shapes.broadcast_index(input.shape, index))
end

local function combine(name, inputs, element)
  local shape = {}
  for _, input in ipairs(inputs) do shape = shapes.broadcast(shape, input.shape) end
  return shapes.compute(name, shape, function(index)
    local values = {}
    for position, input in ipairs(inputs) do
      values[position] = read_broadcast(input, index)
    end
    return element(table.unpack(values))
  end)
end

local function binary(name, kind, element)
  operator.define(name, {
    check = function(a, b) dtypes.expect(kind, a, b) end,
    compute = function(a, b) return combine(name:match("[^.]+$"), { a, b }, element) end,
  })
end

binary("add", "numeric", function(a, b) return a + b end)
binary("subtract", "numeric", function(a, b) return a - b end)
binary("multiply", "numeric", function(a, b) return a * b end)
binary("floor_divide", "numeric", tir.floordiv)
binary("floor_mod", "numeric", tir.floormod)
binary("mod", "numeric", tir.truncmod)
binary("maximum", "numeric", tir.max)
binary("minimum", "numeric", tir.min)

binary("divide", "numeric", function(a, b)
  return dtypes.is_float(a.dtype) and a / b or tir.truncdiv(a, b)
end)

binary("power", "numeric", function(a, b)
  if dtypes.is_float(a.dtype) then
    return tir.power(dtypes.widen(a), dtypes.widen(b)):astype(a.dtype)
  end
  return tir.integer_power(a, b)
end)

binary("equal", "any", tir.eq)
binary("not_equal", "any", tir.ne)
binary("less", "numeric", tir.lt)
binary("less_equal", "numeric", tir.le)
binary("greater", "numeric", tir.gt)
binary("greater_equal", "numeric", tir.ge)
binary("logical_and", "bool", tir.all)
binary("logical_or", "bool", tir.any)
binary("logical_xor", "bool", tir.ne)
binary("bitwise_and", "integer", tir.bitwise_and)
binary("bitwise_or", "integer", tir.bitwise_or)
binary("bitwise_xor", "integer", tir.bitwise_xor)
binary("left_shift", "integer", tir.shift_left)
binary("right_shift", "integer", tir.shift_right)

binary("nn.prelu", "numeric", function(x, slope) return tir.if_then_else(x:lt(0), x * slope, x) end)

operator.define("where", {
  check = function(condition, a, b)
    dtypes.expect("bool", condition)
    dtypes.expect("any", a, b)
  end,
  compute = function(condition, a, b)
    return combine("where", { condition, a, b }, tir.if_then_else)
  end,
})

operator.define("elemwise_sum", {
  variadic = true,
  check = function(inputs) dtypes.expect("numeric", table.unpack(inputs)) end,
  compute = function(inputs)
    return combine("elemwise_sum", inputs, function(total, ...)
      for _, term in ipairs({ ... }) do total = total + term end
      return total
    end)
  end,
})

operator.define("broadcast_to", {
  attrs = { shape = operator.required },
  compute = function(x, attrs)
    local from, shape = x.shape, shapes.dims(attrs.shape, "shape")
    shapes.expect_broadcast(from, shape)
    return shapes.compute("broadcast_to", shape, function(index)
      return shapes.read(x, shapes.broadcast_index(from, index))
    end)
  end,
})

-- A copy, which fails with the message unless a size is 0.
operator.define("expect_zero", {
  attrs = { size = operator.required, message = operator.required },
  compute = function(x, attrs)
    operator.require(tir.eq(attrs.size, 0), attrs.message)
    return shapes.compute("expect_zero", x.shape, function(index) return shapes.read(x, index) end)
  end,
})

---The least and the largest of the extents that one stands for. Taking apart what `met` made keeps
---a chain of broadcasts from doubling its formula at each.
local function range_of(extent)
  local is_met = ir.kind(extent) == "Select" and shapes.is(extent.if_true, 0)
    and ir.kind(extent.condition) == "EQ" and shapes.is(extent.condition.b, 0)
  if is_met then return extent.condition.a, extent.if_false end
  return extent, extent
end

---The larger of two open extents; but a 1 stretches to a 0 too.
local function met(own, other)
  local own_least, own_largest = range_of(own)
  local other_least, other_largest = range_of(other)
  return arith.simplify(tir.if_then_else(tir.eq(tir.min(own_least, other_least), 0), 0,
    tir.max(own_largest, other_largest)))
end

---The extent to which two broadcast, if either may be 1.
local function stretched(own, other, context)
  if shapes.is(other, 1) or arith.equal(own, other) then return own end
  if shapes.is(own, 1) then return other end
  local extent = tir.constant_value(own) or tir.constant_value(other) or met(own, other)
  for _, dim in ipairs({ own, other }) do
    operator.require(tir.any(tir.eq(dim, extent), tir.eq(dim, 1)),
      ("%s: %s must equal %s, or one of them be 1"):format(context, own, other))
  end
  return extent
end

-- Broadcasts with a shape of the same rank. Here alone an open extent stretches if it is 1.
operator.define("stretch", {
  attrs = { shape = operator.required },
  compute = function(x, attrs)
    local from, other, shape = x.shape, shapes.dims(attrs.shape, "shape"), {}
    local context = ("cannot broadcast %s"):format(shapes.text(from))
    if #other ~= #from then errors.raise("%s with %s", context, shapes.text(other)) end
    for position, own in ipairs(from) do
      shape[position] = stretched(own, other[position], context)
    end
    return shapes.compute("stretch", shape, function(index)
      for position, own in ipairs(from) do
        local is_kept = arith.equal(own, shape[position])
        index[position] = is_kept and index[position] or tir.min(index[position], own - 1)
      end
      return shapes.read(x, index)
    end)
  end,
})

return { combine = combine }
