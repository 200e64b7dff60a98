/* csrc/te/lowering/lowering.h: what lower.c and inject.c share while they lower one schedule. */
#ifndef TVM_TE_LOWERING_H
#define TVM_TE_LOWERING_H

#include "te/lowering/nest.h"

typedef struct TvmLowering {
    const TvmSchedule *schedule;
    TvmTable *buffers;    /* tensor -> buffer, for arguments and other whole tensors */
    TvmTable *storages;   /* tensor -> TvmStorage, for the same and the views of a scan */
    TvmTable *markers;    /* tensor -> the variable that marks where it is computed */
    TvmTable *roots;      /* tensor -> the TvmStmt ** of the outermost stage around it */
    TvmTable *steps;      /* a scan's first result -> the variable of its loop */
    TvmVector *temporary; /* the whole buffers that are not arguments */
    bool uses_threads;    /* of a GPU */
} TvmLowering;

/* A storage for each of the stage's outputs, each also entered in `storages`. NULL `spans` cover
 * each output whole. */
TvmStorage *tvm_store_outputs(const TvmStageNode *stage, const TvmSpan *spans, TvmTable *storages);
/* A mutator: a Read of a tensor that is a key of `storages` becomes a Load. */
TvmNode *tvm_load_from_storage(TvmNode *node, void *storages);
/* The stage's loops over `spans`, with a marker wherever another stage is computed. */
TvmStmt *tvm_lower_loops(TvmLowering *lowering, const TvmStorage *storage, const TvmSpan *spans,
                         TvmAnalyzer *analyzer);
/* Computes the stage at each of its markers within `root`. */
TvmStmt *tvm_inject_stage(TvmLowering *lowering, const TvmStageNode *stage, TvmStmt *root);
/* Replaces each Distance, once its Reads are Loads. Some of the `params` get open strides. */
TvmStmt *tvm_measure_distances(TvmStmt *body, TvmArray **params);

#endif
