/* csrc/tir/flatten.c: gives each access one offset in place of its indices.
 *
 *   before:  let i = f // 6; let j = f % 6; B[i][j] = A[j][i]      (B is 4x6, A is 6x4)
 *   after:   B[f] = A[f % 6 * 4 + f // 6] */
#include "tir/flatten.h"

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/analysis/access.h"
#include "tir/bindings.h"
#include "tir/passes.h"

TvmExpr *tvm_flat_offset(const TvmNode *buffer, const TvmArray *indices) {
    if (indices->count == 1) return tvm_at(indices, 0);
    const TvmBufferNode *layout = TVM_CAST(Buffer, buffer);
    if (indices->count != layout->shape->count) {
        tvm_raise("flatten: '%s' has %lld axes, but an access gives %lld indices",
                  layout->name->data, (long long)layout->shape->count, (long long)indices->count);
    }
    TvmExpr *offset = tvm_int(0);
    for (int64_t axis = 0; axis < indices->count; axis++) {
        TvmExpr *index = tvm_at(indices, axis);
        offset = layout->strides->count > 0
                     ? tvm_add(offset, tvm_mul(index, tvm_at(layout->strides, axis)))
                     : tvm_add(tvm_mul(offset, tvm_at(layout->shape, axis)), index);
    }
    return offset;
}

static TvmNode *flatten_access(TvmNode *node, void *data) {
    (void)data;
    const TvmLoadNode *load = TVM_AS(Load, node);
    if (load && load->indices->count != 1) {
        TvmExpr *offset = tvm_flat_offset(load->buffer, load->indices);
        return tvm_load(load->buffer, TVM_LIST(offset), load->predicate);
    }
    const TvmStoreNode *store = TVM_AS(Store, node);
    if (store && store->indices->count != 1) {
        TvmExpr *offset = tvm_flat_offset(store->buffer, store->indices);
        return tvm_store(store->buffer, TVM_LIST(offset), store->value, store->predicate);
    }
    const TvmAtomicAddNode *add = TVM_AS(AtomicAdd, node);
    if (add && add->indices->count != 1) {
        TvmArray *offset = TVM_LIST(tvm_flat_offset(add->buffer, add->indices));
        return TVM_NEW(AtomicAdd, .buffer = add->buffer, .indices = offset, .value = add->value);
    }
    const TvmShuffleNode *shuffle = TVM_AS(Shuffle, node);
    if (shuffle && shuffle->indices->count != 1)
        return tvm_with_indices(node, TVM_LIST(tvm_flat_offset(shuffle->buffer, shuffle->indices)));
    const TvmPrefetchNode *prefetch = TVM_AS(Prefetch, node);
    if (prefetch && prefetch->indices->count != 1) {
        TvmExpr *offset = tvm_flat_offset(prefetch->buffer, prefetch->indices);
        return tvm_prefetch(prefetch->buffer, TVM_LIST(offset), prefetch->locality);
    }
    return node;
}

static TvmNode *flatten(TvmNode *func) {
    return tvm_tir_simplify(tvm_rewrite(tvm_inline_indices(func), flatten_access, NULL));
}

TVM_REGISTER_PASS(flatten, flatten)
