/* csrc/tir/maths/exponential.c: exp, and the functions that are built on it.
 *
 * All write x = n ln 2 + r with n whole and |r| <= ln 2 / 2, so that exp(x) = 2^n exp(r). The
 * float32 polynomials minimise the largest relative error of the result. */
#include <math.h>

#include "tir/maths/functions.h"

enum { FLOAT32_BIAS = 127, FLOAT64_BIAS = 1023 };

/* exp(r). The first terms of the second are enough for a result in float32. */
static const double EXP[] = {
    1, 1, 0.49999994, 0.166665211, 0.0416682772, 0.00836868677, 0.00138198247};
static const double FLOAT64_EXP[] = {1,
                                     1,
                                     1.0 / 2,
                                     1.0 / 6,
                                     1.0 / 24,
                                     1.0 / 120,
                                     1.0 / 720,
                                     1.0 / 5040,
                                     1.0 / 40320,
                                     1.0 / 362880,
                                     1.0 / 3628800,
                                     1.0 / 39916800,
                                     1.0 / 479001600,
                                     1.0 / 6227020800};
enum { WIDE_EXP_TERMS = 9 };
/* ((exp(2r) - 1) / 2 - r) / r^2, for |r| <= ln 2 / 4 */
static const double HALF_EXPM1[] = {0.99999994, 0.666661859, 0.333339483, 0.13386035, 0.0443862267};
/* erf(x) / x - 1 in terms of x^2, for |x| <= 1 */
static const double ERF_NEAR[] = {0.128379121,   -0.37612325,   0.112801753,
                                  -0.0267112274, 0.00491748378, -0.000563121634};
/* log(erfc(1 + t)), for t from 0 to 3. */
static const double LOG_ERFC[] = {-1.84960556,   -2.63895988,   -0.843218088,
                                  -0.0410471484, 0.00904631894, -0.00115696806};

typedef struct Rounded {
    TvmExpr *n;    /* a whole float */
    TvmExpr *bits; /* an integer whose low bits hold n + bias */
} Rounded;

/* Rounds x * factor by adding a number so large that the sum has no fraction. */
static Rounded round_product(TvmFormula *formula, TvmExpr *x, double factor, int bias) {
    TvmExpr *large = tvm_real_like(x, ldexp(1.5, tvm_fraction_bits(x)) + bias);
    TvmExpr *sum = tvm_step(formula, "sum", tvm_fma(x, tvm_real_like(x, factor), large));
    return (Rounded){tvm_step(formula, "n", tvm_sub(sum, large)), tvm_bits_of(sum)};
}

/* The float, like `model`, whose exponent field is the low bits of `bits`. */
static TvmExpr *power_of_two(const TvmExpr *model, TvmExpr *bits) {
    return tvm_reinterpret(model->dtype, tvm_shift_left(bits, tvm_fraction_bits(model)));
}

static TvmExpr *remainder_after(TvmFormula *formula, TvmExpr *x, TvmExpr *n) {
    TvmExpr *rough = tvm_fma(n, tvm_negate(tvm_ln2_high(x)), x);
    return tvm_step(formula, "r", tvm_fma(n, tvm_negate(tvm_ln2_low(x)), rough));
}

/* Below the lowest the exponential rounds to 0; above the highest even its half is infinite. */
static const double EXP_LOWEST = -104, EXP_HIGHEST = 90;
static const double FLOAT64_EXP_LOWEST = -746, FLOAT64_EXP_HIGHEST = 711;

/* For x <= 0 one factor does: 2^(n + 64) is in range, and the polynomial holds the 2^-64. */
TvmExpr *tvm_exp_of_negative(TvmFormula *formula, TvmExpr *x) {
    x = tvm_step(formula, "x", tvm_at_least(tvm_step(formula, "x", x), EXP_LOWEST));
    Rounded rounded = round_product(formula, x, M_LOG2E, FLOAT32_BIAS + 64);
    TvmExpr *mantissa = TVM_POLYNOMIAL(remainder_after(formula, x, rounded.n), EXP, 0x1p-64);
    return tvm_mul(mantissa, power_of_two(x, rounded.bits));
}

TvmExpr *tvm_expand_exp(TvmFormula *formula, TvmExpr *x) {
    bool is_wide = x->dtype.bits == 64;
    x = tvm_step(formula, "x", tvm_at_most(x, is_wide ? FLOAT64_EXP_HIGHEST : EXP_HIGHEST));
    x = tvm_step(formula, "x", tvm_at_least(x, is_wide ? FLOAT64_EXP_LOWEST : EXP_LOWEST));
    /* 2^n itself is out of range at both ends, so it is applied in two halves. */
    Rounded rounded =
        round_product(formula, x, M_LOG2E, 2 * (is_wide ? FLOAT64_BIAS : FLOAT32_BIAS));
    TvmExpr *half = tvm_step(formula, "half", tvm_shift_right(rounded.bits, 1));
    TvmExpr *r = remainder_after(formula, x, rounded.n);
    TvmExpr *mantissa = is_wide ? TVM_POLYNOMIAL(r, FLOAT64_EXP, 1) : TVM_POLYNOMIAL(r, EXP, 1);
    return tvm_mul(tvm_mul(mantissa, power_of_two(x, half)),
                   power_of_two(x, tvm_sub(rounded.bits, half)));
}

TvmExpr *tvm_wide_exp(TvmFormula *formula, TvmExpr *x) {
    x = tvm_step(formula, "x", tvm_at_most(x, EXP_HIGHEST));
    x = tvm_step(formula, "x", tvm_at_least(x, EXP_LOWEST));
    Rounded rounded = round_product(formula, x, M_LOG2E, FLOAT64_BIAS);
    TvmExpr *r = tvm_step(formula, "r", tvm_fma(rounded.n, tvm_real_like(x, -M_LN2), x));
    return tvm_mul(tvm_polynomial(r, FLOAT64_EXP, WIDE_EXP_TERMS, 1),
                   power_of_two(x, rounded.bits));
}

TvmExpr *tvm_wide_expm1(TvmFormula *formula, TvmExpr *x) {
    TvmExpr *near = tvm_mul(tvm_polynomial(x, FLOAT64_EXP + 1, WIDE_EXP_TERMS - 1, 1), x);
    TvmExpr *far = tvm_sub(tvm_wide_exp(formula, x), tvm_real_like(x, 1));
    return tvm_select_below(formula, tvm_apply(TVM_CALL_ABS, x), M_LN2 / 2, near, far);
}

/* With e = exp(-|x|), which cannot overflow: 1 / (1 + e), or e / (1 + e) for negative x. */
TvmExpr *tvm_expand_sigmoid(TvmFormula *formula, TvmExpr *x) {
    TvmExpr *one = tvm_real_like(x, 1);
    TvmExpr *negative = tvm_negate(tvm_apply(TVM_CALL_ABS, x));
    TvmExpr *e = x->dtype.bits == 32 ? tvm_exp_of_negative(formula, negative)
                                     : tvm_expand_exp(formula, tvm_step(formula, "x", negative));
    e = tvm_step(formula, "e", e);
    return tvm_div(tvm_select(tvm_lt(x, tvm_real_like(x, 0)), e, one), tvm_add(e, one));
}

/* h / (h + 1) with h = (exp(2|x|) - 1) / 2, which is computed without cancellation near 0. */
TvmExpr *tvm_expand_tanh(TvmFormula *formula, TvmExpr *x) {
    TvmExpr *size = tvm_step(formula, "size", tvm_apply(TVM_CALL_ABS, x));
    size = tvm_step(formula, "size", tvm_at_most(size, 10)); /* tanh(10) rounds to 1 */
    Rounded rounded = round_product(formula, size, 2 * M_LOG2E, FLOAT32_BIAS);
    /* One part of ln 2 is enough: tanh flattens faster than the error grows. */
    TvmExpr *r = tvm_step(formula, "r", tvm_fma(rounded.n, tvm_real_like(x, -M_LN2 / 2), size));
    TvmExpr *reduced = tvm_fma(TVM_POLYNOMIAL(r, HALF_EXPM1, 1), tvm_mul(r, r), r);
    TvmExpr *scale = tvm_step(formula, "scale", power_of_two(x, rounded.bits));
    TvmExpr *offset = tvm_fma(scale, tvm_real_like(x, 0.5), tvm_real_like(x, -0.5));
    TvmExpr *h = tvm_step(formula, "h", tvm_fma(scale, reduced, offset));
    return tvm_times_sign(tvm_div(h, tvm_add(h, tvm_real_like(x, 1))), x);
}

TvmExpr *tvm_expand_erf(TvmFormula *formula, TvmExpr *x) {
    TvmExpr *one = tvm_real_like(x, 1);
    TvmExpr *size = tvm_step(formula, "size", tvm_apply(TVM_CALL_ABS, x));
    size = tvm_step(formula, "size", tvm_at_most(size, 4)); /* erf(4) rounds to 1 */
    TvmExpr *square = tvm_step(formula, "square", tvm_mul(size, size));
    TvmExpr *near = tvm_fma(TVM_POLYNOMIAL(square, ERF_NEAR, 1), size, size);
    near = tvm_step(formula, "near", near);
    TvmExpr *t = tvm_step(formula, "t", tvm_sub(size, one));
    TvmExpr *far = tvm_sub(one, tvm_exp_of_negative(formula, TVM_POLYNOMIAL(t, LOG_ERFC, 1)));
    far = tvm_step(formula, "far", far);
    return tvm_times_sign(tvm_select(tvm_lt(size, one), near, far), x);
}
