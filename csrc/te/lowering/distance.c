/* csrc/te/lowering/distance.c: give a tensor intrinsic the strides of the buffers that it ended up
 * with.
 *
 *   before:  f(address_of(A[i][0]), Distance(A[i][0], A[i + 1][0]))
 *   after:   f(address_of(A[i][0]), A_stride0)
 *
 * An argument may have padded rows, so one that is measured takes its strides from the caller. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "te/lowering/lowering.h"
#include "tir/flatten.h"

static TvmNode *open_strides(TvmNode *node) {
    TvmBufferNode buffer = *TVM_CAST(Buffer, node);
    TvmVector *strides = tvm_vector();
    for (int axis = 0; axis < buffer.shape->count - 1; axis++) {
        const char *name = tvm_format("%s_stride%d", buffer.name->data, axis);
        tvm_vector_push(strides, tvm_var(name, TVM_INDEX));
    }
    tvm_vector_push(strides, tvm_int(1));
    buffer.strides = tvm_vector_to_list(strides);
    return tvm_node_make(TVM_NODE_Buffer, &buffer);
}

static TvmNode *measure(TvmNode *node, void *data) {
    (void)data;
    const TvmDistanceNode *distance = TVM_AS(Distance, node);
    if (!distance) return node;
    const TvmLoadNode *from = TVM_CAST(Load, distance->from), *to = TVM_CAST(Load, distance->to);
    TvmVector *steps = tvm_vector();
    for (int64_t i = 0; i < from->indices->count; i++) {
        TvmExpr *step = tvm_sub(tvm_at(to->indices, i), tvm_at(from->indices, i));
        tvm_vector_push(steps, tvm_simplify(tvm_analyzer(), step));
    }
    return tvm_flat_offset(from->buffer, tvm_vector_to_list(steps));
}

TvmStmt *tvm_measure_distances(TvmStmt *body, TvmArray **params) {
    const TvmVector *distances = tvm_collect(body, TVM_NODE_Distance);
    if (distances->count == 0) return body;
    TvmVector *opened = tvm_vector_from_list(*params);
    TvmTable *replacements = tvm_table();
    for (int64_t i = 0; i < distances->count; i++) {
        TvmNode *buffer = TVM_CAST(Load, TVM_CAST(Distance, distances->items[i])->from)->buffer;
        int64_t position = tvm_vector_find(opened, buffer);
        if (position < 0) continue;
        opened->items[position] = open_strides(buffer);
        tvm_table_set(replacements, buffer, opened->items[position]);
    }
    *params = tvm_vector_to_list(opened);
    return tvm_rewrite(tvm_substitute(body, replacements), measure, NULL);
}
