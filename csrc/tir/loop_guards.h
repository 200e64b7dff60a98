/* csrc/tir/loop_guards.h: the step of simplify that moves a guard out of a loop's body. */
#ifndef TVM_TIR_LOOP_GUARDS_H
#define TVM_TIR_LOOP_GUARDS_H

#include "arith/analyzer.h"

/* Returns an equivalent statement with fewer conditions in the loop, or NULL if there is none.
 * `lane_vars` are the variables that differ between the lanes of an enclosing vectorized loop. */
TvmStmt *tvm_lift_guard(TvmAnalyzer *analyzer, const TvmForNode *loop, const TvmVector *lane_vars);

#endif
