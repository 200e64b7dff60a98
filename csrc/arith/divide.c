/* csrc/arith/divide.c: quotients, remainders, minima and maxima of sums.
 *
 *   before:  (o * 64 + v * 16 + i) // 16    (o * 3 + j) % 6     ((x + 1) // 2 + 3) // 4
 *   after:   o * 4 + v                      (o % 2) * 3 + j     (x + 7) // 8
 *
 * where 0 <= i < 16 and 0 <= j < 3. Dividing by zero gives 0, which breaks most identities, so
 * they wait until the divisor is proved positive. */
#include <stdlib.h>

#include "arith/state.h"

static TvmSum make_atom(TvmAnalyzer *analyzer, TvmAtomKind kind, TvmSum a, TvmSum b) {
    if (!tvm_sum_is_exact(analyzer, a) || !tvm_sum_is_exact(analyzer, b))
        return tvm_sum_unknown(analyzer);
    return tvm_atom_value(analyzer, tvm_atom_binary(analyzer, kind, a, b));
}

/* Moves a quotient that can have only one value from the remainder into parts->quotient. */
static bool settle(TvmAnalyzer *analyzer, TvmDivision *parts, TvmSum divisor, bool may_prove) {
    TvmRange range = tvm_sum_range(analyzer, parts->remainder);
    bool is_constant = divisor.count == 0 && range.min != INT64_MIN;
    int64_t quotient = range.max < 0 ? -1 : 0;
    if (is_constant) quotient = tvm_floor_quotient(range.min, divisor.constant);
    bool is_settled = is_constant && range.max != INT64_MAX &&
                      tvm_floor_quotient(range.max, divisor.constant) == quotient;
    if (!is_settled && !may_prove) return false;
    TvmSum rest = tvm_sum_add_scaled(analyzer, parts->remainder, divisor, -quotient);
    if (!is_settled && !(tvm_sum_prove(analyzer, tvm_sum_gap(analyzer, rest, divisor)) &&
                         tvm_sum_prove(analyzer, rest)))
        return false;
    *parts = (TvmDivision){tvm_sum_offset(analyzer, parts->quotient, quotient), rest};
    return true;
}

/* sum == parts.quotient * factor + parts.remainder, and 0 <= parts.remainder < factor. */
typedef struct Factoring {
    TvmSum factor;
    TvmDivision parts;
} Factoring;

/* Finds the greatest constant factor above 1 that divides `multiple`. */
static bool find_constant_factor(TvmAnalyzer *analyzer, TvmSum sum, int64_t multiple,
                                 Factoring *found) {
    int64_t best = 1;
    for (int i = 0; i < sum.count; i++) {
        int64_t factor = multiple;
        for (int j = 0; j < sum.count; j++)
            if (llabs(sum.terms[j].coefficient) >= llabs(sum.terms[i].coefficient))
                factor = tvm_gcd(factor, sum.terms[j].coefficient);
        if (factor <= best) continue;
        TvmDivision parts = tvm_sum_split(analyzer, sum, tvm_sum_constant(factor));
        if (!settle(analyzer, &parts, tvm_sum_constant(factor), false)) continue;
        *found = (Factoring){tvm_sum_constant(factor), parts};
        best = factor;
    }
    return best > 1;
}

static bool find_factor(TvmAnalyzer *analyzer, TvmSum sum, TvmSum divisor, Factoring *found) {
    int64_t content = tvm_gcd(tvm_sum_content(divisor), divisor.constant);
    if (content > 1 && find_constant_factor(analyzer, sum, content, found)) return true;
    if (divisor.count != 1 || divisor.constant != 0 || tvm_sum_is_unknown(divisor)) return false;
    const TvmAtom *product = divisor.terms[0].atom;
    for (int i = 0; i < product->degree; i++) {
        found->factor = tvm_sum_of(product->factors[i]);
        if (tvm_sum_compare(found->factor, divisor) == 0) continue;
        found->parts = tvm_sum_split(analyzer, sum, found->factor);
        if (found->parts.quotient.count > 0 && settle(analyzer, &found->parts, found->factor, true))
            return true;
    }
    return false;
}

/* (x // b + y) // d is (x + y * b) // (b * d), and (x % (d * k)) // d is (x // d) % k. */
static TvmSum nested_quotient(TvmAnalyzer *analyzer, TvmSum sum, TvmSum divisor) {
    for (int i = 0; i < sum.count; i++) {
        const TvmAtom *inner = sum.terms[i].atom;
        if (inner->kind != TVM_ATOM_DIV || sum.terms[i].coefficient != 1) continue;
        if (!tvm_sum_is_positive(analyzer, inner->b)) continue;
        TvmSum rest = tvm_sum_subtract(analyzer, sum, tvm_sum_of(inner));
        TvmSum scaled = tvm_sum_add(analyzer, inner->a, tvm_sum_multiply(analyzer, rest, inner->b));
        TvmSum merged = tvm_sum_apply(analyzer, TVM_ATOM_DIV, scaled,
                                      tvm_sum_multiply(analyzer, inner->b, divisor));
        if (!tvm_sum_is_unknown(merged)) return merged;
        break;
    }
    const TvmAtom *inner = tvm_sum_as_atom(sum);
    if (inner && inner->kind == TVM_ATOM_MOD) {
        TvmDivision modulus = tvm_sum_split(analyzer, inner->b, divisor);
        if (tvm_sum_is_zero(modulus.remainder) && tvm_sum_is_positive(analyzer, inner->b)) {
            TvmSum quotient = tvm_sum_apply(analyzer, TVM_ATOM_DIV, inner->a, divisor);
            return tvm_sum_apply(analyzer, TVM_ATOM_MOD, quotient, modulus.quotient);
        }
    }
    return make_atom(analyzer, TVM_ATOM_DIV, sum, divisor);
}

/* (x % (d * k) + y) % d is (x + y) % d. */
static TvmSum nested_remainder(TvmAnalyzer *analyzer, TvmSum sum, TvmSum divisor) {
    for (int i = 0; i < sum.count; i++) {
        const TvmAtom *inner = sum.terms[i].atom;
        if (inner->kind != TVM_ATOM_MOD) continue;
        TvmSum scale = tvm_sum_constant(sum.terms[i].coefficient);
        TvmSum period = tvm_sum_multiply(analyzer, inner->b, scale);
        if (!tvm_sum_is_zero(tvm_sum_split(analyzer, period, divisor).remainder)) continue;
        if (!tvm_sum_is_positive(analyzer, inner->b)) continue;
        TvmSum opened = tvm_sum_replace(analyzer, sum, scale, inner, inner->a);
        TvmSum merged = tvm_sum_apply(analyzer, TVM_ATOM_MOD, opened, divisor);
        if (!tvm_sum_is_unknown(merged)) return merged;
        break;
    }
    return make_atom(analyzer, TVM_ATOM_MOD, sum, divisor);
}

/* The divisor is positive, and no term of the sum is a multiple of it. */
static TvmSum divide_rest(TvmAnalyzer *analyzer, TvmAtomKind kind, TvmSum sum, TvmSum divisor) {
    Factoring found;
    if (!find_factor(analyzer, sum, divisor, &found))
        return (kind == TVM_ATOM_DIV ? nested_quotient : nested_remainder)(analyzer, sum, divisor);
    TvmSum cofactor = tvm_sum_split(analyzer, divisor, found.factor).quotient;
    TvmSum coarse = tvm_sum_apply(analyzer, kind, found.parts.quotient, cofactor);
    if (kind == TVM_ATOM_DIV) return coarse;
    return tvm_sum_add(analyzer, tvm_sum_multiply(analyzer, coarse, found.factor),
                       found.parts.remainder);
}

static TvmSum divide(TvmAnalyzer *analyzer, TvmAtomKind kind, TvmSum sum, TvmSum divisor) {
    if (tvm_sum_is_zero(sum) || tvm_sum_is_zero(divisor)) return tvm_sum_constant(0);
    if (divisor.count == 0 && divisor.constant < 0) {
        TvmSum mirrored = tvm_sum_apply(analyzer, kind, tvm_sum_scale(analyzer, sum, -1),
                                        tvm_sum_constant(-divisor.constant));
        return tvm_sum_scale(analyzer, mirrored, kind == TVM_ATOM_DIV ? 1 : -1);
    }
    TvmDivision parts = tvm_sum_split(analyzer, sum, divisor);
    if (kind == TVM_ATOM_MOD && tvm_sum_is_zero(parts.remainder)) return parts.remainder;
    if (!tvm_sum_is_positive(analyzer, divisor)) return make_atom(analyzer, kind, sum, divisor);
    bool may_prove = divisor.count > 0 || analyzer->context.facts;
    if (settle(analyzer, &parts, divisor, may_prove))
        return kind == TVM_ATOM_DIV ? parts.quotient : parts.remainder;
    TvmSum rest = divide_rest(analyzer, kind, parts.remainder, divisor);
    return kind == TVM_ATOM_DIV ? tvm_sum_add(analyzer, parts.quotient, rest) : rest;
}

static TvmSum extremum(TvmAnalyzer *analyzer, TvmAtomKind kind, TvmSum a, TvmSum b) {
    bool is_min = kind == TVM_ATOM_MIN;
    if (tvm_sum_prove(analyzer, tvm_sum_subtract(analyzer, b, a))) return is_min ? a : b;
    if (tvm_sum_prove(analyzer, tvm_sum_subtract(analyzer, a, b))) return is_min ? b : a;
    /* The newer operand goes first, as people write it: min(t * 6, n - 6). */
    uint64_t age_a = tvm_sum_summary(a).age, age_b = tvm_sum_summary(b).age;
    bool is_ordered = age_a != age_b ? age_a > age_b : tvm_sum_compare(a, b) > 0;
    return is_ordered ? make_atom(analyzer, kind, a, b) : make_atom(analyzer, kind, b, a);
}

TvmSum tvm_sum_apply(TvmAnalyzer *analyzer, TvmAtomKind kind, TvmSum a, TvmSum b) {
    if (tvm_sum_is_unknown(a) || tvm_sum_is_unknown(b)) return tvm_sum_unknown(analyzer);
    bool is_division = kind == TVM_ATOM_DIV || kind == TVM_ATOM_MOD;
    return (is_division ? divide : extremum)(analyzer, kind, a, b);
}

TvmSum tvm_sum_reduce_inequality(TvmAnalyzer *analyzer, TvmSum sum) {
    Factoring found;
    if (tvm_sum_is_unknown(sum)) return sum;
    if (find_constant_factor(analyzer, sum, 0, &found))
        return tvm_sum_reduce_inequality(analyzer, found.parts.quotient);
    if (sum.count != 1) return sum;
    const TvmAtom *atom = sum.terms[0].atom;
    int64_t sign = sum.terms[0].coefficient;
    if (atom->kind != TVM_ATOM_DIV || atom->b.count > 0 || llabs(sign) != 1) return sum;
    /* x // d >= c is x >= c * d, and x // d <= c is x <= c * d + d - 1. */
    TvmSum limit = tvm_sum_scale(analyzer, atom->b, sum.constant);
    if (sign < 0) limit = tvm_sum_offset(analyzer, limit, atom->b.constant - 1);
    return tvm_sum_reduce_inequality(analyzer, tvm_sum_add_scaled(analyzer, limit, atom->a, sign));
}
