/* csrc/arith/form.h: what the simplifier makes of an expression, under the present facts. */
#ifndef TVM_ARITH_FORM_H
#define TVM_ARITH_FORM_H

#include "arith/state.h"
#include "ir/expr.h"

typedef enum TvmConditionKind {
    TVM_CONDITION_OPAQUE,
    TVM_CONDITION_NON_NEGATIVE,
    TVM_CONDITION_ZERO,
    TVM_CONDITION_NOT,
    TVM_CONDITION_AND
} TvmConditionKind;

typedef struct TvmCondition {
    TvmConditionKind kind;
    int size;
    TvmExpr *expr; /* of an OPAQUE, which may be a constant */
    TvmSum sum;    /* of NON_NEGATIVE and ZERO */
    const struct TvmCondition *a, *b;
} TvmCondition;

typedef struct TvmForm {
    /* NULL for an index whose expression is yet to be made from `sum`. */
    TvmExpr *expr;
    /* Where tvm_has_sum: equal to the value modulo 2^64, and never unknown. */
    TvmSum sum;
    const TvmCondition *condition; /* of a scalar bool */
} TvmForm;

/* Scalar integers whose values all fit an int64. */
static inline bool tvm_has_sum(DLDataType dtype) {
    return dtype.lanes == 1 && (dtype.code == kDLInt || (dtype.code == kDLUInt && dtype.bits < 64));
}

static inline bool tvm_is_index(DLDataType dtype) {
    return tvm_dtype_equal(dtype, TVM_INDEX);
}

/* ---- simplify.c ---- */

TvmForm tvm_form(TvmAnalyzer *analyzer, TvmExpr *expr);
/* The form of an expression that is already simplified, and is not to be taken apart. */
TvmForm tvm_form_opaque(TvmAnalyzer *analyzer, TvmExpr *expr);
/* The same, for a value that lies in `range` if it has a sum. */
TvmForm tvm_form_within(TvmAnalyzer *analyzer, TvmExpr *expr, TvmRange range);
/* What a rule makes of `expr`, the form's expression, or else the form itself. */
TvmForm tvm_form_rewritten(TvmAnalyzer *analyzer, TvmForm form, TvmExpr *expr);
TvmExpr *tvm_form_expr(TvmAnalyzer *analyzer, TvmForm form);
/* The very value, as an operand of a division or a comparison: what may wrap becomes one atom. */
TvmSum tvm_form_value(TvmAnalyzer *analyzer, TvmForm form);
TvmSum tvm_expr_value(TvmAnalyzer *analyzer, TvmExpr *expr);

/* ---- arithmetic.c: expressions that have sums ---- */

TvmForm tvm_form_of_arithmetic(TvmAnalyzer *analyzer, TvmExpr *expr);
TvmForm tvm_form_of_cast(TvmAnalyzer *analyzer, TvmExpr *expr);
TvmForm tvm_form_of_call(TvmAnalyzer *analyzer, TvmExpr *expr);
/* The extent of a checked_index that is always active, or NULL for any other expression. */
TvmExpr *tvm_checked_extent(const TvmExpr *expr);

/* ---- condition.c: scalar bools ---- */

typedef enum TvmTruth { TVM_NEVER, TVM_ALWAYS, TVM_UNDECIDED } TvmTruth;

const TvmCondition *tvm_condition_opaque(TvmAnalyzer *analyzer, TvmExpr *expr);
TvmTruth tvm_condition_decide(TvmAnalyzer *analyzer, const TvmCondition *condition);
/* Skips the parts that have any of the `ignored` traits. */
void tvm_condition_assume(TvmAnalyzer *analyzer, const TvmCondition *condition, bool holds,
                          unsigned ignored);
TvmForm tvm_form_of_comparison(TvmAnalyzer *analyzer, TvmExpr *expr);
TvmForm tvm_form_of_logic(TvmAnalyzer *analyzer, TvmExpr *expr); /* And, Or and Not */

/* ---- analyzer.c ---- */

/* Begins a public call that leaves no facts behind, and gives the scope to leave. */
size_t tvm_query_begin(TvmAnalyzer *analyzer);
/* Assumes low <= var <= high, skipping an end that is unknown or has an `ignored` trait. */
void tvm_assume_between(TvmAnalyzer *analyzer, TvmExpr *var, TvmSum low, TvmSum high,
                        unsigned ignored);
/* Assumes min <= var < min + extent, within a public call. */
void tvm_assume_extent(TvmAnalyzer *analyzer, TvmExpr *var, TvmExpr *min, TvmExpr *extent);

#endif
