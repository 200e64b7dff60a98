/* csrc/tir/gpu/padded_loads.c: gives each conditional vector load a statement of its own.
 *
 *   before:  T += select(0 <= y, A[y], 0) * w0;  U += select(0 <= y, A[y], 0) * w1    (all vectors)
 *   after:   if 0 <= y { P = A[y] } else { P = 0 };  T += P * w0;  U += P * w1
 *
 * A thread computes on scalars, so inside a formula each lane would have its own branch and load.
 * Windows that overlap also share the result. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/facts.h"
#include "tir/gpu/passes.h"

typedef struct Run {
    TvmVector *written;
    TvmTable *loaded; /* where each Select's value is by now */
    TvmVector *buffers, *steps;
} Run;

static bool reads_only_inputs(const Run *run, const TvmExpr *expr) {
    const TvmVector *buffers = tvm_collect(expr, TVM_NODE_Buffer);
    for (int64_t i = 0; i < buffers->count; i++) {
        if (tvm_vector_find(run->written, buffers->items[i]) >= 0) return false;
    }
    return buffers->count > 0 && !expr->has_calls;
}

static TvmNode *separate(TvmNode *node, void *written);

static bool chooses_vectors(const TvmExpr *expr) {
    const TvmSelectNode *select = TVM_AS(Select, expr);
    return select && expr->dtype.lanes > 1 && select->condition->dtype.lanes == 1;
}

static TvmStmt *store_by_branches(const Run *run, TvmNode *buffer, TvmArray *indices,
                                  const TvmSelectNode *select) {
    TvmStmt *if_true = tvm_store(buffer, indices, select->if_true, NULL);
    TvmStmt *if_false = tvm_store(buffer, indices, select->if_false, NULL);
    return separate(tvm_if(select->condition, if_true, if_false), run->written);
}

/* It enters no arm and no binding, so what it takes out was evaluated anyway. */
static TvmNode *take_out(TvmNode *node, void *data) {
    Run *run = data;
    if (node->dtype.lanes <= 1 || TVM_IS(Bind, node) || TVM_IS(Load, node)) return node;
    TvmExpr *known = tvm_table_get(run->loaded, node);
    if (known) return known;
    const TvmSelectNode *select = TVM_AS(Select, node);
    if (!select) {
        known = tvm_mutate_children(node, take_out, run);
    } else if (chooses_vectors(node) && tvm_is_pure(select->condition) &&
               reads_only_inputs(run, node)) {
        int64_t lanes = node->dtype.lanes;
        TvmNode *buffer = tvm_buffer("padded", tvm_with_lanes(node->dtype, 1),
                                     TVM_LIST(tvm_int(lanes)), TVM_SCOPE_LOCAL);
        TvmArray *all = TVM_LIST(tvm_ramp(tvm_int(0), tvm_int(1), lanes));
        tvm_vector_push(run->buffers, buffer);
        tvm_vector_push(run->steps, store_by_branches(run, buffer, all, select));
        known = tvm_load(buffer, all, NULL);
    }
    if (known) tvm_table_set(run->loaded, node, known);
    return known ? known : node;
}

static TvmNode *separate(TvmNode *node, void *written) {
    if (!tvm_is_stmt(node)) return node;
    if (!TVM_IS(Seq, node) && !TVM_IS(Store, node))
        return tvm_mutate_children(node, separate, written);
    const TvmArray *statements =
        TVM_IS(Seq, node) ? TVM_CAST(Seq, node)->statements : TVM_LIST(node);
    Run run = {written, tvm_table_structural(), tvm_vector(), tvm_vector()};
    for (int64_t i = 0; i < statements->count; i++) {
        TvmStmt *statement = tvm_at(statements, i);
        const TvmStoreNode *store = TVM_AS(Store, statement);
        if (!store) {
            statement = separate(statement, written);
        } else if (!store->predicate && chooses_vectors(store->value)) {
            statement = store_by_branches(&run, store->buffer, store->indices,
                                          TVM_CAST(Select, store->value));
        } else if (!store->predicate) {
            statement =
                tvm_store(store->buffer, store->indices, take_out(store->value, &run), NULL);
        }
        tvm_vector_push(run.steps, statement);
    }
    TvmStmt *body = tvm_seq(tvm_vector_to_list(run.steps));
    return tvm_allocate_all(run.buffers, body);
}

TvmStmt *tvm_separate_padded_loads(TvmStmt *kernel, void *data) {
    (void)data;
    return separate(kernel, tvm_buffers_written(kernel));
}
