/* csrc/codegen/lower/cast.c: conversions between dtypes, as tvm_element_store makes them. */
#include "codegen/lower/lower.h"

#include <math.h>

/* Truncates and saturates. Only what fits is converted, and NaN fits nowhere. */
static TvmExpr *float_to_integer(TvmFormula *formula, DLDataType to, TvmExpr *x) {
    bool is_signed = to.code == kDLInt;
    int magnitude_bits = to.bits - is_signed;
    int64_t highest = (int64_t)(UINT64_MAX >> (64 - magnitude_bits));
    int64_t lowest = is_signed ? ~highest : 0;

    x = tvm_operand(formula, "x", x);
    TvmExpr *upper = tvm_real_like(x, ldexp(1, magnitude_bits));
    TvmExpr *raised = tvm_operand(formula, "raised", tvm_at_least(x, (double)lowest));
    TvmExpr *fitting = tvm_select(tvm_lt(raised, upper), raised, tvm_real_like(x, 0));
    /* Processors convert to nothing narrower than int32. */
    TvmExpr *wide = tvm_cast(to.bits < 32 ? TVM_INT32 : to, fitting);
    return tvm_cast(to, tvm_select(tvm_le(upper, x), tvm_integer_like(wide, highest), wide));
}

/* Folds the bits that a float64 has no room for into the lowest that it has, so that converting
 * is exact, and a later rounding goes the way that the whole integer would. */
static TvmExpr *fit_in_float64(TvmFormula *formula, TvmExpr *x) {
    enum { SIGNIFICANT_BITS = 53, LOST_BITS = (1 << (64 - SIGNIFICANT_BITS)) - 1 };
    x = tvm_operand(formula, "x", x);
    TvmExpr *carry =
        tvm_add(tvm_apply_with(TVM_CALL_BITWISE_AND, x, LOST_BITS), tvm_integer_like(x, LOST_BITS));
    TvmExpr *folded = tvm_apply_with(TVM_CALL_BITWISE_AND,
                                     tvm_apply_to_both(TVM_CALL_BITWISE_OR, x, carry), ~LOST_BITS);
    int64_t limit = INT64_C(1) << SIGNIFICANT_BITS;
    TvmExpr *fits = tvm_lt(x, tvm_integer_like(x, limit));
    if (x->dtype.code == kDLInt) fits = tvm_and(fits, tvm_lt(tvm_integer_like(x, -limit), x));
    return tvm_select(fits, x, folded);
}

/* An integer that a float32 would round is past every float16. */
static TvmExpr *integer_to_exact_float(TvmFormula *formula, DLDataType half, TvmExpr *x) {
    if (x->dtype.bits <= 16 || half.code == kDLFloat) return tvm_cast(TVM_FLOAT32, x);
    if (x->dtype.bits == 64) x = fit_in_float64(formula, x);
    return tvm_cast(TVM_FLOAT64, x);
}

static TvmExpr *convert(TvmFormula *formula, TvmAbilities abilities, DLDataType to, TvmExpr *x) {
    to.lanes = x->dtype.lanes;
    if (tvm_dtype_equal(x->dtype, to)) return x;
    if (x->dtype.code == TVM_DTYPE_BOOL) return tvm_select(x, tvm_int_of(to, 1), tvm_int_of(to, 0));
    if (tvm_is_half(x->dtype)) x = tvm_lower_half_to_float32(formula, abilities, x);
    if (to.code == TVM_DTYPE_BOOL) return tvm_ne(x, tvm_integer_like(x, 0));
    if (tvm_is_half(to)) {
        if (tvm_is_integer(x->dtype)) x = integer_to_exact_float(formula, to, x);
        return tvm_lower_float_to_half(formula, abilities, to, x);
    }
    if (tvm_is_float(x->dtype) && tvm_is_integer(to)) return float_to_integer(formula, to, x);
    return tvm_cast(to, x);
}

TvmExpr *tvm_lowered_cast(TvmAbilities abilities, DLDataType to, TvmExpr *value) {
    TvmFormula formula = tvm_formula();
    return tvm_formula_close(&formula, convert(&formula, abilities, to, value));
}
