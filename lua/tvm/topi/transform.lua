-- Operators that rearrange, join and repeat whole tensors.

local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

-- Without `axes`, the order is reversed.
operator.define("transpose", {
  attrs = { axes = operator.optional },
  compute = function(x, attrs)
    local from, shape = x.shape, {}
    local order = shapes.positions(attrs.axes, #from)
    if #order ~= #from then
      errors.raise("axes must list all %d axes of %s", #from, shapes.text(from))
    end
    if not attrs.axes then table.sort(order, function(a, b) return a > b end) end
    for position, origin in ipairs(order) do shape[position] = from[origin] end
    return shapes.compute("transpose", shape, function(index)
      local source = {}
      for position, origin in ipairs(order) do source[origin] = index[position] end
      return shapes.read(x, source)
    end)
  end,
})

-- The result's shape, and the inputs that are not empty, each with where it starts.
local function lay_end_to_end(inputs, joined)
  local first, pieces, length = inputs[1].shape, {}, 0
  local shape = shapes.slice(first, 1)
  for _, input in ipairs(inputs) do
    local own = input.shape
    local context = ("cannot join %s and %s on axis %d"):format(
      shapes.text(first), shapes.text(own), joined - 1)
    if #own ~= #shape then errors.raise("%s: their ranks differ", context) end
    for position, dim in ipairs(own) do
      if position ~= joined then shape[position] = shapes.unify(shape[position], dim, context) end
    end
    if not shapes.is(own[joined], 0) then
      pieces[#pieces + 1] = { input = input, start = length }
    end
    length = arith.simplify(length + own[joined])
  end
  shape[joined] = length
  return shape, pieces
end

operator.define("concatenate", {
  attrs = { axis = 0 },
  variadic = true,
  check = function(inputs) dtypes.expect("any", table.unpack(inputs)) end,
  compute = function(inputs, attrs)
    local joined = shapes.position(attrs.axis, #inputs[1].shape)
    local shape, pieces = lay_end_to_end(inputs, joined)
    if #pieces == 0 then pieces = { { input = inputs[1], start = 0 } } end
    local function search(index, first, last)
      if first == last then
        local piece = pieces[first]
        return shapes.read(piece.input, shapes.with(index, joined, index[joined] - piece.start))
      end
      local middle = (first + last) // 2
      return tir.if_then_else(index[joined]:lt(pieces[middle + 1].start),
        search(index, first, middle), search(index, middle + 1, last))
    end
    return shapes.compute("concatenate", shape, function(index)
      return search(index, 1, #pieces)
    end)
  end,
})

operator.define("stack", {
  attrs = { axis = 0 },
  variadic = true,
  compute = function(inputs, attrs)
    local layers = {}
    for position, input in ipairs(inputs) do
      layers[position] = operator.apply("expand_dims", { input }, attrs)
    end
    return (operator.apply("concatenate", layers, attrs))
  end,
})

for _, name in ipairs({ "flip", "reverse" }) do
  operator.define(name, {
    attrs = { axis = operator.attribute({ default = 0 }) },
    compute = function(x, attrs)
      local positions = shapes.positions(attrs.axis, #x.shape)
      return shapes.compute(name, x.shape, function(index)
        for _, position in ipairs(positions) do
          index[position] = x.shape[position] - 1 - index[position]
        end
        return shapes.read(x, index)
      end)
    end,
  })
end

-- Each element several times in a row, where `tile` repeats the whole.
operator.define("repeat", {
  attrs = { repeats = operator.required, axis = 0 },
  compute = function(x, attrs)
    local position = shapes.position(attrs.axis, #x.shape)
    local repeats = shapes.dims(attrs.repeats, "repeats")[1]
    local shape = shapes.with(x.shape, position, shapes.product({ x.shape[position], repeats }))
    return shapes.compute("repeat", shape, function(index)
      return shapes.read(x, shapes.with(index, position, index[position] // repeats))
    end)
  end,
})

operator.define("tile", {
  attrs = { reps = operator.required },
  compute = function(x, attrs)
    local from, reps, shape = x.shape, shapes.dims(attrs.reps, "reps"), {}
    if #reps ~= #from then
      errors.raise("reps must have one count for each axis of %s", shapes.text(from))
    end
    for position, dim in ipairs(from) do
      shape[position] = shapes.product({ dim, reps[position] })
    end
    return shapes.compute("tile", shape, function(index)
      for position, dim in ipairs(from) do
        if not shapes.is(reps[position], 1) then index[position] = index[position] % dim end
      end
      return shapes.read(x, index)
    end)
  end,
})

-- What fills up a last block is zero.
operator.define("layout_transform", {
  attrs = { src_layout = operator.required, dst_layout = operator.required },
  check = function(x, attrs)
    local from = tir.layout(attrs.src_layout)
    if #x.shape ~= from.ndim then
      errors.raise("the shape %s does not have the layout '%s'", shapes.text(x.shape), from)
    end
    for position, axis in ipairs(from.axes) do
      if axis:find("%l") then
        shapes.unify(x.shape[position], from:factor_of(axis), ("layout '%s'"):format(from))
      end
    end
  end,
  compute = function(x, attrs)
    local map = tir.bijective_layout(attrs.src_layout, attrs.dst_layout)
    local extents = map.src_layout:primal_shape(x.shape)
    return shapes.compute("layout_transform", map:forward_shape(x.shape), function(index)
      local positions = map.dst_layout:primal_index(index)
      local element = shapes.read(x, map:backward_index(index))
      for _, axis in ipairs(map.dst_layout.axes) do
        local is_inside = not extents[axis] or tir.lt(positions[axis], extents[axis])
        if not arith.prove(is_inside) then
          element = tir.if_then_else(is_inside, element, tir.const(0, x.dtype))
        end
      end
      return element
    end)
  end,
})
