/* csrc/codegen/lower/float16.c: float16 and bfloat16 to and from wider floats, on any processor.
 *
 * Where there is no instruction a compiler would call a helper that the process may lack, so the
 * conversion is spelled out on the bits, in an int32. All round to nearest even. */
#include "codegen/lower/lower.h"

#define UINT16 ((DLDataType){kDLUInt, 16, 1})

enum {
    FLOAT32_MAGNITUDE = 0x7fffffff,
    FLOAT32_INFINITY = 0x7f800000,
    FLOAT32_ONE_HALF = 0x3f000000,
    FLOAT16_SIGN = 0x8000,
    FLOAT16_MAGNITUDE = 0x7fff,
    FLOAT16_INFINITY = 0x7c00,
    FLOAT16_NAN = 0x7e00,
    FLOAT16_SMALLEST_NORMAL = 0x0400,
    BFLOAT16_QUIET_BIT = 0x0040,
    FLOAT16_DROPPED_BITS = 13,
    BFLOAT16_DROPPED_BITS = 16,
    /* What a float32's exponent has more than that of the same float16. */
    EXPONENT_BIAS_GAP = (127 - 15) << 23,
};

static bool is_native(TvmAbilities abilities, DLDataType half) {
    return half.code == kDLFloat && abilities.converts_float16 &&
           abilities.converts_float16(abilities.back_end);
}

static TvmExpr *keep(TvmExpr *bits, int64_t mask) {
    return tvm_apply_with(TVM_CALL_BITWISE_AND, bits, mask);
}

static TvmExpr *plus(TvmExpr *bits, int64_t constant) {
    return tvm_add(bits, tvm_integer_like(bits, constant));
}

static TvmExpr *merge(TvmExpr *a, TvmExpr *b) {
    return tvm_apply_to_both(TVM_CALL_BITWISE_OR, a, b);
}

/* magnitude < limit ? below : otherwise */
static TvmExpr *pick(TvmExpr *magnitude, int64_t limit, TvmExpr *below, TvmExpr *otherwise) {
    return tvm_select(tvm_lt(magnitude, tvm_integer_like(magnitude, limit)), below, otherwise);
}

static TvmExpr *widen_float16_bits(TvmFormula *formula, TvmExpr *bits) {
    bits = tvm_operand(formula, "bits", bits);
    TvmExpr *magnitude = tvm_operand(formula, "magnitude", keep(bits, FLOAT16_MAGNITUDE));
    TvmExpr *shifted = tvm_shift_left(magnitude, FLOAT16_DROPPED_BITS);
    TvmExpr *not_finite = tvm_apply_with(TVM_CALL_BITWISE_OR, shifted, FLOAT32_INFINITY);
    TvmExpr *steps = tvm_cast(TVM_FLOAT32, magnitude);
    TvmExpr *subnormal = tvm_bits_of(tvm_mul(steps, tvm_real_like(steps, 0x1p-24)));

    TvmExpr *result =
        pick(magnitude, FLOAT16_INFINITY, plus(shifted, EXPONENT_BIAS_GAP), not_finite);
    result = pick(magnitude, FLOAT16_SMALLEST_NORMAL, subnormal, result);
    return merge(result, tvm_shift_left(keep(bits, FLOAT16_SIGN), 16));
}

TvmExpr *tvm_lower_half_to_float32(TvmFormula *formula, TvmAbilities abilities, TvmExpr *x) {
    if (is_native(abilities, x->dtype)) return tvm_cast(TVM_FLOAT32, x);
    TvmExpr *bits = tvm_cast(TVM_INT32, tvm_reinterpret(UINT16, x));
    bits = x->dtype.code == kDLFloat ? widen_float16_bits(formula, bits)
                                     : tvm_shift_left(bits, BFLOAT16_DROPPED_BITS);
    return tvm_reinterpret(TVM_FLOAT32, bits);
}

static TvmExpr *shift_rounding_to_even(TvmExpr *bits, int count) {
    TvmExpr *is_odd = keep(tvm_shift_right(bits, count), 1);
    return tvm_shift_right(tvm_add(plus(bits, (1 << (count - 1)) - 1), is_odd), count);
}

static TvmExpr *narrow_to_bfloat16_bits(TvmExpr *bits) {
    TvmExpr *truncated = tvm_shift_right(bits, BFLOAT16_DROPPED_BITS);
    return pick(keep(bits, FLOAT32_MAGNITUDE), FLOAT32_INFINITY + 1,
                shift_rounding_to_even(bits, BFLOAT16_DROPPED_BITS),
                tvm_apply_with(TVM_CALL_BITWISE_OR, truncated, BFLOAT16_QUIET_BIT));
}

static TvmExpr *narrow_to_float16_bits(TvmFormula *formula, TvmExpr *bits) {
    enum {
        FIRST_NORMAL = EXPONENT_BIAS_GAP + (FLOAT16_SMALLEST_NORMAL << FLOAT16_DROPPED_BITS),
        FIRST_TOO_LARGE = EXPONENT_BIAS_GAP + (FLOAT16_INFINITY << FLOAT16_DROPPED_BITS),
    };
    TvmExpr *magnitude = tvm_operand(formula, "magnitude", keep(bits, FLOAT32_MAGNITUDE));
    TvmExpr *normal =
        shift_rounding_to_even(plus(magnitude, -EXPONENT_BIAS_GAP), FLOAT16_DROPPED_BITS);
    /* Floats just above 0.5 are as far apart as subnormal float16s, so adding it rounds. */
    TvmExpr *size = tvm_reinterpret(TVM_FLOAT32, magnitude);
    TvmExpr *raised = tvm_add(size, tvm_real_like(size, 0.5));
    TvmExpr *subnormal = plus(tvm_bits_of(raised), -FLOAT32_ONE_HALF);

    TvmExpr *result =
        pick(magnitude, FLOAT32_INFINITY + 1, tvm_integer_like(bits, FLOAT16_INFINITY),
             tvm_integer_like(bits, FLOAT16_NAN));
    result = pick(magnitude, FIRST_TOO_LARGE, normal, result);
    result = pick(magnitude, FIRST_NORMAL, subnormal, result);
    return merge(result, keep(tvm_shift_right(bits, 16), FLOAT16_SIGN));
}

/* Truncates a float64, and sets the last bit if anything was lost. Rounding that again to fewer
 * bits gives what rounding the float64 would; rounding to nearest twice does not. */
static TvmExpr *round_to_odd_float32(TvmFormula *formula, TvmExpr *x) {
    x = tvm_operand(formula, "x", x);
    TvmExpr *nearest = tvm_operand(formula, "nearest", tvm_cast(TVM_FLOAT32, x));
    TvmExpr *kept_size = tvm_apply(TVM_CALL_ABS, tvm_cast(TVM_FLOAT64, nearest));
    TvmExpr *size = tvm_apply(TVM_CALL_ABS, x);
    TvmExpr *grew = tvm_lt(size, kept_size), *shrank = tvm_lt(kept_size, size);
    TvmExpr *bits = tvm_bits_of(nearest);
    bits = tvm_select(grew, plus(bits, -1), bits);
    bits = tvm_select(tvm_or(grew, shrank), tvm_apply_with(TVM_CALL_BITWISE_OR, bits, 1), bits);
    return tvm_reinterpret(TVM_FLOAT32, bits);
}

TvmExpr *tvm_lower_float_to_half(TvmFormula *formula, TvmAbilities abilities, DLDataType half,
                                 TvmExpr *x) {
    if (x->dtype.bits == 64) x = round_to_odd_float32(formula, x);
    if (is_native(abilities, half)) return tvm_cast(half, x);
    TvmExpr *bits = tvm_operand(formula, "bits", tvm_bits_of(x));
    bits = half.code == kDLFloat ? narrow_to_float16_bits(formula, bits)
                                 : narrow_to_bfloat16_bits(bits);
    return tvm_reinterpret(half, tvm_cast(UINT16, bits));
}
