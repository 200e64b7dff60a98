-- OpenBLAS's matrix product as a te operation.

local blas = require("tvm.contrib.blas")

local cblas = {}

---The product of two float32 or two float64 matrices. Open inner extents are compared in each call.
---@param A tvm.TeTensor
---@param B tvm.TeTensor
---@param given? { transa?: boolean, transb?: boolean, name?: string }
---@return tvm.TeTensor
function cblas.matmul(A, B, given) return blas.matmul(blas.cblas, A, B, given) end

return cblas
