-- cuBLAS's matrix product as a te operation, for the target "cuda".

local blas = require("tvm.contrib.blas")

local cublas = {}

---The product of two matrices of one float dtype. Open inner extents are compared in each call.
---@param A tvm.TeTensor
---@param B tvm.TeTensor
---@param given? { transa?: boolean, transb?: boolean, name?: string }
---@return tvm.TeTensor
function cublas.matmul(A, B, given) return blas.matmul(blas.cublas, A, B, given) end

return cublas
