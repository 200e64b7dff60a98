/* csrc/tir/loop_partition.c: cuts a loop into borders and a middle where its likely conditions
 * hold.
 *
 *   before:  for i in [0, 9) { B[i] = select(likely(1 <= i and i < 8), A[i - 1], 0) }
 *   after:   B[0] = 0;  for i in [1, 8) { B[i] = A[i - 1] };  B[8] = 0
 *
 * The pieces are copies, which is right for any cut; it is the simplifier that clears the middle.
 * Inner loops are cut only in the middle, so the code grows with the depth, and no faster. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/bindings.h"
#include "tir/descent.h"
#include "tir/gpu/passes.h"
#include "tir/passes.h"

static TvmExpr *likely_operand(const TvmNode *node) {
    const TvmCallNode *call = TVM_AS(Call, node);
    return call && call->intrinsic == TVM_CALL_LIKELY ? tvm_at(call->args, 0) : NULL;
}

static TvmNode *unmark(TvmNode *node, void *data) {
    (void)data;
    return likely_operand(node) ? likely_operand(node) : node;
}

/* The lanes of a vector share their inner loops, so those cannot be cut where the lanes differ. */
static TvmNode *unmark_by_lane(TvmNode *node, void *lane) {
    return likely_operand(node) && tvm_mentions(node, lane) ? likely_operand(node) : node;
}

typedef struct Survey {
    TvmVector *conditions; /* the conjuncts of each likely condition */
    TvmTable *domains;     /* of the inner loops' variables */
    TvmVector *bound;      /* every variable that is bound inside */
} Survey;

static void survey_node(TvmNode *node, void *data) {
    Survey *survey = data;
    const TvmForNode *loop = TVM_AS(For, node);
    if (TVM_IS(Var, tvm_binder(node))) tvm_vector_push(survey->bound, tvm_binder(node));
    if (loop) tvm_add_domain(survey->domains, loop->var, loop->min, loop->extent);
    if (!likely_operand(node)) return;
    const TvmVector *conjuncts = tvm_conjuncts(likely_operand(node));
    for (int64_t i = 0; i < conjuncts->count; i++)
        tvm_vector_push(survey->conditions, tvm_unmasked(conjuncts->items[i]));
}

static Survey survey_of(const TvmNode *root) {
    Survey survey = {tvm_vector(), tvm_table(), tvm_vector()};
    tvm_walk(root, survey_node, &survey);
    return survey;
}

/* The trips in which the condition holds throughout the inner loops, unless that is all or none. */
static bool find_trips(TvmAnalyzer *analyzer, const Survey *survey, TvmExpr *condition,
                       TvmExpr *var, TvmLoopSpan *trips) {
    TvmExpr *excess = tvm_is_pure(condition) ? tvm_excess(condition) : NULL;
    if (excess) excess = tvm_interval(analyzer, excess, survey->domains).max;
    if (!excess || !tvm_is_pure(excess) || tvm_mentions_any(excess, survey->bound)) return false;
    TvmExpr *holds = tvm_le(excess, tvm_int(0));
    return !tvm_prove(analyzer, holds) && !tvm_prove(analyzer, tvm_not(holds)) &&
           tvm_solve_for(analyzer, holds, var, trips);
}

static TvmLoopSpan find_middle(TvmAnalyzer *analyzer, const TvmForNode *loop) {
    TvmLoopSpan middle = {NULL, NULL};
    bool may_be_cut = loop->kind == TVM_LOOP_SERIAL || loop->kind == TVM_LOOP_PARALLEL;
    /* Threads that cut a loop at different trips would wait at different barriers. */
    may_be_cut = may_be_cut && !tvm_threads_meet(loop->body);
    if (!may_be_cut || !tvm_is_pure(loop->min) || !tvm_is_pure(loop->extent)) return middle;
    Survey survey = survey_of(loop->body);
    size_t scope = tvm_analyzer_enter(analyzer);
    tvm_assume_loop(analyzer, loop->var, loop->min, loop->extent);
    for (int64_t i = 0; i < survey.conditions->count; i++) {
        TvmLoopSpan trips;
        if (find_trips(analyzer, &survey, survey.conditions->items[i], loop->var, &trips))
            middle = tvm_span_intersect(middle, trips);
    }
    tvm_analyzer_leave(analyzer, scope);
    return middle;
}

static TvmStmt *piece(const TvmForNode *loop, TvmExpr *first, TvmExpr *stop, TvmStmt *body) {
    TvmExpr *extent = tvm_sub(stop, first);
    if (loop->kind == TVM_LOOP_PARALLEL) extent = tvm_max(extent, tvm_int(0));
    return tvm_for(loop->var, first, extent, loop->kind, body);
}

static TvmNode *partition(TvmDescent *descent, TvmNode *node) {
    if (!tvm_is_stmt(node)) return node;
    const TvmForNode *loop = TVM_AS(For, node);
    if (loop && loop->kind == TVM_LOOP_VECTORIZED)
        return tvm_descend_children(descent, tvm_rewrite(node, unmark_by_lane, loop->var));
    TvmLoopSpan cuts = loop ? find_middle(descent->analyzer, loop) : (TvmLoopSpan){NULL, NULL};
    if (!loop || (!cuts.first && !cuts.stop)) return tvm_descend_children(descent, node);

    TvmExpr *end = tvm_add(loop->min, loop->extent);
    TvmLoopSpan middle = tvm_span_intersect((TvmLoopSpan){loop->min, end}, cuts);
    TvmStmt *border = tvm_rewrite(loop->body, unmark, NULL);
    return tvm_seq(TVM_LIST(
        cuts.first ? piece(loop, loop->min, tvm_min(middle.first, end), border) : tvm_nothing(),
        tvm_descend_children(descent, piece(loop, middle.first, middle.stop, loop->body)),
        cuts.stop ? piece(loop, tvm_max(middle.first, middle.stop), end, border) : tvm_nothing()));
}

/* Cuts loops into borders and a middle where their `likely` conditions hold. No `likely` is left.
 */
static TvmNode *loop_partition(TvmNode *func) {
    if (survey_of(func).conditions->count == 0) return func;
    func = tvm_descend_func(tvm_inline_indices(tvm_tir_order_calls(func)), partition);
    return tvm_tir_simplify(tvm_rewrite(func, unmark, NULL));
}

TVM_REGISTER_PASS(loop_partition, loop_partition)
