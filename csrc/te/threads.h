/* csrc/te/threads.h: stages whose loops are bound to a GPU's blocks and threads. */
#ifndef TVM_TE_THREADS_H
#define TVM_TE_THREADS_H

#include "te/lowering/nest.h"
#include "tir/gpu/passes.h"

/* TVM_LOOP_SERIAL if the variable is no thread axis. */
TvmLoopKind tvm_thread_axis_kind(const TvmExpr *axis);
const TvmLoopNode *tvm_stage_loop_of_kind(const TvmStageNode *stage,
                                          TvmLoopKind kind); /* or NULL */
TvmScope tvm_arg_scope(TvmArgs args, int index);
bool tvm_schedule_uses_threads(const TvmSchedule *schedule);

/* The scope of a stage that is computed at a loop. Raises if its threads cannot fill that. */
TvmScope tvm_stage_inner_scope(const TvmStageNode *stage);
/* The reader, in those of the loops around it (Fors and Lets, outermost first) whose trips all see
 * one buffer of that scope. It serves only to infer what they read. */
TvmStmt *tvm_readers_of_scope(TvmScope scope, const TvmVector *around, TvmStmt *reader);
/* Raises if threads would work together on a stage of which each needs other spans. */
void tvm_stage_check_threads_agree(const TvmStageNode *stage, const TvmSpan *spans,
                                   const TvmVector *around);
TvmStmt *tvm_stage_add_env_threads(const TvmStageNode *stage, TvmStmt *body);
/* The store, under the stage's predicate if it has one. */
TvmStmt *tvm_nest_predicate_store(const TvmNest *nest, TvmStmt *store);

#endif
