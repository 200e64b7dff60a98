/* csrc/arith/prove.c: lower bounds of sums, by eliminating one atom after another.
 *
 *   goal:                     n - t * 6 - 1 >= 0
 *   fact t < (n + 5) // 6:    n - ((n + 5) // 6) * 6 + 5 is no greater
 *   a quotient rounds down:   0 is no greater
 *
 * Each step subtracts something non-negative that cancels an atom, newest atom first. The search
 * has a fixed amount of fuel, so it gives up quickly and always in the same place. */
#include "arith/form.h"

enum {
    FUEL = 240,
    MAX_STEPS = 10,
    MAX_CANDIDATES = 24,
    MAX_FACTS_SEARCHED = 64,
    MAX_REOPENED_WEIGHT = 64 /* of a Select whose arms are considered */
};

/* The facts that a branch of the search has used, and the atoms that it has passed over. */
typedef struct Excluded {
    const void *item;
    const struct Excluded *next;
} Excluded;

typedef struct Search {
    TvmAnalyzer *analyzer;
    int64_t wanted; /* a bound this high ends the search */
    bool is_proof;  /* a lower one is of no use */
    int steps;      /* how many more this branch may take */
    const Excluded *excluded;
} Search;

/* sum == multiplier * atom + rest, where the multiplier has the given sign or is 0. */
typedef struct Pivot {
    TvmSum sum, multiplier;
    TvmAtom *atom;
    int sign;
} Pivot;

static int64_t lower_bound(Search search, TvmSum sum);

static bool is_excluded(const Search *search, const void *item) {
    for (const Excluded *excluded = search->excluded; excluded; excluded = excluded->next)
        if (excluded->item == item) return true;
    return false;
}

/* Given that the atom is no less than value / scale (no greater, if the pivot's sign is -1). */
static int64_t by_fraction(Search search, Pivot pivot, TvmSum value, TvmSum scale) {
    TvmAnalyzer *analyzer = search.analyzer;
    TvmSum rest =
        tvm_sum_replace(analyzer, pivot.sum, pivot.multiplier, pivot.atom, tvm_sum_constant(0));
    TvmSum scaled = tvm_sum_add(analyzer, tvm_sum_multiply(analyzer, rest, scale),
                                tvm_sum_multiply(analyzer, pivot.multiplier, value));
    int64_t wanted = search.wanted;
    search.steps--;
    if (scale.count == 0) {
        search.wanted = tvm_lower_end(((TvmWide)wanted - 1) * scale.constant + 1);
        int64_t bound = lower_bound(search, scaled);
        return bound == INT64_MIN ? bound : tvm_ceil_quotient(bound, scale.constant);
    }
    if (wanted == INT64_MIN) return wanted;
    search.wanted = 0;
    search.is_proof = true;
    TvmSum excess = tvm_sum_gap(analyzer, tvm_sum_scale(analyzer, scale, wanted - 1), scaled);
    return lower_bound(search, excess) >= 0 ? wanted : INT64_MIN;
}

static int64_t by_value(Search search, Pivot pivot, TvmSum value) {
    search.steps--;
    return lower_bound(
        search, tvm_sum_replace(search.analyzer, pivot.sum, pivot.multiplier, pivot.atom, value));
}

static int64_t by_facts(Search search, Pivot pivot) {
    TvmAnalyzer *analyzer = search.analyzer;
    int64_t best = INT64_MIN;
    const TvmFact *fact = analyzer->context.facts;
    for (int i = 0; fact && i < MAX_FACTS_SEARCHED; i++, fact = fact->older) {
        if (best >= search.wanted || analyzer->fuel <= 0) break;
        int64_t scale = tvm_sum_coefficient(fact->sum, pivot.atom) * pivot.sign;
        if (scale <= 0 || is_excluded(&search, fact)) continue;
        TvmSum scaled_atom = tvm_sum_scale(analyzer, tvm_sum_of(pivot.atom), scale);
        TvmSum value = tvm_sum_add_scaled(analyzer, scaled_atom, fact->sum, -pivot.sign);
        Search branch = search;
        branch.excluded = &(Excluded){fact, search.excluded};
        best = tvm_greatest(best, by_fraction(branch, pivot, value, tvm_sum_constant(scale)));
    }
    return best;
}

/* Whether only a bound that holds for both operands will do. */
static bool needs_both(TvmAtomKind kind, int64_t sign) {
    return kind == (sign > 0 ? TVM_ATOM_MIN : TVM_ATOM_MAX);
}

static int64_t by_extremum(Search search, Pivot pivot) {
    int64_t first = by_value(search, pivot, pivot.atom->a);
    if (needs_both(pivot.atom->kind, pivot.sign)) {
        if (search.is_proof && first < search.wanted) return INT64_MIN;
        return tvm_least(first, by_value(search, pivot, pivot.atom->b));
    }
    if (first >= search.wanted) return first;
    return tvm_greatest(first, by_value(search, pivot, pivot.atom->b));
}

static int64_t by_quotient(Search search, Pivot pivot) {
    TvmAnalyzer *analyzer = search.analyzer;
    TvmSum dividend = pivot.atom->a, divisor = pivot.atom->b;
    if (!tvm_sum_is_positive(analyzer, divisor)) return INT64_MIN;
    if (pivot.sign > 0)
        dividend = tvm_sum_offset(analyzer, tvm_sum_subtract(analyzer, dividend, divisor), 1);
    return by_fraction(search, pivot, dividend, divisor);
}

/* Whether the sum holds something that the remainder's dividend or quotient could cancel. */
static bool could_cancel(Pivot pivot) {
    for (int i = 0; i < pivot.sum.count; i++) {
        const TvmAtom *other = pivot.sum.terms[i].atom;
        bool is_division = other->kind == TVM_ATOM_DIV || other->kind == TVM_ATOM_MOD;
        if (is_division && other != pivot.atom && tvm_sums_overlap(other->a, pivot.atom->a))
            return true;
    }
    return tvm_sums_overlap(pivot.sum, pivot.atom->a);
}

static int64_t by_remainder(Search search, Pivot pivot) {
    TvmAnalyzer *analyzer = search.analyzer;
    TvmSum dividend = pivot.atom->a, divisor = pivot.atom->b;
    bool uses_divisor = pivot.sign < 0 && divisor.count > 0, expands = could_cancel(pivot);
    if (!(uses_divisor || expands) || !tvm_sum_is_positive(analyzer, divisor)) return INT64_MIN;
    int64_t best = INT64_MIN;
    if (uses_divisor) best = by_value(search, pivot, tvm_sum_offset(analyzer, divisor, -1));
    if (best >= search.wanted || !expands) return best;
    TvmSum quotient = tvm_sum_apply(analyzer, TVM_ATOM_DIV, dividend, divisor);
    TvmSum multiple = tvm_sum_multiply(analyzer, quotient, divisor);
    return tvm_greatest(best,
                        by_value(search, pivot, tvm_sum_subtract(analyzer, dividend, multiple)));
}

/* A remainder of what is not negative is no more than that. */
static int64_t by_dividend(Search search, Pivot pivot) {
    const TvmAtom *atom = pivot.atom;
    if (atom->kind != TVM_ATOM_MOD || pivot.sign > 0 || atom->b.count > 0) return INT64_MIN;
    if (tvm_sum_sign(search.analyzer, atom->a) <= 0) return INT64_MIN;
    return by_value(search, pivot, atom->a);
}

static int64_t by_arm(Search search, Pivot pivot, const TvmSelectNode *select, bool holds) {
    TvmAnalyzer *analyzer = search.analyzer;
    size_t scope = tvm_analyzer_enter(analyzer);
    tvm_condition_assume(analyzer, tvm_form(analyzer, select->condition).condition, holds, 0);
    TvmSum arm = tvm_expr_value(analyzer, holds ? select->if_true : select->if_false);
    int64_t bound = by_value(search, pivot, arm);
    tvm_analyzer_leave(analyzer, scope);
    return bound;
}

static int64_t by_node(Search search, Pivot pivot) {
    TvmAnalyzer *analyzer = search.analyzer;
    const TvmSelectNode *select = TVM_AS(Select, pivot.atom->node);
    if (select && pivot.atom->summary.weight <= MAX_REOPENED_WEIGHT) {
        int64_t first = by_arm(search, pivot, select, true);
        if (search.is_proof && first < search.wanted) return INT64_MIN;
        return tvm_least(first, by_arm(search, pivot, select, false));
    }
    TvmExpr *extent = tvm_checked_extent(pivot.atom->node);
    if (!extent || pivot.sign > 0) return INT64_MIN;
    return by_value(search, pivot, tvm_sum_offset(analyzer, tvm_expr_value(analyzer, extent), -1));
}

static int64_t by_definition(Search search, Pivot pivot) {
    switch (pivot.atom->kind) {
    case TVM_ATOM_MIN:
    case TVM_ATOM_MAX: return by_extremum(search, pivot);
    case TVM_ATOM_DIV: return by_quotient(search, pivot);
    case TVM_ATOM_MOD: return by_remainder(search, pivot);
    case TVM_ATOM_NODE: return by_node(search, pivot);
    default: return INT64_MIN;
    }
}

/* Interval arithmetic already does this where the multiplier is a constant. */
static int64_t by_own_range(Search search, Pivot pivot) {
    TvmRange range = tvm_atom_range(search.analyzer, pivot.atom);
    int64_t end = pivot.sign > 0 ? range.min : range.max;
    if (pivot.multiplier.count == 0 || end == INT64_MIN || end == INT64_MAX) return INT64_MIN;
    return by_value(search, pivot, tvm_sum_constant(end));
}

static int64_t eliminate(Search search, TvmSum sum, TvmAtom *atom) {
    static int64_t (*const methods[])(Search, Pivot) = {by_definition, by_facts, by_dividend,
                                                        by_own_range};
    Pivot pivot = {sum, tvm_sum_multiplier(search.analyzer, sum, atom), atom, 0};
    pivot.sign = tvm_sum_sign(search.analyzer, pivot.multiplier);
    int64_t best = INT64_MIN;
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        if (pivot.sign == 0 || best >= search.wanted || search.analyzer->fuel <= 0) break;
        best = tvm_greatest(best, methods[i](search, pivot));
    }
    return best;
}

/* The atoms and factors of a sum that are still to be tried, in order. */
typedef struct Candidates {
    TvmAtom *atoms[MAX_CANDIDATES];
    int count;
} Candidates;

static void propose(const Search *search, Candidates *candidates, TvmAtom *atom) {
    if (candidates->count == MAX_CANDIDATES) return;
    for (int i = 0; i < candidates->count; i++)
        if (candidates->atoms[i] == atom) return;
    if (!is_excluded(search, atom)) candidates->atoms[candidates->count++] = atom;
}

static void find_candidates(const Search *search, TvmSum sum, Candidates *candidates) {
    /* Splitting into cases loses nothing, and lets each case take its own way. */
    for (int i = sum.count - 1; i >= 0; i--)
        if (needs_both(sum.terms[i].atom->kind, sum.terms[i].coefficient))
            propose(search, candidates, sum.terms[i].atom);
    for (int i = sum.count - 1; i >= 0; i--) {
        TvmAtom *atom = sum.terms[i].atom;
        for (int j = atom->degree - 1; j >= 0; j--)
            propose(search, candidates, atom->factors[j]);
        if (atom->degree > 1) propose(search, candidates, atom);
    }
}

/* An atom that was passed over stays, so no set of steps is tried in two orders. */
static int64_t eliminate_any(Search search, TvmSum sum) {
    Candidates candidates = {0};
    find_candidates(&search, sum, &candidates);
    Excluded passed[MAX_CANDIDATES];
    int64_t best = INT64_MIN;
    for (int i = 0; i < candidates.count; i++) {
        if (best >= search.wanted || search.analyzer->fuel <= 0) break;
        best = tvm_greatest(best, eliminate(search, sum, candidates.atoms[i]));
        passed[i] = (Excluded){candidates.atoms[i], search.excluded};
        search.excluded = &passed[i];
    }
    return best;
}

static int64_t lower_bound(Search search, TvmSum sum) {
    TvmAnalyzer *analyzer = search.analyzer;
    TvmRange range = tvm_sum_range(analyzer, sum);
    if (!search.is_proof) search.wanted = tvm_least(search.wanted, tvm_lower_end(range.max));
    bool is_settled = range.min >= search.wanted || range.max < search.wanted;
    if (--analyzer->fuel <= 0 || is_settled || search.steps == 0 || sum.count == 0)
        return range.min;
    int64_t content = tvm_sum_content(sum);
    if (content == 1) return tvm_greatest(range.min, eliminate_any(search, sum));

    /* Only every content-th value can occur, so a bound rounds up to the next of those. */
    TvmDivision parts = tvm_sum_split(analyzer, sum, tvm_sum_constant(content));
    if (parts.remainder.count > 0) return range.min;
    int64_t offset = parts.remainder.constant;
    search.wanted = tvm_ceil_quotient(tvm_lower_end((TvmWide)search.wanted - offset), content);
    int64_t bound = eliminate_any(search, parts.quotient);
    if (bound == INT64_MIN) return range.min;
    return tvm_greatest(range.min, tvm_lower_end((TvmWide)bound * content + offset));
}

static int64_t run_search(TvmAnalyzer *analyzer, TvmSum sum, int64_t wanted, bool is_proof) {
    /* Searches that start within another one share its fuel. */
    if (analyzer->proof_depth++ == 0) analyzer->fuel = FUEL;
    /* One step comes first, so that a long detour cannot starve an obvious proof. */
    Search search = {analyzer, wanted, is_proof, .steps = 1};
    int fuel = analyzer->fuel;
    int64_t bound = lower_bound(search, sum);
    bool took_a_step = analyzer->fuel < fuel - 1;
    if (bound < wanted && took_a_step) {
        search.steps = MAX_STEPS;
        bound = tvm_greatest(bound, lower_bound(search, sum));
    }
    analyzer->proof_depth--;
    return bound;
}

bool tvm_sum_prove(TvmAnalyzer *analyzer, TvmSum sum) {
    if (sum.count == 0) return sum.constant >= 0;
    /* The accesses of one loop body ask the same questions, and a failure costs all the fuel. */
    TvmAttempt *attempt = &analyzer->attempts[tvm_sum_hash(sum) % TVM_ATTEMPTS_KEPT];
    uint64_t epoch = analyzer->context.epoch;
    if (attempt->epoch == epoch && tvm_sum_compare(attempt->sum, sum) == 0)
        return attempt->is_proved;
    bool is_proved = run_search(analyzer, sum, 0, true) >= 0;
    bool had_full_fuel = analyzer->proof_depth == 0;
    if (is_proved || had_full_fuel) *attempt = (TvmAttempt){sum, epoch, is_proved};
    return is_proved;
}

/* From f < (H - 2) * (W - 2) it follows that W - 2 is not 0. */
static bool is_nonzero_by_fact(TvmAnalyzer *analyzer, TvmSum sum) {
    const TvmFact *fact = analyzer->context.facts;
    for (int i = 0; fact && i < MAX_FACTS_SEARCHED; i++, fact = fact->older) {
        TvmDivision parts = tvm_sum_split(analyzer, fact->sum, sum);
        bool is_multiple = !tvm_sum_is_zero(parts.quotient);
        if (is_multiple && tvm_sum_range(analyzer, parts.remainder).max < 0) return true;
    }
    return false;
}

bool tvm_sum_is_positive(TvmAnalyzer *analyzer, TvmSum sum) {
    if (sum.count == 0) return sum.constant > 0;
    if (tvm_sum_prove(analyzer, tvm_sum_offset(analyzer, sum, -1))) return true;
    return is_nonzero_by_fact(analyzer, sum) && tvm_sum_prove(analyzer, sum);
}

TvmBounds tvm_sum_bounds(TvmAnalyzer *analyzer, TvmSum sum) {
    if (sum.count == 0) return (TvmBounds){sum.constant, sum.constant};
    int64_t min = run_search(analyzer, sum, INT64_MAX - 1, false);
    int64_t negated = run_search(analyzer, tvm_sum_scale(analyzer, sum, -1), INT64_MAX - 1, false);
    return (TvmBounds){min, tvm_upper_end(-(TvmWide)negated)};
}
