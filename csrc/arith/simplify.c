/* csrc/arith/simplify.c: the walk that gives each expression its form, children first.
 *
 *   before:  select(i < 4, A[(o * 4 + i) // 4], 0.0) * 2.0
 *   after:   select(i < 4, A[o], 0.0) * 2.0                   (if i >= 0)
 *
 * Floats and vectors keep their shape; only their scalar integer and bool parts change. */
#include "arith/form.h"
#include "arith/rules.h"
#include "ir/error.h"
#include "ir/visit.h"

enum {
    /* A node that adds facts is simplified anew under each set of facts that reaches it. Sharing
     * can make those exponentially many, so after this many it is left as it is. */
    MAX_SCOPED_VISITS = 24,
    /* A heavier operand becomes one atom, which limits the depth of atoms. */
    MAX_OPERAND_WEIGHT = 128
};

typedef struct Memo {
    uint64_t query, epoch;
    int visits;
    TvmForm form;
} Memo;

TvmForm tvm_form_opaque(TvmAnalyzer *analyzer, TvmExpr *expr) {
    TvmForm form = {.expr = expr};
    if (tvm_dtype_equal(expr->dtype, TVM_BOOL)) {
        form.condition = tvm_condition_opaque(analyzer, expr);
        if (tvm_int_value(expr, NULL)) return form;
        TvmTruth truth = tvm_condition_decide(analyzer, form.condition);
        if (truth != TVM_UNDECIDED) return tvm_form_opaque(analyzer, tvm_bool(truth == TVM_ALWAYS));
    } else if (tvm_has_sum(expr->dtype)) {
        if (tvm_int_value(expr, &form.sum.constant) && form.sum.constant != INT64_MIN) return form;
        TvmAtom *atom = tvm_atom_of_node(analyzer, expr);
        form.sum = tvm_atom_value(analyzer, atom);
        /* Sharing one copy of equal nodes keeps the comparison of their parents shallow. */
        form.expr = form.sum.count > 0 ? atom->node : tvm_int_of(expr->dtype, form.sum.constant);
    }
    return form;
}

TvmForm tvm_form_within(TvmAnalyzer *analyzer, TvmExpr *expr, TvmRange range) {
    if (tvm_has_sum(expr->dtype) && !tvm_int_value(expr, NULL))
        tvm_atom_refine(analyzer, tvm_atom_of_node(analyzer, expr), range);
    return tvm_form_opaque(analyzer, expr);
}

TvmForm tvm_form_rewritten(TvmAnalyzer *analyzer, TvmForm form, TvmExpr *expr) {
    if (tvm_int_value(expr, NULL)) return tvm_form_opaque(analyzer, expr);
    tvm_rules_apply(analyzer, expr, &form);
    return form;
}

TvmExpr *tvm_form_expr(TvmAnalyzer *analyzer, TvmForm form) {
    return form.expr ? form.expr : tvm_sum_expr(analyzer, tvm_sum_recombine(analyzer, form.sum));
}

TvmSum tvm_form_value(TvmAnalyzer *analyzer, TvmForm form) {
    TvmSum sum = tvm_sum_recombine(analyzer, form.sum);
    bool is_exact = tvm_sum_is_exact(analyzer, sum);
    if (is_exact && tvm_sum_summary(sum).weight <= MAX_OPERAND_WEIGHT) return sum;
    const TvmAtom *atom = tvm_sum_as_atom(sum);
    if (atom && atom->kind == TVM_ATOM_NODE) return sum;
    TvmRange range = is_exact ? tvm_sum_range(analyzer, sum) : tvm_range(INT64_MIN, INT64_MAX);
    return tvm_form_within(analyzer, tvm_sum_expr(analyzer, sum), range).sum;
}

TvmSum tvm_expr_value(TvmAnalyzer *analyzer, TvmExpr *expr) {
    if (!tvm_has_sum(expr->dtype)) return tvm_sum_unknown(analyzer);
    return tvm_form_value(analyzer, tvm_form(analyzer, expr));
}

static TvmForm form_of_var(TvmAnalyzer *analyzer, TvmExpr *expr) {
    const TvmVarNode *var = TVM_CAST(Var, expr);
    /* An axis brings its range only where it is used: elsewhere that range may be empty. */
    TvmAtom *axis = var->min && var->extent ? tvm_atom_of_node(analyzer, expr) : NULL;
    if (axis && !axis->has_own_range) {
        tvm_analyzer_save(analyzer, axis);
        axis->has_own_range = true;
        tvm_assume_extent(analyzer, expr, var->min, var->extent);
    }
    return tvm_form_opaque(analyzer, expr);
}

static TvmNode *simplify_child(TvmNode *child, void *analyzer) {
    return tvm_is_expr(child) ? tvm_form_expr(analyzer, tvm_form(analyzer, child)) : child;
}

/* The same node through its constructor, which folds what has become constant. */
static TvmExpr *refold(TvmExpr *expr) {
    const TvmBinaryNode *binary = tvm_as_binary(expr);
    if (binary) return tvm_binary(tvm_kind(expr), binary->a, binary->b);
    if (TVM_IS(Not, expr)) return tvm_not(TVM_CAST(Not, expr)->a);
    if (TVM_IS(Cast, expr)) return tvm_cast(expr->dtype, TVM_CAST(Cast, expr)->value);
    const TvmSelectNode *select = TVM_AS(Select, expr);
    if (select) return tvm_select(select->condition, select->if_true, select->if_false);
    const TvmLoadNode *load = TVM_AS(Load, expr);
    if (load && load->predicate) return tvm_load(load->buffer, load->indices, load->predicate);
    const TvmCallNode *call = TVM_AS(Call, expr);
    if (!call) return expr;
    if (call->intrinsic != TVM_CALL_REINTERPRET) return tvm_call(call->intrinsic, call->args);
    return tvm_reinterpret(expr->dtype, tvm_at(call->args, 0));
}

static TvmForm form_of_other(TvmAnalyzer *analyzer, TvmExpr *expr) {
    TvmExpr *result = tvm_mutate_children(expr, simplify_child, analyzer);
    return tvm_form_opaque(analyzer, result == expr ? expr : refold(result));
}

/* What remains of a form once the facts that it was made under are gone. */
typedef struct Outcome {
    TvmExpr *expr;
    TvmRange range;
} Outcome;

static Outcome finish_scope(TvmAnalyzer *analyzer, size_t scope, TvmExpr *expr) {
    TvmForm form = tvm_form(analyzer, expr);
    Outcome outcome = {tvm_form_expr(analyzer, form), tvm_range(INT64_MIN, INT64_MAX)};
    if (tvm_has_sum(expr->dtype))
        outcome.range = tvm_sum_range(analyzer, tvm_form_value(analyzer, form));
    tvm_analyzer_leave(analyzer, scope);
    return outcome;
}

static Outcome simplify_arm(TvmAnalyzer *analyzer, TvmForm condition, bool holds, TvmExpr *arm) {
    size_t scope = tvm_analyzer_enter(analyzer);
    tvm_condition_assume(analyzer, condition.condition, holds, 0);
    return finish_scope(analyzer, scope, arm);
}

static TvmForm form_of_select(TvmAnalyzer *analyzer, TvmExpr *expr) {
    const TvmSelectNode *select = TVM_CAST(Select, expr);
    if (select->condition->dtype.lanes > 1) return form_of_other(analyzer, expr);
    TvmForm condition = tvm_form(analyzer, select->condition);
    if (tvm_is_int(condition.expr, 1)) return tvm_form(analyzer, select->if_true);
    if (tvm_is_int(condition.expr, 0)) return tvm_form(analyzer, select->if_false);
    Outcome if_true = simplify_arm(analyzer, condition, true, select->if_true);
    Outcome if_false = simplify_arm(analyzer, condition, false, select->if_false);
    expr = tvm_select(condition.expr, if_true.expr, if_false.expr);
    TvmForm form = tvm_form_within(analyzer, expr, tvm_range_union(if_true.range, if_false.range));
    return tvm_form_rewritten(analyzer, form, expr);
}

static TvmForm form_of_bind(TvmAnalyzer *analyzer, TvmExpr *expr) {
    const TvmBindNode *bind = TVM_CAST(Bind, expr);
    TvmForm form = tvm_form(analyzer, bind->value);
    TvmExpr *value = tvm_form_expr(analyzer, form);
    if (tvm_is_literal(value))
        return tvm_form(analyzer, tvm_substitute_one(bind->body, bind->var, value));
    size_t scope = tvm_analyzer_enter(analyzer);
    if (tvm_has_sum(value->dtype)) {
        TvmSum sum = tvm_form_value(analyzer, form);
        tvm_assume_between(analyzer, bind->var, sum, sum, 0);
    }
    Outcome body = finish_scope(analyzer, scope, bind->body);
    /* Searching only small bodies keeps a long chain of bindings linear. */
    bool is_small = tvm_node_summary(analyzer, body.expr).weight <= MAX_OPERAND_WEIGHT;
    if (is_small && !tvm_mentions(body.expr, bind->var)) return tvm_form(analyzer, body.expr);
    return tvm_form_within(analyzer, tvm_bind(bind->var, value, body.expr), body.range);
}

static TvmForm form_of_reduce(TvmAnalyzer *analyzer, TvmExpr *expr) {
    size_t scope = tvm_analyzer_enter(analyzer);
    expr = tvm_mutate_children(expr, simplify_child, analyzer);
    tvm_analyzer_leave(analyzer, scope);
    return tvm_form_opaque(analyzer, expr);
}

static TvmForm form_of_marker(TvmAnalyzer *analyzer, const TvmCallNode *call) {
    TvmForm form = tvm_form(analyzer, tvm_at(call->args, 0));
    if (!tvm_int_value(form.expr, NULL)) form.expr = tvm_call(call->intrinsic, TVM_LIST(form.expr));
    return form;
}

static TvmForm form_of_scalar(TvmAnalyzer *analyzer, TvmExpr *expr) {
    TvmNodeKind kind = tvm_kind(expr);
    if (kind == TVM_NODE_And || kind == TVM_NODE_Or || kind == TVM_NODE_Not)
        return tvm_form_of_logic(analyzer, expr);
    const TvmBinaryNode *binary = tvm_as_binary(expr);
    bool has_sum = tvm_has_sum(expr->dtype);
    if (binary && tvm_has_sum(binary->a->dtype))
        return (has_sum ? tvm_form_of_arithmetic : tvm_form_of_comparison)(analyzer, expr);
    const TvmCastNode *cast = TVM_AS(Cast, expr);
    if (cast && has_sum) return tvm_form_of_cast(analyzer, expr);
    if (cast && expr->dtype.code == TVM_DTYPE_BOOL && tvm_has_sum(cast->value->dtype))
        return tvm_form(analyzer, tvm_ne(cast->value, tvm_int_of(cast->value->dtype, 0)));
    const TvmCallNode *call = TVM_AS(Call, expr);
    if (call && (call->intrinsic == TVM_CALL_MASKED || call->intrinsic == TVM_CALL_LIKELY))
        return form_of_marker(analyzer, call);
    if (call && has_sum && call->intrinsic != TVM_CALL_REINTERPRET)
        return tvm_form_of_call(analyzer, expr);
    return form_of_other(analyzer, expr);
}

static TvmForm make_form(TvmAnalyzer *analyzer, TvmExpr *expr, int visits) {
    /* Algebra would drop or repeat an impure call. */
    if (expr->has_effects) return form_of_other(analyzer, expr);
    TvmNodeKind kind = tvm_kind(expr);
    if (kind == TVM_NODE_Select || kind == TVM_NODE_Bind || kind == TVM_NODE_Reduce) {
        if (visits > MAX_SCOPED_VISITS) return tvm_form_opaque(analyzer, expr);
        if (kind == TVM_NODE_Select) return form_of_select(analyzer, expr);
        return (kind == TVM_NODE_Bind ? form_of_bind : form_of_reduce)(analyzer, expr);
    }
    return (expr->dtype.lanes == 1 ? form_of_scalar : form_of_other)(analyzer, expr);
}

TvmForm tvm_form(TvmAnalyzer *analyzer, TvmExpr *expr) {
    TvmNodeKind kind = tvm_kind(expr);
    if (kind == TVM_NODE_IntImm || kind == TVM_NODE_FloatImm)
        return tvm_form_opaque(analyzer, expr);
    tvm_check_depth();
    if (kind == TVM_NODE_Var) return form_of_var(analyzer, expr);
    Memo *memo = tvm_table_get(analyzer->forms, expr);
    if (!memo) {
        memo = tvm_analyzer_allocate(analyzer, sizeof(Memo));
        memo->query = 0;
        tvm_table_set(analyzer->forms, expr, memo);
    }
    if (memo->query != analyzer->query) *memo = (Memo){.query = analyzer->query};
    if (memo->epoch != analyzer->context.epoch) {
        memo->form = make_form(analyzer, expr, ++memo->visits);
        memo->epoch = analyzer->context.epoch;
    }
    return memo->form;
}
