/* csrc/tir/vectorize/expressions.c: widens arithmetic, and the bindings and choices that
 * expressions and statements have in common.
 *
 *   before:  select(lane < n, A[lane] * 2, 0)
 *   after:   let mask = ramp(0, 1) < n in select(mask, A[ramp(0, 1) if mask] * 2, 0) */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/bindings.h"
#include "tir/vectorize/vectorizer.h"

TvmNode *tvm_widen_binding(TvmVectorizer *vectorizer, TvmExpr *var, TvmExpr *value, TvmNode *body) {
    TvmExpr *wide_value = tvm_widen_expr(vectorizer, value);
    TvmVectorizer inner = tvm_vectorizer_inside(vectorizer);
    size_t scope = tvm_analyzer_enter(inner.analyzer);
    TvmExpr *wide_var = var;
    if (tvm_is_vector(wide_value)) {
        wide_var = tvm_var(TVM_CAST(Var, var)->name->data, wide_value->dtype);
        tvm_table_set(inner.memo.results, var, wide_var);
    }
    tvm_assume_binding(inner.analyzer, var, value);
    body = tvm_widen(&inner, body);
    tvm_analyzer_leave(inner.analyzer, scope);
    return tvm_let_or_bind(wide_var, wide_value, body);
}

static TvmNode *widen_assuming(TvmVectorizer *vectorizer, TvmNode *arm, TvmExpr *condition,
                               bool holds) {
    if (!arm) return NULL;
    TvmVectorizer inner = tvm_vectorizer_inside(vectorizer);
    size_t scope = tvm_analyzer_enter(inner.analyzer);
    tvm_assume_guard(inner.analyzer, condition, holds);
    arm = tvm_widen(&inner, arm);
    tvm_analyzer_leave(inner.analyzer, scope);
    return arm;
}

static TvmNode *widen_masked(TvmVectorizer *vectorizer, TvmNode *arm, TvmMask mask) {
    if (!arm) return tvm_nothing();
    TvmVectorizer inner = tvm_vectorizer_inside(vectorizer);
    inner.mask = tvm_mask_and(vectorizer->mask, mask);
    return tvm_widen(&inner, arm);
}

TvmNode *tvm_widen_choice(TvmVectorizer *vectorizer, TvmExpr *condition, TvmNode *if_true,
                          TvmNode *if_false) {
    bool is_select = tvm_is_expr(if_true);
    TvmExpr *wide_condition = tvm_widen_expr(vectorizer, condition);
    if (!tvm_is_vector(wide_condition)) {
        if_true = widen_assuming(vectorizer, if_true, condition, true);
        if_false = widen_assuming(vectorizer, if_false, condition, false);
        return is_select ? tvm_select(wide_condition, if_true, if_false)
                         : tvm_if(wide_condition, if_true, if_false);
    }
    /* The mask is evaluated once, since an arm may write what the condition reads. */
    TvmMask mask = tvm_mask_of(vectorizer, condition);
    TvmExpr *predicate = mask.predicate;
    mask.predicate = tvm_var("mask", predicate->dtype);
    if_true = widen_masked(vectorizer, if_true, mask);
    if_false = widen_masked(vectorizer, if_false, tvm_mask_not(mask));
    TvmNode *body = is_select ? tvm_select(mask.predicate, if_true, if_false)
                              : tvm_seq(TVM_LIST(if_true, if_false));
    return tvm_let_or_bind(mask.predicate, predicate, body);
}

static TvmNode *widen_operand(TvmNode *operand, void *vectorizer) {
    return tvm_widen_expr(vectorizer, operand);
}

static TvmExpr *widen_call(TvmVectorizer *vectorizer, const TvmCallNode *call) {
    if (call->intrinsic == TVM_CALL_CHECKED_INDEX) return tvm_widen_checked_index(vectorizer, call);
    TvmArray *args = tvm_mutate_list(call->args, widen_operand, vectorizer);
    switch (call->intrinsic) {
    case TVM_CALL_LIKELY:
    case TVM_CALL_MASKED: return tvm_at(args, 0);
    case TVM_CALL_REINTERPRET: return tvm_reinterpret(call->header.dtype, tvm_at(args, 0));
    default: return tvm_call(call->intrinsic, args);
    }
}

static TvmExpr *widen_once(TvmVectorizer *vectorizer, TvmExpr *expr) {
    const TvmBinaryNode *binary = tvm_as_binary(expr);
    if (binary) {
        TvmExpr *a = tvm_widen_expr(vectorizer, binary->a);
        TvmExpr *b = tvm_widen_expr(vectorizer, binary->b);
        return a == binary->a && b == binary->b ? expr : tvm_binary(tvm_kind(expr), a, b);
    }
    switch (tvm_kind(expr)) {
    case TVM_NODE_Var: return expr;
    case TVM_NODE_Not: return tvm_not(tvm_widen_expr(vectorizer, TVM_CAST(Not, expr)->a));
    case TVM_NODE_Cast:
        return tvm_cast(expr->dtype, tvm_widen_expr(vectorizer, TVM_CAST(Cast, expr)->value));
    case TVM_NODE_Call: return widen_call(vectorizer, TVM_CAST(Call, expr));
    case TVM_NODE_Load: return tvm_widen_load(vectorizer, TVM_CAST(Load, expr));
    case TVM_NODE_Bind: {
        const TvmBindNode *bind = TVM_CAST(Bind, expr);
        return tvm_widen_binding(vectorizer, bind->var, bind->value, bind->body);
    }
    case TVM_NODE_Select: {
        const TvmSelectNode *select = TVM_CAST(Select, expr);
        return tvm_widen_choice(vectorizer, select->condition, select->if_true, select->if_false);
    }
    default:
        tvm_raise("vectorize: loop '%s' holds a %s, which has no vector form",
                  vectorizer->loop_name, tvm_kind_name(tvm_kind(expr)));
    }
}

TvmExpr *tvm_widen_expr(TvmVectorizer *vectorizer, TvmExpr *expr) {
    if (tvm_is_literal(expr)) return expr;
    TvmExpr *result = tvm_memo_find(&vectorizer->memo, expr);
    if (result) return result;
    tvm_check_depth();
    if (tvm_is_vector(expr)) {
        tvm_raise("vectorize: loop '%s' already holds a vector, of type %s", vectorizer->loop_name,
                  tvm_dtype_text(expr->dtype));
    }
    result = widen_once(vectorizer, expr);
    tvm_table_set(vectorizer->memo.results, expr, result);
    return result;
}
