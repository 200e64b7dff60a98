/* csrc/codegen/lower/operators.c: operators and calls whose special cases need spelling out.
 *
 *   a * b + c      fma(a, b, c), the only licence taken with floats
 *   min(a, b)      select(a ~= a, a, select(a < b, a, b)), for floats
 *   a << n         select(n < 32, a << (n & 31), 0) */
#include "codegen/lower/lower.h"

#include "ir/error.h"
#include "ir/scalar.h"

#include <math.h>

/* Of two products the later is fused, since a sum that was written out accumulates on the left. */
static TvmExpr *multiply_add(const TvmBinaryNode *sum) {
    bool is_product_last = TVM_IS(Mul, sum->b);
    const TvmMulNode *product = TVM_AS(Mul, is_product_last ? sum->b : sum->a);
    if (!product) return NULL;
    TvmExpr *factor = product->a, *addend = is_product_last ? sum->a : sum->b;
    if (TVM_IS(Sub, &sum->header) && is_product_last) factor = tvm_negate(factor);
    if (TVM_IS(Sub, &sum->header) && !is_product_last) addend = tvm_negate(addend);
    return tvm_fma(factor, product->b, addend);
}

static bool is_never_nan(const TvmExpr *expr) {
    TvmScalar constant;
    return tvm_constant_value(expr, &constant) && !isnan(constant.as_float);
}

/* `first beats second ? first : second` is one instruction on x86, and keeps a NaN in `second`.
 * Only a NaN in `first` needs more. Were it to give `first` again, LLVM would merge the two
 * choices into one of twice the instructions. */
static TvmExpr *float_extreme(TvmFormula *formula, const TvmBinaryNode *binary) {
    TvmExpr *a = tvm_operand(formula, "a", binary->a);
    TvmExpr *b = tvm_operand(formula, "b", binary->b);
    TvmExpr *first = is_never_nan(b) ? b : a, *second = is_never_nan(b) ? a : b;
    TvmExpr *wins = TVM_IS(Min, &binary->header) ? tvm_lt(first, second) : tvm_lt(second, first);
    TvmExpr *extreme = tvm_select(wins, first, second);
    if (is_never_nan(first)) return extreme;
    return tvm_select(tvm_ne(first, first), tvm_real_like(first, NAN), extreme);
}

/* Long division, by as many bits at a time as leave each product exact in float64. */
static TvmExpr *float_mod(TvmFormula *formula, TvmAbilities abilities, TvmExpr *a, TvmExpr *b) {
    enum { DIGIT_BITS = 28, DIGITS = 10 }; /* a quotient is below 2^277 */
    if (!abilities.lacks_fmod || a->dtype.bits != 32) return tvm_binary(TVM_NODE_Mod, a, b);
    a = tvm_operand(formula, "dividend", a);
    TvmExpr *size = tvm_step(formula, "size", tvm_cast(TVM_FLOAT64, tvm_apply(TVM_CALL_ABS, a)));
    TvmExpr *unit = tvm_step(formula, "unit", tvm_cast(TVM_FLOAT64, tvm_apply(TVM_CALL_ABS, b)));
    TvmExpr *rest = size;
    for (int digit = DIGITS - 1; digit >= 0; digit--) {
        TvmExpr *scale = tvm_real_like(unit, ldexp(1, digit * DIGIT_BITS));
        TvmExpr *place = tvm_step(formula, "place", tvm_mul(unit, scale));
        TvmExpr *count = tvm_apply(TVM_CALL_TRUNC, tvm_div(rest, place));
        rest = tvm_step(formula, "rest", tvm_sub(rest, tvm_mul(count, place)));
    }
    /* A device's division may fall just short of a whole quotient. */
    TvmExpr *kept = tvm_select(tvm_le(unit, rest), tvm_sub(rest, unit), rest);
    return tvm_select(tvm_lt(size, unit), a, tvm_times_sign(tvm_cast(a->dtype, kept), a));
}

static TvmExpr *float_floor_mod(TvmFormula *formula, TvmAbilities abilities,
                                const TvmBinaryNode *binary) {
    TvmExpr *a = tvm_operand(formula, "dividend", binary->a);
    TvmExpr *b = tvm_operand(formula, "divisor", binary->b);
    TvmExpr *zero = tvm_real_like(a, 0);
    TvmExpr *remainder = tvm_operand(formula, "remainder", float_mod(formula, abilities, a, b));
    TvmExpr *is_wrong =
        tvm_select(tvm_lt(b, zero), tvm_lt(zero, remainder), tvm_lt(remainder, zero));
    return tvm_select(is_wrong, tvm_add(remainder, b), remainder);
}

static TvmExpr *lower_float_binary(TvmFormula *formula, TvmAbilities abilities,
                                   const TvmBinaryNode *binary) {
    switch (tvm_kind(&binary->header)) {
    case TVM_NODE_Add:
    case TVM_NODE_Sub: return multiply_add(binary);
    case TVM_NODE_FloorDiv: return tvm_apply(TVM_CALL_FLOOR, tvm_div(binary->a, binary->b));
    case TVM_NODE_Mod: return float_mod(formula, abilities, binary->a, binary->b);
    case TVM_NODE_FloorMod: return float_floor_mod(formula, abilities, binary);
    case TVM_NODE_Min:
    case TVM_NODE_Max: return float_extreme(formula, binary);
    default: return NULL;
    }
}

static TvmExpr *lower_bool_binary(const TvmBinaryNode *binary) {
    TvmExpr *a = binary->a, *b = binary->b;
    switch (tvm_kind(&binary->header)) {
    case TVM_NODE_Min: return tvm_and(a, b);
    case TVM_NODE_Max: return tvm_or(a, b);
    case TVM_NODE_EQ: return tvm_not(tvm_apply_to_both(TVM_CALL_BITWISE_XOR, a, b));
    case TVM_NODE_NE: return tvm_apply_to_both(TVM_CALL_BITWISE_XOR, a, b);
    case TVM_NODE_LT: return tvm_and(tvm_not(a), b);
    case TVM_NODE_LE: return tvm_or(tvm_not(a), b);
    default: return NULL;
    }
}

TvmExpr *tvm_lower_binary(TvmFormula *formula, TvmAbilities abilities,
                          const TvmBinaryNode *binary) {
    DLDataType dtype = binary->a->dtype;
    if (tvm_is_half(dtype))
        tvm_raise("arithmetic in %s must be expanded before code generation",
                  tvm_dtype_text(dtype));
    if (tvm_is_float(dtype)) return lower_float_binary(formula, abilities, binary);
    return tvm_is_integer(dtype) ? NULL : lower_bool_binary(binary);
}

static TvmExpr *lower_shift(TvmFormula *formula, const TvmCallNode *call) {
    DLDataType dtype = call->header.dtype;
    TvmScalar constant;
    if (tvm_constant_value(tvm_at(call->args, 1), &constant) &&
        (uint64_t)constant.as_int < dtype.bits)
        return NULL;
    TvmExpr *value = tvm_operand(formula, "value", tvm_at(call->args, 0));
    TvmExpr *count = tvm_operand(formula, "count", tvm_as_unsigned(tvm_at(call->args, 1)));
    TvmExpr *last_bit = tvm_integer_like(count, dtype.bits - 1);
    if (call->intrinsic == TVM_CALL_SHIFT_RIGHT && dtype.code == kDLInt)
        return tvm_apply_to_both(call->intrinsic, value, tvm_cast(dtype, tvm_min(count, last_bit)));
    TvmExpr *within = tvm_cast(dtype, tvm_apply_to_both(TVM_CALL_BITWISE_AND, count, last_bit));
    return tvm_select(tvm_le(count, last_bit), tvm_apply_to_both(call->intrinsic, value, within),
                      tvm_integer_like(value, 0));
}

static TvmExpr *integer_magnitude(TvmFormula *formula, TvmExpr *x) {
    if (x->dtype.code == kDLUInt) return x;
    x = tvm_operand(formula, "x", x);
    TvmExpr *zero = tvm_integer_like(x, 0);
    return tvm_select(tvm_lt(x, zero), tvm_sub(zero, x), x);
}

static TvmExpr *byte_of(TvmExpr *word, int position, bool is_unsigned) {
    if (is_unsigned)
        return tvm_apply_with(TVM_CALL_BITWISE_AND, tvm_shift_right(word, 8 * position), UINT8_MAX);
    return tvm_shift_right(tvm_shift_left(word, 24 - 8 * position), 24);
}

static TvmExpr *byte_dot(TvmFormula *formula, const TvmCallNode *call) {
    TvmExpr *a = tvm_operand(formula, "a", tvm_at(call->args, 0));
    TvmExpr *b = tvm_operand(formula, "b", tvm_at(call->args, 1));
    TvmExpr *sum = tvm_integer_like(a, 0);
    for (int position = 0; position < 4; position++) {
        TvmExpr *factor = byte_of(a, position, call->intrinsic == TVM_CALL_DOT_U8_I8);
        sum = tvm_add(sum, tvm_mul(factor, byte_of(b, position, false)));
    }
    return sum;
}

TvmExpr *tvm_lower_call(TvmFormula *formula, TvmAbilities abilities, const TvmCallNode *call) {
    if (tvm_is_float(call->header.dtype)) return NULL;
    bool is_bool = call->header.dtype.code == TVM_DTYPE_BOOL;
    TvmExpr *first = tvm_at(call->args, 0);
    switch (call->intrinsic) {
    case TVM_CALL_LIKELY:
    case TVM_CALL_MASKED: return first;
    case TVM_CALL_ABS: return integer_magnitude(formula, first);
    case TVM_CALL_FMA: return tvm_add(tvm_mul(first, tvm_at(call->args, 1)), tvm_at(call->args, 2));
    case TVM_CALL_BITWISE_AND: return is_bool ? tvm_and(first, tvm_at(call->args, 1)) : NULL;
    case TVM_CALL_BITWISE_OR: return is_bool ? tvm_or(first, tvm_at(call->args, 1)) : NULL;
    case TVM_CALL_DOT_I8:
    case TVM_CALL_DOT_U8_I8: return abilities.has_byte_dot ? NULL : byte_dot(formula, call);
    case TVM_CALL_SHIFT_LEFT:
    case TVM_CALL_SHIFT_RIGHT: return lower_shift(formula, call);
    default: return NULL;
    }
}
