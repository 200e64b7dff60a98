/* csrc/tir/instrument_bound_checkers.c: checks each access that cannot be proved in range.
 *
 *   before:  for i in [0, n) { B[i] = A[i + 1] }                     (both have n elements)
 *   after:   for i in [0, n) { B[i] = A[checked_index(i + 1, n, true, "axis 0 of 'A'")] } */
#include "ir/expr.h"
#include "ir/register.h"
#include "tir/descent.h"
#include "tir/flatten.h"
#include "tir/passes.h"

static bool is_proved(TvmAnalyzer *analyzer, TvmExpr *index, TvmExpr *extent, TvmExpr *active) {
    const TvmRampNode *ramp = TVM_AS(Ramp, index);
    if (ramp) {
        TvmExpr *last = tvm_add(ramp->base, tvm_mul(ramp->stride, tvm_int(index->dtype.lanes - 1)));
        return is_proved(analyzer, ramp->base, extent, active) &&
               is_proved(analyzer, last, extent, active);
    }
    if (index->dtype.lanes > 1) return false;
    size_t scope = tvm_analyzer_enter(analyzer);
    if (active->dtype.lanes == 1) tvm_assume_guard(analyzer, active, true);
    bool is_inside = tvm_prove(analyzer, tvm_and(tvm_le(tvm_int(0), index), tvm_lt(index, extent)));
    tvm_analyzer_leave(analyzer, scope);
    return is_inside;
}

/* The index without a check that the new one would repeat. */
static TvmExpr *unchecked(TvmExpr *index, const TvmExpr *extent) {
    const TvmCallNode *call = TVM_AS(Call, index);
    bool repeats = call && call->intrinsic == TVM_CALL_CHECKED_INDEX &&
                   tvm_node_equal(tvm_at(call->args, 1), extent);
    return repeats ? tvm_at(call->args, 0) : index;
}

/* One past the offset of the last element. */
static TvmExpr *flat_extent(const TvmBufferNode *buffer) {
    TvmExpr *count = tvm_product(buffer->shape);
    if (buffer->strides->count == 0) return count;
    TvmVector *last = tvm_vector();
    for (int64_t axis = 0; axis < buffer->shape->count; axis++)
        tvm_vector_push(last, tvm_sub(tvm_at(buffer->shape, axis), tvm_int(1)));
    TvmExpr *offset = tvm_flat_offset(&buffer->header, tvm_vector_to_list(last));
    return tvm_select(tvm_lt(tvm_int(0), count), tvm_add(offset, tvm_int(1)), tvm_int(0));
}

static TvmArray *checked(TvmAnalyzer *analyzer, const TvmNode *node, const TvmArray *indices,
                         TvmExpr *predicate) {
    const TvmBufferNode *buffer = TVM_CAST(Buffer, node);
    bool is_flat = indices->count != buffer->shape->count;
    TvmExpr *active = predicate ? predicate : tvm_bool(true);
    TvmVector *results = tvm_vector_from_list(indices);
    for (int axis = 0; axis < indices->count; axis++) {
        TvmExpr *extent = is_flat ? flat_extent(buffer) : tvm_at(buffer->shape, axis);
        TvmExpr *index = unchecked(tvm_at(indices, axis), extent);
        if (is_proved(analyzer, index, extent, active)) continue;
        const char *part = is_flat ? "the elements" : tvm_format("axis %d", axis);
        TvmString *text = tvm_string(tvm_format("%s of '%s'", part, buffer->name->data));
        TvmArray *operands = TVM_LIST(index, extent, active, TVM_NEW(Text, .text = text));
        results->items[axis] = tvm_call(TVM_CALL_CHECKED_INDEX, operands);
    }
    return tvm_vector_to_list(results);
}

static TvmNode *instrument(TvmDescent *descent, TvmNode *node) {
    node = tvm_descend_children(descent, node);
    const TvmLoadNode *load = TVM_AS(Load, node);
    if (load) {
        TvmArray *indices =
            checked(descent->analyzer, load->buffer, load->indices, load->predicate);
        return tvm_load(load->buffer, indices, load->predicate);
    }
    const TvmStoreNode *store = TVM_AS(Store, node);
    if (!store) return node;
    TvmArray *indices = checked(descent->analyzer, store->buffer, store->indices, store->predicate);
    return tvm_store(store->buffer, indices, store->value, store->predicate);
}

TvmNode *tvm_tir_instrument_bound_checkers(TvmNode *func) {
    return tvm_descend_func(func, instrument);
}

TVM_REGISTER(instrument_bound_checkers, "tir.transform.instrument_bound_checkers") {
    TvmNode *func = tvm_arg_node(args, 0, TVM_NODE_PrimFunc);
    return tvm_value_object(tvm_tir_instrument_bound_checkers(func));
}
