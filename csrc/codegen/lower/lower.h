/* csrc/codegen/lower/lower.h: spelling out what no machine or language does as we define it.
 *
 * The result means the same, and leaves a back end only these to translate:
 *
 *   floats     Add Sub Mul Div Mod, comparisons, and calls. Nothing but `fma` may be fused.
 *   integers   Add Sub Mul, which wrap; Min Max, comparisons, bitwise calls, popcount and clz;
 *              Div and Mod by neither 0 nor -1; shifts by a count within the width
 *   bools      And Or Not, and bitwise_xor
 *   Cast       between numbers that are not 16-bit floats, and to an integer only if it fits */
#ifndef TVM_CODEGEN_LOWER_LOWER_H
#define TVM_CODEGEN_LOWER_LOWER_H

#include "arith/analyzer.h"
#include "tir/maths/formula.h"

/* What a back end does for itself. */
typedef struct TvmAbilities {
    /* Whether it takes a Cast between float16 and float32. Asked only if it matters; may be NULL.
     */
    bool (*converts_float16)(void *back_end);
    void *back_end;
    bool has_byte_dot; /* it takes dot_i8 and dot_u8_i8 */
    bool lacks_fmod;   /* Mod of float32 is to be spelled out, in float64 */
} TvmAbilities;

/* Takes a kernel as codegen.h describes it. Statements keep their kinds and their order. */
const TvmPrimFuncNode *tvm_lower_kernel(const TvmNode *kernel, TvmAbilities abilities);
/* For an expression that a back end makes itself. */
TvmExpr *tvm_lower_expr(TvmExpr *expr, TvmAbilities abilities);
/* `value`, which is lowered already, as `to`. */
TvmExpr *tvm_lowered_cast(TvmAbilities abilities, DLDataType to, TvmExpr *value);

/* ---- For the files of this folder. Operands are constants, or steps of the formula. ---- */

TvmExpr *tvm_lower_half_to_float32(TvmFormula *formula, TvmAbilities abilities, TvmExpr *x);
/* From float32 or float64, rounding once. */
TvmExpr *tvm_lower_float_to_half(TvmFormula *formula, TvmAbilities abilities, DLDataType half,
                                 TvmExpr *x);

/* A kind from Div to FloorMod, with what is known of its integer operands. */
typedef struct TvmDivision {
    TvmNodeKind kind;
    TvmExpr *a, *b;
    TvmBounds dividend, divisor;
} TvmDivision;

TvmExpr *tvm_lower_division(TvmFormula *formula, TvmDivision division);

/* These take any operands, and give NULL if a back end can take the operation as it is. */
TvmExpr *tvm_lower_binary(TvmFormula *formula, TvmAbilities abilities, const TvmBinaryNode *binary);
TvmExpr *tvm_lower_call(TvmFormula *formula, TvmAbilities abilities, const TvmCallNode *call);

/* A step, unless the value is a constant. */
TvmExpr *tvm_operand(TvmFormula *formula, const char *name, TvmExpr *value);
/* The same bits, as an unsigned integer. */
TvmExpr *tvm_as_unsigned(TvmExpr *x);

/* `intrinsic(x, constant)`, for integers. */
static inline TvmExpr *tvm_apply_with(TvmIntrinsic intrinsic, TvmExpr *x, int64_t constant) {
    return tvm_apply_to_both(intrinsic, x, tvm_integer_like(x, constant));
}

#endif
