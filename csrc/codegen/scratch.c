/* csrc/codegen/scratch.c: lay out a kernel's own buffers.
 *
 *   allocate A[n] { allocate B[4096] { ... }  allocate C[8] { ... }  allocate D[2048] { ... } }
 *
 * In float32, A is at offset 0 of the scratch, B and D are both at 4n rounded up to 64, and C is
 * on the stack. The body of a parallel loop keeps clear of the buffers around it as well, since
 * the thread that holds those takes tasks too. */
#include "codegen/scratch.h"

#include "codegen/codegen.h"
#include "ir/expr.h"
#include "ir/visit.h"

/* A host's threads may have small stacks. Tiles have a budget of their own, so that the buffers
 * around them never push them out: only on the stack can they become registers. */
enum { TILE_BUDGET = 16 << 10, STACK_BUDGET = 16 << 10, LARGEST_ON_STACK = 4 << 10 };

/* More than any machine has, and small enough for sums of such sizes not to overflow. */
static const int64_t largest_buffer_bytes = INT64_C(1) << 48;

/* The extents whose product is the number of elements that the buffer spans. */
static TvmArray *spanned_extents(const TvmBufferNode *buffer) {
    if (buffer->strides->count == 0) return buffer->shape;
    return TVM_LIST(tvm_at(buffer->shape, 0), tvm_at(buffer->strides, 0));
}

/* An absurd size must become a failed allocation, not wrap around into a small one. */
static TvmExpr *saturating_product(TvmExpr *bytes, TvmExpr *extent) {
    TvmExpr *most_bytes = tvm_add(tvm_floordiv(tvm_int(largest_buffer_bytes), extent), tvm_int(1));
    return tvm_mul(tvm_min(bytes, most_bytes), extent);
}

static TvmExpr *buffer_bytes(const TvmNode *buffer) {
    TvmArray *extents = spanned_extents(TVM_CAST(Buffer, buffer));
    TvmExpr *bytes = tvm_int(buffer->dtype.bits / 8);
    for (int64_t i = 0; i < extents->count; i++) {
        TvmExpr *extent = tvm_max(tvm_at(extents, i), tvm_int(0));
        bytes = saturating_product(bytes, extent);
    }
    return bytes;
}

static TvmExpr *aligned(TvmExpr *bytes) {
    TvmExpr *alignment = tvm_int(TVM_ALIGNMENT);
    return tvm_mul(tvm_floordiv(tvm_add(bytes, tvm_int(TVM_ALIGNMENT - 1)), alignment), alignment);
}

static bool take_from_budget(int64_t *used, int64_t budget, int64_t bytes) {
    if (*used + bytes > budget) return false;
    *used += bytes;
    return true;
}

static bool take_from_stack(TvmFootprint *footprint, const TvmNode *buffer, int64_t bytes) {
    if (TVM_CAST(Buffer, buffer)->scope == TVM_SCOPE_REGISTER)
        return take_from_budget(&footprint->tile_bytes, TILE_BUDGET, bytes);
    return bytes <= LARGEST_ON_STACK &&
           take_from_budget(&footprint->stack_bytes, STACK_BUDGET, bytes);
}

TvmPlacement tvm_place_buffer(TvmFootprint *footprint, const TvmNode *buffer) {
    TvmExpr *bytes = aligned(buffer_bytes(buffer));
    int64_t constant = 0;
    if (tvm_int_value(bytes, &constant) && take_from_stack(footprint, buffer, constant))
        return (TvmPlacement){.stack_elements = constant / (buffer->dtype.bits / 8)};
    TvmExpr *offset = footprint->scratch_bytes ? footprint->scratch_bytes : tvm_int(0);
    footprint->scratch_bytes = tvm_add(offset, bytes);
    return (TvmPlacement){.scratch_offset = offset};
}

typedef struct Survey {
    TvmFootprint footprint;
    TvmExpr *most_bytes;
    TvmTable *counted; /* copies of a body need the same bytes again */
} Survey;

static void survey_statement(TvmNode *statement, void *data) {
    Survey *survey = data;
    if (!tvm_is_stmt(statement)) return;
    TvmFootprint outside = survey->footprint;
    const TvmAllocateNode *allocate = TVM_AS(Allocate, statement);
    if (allocate && tvm_place_buffer(&survey->footprint, allocate->buffer).scratch_offset) {
        TvmExpr *end = survey->footprint.scratch_bytes;
        if (!tvm_table_get(survey->counted, end))
            survey->most_bytes = tvm_max(survey->most_bytes, end);
        tvm_table_set(survey->counted, end, end);
    }
    tvm_visit_children(statement, survey_statement, survey);
    survey->footprint = outside;
}

TvmExpr *tvm_kernel_scratch_bytes(const TvmNode *kernel) {
    Survey survey = {.most_bytes = tvm_int(0), .counted = tvm_table_structural()};
    survey_statement(TVM_CAST(PrimFunc, kernel)->body, &survey);
    return survey.most_bytes;
}
