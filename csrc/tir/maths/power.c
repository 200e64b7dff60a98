/* csrc/tir/maths/power.c: power, by multiplication where that is exact or nearly so, and otherwise
 * as exp(y log x) in float64, with the special cases of C's pow. */
#include <math.h>

#include "tir/maths/functions.h"

/* Each multiplication of floats adds half a unit of error, and squaring doubles what there is. */
enum { HIGHEST_MULTIPLIED_EXPONENT = 3 };

static TvmExpr *multiply_out(TvmFormula *formula, TvmExpr *base, uint64_t exponent) {
    TvmExpr *product = NULL;
    for (; exponent > 0; exponent >>= 1) {
        if (exponent & 1) product = product ? tvm_mul(product, base) : base;
        if (exponent > 1) base = tvm_step(formula, "square", tvm_mul(base, base));
    }
    return product ? product : tvm_integer_like(base, 1);
}

static TvmExpr *has_bit(TvmExpr *x, int position) {
    TvmExpr *bit = tvm_integer_like(x, (int64_t)(UINT64_C(1) << position));
    return tvm_ne(tvm_apply_to_both(TVM_CALL_BITWISE_AND, x, bit), tvm_integer_like(x, 0));
}

/* Both operands are unsigned. */
static TvmExpr *multiply_by_bits(TvmFormula *formula, TvmExpr *base, TvmExpr *exponent) {
    TvmExpr *one = tvm_integer_like(base, 1), *product = one;
    for (int position = 0; position < exponent->dtype.bits; position++) {
        if (position > 0) base = tvm_step(formula, "square", tvm_mul(base, base));
        product = tvm_mul(product, tvm_select(has_bit(exponent, position), base, one));
    }
    return product;
}

static const TvmExpr *without_broadcast(const TvmExpr *expr) {
    return TVM_IS(Broadcast, expr) ? TVM_CAST(Broadcast, expr)->value : expr;
}

/* It wraps, so it multiplies unsigned: int64 arithmetic is taken never to overflow. */
static TvmExpr *integer_power(TvmFormula *formula, TvmExpr *base, TvmExpr *exponent) {
    DLDataType wrapping = {kDLUInt, base->dtype.bits, 1};
    TvmExpr *factor = tvm_step(formula, "factor", tvm_cast(wrapping, base));
    int64_t count;
    if (tvm_int_value(without_broadcast(exponent), &count) && count >= 0) {
        return tvm_cast(base->dtype, multiply_out(formula, factor, (uint64_t)count));
    }
    exponent = tvm_step(formula, "exponent", exponent);
    TvmExpr *bits = tvm_step(formula, "bits", tvm_cast(wrapping, exponent));
    TvmExpr *product = tvm_cast(base->dtype, multiply_by_bits(formula, factor, bits));
    if (base->dtype.code != kDLInt) return product;

    /* A negative power is a fraction, which truncates to 0, unless the base is 1 or -1. */
    TvmExpr *zero = tvm_integer_like(base, 0);
    TvmExpr *is_unit =
        tvm_or(tvm_eq(base, tvm_integer_like(base, 1)), tvm_eq(base, tvm_integer_like(base, -1)));
    return tvm_select(tvm_or(tvm_le(zero, exponent), is_unit),
                      tvm_step(formula, "product", product), zero);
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
    if (!tvm_is_float(base->dtype)) return integer_power(formula, base, exponent);
    const TvmFloatImmNode *constant = TVM_AS(FloatImm, without_broadcast(exponent));
    for (int count = 0; constant && count <= HIGHEST_MULTIPLIED_EXPONENT; count++) {
        if (constant->value == count) return multiply_out(formula, base, (uint64_t)count);
    }
    if (constant && constant->value == -1) return tvm_div(tvm_real_like(base, 1), base);
    if (base->dtype.bits != 32) return NULL;
    return float32_power(formula, base, tvm_step(formula, "y", exponent));
}
