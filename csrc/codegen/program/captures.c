/* csrc/codegen/program/captures.c: what a piece of code needs from its surroundings. */
#include "codegen/program/routine.h"

#include "ir/visit.h"

typedef struct Search {
    TvmVector *variables, *buffers, *written;
    TvmTable *seen, *bound;
} Search;

/* NULL if the node binds nothing. */
static TvmNode *binder_of(const TvmNode *node) {
    switch (tvm_kind(node)) {
    case TVM_NODE_For: return TVM_CAST(For, node)->var;
    case TVM_NODE_Let: return TVM_CAST(Let, node)->var;
    case TVM_NODE_Bind: return TVM_CAST(Bind, node)->var;
    case TVM_NODE_Allocate: return TVM_CAST(Allocate, node)->buffer;
    default: return NULL;
    }
}

static void note(TvmNode *node, void *data) {
    Search *search = data;
    TvmNode *binder = binder_of(node);
    if (binder) {
        tvm_table_set(search->bound, binder, binder);
        note(binder, search);
    }
    if (TVM_IS(Store, node)) tvm_vector_push(search->written, TVM_CAST(Store, node)->buffer);
    const TvmAtomicAddNode *add = TVM_AS(AtomicAdd, node);
    if (add) tvm_vector_push(search->written, add->buffer);
    const TvmAddressNode *address = TVM_AS(Address, node);
    if (address && address->is_written) {
        tvm_vector_push(search->written, TVM_CAST(Load, address->element)->buffer);
    }

    const TvmBufferNode *buffer = TVM_AS(Buffer, node);
    if (!(buffer || TVM_IS(Var, node)) || tvm_table_get(search->seen, node)) return;
    tvm_table_set(search->seen, node, node);
    tvm_vector_push(buffer ? search->buffers : search->variables, node);
    for (int64_t axis = 0; buffer && axis < buffer->shape->count; axis++) {
        TvmExpr *extent = tvm_at(buffer->shape, axis);
        if (!TVM_IS(IntImm, extent)) tvm_walk(extent, note, search);
    }
}

static TvmVector *unbound(const TvmVector *nodes, const TvmTable *bound) {
    TvmVector *result = tvm_vector();
    for (int64_t i = 0; i < nodes->count; i++) {
        if (!tvm_table_get(bound, nodes->items[i])) tvm_vector_push(result, nodes->items[i]);
    }
    return result;
}

TvmCaptures tvm_captures(const TvmNode *code) {
    Search search = {tvm_vector(), tvm_vector(), tvm_vector(), tvm_table(), tvm_table()};
    tvm_walk(code, note, &search);
    return (TvmCaptures){unbound(search.variables, search.bound),
                         unbound(search.buffers, search.bound), search.written};
}

static void find_obstacle(TvmNode *node, void *is_plannable) {
    const TvmCallNode *call = TVM_AS(Call, node);
    bool may_fail = call && call->intrinsic == TVM_CALL_CHECKED_INDEX;
    if (may_fail || TVM_IS(Load, node)) *(bool *)is_plannable = false;
}

bool tvm_is_plannable(const TvmExpr *expr) {
    bool is_plannable = expr->dtype.lanes == 1 && !expr->has_calls;
    tvm_walk(expr, find_obstacle, &is_plannable);
    return is_plannable;
}
