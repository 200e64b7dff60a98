/* csrc/te/lowering/nest.c: turn a stage's splits and fuses into loops, indices and guards.
 *
 *   before:  B(i) = A(i) for i < n, split by 4
 *   after:   for i_outer in range((n + 3) // 4) do
 *              for i_inner in range(4) do
 *                if i_outer * 4 + i_inner < n then B[i_outer * 4 + i_inner] = A(...) end
 *
 * Extents flow from the tensor's axes down to the loops, and values back up. Inner extents stay
 * constant whatever the tail, which is what lets a tile live in registers. */
#include "te/lowering/nest.h"

#include "ir/expr.h"
#include "ir/visit.h"
#include "te/threads.h"

/* A peeled tile this small gets a copy for each remainder when its extent is only known at run
 * time. That suits an open batch, where the last tile is often the only one. */
enum { MAX_FACTOR_WITH_EXACT_TAILS = 4 };

typedef struct Builder {
    TvmNest *nest;
    const TvmStageNode *stage;
    TvmTable *extents, *values; /* by axis */
    bool uses_masks;
} Builder;

static void set_extent(Builder *builder, const TvmExpr *axis, TvmExpr *extent) {
    tvm_table_set(builder->extents, axis, tvm_simplify(tvm_analyzer(), extent));
}

static void pass_extents_down(Builder *builder, const TvmNode *relation) {
    const TvmFuseNode *fuse = TVM_AS(Fuse, relation);
    if (fuse) {
        set_extent(builder, fuse->fused,
                   tvm_mul(tvm_table_get(builder->extents, fuse->outer),
                           tvm_table_get(builder->extents, fuse->inner)));
        return;
    }
    const TvmSplitNode *split = TVM_CAST(Split, relation);
    TvmExpr *whole = tvm_table_get(builder->extents, split->parent);
    TvmExpr *factor = tvm_int(split->factor);
    TvmExpr *rest = tvm_floordiv(tvm_add(whole, tvm_int(split->factor - 1)), factor);
    set_extent(builder, split->outer, split->by_parts ? factor : rest);
    set_extent(builder, split->inner, split->by_parts ? rest : factor);
    builder->uses_masks |= split->tail == TVM_TAIL_MASK;
}

static void make_loop(Builder *builder, int64_t level) {
    const TvmLoopNode *plan = tvm_stage_loop(builder->stage, level);
    const char *name = tvm_te_axis_name(plan->axis);
    TvmExpr *extent = tvm_table_get(builder->extents, plan->axis);
    tvm_stage_check_extent(builder->stage, plan, extent);
    TvmExpr *var = tvm_var(name, TVM_INDEX);
    builder->nest->loops[level] =
        (TvmNestLoop){plan, var, extent, tvm_te_is_reduce_axis(plan->axis), NULL};
    tvm_table_set(builder->values, plan->axis, var);
}

static int64_t level_of(const TvmNest *nest, const TvmExpr *expr) {
    int64_t level = nest->loop_count - 1;
    while (level >= 0 && !tvm_mentions(expr, nest->loops[level].var)) {
        level--;
    }
    for (int64_t i = 0; i < nest->items->count; i++) {
        const TvmNestItem *item = nest->items->items[i];
        if (item->var && item->level > level && tvm_mentions(expr, item->var)) level = item->level;
    }
    return level;
}

static TvmNestItem *add_item(Builder *builder, const TvmExpr *axis, const TvmExpr *depends_on) {
    TvmNestItem *item = TVM_ALLOCATE(TvmNestItem, 1);
    item->level = level_of(builder->nest, depends_on);
    item->is_reduce = tvm_te_is_reduce_axis(axis);
    tvm_vector_push(builder->nest->items, item);
    return item;
}

static void add_guard(Builder *builder, const TvmExpr *axis, TvmExpr *condition) {
    TvmNestItem *item = add_item(builder, axis, condition);
    bool is_on_lanes =
        item->level >= 0 && builder->nest->loops[item->level].plan->kind == TVM_LOOP_VECTORIZED;
    item->guard = is_on_lanes && builder->uses_masks
                      ? tvm_call(TVM_CALL_MASKED, TVM_LIST(condition))
                      : condition;
}

/* Asks for separate code for full tiles. The tile's number gets a name, so that the simplifier
 * can tell that only one tile is left over, and how long that one is. */
static TvmExpr *peel(Builder *builder, const TvmSplitNode *split, TvmExpr *tile) {
    TvmExpr *whole = tvm_table_get(builder->extents, split->parent);
    TvmExpr *size = tvm_table_get(builder->extents, split->inner);
    if (!TVM_IS(Var, tile)) {
        TvmNestItem *let = add_item(builder, split->parent, tile);
        let->value = tile;
        let->var = tile = tvm_var(tvm_te_axis_name(split->outer), TVM_INDEX);
    }
    TvmExpr *start = tvm_mul(tile, size);
    TvmVector *cases = tvm_vector();
    tvm_vector_push(cases, tvm_le(tvm_add(start, size), whole));
    bool has_exact_tails = !split->by_parts && split->factor <= MAX_FACTOR_WITH_EXACT_TAILS &&
                           !tvm_int_value(whole, NULL);
    for (int64_t left = split->factor - 1; has_exact_tails && left > 1; left--) {
        tvm_vector_push(cases, tvm_le(tvm_add(start, tvm_int(left)), whole));
    }
    add_item(builder, split->parent, tile)->cases = tvm_vector_to_list(cases);
    return tile;
}

static void pass_split_up(Builder *builder, const TvmSplitNode *split) {
    TvmExpr *whole = tvm_table_get(builder->extents, split->parent);
    TvmExpr *size = tvm_table_get(builder->extents, split->inner);
    TvmExpr *covered = tvm_mul(tvm_table_get(builder->extents, split->outer), size);
    bool needs_guard = !tvm_prove(builder->nest->analyzer, tvm_le(covered, whole));
    TvmExpr *tile = tvm_table_get(builder->values, split->outer);
    if (needs_guard && split->tail == TVM_TAIL_PEEL) tile = peel(builder, split, tile);
    TvmExpr *start = tvm_mul(tile, size);
    if (needs_guard && split->tail == TVM_TAIL_SHIFT) {
        start = tvm_min(start, tvm_max(tvm_sub(whole, size), tvm_int(0)));
        builder->nest->has_shift = true;
        needs_guard = !tvm_prove(builder->nest->analyzer, tvm_le(size, whole));
        if (needs_guard) {
            add_item(builder, split->parent, tile)->cases = TVM_LIST(tvm_le(size, whole));
        }
    }
    TvmExpr *value = tvm_add(start, tvm_table_get(builder->values, split->inner));
    tvm_table_set(builder->values, split->parent, value);
    if (needs_guard) add_guard(builder, split->parent, tvm_lt(value, whole));
}

static void pass_values_up(Builder *builder, const TvmNode *relation) {
    const TvmFuseNode *fuse = TVM_AS(Fuse, relation);
    if (!fuse) {
        pass_split_up(builder, TVM_CAST(Split, relation));
        return;
    }
    TvmExpr *fused = tvm_table_get(builder->values, fuse->fused);
    TvmExpr *inner_extent = tvm_table_get(builder->extents, fuse->inner);
    tvm_table_set(builder->values, fuse->outer, tvm_floordiv(fused, inner_extent));
    tvm_table_set(builder->values, fuse->inner, tvm_floormod(fused, inner_extent));
}

/* A span may stick out of the tensor, or be longer than what is needed this time round. */
static void guard_span(Builder *builder, const TvmExpr *axis, const TvmSpan *span,
                       TvmExpr *position) {
    TvmExpr *last = tvm_sub(tvm_add(span->start, span->extent), tvm_int(1));
    TvmExpr *lows[] = {tvm_int(0), span->needed.min};
    TvmExpr *highs[] = {tvm_sub(TVM_CAST(Var, axis)->extent, tvm_int(1)), span->needed.max};
    for (int i = 0; i < 2; i++) {
        if (lows[i] && !tvm_prove(builder->nest->analyzer, tvm_le(lows[i], span->start))) {
            add_guard(builder, axis, tvm_le(lows[i], position));
        }
        if (highs[i] && !tvm_prove(builder->nest->analyzer, tvm_le(last, highs[i]))) {
            add_guard(builder, axis, tvm_le(position, highs[i]));
        }
    }
}

static void place_value(Builder *builder) {
    const TvmStageNode *stage = builder->stage;
    TvmNest *nest = builder->nest;
    nest->positions = builder->values;
    TvmVector *positions = tvm_vector();
    for (int64_t i = 0; i < stage->axis->count; i++) {
        TvmExpr *axis = tvm_at(stage->axis, i);
        TvmExpr *position = tvm_add(nest->spans[i].start, tvm_table_get(builder->values, axis));
        guard_span(builder, axis, &nest->spans[i], position);
        tvm_table_set(nest->positions, axis, position);
        tvm_vector_push(positions, position);
    }
    for (int64_t i = 0; i < stage->reduce_axis->count; i++) {
        TvmExpr *axis = tvm_at(stage->reduce_axis, i);
        tvm_table_set(nest->positions, axis,
                      tvm_add(TVM_CAST(Var, axis)->min, tvm_table_get(builder->values, axis)));
    }
    nest->place = tvm_storage_indices(nest->storage, tvm_vector_to_list(positions));
    nest->value = tvm_substitute(stage->body, nest->positions);
}

/* A formula `c and a or b` becomes just `a`, computed only where `c` holds. */
static void skip_else(Builder *builder) {
    const TvmSelectNode *choice = TVM_AS(Select, builder->nest->value);
    if (!choice || tvm_te_find_reduce(choice->condition)) return;
    TvmNestItem *item = TVM_ALLOCATE(TvmNestItem, 1);
    item->level = level_of(builder->nest, choice->condition);
    item->guard = choice->condition;
    tvm_vector_push(builder->nest->items, item);
    builder->nest->value = choice->if_true;
}

TvmNest *tvm_nest_new(const TvmStorage *storage, const TvmSpan *spans, TvmAnalyzer *analyzer) {
    const TvmStageNode *stage = storage->stage;
    TvmNest *nest = TVM_ALLOCATE(TvmNest, 1);
    *nest = (TvmNest){.storage = storage,
                      .analyzer = analyzer,
                      .spans = spans,
                      .loops = TVM_ALLOCATE(TvmNestLoop, stage->loops->count),
                      .loop_count = stage->loops->count,
                      .items = tvm_vector()};
    Builder builder = {nest, stage, tvm_table(), tvm_table(), false};
    for (int64_t i = 0; i < stage->axis->count; i++) {
        set_extent(&builder, tvm_at(stage->axis, i), spans[i].extent);
    }
    for (int64_t i = 0; i < stage->reduce_axis->count; i++) {
        const TvmExpr *axis = tvm_at(stage->reduce_axis, i);
        set_extent(&builder, axis, TVM_CAST(Var, axis)->extent);
    }
    for (int64_t i = 0; i < stage->relations->count; i++) {
        pass_extents_down(&builder, tvm_at(stage->relations, i));
    }
    for (int64_t level = 0; level < nest->loop_count; level++) {
        make_loop(&builder, level);
    }
    for (int64_t i = stage->relations->count - 1; i >= 0; i--) {
        pass_values_up(&builder, tvm_at(stage->relations, i));
    }
    place_value(&builder);
    if (stage->skips_else) skip_else(&builder);
    return nest;
}

TvmNode *tvm_nest_expand(const TvmNest *nest, int64_t level, TvmNode *node) {
    for (int64_t i = nest->items->count - 1; i >= 0; i--) {
        const TvmNestItem *item = nest->items->items[i];
        if (item->var && item->level >= level)
            node = tvm_substitute_one(node, item->var, item->value);
    }
    return node;
}

static bool belongs_to(const TvmNestItem *item, TvmNestPart part) {
    return part & (item->is_reduce ? TVM_NEST_REDUCE : TVM_NEST_SPATIAL);
}

TvmStmt *tvm_nest_guard(const TvmNest *nest, TvmNestPart part, TvmStmt *body) {
    for (int64_t i = nest->items->count - 1; nest->defers_guards && i >= 0; i--) {
        const TvmNestItem *item = nest->items->items[i];
        if (item->guard && belongs_to(item, part)) body = tvm_if(item->guard, body, NULL);
    }
    return body;
}

TvmStmt *tvm_nest_wrap_items(const TvmNest *nest, int64_t level, TvmNestPart part, TvmStmt *body) {
    for (int64_t i = nest->items->count - 1; i >= 0; i--) {
        const TvmNestItem *item = nest->items->items[i];
        if (item->level != level || !belongs_to(item, part)) continue;
        if (item->guard && !nest->defers_guards) body = tvm_if(item->guard, body, NULL);
        if (item->var) body = tvm_let(item->var, item->value, body);
        if (item->cases) body = TVM_NEW(Specialize, .conditions = item->cases, .body = body);
    }
    return body;
}

TvmStmt *tvm_nest_wrap_loop(const TvmNest *nest, int64_t level, TvmNestPart part, TvmStmt *body) {
    const TvmNestLoop *loop = &nest->loops[level];
    if (loop->plan->is_partitioned) body = tvm_partition_selects(nest, level, body);
    if (part != TVM_NEST_ELEMENTS) body = tvm_nest_add_prefetches(nest, level, body);
    if (loop->marker) body = tvm_let(loop->marker, tvm_int(0), body);
    body = tvm_nest_wrap_items(nest, level, part, body);
    body = tvm_for(loop->var, tvm_int(0), loop->extent, loop->plan->kind, body);
    return tvm_nest_add_pragmas(nest, level, body);
}

TvmStmt *tvm_nest_store(const TvmNest *nest, TvmExpr *value) {
    const TvmArray *values = tvm_components(value);
    TvmVector *stores = tvm_vector();
    for (int64_t i = 0; i < values->count; i++) {
        tvm_vector_push(stores,
                        tvm_store(nest->storage[i].buffer, nest->place, tvm_at(values, i), NULL));
    }
    return tvm_nest_predicate_store(nest, tvm_seq(tvm_vector_to_list(stores)));
}

TvmStmt *tvm_nest_statement(TvmNest *nest) {
    const TvmReduceNode *reduce = tvm_te_find_reduce(nest->value);
    if (reduce) return tvm_nest_reduction(nest, reduce);
    TvmStmt *body = tvm_nest_guard(nest, TVM_NEST_BOTH, tvm_nest_store(nest, nest->value));
    for (int64_t level = nest->loop_count - 1; level >= 0; level--) {
        body = tvm_nest_wrap_loop(nest, level, TVM_NEST_BOTH, body);
        body = tvm_nest_tensorize(nest, level, TVM_NEST_BOTH, NULL, body);
    }
    return tvm_nest_wrap_items(nest, -1, TVM_NEST_BOTH, body);
}

void tvm_nest_assume_loops(const TvmNest *nest, int64_t level) {
    for (int64_t i = 0; i <= level; i++) {
        tvm_assume_range(nest->analyzer, nest->loops[i].var, tvm_int(0), nest->loops[i].extent);
    }
    for (int64_t i = 0; i < nest->items->count; i++) {
        const TvmNestItem *item = nest->items->items[i];
        if (!item->var || item->level > level) continue;
        tvm_assume_value(nest->analyzer, item->var, item->value);
    }
}
