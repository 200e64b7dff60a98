/* csrc/arith/register.c: the analyzer's functions for Lua. Each takes a list of facts last. */
#include "ir/register.h"

#include "arith/rules.h"
#include "ir/error.h"

static TvmExpr *as_condition(TvmArgs args, TvmNode *node, const char *what) {
    if (tvm_is_expr(node) && tvm_dtype_equal(node->dtype, TVM_BOOL)) return node;
    tvm_raise("%s: %s must be a bool expression, not %s", args.function_name, what,
              tvm_node_text(node));
}

static TvmExpr *arg_integer_expr(TvmArgs args, int index) {
    TvmExpr *expr = tvm_arg_expr(args, index);
    if (tvm_is_integer(expr->dtype) && expr->dtype.lanes == 1) return expr;
    tvm_raise("%s: expected an integer expression, but %s is %s", args.function_name,
              tvm_node_text(expr), tvm_dtype_text(expr->dtype));
}

static TvmAnalyzer *arg_facts(TvmArgs args, int index) {
    TvmAnalyzer *analyzer = tvm_analyzer();
    const TvmArray *facts = tvm_arg_list(args, index);
    for (int64_t i = 0; i < facts->count; i++)
        tvm_assume(analyzer, as_condition(args, tvm_at(facts, i), "a fact"));
    return analyzer;
}

static TvmValue array_of(const TvmValue *items, int64_t count) {
    return tvm_value_object(tvm_array_of(items, count));
}

static TvmValue pair_of(TvmValue first, TvmValue second) {
    return array_of((TvmValue[]){first, second}, 2);
}

static TvmValue expr_or_false(const TvmExpr *expr) {
    return expr ? tvm_value_object(expr) : tvm_value_bool(false);
}

TVM_REGISTER(simplify, "arith.simplify") {
    return tvm_value_object(tvm_simplify(arg_facts(args, 1), tvm_arg_expr(args, 0)));
}

TVM_REGISTER(prove, "arith.prove") {
    TvmExpr *condition = as_condition(args, tvm_arg_expr(args, 0), "the condition");
    return tvm_value_bool(tvm_prove(arg_facts(args, 1), condition));
}

TVM_REGISTER(bounds, "arith.bounds") {
    TvmBounds bounds = tvm_bounds(arg_facts(args, 1), arg_integer_expr(args, 0));
    return pair_of(tvm_value_int(bounds.min), tvm_value_int(bounds.max));
}

TVM_REGISTER(modular_set, "arith.modular_set") {
    TvmAnalyzer *analyzer = arg_facts(args, 1);
    TvmModularSet set = tvm_modular_set(analyzer, arg_integer_expr(args, 0), tvm_arg_list(args, 1));
    return pair_of(tvm_value_int(set.coefficient), tvm_value_int(set.base));
}

/* False stands for no end. */
static TvmExpr *end_from(TvmArgs args, TvmValue value) {
    TvmExpr *end = tvm_value_to_index(value);
    if (end || (value.type == TVM_TYPE_BOOL && !value.as_int)) return end;
    tvm_raise("%s: an end must be an integer, not %s", args.function_name,
              tvm_value_describe(value));
}

/* (index, variables, their minima, their maxima, facts) */
TVM_REGISTER(interval, "arith.interval") {
    const TvmArray *keys = tvm_arg_list_of(args, 1, TVM_NODE_Var);
    const TvmArray *minima = tvm_arg_object(args, 2, TVM_TYPE_ARRAY);
    const TvmArray *maxima = tvm_arg_object(args, 3, TVM_TYPE_ARRAY);
    if (minima->count != keys->count || maxima->count != keys->count)
        tvm_raise("%s: each variable needs a minimum and a maximum", args.function_name);
    TvmTable *domains = tvm_table();
    TvmInterval *intervals = TVM_ALLOCATE(TvmInterval, keys->count);
    for (int64_t i = 0; i < keys->count; i++) {
        intervals[i] =
            (TvmInterval){end_from(args, minima->items[i]), end_from(args, maxima->items[i])};
        tvm_table_set(domains, tvm_at(keys, i), &intervals[i]);
    }
    TvmInterval interval = tvm_interval(arg_facts(args, 4), arg_integer_expr(args, 0), domains);
    return pair_of(expr_or_false(interval.min), expr_or_false(interval.max));
}

TVM_REGISTER(split_linear, "arith.split_linear") {
    TvmExpr *index = arg_integer_expr(args, 0), *var = tvm_arg_node(args, 1, TVM_NODE_Var);
    TvmExpr *base, *stride;
    if (!tvm_split_linear(arg_facts(args, 2), index, var, &base, &stride)) return tvm_value_none();
    return pair_of(tvm_value_object(base), tvm_value_object(stride));
}

/* A list of { from, to, when }. */
TVM_REGISTER(rules, "arith.rules") {
    TvmValue *rows = TVM_ALLOCATE(TvmValue, tvm_rule_count);
    for (int i = 0; i < tvm_rule_count; i++) {
        const TvmRule *rule = &tvm_rules[i];
        TvmValue texts[] = {tvm_value_object(tvm_string(rule->from)),
                            tvm_value_object(tvm_string(rule->to)),
                            tvm_value_object(tvm_string(rule->when ? rule->when : "true"))};
        rows[i] = array_of(texts, 3);
    }
    return array_of(rows, tvm_rule_count);
}
