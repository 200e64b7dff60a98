/* csrc/tir/maths/trigonometry.c: sin, cos and tan of float32, computed in float64.
 *
 * The angle is measured in turns, of which only the fraction matters. That fraction is found
 * exactly for any float32, with no table and no branch: 1 / 2 pi is cut into pieces of 24 bits,
 * whose products with x are exact, and each product sheds its own whole turns. */
#include <math.h>

#include "tir/maths/functions.h"

/* Their sum is 1 / 2 pi. The last product is below 2^-26, so it may be rounded. */
static const double TURNS_PER_RADIAN[] = {0x1.45f306p-3,         0x1.b9391p-28,  0x1.529fc2p-54,
                                          0x1.d5f47cp-80,        0x1.4d377p-104, 0x1.b6c52ap-131,
                                          0x1.3278872083fcap-155};
enum { PIECES = sizeof(TURNS_PER_RADIAN) / sizeof(TURNS_PER_RADIAN[0]) };

/* sin(r) / r in terms of r^2, good to 9 digits for |r| <= pi / 2 */
static const double SINE[] = {
    1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800};

static TvmExpr *signed_fraction(TvmFormula *formula, TvmExpr *value) {
    value = tvm_step(formula, "turns", value);
    return tvm_step(formula, "fraction", tvm_sub(value, tvm_apply(TVM_CALL_NEARBYINT, value)));
}

static TvmExpr *add_pieces(TvmExpr *sum, TvmExpr *const pieces[PIECES]) {
    for (int i = 0; i < PIECES; i++)
        sum = tvm_add(sum, pieces[i]);
    return sum;
}

/* sin(x + 2 pi phase), as a float64 */
static TvmExpr *shifted_sine(TvmFormula *formula, TvmExpr *x, double phase) {
    TvmExpr *wide = tvm_step(formula, "wide", tvm_cast(TVM_FLOAT64, x));
    TvmExpr *pieces[PIECES];
    for (int i = 0; i < PIECES; i++) {
        TvmExpr *turns = tvm_mul(wide, tvm_real_like(wide, TURNS_PER_RADIAN[i]));
        pieces[i] = i < PIECES - 1 ? signed_fraction(formula, turns) : turns;
    }
    /* A rough sum finds the nearest zero of the sine. Summing again from minus that zero cancels
     * exactly, which keeps the digits of a tiny remainder. */
    TvmExpr *start = tvm_real_like(wide, phase);
    TvmExpr *half_turns = tvm_mul(add_pieces(start, pieces), tvm_real_like(wide, 2));
    TvmExpr *zero = tvm_mul(tvm_apply(TVM_CALL_NEARBYINT, half_turns), tvm_real_like(wide, 0.5));
    zero = tvm_step(formula, "zero", zero);
    TvmExpr *turns = add_pieces(tvm_sub(start, zero), pieces);

    TvmExpr *is_rising = tvm_eq(zero, tvm_apply(TVM_CALL_NEARBYINT, zero));
    TvmExpr *radians_per_turn =
        tvm_select(is_rising, tvm_real_like(wide, 2 * M_PI), tvm_real_like(wide, -2 * M_PI));
    TvmExpr *r = tvm_step(formula, "r", tvm_mul(turns, radians_per_turn));
    TvmExpr *square = tvm_step(formula, "square", tvm_mul(r, r));
    return tvm_mul(TVM_POLYNOMIAL(square, SINE, 1), r);
}

TvmExpr *tvm_expand_sin(TvmFormula *formula, TvmExpr *x) {
    /* Going through |x| keeps the sign of a zero. */
    return tvm_times_sign(tvm_cast(x->dtype, shifted_sine(formula, tvm_apply(TVM_CALL_ABS, x), 0)),
                          x);
}

TvmExpr *tvm_expand_cos(TvmFormula *formula, TvmExpr *x) {
    return tvm_cast(x->dtype, shifted_sine(formula, x, 0.25));
}

TvmExpr *tvm_expand_tan(TvmFormula *formula, TvmExpr *x) {
    TvmExpr *size = tvm_step(formula, "size", tvm_apply(TVM_CALL_ABS, x));
    TvmExpr *sine = shifted_sine(formula, size, 0), *cosine = shifted_sine(formula, size, 0.25);
    return tvm_times_sign(tvm_cast(x->dtype, tvm_div(sine, cosine)), x);
}
