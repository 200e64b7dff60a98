/* csrc/codegen/source/c_family.h: what the tables of C and of its kin have in common. */
#ifndef TVM_CODEGEN_SOURCE_C_FAMILY_H
#define TVM_CODEGEN_SOURCE_C_FAMILY_H

#include "codegen/source/dialect.h"
#include "ir/expr.h"

#define LEVELS(result, of_first, of_others)                                                        \
    .level = TVM_LEVEL_##result, .first = TVM_LEVEL_##of_first, .others = TVM_LEVEL_##of_others
#define SAME(text) .element = (text), .whole = (text)
/* The lanes that only fill a vector up have no memory, and may hold 0. */
#define UNPADDED .when = "TVM_GNU_C && $L == $P"
#define SUM(label, text)                                                                           \
    { label, SAME(text), LEVELS(SUM, SUM, PRODUCT) }
#define PRODUCT(label, text)                                                                       \
    { label, SAME(text), LEVELS(PRODUCT, PRODUCT, UNARY) }
#define COMPARISON(label, text)                                                                    \
    { label, .element = (text), .whole = "($T)(" text ")", LEVELS(COMPARISON, SUM, SUM) }
#define LOGICAL(label, text, on_masks)                                                             \
    { label, .element = (text), .whole = (on_masks), LEVELS(ANY, COMPARISON, COMPARISON) }
#define BITWISE(label, text)                                                                       \
    { label, SAME(text), LEVELS(ANY, UNARY, UNARY) }
#define LIBM(label, text)                                                                          \
    { label, .element = (text), LEVELS(ATOM, ANY, ANY) }

/* Rows of a table of operations. */
#define LOGIC_OF_C                                                                                 \
    [TVM_OP_NOT] = {"invert", "!$a", "~$a", LEVELS(UNARY, UNARY, UNARY)},                          \
    [TVM_OP_XOR] = {"differ", "$a != $b", "$a ^ $b", LEVELS(COMPARISON, ATOM, ATOM)},              \
    [TVM_OP_CHOOSE] = {"choose", "$a ? $b : $c", LEVELS(ANY, COMPARISON, COMPARISON)}
#define SCALAR_ACCESSES(index)                                                                     \
    [TVM_OP_LOAD] = {"load", "$a[" index "]", LEVELS(ATOM, ANY, ANY)}, [TVM_OP_STORE] = {          \
                                                                           "store",                \
                                                                           "$a[" index "] = $c;",  \
                                                                           LEVELS(ANY, ANY, ANY)}
#define CASTS_OF_C                                                                                 \
    [TVM_OP_CONVERT] = {"convert", "($T)$a", LEVELS(UNARY, UNARY, UNARY)}, [TVM_OP_NARROW] = {     \
                                                                               "convert",          \
                                                                               "($T)$a",           \
                                                                               LEVELS(UNARY,       \
                                                                                      UNARY,       \
                                                                                      UNARY)}

/* Rows of a table of intrinsics, which GLSL and WGSL spell alike. */
/* clang-format off */
#define INTRINSICS_OF_SHADERS                                                                      \
    [TVM_CALL_ABS] = LIBM("abs", "abs($a)"),                                                       \
    [TVM_CALL_FLOOR] = LIBM("floor", "floor($a)"),                                                 \
    [TVM_CALL_CEIL] = LIBM("ceil", "ceil($a)"),                                                    \
    [TVM_CALL_TRUNC] = LIBM("trunc", "trunc($a)"),                                                 \
    [TVM_CALL_SQRT] = LIBM("sqrt", "sqrt($a)"),                                                    \
    [TVM_CALL_FMA] = LIBM("fma", "fma($a, $b, $c)"),                                               \
    [TVM_CALL_BITWISE_AND] = BITWISE("bitwise_and", "$a & $b"),                                    \
    [TVM_CALL_BITWISE_OR] = BITWISE("bitwise_or", "$a | $b"),                                      \
    [TVM_CALL_BITWISE_XOR] = BITWISE("bitwise_xor", "$a ^ $b")
/* clang-format on */

/* Rows of a dialect. The second is for one whose kernels are C's own functions. */
#define STATEMENTS_OF_C                                                                            \
    .parameter = "$T $N", .variable = "$T $N;", .loop = "for ($T $N = $a; $b; $N++) {"
#define KERNELS_OF_C                                                                               \
    .plain = tvm_c_plain, .wrapping = tvm_c_wrapping, .usual_intrinsics = tvm_c_intrinsics,        \
    .lane = "$a", .with_result = "    $T r;\n$B    return r;\n",                                   \
    .declaration = "const $T $N = $a;", STATEMENTS_OF_C

/* The body of a function that fills in a TvmLaunchFailure, given the start of a
 * compare-and-swap, and a conversion to int. */
#define REPORTING(swap, low)                                                                       \
    " {\n"                                                                                         \
    "    if (" swap ", 0, check) != 0) return;\n"                                                  \
    "    failure[2] = " low "(index), failure[3] = " low "(index >> 32);\n"                        \
    "    failure[4] = " low "(extent), failure[5] = " low "(extent >> 32);\n"                      \
    "}\n\n"

extern const TvmSpelling tvm_c_plain[TVM_NODE_Or + 1], tvm_c_wrapping[TVM_NODE_Or + 1];
extern const TvmSpelling tvm_c_intrinsics[TVM_CALL_CLZ + 1];
const char *tvm_c_element_type(DLDataType dtype);

#endif
