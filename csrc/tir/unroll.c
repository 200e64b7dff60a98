/* csrc/tir/unroll.c: replaces each unrolled loop with copies of its body.
 *
 *   before:  for i in unrolled [0, 2) { B[i] = A[i + 1] }
 *   after:   B[0] = A[1]; B[1] = A[2] */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/bindings.h"
#include "tir/facts.h"
#include "tir/gpu/gpu.h"
#include "tir/passes.h"

/* The most stores that one loop may unroll into. LLVM's time grows faster than a block's length. */
enum { STORE_LIMIT = 4096 };

/* Any statement that does something itself counts as a store. */
static void count_stores(TvmNode *node, void *count) {
    if (TVM_IS(Store, node) || TVM_IS(AtomicAdd, node) || TVM_IS(Assert, node) ||
        TVM_IS(Evaluate, node) || TVM_IS(CallPacked, node) || TVM_IS(Prefetch, node) ||
        tvm_is_cooperative(node)) {
        ++*(int64_t *)count;
    } else if (tvm_is_stmt(node)) {
        tvm_visit_children(node, count_stores, count);
    }
}

static int64_t checked_trips(const TvmForNode *loop, int64_t stores) {
    const char *name = TVM_CAST(Var, loop->var)->name->data;
    int64_t trips;
    if (!tvm_int_value(loop->extent, &trips)) {
        tvm_raise("unroll: loop '%s' has extent %s, which is not a constant; split it, and unroll "
                  "the inner loop",
                  name, tvm_node_text(loop->extent));
    }
    if (trips > STORE_LIMIT / stores) {
        tvm_raise("unroll: loop '%s' would become %lld copies of %lld stores, and the limit is %d "
                  "stores in all; split it, and unroll the inner loop",
                  name, (long long)trips, (long long)stores, STORE_LIMIT);
    }
    return trips;
}

static TvmNode *unroll_loop(TvmNode *node, void *data) {
    (void)data;
    const TvmForNode *loop = TVM_AS(For, node);
    if (!loop || loop->kind != TVM_LOOP_UNROLLED) return node;
    int64_t stores = 0;
    count_stores(loop->body, &stores);
    if (stores == 0) return tvm_nothing();

    int64_t trips = checked_trips(loop, stores);
    /* A start that reads memory is evaluated once, since the body may write there. */
    bool is_pure = tvm_is_pure(loop->min);
    TvmExpr *start = is_pure ? loop->min : tvm_var("start", loop->var->dtype);
    TvmVector *copies = tvm_vector();
    for (int64_t trip = 0; trip < trips; trip++) {
        TvmExpr *position = tvm_add(start, tvm_int_of(start->dtype, trip));
        tvm_vector_push(copies, tvm_substitute_one(loop->body, loop->var, position));
    }
    TvmStmt *body = tvm_seq(tvm_vector_to_list(copies));
    return is_pure ? body : tvm_let(start, loop->min, body);
}

static TvmNode *unroll(TvmNode *func) {
    return tvm_tir_simplify(tvm_rewrite(tvm_inline_indices(func), unroll_loop, NULL));
}

TVM_REGISTER_PASS(unroll, unroll)
