/* csrc/tir/instrument_bound_checkers.c: checks each access that cannot be proved in range.
 *
 *   before:  for i in [0, n) { B[i] = A[i + 1] }                     (both have n elements)
 *   after:   for i in [0, n) { B[i] = A[checked_index(i + 1, n, true, "axis 0 of 'A'")] } */
#include "ir/expr.h"
#include "tir/analysis/access.h"
#include "tir/descent.h"
#include "tir/passes.h"

/* The index without a check that the new one would repeat. */
static TvmExpr *unchecked(TvmExpr *index, const TvmExpr *extent) {
    const TvmCallNode *call = TVM_AS(Call, index);
    bool repeats = call && call->intrinsic == TVM_CALL_CHECKED_INDEX &&
                   tvm_node_equal(tvm_at(call->args, 1), extent);
    return repeats ? tvm_at(call->args, 0) : index;
}

static TvmExpr *checked(TvmAnalyzer *analyzer, const TvmAccess *access, int axis) {
    const TvmBufferNode *buffer = TVM_CAST(Buffer, access->buffer);
    TvmExpr *active = access->predicate ? access->predicate : tvm_bool(true);
    TvmExpr *extent = tvm_access_extent(access, axis);
    TvmExpr *index = unchecked(tvm_at(access->indices, axis), extent);
    if (tvm_index_is_proved(analyzer, index, extent, active)) return tvm_at(access->indices, axis);
    bool is_flat = access->indices->count != buffer->shape->count;
    const char *part = is_flat ? "the elements" : tvm_format("axis %d", axis);
    return tvm_checked_index(index, extent, active,
                             tvm_format("%s of '%s'", part, buffer->name->data));
}

static TvmNode *instrument(TvmDescent *descent, TvmNode *node) {
    node = tvm_descend_children(descent, node);
    TvmAccess access;
    if (!tvm_as_access(node, &access)) return node;
    TvmVector *indices = tvm_vector();
    for (int axis = 0; axis < access.indices->count; axis++)
        tvm_vector_push(indices, checked(descent->analyzer, &access, axis));
    return tvm_with_indices(node, tvm_vector_to_list(indices));
}

static TvmNode *instrument_bound_checkers(TvmNode *func) {
    return tvm_descend_func(func, instrument);
}

TVM_REGISTER_PASS(instrument_bound_checkers, instrument_bound_checkers)
