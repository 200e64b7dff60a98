/* csrc/tir/maths/arctangent.c: the angle of a point, from a series in the first octant.
 *
 * Above tan(pi / 8), atan(t) is pi / 4 + atan((t - 1) / (t + 1)). */
#include "tir/maths/functions.h"

/* atan(t) / t in terms of t^2, for |t| <= tan(pi / 8) */
static const double ATAN[] = {1,        -1.0 / 3,  1.0 / 5,  -1.0 / 7,  1.0 / 9,  -1.0 / 11,
                              1.0 / 13, -1.0 / 15, 1.0 / 17, -1.0 / 19, 1.0 / 21, -1.0 / 23};

/* atan(t), for t from 0 to 1 */
static TvmExpr *octant_angle(TvmFormula *formula, TvmExpr *t) {
    TvmExpr *one = tvm_real_like(t, 1);
    TvmExpr *turned = tvm_div(tvm_sub(t, one), tvm_add(t, one));
    TvmExpr *r = tvm_step(formula, "r", tvm_select_below(formula, t, M_SQRT2 - 1, t, turned));
    TvmExpr *start =
        tvm_select_below(formula, t, M_SQRT2 - 1, tvm_real_like(t, 0), tvm_real_like(t, M_PI_4));
    TvmExpr *square = tvm_step(formula, "square", tvm_mul(r, r));
    return tvm_step(formula, "angle", tvm_fma(TVM_POLYNOMIAL(square, ATAN, 1), r, start));
}

static TvmExpr *reflect_if(TvmFormula *formula, TvmExpr *condition, double sum, TvmExpr *angle) {
    TvmExpr *reflected = tvm_sub(tvm_real_like(angle, sum), angle);
    return tvm_step(formula, "angle", tvm_select(condition, reflected, angle));
}

TvmExpr *tvm_wide_atan2(TvmFormula *formula, TvmExpr *y, TvmExpr *x) {
    TvmExpr *rise = tvm_step(formula, "rise", tvm_apply(TVM_CALL_ABS, y));
    TvmExpr *run = tvm_step(formula, "run", tvm_apply(TVM_CALL_ABS, x));
    TvmExpr *is_steep = tvm_step(formula, "is_steep", tvm_lt(run, rise));
    TvmExpr *t = tvm_step(
        formula, "t", tvm_div(tvm_select(is_steep, run, rise), tvm_select(is_steep, rise, run)));
    /* Two zeros or two infinities have no quotient. */
    TvmExpr *zero = tvm_real_like(x, 0);
    TvmExpr *tie = tvm_select(tvm_eq(run, zero), zero, tvm_real_like(x, 1));
    t = tvm_step(formula, "t", tvm_select(tvm_eq(rise, run), tie, t));

    TvmExpr *angle = reflect_if(formula, is_steep, M_PI_2, octant_angle(formula, t));
    TvmExpr *bits = tvm_bits_of(x);
    angle = reflect_if(formula, tvm_lt(bits, tvm_integer_like(bits, 0)), M_PI, angle);
    return tvm_times_sign(angle, y);
}
