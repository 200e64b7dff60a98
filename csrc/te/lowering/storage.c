/* csrc/te/lowering/storage.c: the layout of a stage's buffer.
 *
 * Axes are put in the order of reorder_storage. All those inside an aligned axis become one, so
 * that its length can be padded to the stride that storage_align asked for. */
#include "te/lowering/storage.h"

#include "ir/expr.h"

/* The position among the tensor's axes of the one that is stored at `place`. */
static int64_t axis_at(const TvmStageNode *stage, int64_t place) {
    if (!stage->body) return place;
    return tvm_list_find(stage->axis, tvm_at(stage->storage, place));
}

static const TvmAlignmentNode *alignment_at(const TvmStageNode *stage, int64_t place) {
    for (int64_t i = stage->alignments->count - 1; i >= 0; i--) {
        const TvmAlignmentNode *alignment = TVM_CAST(Alignment, tvm_at(stage->alignments, i));
        if (alignment->axis == tvm_at(stage->storage, place)) return alignment;
    }
    return NULL;
}

bool tvm_stage_is_contiguous(const TvmStageNode *stage, int64_t axis) {
    int64_t last = TVM_CAST(TeTensor, stage->tensor)->shape->count - 1;
    return axis_at(stage, last) == axis && !alignment_at(stage, last);
}

/* Both are innermost first. */
typedef struct Layout {
    TvmVector *extents, *indices;
} Layout;

static void merge_and_pad(Layout *layout, const TvmAlignmentNode *alignment) {
    TvmExpr *length = tvm_int(1), *offset = tvm_int(0);
    for (int64_t i = 0; i < layout->extents->count; i++) {
        offset = tvm_add(tvm_mul(layout->indices->items[i], length), offset);
        length = tvm_mul(length, layout->extents->items[i]);
    }
    TvmExpr *short_by = tvm_sub(tvm_int(alignment->offset), length);
    length = tvm_add(length, tvm_floormod(short_by, tvm_int(alignment->factor)));
    layout->extents = tvm_vector_from_list(TVM_LIST(length));
    layout->indices = tvm_vector_from_list(TVM_LIST(offset));
}

/* Without `positions`, only the extents mean anything. */
static Layout lay_out(const TvmStorage *storage, int64_t rank, const TvmArray *positions) {
    Layout layout = {tvm_vector(), tvm_vector()};
    for (int64_t place = rank - 1; place >= 0; place--) {
        const TvmAlignmentNode *alignment = alignment_at(storage->stage, place);
        if (alignment) merge_and_pad(&layout, alignment);
        int64_t axis = axis_at(storage->stage, place);
        const TvmSpan *span = &storage->spans[axis];
        TvmExpr *position = positions ? tvm_at(positions, axis) : span->start;
        tvm_vector_push(layout.extents, span->extent);
        tvm_vector_push(layout.indices, span->is_ring ? tvm_floormod(position, span->extent)
                                                      : tvm_sub(position, span->start));
    }
    return layout;
}

static TvmArray *reversed(const TvmVector *items) {
    TvmVector *result = tvm_vector();
    for (int64_t i = items->count - 1; i >= 0; i--) {
        tvm_vector_push(result, items->items[i]);
    }
    return tvm_vector_to_list(result);
}

TvmStorage tvm_storage_new(const TvmStageNode *stage, const TvmNode *tensor, const TvmSpan *spans,
                           TvmScope scope) {
    TvmStorage storage = {.stage = stage, .spans = spans};
    Layout layout = lay_out(&storage, TVM_CAST(TeTensor, tensor)->shape->count, NULL);
    storage.buffer =
        tvm_buffer(tvm_te_name(tensor), tensor->dtype, reversed(layout.extents), scope);
    return storage;
}

TvmArray *tvm_storage_indices(const TvmStorage *storage, const TvmArray *positions) {
    return reversed(lay_out(storage, positions->count, positions).indices);
}
