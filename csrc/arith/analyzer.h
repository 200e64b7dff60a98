/* csrc/arith/analyzer.h: facts about expressions, and simplification under them.
 *
 * With no facts, a size is non-negative and an axis lies in its own range. Every answer is
 * sound: floats are never reassociated, and integers that come from data may wrap. */
#ifndef TVM_ARITH_ANALYZER_H
#define TVM_ARITH_ANALYZER_H

#include "ir/node.h"

typedef struct TvmAnalyzer TvmAnalyzer;

TvmAnalyzer *tvm_analyzer(void); /* the pool owns it */

/* Facts are scoped: leaving forgets those that were added since the matching enter. */
size_t tvm_analyzer_enter(TvmAnalyzer *analyzer);
void tvm_analyzer_leave(TvmAnalyzer *analyzer, size_t scope);
/* min <= var < min + extent */
void tvm_assume_range(TvmAnalyzer *analyzer, TvmExpr *var, TvmExpr *min, TvmExpr *extent);
/* var == value. The variable stays in simplified expressions, unless it is a constant. */
void tvm_assume_value(TvmAnalyzer *analyzer, TvmExpr *var, TvmExpr *value);
void tvm_assume(TvmAnalyzer *analyzer, TvmExpr *condition);

/* Takes any expression, and assumes a Select's condition within its arms. An index becomes a sum
 * of terms ordered by the age of their newest variable, oldest first and the constant last, so
 * that a prefix of the sum is invariant in inner loops. */
TvmExpr *tvm_simplify(TvmAnalyzer *analyzer, TvmExpr *expr);
/* True only if the condition always holds. */
bool tvm_prove(TvmAnalyzer *analyzer, TvmExpr *condition);

/* Inclusive. INT64_MIN and INT64_MAX mean unbounded. */
typedef struct TvmBounds {
    int64_t min, max;
} TvmBounds;

TvmBounds tvm_bounds(TvmAnalyzer *analyzer, TvmExpr *expr);

/* The values coefficient * k + base. The base is below the coefficient, unless that is 0. */
typedef struct TvmModularSet {
    int64_t coefficient, base;
} TvmModularSet;

/* Congruences `x % c == r` count only if they are among `facts`, a list of conditions. */
TvmModularSet tvm_modular_set(TvmAnalyzer *analyzer, TvmExpr *expr, const TvmArray *facts);

/* Inclusive. NULL means unbounded. */
typedef struct TvmInterval {
    TvmExpr *min, *max;
} TvmInterval;

/* Covers the values of an index as each key of `domains` (a variable) ranges over its value
 * (a TvmInterval *, whose ends may mention other keys). The ends are simplified, and mention no
 * key and no memory. */
TvmInterval tvm_interval(TvmAnalyzer *analyzer, TvmExpr *index, const TvmTable *domains);

/* Enters min <= var < min + extent in such a table, and gives the entry. The pool owns it. */
const TvmInterval *tvm_add_domain(TvmTable *domains, const TvmExpr *var, TvmExpr *min,
                                  TvmExpr *extent);

/* Finds `base` and `stride`, both free of `var`, such that index == base + stride * var. */
bool tvm_split_linear(TvmAnalyzer *analyzer, TvmExpr *index, TvmExpr *var, TvmExpr **base,
                      TvmExpr **stride);

#endif
