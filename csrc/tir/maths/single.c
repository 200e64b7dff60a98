/* csrc/tir/maths/single.c: log1p and expm1 in float32 alone, for a GPU that has no float64.
 *
 * Softplus, ELU and log_softmax need them. Both are Kahan's: the rounding error of `u`, which is
 * near 1, cancels in the quotient of u - 1 and log u. */
#include "tir/maths/functions.h"

static TvmExpr *log_one_plus(TvmFormula *formula, TvmExpr *x) {
    TvmExpr *one = tvm_real_like(x, 1);
    TvmExpr *u = tvm_step(formula, "u", tvm_add(x, one));
    TvmExpr *logarithm = tvm_step(formula, "logarithm", tvm_expand_log(formula, u));
    TvmExpr *near = tvm_mul(logarithm, tvm_div(x, tvm_sub(u, one)));
    near = tvm_select(tvm_eq(u, one), x, near);
    return tvm_select_below(formula, x, 0x1p24, near, logarithm);
}

static TvmExpr *exp_minus_one(TvmFormula *formula, TvmExpr *x) {
    TvmExpr *one = tvm_real_like(x, 1);
    TvmExpr *u = tvm_step(formula, "u", tvm_expand_exp(formula, x));
    TvmExpr *far = tvm_step(formula, "far", tvm_sub(u, one));
    TvmExpr *near = tvm_mul(far, tvm_div(x, tvm_expand_log(formula, u)));
    near = tvm_select(tvm_eq(u, one), x, near);
    return tvm_select_below(formula, tvm_apply(TVM_CALL_ABS, x), 1, near, far);
}

TvmExpr *tvm_expand_in_float32(TvmFormula *formula, TvmIntrinsic intrinsic, TvmExpr *x) {
    if (intrinsic == TVM_CALL_LOG1P) return log_one_plus(formula, x);
    return intrinsic == TVM_CALL_EXPM1 ? exp_minus_one(formula, x) : NULL;
}
