/* csrc/tir/maths/derived.c: the float32 functions that follow from exp, log and atan2.
 *
 * Each is its textbook formula in float64, where nothing overflows, and which has the digits that
 * cancellation takes. Operands and results here are float64. */
#include "tir/maths/functions.h"

static TvmExpr *plus(TvmExpr *x, double term) {
    return tvm_add(x, tvm_real_like(x, term));
}

static TvmExpr *times(TvmExpr *x, double factor) {
    return tvm_mul(x, tvm_real_like(x, factor));
}

static TvmExpr *root(TvmExpr *x) {
    return tvm_apply(TVM_CALL_SQRT, x);
}

static TvmExpr *size_of(TvmFormula *formula, TvmExpr *x) {
    return tvm_step(formula, "size", tvm_apply(TVM_CALL_ABS, x));
}

static TvmExpr *exponential(TvmFormula *formula, TvmExpr *x) {
    return tvm_wide_exp(formula, tvm_step(formula, "x", x));
}

static TvmExpr *logarithm(TvmFormula *formula, TvmExpr *x) {
    return tvm_wide_log(formula, tvm_step(formula, "x", x));
}

/* Below this, adding 1 loses more digits than a series of two terms does. */
static const double TINY = 0x1p-18;

static TvmExpr *log_one_plus(TvmFormula *formula, TvmExpr *x) {
    x = tvm_step(formula, "x", x);
    TvmExpr *near = tvm_mul(x, plus(times(x, -0.5), 1));
    TvmExpr *far = logarithm(formula, plus(x, 1));
    return tvm_select_below(formula, size_of(formula, x), TINY, near, far);
}

static TvmExpr *hyperbolic_sine(TvmFormula *formula, TvmExpr *x) {
    TvmExpr *e = tvm_step(formula, "e", tvm_wide_expm1(formula, size_of(formula, x)));
    return tvm_times_sign(times(tvm_add(e, tvm_div(e, plus(e, 1))), 0.5), x);
}

static TvmExpr *hyperbolic_cosine(TvmFormula *formula, TvmExpr *x) {
    TvmExpr *e = tvm_step(formula, "e", exponential(formula, size_of(formula, x)));
    return tvm_add(times(e, 0.5), tvm_div(tvm_real_like(e, 0.5), e));
}

static TvmExpr *area_sine(TvmFormula *formula, TvmExpr *x) {
    TvmExpr *size = size_of(formula, x);
    TvmExpr *far = logarithm(formula, tvm_add(size, root(plus(tvm_mul(x, x), 1))));
    return tvm_times_sign(tvm_select_below(formula, size, TINY, size, far), x);
}

/* Two roots, so that every x below 1 gives NaN. */
static TvmExpr *area_cosine(TvmFormula *formula, TvmExpr *x) {
    return logarithm(formula, tvm_fma(root(plus(x, -1)), root(plus(x, 1)), x));
}

static TvmExpr *area_tangent(TvmFormula *formula, TvmExpr *x) {
    TvmExpr *size = size_of(formula, x);
    TvmExpr *ratio = tvm_div(times(size, 2), tvm_sub(tvm_real_like(x, 1), size));
    return tvm_times_sign(times(log_one_plus(formula, ratio), 0.5), x);
}

/* The other side of a right triangle whose hypotenuse is 1. The square of a float32 is exact. */
static TvmExpr *other_side(TvmFormula *formula, TvmExpr *x) {
    return tvm_step(formula, "side", root(tvm_sub(tvm_real_like(x, 1), tvm_mul(x, x))));
}

/* An infinity wins over a NaN. */
static TvmExpr *hypotenuse(TvmFormula *formula, TvmExpr *x, TvmExpr *y) {
    TvmExpr *infinity = tvm_real_like(x, INFINITY);
    TvmExpr *x_is_infinite = tvm_eq(size_of(formula, x), infinity);
    TvmExpr *is_infinite = tvm_or(x_is_infinite, tvm_eq(size_of(formula, y), infinity));
    return tvm_select(is_infinite, infinity, root(tvm_fma(x, x, tvm_mul(y, y))));
}

static TvmExpr *in_float64(TvmFormula *formula, TvmIntrinsic intrinsic, TvmExpr *x, TvmExpr *y) {
    switch (intrinsic) {
    case TVM_CALL_EXP2: return exponential(formula, times(x, M_LN2));
    case TVM_CALL_EXP10: return exponential(formula, times(x, M_LN10));
    case TVM_CALL_EXPM1: return tvm_wide_expm1(formula, x);
    case TVM_CALL_LOG2: return times(logarithm(formula, x), M_LOG2E);
    case TVM_CALL_LOG10: return times(logarithm(formula, x), M_LOG10E);
    case TVM_CALL_LOG1P: return log_one_plus(formula, x);
    case TVM_CALL_SINH: return hyperbolic_sine(formula, x);
    case TVM_CALL_COSH: return hyperbolic_cosine(formula, x);
    case TVM_CALL_ASINH: return area_sine(formula, x);
    case TVM_CALL_ACOSH: return area_cosine(formula, x);
    case TVM_CALL_ATANH: return area_tangent(formula, x);
    case TVM_CALL_ASIN: return tvm_wide_atan2(formula, x, other_side(formula, x));
    case TVM_CALL_ACOS: return tvm_wide_atan2(formula, other_side(formula, x), x);
    case TVM_CALL_ATAN: return tvm_wide_atan2(formula, x, tvm_real_like(x, 1));
    case TVM_CALL_ATAN2: return tvm_wide_atan2(formula, x, y);
    case TVM_CALL_HYPOT: return hypotenuse(formula, x, y);
    default: return NULL;
    }
}

TvmExpr *tvm_expand_derived(TvmFormula *formula, TvmIntrinsic intrinsic, TvmExpr *x, TvmExpr *y) {
    TvmExpr *wide_x = tvm_step(formula, "wide", tvm_cast(TVM_FLOAT64, x));
    TvmExpr *wide_y = y ? tvm_step(formula, "wide", tvm_cast(TVM_FLOAT64, y)) : wide_x;
    TvmExpr *result = in_float64(formula, intrinsic, wide_x, wide_y);
    return result ? tvm_cast(x->dtype, result) : NULL;
}
