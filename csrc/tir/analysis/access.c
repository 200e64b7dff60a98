/* csrc/tir/analysis/access.c: accesses by reflection, and the ranges of their indices. */
#include "tir/analysis/access.h"

#include <string.h>

#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/verify.h"
#include "ir/visit.h"
#include "tir/facts.h"
#include "tir/flatten.h"

bool tvm_as_access(const TvmNode *node, TvmAccess *access) {
    const TvmField *buffer = tvm_find_field(tvm_kind(node), "buffer");
    const TvmField *indices = buffer ? tvm_find_field(tvm_kind(node), "indices") : NULL;
    if (!indices || TVM_IS(Prefetch, node)) return false;
    const TvmField *predicate = tvm_find_field(tvm_kind(node), "predicate");
    *access = (TvmAccess){.buffer = TVM_FIELD_OF(node, node, buffer),
                          .indices = TVM_FIELD_OF(list, node, indices),
                          .predicate = predicate ? TVM_FIELD_OF(node, node, predicate) : NULL,
                          .writes = tvm_find_field(tvm_kind(node), "value") != NULL};
    return true;
}

bool tvm_as_touch(const TvmNode *node, TvmAccess *access) {
    const TvmAddressNode *address = TVM_AS(Address, node);
    if (!tvm_as_access(address ? address->element : node, access)) return false;
    access->writes |= address && address->is_written;
    return true;
}

static void note_written(TvmNode *node, void *written) {
    TvmAccess access;
    if (tvm_as_touch(node, &access) && access.writes && tvm_vector_find(written, access.buffer) < 0)
        tvm_vector_push(written, access.buffer);
}

TvmVector *tvm_buffers_written(const TvmNode *root) {
    TvmVector *written = tvm_vector();
    tvm_walk(root, note_written, written);
    return written;
}

TvmNode *tvm_with_indices(const TvmNode *access, TvmArray *indices) {
    TvmNode *buffer = TVM_FIELD_OF(node, access, tvm_find_field(tvm_kind(access), "buffer"));
    return tvm_with_place(access, buffer, indices);
}

TvmNode *tvm_with_place(const TvmNode *access, TvmNode *buffer, TvmArray *indices) {
    TvmAnyNode copy;
    memcpy(&copy, access, tvm_info(access)->size);
    TVM_FIELD_OF(node, &copy, tvm_find_field(tvm_kind(access), "buffer")) = buffer;
    TVM_FIELD_OF(list, &copy, tvm_find_field(tvm_kind(access), "indices")) = indices;
    return tvm_node_make_verified(tvm_kind(access), &copy);
}

/* One past the offset of the last element. */
static TvmExpr *flat_extent(const TvmBufferNode *buffer) {
    TvmExpr *count = tvm_int(1);
    for (int64_t axis = 0; axis < buffer->shape->count; axis++)
        count = tvm_mul(count, tvm_max(tvm_at(buffer->shape, axis), tvm_int(0)));
    count = tvm_simplify(tvm_analyzer(), count);
    if (buffer->strides->count == 0) return count;
    TvmVector *last = tvm_vector();
    for (int64_t axis = 0; axis < buffer->shape->count; axis++)
        tvm_vector_push(last, tvm_sub(tvm_at(buffer->shape, axis), tvm_int(1)));
    TvmExpr *offset = tvm_flat_offset(&buffer->header, tvm_vector_to_list(last));
    return tvm_select(tvm_lt(tvm_int(0), count), tvm_add(offset, tvm_int(1)), tvm_int(0));
}

TvmExpr *tvm_access_extent(const TvmAccess *access, int64_t position) {
    const TvmBufferNode *buffer = TVM_CAST(Buffer, access->buffer);
    bool is_flat = access->indices->count != buffer->shape->count;
    return is_flat ? flat_extent(buffer) : tvm_at(buffer->shape, position);
}

bool tvm_index_is_proved(TvmAnalyzer *analyzer, TvmExpr *index, TvmExpr *extent, TvmExpr *active) {
    const TvmRampNode *ramp = TVM_AS(Ramp, index);
    if (ramp) {
        TvmExpr *last = tvm_add(ramp->base, tvm_mul(ramp->stride, tvm_int(index->dtype.lanes - 1)));
        return tvm_index_is_proved(analyzer, ramp->base, extent, active) &&
               tvm_index_is_proved(analyzer, last, extent, active);
    }
    if (index->dtype.lanes > 1) return false;
    size_t scope = tvm_analyzer_enter(analyzer);
    if (active->dtype.lanes == 1) tvm_assume_guard(analyzer, active, true);
    bool is_inside = tvm_prove(analyzer, tvm_and(tvm_le(tvm_int(0), index), tvm_lt(index, extent)));
    tvm_analyzer_leave(analyzer, scope);
    return is_inside;
}
