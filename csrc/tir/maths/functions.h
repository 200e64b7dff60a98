/* csrc/tir/maths/functions.h: the expansions. docs/maths.md gives the error of each.
 *
 * Each takes operands that are steps of the formula, and adds its own steps. None needs a fused
 * multiply-add to meet its bound. */
#ifndef TVM_TIR_MATHS_FUNCTIONS_H
#define TVM_TIR_MATHS_FUNCTIONS_H

#include <math.h>

#include "tir/maths/formula.h"

/* ln 2 in two parts. The first is short, so that its product with an exponent is exact. */
#define TVM_LN2_HIGH 0.693359375
#define TVM_LN2_LOW (M_LN2 - TVM_LN2_HIGH)

/* Of float32; sigmoid also of float64. */
TvmExpr *tvm_expand_exp(TvmFormula *formula, TvmExpr *x);
TvmExpr *tvm_expand_sigmoid(TvmFormula *formula, TvmExpr *x);
TvmExpr *tvm_expand_tanh(TvmFormula *formula, TvmExpr *x);
TvmExpr *tvm_expand_erf(TvmFormula *formula, TvmExpr *x);
TvmExpr *tvm_expand_log(TvmFormula *formula, TvmExpr *x);
TvmExpr *tvm_expand_sin(TvmFormula *formula, TvmExpr *x);
TvmExpr *tvm_expand_cos(TvmFormula *formula, TvmExpr *x);

/* Of float32 or float64. The exponent need not be a step. NULL leaves the call to the C library. */
TvmExpr *tvm_expand_power(TvmFormula *formula, TvmExpr *base, TvmExpr *exponent);

/* The logarithm of a float32 that is not negative, as a float64 good to 11 digits. */
TvmExpr *tvm_wide_log(TvmFormula *formula, TvmExpr *x);
/* The exponential of a float64, good to 9 digits wherever float32 can hold it. */
TvmExpr *tvm_wide_exp(TvmFormula *formula, TvmExpr *x);

#endif
