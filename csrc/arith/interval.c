/* csrc/arith/interval.c: symbolic ends of an index, as some of its variables range.
 *
 *   index:     min(o * 6, n - 6) + i + k,  with i in [0, 5] and k in [0, 2]
 *   interval:  [min(o * 6, n - 6), min(o * 6, n - 6) + 7]
 *
 * Each atom that varies gives way to one of its own ends, newest first. `direction` is 1 for the
 * upper end and -1 for the lower, and an unknown sum stands for no end at all. */
#include "arith/form.h"
#include "ir/error.h"
#include "ir/visit.h"

/* After this many replacements only constant bounds are used, so even cyclic domains end. */
enum { FUEL = 512 };

typedef struct Relaxer {
    TvmAnalyzer *analyzer;
    const TvmTable *domains;
    TvmTable *varying, *steady; /* the nodes seen so far */
    int fuel;
} Relaxer;

static TvmSum sum_end(Relaxer *relaxer, TvmSum sum, int direction);

static void classify(TvmNode *node, void *data);

typedef struct Scan {
    Relaxer *relaxer;
    bool varies;
} Scan;

static bool node_varies(Relaxer *relaxer, TvmNode *node) {
    Scan scan = {relaxer, false};
    classify(node, &scan);
    return scan.varies;
}

/* A key's domain is assumed when the key is first seen. */
static void assume_domain(Relaxer *relaxer, TvmExpr *key, const TvmInterval *domain) {
    TvmAnalyzer *analyzer = relaxer->analyzer;
    TvmExpr *ends[] = {domain->min, domain->max};
    TvmSum sums[2];
    for (int i = 0; i < 2; i++) {
        if (ends[i]) node_varies(relaxer, ends[i]);
        sums[i] = ends[i] ? tvm_expr_value(analyzer, ends[i]) : tvm_sum_unknown(analyzer);
    }
    tvm_assume_between(analyzer, key, sums[0], sums[1], 0);
}

static void classify(TvmNode *node, void *data) {
    Scan *parent = data;
    Relaxer *relaxer = parent->relaxer;
    if (TVM_IS(IntImm, node) || tvm_table_get(relaxer->steady, node)) return;
    if (!tvm_table_get(relaxer->varying, node)) {
        const TvmInterval *domain = tvm_table_get(relaxer->domains, node);
        Scan scan = {relaxer, domain != NULL};
        tvm_visit_children(node, classify, &scan);
        tvm_table_set(scan.varies ? relaxer->varying : relaxer->steady, node, node);
        if (domain) assume_domain(relaxer, node, domain);
        if (!scan.varies) return;
    }
    parent->varies = true;
}

/* An end is evaluated where the index may not be, so it can hold neither reads nor checks. */
static bool atom_varies(Relaxer *relaxer, TvmAtom *atom) {
    return atom->summary.traits || node_varies(relaxer, tvm_atom_expr(relaxer->analyzer, atom));
}

static TvmAtom *newest_varying(Relaxer *relaxer, TvmSum sum) {
    for (int i = sum.count - 1; i >= 0; i--) {
        const TvmAtom *term = sum.terms[i].atom;
        for (int j = term->degree - 1; j >= 0; j--)
            if (atom_varies(relaxer, term->factors[j])) return term->factors[j];
    }
    return NULL;
}

static TvmSum constant_end(TvmAnalyzer *analyzer, TvmSum sum, int direction) {
    TvmRange range = tvm_sum_range(analyzer, sum);
    int64_t end = direction > 0 ? range.max : range.min;
    return end == INT64_MIN || end == INT64_MAX ? tvm_sum_unknown(analyzer) : tvm_sum_constant(end);
}

static TvmSum expr_end(Relaxer *relaxer, TvmExpr *expr, int direction) {
    return sum_end(relaxer, tvm_expr_value(relaxer->analyzer, expr), direction);
}

/* An end for two values that both limit the atom, or for two that it may be either of. */
static TvmSum nearer(TvmAnalyzer *analyzer, TvmSum a, TvmSum b, int direction) {
    if (tvm_sum_is_unknown(a)) return b;
    if (tvm_sum_is_unknown(b)) return a;
    return tvm_sum_apply(analyzer, direction > 0 ? TVM_ATOM_MIN : TVM_ATOM_MAX, a, b);
}

static TvmSum farther(TvmAnalyzer *analyzer, TvmSum a, TvmSum b, int direction) {
    return tvm_sum_apply(analyzer, direction > 0 ? TVM_ATOM_MAX : TVM_ATOM_MIN, a, b);
}

static TvmSum extremum_end(Relaxer *relaxer, const TvmAtom *atom, int direction) {
    TvmSum a = sum_end(relaxer, atom->a, direction), b = sum_end(relaxer, atom->b, direction);
    bool either_limits = (atom->kind == TVM_ATOM_MIN) == (direction > 0);
    return (either_limits ? nearer : farther)(relaxer->analyzer, a, b, direction);
}

static TvmSum quotient_end(Relaxer *relaxer, const TvmAtom *atom, int direction) {
    TvmAnalyzer *analyzer = relaxer->analyzer;
    if (newest_varying(relaxer, atom->b) || !tvm_sum_prove(analyzer, atom->b))
        return tvm_sum_unknown(analyzer);
    return tvm_sum_apply(analyzer, TVM_ATOM_DIV, sum_end(relaxer, atom->a, direction), atom->b);
}

static TvmSum remainder_end(Relaxer *relaxer, const TvmAtom *atom, int direction) {
    TvmAnalyzer *analyzer = relaxer->analyzer;
    if (!tvm_sum_is_positive(analyzer, atom->b)) return tvm_sum_unknown(analyzer);
    TvmSum first = quotient_end(relaxer, atom, -1), last = quotient_end(relaxer, atom, 1);
    if (!tvm_sum_is_unknown(first) && tvm_sum_compare(first, last) == 0) {
        TvmSum end = sum_end(relaxer, atom->a, direction);
        return tvm_sum_apply(analyzer, TVM_ATOM_MOD, end, atom->b);
    }
    if (direction < 0 || atom->b.count == 0) return tvm_sum_unknown(analyzer);
    return tvm_sum_offset(analyzer, sum_end(relaxer, atom->b, 1), -1);
}

static TvmSum checked_end(Relaxer *relaxer, TvmExpr *call, int direction) {
    TvmAnalyzer *analyzer = relaxer->analyzer;
    TvmExpr *index = tvm_at(TVM_CAST(Call, call)->args, 0), *extent = tvm_checked_extent(call);
    if (!extent) return expr_end(relaxer, index, direction);
    TvmSum limit = tvm_sum_constant(0);
    if (direction > 0) limit = tvm_sum_offset(analyzer, expr_end(relaxer, extent, 1), -1);
    /* The limits of a dtype would only clutter the result. */
    if (tvm_node_summary(analyzer, index).traits & TVM_TRAIT_READS) return limit;
    return nearer(analyzer, expr_end(relaxer, index, direction), limit, direction);
}

static TvmSum node_end(Relaxer *relaxer, TvmExpr *node, int direction) {
    TvmAnalyzer *analyzer = relaxer->analyzer;
    const TvmInterval *domain = tvm_table_get(relaxer->domains, node);
    if (domain) {
        TvmExpr *end = direction > 0 ? domain->max : domain->min;
        return end ? tvm_expr_value(analyzer, end) : tvm_sum_unknown(analyzer);
    }
    const TvmSelectNode *select = TVM_AS(Select, node);
    if (select) {
        TvmSum if_true = expr_end(relaxer, select->if_true, direction);
        return farther(analyzer, if_true, expr_end(relaxer, select->if_false, direction),
                       direction);
    }
    if (tvm_is_call(node, TVM_CALL_CHECKED_INDEX)) return checked_end(relaxer, node, direction);
    return tvm_sum_unknown(analyzer);
}

/* It may mention other keys. */
static TvmSum atom_end(Relaxer *relaxer, TvmAtom *atom, int direction) {
    static TvmSum (*const methods[])(Relaxer *, const TvmAtom *,
                                     int) = {[TVM_ATOM_DIV] = quotient_end,
                                             [TVM_ATOM_MOD] = remainder_end,
                                             [TVM_ATOM_MIN] = extremum_end,
                                             [TVM_ATOM_MAX] = extremum_end};
    TvmAnalyzer *analyzer = relaxer->analyzer;
    TvmSum constant = constant_end(analyzer, tvm_sum_of(atom), direction);
    if (relaxer->fuel-- <= 0) return constant;
    TvmSum end = atom->kind == TVM_ATOM_NODE ? node_end(relaxer, atom->node, direction)
                                             : methods[atom->kind](relaxer, atom, direction);
    if (end.count == 0) return nearer(analyzer, end, constant, direction);
    return tvm_sum_is_unknown(end) ? constant : end;
}

/* Replaces the terms that hold `atom` with a constant. */
static TvmSum bound_terms(TvmAnalyzer *analyzer, TvmSum sum, TvmSum multiplier, TvmAtom *atom,
                          int direction) {
    TvmSum part = tvm_sum_multiply(analyzer, multiplier, tvm_sum_of(atom));
    return tvm_sum_add(analyzer, tvm_sum_subtract(analyzer, sum, part),
                       constant_end(analyzer, part, direction));
}

static TvmSum sum_end(Relaxer *relaxer, TvmSum sum, int direction) {
    TvmAnalyzer *analyzer = relaxer->analyzer;
    tvm_check_depth();
    TvmSum end = sum;
    while (!tvm_sum_is_unknown(end)) {
        TvmAtom *atom = newest_varying(relaxer, end);
        if (!atom) return end;
        TvmSum multiplier = tvm_sum_multiplier(analyzer, end, atom);
        int sign = tvm_sum_sign(analyzer, multiplier);
        if (sign == 0)
            end = bound_terms(analyzer, end, multiplier, atom, direction);
        else
            end = tvm_sum_replace(analyzer, end, multiplier, atom,
                                  atom_end(relaxer, atom, direction * sign));
    }
    return constant_end(analyzer, sum, direction);
}

static TvmExpr *end_expr(Relaxer *relaxer, TvmSum sum, int direction) {
    TvmAnalyzer *analyzer = relaxer->analyzer;
    relaxer->fuel = FUEL;
    TvmSum end = sum_end(relaxer, sum, direction);
    if (!tvm_sum_is_exact(analyzer, end)) end = constant_end(analyzer, sum, direction);
    if (tvm_sum_is_unknown(end)) return NULL;
    return tvm_sum_expr(analyzer, tvm_sum_recombine(analyzer, end));
}

TvmInterval tvm_interval(TvmAnalyzer *analyzer, TvmExpr *index, const TvmTable *domains) {
    size_t scope = tvm_query_begin(analyzer);
    Relaxer relaxer = {analyzer, domains, tvm_table(), tvm_table(), FUEL};
    node_varies(&relaxer, index);
    TvmSum sum = tvm_expr_value(analyzer, index);
    TvmInterval interval;
    interval.min = end_expr(&relaxer, sum, -1);
    interval.max = end_expr(&relaxer, sum, 1);
    tvm_analyzer_leave(analyzer, scope);
    return interval;
}

const TvmInterval *tvm_add_domain(TvmTable *domains, const TvmExpr *var, TvmExpr *min,
                                  TvmExpr *extent) {
    TvmInterval *domain = TVM_ALLOCATE(TvmInterval, 1);
    *domain = (TvmInterval){min, tvm_sub(tvm_add(min, extent), tvm_int(1))};
    tvm_table_set(domains, var, domain);
    return domain;
}
