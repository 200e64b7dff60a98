/* csrc/arith/sum.c: polynomial arithmetic on sums. None of it depends on facts. */
#include <string.h>

#include "arith/state.h"

/* Keeps the cost of each operation constant, and powers of sums from exploding. */
enum { MAX_TERMS = 48 };

/* A sum under construction, whose terms may arrive in any order. */
typedef struct Builder {
    TvmTerm terms[MAX_TERMS];
    int count;
    int64_t constant;
    bool has_failed;
} Builder;

static void start(Builder *builder) {
    builder->count = 0;
    builder->constant = 0;
    builder->has_failed = false;
}

static int64_t narrowed(Builder *builder, TvmWide value) {
    if (value > INT64_MIN && value <= INT64_MAX) return (int64_t)value;
    builder->has_failed = true;
    return 0;
}

/* A NULL atom stands for 1. Appending in order costs one comparison. */
static void add_term(Builder *builder, TvmAtom *atom, TvmWide coefficient) {
    if (coefficient == 0) return;
    if (!atom) {
        builder->constant = narrowed(builder, builder->constant + coefficient);
        return;
    }
    TvmTerm *end = builder->terms + builder->count, *place = end;
    while (place > builder->terms && tvm_atom_compare(place[-1].atom, atom) > 0)
        place--;
    if (place > builder->terms && place[-1].atom == atom) {
        place[-1].coefficient = narrowed(builder, place[-1].coefficient + coefficient);
        if (place[-1].coefficient != 0) return;
        memmove(place - 1, place, (size_t)(end - place) * sizeof(TvmTerm));
        builder->count--;
    } else if (builder->count == MAX_TERMS) {
        builder->has_failed = true;
    } else {
        memmove(place + 1, place, (size_t)(end - place) * sizeof(TvmTerm));
        *place = (TvmTerm){atom, narrowed(builder, coefficient)};
        builder->count++;
    }
}

/* Positions run from 0 to sum.count inclusive, and the last is the constant. */
static TvmTerm term_at(TvmSum sum, int position) {
    return position < sum.count ? sum.terms[position] : (TvmTerm){NULL, sum.constant};
}

static void add_sum(Builder *builder, TvmSum sum, int64_t scale) {
    for (int i = 0; i <= sum.count; i++) {
        TvmTerm term = term_at(sum, i);
        add_term(builder, term.atom, (TvmWide)term.coefficient * scale);
    }
}

static TvmSum finish(TvmAnalyzer *analyzer, const Builder *builder) {
    if (builder->has_failed) return tvm_sum_unknown(analyzer);
    TvmSum sum = {.count = builder->count, .constant = builder->constant};
    size_t size = (size_t)sum.count * sizeof(TvmTerm);
    if (sum.count > 0)
        sum.terms = memcpy(tvm_analyzer_allocate(analyzer, size), builder->terms, size);
    return sum;
}

TvmAtom *tvm_sum_as_atom(TvmSum sum) {
    bool is_atom = sum.count == 1 && sum.constant == 0 && sum.terms[0].coefficient == 1;
    return is_atom ? sum.terms[0].atom : NULL;
}

TvmSum tvm_sum_unknown(TvmAnalyzer *analyzer) {
    return tvm_sum_of(tvm_atom_unknown(analyzer));
}

bool tvm_sum_is_unknown(TvmSum sum) {
    return tvm_sum_summary(sum).traits & TVM_TRAIT_UNKNOWN;
}

int tvm_sum_compare(TvmSum a, TvmSum b) {
    if (a.count != b.count) return a.count < b.count ? -1 : 1;
    for (int i = 0; i <= a.count; i++) {
        TvmTerm left = term_at(a, i), right = term_at(b, i);
        if (left.atom != right.atom) return tvm_atom_compare(left.atom, right.atom);
        if (left.coefficient != right.coefficient)
            return left.coefficient < right.coefficient ? -1 : 1;
    }
    return 0;
}

int64_t tvm_sum_coefficient(TvmSum sum, const TvmAtom *atom) {
    for (int i = 0; i < sum.count; i++)
        if (sum.terms[i].atom == atom) return sum.terms[i].coefficient;
    return 0;
}

bool tvm_sums_overlap(TvmSum a, TvmSum b) {
    for (int i = 0; i < a.count; i++)
        if (tvm_sum_coefficient(b, a.terms[i].atom) != 0) return true;
    return false;
}

int64_t tvm_sum_content(TvmSum sum) {
    int64_t content = 0;
    for (int i = sum.count - 1; i >= 0 && content != 1; i--)
        content = tvm_gcd(sum.terms[i].coefficient, content);
    return content;
}

TvmSum tvm_sum_add_scaled(TvmAnalyzer *analyzer, TvmSum a, TvmSum b, int64_t scale) {
    Builder builder;
    start(&builder);
    add_sum(&builder, a, 1);
    add_sum(&builder, b, scale);
    return finish(analyzer, &builder);
}

TvmSum tvm_sum_add(TvmAnalyzer *analyzer, TvmSum a, TvmSum b) {
    return tvm_sum_add_scaled(analyzer, a, b, 1);
}

TvmSum tvm_sum_subtract(TvmAnalyzer *analyzer, TvmSum a, TvmSum b) {
    return tvm_sum_add_scaled(analyzer, a, b, -1);
}

TvmSum tvm_sum_offset(TvmAnalyzer *analyzer, TvmSum sum, int64_t offset) {
    bool overflows = __builtin_add_overflow(sum.constant, offset, &sum.constant);
    return overflows || sum.constant == INT64_MIN ? tvm_sum_unknown(analyzer) : sum;
}

TvmSum tvm_sum_scale(TvmAnalyzer *analyzer, TvmSum sum, int64_t scale) {
    return scale == 1 ? sum : tvm_sum_add_scaled(analyzer, tvm_sum_constant(0), sum, scale);
}

TvmSum tvm_sum_gap(TvmAnalyzer *analyzer, TvmSum a, TvmSum b) {
    return tvm_sum_offset(analyzer, tvm_sum_subtract(analyzer, b, a), -1);
}

TvmSum tvm_sum_multiply(TvmAnalyzer *analyzer, TvmSum a, TvmSum b) {
    if (a.count == 0) return tvm_sum_scale(analyzer, b, a.constant);
    if (b.count == 0) return tvm_sum_scale(analyzer, a, b.constant);
    Builder builder;
    start(&builder);
    for (int i = 0; i <= a.count && !builder.has_failed; i++) {
        for (int j = 0; j <= b.count; j++) {
            TvmTerm left = term_at(a, i), right = term_at(b, j);
            add_term(&builder, tvm_atom_multiply(analyzer, left.atom, right.atom),
                     (TvmWide)left.coefficient * right.coefficient);
        }
    }
    return finish(analyzer, &builder);
}

TvmSum tvm_sum_replace(TvmAnalyzer *analyzer, TvmSum sum, TvmSum multiplier, const TvmAtom *atom,
                       TvmSum value) {
    TvmSum change = tvm_sum_subtract(analyzer, value, tvm_sum_of(atom));
    return tvm_sum_add(analyzer, sum, tvm_sum_multiply(analyzer, multiplier, change));
}

/* The terms that are multiples of `divisor`, each divided by it. */
static TvmSum divide_terms(TvmAnalyzer *analyzer, TvmSum sum, TvmTerm divisor) {
    Builder builder;
    start(&builder);
    for (int i = 0; i < sum.count; i++) {
        TvmTerm term = sum.terms[i];
        if (term.coefficient % divisor.coefficient != 0) continue;
        if (!divisor.atom || tvm_atom_divide(analyzer, term.atom, divisor.atom, &term.atom))
            add_term(&builder, term.atom, term.coefficient / divisor.coefficient);
    }
    if (!divisor.atom) builder.constant = tvm_floor_quotient(sum.constant, divisor.coefficient);
    return finish(analyzer, &builder);
}

TvmSum tvm_sum_multiplier(TvmAnalyzer *analyzer, TvmSum sum, const TvmAtom *atom) {
    return divide_terms(analyzer, sum, atom->unit);
}

static TvmTerm leading_term(TvmSum sum) {
    TvmTerm leader = term_at(sum, 0);
    for (int i = 1; i < sum.count; i++)
        if (sum.terms[i].atom->degree >= leader.atom->degree) leader = sum.terms[i];
    return leader;
}

TvmDivision tvm_sum_split(TvmAnalyzer *analyzer, TvmSum sum, TvmSum divisor) {
    TvmDivision nothing = {tvm_sum_constant(0), sum};
    TvmSum quotient = divide_terms(analyzer, sum, leading_term(divisor));
    if (tvm_sum_is_zero(quotient)) return nothing;
    TvmSum multiple = tvm_sum_multiply(analyzer, quotient, divisor);
    TvmSum remainder = tvm_sum_subtract(analyzer, sum, multiple);
    /* A divisor of several terms can bring in more than its leading term takes out. */
    if (tvm_sum_summary(remainder).weight > tvm_sum_summary(sum).weight) return nothing;
    return (TvmDivision){quotient, remainder};
}
