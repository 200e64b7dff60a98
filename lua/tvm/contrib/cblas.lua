-- OpenBLAS's matrix product as a te operation.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local options = require("tvm.runtime.options")
local te = require("tvm.te")

local cblas = {}

---The rows and columns of a factor, after its transposition.
local function extents_of(label, matrix, is_transposed)
  if ir.kind(matrix) ~= "TeTensor" then
    errors.raise("cblas.matmul: %s must be a te tensor, not %s", label, errors.describe(matrix))
  end
  if #matrix.shape ~= 2 then
    errors.raise("cblas.matmul: '%s' must have 2 axes, but has shape %s", matrix.name,
      tostring(matrix.shape))
  end
  if is_transposed then return matrix:dim(1), matrix:dim(0) end
  return matrix:dim(0), matrix:dim(1)
end

---The product of two float32 or two float64 matrices. Open inner extents are compared in each call.
---@param A tvm.TeTensor
---@param B tvm.TeTensor
---@param given? { transa?: boolean, transb?: boolean, name?: string }
---@return tvm.TeTensor
function cblas.matmul(A, B, given)
  local settings = options.check("cblas.matmul", given,
    { transa = "boolean", transb = "boolean", name = "string" })
  local rows, inner = extents_of("A", A, settings.transa)
  local other_inner, columns = extents_of("B", B, settings.transb)
  if A.dtype ~= B.dtype or (A.dtype ~= "float32" and A.dtype ~= "float64") then
    errors.raise("cblas.matmul: needs two float32 or two float64 matrices, got %s and %s", A.dtype,
      B.dtype)
  end
  if arith.prove(te.ne(inner, other_inner)) then
    errors.raise("cblas.matmul: the inner extents differ: %s and %s", tostring(inner),
      tostring(other_inner))
  end
  return te.extern({ rows, columns }, { A, B }, "tvm.contrib.cblas.matmul", {
    name = settings.name or "matmul",
    dtype = A.dtype,
    constants = { settings.transa and 1 or 0, settings.transb and 1 or 0 },
  })
end

return cblas
