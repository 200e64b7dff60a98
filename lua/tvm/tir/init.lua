-- Expressions: their operators, and the functions that make them.

require("tvm.tir.expr")

return require("tvm.tir.functions")
