/* csrc/tir/gpu/copies.c: giving a buffer another scope, or several copies of itself. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/gpu/passes.h"

TvmNode *tvm_buffer_in_scope(const TvmNode *buffer, TvmScope scope) {
    TvmBufferNode moved = *TVM_CAST(Buffer, buffer);
    moved.scope = scope;
    return tvm_node_make(TVM_NODE_Buffer, &moved);
}

TvmNode *tvm_buffer_copies(const TvmNode *buffer, int64_t count, TvmScope scope) {
    const TvmBufferNode *one = TVM_CAST(Buffer, buffer);
    if (one->strides->count > 0)
        tvm_raise("'%s' is allocated in a GPU kernel, so it cannot have strides", one->name->data);
    return tvm_buffer(one->name->data, buffer->dtype,
                      tvm_list_splice(one->shape, 0, 0, TVM_LIST(tvm_int(count))), scope);
}

typedef struct Copy {
    const TvmNode *buffer;
    TvmNode *copies;
    TvmExpr *position;
} Copy;

static TvmNode *redirect(TvmNode *node, void *data) {
    const Copy *copy = data;
    const TvmPrefetchNode *prefetch = TVM_AS(Prefetch, node);
    if (prefetch && prefetch->buffer == copy->buffer) return tvm_nothing();
    TvmAccess access;
    if (!tvm_as_access(node, &access) || access.buffer != copy->buffer) return node;
    const TvmArray *shape = TVM_CAST(Buffer, copy->buffer)->shape;
    if (access.indices->count == shape->count && shape->count != 1)
        return tvm_with_place(node, copy->copies,
                              tvm_list_splice(access.indices, 0, 0, TVM_LIST(copy->position)));
    TvmExpr *index = tvm_at(access.indices, 0);
    bool is_flat = shape->count != 1 || index->dtype.lanes > 1;
    TvmExpr *start = tvm_mul(copy->position, tvm_product(shape));
    return tvm_with_place(node, copy->copies,
                          is_flat ? TVM_LIST(tvm_add(start, index))
                                  : TVM_LIST(copy->position, index));
}

TvmNode *tvm_use_copy(TvmNode *root, const TvmNode *buffer, TvmNode *copies, TvmExpr *position) {
    return tvm_rewrite(root, redirect, &(Copy){buffer, copies, position});
}
