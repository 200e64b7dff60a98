/* csrc/tir/vectorize/statements.c: widens the statements inside a vectorized loop.
 *
 *   before:  if y < m and x + lane < n { B[x + lane] = 0 }
 *   after:   if y < m {
 *              if x + lanes <= n { B[ramp(x, 1)] = 0 }
 *              else if x < n { let mask = ramp(0, 1) < n - x; B[ramp(x, 1) if mask] = 0 }
 *            }
 *
 * A guard marked `masked` gets only the store with the mask. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/vectorize/vectorizer.h"

/* Gives the body a path of its own for when the plain (not `masked`) conditions hold in all lanes.
 * Returns NULL if no uniform test can tell that. */
static TvmStmt *widen_with_full_path(TvmVectorizer *vectorizer, const TvmVector *conjuncts,
                                     TvmStmt *body) {
    TvmVector *tests = tvm_vector(), *remaining = tvm_vector();
    for (int64_t i = 0; i < conjuncts->count; i++) {
        TvmExpr *conjunct = conjuncts->items[i];
        bool is_plain = tvm_unmasked(conjunct) == conjunct;
        TvmExpr *test = is_plain ? tvm_in_all_lanes(vectorizer, conjunct) : NULL;
        tvm_vector_push(test ? tests : remaining, test ? test : conjunct);
    }
    if (tests->count == 0) return NULL;

    TvmExpr *condition = tvm_conjunction(conjuncts);
    TvmExpr *is_full = tvm_simplify(vectorizer->analyzer, tvm_conjunction(tests));
    TvmExpr *is_partial = tvm_mask_any(vectorizer, tvm_mask_of(vectorizer, condition));
    TvmStmt *full = tvm_if(tvm_conjunction(remaining), body, NULL);
    TvmStmt *masked = tvm_if(tvm_call(TVM_CALL_MASKED, TVM_LIST(condition)), body, NULL);
    return tvm_widen(vectorizer, tvm_if(is_full, full, tvm_if(is_partial, masked, NULL)));
}

static TvmStmt *widen_if(TvmVectorizer *vectorizer, const TvmIfNode *branch) {
    if (branch->if_false) {
        return tvm_widen_choice(vectorizer, branch->condition, branch->if_true, branch->if_false);
    }
    TvmVector *conjuncts = tvm_conjuncts(branch->condition);
    TvmVector *uniform = tvm_vector(), *varying = tvm_vector();
    for (int64_t i = 0; i < conjuncts->count; i++) {
        bool is_varying = tvm_is_vector(tvm_widen_expr(vectorizer, conjuncts->items[i]));
        tvm_vector_push(is_varying ? varying : uniform, conjuncts->items[i]);
    }
    if (uniform->count > 0) {
        TvmStmt *inner = tvm_if(tvm_conjunction(varying), branch->if_true, NULL);
        return tvm_widen_choice(vectorizer, tvm_conjunction(uniform), inner, NULL);
    }
    /* Under a mask there is no unmasked path to be had. */
    if (!vectorizer->mask.predicate) {
        TvmStmt *paths = widen_with_full_path(vectorizer, varying, branch->if_true);
        if (paths) return paths;
    }
    return tvm_widen_choice(vectorizer, branch->condition, branch->if_true, NULL);
}

static TvmStmt *widen_inner_loop(TvmVectorizer *vectorizer, const TvmForNode *loop) {
    const char *name = TVM_CAST(Var, loop->var)->name->data;
    if (loop->kind != TVM_LOOP_SERIAL && loop->kind != TVM_LOOP_UNROLLED) {
        tvm_raise("vectorize: loop '%s' holds loop '%s', which is %s; only serial and unrolled "
                  "loops can be inside a vectorized one",
                  vectorizer->loop_name, name,
                  loop->kind == TVM_LOOP_VECTORIZED ? "vectorized too" : "parallel");
    }
    TvmExpr *min = tvm_widen_expr(vectorizer, loop->min);
    TvmExpr *extent = tvm_widen_expr(vectorizer, loop->extent);
    if (tvm_is_vector(min) || tvm_is_vector(extent)) {
        tvm_raise("vectorize: the range of loop '%s' differs between the lanes of loop '%s'", name,
                  vectorizer->loop_name);
    }
    TvmVectorizer inner = tvm_vectorizer_inside(vectorizer);
    size_t scope = tvm_analyzer_enter(inner.analyzer);
    tvm_assume_loop(inner.analyzer, loop->var, min, extent);
    TvmStmt *body = tvm_widen(&inner, loop->body);
    tvm_analyzer_leave(inner.analyzer, scope);
    return tvm_for(loop->var, min, extent, loop->kind, body);
}

static TvmNode *widen_item(TvmNode *statement, void *vectorizer) {
    return tvm_widen(vectorizer, statement);
}

TvmNode *tvm_widen(TvmVectorizer *vectorizer, TvmNode *node) {
    if (tvm_is_expr(node)) return tvm_widen_expr(vectorizer, node);
    tvm_check_depth();
    switch (tvm_kind(node)) {
    case TVM_NODE_Store: return tvm_widen_store(vectorizer, TVM_CAST(Store, node));
    case TVM_NODE_Prefetch: return tvm_widen_prefetch(vectorizer, TVM_CAST(Prefetch, node));
    case TVM_NODE_Assert: return tvm_widen_assert(vectorizer, TVM_CAST(Assert, node));
    case TVM_NODE_If: return widen_if(vectorizer, TVM_CAST(If, node));
    case TVM_NODE_For: return widen_inner_loop(vectorizer, TVM_CAST(For, node));
    case TVM_NODE_Allocate: return tvm_widen_allocate(vectorizer, TVM_CAST(Allocate, node));
    case TVM_NODE_Specialize: return tvm_widen(vectorizer, TVM_CAST(Specialize, node)->body);
    case TVM_NODE_Seq:
        return tvm_seq(tvm_mutate_list(TVM_CAST(Seq, node)->statements, widen_item, vectorizer));
    case TVM_NODE_Let: {
        const TvmLetNode *let = TVM_CAST(Let, node);
        return tvm_widen_binding(vectorizer, let->var, let->value, let->body);
    }
    default:
        tvm_raise("vectorize: loop '%s' holds a %s, which has no vector form",
                  vectorizer->loop_name, tvm_kind_name(tvm_kind(node)));
    }
}
