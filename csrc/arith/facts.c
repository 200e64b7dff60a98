/* csrc/arith/facts.c: recording an inequality, with what follows from it at once.
 *
 *   assumed:  i < min(6, n - t * 6), where i and t are non-negative
 *   known:    i <= 5, t * 6 + i < n, and n >= 1 */
#include <math.h>

#include "arith/state.h"

/* How many inequalities one assumption may give rise to, and how many older ones it revisits. */
enum { MAX_CONSEQUENCES = 32, MAX_REVISITED = 32 };

typedef struct Deduction {
    TvmAnalyzer *analyzer;
    int remaining;
} Deduction;

static void add_fact(Deduction *deduction, TvmSum sum);

void tvm_atom_refine(TvmAnalyzer *analyzer, TvmAtom *atom, TvmRange range) {
    tvm_analyzer_save(analyzer, atom);
    atom->known = tvm_range_intersect(atom->known, range);
    atom->range_epoch = 0;
}

/* What an atom's new bounds say of its parts. */
static void deduce_parts(Deduction *deduction, TvmAtom *atom, TvmRange before, TvmRange after) {
    TvmAnalyzer *analyzer = deduction->analyzer;
    if (atom->kind == TVM_ATOM_PRODUCT && after.min > 0) {
        for (int i = 0; i < atom->degree; i++) {
            TvmSum positive = tvm_sum_offset(analyzer, tvm_sum_of(atom->factors[i]), -1);
            if (tvm_atom_range(analyzer, atom->factors[i]).min == 0) add_fact(deduction, positive);
        }
    }
    if (atom->kind != TVM_ATOM_DIV || atom->b.count > 0) return;
    if (after.min > before.min)
        add_fact(deduction, tvm_sum_add_scaled(analyzer, atom->a, atom->b, -after.min));
    if (after.max < before.max) {
        TvmSum limit = tvm_sum_scale(analyzer, atom->b, after.max + 1);
        add_fact(deduction, tvm_sum_gap(analyzer, atom->a, limit));
    }
}

/* Bounds the atom of a term, given that term + rest >= 0. */
static void tighten(Deduction *deduction, TvmTerm term, TvmRange rest) {
    TvmAnalyzer *analyzer = deduction->analyzer;
    TvmRange before = tvm_atom_range(analyzer, term.atom);
    bool is_lower = term.coefficient > 0;
    int64_t scale = is_lower ? term.coefficient : -term.coefficient;
    TvmRange implied = tvm_range(INT64_MIN, INT64_MAX);
    if (rest.max != INT64_MAX) {
        int64_t limit = tvm_floor_quotient(rest.max, scale);
        if (is_lower)
            implied.min = tvm_lower_end(-(TvmWide)limit);
        else
            implied.max = limit;
    }
    double other_end = fabs((double)(is_lower ? before.max : before.min));
    implied.magnitude = fmax(other_end, rest.magnitude / (double)scale);

    TvmRange after = tvm_range_intersect(before, implied);
    if (after.min == before.min && after.max == before.max && after.magnitude >= before.magnitude)
        return;
    tvm_analyzer_advance(analyzer, term.atom);
    term.atom->known = after;
    deduce_parts(deduction, term.atom, before, after);
}

static void tighten_atoms(Deduction *deduction, TvmSum fact) {
    TvmAnalyzer *analyzer = deduction->analyzer;
    for (int i = 0; i < fact.count; i++) {
        TvmSum rest = tvm_sum_subtract(analyzer, fact, (TvmSum){&fact.terms[i], 1, 0});
        tighten(deduction, fact.terms[i], tvm_sum_range(analyzer, rest));
    }
}

/* What is below a minimum is below both of its operands. */
static void open_extremum(Deduction *deduction, TvmSum fact) {
    TvmAnalyzer *analyzer = deduction->analyzer;
    for (int i = 0; i < fact.count; i++) {
        const TvmAtom *atom = fact.terms[i].atom;
        TvmSum scale = tvm_sum_constant(fact.terms[i].coefficient);
        if (atom->kind != (scale.constant > 0 ? TVM_ATOM_MIN : TVM_ATOM_MAX)) continue;
        add_fact(deduction, tvm_sum_replace(analyzer, fact, scale, atom, atom->a));
        add_fact(deduction, tvm_sum_replace(analyzer, fact, scale, atom, atom->b));
        return;
    }
}

/* What is above a minimum is above one of its operands: the other, if one is ruled out. */
static void settle_extremum(Deduction *deduction, TvmSum fact) {
    TvmAnalyzer *analyzer = deduction->analyzer;
    for (int i = 0; i < fact.count; i++) {
        const TvmAtom *atom = fact.terms[i].atom;
        TvmSum scale = tvm_sum_constant(fact.terms[i].coefficient);
        if (atom->kind != (scale.constant > 0 ? TVM_ATOM_MAX : TVM_ATOM_MIN)) continue;
        TvmSum first = tvm_sum_replace(analyzer, fact, scale, atom, atom->a);
        TvmSum second = tvm_sum_replace(analyzer, fact, scale, atom, atom->b);
        bool is_first_ruled_out = tvm_sum_range(analyzer, first).max < 0;
        if (!is_first_ruled_out && tvm_sum_range(analyzer, second).max >= 0) continue;
        add_fact(deduction, is_first_ruled_out ? second : first);
        return;
    }
}

static void add_fact(Deduction *deduction, TvmSum sum) {
    TvmAnalyzer *analyzer = deduction->analyzer;
    if (sum.count == 0 || tvm_sum_is_unknown(sum) || deduction->remaining-- <= 0) return;
    if (sum.count > 1 && tvm_sum_range(analyzer, sum).min < 0) {
        TvmFact *fact = tvm_analyzer_allocate(analyzer, sizeof(TvmFact));
        TvmSum content = tvm_sum_constant(tvm_sum_content(sum));
        *fact = (TvmFact){tvm_sum_split(analyzer, sum, content).quotient, analyzer->context.facts};
        tvm_analyzer_advance(analyzer, NULL);
        analyzer->context.facts = fact;
    }
    tighten_atoms(deduction, sum);
    open_extremum(deduction, sum);
    settle_extremum(deduction, sum);
}

void tvm_sum_assume(TvmAnalyzer *analyzer, TvmSum sum) {
    Deduction deduction = {analyzer, MAX_CONSEQUENCES};
    const TvmFact *fact = analyzer->context.facts;
    add_fact(&deduction, sum);
    for (int i = 0; fact && i < MAX_REVISITED; i++, fact = fact->older)
        if (tvm_sums_overlap(sum, fact->sum)) tighten_atoms(&deduction, fact->sum);
}
