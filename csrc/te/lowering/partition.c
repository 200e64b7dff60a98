/* csrc/te/lowering/partition.c: give the interior of a padded computation its own code.
 *
 *   before:  for k in range(3): ... select(1 <= x + k and x + k <= n, A(x + k - 1), 0) ...
 *   after:   specialize(1 <= x and x + 2 <= n): the same
 *
 * The simplifier then removes the Select from the first copy. The same goes for the min and max of
 * an index that is clamped to the edge, and the remainder of one that wraps around. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "te/lowering/nest.h"

/* What makes the condition's comparisons of indices hold throughout the domains. */
static TvmExpr *holds_throughout(TvmAnalyzer *analyzer, TvmExpr *condition,
                                 const TvmTable *domains) {
    const TvmCallNode *call = TVM_AS(Call, condition);
    if (call && call->intrinsic == TVM_CALL_LIKELY) condition = tvm_at(call->args, 0);
    const TvmBinaryNode *parts = tvm_as_binary(condition);
    if (TVM_IS(And, condition)) {
        return tvm_and(holds_throughout(analyzer, parts->a, domains),
                       holds_throughout(analyzer, parts->b, domains));
    }
    bool is_order = TVM_IS(LT, condition) || TVM_IS(LE, condition);
    if (!is_order || !tvm_dtype_equal(parts->a->dtype, TVM_INDEX) ||
        tvm_te_tensors_read(condition)->count > 0) {
        return tvm_bool(true);
    }
    TvmExpr *most = tvm_interval(analyzer, tvm_sub(parts->a, parts->b), domains).max;
    /* A comparison that fails somewhere in every iteration must not spoil the others. */
    if (!most || tvm_int_value(most, NULL)) return tvm_bool(true);
    return tvm_binary(tvm_kind(condition), most, tvm_int(0));
}

/* Adds the condition under which a min or max of an index and an edge gives the index. */
static void note_clamp(TvmNode *node, void *conditions) {
    bool is_min = TVM_IS(Min, node);
    if (!is_min && !TVM_IS(Max, node)) return;
    const TvmBinaryNode *clamp = tvm_as_binary(node);
    if (tvm_te_is_of_sizes(clamp->a) == tvm_te_is_of_sizes(clamp->b)) return;
    bool a_is_less = is_min == tvm_te_is_of_sizes(clamp->b);
    tvm_vector_push(conditions,
                    a_is_less ? tvm_le(clamp->a, clamp->b) : tvm_le(clamp->b, clamp->a));
}

static void note_condition(TvmNode *node, void *conditions) {
    if (TVM_IS(Select, node)) tvm_vector_push(conditions, TVM_CAST(Select, node)->condition);
    const TvmReadNode *read = TVM_AS(Read, node);
    for (int64_t i = 0; read && i < read->indices->count; i++)
        tvm_walk(tvm_at(read->indices, i), note_clamp, conditions);
}

/* An index wraps around if it is taken modulo the extent of one of the stage's own axes. */
static void note_wraps(const TvmNest *nest, const TvmStmt *body, TvmVector *conditions) {
    const TvmArray *axes = nest->storage->stage->axis;
    const TvmVector *reads = tvm_collect(body, TVM_NODE_Read);
    for (int64_t i = 0; i < reads->count; i++) {
        const TvmArray *indices = TVM_CAST(Read, reads->items[i])->indices;
        for (int64_t j = 0; j < indices->count && j < axes->count; j++) {
            const TvmFloorModNode *wrap = TVM_AS(FloorMod, tvm_at(indices, j));
            if (!wrap || !tvm_node_equal(wrap->b, TVM_CAST(Var, tvm_at(axes, j))->extent)) continue;
            /* An axis of a fused loop is such a remainder too, and has no interior. */
            if (tvm_node_equal(tvm_at(indices, j), tvm_table_get(nest->positions, tvm_at(axes, j))))
                continue;
            tvm_vector_push(conditions,
                            tvm_and(tvm_le(tvm_int(0), wrap->a), tvm_lt(wrap->a, wrap->b)));
        }
    }
}

TvmStmt *tvm_partition_selects(const TvmNest *nest, int64_t level, TvmStmt *body) {
    TvmAnalyzer *analyzer = nest->analyzer;
    size_t facts = tvm_analyzer_enter(analyzer);
    tvm_nest_assume_loops(nest, level);
    TvmTable *domains = tvm_domains_within(body);
    TvmVector *conditions = tvm_vector();
    tvm_walk(body, note_condition, conditions);
    note_wraps(nest, body, conditions);
    TvmExpr *interior = tvm_bool(true);
    for (int64_t i = 0; i < conditions->count; i++)
        interior = tvm_and(interior, holds_throughout(analyzer, conditions->items[i], domains));
    tvm_analyzer_leave(analyzer, facts);
    if (tvm_is_int(interior, true)) return body;
    return TVM_NEW(Specialize, .conditions = TVM_LIST(interior), .body = body);
}
