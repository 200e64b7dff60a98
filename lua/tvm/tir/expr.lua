-- The operators and methods of expressions.

local errors = require("tvm.runtime.errors")
local native = require("tvm.native")
local plugin = require("tvm.plugin")
local tir = require("tvm.tir.functions")

require("tvm.ir")

---A number that is known only when a kernel runs. Lua's arithmetic and bitwise operators apply.
---@class tvm.Expr: tvm.Node
---@field lt fun(self: tvm.Operand, b: tvm.Operand): tvm.Expr Whether it is less than b.
---@field le fun(self: tvm.Operand, b: tvm.Operand): tvm.Expr Whether it is at most b.
---@field gt fun(self: tvm.Operand, b: tvm.Operand): tvm.Expr Whether it is greater than b.
---@field ge fun(self: tvm.Operand, b: tvm.Operand): tvm.Expr Whether it is at least b.
---@field eq fun(self: tvm.Operand, b: tvm.Operand): tvm.Expr Whether it is equal to b.
---@field ne fun(self: tvm.Operand, b: tvm.Operand): tvm.Expr Whether it is not equal to b.
---@operator add(tvm.Operand): tvm.Expr
---@operator sub(tvm.Operand): tvm.Expr
---@operator mul(tvm.Operand): tvm.Expr
---@operator div(tvm.Operand): tvm.Expr
---@operator idiv(tvm.Operand): tvm.Expr
---@operator mod(tvm.Operand): tvm.Expr
---@operator pow(tvm.Operand): tvm.Expr
---@operator band(tvm.Operand): tvm.Expr
---@operator bor(tvm.Operand): tvm.Expr
---@operator bxor(tvm.Operand): tvm.Expr
---@operator shl(tvm.Operand): tvm.Expr
---@operator shr(tvm.Operand): tvm.Expr
---@operator unm: tvm.Expr
---@operator bnot: tvm.Expr
local Expr = native.class("Expr")

---Lua asks the left operand first, but in `scale * A` it is the tensor that knows what to do.
local function is_tensor(operand) return native.type_of(operand) == "TeTensor" end

local ARITHMETIC = {
  __add = "+", __sub = "-", __mul = "*", __div = "/", __idiv = "//", __mod = "%",
}
for event, symbol in pairs(ARITHMETIC) do
  Expr[event] = function(a, b)
    if is_tensor(b) then return native.class("TeTensor")[event](a, b) end
    return plugin["tir.binary"](symbol, a, b)
  end
end

local BITWISE = {
  __band = "bitwise_and", __bor = "bitwise_or", __bxor = "bitwise_xor",
  __shl = "shift_left", __shr = "shift_right",
}
for event, intrinsic in pairs(BITWISE) do
  Expr[event] = function(a, b) return plugin["tir.call"](intrinsic, a, b) end
end

function Expr.__unm(x) return plugin["tir.negate"](x) end

function Expr.__bnot(x) return tir.bitwise_not(x) end

function Expr.__pow(base, exponent)
  if is_tensor(exponent) then return native.class("TeTensor").__pow(base, exponent) end
  if exponent ~= 2 then return tir.power(base, exponent) end
  local as_float = base / 1
  return as_float * as_float
end

---Lua turns a comparison's result into a boolean, and hands `a > b` over as `b < a`.
---@param symbol string
---@param method string
---@param mirrored_method string
local function refuse_comparison(symbol, method, mirrored_method)
  return function(a, b)
    local receiver, name, argument = a, method, b
    if not tir.is_expr(a) then receiver, name, argument = b, mirrored_method, a end
    local text = tostring(receiver)
    errors.raise("Lua's %s cannot compare expressions: for a %s b write a:%s(b), here %s:%s(%s)",
      symbol, symbol, method, text:find("^[%a_][%w_]*$") and text or "(" .. text .. ")", name,
      tostring(argument))
  end
end

Expr.__lt = refuse_comparison("<", "lt", "gt")
Expr.__le = refuse_comparison("<=", "le", "ge")

Expr.lt = tir.lt
Expr.le = tir.le
Expr.gt = tir.gt
Expr.ge = tir.ge
Expr.eq = tir.eq
Expr.ne = tir.ne

---Convert to another dtype. Floats round to nearest, or truncate and saturate; integers wrap.
---@param dtype string
---@return tvm.Expr
function Expr:astype(dtype)
  if dtype == nil then errors.raise('astype needs a dtype, as in x:astype("int32")') end
  return tir.convert(self, dtype)
end
