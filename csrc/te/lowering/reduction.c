/* csrc/te/lowering/reduction.c: lower a reduction through a tile of accumulators.
 *
 *   before:  C(i, j) = relu(sum(A(i, k) * B(k, j))), with loops k_outer, i, k_inner, j
 *            and accumulate_at(i)
 *   after:   for k_outer, for i:
 *              local C_tile = allocate(...)
 *              for j: C_tile[j] = (k_outer == 0) and 0 or C[i][j]
 *              for k_inner, for j: C_tile[j] = C_tile[j] + A(i, k) * B(k, j)
 *              for j: C[i][j] = (k_outer == last) and relu(C_tile[j]) or C_tile[j]
 *
 * The tile is indexed by the loops themselves, so once they are unrolled and vectorized its
 * indices are constants, and it becomes registers. A vectorized reduce loop gives the tile one
 * more axis, whose lanes are combined at the end. On a GPU each thread has a tile, and those of
 * a bound reduce loop are combined at the end too. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "te/lowering/match.h"
#include "te/threads.h"
#include "tir/bindings.h"

enum { MAX_REGISTER_TILE_ELEMENTS = 2048 };

typedef struct Reduction {
    TvmNest *nest;
    const TvmReduceNode *reduce;
    const TvmReducerNode *reducer;
    int64_t depth;            /* how many loops are outside the tile */
    const TvmNestLoop *lanes; /* a vectorized reduce loop, or NULL */
    TvmVector *tiles;         /* a buffer for each value that the reducer carries */
    TvmArray *element;        /* the tile's indices, without that of the lanes */
    int64_t thread_axes;      /* that reduce loops are bound to, as Allreduce has them */
    bool is_in_place;         /* the stage's own buffer is the tile */
} Reduction;

/* A reduce loop that runs once combines nothing, so it may stand anywhere. */
static bool has_several_terms(const TvmNestLoop *loop) {
    return loop->is_reduce && (!tvm_is_int(loop->extent, 1) || loop->plan->thread);
}

static int64_t tile_depth(const TvmNest *nest) {
    const TvmStageNode *stage = nest->storage->stage;
    int64_t depth = 0;
    for (; depth < nest->loop_count; depth++) {
        const TvmNestLoop *loop = &nest->loops[depth];
        if (loop->plan->kind == TVM_LOOP_VECTORIZED || tvm_loop_intrinsic(loop->plan)) break;
        if (has_several_terms(loop) && !stage->accumulate_axis) break;
        if (loop->plan->axis == stage->accumulate_axis) return depth + 1;
    }
    return depth;
}

/* A warp's intrinsic sums into the warp's memory, if its axes are the last ones there. */
static bool can_sum_in_place(const Reduction *reduction) {
    const TvmNest *nest = reduction->nest;
    if (!nest->match || tvm_scope_of(nest->storage->buffer) != TVM_SCOPE_WARP ||
        nest->value != &reduction->reduce->header || nest->has_shift ||
        nest->storage->stage->accumulate_axis || nest->storage->stage->store_predicate)
        return false;
    TvmVector *origin = tvm_vector_from_list(nest->place);
    int64_t axis = origin->count;
    for (int64_t level = nest->loop_count - 1; level >= nest->match->level; level--) {
        if (nest->loops[level].is_reduce) continue;
        if (--axis < 0) return false;
        origin->items[axis] = tvm_sub(origin->items[axis], nest->loops[level].var);
    }
    for (int64_t i = 0; i < origin->count; i++) {
        TvmExpr *start = tvm_simplify(tvm_analyzer(), tvm_nest_expand(nest, -1, origin->items[i]));
        for (int64_t level = nest->match->level; level < nest->loop_count; level++) {
            if (tvm_mentions(start, nest->loops[level].var)) return false;
        }
    }
    return true;
}

static void make_tile(Reduction *reduction) {
    const TvmNest *nest = reduction->nest;
    reduction->is_in_place = can_sum_in_place(reduction);
    if (reduction->is_in_place) {
        reduction->element = nest->place;
        tvm_vector_push(reduction->tiles, nest->storage->buffer);
        return;
    }
    TvmVector *shape = tvm_vector(), *element = tvm_vector();
    for (int64_t level = reduction->depth; level < nest->loop_count; level++) {
        const TvmNestLoop *loop = &nest->loops[level];
        if (tvm_is_launch_kind(loop->plan->kind)) {
            if (loop->is_reduce)
                reduction->thread_axes |= 1 << (loop->plan->kind - TVM_LOOP_THREAD_X);
        } else if (!loop->is_reduce) {
            tvm_vector_push(shape, loop->extent);
            tvm_vector_push(element, loop->var);
        } else if (loop->plan->kind == TVM_LOOP_VECTORIZED && !tvm_is_int(loop->extent, 0)) {
            reduction->lanes = loop;
        }
    }
    if (reduction->lanes) tvm_vector_push(shape, reduction->lanes->extent);
    TvmArray *extents = tvm_vector_to_list(shape);
    int64_t count = 0;
    /* An intrinsic's own guards must hold for the tile too. */
    bool is_small = !nest->match && tvm_int_value(tvm_product(extents), &count) &&
                    count <= MAX_REGISTER_TILE_ELEMENTS;
    reduction->element = tvm_vector_to_list(element);
    const char *name = tvm_format("%s_tile", tvm_te_name(nest->storage->stage->tensor));
    for (int64_t i = 0; i < reduction->reducer->lhs->count; i++) {
        tvm_vector_push(reduction->tiles,
                        tvm_buffer(name, tvm_at(reduction->reducer->lhs, i)->dtype, extents,
                                   is_small ? TVM_SCOPE_REGISTER : TVM_SCOPE_LOCAL));
    }
}

static TvmArray *tile_indices(const Reduction *reduction, TvmExpr *lane) {
    TvmArray *element = reduction->element;
    return reduction->lanes ? tvm_list_splice(element, element->count, 0, TVM_LIST(lane)) : element;
}

static TvmExpr *load_tile(const Reduction *reduction, TvmExpr *lane) {
    TvmVector *loads = tvm_vector();
    for (int64_t i = 0; i < reduction->tiles->count; i++) {
        tvm_vector_push(loads,
                        tvm_load(reduction->tiles->items[i], tile_indices(reduction, lane), NULL));
    }
    return tvm_group(tvm_vector_to_list(loads));
}

static TvmStmt *store_tile(const Reduction *reduction, TvmExpr *lane, TvmExpr *value) {
    return tvm_assign_all(tvm_components(load_tile(reduction, lane)), tvm_components(value));
}

static TvmStmt *accumulate(const Reduction *reduction, TvmExpr *lane, TvmExpr *value) {
    const TvmReducerNode *reducer = reduction->reducer;
    TvmArray *so_far = tvm_components(load_tile(reduction, lane));
    TvmTable *operands = tvm_te_pair(tvm_list_splice(reducer->rhs, 0, 0, reducer->lhs),
                                     tvm_list_splice(tvm_components(value), 0, 0, so_far));
    return store_tile(reduction, lane, tvm_substitute(reducer->result, operands));
}

static TvmStmt *tensorized(const Reduction *reduction, int64_t level, TvmNestPart part,
                           TvmStmt *loops) {
    if (!reduction->nest->match) return loops;
    return tvm_nest_tensorize(reduction->nest, level, part, load_tile(reduction, NULL), loops);
}

static TvmStmt *for_each_element(const Reduction *reduction, TvmStmt *body, bool is_reset) {
    const TvmNest *nest = reduction->nest;
    body = tvm_nest_guard(nest, TVM_NEST_SPATIAL, body);
    for (int64_t level = nest->loop_count - 1; level >= reduction->depth; level--) {
        if (!nest->loops[level].is_reduce)
            body = tvm_nest_wrap_loop(nest, level, TVM_NEST_ELEMENTS, body);
        if (is_reset) body = tensorized(reduction, level, TVM_NEST_SPATIAL, body);
    }
    return body;
}

static TvmStmt *start_from(const Reduction *reduction, TvmExpr *value) {
    TvmStmt *body = store_tile(reduction, tvm_int(0), value);
    const TvmNestLoop *lanes = reduction->lanes;
    if (lanes) {
        TvmExpr *identity = reduction->reducer->identity;
        TvmStmt *clear = tvm_for(lanes->var, tvm_int(0), lanes->extent, TVM_LOOP_VECTORIZED,
                                 store_tile(reduction, lanes->var, identity));
        body = value == identity ? clear : tvm_seq(TVM_LIST(clear, body));
    }
    return for_each_element(reduction, body, value == reduction->reducer->identity);
}

/* A register tile ignores predicates, so lanes past the end must add the identity instead. */
static TvmExpr *guarded_source(Reduction *reduction) {
    TvmNest *nest = reduction->nest;
    TvmExpr *source = reduction->reduce->source;
    for (int64_t i = 0; reduction->lanes && i < nest->items->count; i++) {
        TvmNestItem *item = nest->items->items[i];
        if (!item->guard || !item->is_reduce || item->level < reduction->lanes - nest->loops) {
            continue;
        }
        source = tvm_te_terms_where(item->guard, source, reduction->reducer);
        item->guard = NULL;
    }
    return source;
}

/* The guards of reduce loops outside the tile stand here too, so that they never skip the first
 * block's start or the last block's epilogue. */
static TvmStmt *update(Reduction *reduction) {
    const TvmNest *nest = reduction->nest;
    TvmExpr *lane = reduction->lanes ? reduction->lanes->var : NULL;
    TvmStmt *body = accumulate(reduction, lane, guarded_source(reduction));
    body = tvm_nest_guard(nest, TVM_NEST_BOTH, body);
    for (int64_t level = nest->loop_count - 1; level >= -1; level--) {
        body = level >= reduction->depth ? tvm_nest_wrap_loop(nest, level, TVM_NEST_BOTH, body)
                                         : tvm_nest_wrap_items(nest, level, TVM_NEST_REDUCE, body);
        body = tensorized(reduction, level, TVM_NEST_BOTH, body);
    }
    return body;
}

/* Halves the lanes until the first holds the result. */
static TvmStmt *combine_lanes(const Reduction *reduction) {
    int64_t width = 1;
    if (reduction->lanes) tvm_int_value(reduction->lanes->extent, &width);
    TvmVector *steps = tvm_vector();
    for (; width > 1; width -= width / 2) {
        TvmExpr *lane = tvm_var("lane", TVM_INDEX);
        TvmExpr *upper = load_tile(reduction, tvm_add(lane, tvm_int(width - width / 2)));
        tvm_vector_push(steps, tvm_for(lane, tvm_int(0), tvm_int(width / 2), TVM_LOOP_VECTORIZED,
                                       accumulate(reduction, lane, upper)));
    }
    return tvm_seq(tvm_vector_to_list(steps));
}

/* Every thread takes part for every element, since they wait for one another. */
static TvmStmt *combine_threads(const Reduction *reduction) {
    const TvmNest *nest = reduction->nest;
    TvmStmt *body = TVM_NEW(Allreduce, .reducer = reduction->reduce->reducer,
                            .elements = tvm_components(load_tile(reduction, tvm_int(0))),
                            .condition = tvm_bool(true), .axes = reduction->thread_axes);
    for (int64_t level = nest->loop_count - 1; level >= reduction->depth; level--) {
        const TvmNestLoop *loop = &nest->loops[level];
        if (loop->is_reduce) continue;
        TvmLoopKind kind = loop->plan->kind;
        body = tvm_for(loop->var, tvm_int(0), loop->extent,
                       kind == TVM_LOOP_VECTORIZED ? TVM_LOOP_UNROLLED : kind, body);
    }
    return body;
}

static TvmStmt *finish_with(const Reduction *reduction, TvmExpr *value) {
    if (reduction->is_in_place) return tvm_nothing();
    TvmStmt *store = tvm_nest_store(reduction->nest, value);
    if (reduction->thread_axes) {
        return tvm_seq(TVM_LIST(for_each_element(reduction, combine_lanes(reduction), false),
                                combine_threads(reduction),
                                for_each_element(reduction, store, false)));
    }
    return for_each_element(reduction, tvm_seq(TVM_LIST(combine_lanes(reduction), store)), false);
}

typedef struct Blocks {
    TvmExpr *is_first, *is_last, *has_terms;
} Blocks;

/* An empty reduction still has a result, so each loop over blocks runs at least once. */
static Blocks visit_blocks(const Reduction *reduction) {
    Blocks blocks = {tvm_bool(true), tvm_bool(true), tvm_bool(true)};
    for (int64_t level = 0; level < reduction->depth; level++) {
        TvmNestLoop *loop = &reduction->nest->loops[level];
        if (!has_several_terms(loop)) continue;
        tvm_stage_check_blocks(reduction->nest->storage->stage, loop->plan->axis,
                               reduction->nest->has_shift);
        blocks.has_terms = tvm_and(blocks.has_terms, tvm_lt(tvm_int(0), loop->extent));
        loop->extent = tvm_max(loop->extent, tvm_int(1));
        blocks.is_first = tvm_and(blocks.is_first, tvm_eq(loop->var, tvm_int(0)));
        blocks.is_last =
            tvm_and(blocks.is_last, tvm_eq(loop->var, tvm_sub(loop->extent, tvm_int(1))));
    }
    return blocks;
}

static TvmStmt *tile_statement(Reduction *reduction) {
    const TvmNest *nest = reduction->nest;
    Blocks blocks = visit_blocks(reduction);
    TvmExpr *total = load_tile(reduction, tvm_int(0));
    TvmExpr *result = tvm_te_replace_reduce(nest->value, total);
    TvmStmt *start = start_from(reduction, reduction->reducer->identity);
    TvmStmt *finish = finish_with(reduction, result);
    if (!tvm_is_int(blocks.is_first, true)) {
        TvmExpr *partial = tvm_load(nest->storage->buffer, nest->place, NULL);
        start = tvm_if(blocks.is_first, start, start_from(reduction, partial));
        if (result != total) finish = tvm_if(blocks.is_last, finish, finish_with(reduction, total));
    }
    TvmStmt *body =
        tvm_seq(TVM_LIST(start, tvm_if(blocks.has_terms, update(reduction), NULL), finish));
    return reduction->is_in_place ? body : tvm_allocate_all(reduction->tiles, body);
}

TvmStmt *tvm_nest_reduction(TvmNest *nest, const TvmReduceNode *reduce) {
    Reduction reduction = {.nest = nest,
                           .reduce = reduce,
                           .reducer = TVM_CAST(Reducer, reduce->reducer),
                           .depth = tile_depth(nest),
                           .tiles = tvm_vector()};
    make_tile(&reduction);
    TvmStmt *body = tile_statement(&reduction);
    for (int64_t level = reduction.depth - 1; level >= 0; level--) {
        body = tvm_nest_wrap_loop(nest, level, TVM_NEST_SPATIAL, body);
    }
    return tvm_nest_wrap_items(nest, -1, TVM_NEST_SPATIAL, body);
}
