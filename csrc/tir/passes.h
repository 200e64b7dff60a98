/* csrc/tir/passes.h: the loop-level passes. Each maps a PrimFunc to one with the same meaning.
 *
 * A pass is a file, which opens with the IR before and after. Most are run by name; those that
 * other C files call are declared here.
 *
 * One variable or buffer may be bound in several places, but never inside its own binding. */
#ifndef TVM_TIR_PASSES_H
#define TVM_TIR_PASSES_H

#include "ir/register.h"

/* Simplifies every expression under the loops, guards and requirements around it. Removes loops
 * of one trip or none and dead branches, and folds a guard on a loop's variable into its range. */
TvmNode *tvm_tir_simplify(TvmNode *func);
/* Gives the peeled tail of an innermost loop a loop of its own. */
TvmNode *tvm_tir_split_tails(TvmNode *func);
/* Names each division by an open size at the start of its task. It comes after the last simplify,
 * which would put them back. */
TvmNode *tvm_tir_hoist_divisions(TvmNode *func);
/* Gives each impure call a statement of its own. A pass that drops or repeats expressions runs this
 * first. */
TvmNode *tvm_tir_order_calls(TvmNode *func);

/* Offer `pass(func)`, or `pass(func, target)`, as "tir.transform.<key>". */
#define TVM_REGISTER_PASS(key, pass)                                                               \
    TVM_REGISTER(key, "tir.transform." #key) {                                                     \
        return tvm_value_object((pass)(tvm_arg_node(args, 0, TVM_NODE_PrimFunc)));                 \
    }
#define TVM_REGISTER_TARGET_PASS(key, pass)                                                        \
    TVM_REGISTER(key, "tir.transform." #key) {                                                     \
        TvmNode *func = tvm_arg_node(args, 0, TVM_NODE_PrimFunc);                                  \
        return tvm_value_object((pass)(func, tvm_arg_target(args, 1)));                            \
    }

/* Runs the pass that is registered as "tir.transform.<key>", so that a PassContext can dump, time
 * or skip it. lua/tvm/tir/builtin_passes.lua names it for users. `target` may be NULL. */
TvmNode *tvm_tir_run_pass(const char *key, TvmNode *func, const TvmTargetNode *target);

/* Runs the passes that remain after te's lowering, which ends with specialize and simplify. The
 * result is what code generation takes. */
TvmNode *tvm_tir_finish(TvmNode *func, const TvmTargetNode *target);

#endif
