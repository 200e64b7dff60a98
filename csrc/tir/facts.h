/* csrc/tir/facts.h: what a pass may tell the analyzer as it descends through statements.
 *
 * Only pure expressions become facts: memory changes from one statement to the next, and a checked
 * index is not in range in the inactive lanes of a vector. */
#ifndef TVM_TIR_FACTS_H
#define TVM_TIR_FACTS_H

#include "arith/analyzer.h"

/* Whether the expression reads no memory and cannot fail, so that it may move or be repeated. */
bool tvm_is_pure(const TvmExpr *expr);
bool tvm_mentions_any(const TvmExpr *expr, const TvmVector *vars);

/* The operands of a chain of Ands. A `masked` marker around the chain goes onto each. */
TvmVector *tvm_conjuncts(TvmExpr *condition);
TvmExpr *tvm_conjunction(const TvmVector *conditions); /* true if there are none */
/* The condition without its outer `masked` marker: itself if it has none. */
TvmExpr *tvm_unmasked(TvmExpr *condition);
/* For `<` or `<=` on indices, an index that is at most 0 exactly where it holds. Else NULL. */
TvmExpr *tvm_excess(TvmExpr *condition);

/* The values of a variable from `first` up to, not including, `stop`. NULL means no limit. */
typedef struct TvmLoopSpan {
    TvmExpr *first, *stop;
} TvmLoopSpan;

/* Finds the values of `var` for which a comparison holds, if it is linear with a constant slope. */
bool tvm_solve_for(TvmAnalyzer *analyzer, TvmExpr *condition, TvmExpr *var, TvmLoopSpan *span);
TvmLoopSpan tvm_span_intersect(TvmLoopSpan a, TvmLoopSpan b);

/* An analyzer that knows the PrimFunc's requirements. */
TvmAnalyzer *tvm_func_analyzer(const TvmNode *func);
/* Assumes that a guard holds, or that it does not. */
void tvm_assume_guard(TvmAnalyzer *analyzer, TvmExpr *condition, bool holds);
void tvm_assume_binding(TvmAnalyzer *analyzer, TvmExpr *var, TvmExpr *value);
void tvm_assume_loop(TvmAnalyzer *analyzer, TvmExpr *var, TvmExpr *min, TvmExpr *extent);

#endif
