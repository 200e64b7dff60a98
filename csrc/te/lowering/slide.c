/* csrc/te/lowering/slide.c: let a loop's iterations share a stage's storage, and compute only what
 * is new.
 *
 *   before:  for y: allocate B[3]; compute B(y), B(y + 1), B(y + 2); ...
 *   after:   allocate B[4]; for y: compute B(y + 2), and at y == 0 the other two; ...
 *
 * Rows live in a ring. The contiguous axis does not, since a vector could then wrap around. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "te/lowering/storage.h"
#include "tir/bindings.h"

static TvmExpr *one_trip_back(const TvmSlide *slide, TvmExpr *expr) {
    TvmExpr *var = slide->loop->var;
    return tvm_substitute_one(tvm_expand_lets(slide->path, 0, expr), var, tvm_sub(var, tvm_int(1)));
}

/* Whether the iteration before this one got as far as the stage. */
static TvmExpr *ran_before(const TvmSlide *slide) {
    TvmExpr *condition = tvm_lt(slide->loop->min, slide->loop->var);
    for (int64_t i = 0; i < slide->path->count; i++) {
        const TvmIfNode *guard = TVM_AS(If, slide->path->items[i]);
        if (guard) condition = tvm_and(condition, one_trip_back(slide, guard->condition));
    }
    return condition;
}

static bool moves(const TvmSlide *slide, TvmExpr *end) {
    return end && tvm_mentions(tvm_expand_lets(slide->path, 0, end), slide->loop->var);
}

/* The only axis whose span moves, or -1. */
static int64_t moving_axis(const TvmSlide *slide, const TvmSpan *needed, int64_t rank) {
    int64_t found = -1;
    for (int64_t axis = 0; axis < rank; axis++) {
        if (!moves(slide, needed[axis].needed.min) && !moves(slide, needed[axis].needed.max))
            continue;
        if (found >= 0) return -1;
        found = axis;
    }
    return found;
}

static TvmSpan ring_for(int64_t window) {
    int64_t size = 1;
    while (size < window) {
        size *= 2;
    }
    return (TvmSpan){.start = tvm_int(0), .extent = tvm_int(size), .is_ring = true};
}

TvmSpan *tvm_spans_slide(const TvmStageNode *stage, const TvmSlide *slide, TvmSpan *needed,
                         TvmAnalyzer *analyzer) {
    int64_t rank = stage->axis->count, axis = moving_axis(slide, needed, rank);
    if (axis < 0 || !needed[axis].needed.min || !needed[axis].needed.max) return NULL;
    TvmInterval now = needed[axis].needed;
    TvmExpr *goes_forward =
        tvm_le(one_trip_back(slide, now.min), tvm_expand_lets(slide->path, 0, now.min));
    if (!tvm_prove(analyzer, goes_forward)) return NULL;

    TvmSpan *stored = tvm_spans_whole(stage->tensor);
    for (int64_t other = 0; other < rank; other++) {
        if (other == axis) continue;
        stored[other] = needed[other];
    }
    int64_t window = 0;
    bool is_contiguous = tvm_at(stage->axis, axis) == tvm_at(stage->storage, rank - 1);
    if (!is_contiguous && tvm_int_value(needed[axis].extent, &window)) {
        stored[axis] = ring_for(window);
    }
    TvmExpr *first_new = tvm_max(now.min, tvm_add(one_trip_back(slide, now.max), tvm_int(1)));
    needed[axis].needed.min = tvm_select(ran_before(slide), first_new, now.min);
    return stored;
}
