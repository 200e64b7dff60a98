/* csrc/tir/maths/expand_maths.c: replaces maths functions with arithmetic, and computes with
 * 16-bit floats in float32.
 *
 *   before:  B[i] = exp(A[i]) + c                       (all float16)
 *   after:   B[i] = float16(float32(float16(let x = float32(A[i]) in ...)) + float32(c))
 *
 * But for exp and log, the transcendental functions of float64 stay as calls, for the C library.
 * So do, for the libraries of OpenCL and Metal, those of float32 that would need a float64 which
 * the device lacks.
 */
#include "ir/custom.h"
#include "ir/scalar.h"
#include "ir/visit.h"
#include "tir/maths/functions.h"
#include "tir/passes.h"

#include <string.h>

/* `y` is NULL for a function of one operand. These two give NULL where the call should stay. */
static TvmExpr *expand_any_width(TvmFormula *formula, TvmIntrinsic intrinsic, TvmExpr *x,
                                 TvmExpr *y) {
    switch (intrinsic) {
    case TVM_CALL_EXP: return tvm_expand_exp(formula, x);
    case TVM_CALL_LOG: return tvm_expand_log(formula, x);
    case TVM_CALL_SIGMOID: return tvm_expand_sigmoid(formula, x);
    case TVM_CALL_POWER: return tvm_expand_power(formula, x, y);
    /* Not every C library has exp10. */
    case TVM_CALL_EXP10: return tvm_apply_to_both(TVM_CALL_POWER, tvm_real_like(x, 10), x);
    default: return NULL;
    }
}

static TvmExpr *expand_float32(TvmFormula *formula, TvmIntrinsic intrinsic, TvmExpr *x,
                               TvmExpr *y) {
    switch (intrinsic) {
    case TVM_CALL_EXP:
    case TVM_CALL_LOG:
    case TVM_CALL_SIGMOID:
    case TVM_CALL_POWER: return expand_any_width(formula, intrinsic, x, y);
    case TVM_CALL_TANH: return tvm_expand_tanh(formula, x);
    case TVM_CALL_ERF: return tvm_expand_erf(formula, x);
    case TVM_CALL_SIN: return tvm_expand_sin(formula, x);
    case TVM_CALL_COS: return tvm_expand_cos(formula, x);
    case TVM_CALL_TAN: return tvm_expand_tan(formula, x);
    default: return tvm_expand_derived(formula, intrinsic, x, y);
    }
}

static bool is_capped_at_zero(const TvmExpr *x) {
    TvmScalar cap;
    return TVM_IS(Min, x) && tvm_constant_value(tvm_as_binary(x)->b, &cap) && cap.as_float <= 0;
}

static TvmExpr *expand_call(TvmExpr *expr) {
    const TvmCallNode *call = TVM_AS(Call, expr);
    if (!call || tvm_is_custom(expr->dtype)) return expr;
    bool is_transcendental = call->intrinsic >= TVM_CALL_EXP && call->intrinsic <= TVM_CALL_POWER;
    if (!is_transcendental && call->intrinsic != TVM_CALL_INTEGER_POWER) return expr;
    TvmFormula formula = tvm_formula();
    TvmExpr *x = tvm_step(&formula, "x", tvm_at(call->args, 0));
    if (call->intrinsic == TVM_CALL_EXP && expr->dtype.bits == 32 &&
        is_capped_at_zero(tvm_at(call->args, 0)))
        return tvm_formula_close(&formula, tvm_exp_of_negative(&formula, x));
    TvmExpr *y = call->args->count > 1 ? tvm_at(call->args, 1) : NULL;
    TvmExpr *result = is_transcendental
                          ? (expr->dtype.bits == 32 ? expand_float32 : expand_any_width)(
                                &formula, call->intrinsic, x, y)
                          : tvm_expand_integer_power(&formula, x, y);
    return result ? tvm_formula_close(&formula, result) : expr;
}

static bool is_float64(const TvmNode *node) {
    return tvm_is_float(node->dtype) && node->dtype.bits == 64;
}

static TvmExpr *expand_call_for(const TvmTargetNode *target, TvmExpr *expr) {
    TvmExpr *usual = expand_call(expr);
    bool lacks_float64 = target->gpu && !TVM_CAST(Gpu, target->gpu)->has_float64;
    if (!lacks_float64 || usual == expr || expr->dtype.bits != 32 || !tvm_holds(usual, is_float64))
        return usual;
    if (strcmp(target->kind->data, "opencl") == 0) return expr;
    const TvmCallNode *call = TVM_CAST(Call, expr);
    TvmFormula formula = tvm_formula();
    TvmExpr *x = tvm_step(&formula, "x", tvm_at(call->args, 0));
    TvmExpr *result = tvm_expand_in_float32(&formula, call->intrinsic, x);
    if (result) return tvm_formula_close(&formula, result);
    return strcmp(target->kind->data, "metal") == 0 ? expr : usual;
}

static TvmNode *to_float32(TvmNode *operand, void *data) {
    (void)data;
    return tvm_cast(TVM_FLOAT32, operand);
}

static TvmNode *expand(TvmNode *node, void *target) {
    const TvmBinaryNode *binary = tvm_as_binary(node);
    if (binary && tvm_is_half(binary->a->dtype)) {
        TvmExpr *a = to_float32(binary->a, NULL), *b = to_float32(binary->b, NULL);
        return tvm_cast(node->dtype, tvm_binary(tvm_kind(node), a, b));
    }
    const TvmCallNode *call = TVM_AS(Call, node);
    if (call && tvm_is_half(node->dtype) && call->intrinsic != TVM_CALL_REINTERPRET) {
        TvmExpr *wide = tvm_call(call->intrinsic, tvm_mutate_list(call->args, to_float32, NULL));
        return tvm_cast(node->dtype, expand_call_for(target, wide));
    }
    return expand_call_for(target, node);
}

static TvmNode *expand_maths(TvmNode *func, const TvmTargetNode *target) {
    return tvm_rewrite(func, expand, (void *)target);
}

TVM_REGISTER_TARGET_PASS(expand_maths, expand_maths)
