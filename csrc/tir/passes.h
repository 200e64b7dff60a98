/* csrc/tir/passes.h: the loop-level passes. Each maps a PrimFunc to one with the same meaning.
 *
 * One variable or buffer may be bound in several places, but never inside its own binding. */
#ifndef TVM_TIR_PASSES_H
#define TVM_TIR_PASSES_H

#include "ir/node.h"

/* Simplifies every expression under the loops, guards and requirements around it. Removes loops
 * of one trip or none and dead branches, and folds a guard on a loop's variable into its range. */
TvmNode *tvm_tir_simplify(TvmNode *func);
/* Turns each Specialize into a chain of Ifs. */
TvmNode *tvm_tir_specialize(TvmNode *func);
/* Gives each access one offset in place of its indices. */
TvmNode *tvm_tir_flatten(TvmNode *func);
/* Gives the peeled tail of an innermost loop a loop of its own. */
TvmNode *tvm_tir_split_tails(TvmNode *func);
/* Names each division by an open size at the start of its task. It comes after the last simplify,
 * which would put them back. */
TvmNode *tvm_tir_hoist_divisions(TvmNode *func);
/* Turns vectorized loops into vector expressions, whose accesses are flat. It runs before or after
 * flatten, but before it more loads can be proved in range, axis by axis. */
TvmNode *tvm_tir_vectorize(TvmNode *func, const TvmTargetNode *target);
/* Replaces unrolled loops with copies of their bodies: at most 4096 stores for one loop. */
TvmNode *tvm_tir_unroll(TvmNode *func);
/* Expands exp, tanh, erf and the rest into arithmetic, and 16-bit float arithmetic into float32. */
TvmNode *tvm_tir_expand_maths(TvmNode *func, const TvmTargetNode *target);
/* Gives each impure call a statement of its own. A pass that drops or repeats expressions runs this
 * first. */
TvmNode *tvm_tir_order_calls(TvmNode *func);
/* Cuts loops into borders and a middle where their `likely` conditions hold. No `likely` is left.
 */
TvmNode *tvm_tir_loop_partition(TvmNode *func);
/* Narrows Allocates to the statements that use them, and uses dead buffers again. */
TvmNode *tvm_tir_storage_rewrite(TvmNode *func);
/* Removes statements that change nothing which is ever read. */
TvmNode *tvm_tir_remove_no_op(TvmNode *func);
/* Gives predicates to the loads in the arms of each Select whose condition is a vector. */
TvmNode *tvm_tir_rewrite_unsafe_select(TvmNode *func);
/* Removes requirements, Asserts and index checks, so the meaning is the same only for valid input.
 */
TvmNode *tvm_tir_skip_assert(TvmNode *func);
/* Checks each access that cannot be proved in range, with a message that names its buffer. */
TvmNode *tvm_tir_instrument_bound_checkers(TvmNode *func);

/* Runs the pass that is registered as "tir.transform.<key>", so that a PassContext can dump, time
 * or skip it. lua/tvm/tir/builtin_passes.lua names it for users. `target` may be NULL. */
TvmNode *tvm_tir_run_pass(const char *key, TvmNode *func, const TvmTargetNode *target);

/* All the above that remain after te's lowering (which ends with specialize and simplify):
 * serialize_calls, loop_partition, unroll, vectorize, flatten, split_tails, hoist_divisions,
 * expand_maths. The
 * result is what code generation takes. */
TvmNode *tvm_tir_finish(TvmNode *func, const TvmTargetNode *target);

#endif
