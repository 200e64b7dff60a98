/* csrc/codegen/source/c_family.c: the operators and functions of C, for each dialect that has them.
 */
#include "codegen/source/c_family.h"

const TvmSpelling tvm_c_plain[TVM_NODE_Or + 1] = {
    [TVM_NODE_Add] = SUM("add", "$a + $b"),
    [TVM_NODE_Sub] = SUM("subtract", "$a - $b"),
    [TVM_NODE_Mul] = PRODUCT("multiply", "$a * $b"),
    [TVM_NODE_Div] = PRODUCT("divide", "$a / $b"),
    [TVM_NODE_Mod] = LIBM("modulo", "fmod$f($a, $b)"),
    [TVM_NODE_EQ] = COMPARISON("equal", "$a == $b"),
    [TVM_NODE_NE] = COMPARISON("unequal", "$a != $b"),
    [TVM_NODE_LT] = COMPARISON("less", "$a < $b"),
    [TVM_NODE_LE] = COMPARISON("at_most", "$a <= $b"),
    [TVM_NODE_And] = LOGICAL("both", "$a && $b", "$a & $b"),
    [TVM_NODE_Or] = LOGICAL("either", "$a || $b", "$a | $b"),
};

const TvmSpelling tvm_c_wrapping[TVM_NODE_Or + 1] = {
    [TVM_NODE_Add] = {"add", SAME("($T)(($U)$a + ($U)$b)")},
    [TVM_NODE_Sub] = {"subtract", SAME("($T)(($U)$a - ($U)$b)")},
    [TVM_NODE_Mul] = {"multiply", SAME("($T)(($U)$a * ($U)$b)")},
    [TVM_NODE_Div] = {"divide", SAME("$a / $b"), UNPADDED, LEVELS(PRODUCT, PRODUCT, UNARY)},
    [TVM_NODE_Mod] = {"modulo", SAME("$a % $b"), UNPADDED, LEVELS(PRODUCT, PRODUCT, UNARY)},
    [TVM_NODE_Min] = {"min", .element = "$a < $b ? $a : $b",
                      .whole = "$b ^ (($a ^ $b) & ($T)($a < $b))"},
    [TVM_NODE_Max] = {"max", .element = "$a < $b ? $b : $a",
                      .whole = "$a ^ (($a ^ $b) & ($T)($a < $b))"},
};

static const char bit_counts[] = "TVM_INLINE int count_ones(uint64_t x) {\n"
                                 "    int count = 0;\n"
                                 "    for (; x; x &= x - 1) count++;\n"
                                 "    return count;\n"
                                 "}\n\n"
                                 "TVM_INLINE int count_digits(uint64_t x) {\n"
                                 "#if TVM_GNU_C\n"
                                 "    return x ? 64 - __builtin_clzll(x) : 0;\n"
                                 "#else\n"
                                 "    int count = 0;\n"
                                 "    for (; x; x >>= 1) count++;\n"
                                 "    return count;\n"
                                 "#endif\n"
                                 "}\n\n";

/* Clang turns a loop of fmaf into one instruction. GCC does so too late to keep tiles in registers.
 */
static const char fused[] =
    "#if TVM_GNU_C && !defined(__clang__) && defined(__FMA__)\n"
    "#define TVM_FMA_32x4 __builtin_ia32_vfmaddps\n"
    "#define TVM_FMA_32x8 __builtin_ia32_vfmaddps256\n"
    "#define TVM_FMA_64x2 __builtin_ia32_vfmaddpd\n"
    "#define TVM_FMA_64x4 __builtin_ia32_vfmaddpd256\n"
    "#ifdef __AVX512F__\n"
    "#define TVM_FMA_32x16(a, b, c) __builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4)\n"
    "#define TVM_FMA_64x8(a, b, c) __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, 4)\n"
    "#endif\n"
    "#endif\n\n";

const TvmSpelling tvm_c_intrinsics[TVM_CALL_CLZ + 1] = {
    [TVM_CALL_ABS] = LIBM("abs", "fabs$f($a)"),
    [TVM_CALL_FLOOR] = LIBM("floor", "floor$f($a)"),
    [TVM_CALL_CEIL] = LIBM("ceil", "ceil$f($a)"),
    [TVM_CALL_TRUNC] = LIBM("trunc", "trunc$f($a)"),
    [TVM_CALL_ROUND] = LIBM("round", "round$f($a)"),
    [TVM_CALL_NEARBYINT] = LIBM("nearbyint", "nearbyint$f($a)"),
    [TVM_CALL_SQRT] = LIBM("sqrt", "sqrt$f($a)"),
    [TVM_CALL_LIBM_EXP] = LIBM("exp", "exp$f($a)"),
    [TVM_CALL_LIBM_LOG] = LIBM("log", "log$f($a)"),
    [TVM_CALL_EXP] = LIBM("exp", "exp$f($a)"),
    [TVM_CALL_LOG] = LIBM("log", "log$f($a)"),
    [TVM_CALL_TANH] = LIBM("tanh", "tanh$f($a)"),
    [TVM_CALL_ERF] = LIBM("erf", "erf$f($a)"),
    [TVM_CALL_SIN] = LIBM("sin", "sin$f($a)"),
    [TVM_CALL_COS] = LIBM("cos", "cos$f($a)"),
    [TVM_CALL_EXP2] = LIBM("exp2", "exp2$f($a)"),
    [TVM_CALL_EXP10] = LIBM("exp10", "pow$f(10, $a)"), /* exp10 is not in the standard */
    [TVM_CALL_EXPM1] = LIBM("expm1", "expm1$f($a)"),
    [TVM_CALL_LOG2] = LIBM("log2", "log2$f($a)"),
    [TVM_CALL_LOG10] = LIBM("log10", "log10$f($a)"),
    [TVM_CALL_LOG1P] = LIBM("log1p", "log1p$f($a)"),
    [TVM_CALL_TAN] = LIBM("tan", "tan$f($a)"),
    [TVM_CALL_SINH] = LIBM("sinh", "sinh$f($a)"),
    [TVM_CALL_COSH] = LIBM("cosh", "cosh$f($a)"),
    [TVM_CALL_ASIN] = LIBM("asin", "asin$f($a)"),
    [TVM_CALL_ACOS] = LIBM("acos", "acos$f($a)"),
    [TVM_CALL_ATAN] = LIBM("atan", "atan$f($a)"),
    [TVM_CALL_ASINH] = LIBM("asinh", "asinh$f($a)"),
    [TVM_CALL_ACOSH] = LIBM("acosh", "acosh$f($a)"),
    [TVM_CALL_ATANH] = LIBM("atanh", "atanh$f($a)"),
    [TVM_CALL_ATAN2] = LIBM("atan2", "atan2$f($a, $b)"),
    [TVM_CALL_HYPOT] = LIBM("hypot", "hypot$f($a, $b)"),
    [TVM_CALL_POWER] = LIBM("power", "pow$f($a, $b)"),
    [TVM_CALL_FMA] = {"fma", "fma$f($a, $b, $c)", "TVM_FMA_$Wx$L($a, $b, $c)",
                      "defined(TVM_FMA_$Wx$L)", .needs = fused, LEVELS(ATOM, ANY, ANY)},
    [TVM_CALL_BITWISE_AND] = BITWISE("bitwise_and", "$a & $b"),
    [TVM_CALL_BITWISE_OR] = BITWISE("bitwise_or", "$a | $b"),
    [TVM_CALL_BITWISE_XOR] = BITWISE("bitwise_xor", "$a ^ $b"),
    [TVM_CALL_SHIFT_LEFT] = {"shift_left", SAME("($T)(($U)$a << ($U)$b)")},
    [TVM_CALL_SHIFT_RIGHT] = {"shift_right", SAME("($T)($a >> $b)")},
    [TVM_CALL_POPCOUNT] = {"popcount", "($T)count_ones((uint$W_t)$a)", .needs = bit_counts},
    [TVM_CALL_CLZ] = {"clz", "($T)($W - count_digits((uint$W_t)$a))", .needs = bit_counts},
};

const char *tvm_c_element_type(DLDataType dtype) {
    if (dtype.code == TVM_DTYPE_BOOL) return "bool";
    if (tvm_is_float(dtype) && dtype.bits > 16) return dtype.bits == 32 ? "float" : "double";
    return tvm_format("%sint%d_t", dtype.code == kDLInt ? "" : "u", dtype.bits);
}
