-- Operators that give the same elements, in the same order, another shape.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local function add_factors(factors, dim)
  if ir.kind(dim) == "Mul" then
    add_factors(factors, dim.a)
    add_factors(factors, dim.b)
  else
    factors[#factors + 1] = dim
  end
  return factors
end

local function factors_of(dims)
  local factors = {}
  for _, dim in ipairs(dims) do add_factors(factors, dim) end
  return factors
end

-- The products of two lists of dimensions, less the open factors that they share.
local function cancel(a, b)
  local left, right = {}, factors_of(b)
  local function take_from_right(factor)
    for position, other in ipairs(right) do
      if arith.equal(factor, other) then return table.remove(right, position) end
    end
  end
  for _, factor in ipairs(factors_of(a)) do
    if tir.constant_value(factor) or not take_from_right(factor) then left[#left + 1] = factor end
  end
  return shapes.product(left), shapes.product(right)
end

local function same_size(a, b) return arith.equal(cancel(a, b)) end

-- The shortest runs of axes, from the given positions on, that hold equally many elements.
local function next_group(from, to, from_first, to_first)
  for from_last = from_first, #from do
    for to_last = to_first, #to do
      local a, b = shapes.slice(from, from_first, from_last), shapes.slice(to, to_first, to_last)
      if same_size(a, b) then return from_last, to_last end
    end
  end
  return #from, #to
end

-- Each group of axes is indexed alone, so that an axis that is kept needs no division.
local function reshaped(name, x, to)
  local from = x.shape
  return shapes.compute(name, to, function(index)
    local source, from_first, to_first = {}, 1, 1
    while from_first <= #from do
      local from_last, to_last = next_group(from, to, from_first, to_first)
      local offset =
        shapes.ravel(shapes.slice(index, to_first, to_last), shapes.slice(to, to_first, to_last))
      local group = shapes.unravel(offset, shapes.slice(from, from_first, from_last))
      source = shapes.join(source, group)
      from_first, to_first = from_last + 1, to_last + 1
    end
    return shapes.read(x, source)
  end)
end

-- Resolves 0 (keep the input's dimension) and -1 (whatever is left).
local function resolve(from, attrs)
  local to, inferred = shapes.dims(attrs.newshape, "newshape"), nil
  local context = ("cannot reshape %s to %s"):format(shapes.text(from), shapes.text(to))
  for position, dim in ipairs(to) do
    if shapes.is(dim, 0) and not attrs.allowzero then
      to[position] = from[position] or errors.raise("%s: 0 has no dimension to keep", context)
    elseif shapes.is(dim, -1) and not inferred then
      inferred, to[position] = position, 1
    elseif (tir.constant_value(dim) or 0) < 0 then
      errors.raise("%s: only one dimension may be negative, and it must be -1", context)
    end
  end
  if inferred then
    local total, known = cancel(from, to)
    if shapes.is(known, 0) then errors.raise("%s: -1 could be any size", context) end
    to[inferred] = arith.simplify(total // known)
  end
  if not same_size(from, to) then
    shapes.unify(shapes.product(from), shapes.product(to), context .. "; the element counts")
  end
  return to
end

operator.define("reshape", {
  attrs = { newshape = operator.required, allowzero = false },
  compute = function(x, attrs) return reshaped("reshape", x, resolve(x.shape, attrs)) end,
})

-- A matrix: the axes before `axis` make the rows, and the rest the columns.
operator.define("nn.batch_flatten", {
  attrs = { axis = 1 },
  compute = function(x, attrs)
    local shape = x.shape
    local cut = attrs.axis == #shape and #shape or shapes.position(attrs.axis, #shape) - 1
    local rows, columns = shapes.slice(shape, 1, cut), shapes.slice(shape, cut + 1)
    return reshaped("batch_flatten", x, { shapes.product(rows), shapes.product(columns) })
  end,
})

-- `axis` numbers the new axes as they are in the result.
operator.define("expand_dims", {
  attrs = { axis = operator.required },
  compute = function(x, attrs)
    local from, shape = shapes.slice(x.shape, 1), {}
    local rank = #from + #shapes.dims(attrs.axis, "axis")
    local _, added = shapes.positions(attrs.axis, rank)
    for position = 1, rank do shape[position] = added[position] and 1 or table.remove(from, 1) end
    return shapes.compute("expand_dims", shape, function(index)
      local source = {}
      for position, value in ipairs(index) do
        if not added[position] then source[#source + 1] = value end
      end
      return shapes.read(x, source)
    end)
  end,
})

-- Without `axis`, every dimension of 1 goes; an open one stays, and so must not be 1.
local function squeezed_positions(shape, axis)
  local _, chosen = shapes.positions(axis, #shape)
  for position, dim in ipairs(shape) do
    local context = ("axis %d of %s"):format(position - 1, shapes.text(shape))
    if not axis then
      chosen[position] = shapes.is(dim, 1)
      if not chosen[position] then
        operator.require(tir.ne(dim, 1), context .. " is open, and being 1 would change the rank")
      end
    elseif chosen[position] then
      shapes.unify(dim, 1, "cannot remove " .. context)
    end
  end
  return chosen
end

operator.define("squeeze", {
  attrs = { axis = operator.optional },
  compute = function(x, attrs)
    local from, shape = x.shape, {}
    local removed = squeezed_positions(from, attrs.axis)
    for position, dim in ipairs(from) do
      if not removed[position] then shape[#shape + 1] = dim end
    end
    return shapes.compute("squeeze", shape, function(index)
      local source = {}
      for position = 1, #from do
        source[position] = removed[position] and 0 or table.remove(index, 1)
      end
      return shapes.read(x, source)
    end)
  end,
})
