/* csrc/tir/analysis/access.h: any node that touches an element, and whether that is in range. */
#ifndef TVM_TIR_ANALYSIS_ACCESS_H
#define TVM_TIR_ANALYSIS_ACCESS_H

#include "arith/analyzer.h"

typedef struct TvmAccess {
    TvmNode *buffer;
    TvmArray *indices;
    TvmExpr *predicate; /* may be NULL */
    bool writes;
} TvmAccess;

/* Whether the node has a `buffer` and `indices`, and is more than a hint. */
bool tvm_as_access(const TvmNode *node, TvmAccess *access);
/* The same, but a callee that may write through an Address counts as writing that element. */
bool tvm_as_touch(const TvmNode *node, TvmAccess *access);
/* The distinct buffers that those under `root` write. */
TvmVector *tvm_buffers_written(const TvmNode *root);
TvmNode *tvm_with_indices(const TvmNode *access, TvmArray *indices);
TvmNode *tvm_with_place(const TvmNode *access, TvmNode *buffer, TvmArray *indices);

/* What the index at that position must stay below. */
TvmExpr *tvm_access_extent(const TvmAccess *access, int64_t position);
/* True only if 0 <= index < extent wherever `active` holds. */
bool tvm_index_is_proved(TvmAnalyzer *analyzer, TvmExpr *index, TvmExpr *extent, TvmExpr *active);

#endif
