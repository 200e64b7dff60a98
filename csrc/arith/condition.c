/* csrc/arith/condition.c: deciding, assuming and simplifying scalar conditions.
 *
 *   before:  n - i > t * 6       not (o * 16 + i >= 160)      i < 4 and i < 8
 *   after:   t * 6 + i < n       o < 10  (if 0 <= i < 16)     i < 4
 *
 * Inside, an integer comparison is `sum >= 0` or `sum == 0`, and `p or q` is
 * `not (not p and not q)`. */
#include "arith/form.h"

/* A larger condition is not taken apart, which keeps long chains linear. */
enum { MAX_CONDITION_SIZE = 32, MAX_VERDICTS_SEARCHED = 64 };

typedef struct TvmVerdict {
    const TvmCondition *condition;
    bool holds;
    const struct TvmVerdict *older;
} TvmVerdict;

static const TvmCondition *new_condition(TvmAnalyzer *analyzer, TvmCondition prototype) {
    TvmCondition *condition = tvm_analyzer_allocate(analyzer, sizeof(TvmCondition));
    *condition = prototype;
    condition->size = (prototype.a ? prototype.a->size : 1) + (prototype.b ? prototype.b->size : 0);
    return condition;
}

const TvmCondition *tvm_condition_opaque(TvmAnalyzer *analyzer, TvmExpr *expr) {
    tvm_analyzer_keep(analyzer, expr);
    return new_condition(analyzer, (TvmCondition){.kind = TVM_CONDITION_OPAQUE, .expr = expr});
}

static const TvmCondition *negated_if(TvmAnalyzer *analyzer, bool negates,
                                      const TvmCondition *condition) {
    if (!negates) return condition;
    if (condition->kind == TVM_CONDITION_NOT) return condition->a;
    return new_condition(analyzer, (TvmCondition){.kind = TVM_CONDITION_NOT, .a = condition});
}

static bool are_same(const TvmCondition *a, const TvmCondition *b) {
    if (!a || !b) return a == b;
    if (a->kind != b->kind || tvm_sum_compare(a->sum, b->sum) != 0) return false;
    if (a->kind == TVM_CONDITION_OPAQUE) return tvm_node_equal(a->expr, b->expr);
    return are_same(a->a, b->a) && are_same(a->b, b->b);
}

static unsigned traits_of(TvmAnalyzer *analyzer, const TvmCondition *condition) {
    if (!condition) return 0;
    if (condition->expr) return tvm_node_summary(analyzer, condition->expr).traits;
    return tvm_sum_summary(condition->sum).traits | traits_of(analyzer, condition->a) |
           traits_of(analyzer, condition->b);
}

/* -sum - 1, which is non-negative exactly when the sum is not. */
static TvmSum complement(TvmAnalyzer *analyzer, TvmSum sum) {
    return tvm_sum_gap(analyzer, sum, tvm_sum_constant(0));
}

/* ---- Deciding ---- */

static TvmTruth decide_sign(TvmAnalyzer *analyzer, TvmSum sum) {
    if (tvm_sum_prove(analyzer, sum)) return TVM_ALWAYS;
    return tvm_sum_prove(analyzer, complement(analyzer, sum)) ? TVM_NEVER : TVM_UNDECIDED;
}

static TvmTruth both(TvmTruth a, TvmTruth b) {
    if (a == TVM_NEVER || b == TVM_NEVER) return TVM_NEVER;
    return a == TVM_ALWAYS ? b : TVM_UNDECIDED;
}

static TvmTruth decide_zero(TvmAnalyzer *analyzer, TvmSum sum) {
    int64_t content = tvm_sum_content(sum);
    if (content > 1 && sum.constant % content != 0) return TVM_NEVER;
    TvmTruth non_negative = decide_sign(analyzer, sum);
    return both(non_negative, decide_sign(analyzer, tvm_sum_scale(analyzer, sum, -1)));
}

static bool are_related(const TvmCondition *a, const TvmCondition *b) {
    if (a->a) return are_related(a->a, b) || (a->b && are_related(a->b, b));
    return b->a ? are_related(b, a) : tvm_sums_overlap(a->sum, b->sum);
}

/* Given a `premise`, it tries proofs only for the comparisons that share an atom with it. */
static TvmTruth decide(TvmAnalyzer *analyzer, const TvmCondition *condition,
                       const TvmCondition *premise) {
    const TvmVerdict *verdict = analyzer->context.verdicts;
    for (int i = 0; verdict && i < MAX_VERDICTS_SEARCHED; i++, verdict = verdict->older)
        if (are_same(verdict->condition, condition)) return verdict->holds ? TVM_ALWAYS : TVM_NEVER;
    if (condition->kind == TVM_CONDITION_OPAQUE) {
        if (!tvm_int_value(condition->expr, NULL)) return TVM_UNDECIDED;
        return tvm_is_int(condition->expr, 0) ? TVM_NEVER : TVM_ALWAYS;
    }
    if (!condition->a) {
        if (premise && !are_related(premise, condition)) return TVM_UNDECIDED;
        bool is_equation = condition->kind == TVM_CONDITION_ZERO;
        return (is_equation ? decide_zero : decide_sign)(analyzer, condition->sum);
    }
    TvmTruth first = decide(analyzer, condition->a, premise);
    if (condition->b) return both(first, decide(analyzer, condition->b, premise));
    if (first == TVM_UNDECIDED) return first;
    return first == TVM_ALWAYS ? TVM_NEVER : TVM_ALWAYS;
}

TvmTruth tvm_condition_decide(TvmAnalyzer *analyzer, const TvmCondition *condition) {
    return decide(analyzer, condition, NULL);
}

static TvmTruth decide_given(TvmAnalyzer *analyzer, const TvmCondition *condition,
                             const TvmCondition *premise) {
    size_t scope = tvm_analyzer_enter(analyzer);
    tvm_condition_assume(analyzer, premise, true, 0);
    TvmTruth truth = decide(analyzer, condition, premise);
    tvm_analyzer_leave(analyzer, scope);
    return truth;
}

/* ---- Assuming ---- */

static void assume_zero(TvmAnalyzer *analyzer, TvmSum sum, bool holds) {
    for (int sign = 1; sign >= -1; sign -= 2) {
        TvmSum signed_sum = tvm_sum_scale(analyzer, sum, sign);
        if (holds)
            tvm_sum_assume(analyzer, signed_sum);
        else if (tvm_sum_prove(analyzer, signed_sum))
            tvm_sum_assume(analyzer, tvm_sum_offset(analyzer, signed_sum, -1));
    }
}

static void assume_not_both(TvmAnalyzer *analyzer, const TvmCondition *condition) {
    if (tvm_condition_decide(analyzer, condition->a) == TVM_ALWAYS)
        tvm_condition_assume(analyzer, condition->b, false, 0);
    else if (tvm_condition_decide(analyzer, condition->b) == TVM_ALWAYS)
        tvm_condition_assume(analyzer, condition->a, false, 0);
}

void tvm_condition_assume(TvmAnalyzer *analyzer, const TvmCondition *condition, bool holds,
                          unsigned ignored) {
    if (condition->kind == TVM_CONDITION_NOT) {
        tvm_condition_assume(analyzer, condition->a, !holds, ignored);
        return;
    }
    if (condition->kind == TVM_CONDITION_AND && holds) {
        tvm_condition_assume(analyzer, condition->a, true, ignored);
        tvm_condition_assume(analyzer, condition->b, true, ignored);
        return;
    }
    if (condition->expr && tvm_int_value(condition->expr, NULL)) return;
    if (ignored && (traits_of(analyzer, condition) & ignored)) return;
    if (condition->kind == TVM_CONDITION_NON_NEGATIVE) {
        tvm_sum_assume(analyzer, holds ? condition->sum : complement(analyzer, condition->sum));
        return;
    }
    if (condition->kind == TVM_CONDITION_ZERO) assume_zero(analyzer, condition->sum, holds);
    if (condition->kind == TVM_CONDITION_AND) assume_not_both(analyzer, condition);
    TvmVerdict *verdict = tvm_analyzer_allocate(analyzer, sizeof(TvmVerdict));
    *verdict = (TvmVerdict){condition, holds, analyzer->context.verdicts};
    tvm_analyzer_advance(analyzer, NULL);
    analyzer->context.verdicts = verdict;
}

/* ---- Simplifying ---- */

static TvmForm constant_form(TvmAnalyzer *analyzer, bool value) {
    return tvm_form_opaque(analyzer, tvm_bool(value));
}

/* Without a common factor, and with its newest term negative, so that it is written first. */
static TvmSum reduce_equation(TvmAnalyzer *analyzer, TvmSum sum) {
    if (sum.count == 0) return sum;
    if (sum.terms[sum.count - 1].coefficient > 0) sum = tvm_sum_scale(analyzer, sum, -1);
    int64_t content = tvm_gcd(tvm_sum_content(sum), sum.constant);
    return tvm_sum_split(analyzer, sum, tvm_sum_constant(content)).quotient;
}

TvmForm tvm_form_of_comparison(TvmAnalyzer *analyzer, TvmExpr *expr) {
    const TvmBinaryNode *binary = tvm_as_binary(expr);
    TvmNodeKind kind = tvm_kind(expr);
    TvmForm a = tvm_form(analyzer, binary->a), b = tvm_form(analyzer, binary->b);
    TvmSum left = tvm_form_value(analyzer, a), right = tvm_form_value(analyzer, b);
    TvmSum sum = tvm_sum_recombine(analyzer, tvm_sum_subtract(analyzer, right, left));
    if (kind == TVM_NODE_LT) sum = tvm_sum_offset(analyzer, sum, -1);
    bool is_equation = kind == TVM_NODE_EQ || kind == TVM_NODE_NE;
    sum = (is_equation ? reduce_equation : tvm_sum_reduce_inequality)(analyzer, sum);

    TvmCondition test = {is_equation ? TVM_CONDITION_ZERO : TVM_CONDITION_NON_NEGATIVE, .sum = sum};
    TvmForm form = {.condition =
                        negated_if(analyzer, kind == TVM_NODE_NE, new_condition(analyzer, test))};
    TvmTruth truth = tvm_condition_decide(analyzer, form.condition);
    if (truth != TVM_UNDECIDED) return constant_form(analyzer, truth == TVM_ALWAYS);
    if (tvm_is_index(binary->a->dtype))
        form.expr = tvm_comparison_expr(analyzer, is_equation ? kind : TVM_NODE_LE, sum);
    if (form.expr) return form;
    TvmExpr *first = tvm_form_expr(analyzer, a);
    form.expr = tvm_binary(kind, first, tvm_form_expr(analyzer, b));
    return tvm_sum_is_unknown(sum) ? tvm_form_opaque(analyzer, form.expr) : form;
}

/* Both sides are always evaluated, so one may decide the other but not change its indices. */
static TvmForm join(TvmAnalyzer *analyzer, TvmNodeKind kind, TvmForm a, TvmForm b) {
    bool is_or = kind == TVM_NODE_Or;
    if (tvm_int_value(a.expr, NULL)) return tvm_is_int(a.expr, is_or) ? a : b;
    if (tvm_int_value(b.expr, NULL)) return tvm_is_int(b.expr, is_or) ? b : a;
    if (a.condition->size + b.condition->size > MAX_CONDITION_SIZE)
        return tvm_form_opaque(analyzer, tvm_binary(kind, a.expr, b.expr));
    const TvmCondition *first = negated_if(analyzer, is_or, a.condition);
    const TvmCondition *second = negated_if(analyzer, is_or, b.condition);
    TvmTruth truth = decide_given(analyzer, second, first);
    if (truth == TVM_ALWAYS) return a;
    if (truth == TVM_UNDECIDED) truth = decide_given(analyzer, first, second);
    if (truth == TVM_ALWAYS) return b;
    const TvmCondition *conjunction =
        new_condition(analyzer, (TvmCondition){TVM_CONDITION_AND, .a = first, .b = second});
    if (truth == TVM_UNDECIDED && analyzer->context.verdicts)
        truth = tvm_condition_decide(analyzer, conjunction);
    if (truth == TVM_NEVER) return constant_form(analyzer, is_or);
    return (TvmForm){tvm_binary(kind, a.expr, b.expr),
                     .condition = negated_if(analyzer, is_or, conjunction)};
}

TvmForm tvm_form_of_logic(TvmAnalyzer *analyzer, TvmExpr *expr) {
    const TvmBinaryNode *binary = tvm_as_binary(expr);
    if (binary) {
        TvmForm a = tvm_form(analyzer, binary->a);
        return join(analyzer, tvm_kind(expr), a, tvm_form(analyzer, binary->b));
    }
    TvmForm operand = tvm_form(analyzer, TVM_CAST(Not, expr)->a);
    TvmForm form = {tvm_not(operand.expr),
                    .condition = negated_if(analyzer, true, operand.condition)};
    return tvm_form_rewritten(analyzer, form, form.expr);
}
