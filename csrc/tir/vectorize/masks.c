/* csrc/tir/vectorize/masks.c: turns a condition on the lane into a set of lanes.
 *
 *   before:  x + lane < n
 *   after:   ramp(0, 1) < broadcast(int32(max(min(n - x, lanes), 0)))
 *
 * The 64-bit arithmetic stays scalar, and one narrow comparison makes the mask. */
#include "ir/expr.h"
#include "tir/vectorize/vectorizer.h"

static const DLDataType LANE_NUMBER = {kDLInt, 32, 1};

static TvmExpr *both(TvmExpr *a, TvmExpr *b) {
    if (!a || !b) return a ? a : b;
    return tvm_and(a, b);
}

/* Left for a later simplify, since many masks go unused. */
static TvmExpr *clamped_limit(const TvmVectorizer *vectorizer, TvmExpr *limit) {
    limit = tvm_max(tvm_min(limit, tvm_int(vectorizer->lanes)), tvm_int(0));
    return tvm_cast(LANE_NUMBER, limit);
}

static TvmExpr *span_predicate(const TvmVectorizer *vectorizer, TvmLoopSpan span) {
    TvmExpr *numbers =
        tvm_ramp(tvm_int_of(LANE_NUMBER, 0), tvm_int_of(LANE_NUMBER, 1), vectorizer->lanes);
    return both(span.first ? tvm_le(clamped_limit(vectorizer, span.first), numbers) : NULL,
                span.stop ? tvm_lt(numbers, clamped_limit(vectorizer, span.stop)) : NULL);
}

static bool is_uniform(TvmVectorizer *vectorizer, TvmExpr *expr) {
    return !expr || !tvm_is_vector(tvm_widen_expr(vectorizer, expr));
}

/* Finds the span of lanes in which a condition holds, if they are one. */
static bool find_span(TvmVectorizer *vectorizer, TvmExpr *condition, TvmLoopSpan *span) {
    if (!tvm_is_pure(condition)) return false;
    if (is_uniform(vectorizer, condition)) {
        *span = (TvmLoopSpan){NULL, tvm_select(condition, tvm_int(vectorizer->lanes), tvm_int(0))};
        return true;
    }
    return tvm_solve_for(vectorizer->analyzer, condition, vectorizer->lane, span) &&
           is_uniform(vectorizer, span->first) && is_uniform(vectorizer, span->stop);
}

TvmMask tvm_mask_of(TvmVectorizer *vectorizer, TvmExpr *condition) {
    TvmVector *conjuncts = tvm_conjuncts(condition);
    TvmLoopSpan whole = {NULL, NULL};
    TvmExpr *rest = NULL;
    for (int64_t i = 0; i < conjuncts->count; i++) {
        TvmExpr *conjunct = tvm_unmasked(conjuncts->items[i]);
        TvmLoopSpan span;
        if (find_span(vectorizer, conjunct, &span)) {
            whole = tvm_span_intersect(whole, span);
        } else {
            rest = both(rest, tvm_widen_expr(vectorizer, conjunct));
        }
    }
    TvmExpr *predicate = both(span_predicate(vectorizer, whole), rest);
    return (TvmMask){tvm_broadcast(predicate, vectorizer->lanes), whole, rest != NULL};
}

TvmMask tvm_mask_and(TvmMask a, TvmMask b) {
    return (TvmMask){both(a.predicate, b.predicate), tvm_span_intersect(a.span, b.span),
                     a.has_holes || b.has_holes};
}

TvmMask tvm_mask_not(TvmMask mask) {
    TvmMask others = {tvm_not(mask.predicate), {NULL, NULL}, true};
    if (!mask.has_holes && (!mask.span.first || !mask.span.stop)) {
        others.span = (TvmLoopSpan){mask.span.stop, mask.span.first};
        others.has_holes = false;
    }
    return others;
}

TvmExpr *tvm_mask_any(const TvmVectorizer *vectorizer, TvmMask mask) {
    TvmLoopSpan span = mask.span;
    TvmExpr *any = tvm_bool(true);
    if (span.first) any = tvm_and(any, tvm_lt(span.first, tvm_int(vectorizer->lanes)));
    if (span.stop) any = tvm_and(any, tvm_lt(tvm_int(0), span.stop));
    if (span.first && span.stop) any = tvm_and(any, tvm_lt(span.first, span.stop));
    return tvm_simplify(vectorizer->analyzer, any);
}

/* The same for a comparison that is not linear, from the largest value over the lanes. */
static TvmExpr *in_all_lanes_by_interval(TvmVectorizer *vectorizer, TvmExpr *condition) {
    TvmExpr *excess = tvm_excess(condition);
    if (!excess || !tvm_is_pure(excess)) return NULL;
    TvmInterval all_lanes = {tvm_int(0), tvm_int(vectorizer->lanes - 1)};
    TvmTable *domains = tvm_table();
    tvm_table_set(domains, vectorizer->lane, &all_lanes);
    TvmExpr *largest = tvm_interval(vectorizer->analyzer, excess, domains).max;
    return largest && is_uniform(vectorizer, largest) ? tvm_le(largest, tvm_int(0)) : NULL;
}

TvmExpr *tvm_in_all_lanes(TvmVectorizer *vectorizer, TvmExpr *condition) {
    TvmLoopSpan span;
    if (!find_span(vectorizer, condition, &span)) {
        return in_all_lanes_by_interval(vectorizer, condition);
    }
    return both(span.first ? tvm_le(span.first, tvm_int(0)) : NULL,
                span.stop ? tvm_le(tvm_int(vectorizer->lanes), span.stop) : NULL);
}
