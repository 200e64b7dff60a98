/* csrc/tir/maths/functions.h: the expansions. docs/maths.md gives the error of each.
 *
 * Each takes operands that are steps of the formula, and adds its own steps. None needs a fused
 * multiply-add to meet its bound. */
#ifndef TVM_TIR_MATHS_FUNCTIONS_H
#define TVM_TIR_MATHS_FUNCTIONS_H

#include <math.h>

#include "tir/maths/formula.h"

/* Of float32; exp, sigmoid and log also of float64. */
TvmExpr *tvm_expand_exp(TvmFormula *formula, TvmExpr *x);
TvmExpr *tvm_exp_of_negative(TvmFormula *formula, TvmExpr *x); /* for x <= 0, or NaN */
TvmExpr *tvm_expand_sigmoid(TvmFormula *formula, TvmExpr *x);
TvmExpr *tvm_expand_tanh(TvmFormula *formula, TvmExpr *x);
TvmExpr *tvm_expand_erf(TvmFormula *formula, TvmExpr *x);
TvmExpr *tvm_expand_log(TvmFormula *formula, TvmExpr *x);
TvmExpr *tvm_expand_sin(TvmFormula *formula, TvmExpr *x);
TvmExpr *tvm_expand_cos(TvmFormula *formula, TvmExpr *x);
TvmExpr *tvm_expand_tan(TvmFormula *formula, TvmExpr *x);
/* Those of the next that have a form in float32 alone, a little less exact; otherwise NULL. */
TvmExpr *tvm_expand_in_float32(TvmFormula *formula, TvmIntrinsic intrinsic, TvmExpr *x);
/* The float32 functions that are computed in float64. `y` need not be a step, and is NULL for
 * those of one operand. The result is NULL if the intrinsic is not among them. */
TvmExpr *tvm_expand_derived(TvmFormula *formula, TvmIntrinsic intrinsic, TvmExpr *x, TvmExpr *y);

/* Of float32 or float64. The exponent need not be a step. NULL leaves the call to the C library. */
TvmExpr *tvm_expand_power(TvmFormula *formula, TvmExpr *base, TvmExpr *exponent);
TvmExpr *tvm_expand_integer_power(TvmFormula *formula, TvmExpr *base, TvmExpr *exponent);

/* The logarithm of a float32 or float64, as a float64 good to 11 digits. */
TvmExpr *tvm_wide_log(TvmFormula *formula, TvmExpr *x);
/* The exponential of a float64, good to 9 digits wherever float32 can hold it. */
TvmExpr *tvm_wide_exp(TvmFormula *formula, TvmExpr *x);
TvmExpr *tvm_wide_expm1(TvmFormula *formula, TvmExpr *x); /* likewise */
/* The angle of a point in float64, good to 10 digits. */
TvmExpr *tvm_wide_atan2(TvmFormula *formula, TvmExpr *y, TvmExpr *x);

#endif
