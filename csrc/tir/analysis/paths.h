/* csrc/tir/analysis/paths.h: visiting nodes with the way down to each, so that the facts of two
 * places can be assumed together, or only some of one's. */
#ifndef TVM_TIR_ANALYSIS_PATHS_H
#define TVM_TIR_ANALYSIS_PATHS_H

#include "arith/analyzer.h"

/* The loops, bindings and choices around a node, innermost first. NULL is the empty one. */
typedef struct TvmPath {
    const struct TvmPath *outer;
    const TvmNode *node;
    int position; /* of the child that the way goes on through */
} TvmPath;

typedef void (*TvmPathVisitor)(const TvmNode *node, const TvmPath *path, void *data);

/* Visits each node, parents first, once for each path to it. The pool owns the paths. */
void tvm_visit_with_paths(TvmNode *root, TvmPathVisitor visitor, void *data);
/* Assumes what the innermost step adds, or what the whole path does. */
void tvm_assume_step(TvmAnalyzer *analyzer, const TvmPath *path);
void tvm_assume_path(TvmAnalyzer *analyzer, const TvmPath *path);
/* Assumes only what the path's loops and bindings add. */
void tvm_assume_bindings(TvmAnalyzer *analyzer, const TvmPath *path);

#endif
