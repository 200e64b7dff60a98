/* csrc/codegen/lower/division.c: integer quotients and remainders that never trap.
 *
 * The more is known of the operands, the less it costs:
 *
 *   a // 8             a >> 3
 *   a // b, b > 0      an unsigned division, of a or (if a may be negative) of its complement
 *   a // b             a signed division by a divisor made harmless, and corrections */
#include "codegen/lower/lower.h"

static bool floors(TvmDivision division) {
    return division.kind == TVM_NODE_FloorDiv || division.kind == TVM_NODE_FloorMod;
}

static bool wants_quotient(TvmDivision division) {
    return division.kind == TVM_NODE_Div || division.kind == TVM_NODE_FloorDiv;
}

static TvmExpr *from_quotient(TvmDivision division, TvmExpr *quotient) {
    return wants_quotient(division) ? quotient : tvm_sub(division.a, tvm_mul(quotient, division.b));
}

static TvmExpr *truncated(TvmDivision division) {
    return tvm_binary(wants_quotient(division) ? TVM_NODE_Div : TVM_NODE_Mod, division.a,
                      division.b);
}

static TvmExpr *divide_unsigned(TvmDivision division) {
    DLDataType dtype = division.a->dtype;
    division.a = tvm_as_unsigned(division.a);
    division.b = tvm_as_unsigned(division.b);
    return tvm_cast(dtype, truncated(division));
}

static TvmExpr *floor_by_power_of_two(TvmDivision division, int64_t divisor) {
    return wants_quotient(division)
               ? tvm_shift_right(division.a, __builtin_ctzll((uint64_t)divisor))
               : tvm_apply_with(TVM_CALL_BITWISE_AND, division.a, divisor - 1);
}

/* For a negative a, a // b is ~(~a / b). */
static TvmExpr *floor_by_positive(TvmFormula *formula, TvmDivision division) {
    TvmExpr *a = division.a;
    TvmExpr *sign = tvm_operand(formula, "sign", tvm_shift_right(a, a->dtype.bits - 1));
    TvmExpr *magnitude =
        divide_unsigned((TvmDivision){.kind = TVM_NODE_Div,
                                      .a = tvm_apply_to_both(TVM_CALL_BITWISE_XOR, a, sign),
                                      .b = division.b});
    return from_quotient(division, tvm_apply_to_both(TVM_CALL_BITWISE_XOR, magnitude, sign));
}

/* A remainder whose sign is not the divisor's means that truncation rounded up. */
static TvmExpr *floor_by_any_sign(TvmFormula *formula, TvmDivision division) {
    TvmExpr *a = division.a, *b = division.b, *zero = tvm_integer_like(a, 0);
    TvmExpr *remainder = tvm_operand(formula, "remainder", tvm_binary(TVM_NODE_Mod, a, b));
    TvmExpr *signs_differ = tvm_lt(tvm_apply_to_both(TVM_CALL_BITWISE_XOR, remainder, b), zero);
    TvmExpr *rounded_up = tvm_and(signs_differ, tvm_ne(remainder, zero));
    TvmExpr *excess = tvm_select(rounded_up, tvm_integer_like(a, 1), zero);
    return from_quotient(division, tvm_sub(tvm_div(a, b), excess));
}

/* Where the divisor is `divisor`, divides `dividend` by 1 instead. */
static TvmDivision avoid(TvmFormula *formula, TvmDivision division, int64_t divisor,
                         TvmExpr *dividend) {
    TvmExpr *b = division.b;
    TvmExpr *is_avoided = tvm_operand(formula, "avoided", tvm_eq(b, tvm_integer_like(b, divisor)));
    division.a = tvm_operand(formula, "dividend", tvm_select(is_avoided, dividend, division.a));
    division.b = tvm_operand(formula, "divisor", tvm_select(is_avoided, tvm_integer_like(b, 1), b));
    return division;
}

TvmExpr *tvm_lower_division(TvmFormula *formula, TvmDivision division) {
    TvmBounds divisor = division.divisor;
    TvmExpr *zero = tvm_integer_like(division.a, 0);
    if (divisor.min <= 0) division = avoid(formula, division, 0, zero);
    if (zero->dtype.code == kDLUInt) return truncated(division);
    if (divisor.min < 0) {
        /* Dividing by -1 is negating, which wraps where the instruction would trap. */
        division = avoid(formula, division, -1, tvm_sub(zero, division.a));
        return floors(division) ? floor_by_any_sign(formula, division) : truncated(division);
    }
    if (floors(division) && divisor.min == divisor.max &&
        __builtin_popcountll((uint64_t)divisor.min) == 1)
        return floor_by_power_of_two(division, divisor.min);
    if (division.dividend.min >= 0) return divide_unsigned(division);
    return floors(division) ? floor_by_positive(formula, division) : truncated(division);
}
