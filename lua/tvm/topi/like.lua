-- Operators that take a shape or a dtype from a tensor, and do not read its elements.

local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local function apply(name, x, attrs) return (operator.apply(name, { x }, attrs)) end

local function reshaped(x, shape)
  return apply("reshape", x, { newshape = shape, allowzero = true })
end

local function filled(like, value)
  return (operator.apply("full", {}, { shape = like.shape, dtype = like.dtype, value = value }))
end

operator.define("zeros_like", { compute = function(like) return filled(like, 0) end })
operator.define("ones_like", { compute = function(like) return filled(like, 1) end })

operator.define("full_like", {
  attrs = { value = operator.required },
  compute = function(like, attrs) return filled(like, attrs.value) end,
})

operator.define("cast_like", {
  compute = function(x, like) return apply("cast", x, { dtype = like.dtype }) end,
})

operator.define("reshape_like", { compute = function(x, like) return reshaped(x, like.shape) end })

operator.define("broadcast_to_like", {
  compute = function(x, like) return apply("broadcast_to", x, { shape = like.shape }) end,
})

-- Repeats x along the axes of `like` that it lacks, which `axis` lists.
operator.define("expand_like", {
  attrs = { axis = operator.required },
  compute = function(x, like, attrs)
    return apply("broadcast_to", apply("expand_dims", x, attrs), { shape = like.shape })
  end,
})

-- Sums over the axes that a broadcast of `like` to x would add or stretch.
operator.define("collapse_sum_like", {
  check = function(x, like) shapes.expect_broadcast(like.shape, x.shape) end,
  compute = function(x, like)
    local axes, added = {}, #x.shape - #like.shape
    for position = 1, #x.shape do
      if position <= added or shapes.is(like.shape[position - added], 1) then
        axes[#axes + 1] = position - 1
      end
    end
    return reshaped(apply("sum", x, { axis = axes }), like.shape)
  end,
})

-- The start of x, as long as `like` on the given axes; by default, on all that both have.
operator.define("slice_like", {
  attrs = { axes = operator.optional },
  compute = function(x, like, attrs)
    local shape = shapes.slice(x.shape, 1)
    for _, position in ipairs((shapes.positions(attrs.axes, #shape))) do
      if position <= #like.shape then
        local length = like.shape[position]
        operator.require(tir.le(length, shape[position]),
          ("cannot take %s elements of an axis of %s"):format(length, shape[position]))
        shape[position] = length
      elseif attrs.axes then
        errors.raise("%s has no axis %d", shapes.text(like.shape), position - 1)
      end
    end
    return shapes.compute("slice_like", shape, function(index) return shapes.read(x, index) end)
  end,
})

operator.define("ndarray_size", {
  attrs = { dtype = "int64" },
  compute = function(x, attrs)
    local size = tir.convert(shapes.product(x.shape), "int64")
    return (operator.apply("full", {}, { shape = {}, dtype = attrs.dtype, value = size }))
  end,
})

operator.define("shape", {
  attrs = { dtype = "int64" },
  compute = function(x, attrs)
    return shapes.compute("shape", { #x.shape }, function(index)
      return shapes.pick(x.shape, index[1]):astype(attrs.dtype)
    end)
  end,
})
