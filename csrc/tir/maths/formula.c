/* csrc/tir/maths/formula.c: the steps, constants and bit tricks that the expansions share. */
#include "tir/maths/formula.h"

#include <math.h>

#include "tir/bindings.h"

TvmFormula tvm_formula(void) {
    return (TvmFormula){tvm_vector(), tvm_vector()};
}

TvmExpr *tvm_step(TvmFormula *formula, const char *name, TvmExpr *value) {
    if (tvm_is_trivial(value)) return value;
    TvmExpr *var = tvm_var(name, value->dtype);
    tvm_vector_push(formula->vars, var);
    tvm_vector_push(formula->values, value);
    return var;
}

TvmExpr *tvm_formula_close(const TvmFormula *formula, TvmExpr *result) {
    for (int64_t i = formula->vars->count - 1; i >= 0; i--) {
        result = tvm_bind(formula->vars->items[i], formula->values->items[i], result);
    }
    return result;
}

TvmExpr *tvm_real_like(const TvmExpr *model, double value) {
    return tvm_float_of(model->dtype, value);
}

TvmExpr *tvm_integer_like(const TvmExpr *model, int64_t value) {
    return tvm_int_of(model->dtype, value);
}

TvmExpr *tvm_apply(TvmIntrinsic intrinsic, TvmExpr *x) {
    return tvm_call(intrinsic, TVM_LIST(x));
}

TvmExpr *tvm_apply_to_both(TvmIntrinsic intrinsic, TvmExpr *a, TvmExpr *b) {
    return tvm_call(intrinsic, TVM_LIST(a, b));
}

TvmExpr *tvm_fma(TvmExpr *a, TvmExpr *b, TvmExpr *c) {
    return tvm_call(TVM_CALL_FMA, TVM_LIST(a, b, c));
}

TvmExpr *tvm_negate(TvmExpr *x) {
    return tvm_sub(tvm_real_like(x, -0.0), x);
}

TvmExpr *tvm_bits_of(TvmExpr *x) {
    return tvm_reinterpret((DLDataType){kDLInt, x->dtype.bits, 1}, x);
}

TvmExpr *tvm_shift_left(TvmExpr *x, int count) {
    return tvm_apply_to_both(TVM_CALL_SHIFT_LEFT, x, tvm_integer_like(x, count));
}

TvmExpr *tvm_shift_right(TvmExpr *x, int count) {
    return tvm_apply_to_both(TVM_CALL_SHIFT_RIGHT, x, tvm_integer_like(x, count));
}

TvmExpr *tvm_times_sign(TvmExpr *x, TvmExpr *sign) {
    TvmExpr *sign_mask = tvm_bits_of(tvm_real_like(sign, -0.0));
    TvmExpr *sign_bit = tvm_apply_to_both(TVM_CALL_BITWISE_AND, tvm_bits_of(sign), sign_mask);
    return tvm_reinterpret(x->dtype,
                           tvm_apply_to_both(TVM_CALL_BITWISE_XOR, tvm_bits_of(x), sign_bit));
}

TvmExpr *tvm_select_below(TvmFormula *formula, TvmExpr *size, double limit, TvmExpr *near,
                          TvmExpr *far) {
    near = tvm_step(formula, "near", near);
    far = tvm_step(formula, "far", far);
    return tvm_select(tvm_lt(size, tvm_real_like(size, limit)), near, far);
}

int tvm_fraction_bits(const TvmExpr *model) {
    return model->dtype.bits == 32 ? 23 : 52;
}

TvmExpr *tvm_ln2_high(const TvmExpr *model) {
    return tvm_real_like(model, model->dtype.bits == 32 ? 0x1.63p-1 : 0x1.62e42feep-1);
}

TvmExpr *tvm_ln2_low(const TvmExpr *model) {
    return tvm_real_like(model,
                         model->dtype.bits == 32 ? M_LN2 - 0x1.63p-1 : 0x1.a39ef35793c76p-33);
}

TvmExpr *tvm_at_most(TvmExpr *x, double limit) {
    TvmExpr *bound = tvm_real_like(x, limit);
    return tvm_select(tvm_lt(bound, x), bound, x);
}

TvmExpr *tvm_at_least(TvmExpr *x, double limit) {
    TvmExpr *bound = tvm_real_like(x, limit);
    return tvm_select(tvm_lt(x, bound), bound, x);
}

TvmExpr *tvm_polynomial(TvmExpr *x, const double *coefficients, size_t count, double scale) {
    TvmExpr *sum = tvm_real_like(x, coefficients[count - 1] * scale);
    for (size_t i = count - 1; i > 0; i--) {
        sum = tvm_fma(sum, x, tvm_real_like(x, coefficients[i - 1] * scale));
    }
    return sum;
}
