/* csrc/tir/maths/logarithm.c: log.
 *
 * With x = 2^n m and m between sqrt(1/2) and sqrt(2), log(x) = n ln 2 + log(m). */
#include <float.h>
#include <math.h>

#include "tir/maths/functions.h"

/* (log(1 + f) - f) / f^2, with the least largest relative error of the result */
static const double LOG1P[] = {-0.499999911, 0.333339483, -0.250017822, 0.199621513,
                               -0.165701091, 0.149169251, -0.143093601, 0.0873943046};
/* atanh(s) / s in terms of s^2. The first terms are enough for a result in float32. */
static const double ATANH[] = {1,        1.0 / 3,  1.0 / 5,  1.0 / 7,  1.0 / 9, 1.0 / 11,
                               1.0 / 13, 1.0 / 15, 1.0 / 17, 1.0 / 19, 1.0 / 21};
enum { ATANH_TERMS = sizeof ATANH / sizeof *ATANH, WIDE_ATANH_TERMS = 7 };

typedef struct Parts {
    TvmExpr *n, *m; /* both of the operand's dtype */
} Parts;

/* Takes a positive, finite float apart. */
static Parts split(TvmFormula *formula, TvmExpr *x) {
    int fraction_bits = tvm_fraction_bits(x);
    TvmExpr *least_normal = tvm_real_like(x, x->dtype.bits == 32 ? FLT_MIN : DBL_MIN);
    TvmExpr *is_denormal = tvm_step(formula, "is_denormal", tvm_lt(x, least_normal));
    TvmExpr *scaled =
        tvm_step(formula, "scaled", tvm_mul(x, tvm_real_like(x, ldexp(1, fraction_bits))));
    TvmExpr *bits = tvm_step(formula, "bits", tvm_bits_of(tvm_select(is_denormal, scaled, x)));
    TvmExpr *lowest = tvm_bits_of(tvm_real_like(x, M_SQRT1_2));
    TvmExpr *n = tvm_step(formula, "n", tvm_shift_right(tvm_sub(bits, lowest), fraction_bits));
    TvmExpr *m = tvm_reinterpret(x->dtype, tvm_sub(bits, tvm_shift_left(n, fraction_bits)));
    TvmExpr *undo = tvm_select(is_denormal, tvm_real_like(x, fraction_bits), tvm_real_like(x, 0));
    /* Few targets convert vectors of int64 to floats. */
    n = tvm_cast(x->dtype, tvm_cast(TVM_INT32, n));
    return (Parts){tvm_step(formula, "n", tvm_sub(n, undo)), m};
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

/* log(1 + f) - f + `small`. With s = f / (2 + f), log(1 + f) is 2 atanh(s), and 2s is f - sf. */
static TvmExpr *log1p_excess(TvmFormula *formula, TvmExpr *f, TvmExpr *small) {
    if (f->dtype.bits == 32) return tvm_fma(TVM_POLYNOMIAL(f, LOG1P, 1), tvm_mul(f, f), small);
    TvmExpr *s = tvm_step(formula, "s", tvm_div(f, tvm_add(f, tvm_real_like(f, 2))));
    TvmExpr *square = tvm_step(formula, "square", tvm_mul(s, s));
    /* sf is in turn h - sh, where h has less error. */
    TvmExpr *h = tvm_step(formula, "h", tvm_mul(tvm_mul(f, f), tvm_real_like(f, 0.5)));
    TvmExpr *rest = tvm_fma(tvm_polynomial(square, ATANH + 1, ATANH_TERMS - 1, 2), square, h);
    return tvm_sub(tvm_fma(s, rest, small), h);
}

TvmExpr *tvm_expand_log(TvmFormula *formula, TvmExpr *x) {
    Parts parts = split(formula, x);
    TvmExpr *f = tvm_step(formula, "f", tvm_sub(parts.m, tvm_real_like(x, 1)));
    /* The terms are added from the smallest, and the largest is exact. */
    TvmExpr *sum = tvm_add(log1p_excess(formula, f, tvm_mul(parts.n, tvm_ln2_low(x))), f);
    return with_special_cases(formula, x, tvm_fma(parts.n, tvm_ln2_high(x), sum));
}

/* log(m) = 2 atanh(s), with s = (m - 1) / (m + 1). */
TvmExpr *tvm_wide_log(TvmFormula *formula, TvmExpr *x) {
    Parts parts = split(formula, x);
    TvmExpr *m = tvm_step(formula, "m", tvm_cast(TVM_FLOAT64, parts.m));
    TvmExpr *one = tvm_real_like(m, 1);
    TvmExpr *s = tvm_step(formula, "s", tvm_div(tvm_sub(m, one), tvm_add(m, one)));
    TvmExpr *square = tvm_step(formula, "square", tvm_mul(s, s));
    TvmExpr *whole = tvm_mul(tvm_cast(TVM_FLOAT64, parts.n), tvm_real_like(m, M_LN2));
    return with_special_cases(
        formula, x, tvm_fma(tvm_polynomial(square, ATANH, WIDE_ATANH_TERMS, 2), s, whole));
}
