/* csrc/tir/loop_guards.c: folds a guard into its loop's range, or hoists it out of the loop.
 *
 *   before:  for i in [0, 8) { let x = t*8 + i; if x < n and y < m { body } }
 *   after:   if y < m { for i in [0, min(8, n - t*8)) { let x = t*8 + i; body } } */
#include "tir/loop_guards.h"

#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/bindings.h"
#include "tir/facts.h"

/* A loop whose whole body is under one guard. */
typedef struct GuardedLoop {
    TvmAnalyzer *analyzer;
    const TvmForNode *loop;
    const TvmVector *lane_vars;
    TvmVector *wrappers; /* the Lets and Allocates between the loop and the guard */
    const TvmIfNode *guard;
    TvmExpr *min, *extent; /* the range so far */
} GuardedLoop;

static bool find_guard(GuardedLoop *guarded) {
    TvmStmt *body = guarded->loop->body;
    while (TVM_IS(Let, body) || TVM_IS(Allocate, body)) {
        tvm_vector_push(guarded->wrappers, body);
        body = TVM_IS(Let, body) ? TVM_CAST(Let, body)->body : TVM_CAST(Allocate, body)->body;
    }
    guarded->guard = TVM_AS(If, body);
    return guarded->guard && !guarded->guard->if_false;
}

static TvmStmt *wrap_again(const GuardedLoop *guarded, TvmStmt *body) {
    for (int64_t i = guarded->wrappers->count - 1; i >= 0; i--) {
        const TvmNode *wrapper = guarded->wrappers->items[i];
        const TvmLetNode *let = TVM_AS(Let, wrapper);
        body = let ? tvm_let(let->var, let->value, body)
                   : TVM_NEW(Allocate, .buffer = TVM_CAST(Allocate, wrapper)->buffer, .body = body);
    }
    return body;
}

static bool solve(const GuardedLoop *guarded, TvmExpr *condition, TvmLoopSpan *span) {
    const TvmForNode *loop = guarded->loop;
    size_t scope = tvm_analyzer_enter(guarded->analyzer);
    tvm_assume_loop(guarded->analyzer, loop->var, loop->min, loop->extent);
    bool is_solved = tvm_solve_for(guarded->analyzer, condition, loop->var, span);
    tvm_analyzer_leave(guarded->analyzer, scope);
    return is_solved;
}

static bool kind_allows(TvmLoopKind kind, const TvmExpr *min, const TvmExpr *extent) {
    if (kind == TVM_LOOP_SERIAL || kind == TVM_LOOP_PARALLEL) return true;
    int64_t trips;
    /* A start that is not constant would index a register tile at run time. */
    if (!tvm_int_value(min, NULL) || !tvm_int_value(extent, &trips)) return false;
    return kind == TVM_LOOP_UNROLLED || trips <= 0 || (trips & (trips - 1)) == 0;
}

/* Two guards may pin a sum down, as `3 <= n - t*4` and `n - t*4 < 4` do, and none of its terms. */
static TvmExpr *settled(TvmAnalyzer *analyzer, TvmExpr *index) {
    index = tvm_simplify(analyzer, index);
    TvmBounds bounds = tvm_bounds(analyzer, index);
    return bounds.min == bounds.max ? tvm_int_of(index->dtype, bounds.min) : index;
}

static bool fold_into_range(GuardedLoop *guarded, TvmExpr *condition) {
    TvmLoopSpan span;
    /* All the lanes of a vector go round an inner loop together. */
    if (tvm_mentions_any(condition, guarded->lane_vars)) return false;
    if (!tvm_is_pure(guarded->min) || !tvm_is_pure(guarded->extent)) return false;
    if (!solve(guarded, condition, &span)) return false;

    span = tvm_span_intersect((TvmLoopSpan){guarded->min, tvm_add(guarded->min, guarded->extent)},
                              span);
    TvmExpr *min = settled(guarded->analyzer, span.first);
    TvmExpr *extent = settled(guarded->analyzer, tvm_sub(span.stop, min));
    if (!kind_allows(guarded->loop->kind, min, extent)) return false;
    guarded->min = min;
    guarded->extent = extent;
    return true;
}

TvmStmt *tvm_lift_guard(TvmAnalyzer *analyzer, const TvmForNode *loop, const TvmVector *lane_vars) {
    GuardedLoop guarded = {analyzer, loop, lane_vars, tvm_vector(), NULL, loop->min, loop->extent};
    if (!find_guard(&guarded)) return NULL;

    TvmVector *conjuncts = tvm_conjuncts(guarded.guard->condition);
    TvmVector *hoisted = tvm_vector(), *kept = tvm_vector();
    /* A kernel's tasks are the trips of its outermost parallel loop, which an If would hide. */
    bool may_hoist = loop->kind != TVM_LOOP_PARALLEL;
    for (int64_t i = 0; i < conjuncts->count; i++) {
        TvmExpr *condition = tvm_expand_lets(guarded.wrappers, 0, conjuncts->items[i]);
        bool is_pure = tvm_is_pure(condition);
        if (is_pure && may_hoist && !tvm_mentions(condition, loop->var)) {
            tvm_vector_push(hoisted, condition);
        } else if (!is_pure || !fold_into_range(&guarded, tvm_unmasked(condition))) {
            tvm_vector_push(kept, conjuncts->items[i]);
        }
    }
    if (kept->count == conjuncts->count) return NULL;

    /* A serial loop with a negative extent has no trips, but a count of tasks is never negative. */
    if (loop->kind == TVM_LOOP_PARALLEL) guarded.extent = tvm_max(guarded.extent, tvm_int(0));
    TvmStmt *body = tvm_if(tvm_conjunction(kept), guarded.guard->if_true, NULL);
    body = wrap_again(&guarded, body);
    TvmStmt *lifted = tvm_for(loop->var, guarded.min, guarded.extent, loop->kind, body);
    return tvm_if(tvm_conjunction(hoisted), lifted, NULL);
}
