/* csrc/arith/analyzer.c: the public questions and assumptions, in terms of forms and sums. */
#include "arith/form.h"
#include "ir/error.h"
#include "ir/visit.h"

/* A statement may store to a buffer, so a lasting fact must not be about what a load gives. */
enum { FLEETING = TVM_TRAIT_LOADS };

size_t tvm_query_begin(TvmAnalyzer *analyzer) {
    analyzer->query++;
    return tvm_analyzer_enter(analyzer);
}

static bool is_usable(TvmSum sum, unsigned ignored) {
    return !(tvm_sum_summary(sum).traits & (ignored | TVM_TRAIT_UNKNOWN));
}

/* Assumes sign * (var - end) >= 0, or failing that the same of the end's constant bound. */
static void assume_end(TvmAnalyzer *analyzer, TvmAtom *var, TvmSum end, int sign,
                       unsigned ignored) {
    if (!is_usable(end, ignored)) {
        TvmRange range = tvm_sum_range(analyzer, end);
        end = tvm_sum_constant(sign > 0 ? range.min : range.max);
        if (end.constant == INT64_MIN || end.constant == INT64_MAX) return;
    }
    TvmSum excess = tvm_sum_subtract(analyzer, tvm_sum_of(var), end);
    tvm_sum_assume(analyzer, tvm_sum_scale(analyzer, excess, sign));
}

void tvm_assume_between(TvmAnalyzer *analyzer, TvmExpr *var, TvmSum low, TvmSum high,
                        unsigned ignored) {
    if (!tvm_has_sum(var->dtype)) return;
    TvmAtom *atom = tvm_atom_of_node(analyzer, var);
    assume_end(analyzer, atom, low, 1, ignored);
    assume_end(analyzer, atom, high, -1, ignored);
    if (low.count == 0 && high.count == 0) return;
    TvmRange hull = tvm_range_union(tvm_sum_range(analyzer, low), tvm_sum_range(analyzer, high));
    tvm_atom_refine(analyzer, atom, hull);
}

void tvm_assume_extent(TvmAnalyzer *analyzer, TvmExpr *var, TvmExpr *min, TvmExpr *extent) {
    TvmSum low = tvm_expr_value(analyzer, min);
    TvmSum span = tvm_sum_offset(analyzer, tvm_expr_value(analyzer, extent), -1);
    tvm_assume_between(analyzer, var, low, tvm_sum_add(analyzer, low, span), FLEETING);
    if (low.count > 0 && is_usable(span, FLEETING)) tvm_sum_assume(analyzer, span);
}

void tvm_assume_range(TvmAnalyzer *analyzer, TvmExpr *var, TvmExpr *min, TvmExpr *extent) {
    analyzer->query++;
    tvm_assume_extent(analyzer, var, min, extent);
}

void tvm_assume_value(TvmAnalyzer *analyzer, TvmExpr *var, TvmExpr *value) {
    analyzer->query++;
    if (tvm_has_sum(var->dtype)) {
        TvmSum sum = tvm_expr_value(analyzer, value);
        tvm_assume_between(analyzer, var, sum, sum, FLEETING);
    } else if (tvm_dtype_equal(var->dtype, TVM_BOOL)) {
        TvmExpr *truth = tvm_form(analyzer, value).expr;
        if (tvm_int_value(truth, NULL))
            tvm_assume(analyzer, tvm_is_int(truth, 0) ? tvm_not(var) : var);
    }
}

void tvm_assume(TvmAnalyzer *analyzer, TvmExpr *condition) {
    if (!tvm_dtype_equal(condition->dtype, TVM_BOOL)) return;
    /* The first half may be what shows that the second does not wrap. */
    const TvmAndNode *both = TVM_AS(And, condition);
    if (both) {
        tvm_check_depth();
        tvm_assume(analyzer, both->a);
        if (both->b != both->a) tvm_assume(analyzer, both->b);
        return;
    }
    analyzer->query++;
    tvm_condition_assume(analyzer, tvm_form(analyzer, condition).condition, true, FLEETING);
}

TvmExpr *tvm_simplify(TvmAnalyzer *analyzer, TvmExpr *expr) {
    size_t scope = tvm_query_begin(analyzer);
    TvmExpr *result = tvm_form_expr(analyzer, tvm_form(analyzer, expr));
    tvm_analyzer_leave(analyzer, scope);
    return result;
}

bool tvm_prove(TvmAnalyzer *analyzer, TvmExpr *condition) {
    TvmExpr *result = tvm_simplify(analyzer, condition);
    const TvmBroadcastNode *broadcast = TVM_AS(Broadcast, result);
    return tvm_is_int(broadcast ? broadcast->value : result, 1);
}

TvmBounds tvm_bounds(TvmAnalyzer *analyzer, TvmExpr *expr) {
    TvmRange limits = tvm_range_of_dtype(expr->dtype);
    if (!tvm_has_sum(expr->dtype)) return (TvmBounds){limits.min, limits.max};
    size_t scope = tvm_query_begin(analyzer);
    TvmBounds bounds = tvm_sum_bounds(analyzer, tvm_expr_value(analyzer, expr));
    tvm_analyzer_leave(analyzer, scope);
    return bounds;
}

static bool sum_mentions(TvmAnalyzer *analyzer, TvmSum sum, const TvmExpr *var) {
    for (int i = 0; i < sum.count; i++) {
        TvmAtom *atom = sum.terms[i].atom;
        if (atom->summary.age < var->serial) continue;
        if (TVM_IS(Var, atom->node) ? atom->node == var
                                    : tvm_mentions(tvm_atom_expr(analyzer, atom), var))
            return true;
    }
    return false;
}

bool tvm_split_linear(TvmAnalyzer *analyzer, TvmExpr *index, TvmExpr *var, TvmExpr **base,
                      TvmExpr **stride) {
    if (!tvm_has_sum(index->dtype) || !tvm_has_sum(var->dtype)) return false;
    size_t scope = tvm_query_begin(analyzer);
    TvmSum sum = tvm_sum_recombine(analyzer, tvm_form(analyzer, index).sum);
    TvmDivision parts = tvm_sum_split(analyzer, sum, tvm_sum_of(tvm_atom_of_node(analyzer, var)));
    bool is_linear = !sum_mentions(analyzer, parts.quotient, var) &&
                     !sum_mentions(analyzer, parts.remainder, var);
    if (is_linear) {
        *base = tvm_cast(index->dtype, tvm_sum_expr(analyzer, parts.remainder));
        *stride = tvm_cast(index->dtype, tvm_sum_expr(analyzer, parts.quotient));
    }
    tvm_analyzer_leave(analyzer, scope);
    return is_linear;
}
