-- The code generator "cblas": OpenBLAS computes dense layers and matrix products.

return require("tvm.contrib.codegen.products")(require("tvm.contrib.blas").cblas)
