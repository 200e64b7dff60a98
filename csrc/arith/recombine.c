/* csrc/arith/recombine.c: joining the digits of an index back together.
 *
 *   before:  (f // W) * W * 64 + (f % W) * 64    x - (x // 4) * 4    (f // 8 % 4) * 8 + f % 8
 *   after:   f * 64                              x % 4               f % 32
 *
 * Each attempt applies x == (x // d) * d + x % d to one atom, and is kept if the sum gets lighter.
 */
#include "arith/state.h"

static bool take_if_lighter(TvmSum *sum, TvmSum candidate) {
    if (tvm_sum_is_unknown(candidate)) return false;
    if (tvm_sum_summary(candidate).weight >= tvm_sum_summary(*sum).weight) return false;
    *sum = candidate;
    return true;
}

/* Subtracts a multiple of whole - high * base - low, which is 0. */
static bool try_identity(TvmAnalyzer *analyzer, TvmSum *sum, TvmSum multiplier, TvmSum whole,
                         TvmSum high, TvmSum base, TvmSum low) {
    TvmSum digits = tvm_sum_add(analyzer, tvm_sum_multiply(analyzer, high, base), low);
    TvmSum zero = tvm_sum_subtract(analyzer, whole, digits);
    return take_if_lighter(
        sum, tvm_sum_add(analyzer, *sum, tvm_sum_multiply(analyzer, multiplier, zero)));
}

static bool absorb_quotient(TvmAnalyzer *analyzer, TvmSum *sum, const TvmAtom *high) {
    /* Only the dividend can cancel against it. */
    if (high->a.count == 0) return false;
    if (tvm_sum_is_zero(tvm_sum_multiplier(analyzer, *sum, high->a.terms[0].atom))) return false;
    TvmDivision multiples =
        tvm_sum_split(analyzer, tvm_sum_multiplier(analyzer, *sum, high), high->b);
    if (!tvm_sum_is_zero(multiples.remainder) || !tvm_sum_is_positive(analyzer, high->b))
        return false;
    TvmSum low = tvm_sum_apply(analyzer, TVM_ATOM_MOD, high->a, high->b);
    return try_identity(analyzer, sum, multiples.quotient, high->a, tvm_sum_of(high), high->b, low);
}

/* x % b + (x // b % a) * b is x % (a * b). */
static bool join_remainders(TvmAnalyzer *analyzer, TvmSum *sum, TvmSum multiplier,
                            const TvmAtom *low, TvmSum quotient) {
    TvmSum place = tvm_sum_multiply(analyzer, multiplier, low->b);
    for (int i = 0; i < sum->count; i++) {
        const TvmAtom *term = sum->terms[i].atom, *next = term->factors[term->degree - 1];
        if (next == low || next->kind != TVM_ATOM_MOD) continue;
        if (tvm_sum_compare(tvm_sum_multiplier(analyzer, *sum, next), place) != 0) continue;
        if (!tvm_sum_is_positive(analyzer, next->b)) continue;
        TvmSum modulus = tvm_sum_multiply(analyzer, low->b, next->b);
        TvmSum whole = tvm_sum_apply(analyzer, TVM_ATOM_MOD, low->a, modulus);
        TvmSum high = tvm_sum_apply(analyzer, TVM_ATOM_MOD, quotient, next->b);
        if (try_identity(analyzer, sum, multiplier, whole, high, low->b, tvm_sum_of(low)))
            return true;
    }
    return false;
}

static bool absorb_remainder(TvmAnalyzer *analyzer, TvmSum *sum, const TvmAtom *low) {
    if (!tvm_sum_is_positive(analyzer, low->b)) return false;
    TvmSum multiplier = tvm_sum_multiplier(analyzer, *sum, low);
    TvmSum high = tvm_sum_apply(analyzer, TVM_ATOM_DIV, low->a, low->b);
    return try_identity(analyzer, sum, multiplier, low->a, high, low->b, tvm_sum_of(low)) ||
           join_remainders(analyzer, sum, multiplier, low, high);
}

static bool absorb_any(TvmAnalyzer *analyzer, TvmSum *sum) {
    for (int i = sum->count - 1; i >= 0; i--) {
        const TvmAtom *term = sum->terms[i].atom;
        for (int j = 0; j < term->degree; j++) {
            const TvmAtom *atom = term->factors[j];
            if (atom->kind == TVM_ATOM_MOD && absorb_remainder(analyzer, sum, atom)) return true;
            if (atom->kind == TVM_ATOM_DIV && absorb_quotient(analyzer, sum, atom)) return true;
        }
    }
    return false;
}

TvmSum tvm_sum_recombine(TvmAnalyzer *analyzer, TvmSum sum) {
    while (sum.count > 1 && absorb_any(analyzer, &sum))
        continue;
    return sum;
}
