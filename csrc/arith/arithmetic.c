/* csrc/arith/arithmetic.c: the forms of integer operators, casts and intrinsics.
 *
 * An index is rewritten from its sum. A narrower integer keeps its shape, and has a sum only
 * while that provably fits its dtype, since otherwise it wraps. */
#include "arith/form.h"

static bool fits(TvmAnalyzer *analyzer, TvmSum sum, DLDataType dtype) {
    if (tvm_sum_is_unknown(sum)) return false;
    if (tvm_is_index(dtype)) return true;
    TvmRange range = tvm_sum_range(analyzer, sum), limits = tvm_range_of_dtype(dtype);
    return range.min >= limits.min && range.max <= limits.max;
}

/* Where both signs are known, truncating is flooring the absolute values. */
static TvmSum truncate(TvmAnalyzer *analyzer, TvmAtomKind kind, TvmSum a, TvmSum b) {
    int sign_a = tvm_sum_prove(analyzer, a) ? 1 : tvm_sum_sign(analyzer, a);
    int sign_b = tvm_sum_sign(analyzer, b);
    if (sign_a == 0 || sign_b == 0) {
        /* Nor does the rounding matter where nothing is left over. */
        TvmSum rest = tvm_sum_apply(analyzer, TVM_ATOM_MOD, a, b);
        return tvm_sum_is_zero(rest) ? tvm_sum_apply(analyzer, kind, a, b)
                                     : tvm_sum_unknown(analyzer);
    }
    TvmSum result = tvm_sum_apply(analyzer, kind, tvm_sum_scale(analyzer, a, sign_a),
                                  tvm_sum_scale(analyzer, b, sign_b));
    return tvm_sum_scale(analyzer, result, kind == TVM_ATOM_DIV ? sign_a * sign_b : sign_a);
}

/* truncdiv(x, c) * c + truncmod(x, c) is x, whatever the sign of x. */
static TvmSum rejoin_truncated(TvmAnalyzer *analyzer, TvmSum sum) {
    for (int i = 0; i < sum.count; i++) {
        TvmTerm term = sum.terms[i];
        const TvmModNode *rest = TVM_AS(Mod, term.atom->node);
        int64_t divisor = 0;
        if (!rest || !tvm_is_index(rest->header.dtype) || !tvm_int_value(rest->b, &divisor) ||
            divisor <= 0)
            continue;
        const TvmAtom *quotient = tvm_atom_of_node(analyzer, tvm_div(rest->a, rest->b));
        if (tvm_sum_coefficient(sum, quotient) != (TvmWide)term.coefficient * divisor) continue;
        TvmSum parts =
            tvm_sum_add_scaled(analyzer, tvm_sum_of(term.atom), tvm_sum_of(quotient), divisor);
        TvmSum change = tvm_sum_subtract(analyzer, tvm_form(analyzer, rest->a).sum, parts);
        return tvm_sum_add_scaled(analyzer, sum, change, term.coefficient);
    }
    return sum;
}

static TvmSum operate(TvmAnalyzer *analyzer, TvmNodeKind kind, TvmForm a, TvmForm b) {
    /* These three commute with wrapping. */
    if (kind == TVM_NODE_Add)
        return rejoin_truncated(analyzer, tvm_sum_add(analyzer, a.sum, b.sum));
    if (kind == TVM_NODE_Sub)
        return rejoin_truncated(analyzer, tvm_sum_subtract(analyzer, a.sum, b.sum));
    if (kind == TVM_NODE_Mul) return tvm_sum_multiply(analyzer, a.sum, b.sum);
    TvmSum left = tvm_form_value(analyzer, a), right = tvm_form_value(analyzer, b);
    switch (kind) {
    case TVM_NODE_Div: return truncate(analyzer, TVM_ATOM_DIV, left, right);
    case TVM_NODE_Mod: return truncate(analyzer, TVM_ATOM_MOD, left, right);
    case TVM_NODE_FloorDiv: return tvm_sum_apply(analyzer, TVM_ATOM_DIV, left, right);
    case TVM_NODE_FloorMod: return tvm_sum_apply(analyzer, TVM_ATOM_MOD, left, right);
    case TVM_NODE_Min: return tvm_sum_apply(analyzer, TVM_ATOM_MIN, left, right);
    default: return tvm_sum_apply(analyzer, TVM_ATOM_MAX, left, right);
    }
}

static TvmRange range_of(TvmAnalyzer *analyzer, TvmForm form) {
    return tvm_sum_range(analyzer, tvm_form_value(analyzer, form));
}

/* The greatest absolute value, or INT64_MAX. */
static int64_t reach(TvmRange range) {
    return tvm_greatest(tvm_upper_end(-(TvmWide)range.min), range.max);
}

/* For a result that has no sum. */
static TvmRange loose_range(TvmAnalyzer *analyzer, TvmExpr *expr, TvmForm a, TvmForm b) {
    TvmNodeKind kind = tvm_kind(expr);
    TvmRange whole = tvm_range_of_dtype(expr->dtype);
    if (kind != TVM_NODE_Div && kind != TVM_NODE_Mod) return whole;
    TvmRange dividend = range_of(analyzer, a), divisor = range_of(analyzer, b);
    if (kind == TVM_NODE_Mod) {
        int64_t limit = reach(divisor);
        if (limit == 0 || limit == INT64_MAX) return whole;
        return tvm_range(dividend.min < 0 ? 1 - limit : 0, dividend.max > 0 ? limit - 1 : 0);
    }
    if (divisor.min < 1 || reach(dividend) == INT64_MAX) return whole;
    return tvm_range(tvm_least(dividend.min / divisor.min, 0),
                     tvm_greatest(dividend.max / divisor.min, 0));
}

static TvmForm narrow_form(TvmAnalyzer *analyzer, TvmExpr *expr, TvmSum sum) {
    if (!fits(analyzer, sum, expr->dtype)) return tvm_form_opaque(analyzer, expr);
    return (TvmForm){sum.count == 0 ? tvm_int_of(expr->dtype, sum.constant) : expr, .sum = sum};
}

TvmForm tvm_form_of_arithmetic(TvmAnalyzer *analyzer, TvmExpr *expr) {
    const TvmBinaryNode *binary = tvm_as_binary(expr);
    TvmNodeKind kind = tvm_kind(expr);
    TvmForm a = tvm_form(analyzer, binary->a), b = tvm_form(analyzer, binary->b);
    TvmForm form = {.sum = operate(analyzer, kind, a, b)};
    bool has_sum = fits(analyzer, form.sum, expr->dtype);
    if (has_sum && tvm_sum_compare(form.sum, a.sum) == 0) return a;
    if (has_sum && tvm_sum_compare(form.sum, b.sum) == 0) return b;
    if (has_sum && tvm_is_index(expr->dtype)) {
        if (kind != TVM_NODE_Min && kind != TVM_NODE_Max) return form;
        return tvm_form_rewritten(analyzer, form, tvm_form_expr(analyzer, form));
    }
    TvmExpr *first = tvm_form_expr(analyzer, a);
    expr = tvm_binary(kind, first, tvm_form_expr(analyzer, b));
    if (has_sum)
        form = narrow_form(analyzer, expr, form.sum);
    else
        form = tvm_form_within(analyzer, expr, loose_range(analyzer, expr, a, b));
    return tvm_form_rewritten(analyzer, form, expr);
}

TvmForm tvm_form_of_cast(TvmAnalyzer *analyzer, TvmExpr *expr) {
    TvmExpr *value = TVM_CAST(Cast, expr)->value;
    TvmForm operand = tvm_form(analyzer, value);
    if (!tvm_has_sum(value->dtype)) {
        TvmExpr *cast = tvm_cast(expr->dtype, operand.expr);
        if (!operand.condition) return tvm_form_opaque(analyzer, cast);
        return tvm_form_within(analyzer, cast, tvm_range(0, 1));
    }
    if (tvm_is_index(expr->dtype)) return (TvmForm){.sum = operand.sum};
    value = tvm_form_expr(analyzer, operand);
    /* An integer cast keeps the low bits, so an earlier one that kept as many adds nothing. */
    const TvmCastNode *inner = TVM_AS(Cast, value);
    if (inner && tvm_is_integer(inner->value->dtype) && value->dtype.bits >= expr->dtype.bits)
        value = inner->value;
    return narrow_form(analyzer, tvm_cast(expr->dtype, value), operand.sum);
}

TvmExpr *tvm_checked_extent(const TvmExpr *expr) {
    const TvmCallNode *call = TVM_AS(Call, expr);
    if (!call || call->intrinsic != TVM_CALL_CHECKED_INDEX) return NULL;
    return tvm_is_int(tvm_at(call->args, 2), 1) ? tvm_at(call->args, 1) : NULL;
}

static TvmForm checked_index(TvmAnalyzer *analyzer, const TvmCallNode *check) {
    const TvmArray *args = check->args;
    TvmForm index = tvm_form(analyzer, tvm_at(args, 0));
    TvmForm extent = tvm_form(analyzer, tvm_at(args, 1));
    TvmForm active = tvm_form(analyzer, tvm_at(args, 2));
    if (tvm_is_int(active.expr, 0)) return index;
    TvmSum value = tvm_form_value(analyzer, index), limit = tvm_form_value(analyzer, extent);
    size_t scope = tvm_analyzer_enter(analyzer);
    tvm_condition_assume(analyzer, active.condition, true, 0);
    bool is_safe = tvm_sum_prove(analyzer, value) &&
                   tvm_sum_prove(analyzer, tvm_sum_gap(analyzer, value, limit));
    tvm_analyzer_leave(analyzer, scope);
    if (is_safe) return index;

    TvmRange range = tvm_sum_range(analyzer, value);
    if (tvm_is_int(active.expr, 1)) {
        TvmRange last = tvm_sum_range(analyzer, tvm_sum_offset(analyzer, limit, -1));
        range =
            tvm_range_intersect((TvmRange){0, tvm_greatest(last.max, 0), last.magnitude}, range);
    }
    TvmExpr *first = tvm_form_expr(analyzer, index), *second = tvm_form_expr(analyzer, extent);
    TvmExpr *call = tvm_recheck(check, first, second, active.expr);
    return tvm_form_within(analyzer, call, range);
}

static TvmRange bitwise_range(TvmIntrinsic intrinsic, TvmRange a, TvmRange b, TvmRange whole) {
    switch (intrinsic) {
    case TVM_CALL_ABS: return a.min > whole.min ? tvm_range(0, reach(a)) : whole;
    case TVM_CALL_BITWISE_AND:
        if (a.min < 0 && b.min < 0) return whole;
        return tvm_range(0,
                         tvm_least(a.min < 0 ? INT64_MAX : a.max, b.min < 0 ? INT64_MAX : b.max));
    case TVM_CALL_BITWISE_OR:
    case TVM_CALL_BITWISE_XOR:
        if (a.min < 0 || b.min < 0) return whole;
        return tvm_range(0, (int64_t)(UINT64_MAX >> __builtin_clzll(a.max | b.max | 1)));
    case TVM_CALL_SHIFT_RIGHT:
        if (b.min != b.max || b.min < 0 || b.min > 62) return tvm_range_union(a, tvm_range(0, 0));
        return tvm_range(a.min >> b.min, a.max >> b.min);
    default: return whole;
    }
}

TvmForm tvm_form_of_call(TvmAnalyzer *analyzer, TvmExpr *expr) {
    const TvmCallNode *call = TVM_CAST(Call, expr);
    if (call->intrinsic == TVM_CALL_CHECKED_INDEX) return checked_index(analyzer, call);
    TvmVector *args = tvm_vector();
    TvmRange whole = tvm_range_of_dtype(expr->dtype), ranges[2] = {whole, whole};
    for (int64_t i = 0; i < call->args->count; i++) {
        TvmForm form = tvm_form(analyzer, tvm_at(call->args, i));
        if (i < 2) ranges[i] = range_of(analyzer, form);
        tvm_vector_push(args, tvm_form_expr(analyzer, form));
    }
    TvmRange range = bitwise_range(call->intrinsic, ranges[0], ranges[1], whole);
    expr = tvm_call(call->intrinsic, tvm_vector_to_list(args));
    return tvm_form_rewritten(analyzer, tvm_form_within(analyzer, expr, range), expr);
}
