/* csrc/tir/remove_no_op.c: removes statements that change nothing which is ever read.
 *
 *   before:  allocate T { for i in [0, n) { T[i] = 1; B[i] = B[i] }  evaluate(n)  C[0] = 2 }
 *   after:   C[0] = 2 */
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/bindings.h"
#include "tir/descent.h"
#include "tir/passes.h"

typedef struct Uses {
    TvmTable *allocated, *read;
} Uses;

static void note_read(TvmNode *child, void *data) {
    const Uses *uses = data;
    tvm_table_set(uses->read, child, child);
}

static void note_use(TvmNode *node, void *data) {
    const Uses *uses = data;
    const TvmAllocateNode *allocate = TVM_AS(Allocate, node);
    if (allocate) tvm_table_set(uses->allocated, allocate->buffer, node);
    if (TVM_IS(Load, node) || TVM_IS(CallPacked, node)) tvm_visit_children(node, note_read, data);
}

static TvmNode *drop_unread_store(TvmNode *node, void *data) {
    const Uses *uses = data;
    const TvmStoreNode *store = TVM_AS(Store, node);
    if (!store || !tvm_table_get(uses->allocated, store->buffer)) return node;
    if (tvm_table_get(uses->read, store->buffer)) return node;
    return TVM_NEW(Evaluate, .value = store->value);
}

static bool does_nothing(TvmAnalyzer *analyzer, const TvmStmt *statement) {
    switch (tvm_kind(statement)) {
    case TVM_NODE_Evaluate: return !statement->has_effects;
    case TVM_NODE_Let: return tvm_is_nothing(TVM_CAST(Let, statement)->body);
    case TVM_NODE_Specialize: return tvm_is_nothing(TVM_CAST(Specialize, statement)->body);
    case TVM_NODE_If: {
        const TvmIfNode *branch = TVM_CAST(If, statement);
        return tvm_is_nothing(branch->if_true) && tvm_is_nothing(branch->if_false);
    }
    case TVM_NODE_For: {
        const TvmForNode *loop = TVM_CAST(For, statement);
        return tvm_is_nothing(loop->body) || tvm_prove(analyzer, tvm_le(loop->extent, tvm_int(0)));
    }
    case TVM_NODE_Store: {
        const TvmStoreNode *store = TVM_CAST(Store, statement);
        return tvm_node_equal(store->value,
                              tvm_load(store->buffer, store->indices, store->predicate));
    }
    case TVM_NODE_Allocate: return tvm_is_nothing(TVM_CAST(Allocate, statement)->body);
    default: return false;
    }
}

static TvmNode *prune(TvmDescent *descent, TvmNode *node) {
    if (!tvm_is_stmt(node)) return node;
    node = tvm_descend_children(descent, node);
    return does_nothing(descent->analyzer, node) ? tvm_nothing() : node;
}

static TvmNode *remove_no_op(TvmNode *func) {
    func = tvm_tir_order_calls(func);
    Uses uses = {tvm_table(), tvm_table()};
    tvm_walk(func, note_use, &uses);
    return tvm_inline_trivial(tvm_descend_func(tvm_rewrite(func, drop_unread_store, &uses), prune));
}

TVM_REGISTER_PASS(remove_no_op, remove_no_op)
