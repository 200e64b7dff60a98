/* csrc/tir/maths/power.c: power, by multiplication for a constant whole exponent, and otherwise
 * as exp(y log x) in float64, with the special cases of C's pow. */
#include <math.h>

#include "ir/scalar.h"
#include "tir/maths/functions.h"

/* The error of a product grows with the exponent, so beyond a cube it is taken in float64. */
enum { EXPONENT_LIMIT = 3, WIDE_EXPONENT_LIMIT = 1024 };

static TvmExpr *multiply_out(TvmFormula *formula, TvmExpr *base, unsigned exponent) {
    TvmExpr *product = NULL;
    for (; exponent > 0; exponent >>= 1) {
        if (exponent & 1) product = product ? tvm_mul(product, base) : base;
        if (exponent > 1) base = tvm_step(formula, "square", tvm_mul(base, base));
    }
    return product ? product : tvm_real_like(base, 1);
}

/* NULL if there would be too many multiplications, or too much error. */
static TvmExpr *whole_power(TvmFormula *formula, TvmExpr *base, double exponent) {
    double count = fabs(exponent);
    if (count != trunc(count) || count > WIDE_EXPONENT_LIMIT) return NULL;
    TvmExpr *factor = base;
    if (exponent < -1 || exponent > EXPONENT_LIMIT) {
        if (base->dtype.bits != 32) return NULL;
        factor = tvm_step(formula, "wide", tvm_cast(TVM_FLOAT64, base));
    }
    TvmExpr *product = multiply_out(formula, factor, (unsigned)count);
    if (exponent < 0) product = tvm_div(tvm_real_like(product, 1), product);
    return tvm_cast(base->dtype, product);
}

static TvmExpr *is_whole(TvmExpr *x) {
    return tvm_eq(tvm_apply(TVM_CALL_TRUNC, x), x);
}

static TvmExpr *float32_power(TvmFormula *formula, TvmExpr *x, TvmExpr *y) {
    TvmExpr *zero = tvm_real_like(x, 0), *one = tvm_real_like(x, 1);
    TvmExpr *size = tvm_step(formula, "size", tvm_apply(TVM_CALL_ABS, x));
    TvmExpr *logarithm = tvm_mul(tvm_cast(TVM_FLOAT64, y), tvm_wide_log(formula, size));
    TvmExpr *result = tvm_wide_exp(formula, tvm_step(formula, "logarithm", logarithm));
    result = tvm_step(formula, "result", tvm_cast(x->dtype, result));
    /* These are 1 even when the other operand is infinite or NaN. */
    result = tvm_select(tvm_or(tvm_eq(y, zero), tvm_eq(size, one)), one, result);

    TvmExpr *y_is_whole = tvm_step(formula, "is_whole", is_whole(y));
    TvmExpr *half = tvm_step(formula, "half", tvm_mul(y, tvm_real_like(y, 0.5)));
    TvmExpr *y_is_odd = tvm_and(y_is_whole, tvm_not(is_whole(half)));
    result = tvm_step(formula, "result", tvm_times_sign(result, tvm_select(y_is_odd, x, zero)));
    TvmExpr *x_is_negative = tvm_and(tvm_lt(x, zero), tvm_lt(size, tvm_real_like(x, INFINITY)));
    return tvm_select(tvm_and(x_is_negative, tvm_not(y_is_whole)), tvm_real_like(x, NAN), result);
}

TvmExpr *tvm_expand_power(TvmFormula *formula, TvmExpr *base, TvmExpr *exponent) {
    TvmScalar constant = {0};
    if (tvm_constant_value(exponent, &constant)) {
        TvmExpr *product = whole_power(formula, base, constant.as_float);
        if (product) return product;
    }
    if (base->dtype.bits != 32) return NULL;
    return float32_power(formula, base, tvm_step(formula, "y", exponent));
}

/* Squares once for each bit of the exponent. A constant exponent leaves only the squares it uses.
 */
TvmExpr *tvm_expand_integer_power(TvmFormula *formula, TvmExpr *base, TvmExpr *exponent) {
    TvmExpr *zero = tvm_integer_like(base, 0), *one = tvm_integer_like(base, 1);
    TvmExpr *product = one, *square = base;
    TvmScalar known = {0};
    if (!tvm_constant_value(exponent, &known)) exponent = tvm_step(formula, "y", exponent);
    for (int bit = 0; bit < base->dtype.bits; bit++) {
        TvmExpr *rest = tvm_shift_right(exponent, bit);
        if (tvm_constant_value(rest, &known) && known.as_int == 0) break;
        if (bit > 0) square = tvm_step(formula, "square", tvm_mul(square, square));
        TvmExpr *is_clear = tvm_eq(tvm_apply_to_both(TVM_CALL_BITWISE_AND, rest, one), zero);
        product = tvm_step(formula, "product", tvm_mul(product, tvm_select(is_clear, one, square)));
    }
    if (base->dtype.code != kDLInt) return product;
    TvmExpr *is_unit = tvm_eq(tvm_apply(TVM_CALL_ABS, base), one);
    return tvm_select(tvm_or(tvm_le(zero, exponent), is_unit), product, zero);
}
