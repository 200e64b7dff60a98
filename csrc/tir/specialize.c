/* csrc/tir/specialize.c: gives each case of a Specialize its own copy of the body.
 *
 *   before:  specialize (c1, c2) { body }
 *   after:   if c1 { body } else if c2 { body } else { body }
 *
 * The copies are equal until simplify cleans each under its own facts. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/facts.h"
#include "tir/passes.h"

static TvmNode *drop_varying_cases(TvmNode *node, void *data) {
    const TvmVector *varying = data;
    const TvmSpecializeNode *cases = TVM_AS(Specialize, node);
    for (int64_t i = 0; cases && i < cases->conditions->count; i++) {
        if (tvm_mentions_any(tvm_at(cases->conditions, i), varying)) return cases->body;
    }
    return node;
}

/* Lanes that disagreed would run both copies, and a register tile takes the stores of each. */
static TvmNode *keep_lanes_together(TvmNode *node, void *data) {
    (void)data;
    const TvmForNode *loop = TVM_AS(For, node);
    if (!loop || loop->kind != TVM_LOOP_VECTORIZED) return node;
    TvmVector *lets = tvm_collect(loop->body, TVM_NODE_Let), *varying = tvm_vector();
    tvm_vector_push(varying, loop->var);
    for (int64_t i = lets->count - 1; i >= 0; i--) {
        const TvmLetNode *let = lets->items[i];
        if (tvm_mentions_any(let->value, varying)) tvm_vector_push(varying, let->var);
    }
    return tvm_rewrite(node, drop_varying_cases, varying);
}

static TvmNode *expand_cases(TvmNode *node, void *data) {
    (void)data;
    const TvmSpecializeNode *cases = TVM_AS(Specialize, node);
    if (!cases) return node;
    TvmStmt *chain = cases->body;
    for (int64_t i = cases->conditions->count - 1; i >= 0; i--) {
        chain = tvm_if(tvm_at(cases->conditions, i), cases->body, chain);
    }
    return chain;
}

static TvmNode *specialize(TvmNode *func) {
    return tvm_rewrite(tvm_rewrite(func, keep_lanes_together, NULL), expand_cases, NULL);
}

TVM_REGISTER_PASS(specialize, specialize)
