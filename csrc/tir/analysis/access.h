/* csrc/tir/analysis/access.h: any node that touches an element, and descending to such nodes. */
#ifndef TVM_TIR_ANALYSIS_ACCESS_H
#define TVM_TIR_ANALYSIS_ACCESS_H

#include "arith/analyzer.h"
#include "ir/visit.h"

typedef struct TvmAccess {
    TvmNode *buffer;
    TvmArray *indices;
    TvmExpr *predicate; /* may be NULL */
    bool writes;
} TvmAccess;

/* Whether the node has a `buffer` and `indices`. */
bool tvm_as_access(const TvmNode *node, TvmAccess *access);
TvmNode *tvm_with_indices(const TvmNode *access, TvmArray *indices);

/* Tells the analyzer what holds in one child of a node, by position among its children: a loop's
 * range, a binding, or a branch's condition. */
void tvm_assume_in_child(TvmAnalyzer *analyzer, const TvmNode *node, int position);

#endif
