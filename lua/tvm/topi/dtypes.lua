-- What operators need to know of element types.

local errors = require("tvm.runtime.errors")
local names = require("tvm.ir.dtypes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local dtypes = { bits = names.bits, is_custom = names.is_custom, is_float = names.is_float }

---@param dtype string
---@return boolean
function dtypes.is_integer(dtype) return dtype:find("^u?int") ~= nil end

---@param dtype string
---@return integer
function dtypes.bytes(dtype) return dtypes.bits(dtype) // 8 end

---The dtype that sums and long formulas are computed in: 16-bit floats round only at the end.
---@param dtype string
---@return string
function dtypes.working(dtype)
  return (dtype == "float16" or dtype == "bfloat16") and "float32" or dtype
end

---@param value tvm.Expr
---@return tvm.Expr
function dtypes.widen(value) return value:astype(dtypes.working(value.dtype)) end

---The dtype of the counts and coordinates that go with such elements. A custom one may not reach
---them, or may not tell them apart.
---@param dtype string
---@return string
function dtypes.counting(dtype)
  return dtypes.is_custom(dtype) and "float64" or dtypes.working(dtype)
end

---@param total tvm.Expr
---@param count tvm.Operand An integer.
---@return tvm.Expr mean In the dtype of `total`.
function dtypes.average(total, count)
  local dtype = dtypes.counting(total.dtype)
  return tir.div(total:astype(dtype), tir.convert(count, "int64"):astype(dtype)):astype(total.dtype)
end

---Whether `value` is the one that made a maximum or minimum `extreme`, which any NaN does.
---@param value tvm.Expr
---@param extreme tvm.Expr
---@return tvm.Expr
function dtypes.attains(value, extreme)
  if not dtypes.is_float(value.dtype) then return value:eq(extreme) end
  return tir.any(value:eq(extreme), tir.isnan(value))
end

local KINDS = {
  any = function() return true end,
  float = dtypes.is_float,
  integer = dtypes.is_integer,
  numeric = function(dtype) return dtype ~= "bool" end,
  bool = function(dtype) return dtype == "bool" end,
}

---Raise unless the tensors have one dtype, of the given kind.
---@param kind "any"|"float"|"integer"|"numeric"|"bool"
---@param first tvm.TeTensor
---@param ... tvm.TeTensor
function dtypes.expect(kind, first, ...)
  if not KINDS[kind](first.dtype) then
    errors.raise("needs %s elements, not %s", kind, first.dtype)
  end
  for _, other in ipairs({ ... }) do
    if other.dtype ~= first.dtype then
      errors.raise("inputs are %s and %s; cast one of them", first.dtype, other.dtype)
    end
  end
end

---Raise unless two tensors can be multiplied and summed. Their dtypes may differ only when
---`out_dtype` says what to compute in.
---@param a tvm.TeTensor
---@param b tvm.TeTensor
---@param out_dtype? string
function dtypes.expect_factors(a, b, out_dtype)
  if not out_dtype then dtypes.expect("numeric", a, b) end
end

---@param a tvm.Expr
---@param b tvm.Expr
---@param axes tvm.Expr[]
---@param out_dtype? string That of `a` by default.
---@return tvm.Expr
function dtypes.sum_of_products(a, b, axes, out_dtype)
  local dtype = out_dtype or a.dtype
  local working = dtypes.working(dtype)
  return te.sum(a:astype(working) * b:astype(working), { axis = axes }):astype(dtype)
end

return dtypes
