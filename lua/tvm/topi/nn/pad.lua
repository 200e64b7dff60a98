-- Padding: the operator, and the stage that convolutions and pools read through.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local pad = {}

local function padded_shape(x, before, after)
  local shape = {}
  for position, dim in ipairs(x.shape) do
    shapes.expect_countable({ before[position] })
    shapes.expect_countable({ after[position] })
    shape[position] = arith.simplify(dim + before[position] + after[position])
  end
  return shape
end

---`x` surrounded by a constant. A negative amount removes elements.
---@param x tvm.TeTensor
---@param before tvm.Dim[] One amount for each axis.
---@param after tvm.Dim[]
---@param value tvm.Expr
---@return tvm.TeTensor
function pad.constant(x, before, after, value)
  local from = x.shape
  return shapes.compute("pad", padded_shape(x, before, after), function(index)
    local inside = {}
    for position, place in ipairs(index) do
      local start = before[position]
      if not arith.prove(tir.le(start, 0)) then inside[#inside + 1] = place:ge(start) end
      if not arith.prove(tir.le(after[position], 0)) then
        inside[#inside + 1] = place:lt(from[position] + start)
      end
      if not shapes.is(start, 0) then index[position] = place - start end
    end
    if #inside == 0 then return shapes.read(x, index) end
    return tir.if_then_else(tir.all(table.unpack(inside)), shapes.read(x, index), value)
  end)
end

-- For each mode that repeats elements, where a place outside [0, dim) reads from.
pad.sources = {
  edge = function(place, dim) return tir.max(tir.min(place, dim - 1), 0) end,
  wrap = function(place, dim) return place % dim end,
  reflect = function(place, dim)
    local period = arith.simplify(tir.max(2 * (dim - 1), 1))
    local phase = place % period
    return tir.min(tir.min(phase, period - phase), dim - 1)
  end,
  symmetric = function(place, dim)
    local phase = place % (2 * dim)
    return tir.min(phase, 2 * dim - 1 - phase)
  end,
}

-- Negative amounts apply first, so what they remove is never repeated.
local function repeating(x, before, after, source)
  local kept = {}
  for position, dim in ipairs(x.shape) do
    if not (shapes.is(before[position], 0) and shapes.is(after[position], 0)) then
      local first = arith.simplify(tir.max(-before[position], 0))
      local length = arith.simplify(dim - first + tir.min(after[position], 0))
      operator.require(tir.gt(length, 0), ("axis %d has nothing to repeat"):format(position - 1))
      kept[position] = { first = first, length = length }
    end
  end
  return shapes.compute("pad", padded_shape(x, before, after), function(index)
    for position, part in pairs(kept) do
      local place = index[position] - before[position] - part.first
      local repeated = source(place, part.length)
      -- A schedule finds the interior by a clamp or by this test, but not within a remainder.
      if source ~= pad.sources.edge then
        repeated = tir.if_then_else(tir.all(place:ge(0), place:lt(part.length)), place, repeated)
      end
      index[position] = part.first + repeated
    end
    return shapes.read(x, index)
  end)
end

operator.define("nn.pad", {
  attrs = {
    pad_before = operator.required,
    pad_after = operator.required,
    pad_value = operator.attribute({ default = 0 }),
    pad_mode = operator.one_of("constant", "edge", "reflect", "symmetric", "wrap"),
  },
  compute = function(x, attrs)
    local before = shapes.dims(attrs.pad_before, "pad_before")
    local after = shapes.dims(attrs.pad_after, "pad_after")
    if #before ~= #x.shape or #after ~= #x.shape then
      errors.raise("needs an amount before and after each axis of %s", shapes.text(x.shape))
    end
    for position, dim in ipairs(padded_shape(x, before, after)) do
      operator.require(tir.ge(dim, 0), ("removes more than axis %d has"):format(position - 1))
    end
    local source = pad.sources[attrs.pad_mode]
    if source then return repeating(x, before, after, source) end
    return pad.constant(x, before, after, tir.const(attrs.pad_value, x.dtype))
  end,
})

return pad
