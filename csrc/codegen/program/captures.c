/* csrc/codegen/program/captures.c: what a piece of code needs from its surroundings. */
#include "codegen/program/routine.h"

#include "ir/visit.h"
#include "tir/facts.h"

typedef struct Search {
    TvmVector *variables, *buffers, *written;
    TvmTable *seen, *bound;
} Search;

static void note(TvmNode *node, void *data) {
    Search *search = data;
    TvmNode *binder = tvm_binder(node);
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

bool tvm_is_plannable(const TvmExpr *expr) {
    return expr->dtype.lanes == 1 && tvm_is_pure(expr);
}
