-- The code generator "cublas": cuBLAS computes dense layers and matrix products.

return require("tvm.contrib.codegen.products")(require("tvm.contrib.blas").cublas)
