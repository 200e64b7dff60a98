/* csrc/tir/facts.c: takes guards apart, and turns guards, loops and bindings into facts. */
#include "tir/facts.h"

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"

static bool reads_or_checks(const TvmNode *node) {
    return TVM_IS(Load, node) || tvm_is_call(node, TVM_CALL_CHECKED_INDEX);
}

bool tvm_is_pure(const TvmExpr *expr) {
    if (TVM_IS(IntImm, expr) || TVM_IS(Var, expr)) return true;
    return !expr->has_calls && !tvm_holds(expr, reads_or_checks);
}

bool tvm_mentions_any(const TvmExpr *expr, const TvmVector *vars) {
    for (int64_t i = 0; i < vars->count; i++) {
        if (tvm_mentions(expr, vars->items[i])) return true;
    }
    return false;
}

TvmExpr *tvm_unmasked(TvmExpr *condition) {
    while (tvm_is_call(condition, TVM_CALL_MASKED)) {
        condition = tvm_at(TVM_CAST(Call, condition)->args, 0);
    }
    return condition;
}

static void add_conjuncts(TvmVector *conjuncts, TvmExpr *condition, bool is_masked) {
    tvm_check_depth();
    TvmExpr *bare = tvm_unmasked(condition);
    is_masked = is_masked || bare != condition;
    if (TVM_IS(And, bare)) {
        add_conjuncts(conjuncts, tvm_as_binary(bare)->a, is_masked);
        add_conjuncts(conjuncts, tvm_as_binary(bare)->b, is_masked);
    } else {
        tvm_vector_push(conjuncts, is_masked ? tvm_call(TVM_CALL_MASKED, TVM_LIST(bare)) : bare);
    }
}

TvmVector *tvm_conjuncts(TvmExpr *condition) {
    TvmVector *conjuncts = tvm_vector();
    add_conjuncts(conjuncts, condition, false);
    return conjuncts;
}

TvmExpr *tvm_conjunction(const TvmVector *conditions) {
    if (conditions->count == 0) return tvm_bool(true);
    TvmExpr *all = conditions->items[0];
    for (int64_t i = 1; i < conditions->count; i++)
        all = tvm_and(all, conditions->items[i]);
    return all;
}

/* a - b, if the condition compares two indices. */
static TvmExpr *difference(const TvmExpr *comparison) {
    const TvmBinaryNode *sides = tvm_as_binary(comparison);
    return tvm_dtype_equal(sides->a->dtype, TVM_INDEX) ? tvm_sub(sides->a, sides->b) : NULL;
}

TvmExpr *tvm_excess(TvmExpr *condition) {
    if (!TVM_IS(LT, condition) && !TVM_IS(LE, condition)) return NULL;
    TvmExpr *excess = difference(condition);
    return excess && TVM_IS(LT, condition) ? tvm_add(excess, tvm_int(1)) : excess;
}

/* Solves excess <= 0. */
static bool solve_excess(TvmAnalyzer *analyzer, TvmExpr *excess, TvmExpr *var, TvmLoopSpan *span) {
    TvmExpr *base, *stride;
    int64_t slope;
    if (!excess || !tvm_split_linear(analyzer, excess, var, &base, &stride)) return false;
    if (!tvm_int_value(stride, &slope) || slope == 0 || slope == INT64_MIN) return false;
    *span = (TvmLoopSpan){NULL, NULL};
    if (slope > 0) {
        span->stop = tvm_floordiv(tvm_sub(stride, base), stride);
    } else {
        span->first = tvm_floordiv(tvm_add(base, tvm_int(-slope - 1)), tvm_int(-slope));
    }
    return true;
}

bool tvm_solve_for(TvmAnalyzer *analyzer, TvmExpr *condition, TvmExpr *var, TvmLoopSpan *span) {
    if (!TVM_IS(EQ, condition)) return solve_excess(analyzer, tvm_excess(condition), var, span);
    TvmExpr *gap = difference(condition);
    TvmLoopSpan below, above;
    if (!solve_excess(analyzer, gap, var, &below)) return false;
    if (!solve_excess(analyzer, tvm_sub(tvm_int(0), gap), var, &above)) return false;
    *span = tvm_span_intersect(below, above);
    return true;
}

static TvmExpr *tighter(TvmNodeKind choice, TvmExpr *a, TvmExpr *b) {
    if (!a || !b) return a ? a : b;
    return tvm_binary(choice, a, b);
}

TvmLoopSpan tvm_span_intersect(TvmLoopSpan a, TvmLoopSpan b) {
    return (TvmLoopSpan){tighter(TVM_NODE_Max, a.first, b.first),
                         tighter(TVM_NODE_Min, a.stop, b.stop)};
}

TvmAnalyzer *tvm_func_analyzer(const TvmNode *func) {
    TvmAnalyzer *analyzer = tvm_analyzer();
    const TvmArray *requirements = TVM_CAST(PrimFunc, func)->requirements;
    for (int64_t i = 0; i < requirements->count; i++) {
        tvm_assume(analyzer, TVM_CAST(Requirement, tvm_at(requirements, i))->condition);
    }
    return analyzer;
}

void tvm_assume_guard(TvmAnalyzer *analyzer, TvmExpr *condition, bool holds) {
    TvmVector *conjuncts = tvm_conjuncts(condition);
    TvmVector *facts = tvm_vector();
    for (int64_t i = 0; i < conjuncts->count; i++) {
        TvmExpr *conjunct = tvm_unmasked(conjuncts->items[i]);
        if (tvm_is_pure(conjunct)) tvm_vector_push(facts, conjunct);
    }
    if (holds) {
        tvm_assume(analyzer, tvm_conjunction(facts));
    } else if (facts->count == conjuncts->count) {
        tvm_assume(analyzer, tvm_simplify(analyzer, tvm_not(tvm_conjunction(facts))));
    }
}

void tvm_assume_binding(TvmAnalyzer *analyzer, TvmExpr *var, TvmExpr *value) {
    if (tvm_is_pure(value)) tvm_assume_value(analyzer, var, value);
}

void tvm_assume_loop(TvmAnalyzer *analyzer, TvmExpr *var, TvmExpr *min, TvmExpr *extent) {
    if (tvm_is_pure(min) && tvm_is_pure(extent)) tvm_assume_range(analyzer, var, min, extent);
}
