/* csrc/te/lowering/storage.h: which part of a tensor is needed, and where its elements are kept. */
#ifndef TVM_TE_LOWERING_STORAGE_H
#define TVM_TE_LOWERING_STORAGE_H

#include "arith/analyzer.h"
#include "te/schedule.h"

/* Part of one axis: `extent` positions from `start`, less those that are outside the tensor or
 * outside `needed`. The extent mentions only sizes. */
typedef struct TvmSpan {
    TvmExpr *start, *extent;
    TvmInterval needed;
    bool is_ring; /* in storage only: a position is kept at its remainder by the extent */
} TvmSpan;

/* One span for each axis of the tensor, covering all of it. */
TvmSpan *tvm_spans_whole(const TvmNode *tensor);
/* The spans that cover what `statement` reads of some tensors of one shape. */
TvmSpan *tvm_spans_read(const TvmArray *tensors, const TvmStmt *statement, TvmAnalyzer *analyzer);
/* The range of each variable that a statement binds, for tvm_interval. */
TvmTable *tvm_domains_within(const TvmStmt *statement);

typedef struct TvmStorage {
    const TvmStageNode *stage;
    TvmNode *buffer;
    const TvmSpan *spans;
} TvmStorage;

/* Whether neighbours along the tensor's axis are neighbours in memory, unless it is a ring. */
bool tvm_stage_is_contiguous(const TvmStageNode *stage, int64_t axis);
/* A new buffer that holds the spans of one of the stage's outputs. */
TvmStorage tvm_storage_new(const TvmStageNode *stage, const TvmNode *tensor, const TvmSpan *spans,
                           TvmScope scope);
/* The indices in the buffer of the tensor's element at `positions`. */
TvmArray *tvm_storage_indices(const TvmStorage *storage, const TvmArray *positions);

/* A serial loop that a stage is computed in, and whose iterations share its storage. */
typedef struct TvmSlide {
    const TvmForNode *loop;
    TvmVector *path; /* the Lets and Ifs between the loop and the stage, outermost first */
} TvmSlide;

/* If the needed spans move forward along one axis as the loop advances, trims from them what the
 * iteration before has left behind, and returns the spans to store. Otherwise returns NULL. */
TvmSpan *tvm_spans_slide(const TvmStageNode *stage, const TvmSlide *slide, TvmSpan *needed,
                         TvmAnalyzer *analyzer);

#endif
