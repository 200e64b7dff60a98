/* csrc/tir/maths/logarithm.c: log.
 *
 * With x = 2^n m and m between sqrt(1/2) and sqrt(2), log(x) = n ln 2 + log(m). */
#include <float.h>
#include <math.h>

#include "tir/maths/functions.h"

/* (log(1 + f) - f) / f^2, with the least largest relative error of the result */
static const double LOG1P[] = {-0.499999911, 0.333339483, -0.250017822, 0.199621513,
                               -0.165701091, 0.149169251, -0.143093601, 0.0873943046};
/* atanh(s) / s in terms of s^2 */
static const double ATANH[] = {1, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11, 1.0 / 13};

typedef struct Parts {
    TvmExpr *n, *m; /* both float32 */
} Parts;

/* Takes a positive, finite float32 apart. */
static Parts split(TvmFormula *formula, TvmExpr *x) {
    enum { FRACTION_BITS = FLT_MANT_DIG - 1 };
    TvmExpr *is_denormal = tvm_step(formula, "is_denormal", tvm_lt(x, tvm_real_like(x, FLT_MIN)));
    TvmExpr *scaled = tvm_step(formula, "scaled", tvm_mul(x, tvm_real_like(x, 1 << FRACTION_BITS)));
    TvmExpr *bits = tvm_step(formula, "bits", tvm_bits_of(tvm_select(is_denormal, scaled, x)));
    TvmExpr *lowest = tvm_bits_of(tvm_real_like(x, M_SQRT1_2));
    TvmExpr *n = tvm_step(formula, "n", tvm_shift_right(tvm_sub(bits, lowest), FRACTION_BITS));
    TvmExpr *m = tvm_reinterpret(x->dtype, tvm_sub(bits, tvm_shift_left(n, FRACTION_BITS)));
    TvmExpr *undo = tvm_select(is_denormal, tvm_real_like(x, FRACTION_BITS), tvm_real_like(x, 0));
    return (Parts){tvm_step(formula, "n", tvm_sub(tvm_cast(x->dtype, n), undo)), m};
}

/* `regular` where x is positive and finite. */
static TvmExpr *with_special_cases(TvmFormula *formula, TvmExpr *x, TvmExpr *regular) {
    TvmExpr *zero = tvm_real_like(x, 0);
    regular = tvm_step(formula, "regular", regular);
    TvmExpr *positive = tvm_select(tvm_lt(x, tvm_real_like(x, INFINITY)), regular,
                                   tvm_real_like(regular, INFINITY));
    TvmExpr *other =
        tvm_select(tvm_eq(x, zero), tvm_real_like(regular, -INFINITY), tvm_real_like(regular, NAN));
    return tvm_select(tvm_lt(zero, x), positive, other);
}

TvmExpr *tvm_expand_log(TvmFormula *formula, TvmExpr *x) {
    Parts parts = split(formula, x);
    TvmExpr *f = tvm_step(formula, "f", tvm_sub(parts.m, tvm_real_like(x, 1)));
    /* The terms are added from the smallest, and the largest is exact. */
    TvmExpr *sum = tvm_mul(parts.n, tvm_real_like(x, TVM_LN2_LOW));
    sum = tvm_add(tvm_fma(TVM_POLYNOMIAL(f, LOG1P, 1), tvm_mul(f, f), sum), f);
    return with_special_cases(formula, x, tvm_fma(parts.n, tvm_real_like(x, TVM_LN2_HIGH), sum));
}

/* log(m) = 2 atanh(s), with s = (m - 1) / (m + 1). */
TvmExpr *tvm_wide_log(TvmFormula *formula, TvmExpr *x) {
    Parts parts = split(formula, x);
    TvmExpr *m = tvm_step(formula, "m", tvm_cast(TVM_FLOAT64, parts.m));
    TvmExpr *one = tvm_real_like(m, 1);
    TvmExpr *s = tvm_step(formula, "s", tvm_div(tvm_sub(m, one), tvm_add(m, one)));
    TvmExpr *square = tvm_step(formula, "square", tvm_mul(s, s));
    TvmExpr *whole = tvm_mul(tvm_cast(TVM_FLOAT64, parts.n), tvm_real_like(m, M_LN2));
    return with_special_cases(formula, x, tvm_fma(TVM_POLYNOMIAL(square, ATANH, 2), s, whole));
}
