/* csrc/arith/state.h: the analyzer's insides, and the reasoning on sums under its facts. */
#ifndef TVM_ARITH_STATE_H
#define TVM_ARITH_STATE_H

#include "arith/integer.h"
#include "arith/sum.h"

/* sum >= 0, over several terms. A fact on one atom is kept in that atom. */
typedef struct TvmFact {
    TvmSum sum;
    const struct TvmFact *older;
} TvmFact;

/* What leaving a scope restores, beside the atoms. */
typedef struct TvmContext {
    const TvmFact *facts;
    const struct TvmVerdict *verdicts; /* conditions that are not inequalities */
    uint64_t epoch;                    /* names this set of facts, for caches; never 0 */
} TvmContext;

/* The outcome of trying to prove that sum >= 0. */
typedef struct TvmAttempt {
    TvmSum sum;
    uint64_t epoch;
    bool is_proved;
} TvmAttempt;

enum { TVM_ATTEMPTS_KEPT = 64 };

struct TvmAnalyzer {
    /* It has its own memory and references, so that callers may drain later pool marks. */
    TvmVector *blocks, *kept;
    char *free_space;
    size_t free_size;

    TvmTable *atoms_by_address, *atoms_by_structure, *summaries;
    TvmAtom **buckets;
    uint64_t bucket_count, atom_count;

    TvmContext context;
    TvmVector *trail;
    uint64_t epoch_count;

    TvmTable *forms;
    uint64_t query; /* counts public calls: `forms` of earlier ones are stale */
    TvmAttempt attempts[TVM_ATTEMPTS_KEPT]; /* recent ones, by the hash of their sums */
    int rule_depth, proof_depth, fuel;
};

/* ---- state.c ---- */

void *tvm_analyzer_allocate(TvmAnalyzer *analyzer, size_t size); /* not initialised */
TvmNode *tvm_analyzer_keep(TvmAnalyzer *analyzer, TvmNode *node);
/* Call before changing what is known of `atom`, so that leaving the scope undoes it. */
void tvm_analyzer_save(TvmAnalyzer *analyzer, TvmAtom *atom);
/* The same before adding a fact; it also starts a new epoch. `atom` may be NULL. */
void tvm_analyzer_advance(TvmAnalyzer *analyzer, TvmAtom *atom);

/* ---- range.c: interval arithmetic, which sees no relation between atoms ---- */

TvmRange tvm_range(int64_t min, int64_t max);
TvmRange tvm_range_of_dtype(DLDataType dtype);
TvmRange tvm_range_union(TvmRange a, TvmRange b);
/* `a` itself if they share nothing, which happens only in dead code. */
TvmRange tvm_range_intersect(TvmRange a, TvmRange b);
TvmRange tvm_atom_range(TvmAnalyzer *analyzer, TvmAtom *atom);
TvmRange tvm_sum_range(TvmAnalyzer *analyzer, TvmSum sum);
/* Whether the sum's expression gives its value, without wrapping. */
bool tvm_sum_is_exact(TvmAnalyzer *analyzer, TvmSum sum);
/* 1 if it is never negative, else -1 if it is never positive, else 0. */
int tvm_sum_sign(TvmAnalyzer *analyzer, TvmSum sum);
/* The atom, or its value if it can have only one. */
TvmSum tvm_atom_value(TvmAnalyzer *analyzer, TvmAtom *atom);

/* ---- facts.c ---- */

/* Assumes that sum >= 0. */
void tvm_sum_assume(TvmAnalyzer *analyzer, TvmSum sum);
/* Records a range that follows from the present facts. */
void tvm_atom_refine(TvmAnalyzer *analyzer, TvmAtom *atom, TvmRange range);

/* ---- prove.c ---- */

/* True only if sum >= 0. */
bool tvm_sum_prove(TvmAnalyzer *analyzer, TvmSum sum);
bool tvm_sum_is_positive(TvmAnalyzer *analyzer, TvmSum sum);
/* Tighter and slower than tvm_sum_range. */
TvmBounds tvm_sum_bounds(TvmAnalyzer *analyzer, TvmSum sum);

/* ---- divide.c and recombine.c ---- */

/* `kind` is DIV, MOD, MIN or MAX. */
TvmSum tvm_sum_apply(TvmAnalyzer *analyzer, TvmAtomKind kind, TvmSum a, TvmSum b);
/* The simplest sum that is non-negative exactly when this one is. */
TvmSum tvm_sum_reduce_inequality(TvmAnalyzer *analyzer, TvmSum sum);
/* Joins quotients and remainders back into what they were taken from. */
TvmSum tvm_sum_recombine(TvmAnalyzer *analyzer, TvmSum sum);

#endif
