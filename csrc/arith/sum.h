/* csrc/arith/sum.h: the canonical form of an index, a sum of atoms with constant coefficients.
 *
 * Sums are mathematical integers, and their arithmetic never wraps. What cannot be represented
 * (too large, too long) becomes a fresh unknown atom: reasoning about it is sound, but it has no
 * expression. Atoms are interned, and mean the same under any facts. The analyzer owns both. */
#ifndef TVM_ARITH_SUM_H
#define TVM_ARITH_SUM_H

#include "arith/analyzer.h"

typedef struct TvmAtom TvmAtom;

typedef struct TvmTerm {
    TvmAtom *atom;
    int64_t coefficient; /* never 0 or INT64_MIN */
} TvmTerm;

typedef struct TvmSum {
    const TvmTerm *terms; /* in the order of tvm_atom_compare */
    int count;
    int64_t constant; /* never INT64_MIN */
} TvmSum;

/* `magnitude` estimates the absolute value when sizes are moderate. It tells index arithmetic,
 * which never overflows, from arithmetic on data, which may. */
typedef struct TvmRange {
    int64_t min, max;
    double magnitude;
} TvmRange;

typedef enum TvmAtomKind {
    TVM_ATOM_NODE, /* a variable, or an expression that is not taken apart */
    TVM_ATOM_PRODUCT,
    TVM_ATOM_DIV, /* both floor */
    TVM_ATOM_MOD,
    TVM_ATOM_MIN,
    TVM_ATOM_MAX,
    TVM_ATOM_UNKNOWN
} TvmAtomKind;

enum {
    TVM_TRAIT_LOADS = 1,  /* a store may change its value */
    TVM_TRAIT_READS = 2,  /* of a buffer or a tensor */
    TVM_TRAIT_CHECKS = 4, /* evaluating it may fail the run */
    TVM_TRAIT_UNKNOWN = 8
};

/* What an atom or a node inherits from its parts. */
typedef struct TvmSummary {
    uint64_t age; /* the serial of its newest variable */
    int weight;   /* its size as a tree, up to a limit */
    unsigned traits;
} TvmSummary;

struct TvmAtom {
    TvmAtomKind kind;
    TvmSummary summary;
    TvmExpr *node; /* of a NODE; it may be narrower than an index */
    TvmSum a, b;   /* of DIV, MOD, MIN and MAX; both fit an int64 */
    /* The `degree` ordered factors, none a product. Any other atom is its own only factor. */
    TvmAtom *const *factors;
    int degree;

    TvmTerm unit; /* itself, once */
    uint64_t id, hash;
    TvmAtom *next_in_bucket;
    TvmExpr *expr; /* made on first need */

    TvmRange known;     /* from its dtype, and the facts on this very atom */
    bool has_own_range; /* of an axis: whether its range is among the facts */
    TvmRange range;     /* a cache, valid in `range_epoch` */
    uint64_t range_epoch;
};

/* ---- atom.c ---- */

enum { TVM_MAX_DEGREE = 8 };

TvmSummary tvm_node_summary(TvmAnalyzer *analyzer, TvmNode *node);
TvmSummary tvm_sum_summary(TvmSum sum);
uint64_t tvm_sum_hash(TvmSum sum);
TvmAtom *tvm_atom_of_node(TvmAnalyzer *analyzer, TvmExpr *node);
TvmAtom *tvm_atom_binary(TvmAnalyzer *analyzer, TvmAtomKind kind, TvmSum a, TvmSum b);
TvmAtom *tvm_atom_unknown(TvmAnalyzer *analyzer);
/* In these two NULL stands for 1. Dividing fails unless `divisor`'s factors are among `atom`'s. */
TvmAtom *tvm_atom_multiply(TvmAnalyzer *analyzer, TvmAtom *a, TvmAtom *b);
bool tvm_atom_divide(TvmAnalyzer *analyzer, const TvmAtom *atom, const TvmAtom *divisor,
                     TvmAtom **quotient);
/* Oldest first. The order does not depend on which atom was made first. */
int tvm_atom_compare(const TvmAtom *a, const TvmAtom *b);

/* ---- sum.c ---- */

static inline TvmSum tvm_sum_constant(int64_t value) {
    return (TvmSum){.constant = value};
}

static inline TvmSum tvm_sum_of(const TvmAtom *atom) {
    return (TvmSum){.terms = &atom->unit, .count = 1};
}

static inline bool tvm_sum_is_zero(TvmSum sum) {
    return sum.count == 0 && sum.constant == 0;
}

/* The atom that the sum is, or NULL. */
TvmAtom *tvm_sum_as_atom(TvmSum sum);
TvmSum tvm_sum_unknown(TvmAnalyzer *analyzer);
bool tvm_sum_is_unknown(TvmSum sum);
int tvm_sum_compare(TvmSum a, TvmSum b);
int64_t tvm_sum_coefficient(TvmSum sum, const TvmAtom *atom);
bool tvm_sums_overlap(TvmSum a, TvmSum b); /* whether they share an atom */
/* The greatest common divisor of the coefficients; 0 for a constant. */
int64_t tvm_sum_content(TvmSum sum);

/* a + b * scale */
TvmSum tvm_sum_add_scaled(TvmAnalyzer *analyzer, TvmSum a, TvmSum b, int64_t scale);
TvmSum tvm_sum_add(TvmAnalyzer *analyzer, TvmSum a, TvmSum b);
TvmSum tvm_sum_subtract(TvmAnalyzer *analyzer, TvmSum a, TvmSum b);
TvmSum tvm_sum_offset(TvmAnalyzer *analyzer, TvmSum sum, int64_t offset);
TvmSum tvm_sum_scale(TvmAnalyzer *analyzer, TvmSum sum, int64_t scale);
TvmSum tvm_sum_multiply(TvmAnalyzer *analyzer, TvmSum a, TvmSum b);
/* b - a - 1, which is non-negative exactly when a < b. */
TvmSum tvm_sum_gap(TvmAnalyzer *analyzer, TvmSum a, TvmSum b);
/* The sum with `value` in place of the `multiplier * atom` that it holds. */
TvmSum tvm_sum_replace(TvmAnalyzer *analyzer, TvmSum sum, TvmSum multiplier, const TvmAtom *atom,
                       TvmSum value);

typedef struct TvmDivision {
    TvmSum quotient, remainder;
} TvmDivision;

/* sum == quotient * divisor + remainder, as polynomials. A constant divisor must be positive. */
TvmDivision tvm_sum_split(TvmAnalyzer *analyzer, TvmSum sum, TvmSum divisor);
/* What multiplies `atom`: W + 2 for h in h * W + h * 2 + w. */
TvmSum tvm_sum_multiplier(TvmAnalyzer *analyzer, TvmSum sum, const TvmAtom *atom);

/* ---- emit.c ---- */

/* An int64 expression, equal modulo 2^64. Neither may be unknown. */
TvmExpr *tvm_atom_expr(TvmAnalyzer *analyzer, TvmAtom *atom);
TvmExpr *tvm_sum_expr(TvmAnalyzer *analyzer, TvmSum sum);
/* The one way to write `sum >= 0` (for LE), `sum == 0` (EQ) or `sum ~= 0` (NE). NULL if a side of
 * it might overflow. */
TvmExpr *tvm_comparison_expr(TvmAnalyzer *analyzer, TvmNodeKind kind, TvmSum sum);

#endif
