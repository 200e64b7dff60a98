/* csrc/tir/hoist_divisions.c: divides by an open size once in each task.
 *
 *   before:  for t in parallel(m * n) { for k { if c { ... A[t // n * 64 + k] ... } } }
 *   after:   for t in parallel(m * n) { let q = t // n; for k { if c { ... A[q * 64 + k] ... } } }
 *
 * A machine's division can trap, so a back end moves none out of a branch. Ours cannot. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/facts.h"
#include "tir/passes.h"

typedef struct Hoister {
    TvmVector *inner;     /* the variables that a task binds */
    TvmVector *divisions; /* each after those that it is made of */
    TvmTable *names;      /* a variable for each of them */
} Hoister;

static void note_binder(TvmNode *node, void *inner) {
    if (TVM_IS(Var, tvm_binder(node))) tvm_vector_push(inner, tvm_binder(node));
}

/* Even a pure function of the user's may rely on the guard around its call. */
static bool is_safe_anywhere(const TvmExpr *expr) {
    return tvm_is_pure(expr) && !tvm_holds_kind(expr, TVM_NODE_Foreign);
}

static bool is_open_division(const TvmNode *node) {
    return (TVM_IS(FloorDiv, node) || TVM_IS(FloorMod, node)) &&
           tvm_dtype_equal(node->dtype, TVM_INDEX) && !TVM_IS(IntImm, tvm_as_binary(node)->b);
}

static TvmNode *name_division(TvmNode *node, void *data) {
    Hoister *hoister = data;
    if (!is_open_division(node)) return node;
    TvmExpr *name = tvm_table_get(hoister->names, node);
    if (name) return name;
    if (!is_safe_anywhere(node) || tvm_mentions_any(node, hoister->inner)) return node;
    name = tvm_var(TVM_IS(FloorDiv, node) ? "quotient" : "remainder", TVM_INDEX);
    tvm_table_set(hoister->names, node, name);
    tvm_vector_push(hoister->divisions, node);
    return name;
}

static TvmNode *hoist_in_task(TvmNode *node, void *data) {
    (void)data;
    const TvmForNode *loop = TVM_AS(For, node);
    if (!loop || loop->kind != TVM_LOOP_PARALLEL) return node;
    Hoister hoister = {tvm_vector(), tvm_vector(), tvm_table_structural()};
    tvm_walk(loop->body, note_binder, hoister.inner);
    TvmStmt *body = tvm_rewrite(loop->body, name_division, &hoister);
    for (int64_t i = hoister.divisions->count - 1; i >= 0; i--) {
        TvmExpr *division = hoister.divisions->items[i];
        body = tvm_let(tvm_table_get(hoister.names, division), division, body);
    }
    return body == loop->body ? node
                              : tvm_for(loop->var, loop->min, loop->extent, loop->kind, body);
}

TvmNode *tvm_tir_hoist_divisions(TvmNode *func) {
    return tvm_rewrite(func, hoist_in_task, NULL);
}
