/* csrc/arith/rewrite.c: matching an expression against the rules, and building the result. */
#include "arith/pattern.h"

/* A rule's result is simplified again, but only so many rules deep. */
enum { MAX_RULE_DEPTH = 4, FIRST_VARIABLE = 'p', VARIABLE_COUNT = 'z' - 'p' + 1 };

/* The parts of the pattern that are still to be matched. */
typedef struct Goal {
    const TvmPattern *pattern;
    TvmExpr *expr;
    const struct Goal *next;
} Goal;

typedef struct Matcher {
    TvmAnalyzer *analyzer;
    const TvmParsedRule *rule;
    TvmExpr *bound[VARIABLE_COUNT];
} Matcher;

/* A literal takes the dtype of the operand beside it, or else `dtype`. */
static TvmExpr *build(const Matcher *matcher, const TvmPattern *pattern, DLDataType dtype) {
    if (pattern->variable) return matcher->bound[pattern->variable - FIRST_VARIABLE];
    const TvmOperator *operation = pattern->operation;
    if (!operation) return tvm_int_of(dtype, pattern->literal);
    TvmExpr *operands[3] = {0};
    bool starts_with_literal = !pattern->operands[0]->operation && !pattern->operands[0]->variable;
    for (int i = 0; i < operation->arity; i++) {
        int position = starts_with_literal ? operation->arity - 1 - i : i;
        operands[position] = build(matcher, pattern->operands[position], dtype);
        if (operation->arity == 2) dtype = operands[position]->dtype;
    }
    switch (operation->kind) {
    case TVM_NODE_Not: return tvm_not(operands[0]);
    case TVM_NODE_Select: return tvm_select(operands[0], operands[1], operands[2]);
    case TVM_NODE_Call: return tvm_call(operation->intrinsic, tvm_list(operands, operation->arity));
    default: return tvm_binary(operation->kind, operands[0], operands[1]);
    }
}

static bool condition_holds(const Matcher *matcher) {
    if (!matcher->rule->when) return true;
    TvmAnalyzer *analyzer = matcher->analyzer;
    TvmExpr *condition = build(matcher, matcher->rule->when, TVM_BOOL);
    analyzer->rule_depth += MAX_RULE_DEPTH;
    bool holds = tvm_is_int(tvm_form(analyzer, condition).expr, 1);
    analyzer->rule_depth -= MAX_RULE_DEPTH;
    return holds;
}

static bool has_operator(const TvmExpr *expr, const TvmOperator *operation) {
    if (tvm_kind(expr) != operation->kind) return false;
    return operation->kind != TVM_NODE_Call ||
           TVM_CAST(Call, expr)->intrinsic == operation->intrinsic;
}

static TvmExpr *operand_of(const TvmExpr *expr, int position) {
    if (tvm_kind(expr) == TVM_NODE_Call) return tvm_at(TVM_CAST(Call, expr)->args, position);
    if (tvm_kind(expr) == TVM_NODE_Not) return TVM_CAST(Not, expr)->a;
    const TvmBinaryNode *binary = tvm_as_binary(expr);
    if (binary) return position == 0 ? binary->a : binary->b;
    const TvmSelectNode *select = TVM_CAST(Select, expr);
    if (position == 0) return select->condition;
    return position == 1 ? select->if_true : select->if_false;
}

static bool match(Matcher *matcher, const Goal *goal);

static bool match_variable(Matcher *matcher, const Goal *goal) {
    char variable = goal->pattern->variable;
    TvmExpr *expr = goal->expr, **slot = &matcher->bound[variable - FIRST_VARIABLE];
    if (*slot) {
        bool is_same = tvm_kind(*slot) == tvm_kind(expr) && tvm_node_equal(*slot, expr);
        return is_same && match(matcher, goal->next);
    }
    if (variable >= 'x' && !(tvm_is_integer(expr->dtype) && expr->dtype.lanes == 1)) return false;
    *slot = expr;
    if (match(matcher, goal->next)) return true;
    *slot = NULL;
    return false;
}

static bool match_operands(Matcher *matcher, const Goal *goal, bool is_swapped) {
    Goal goals[3];
    const Goal *next = goal->next;
    for (int i = goal->pattern->operation->arity - 1; i >= 0; i--) {
        TvmExpr *operand = operand_of(goal->expr, is_swapped ? 1 - i : i);
        goals[i] = (Goal){goal->pattern->operands[i], operand, next};
        next = &goals[i];
    }
    return match(matcher, next);
}

static bool match(Matcher *matcher, const Goal *goal) {
    if (!goal) return condition_holds(matcher);
    const TvmPattern *pattern = goal->pattern;
    if (pattern->variable) return match_variable(matcher, goal);
    if (!pattern->operation) {
        bool is_bool = goal->expr->dtype.code == TVM_DTYPE_BOOL;
        return is_bool == pattern->is_bool && tvm_is_int(goal->expr, pattern->literal) &&
               match(matcher, goal->next);
    }
    if (!has_operator(goal->expr, pattern->operation)) return false;
    return match_operands(matcher, goal, false) ||
           (pattern->operation->commutes && match_operands(matcher, goal, true));
}

void tvm_rules_apply(TvmAnalyzer *analyzer, TvmExpr *expr, TvmForm *form) {
    if (analyzer->rule_depth >= MAX_RULE_DEPTH) return;
    const TvmParsedRule *rules = tvm_parsed_rules();
    for (int i = 0; i < tvm_rule_count; i++) {
        if (!has_operator(expr, rules[i].from->operation)) continue;
        Matcher matcher = {.analyzer = analyzer, .rule = &rules[i]};
        if (!match(&matcher, &(Goal){.pattern = rules[i].from, .expr = expr})) continue;
        TvmExpr *result = build(&matcher, rules[i].to, expr->dtype);
        analyzer->rule_depth++;
        *form = tvm_form(analyzer, result);
        analyzer->rule_depth--;
        return;
    }
}
