/* csrc/tir/maths/formula.h: writing straight-line arithmetic that works at any lane count. */
#ifndef TVM_TIR_MATHS_FORMULA_H
#define TVM_TIR_MATHS_FORMULA_H

#include "ir/expr.h"

/* The named steps of a computation so far. */
typedef struct TvmFormula {
    TvmVector *vars, *values;
} TvmFormula;

TvmFormula tvm_formula(void);
/* Names a value that is used more than once. */
TvmExpr *tvm_step(TvmFormula *formula, const char *name, TvmExpr *value);
/* The result inside a Bind for each step. */
TvmExpr *tvm_formula_close(const TvmFormula *formula, TvmExpr *result);

/* A constant with the dtype and lanes of `model`. */
TvmExpr *tvm_real_like(const TvmExpr *model, double value);
TvmExpr *tvm_integer_like(const TvmExpr *model, int64_t value);

TvmExpr *tvm_apply(TvmIntrinsic intrinsic, TvmExpr *x);
TvmExpr *tvm_apply_to_both(TvmIntrinsic intrinsic, TvmExpr *a, TvmExpr *b);
TvmExpr *tvm_fma(TvmExpr *a, TvmExpr *b, TvmExpr *c);
TvmExpr *tvm_negate(TvmExpr *x);
TvmExpr *tvm_bits_of(TvmExpr *x); /* as a signed integer of the same width */
TvmExpr *tvm_shift_left(TvmExpr *x, int count);
TvmExpr *tvm_shift_right(TvmExpr *x, int count);
/* `x`, negated where the sign bit of `sign` is set. */
TvmExpr *tvm_times_sign(TvmExpr *x, TvmExpr *sign);
/* `near` where `size` is below `limit`, and else `far`. Both become steps, so nothing branches. */
TvmExpr *tvm_select_below(TvmFormula *formula, TvmExpr *size, double limit, TvmExpr *near,
                          TvmExpr *far);

/* Of a float32 or float64. */
int tvm_fraction_bits(const TvmExpr *model);
/* ln 2 in two parts. The first is short, so that its product with an exponent is exact. */
TvmExpr *tvm_ln2_high(const TvmExpr *model);
TvmExpr *tvm_ln2_low(const TvmExpr *model);

/* The rest use `x` more than once, so it must be a step. */

/* Both keep NaN, and are one instruction on x86, which Min and Max are not. */
TvmExpr *tvm_at_most(TvmExpr *x, double limit);
TvmExpr *tvm_at_least(TvmExpr *x, double limit);
/* scale * (c[0] + c[1] x + ...), with the scale folded into the coefficients. */
TvmExpr *tvm_polynomial(TvmExpr *x, const double *coefficients, size_t count, double scale);
#define TVM_POLYNOMIAL(x, array, scale)                                                            \
    tvm_polynomial(x, array, sizeof(array) / sizeof((array)[0]), scale)

#endif
