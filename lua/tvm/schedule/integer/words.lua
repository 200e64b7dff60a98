-- Bytes in groups of four, which is how dot-product instructions take them.
--
-- A word is an int32. Flipping the top bit of a byte turns an int8 into the uint8 that is 128
-- more, and back, so either dtype can stand where an instruction wants the other.

local arith = require("tvm.arith")
local ir = require("tvm.ir")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local EACH_BYTE, TOP_BITS = 0x01010101, -0x7F7F7F80

---For each intrinsic, the targets that have one instruction for it.
local WHOLE_DOT = { dot_i8 = { sdot = true, hvx = true }, dot_u8_i8 = { vnni = true, hvx = true } }

local words = { BYTES = 4, JOIN = "integer.words", SUM = "integer.word_sums" }

---@param bytes tvm.Dim
---@return tvm.Dim count Of the words that hold them.
function words.count(bytes) return arith.simplify(shapes.divide_up(bytes, words.BYTES)) end

---@param word tvm.Expr Made of bytes of dtype `from`.
---@param from string
---@param to string
---@return tvm.Expr
function words.converted(word, from, to) return from == to and word or word ~ TOP_BITS end

---@param byte tvm.Expr
---@return tvm.Expr word With that byte four times.
function words.repeated(byte) return tir.join_bytes(byte) * EACH_BYTE end

---Word number `index` of a run of `length` bytes, with `filler` past their end.
---@param index tvm.Dim
---@param length tvm.Dim
---@param filler tvm.Expr
---@param read fun(place: tvm.Dim): tvm.Expr
---@return tvm.Expr
function words.of_run(index, length, filler, read)
  local bytes = {}
  for position = 1, words.BYTES do
    local place = index * words.BYTES + (position - 1)
    if arith.prove(tir.gt(length, (words.count(length) - 1) * words.BYTES + position - 1)) then
      bytes[position] = read(place)
    elseif arith.prove(tir.lt(length, position)) then
      bytes[position] = filler
    else
      bytes[position] = tir.if_then_else(tir.lt(place, length), read(place), filler)
    end
  end
  return tir.join_bytes(table.unpack(bytes))
end

---The word of a tensor at `index`, where `position` counts words, as bytes of `dtype`. Those past
---the end are 0 as int8.
---@param x tvm.TeTensor
---@param index tvm.Dim[]
---@param position integer
---@param dtype string
---@return tvm.Expr
function words.read(x, index, position, dtype)
  local filler = tir.const(x.dtype == "uint8" and 128 or 0, x.dtype)
  return words.converted(words.of_run(index[position], x.shape[position], filler, function(place)
    return shapes.read(x, shapes.with(index, position, place))
  end), x.dtype, dtype)
end

---@param x tvm.TeTensor
---@param position integer
---@param dtype string
---@return tvm.TeTensor
function words.along(x, position, dtype)
  local shape = shapes.with(x.shape, position, words.count(x.shape[position]))
  return shapes.compute("words", shape, function(index)
    return words.read(x, index, position, dtype)
  end)
end

---@param data tvm.Expr A word of bytes of `dtype`.
---@param weight tvm.Expr A word of int8.
---@param dtype string
---@return tvm.Expr
function words.dot(data, weight, dtype)
  return (dtype == "uint8" and tir.dot_u8_i8 or tir.dot_i8)(data, weight)
end

---How many registers each operand of a sum's term takes. Without an instruction for four products,
---a word is widened into two.
---@param term tvm.Expr
---@param target tvm.Target
---@return integer
function words.operand_registers(term, target)
  local intrinsic = ir.kind(term) == "Call" and term.intrinsic
  if not WHOLE_DOT[intrinsic] or WHOLE_DOT[intrinsic][target.byte_dot] then return 1 end
  -- There the addresses are in the same registers.
  return target.byte_dot == "smlad" and 3 or 2
end

-- A weight's bytes as words of int8, along an axis.
operator.define(words.JOIN, {
  attrs = { axis = operator.required },
  compute = function(x, attrs)
    return words.along(x, shapes.position(attrs.axis, #x.shape), "int8")
  end,
})

-- The sum of the int8s in each row of a matrix of words.
operator.define(words.SUM, {
  compute = function(x)
    local k = te.reduce_axis({ 0, x.shape[2] }, { name = "k" })
    return te.compute({ x.shape[1] }, function(row)
      return te.sum(tir.dot_u8_i8(tir.const(EACH_BYTE, "int32"), x(row, k)), { axis = k })
    end, { name = "word_sums" })
  end,
})

return words
