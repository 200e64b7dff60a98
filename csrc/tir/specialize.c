/* csrc/tir/specialize.c: gives each case of a Specialize its own copy of the body.
 *
 *   before:  specialize (c1, c2) { body }
 *   after:   if c1 { body } else if c2 { body } else { body }
 *
 * The copies are equal until simplify cleans each under its own facts. */
#include "ir/expr.h"
#include "ir/register.h"
#include "ir/visit.h"
#include "tir/passes.h"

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

TvmNode *tvm_tir_specialize(TvmNode *func) {
    return tvm_rewrite(func, expand_cases, NULL);
}

TVM_REGISTER(specialize, "tir.transform.specialize") {
    return tvm_value_object(tvm_tir_specialize(tvm_arg_node(args, 0, TVM_NODE_PrimFunc)));
}
