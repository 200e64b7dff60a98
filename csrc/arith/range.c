/* csrc/arith/range.c: constant bounds of atoms and sums, by interval arithmetic. */
#include <math.h>

#include "arith/state.h"

/* Below this estimate a sum counts as index arithmetic. */
static const double MAX_INDEX_MAGNITUDE = 0x1p62;

static double absolute(int64_t end) {
    return end == INT64_MIN || end == INT64_MAX ? 0x1p63 : fabs((double)end);
}

static double larger(double a, double b) {
    return a > b ? a : b;
}

static double smaller(double a, double b) {
    return a < b ? a : b;
}

TvmRange tvm_range(int64_t min, int64_t max) {
    return (TvmRange){min, max, larger(absolute(min), absolute(max))};
}

TvmRange tvm_range_of_dtype(DLDataType dtype) {
    if (dtype.code == TVM_DTYPE_BOOL) return tvm_range(0, 1);
    if (dtype.code == kDLUInt) return tvm_range(0, tvm_upper_end(((TvmWide)1 << dtype.bits) - 1));
    if (dtype.code != kDLInt || dtype.bits == 64) return tvm_range(INT64_MIN, INT64_MAX);
    int64_t half = INT64_C(1) << (dtype.bits - 1);
    return tvm_range(-half, half - 1);
}

TvmRange tvm_range_union(TvmRange a, TvmRange b) {
    return (TvmRange){tvm_least(a.min, b.min), tvm_greatest(a.max, b.max),
                      larger(a.magnitude, b.magnitude)};
}

TvmRange tvm_range_intersect(TvmRange a, TvmRange b) {
    TvmRange both = tvm_range(tvm_greatest(a.min, b.min), tvm_least(a.max, b.max));
    if (both.min > both.max) return a;
    double nearest_to_zero = absolute(tvm_greatest(both.min, tvm_least(both.max, 0)));
    double estimate = smaller(both.magnitude, smaller(a.magnitude, b.magnitude));
    both.magnitude = larger(estimate, nearest_to_zero);
    return both;
}

/* An infinite end stays beyond int64 when multiplied by anything but 0. */
static TvmWide widened(int64_t end) {
    return end == INT64_MAX ? (TvmWide)INT64_MAX + 1 : end;
}

static TvmRange multiply(TvmRange a, TvmRange b) {
    TvmWide corners[] = {widened(a.min) * widened(b.min), widened(a.min) * widened(b.max),
                         widened(a.max) * widened(b.min), widened(a.max) * widened(b.max)};
    TvmRange product = {INT64_MAX, INT64_MIN, larger(a.magnitude, 1) * larger(b.magnitude, 1)};
    for (int i = 0; i < 4; i++) {
        product.min = tvm_least(product.min, tvm_lower_end(corners[i]));
        product.max = tvm_greatest(product.max, tvm_upper_end(corners[i]));
    }
    return product;
}

static TvmRange divide(TvmRange a, TvmRange b) {
    if (b.min < 0) return multiply(a, tvm_range(-1, 1));
    int64_t least = tvm_greatest(b.min, 1), greatest = tvm_greatest(b.max, 1);
    TvmRange quotient = {a.min, a.max, a.magnitude / (double)least + 1};
    if (a.min != INT64_MIN) quotient.min = tvm_floor_quotient(a.min, a.min < 0 ? least : greatest);
    if (a.max != INT64_MAX) quotient.max = tvm_floor_quotient(a.max, a.max < 0 ? greatest : least);
    return b.min == 0 ? tvm_range_union(quotient, tvm_range(0, 0)) : quotient;
}

static TvmRange modulo(TvmRange a, TvmRange b) {
    TvmRange rest = {0, 0, b.magnitude};
    if (b.min < 0) rest.min = b.min == INT64_MIN ? INT64_MIN : b.min + 1;
    if (b.max > 0) rest.max = b.max == INT64_MAX ? INT64_MAX : b.max - 1;
    if (a.min >= 0) rest.max = tvm_least(rest.max, a.max);
    return rest;
}

static TvmRange extremum(TvmAtomKind kind, TvmRange a, TvmRange b) {
    int64_t (*choose)(int64_t, int64_t) = kind == TVM_ATOM_MIN ? tvm_least : tvm_greatest;
    TvmRange result = {choose(a.min, b.min), choose(a.max, b.max),
                       larger(a.magnitude, b.magnitude)};
    /* On one side either operand limits it, so a clamp of data is as moderate as its limit. */
    double other_side = absolute(kind == TVM_ATOM_MIN ? result.min : result.max);
    double clamped = larger(other_side, smaller(a.magnitude, b.magnitude));
    result.magnitude = smaller(result.magnitude, clamped);
    return result;
}

static TvmRange range_from_parts(TvmAnalyzer *analyzer, const TvmAtom *atom) {
    if (atom->kind == TVM_ATOM_PRODUCT) {
        TvmRange product = tvm_range(1, 1);
        for (int i = 0; i < atom->degree; i++)
            product = multiply(product, tvm_atom_range(analyzer, atom->factors[i]));
        return product;
    }
    TvmRange a = tvm_sum_range(analyzer, atom->a), b = tvm_sum_range(analyzer, atom->b);
    if (atom->kind == TVM_ATOM_DIV) return divide(a, b);
    return atom->kind == TVM_ATOM_MOD ? modulo(a, b) : extremum(atom->kind, a, b);
}

TvmRange tvm_atom_range(TvmAnalyzer *analyzer, TvmAtom *atom) {
    if (atom->kind == TVM_ATOM_NODE || atom->kind == TVM_ATOM_UNKNOWN) return atom->known;
    if (atom->range_epoch != analyzer->context.epoch) {
        atom->range = tvm_range_intersect(range_from_parts(analyzer, atom), atom->known);
        atom->range_epoch = analyzer->context.epoch;
    }
    return atom->range;
}

TvmRange tvm_sum_range(TvmAnalyzer *analyzer, TvmSum sum) {
    TvmWide min = sum.constant, max = sum.constant;
    bool has_min = true, has_max = true;
    double magnitude = absolute(sum.constant);
    for (int i = 0; i < sum.count; i++) {
        TvmRange range = tvm_atom_range(analyzer, sum.terms[i].atom);
        int64_t scale = sum.terms[i].coefficient;
        int64_t low = tvm_lower_end(widened(scale > 0 ? range.min : range.max) * scale);
        int64_t high = tvm_upper_end(widened(scale > 0 ? range.max : range.min) * scale);
        has_min &= low != INT64_MIN;
        has_max &= high != INT64_MAX;
        min += low;
        max += high;
        magnitude += larger(range.magnitude, 1) * absolute(scale);
    }
    return (TvmRange){has_min ? tvm_lower_end(min) : INT64_MIN,
                      has_max ? tvm_upper_end(max) : INT64_MAX, magnitude};
}

bool tvm_sum_is_exact(TvmAnalyzer *analyzer, TvmSum sum) {
    if (sum.count == 0) return true;
    if (tvm_sum_is_unknown(sum)) return false;
    const TvmAtom *atom = tvm_sum_as_atom(sum);
    if (atom && atom->kind != TVM_ATOM_PRODUCT) return true;
    TvmRange range = tvm_sum_range(analyzer, sum);
    bool is_bounded = range.min != INT64_MIN && range.max != INT64_MAX;
    return is_bounded || range.magnitude < MAX_INDEX_MAGNITUDE;
}

TvmSum tvm_atom_value(TvmAnalyzer *analyzer, TvmAtom *atom) {
    TvmRange range = tvm_atom_range(analyzer, atom);
    /* An index into an axis of extent 1 can only be 0, but must still be checked. */
    bool is_constant = range.min == range.max && !(atom->summary.traits & TVM_TRAIT_CHECKS);
    return is_constant ? tvm_sum_constant(range.min) : tvm_sum_of(atom);
}

int tvm_sum_sign(TvmAnalyzer *analyzer, TvmSum sum) {
    TvmRange range = tvm_sum_range(analyzer, sum);
    if (range.min >= 0) return 1;
    return range.max <= 0 ? -1 : 0;
}
