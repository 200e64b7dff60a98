/* csrc/te/check_reads.c: keep every read of a formula in range, whatever its schedule.
 *
 *   A(i) for i < n        proved: unchanged
 *   A(i + 1) for i < m    linear: unchanged, and `m < n` is required on entry
 *   A(B(i))               otherwise: A(checked_index(B(i), n))
 */
#include "arith/analyzer.h"
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "te/schedule.h"
#include "te/sharing.h"

/* The arm of a Select knows more than what surrounds it, so its results are its own. */
typedef struct Scope {
    const struct Scope *outer;
    TvmTable *done;
} Scope;

typedef struct Checker {
    const char *name;
    TvmAnalyzer *analyzer;
    TvmVector *axes; /* those that the current expression is evaluated for */
    TvmVector *requirements;
    const Scope *scope;
    TvmTable *met;     /* the heavy nodes that some arm has checked */
    const Scope *bare; /* an arm that assumes nothing, whose results suit every other */
} Checker;

static TvmNode *check(TvmNode *node, void *data);

/* The index's extremes, if it really reaches them: it is linear, and always evaluated. */
static bool exact_interval(Checker *checker, TvmExpr *index, TvmInterval *interval) {
    if (checker->scope->outer || tvm_te_tensors_read(index)->count > 0) return false;
    TvmTable *domains = tvm_table();
    TvmExpr *least = index, *greatest = index;
    for (int64_t i = 0; i < checker->axes->count; i++) {
        TvmExpr *var = checker->axes->items[i];
        const TvmVarNode *axis = TVM_CAST(Var, var);
        TvmExpr *base = NULL, *stride = NULL;
        int64_t step = 0;
        if (!tvm_split_linear(checker->analyzer, index, var, &base, &stride) ||
            !tvm_int_value(stride, &step)) {
            return false;
        }
        const TvmInterval *domain = tvm_add_domain(domains, var, axis->min, axis->extent);
        least = tvm_substitute_one(least, var, step < 0 ? domain->max : domain->min);
        greatest = tvm_substitute_one(greatest, var, step < 0 ? domain->min : domain->max);
    }
    *interval = tvm_interval(checker->analyzer, index, domains);
    /* Where the arithmetic might overflow, an interval has looser ends than the index reaches. */
    return interval->min && interval->max &&
           tvm_prove(checker->analyzer, tvm_eq(interval->min, least)) &&
           tvm_prove(checker->analyzer, tvm_eq(interval->max, greatest));
}

static void require_inside(Checker *checker, const TvmReadNode *read, int64_t position,
                           TvmInterval interval) {
    TvmExpr *extent = tvm_at(TVM_CAST(TeTensor, read->tensor)->shape, position);
    TvmExpr *condition = tvm_and(tvm_le(tvm_int(0), interval.min), tvm_lt(interval.max, extent));
    const char *message = tvm_format(
        "compute '%s' reads outside '%s': its index %s runs from %s to %s, but axis %d has %s "
        "elements",
        checker->name, tvm_te_name(read->tensor), tvm_node_text(tvm_at(read->indices, position)),
        tvm_node_text(interval.min), tvm_node_text(interval.max), (int)position,
        tvm_node_text(extent));
    TvmExpr *is_empty = tvm_bool(false);
    for (int64_t i = 0; i < checker->axes->count; i++) {
        const TvmVarNode *axis = checker->axes->items[i];
        is_empty = tvm_or(is_empty, tvm_le(axis->extent, tvm_int(0)));
    }
    if (tvm_prove(tvm_analyzer(), is_empty)) return;
    if (tvm_prove(checker->analyzer, tvm_not(condition))) tvm_raise("%s", message);
    condition = tvm_simplify(tvm_analyzer(), tvm_or(condition, is_empty));
    tvm_vector_push(checker->requirements,
                    TVM_NEW(Requirement, .condition = condition, .message = tvm_string(message)));
}

static TvmExpr *check_index(Checker *checker, const TvmReadNode *read, int64_t position) {
    TvmExpr *index = tvm_at(read->indices, position);
    TvmExpr *extent = tvm_at(TVM_CAST(TeTensor, read->tensor)->shape, position);
    TvmExpr *inside = tvm_and(tvm_le(tvm_int(0), index), tvm_lt(index, extent));
    if (tvm_prove(checker->analyzer, inside)) return index;
    TvmInterval interval;
    if (!exact_interval(checker, index, &interval)) {
        const char *part = tvm_format("axis %d of '%s'", (int)position, tvm_te_name(read->tensor));
        return tvm_checked_index(index, extent, tvm_bool(true), part);
    }
    require_inside(checker, read, position, interval);
    return index;
}

static TvmNode *check_read(Checker *checker, const TvmReadNode *read) {
    TvmVector *indices = tvm_vector();
    for (int64_t i = 0; i < read->indices->count; i++) {
        tvm_vector_push(indices, check_index(checker, read, i));
    }
    return tvm_te_read(read->tensor, tvm_vector_to_list(indices));
}

static TvmExpr *check_arm(Checker checker, TvmExpr *condition, TvmExpr *arm) {
    size_t facts = tvm_analyzer_enter(checker.analyzer);
    tvm_assume(checker.analyzer, condition);
    checker.scope = &(Scope){checker.scope, tvm_table()};
    TvmExpr *checked = check(arm, &checker);
    tvm_analyzer_leave(checker.analyzer, facts);
    return checked;
}

/* Checking a large value anew for each arm that shares it would take exponential time. */
static TvmNode *check_bare(Checker checker, TvmNode *node) {
    checker.analyzer = tvm_analyzer();
    checker.scope = checker.bare;
    return check(node, &checker);
}

static TvmNode *check_select(Checker *checker, const TvmSelectNode *select) {
    TvmExpr *condition = check(select->condition, checker);
    return tvm_select(condition, check_arm(*checker, condition, select->if_true),
                      check_arm(*checker, tvm_not(condition), select->if_false));
}

/* Lowering runs the reduction for every element, even when it stands in the arm of a Select,
 * so it is checked first, with no condition assumed. */
static void check_reduce(Checker checker, const TvmReduceNode *reduce) {
    TvmTable *results = checker.scope->done;
    checker.axes =
        tvm_vector_from_list(tvm_list_splice(reduce->axis, 0, 0, tvm_vector_to_list(checker.axes)));
    checker.scope = &(Scope){NULL, tvm_table()};
    TvmReduceNode checked = *reduce;
    checked.source = check(reduce->source, &checker);
    tvm_table_set(results, reduce, tvm_node_make(TVM_NODE_Reduce, &checked));
}

static TvmNode *check(TvmNode *node, void *data) {
    Checker *checker = data;
    for (const Scope *scope = checker->scope; scope; scope = scope->outer) {
        TvmNode *known = tvm_table_get(scope->done, node);
        if (known) return known;
    }
    tvm_check_depth();
    if (checker->scope->outer && checker->scope != checker->bare && node->weight >= TVM_HEAVY) {
        if (tvm_table_get(checker->met, node)) return check_bare(*checker, node);
        tvm_table_set(checker->met, node, node);
    }
    TvmNode *result = TVM_IS(Select, node) ? check_select(checker, TVM_CAST(Select, node))
                                           : tvm_mutate_children(node, check, checker);
    if (TVM_IS(Read, node)) result = check_read(checker, TVM_CAST(Read, result));
    tvm_table_set(checker->scope->done, node, result);
    return result;
}

static TvmExpr *check_body(Checker *checker, TvmExpr *body) {
    const TvmReduceNode *reduce = tvm_te_find_reduce(body);
    if (reduce) check_reduce(*checker, reduce);
    /* A value that was shared has a copy from each arm that checked it. */
    return tvm_te_merge_equal(check(body, checker));
}

TvmExpr *tvm_te_check_reads(const TvmNode *tensor, TvmExpr *first_step, TvmVector *requirements) {
    const TvmComputeOpNode *op = TVM_AS(ComputeOp, TVM_CAST(TeTensor, tensor)->op);
    if (!op) return NULL;
    Scope whole = {NULL, tvm_table()};
    Checker checker = {.name = tvm_te_name(tensor),
                       .analyzer = tvm_analyzer(),
                       .axes = tvm_vector_from_list(op->axis),
                       .requirements = requirements,
                       .scope = &whole,
                       .met = tvm_table(),
                       .bare = &(Scope){&whole, tvm_table()}};
    if (!first_step) return check_body(&checker, op->body);
    TvmExpr *time = tvm_at(op->axis, 0);
    TvmExpr *steps = tvm_sub(TVM_CAST(Var, time)->extent, first_step);
    TvmExpr *step = tvm_te_axis(tvm_te_axis_name(time), TVM_ROLE_SPATIAL, first_step, steps);
    checker.axes->items[0] = step;
    return tvm_substitute_one(check_body(&checker, tvm_substitute_one(op->body, time, step)), step,
                              time);
}
