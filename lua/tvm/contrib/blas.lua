-- A BLAS library's matrix product as a te operation.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local options = require("tvm.runtime.options")
local te = require("tvm.te")

---@class tvm.Blas
---@field name string
---@field prefix string Of its registered functions, "matmul" and "batch_matmul".
---@field dtypes string[]

local blas = {}

---@type tvm.Blas
blas.cblas = { name = "cblas", prefix = "tvm.contrib.cblas.", dtypes = { "float32", "float64" } }
---@type tvm.Blas
blas.cublas = { name = "cublas", prefix = "gpu.cublas.",
  dtypes = { "float16", "bfloat16", "float32", "float64" } }

---@param library tvm.Blas
---@param dtype string
---@return boolean
function blas.takes(library, dtype)
  for _, own in ipairs(library.dtypes) do
    if own == dtype then return true end
  end
  return false
end

---The rows and columns of a factor, after its transposition.
local function extents_of(caller, label, matrix, is_transposed)
  if ir.kind(matrix) ~= "TeTensor" then
    errors.raise("%s: %s must be a te tensor, not %s", caller, label, errors.describe(matrix))
  end
  if #matrix.shape ~= 2 then
    errors.raise("%s: '%s' must have 2 axes, but has shape %s", caller, matrix.name,
      tostring(matrix.shape))
  end
  if is_transposed then return matrix:dim(1), matrix:dim(0) end
  return matrix:dim(0), matrix:dim(1)
end

---@param library tvm.Blas
---@param A tvm.TeTensor
---@param B tvm.TeTensor
---@param given? { transa?: boolean, transb?: boolean, name?: string }
---@return tvm.TeTensor
function blas.matmul(library, A, B, given)
  local caller = library.name .. ".matmul"
  local settings = options.check(caller, given,
    { transa = "boolean", transb = "boolean", name = "string" })
  local rows, inner = extents_of(caller, "A", A, settings.transa)
  local other_inner, columns = extents_of(caller, "B", B, settings.transb)
  if A.dtype ~= B.dtype or not blas.takes(library, A.dtype) then
    errors.raise("%s: needs two %s matrices, got %s and %s", caller,
      table.concat(library.dtypes, " or two "), A.dtype, B.dtype)
  end
  if arith.prove(te.ne(inner, other_inner)) then
    errors.raise("%s: the inner extents differ: %s and %s", caller, tostring(inner),
      tostring(other_inner))
  end
  return te.extern({ rows, columns }, { A, B }, library.prefix .. "matmul", {
    name = settings.name or "matmul",
    dtype = A.dtype,
    constants = { settings.transa and 1 or 0, settings.transb and 1 or 0 },
  })
end

return blas
