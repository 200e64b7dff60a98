/* csrc/tir/simplify.c: simplifies statements under the facts around them.
 *
 *   before:  for t in [2, 3) { for i in [0, 4) { if t*4 + i < 10 { B[(t*4 + i) % 4] = 0 } } }
 *   after:   for i in [0, 2) { B[i] = 0 } */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/bindings.h"
#include "tir/facts.h"
#include "tir/gpu/gpu.h"
#include "tir/loop_guards.h"
#include "tir/passes.h"

typedef struct Simplifier {
    TvmAnalyzer *analyzer;
    TvmVector *lane_vars; /* the enclosing vectorized loop's variable, then the Lets inside it */
} Simplifier;

static TvmNode *simplify(TvmNode *node, void *data);

static TvmStmt *simplify_store(Simplifier *simplifier, TvmStmt *node) {
    TvmStmt *result = tvm_mutate_children(node, simplify, simplifier);
    const TvmStoreNode *store = TVM_CAST(Store, result);
    if (!store->predicate) return result;
    const TvmBroadcastNode *uniform = TVM_AS(Broadcast, store->predicate);
    int64_t holds;
    if (!tvm_int_value(uniform ? uniform->value : store->predicate, &holds)) return result;
    return holds ? tvm_store(store->buffer, store->indices, store->value, NULL) : tvm_nothing();
}

static TvmStmt *simplify_assert(Simplifier *simplifier, TvmStmt *node) {
    TvmStmt *result = tvm_mutate_children(node, simplify, simplifier);
    return tvm_is_int(TVM_CAST(Assert, result)->condition, 1) ? tvm_nothing() : result;
}

static TvmStmt *simplify_let(Simplifier *simplifier, const TvmLetNode *let) {
    TvmExpr *value = simplify(let->value, simplifier);
    if (tvm_is_trivial(value)) {
        return simplify(tvm_substitute_one(let->body, let->var, value), simplifier);
    }
    size_t scope = tvm_analyzer_enter(simplifier->analyzer);
    int64_t lane_var_count = simplifier->lane_vars->count;
    if (lane_var_count > 0) tvm_vector_push(simplifier->lane_vars, let->var);
    tvm_assume_binding(simplifier->analyzer, let->var, value);
    TvmStmt *body = simplify(let->body, simplifier);
    simplifier->lane_vars->count = lane_var_count;
    tvm_analyzer_leave(simplifier->analyzer, scope);
    return tvm_is_nothing(body) ? body : tvm_let(let->var, value, body);
}

static bool is_lane_known(const Simplifier *simplifier) {
    if (simplifier->lane_vars->count == 0) return false;
    TvmBounds bounds = tvm_bounds(simplifier->analyzer, simplifier->lane_vars->items[0]);
    return bounds.min >= bounds.max;
}

static TvmStmt *simplify_branch(Simplifier *simplifier, TvmStmt *branch, TvmExpr *condition,
                                bool holds) {
    if (!branch) return tvm_nothing();
    size_t scope = tvm_analyzer_enter(simplifier->analyzer);
    tvm_assume_guard(simplifier->analyzer, condition, holds);
    /* A fact that leaves one lane would put its number in every index, and a store whose offset
     * does not depend on the lane cannot be vectorized. */
    if (is_lane_known(simplifier)) {
        tvm_analyzer_leave(simplifier->analyzer, scope);
        scope = tvm_analyzer_enter(simplifier->analyzer);
    }
    branch = simplify(branch, simplifier);
    tvm_analyzer_leave(simplifier->analyzer, scope);
    return branch;
}

/* Nested guards become one, so that a loop around them sees every condition. */
static TvmStmt *guard(TvmExpr *condition, TvmStmt *body) {
    if (tvm_is_nothing(body)) return body;
    const TvmIfNode *inner = TVM_AS(If, body);
    /* And evaluates both sides, and the outer condition may be what keeps a load in range. */
    if (inner && !inner->if_false && tvm_is_pure(inner->condition)) {
        return tvm_if(tvm_and(condition, inner->condition), inner->if_true, NULL);
    }
    return tvm_if(condition, body, NULL);
}

static TvmStmt *simplify_if(Simplifier *simplifier, const TvmIfNode *branch) {
    TvmExpr *condition = simplify(branch->condition, simplifier);
    int64_t holds;
    if (tvm_int_value(tvm_unmasked(condition), &holds)) {
        TvmStmt *taken = holds ? branch->if_true : branch->if_false;
        return taken ? simplify(taken, simplifier) : tvm_nothing();
    }
    TvmStmt *if_true = simplify_branch(simplifier, branch->if_true, condition, true);
    TvmStmt *if_false = simplify_branch(simplifier, branch->if_false, condition, false);
    if (tvm_is_nothing(if_false)) return guard(condition, if_true);
    if (tvm_is_nothing(if_true)) return guard(simplify(tvm_not(condition), simplifier), if_false);
    if (tvm_node_equal(if_true, if_false)) return if_true;
    return tvm_if(condition, if_true, if_false);
}

static TvmStmt *simplify_loop_body(Simplifier *simplifier, const TvmForNode *loop, TvmExpr *min,
                                   TvmExpr *extent) {
    size_t scope = tvm_analyzer_enter(simplifier->analyzer);
    int64_t lane_var_count = simplifier->lane_vars->count;
    if (loop->kind == TVM_LOOP_VECTORIZED) tvm_vector_push(simplifier->lane_vars, loop->var);
    tvm_assume_loop(simplifier->analyzer, loop->var, min, extent);
    TvmStmt *body = simplify(loop->body, simplifier);
    simplifier->lane_vars->count = lane_var_count;
    tvm_analyzer_leave(simplifier->analyzer, scope);
    return body;
}

static TvmStmt *simplify_loop(Simplifier *simplifier, const TvmForNode *loop) {
    TvmExpr *min = simplify(loop->min, simplifier);
    TvmExpr *extent = simplify(loop->extent, simplifier);
    if (tvm_bounds(simplifier->analyzer, extent).max <= 0) return tvm_nothing();
    /* A kernel's launch is read from its loops, so they stay as they are. */
    bool is_launched = tvm_is_launch_kind(loop->kind);
    if (tvm_is_int(extent, 1)) {
        TvmStmt *once = simplify(tvm_let(loop->var, min, loop->body), simplifier);
        bool stays = is_launched && !tvm_is_nothing(once);
        return stays ? tvm_for(loop->var, min, extent, loop->kind, once) : once;
    }

    TvmStmt *body = simplify_loop_body(simplifier, loop, min, extent);
    if (tvm_is_nothing(body)) return body;
    TvmStmt *result = tvm_for(loop->var, min, extent, loop->kind, body);
    if (is_launched) return result;
    TvmStmt *lifted =
        tvm_lift_guard(simplifier->analyzer, TVM_CAST(For, result), simplifier->lane_vars);
    /* This ends, since each round leaves fewer conditions in the loop. */
    return lifted ? simplify(lifted, simplifier) : result;
}

static TvmStmt *simplify_allocate(Simplifier *simplifier, const TvmAllocateNode *allocate) {
    TvmStmt *body = simplify(allocate->body, simplifier);
    if (tvm_is_nothing(body)) return body;
    return TVM_NEW(Allocate, .buffer = allocate->buffer, .body = body);
}

static TvmNode *simplify(TvmNode *node, void *data) {
    Simplifier *simplifier = data;
    if (tvm_is_expr(node)) return tvm_simplify(simplifier->analyzer, node);
    tvm_check_depth();
    switch (tvm_kind(node)) {
    case TVM_NODE_Store: return simplify_store(simplifier, node);
    case TVM_NODE_Assert: return simplify_assert(simplifier, node);
    case TVM_NODE_Let: return simplify_let(simplifier, TVM_CAST(Let, node));
    case TVM_NODE_If: return simplify_if(simplifier, TVM_CAST(If, node));
    case TVM_NODE_For: return simplify_loop(simplifier, TVM_CAST(For, node));
    case TVM_NODE_Allocate: return simplify_allocate(simplifier, TVM_CAST(Allocate, node));
    case TVM_NODE_Evaluate:
        return node->has_effects ? tvm_mutate_children(node, simplify, simplifier) : tvm_nothing();
    case TVM_NODE_Seq:
        return tvm_seq(tvm_mutate_list(TVM_CAST(Seq, node)->statements, simplify, simplifier));
    default: return tvm_mutate_children(node, simplify, simplifier);
    }
}

TvmNode *tvm_tir_simplify(TvmNode *func) {
    size_t mark = tvm_pool_mark();
    func = tvm_tir_order_calls(func);
    Simplifier simplifier = {tvm_func_analyzer(func), tvm_vector()};
    TvmStmt *body = simplify(TVM_CAST(PrimFunc, func)->body, &simplifier);
    return tvm_pool_drain_keeping(mark, tvm_func_with_body(func, tvm_inline_trivial(body)));
}

TVM_REGISTER_PASS(simplify, tvm_tir_simplify)
