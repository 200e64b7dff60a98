-- Small unsigned codes, packed along an axis into a stream of bits, lowest first.
--
-- `group_size` codes are the digits of one number in base `radix`, which takes as few bits as hold
-- any such number. `bits` is short for a radix of 2 ^ bits and groups of one.

local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local function with_coding(attrs)
  attrs.bits, attrs.radix = operator.optional, operator.optional
  attrs.group_size, attrs.axis = 1, -1
  return attrs
end

---@return integer radix
---@return integer width The bits of a group.
local function coding(attrs)
  local radix, limit, width = attrs.radix or attrs.bits and 1 << attrs.bits or 0, 1, 0
  if attrs.bits and attrs.radix or radix < 2 or radix > 256 or attrs.group_size < 1 then
    errors.raise("give bits from 1 to 8, or a radix from 2 to 256 and a positive group_size")
  end
  for _ = 1, attrs.group_size do
    if limit > math.maxinteger // radix then errors.raise("a group does not fit in 63 bits") end
    limit = limit * radix
  end
  while (limit - 1) >> width > 0 do width = width + 1 end
  return radix, width
end

local function divide_up(count, size) return arith.simplify(shapes.divide_up(count, size)) end

---`count` numbers along an axis, each a sum of `terms`: what `term` makes of element number
---`terms * n + k` of a stream, and of k.
local function regroup(name, x, position, count, terms, term)
  return shapes.compute(name, shapes.with(x.shape, position, count), function(index)
    local function read(place)
      local element = shapes.read(x, shapes.with(index, position, place)):astype("int64")
      return tir.if_then_else(place:lt(x.shape[position]), element, 0)
    end
    local k = te.reduce_axis({ 0, terms }, { name = "k" })
    return te.sum(term(read, index[position] * terms + k, k), { axis = k })
  end)
end

---The same stream of bits, in numbers of another width.
local function rewidened(x, position, count, from, to)
  return regroup("bits", x, position, count, to, function(read, bit, k)
    return (read(bit // from) >> (bit % from) & 1) << k
  end)
end

local function power(radix, exponent)
  return tir.integer_power(tir.const(radix, "int64"), exponent)
end

operator.define("pack_bits", {
  attrs = with_coding({ dtype = operator.one_of("uint8", "uint32") }),
  check = function(codes) dtypes.expect("integer", codes) end,
  compute = function(codes, attrs)
    local position, radix, width = shapes.position(attrs.axis, #codes.shape), coding(attrs)
    local count, word = divide_up(codes.shape[position], attrs.group_size), dtypes.bits(attrs.dtype)
    local groups = regroup("groups", codes, position, count, attrs.group_size,
      function(read, place, k) return read(place) * power(radix, k) end)
    local words = rewidened(groups, position, divide_up(count * width, word), width, word)
    return (operator.apply("cast", { words }, { dtype = attrs.dtype }))
  end,
})

operator.define("unpack_bits", {
  attrs = with_coding({ count = operator.required }),
  check = function(words) dtypes.expect("integer", words) end,
  compute = function(words, attrs)
    local position, radix, width = shapes.position(attrs.axis, #words.shape), coding(attrs)
    local length, size = shapes.dims(attrs.count, "count")[1], attrs.group_size
    local count, word = divide_up(length, size), dtypes.bits(words.dtype)
    shapes.unify(words.shape[position], divide_up(count * width, word), "the number of words")
    local groups = rewidened(words, position, count, word, width)
    return shapes.compute("unpack_bits", shapes.with(words.shape, position, length), function(index)
      local group = shapes.read(groups, shapes.with(index, position, index[position] // size))
      return (group // power(radix, index[position] % size) % radix):astype("uint8")
    end)
  end,
})
