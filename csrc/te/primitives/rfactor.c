/* csrc/te/primitives/rfactor.c: make one reduce loop a spatial axis of a new stage of partial
 * results.
 *
 *   before:  B() = sum(A(k)), with k split into k_outer and k_inner
 *   after:   B_partial(k_inner) = sum(select(likely(k < n), A(k), 0) over k_outer)
 *            B() = sum(B_partial(k_inner) over k_inner)
 *
 * The guards of the splits go into the new formula, so it can be split and factored again. */
#include "arith/analyzer.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "te/schedule.h"

static bool is_reduce_relation(const TvmNode *relation) {
    const TvmSplitNode *split = TVM_AS(Split, relation);
    return tvm_te_is_reduce_axis(split ? split->parent : TVM_CAST(Fuse, relation)->fused);
}

/* From each loop's offset to those of the axes that it came from. Returns the splits' guards. */
static TvmExpr *pass_offsets_up(const TvmStageNode *stage, TvmTable *offsets) {
    TvmExpr *guards = tvm_bool(true);
    for (int64_t i = stage->relations->count - 1; i >= 0; i--) {
        const TvmNode *relation = tvm_at(stage->relations, i);
        if (!is_reduce_relation(relation)) continue;
        const TvmFuseNode *fuse = TVM_AS(Fuse, relation);
        if (fuse) {
            TvmExpr *fused = tvm_table_get(offsets, fuse->fused);
            tvm_table_set(offsets, fuse->outer, tvm_floordiv(fused, tvm_te_extent(fuse->inner)));
            tvm_table_set(offsets, fuse->inner, tvm_floormod(fused, tvm_te_extent(fuse->inner)));
            continue;
        }
        const TvmSplitNode *split = TVM_CAST(Split, relation);
        TvmExpr *start = tvm_mul(tvm_table_get(offsets, split->outer), tvm_te_extent(split->inner));
        TvmExpr *offset = tvm_add(start, tvm_table_get(offsets, split->inner));
        tvm_table_set(offsets, split->parent, offset);
        guards = tvm_and(guards, tvm_lt(offset, tvm_te_extent(split->parent)));
    }
    return tvm_simplify(tvm_analyzer(), guards);
}

/* The reduction over all reduce loops but `factored`, whose place `part` takes. */
static TvmExpr *partial_reduce(const TvmStageNode *stage, const TvmExpr *factored, TvmExpr *part) {
    TvmTable *offsets = tvm_table();
    TvmVector *remaining = tvm_vector();
    for (int64_t i = 0; i < stage->loops->count; i++) {
        TvmExpr *axis = tvm_stage_loop(stage, i)->axis;
        if (!tvm_te_is_reduce_axis(axis)) continue;
        TvmExpr *fresh = axis == factored ? part
                                          : tvm_te_axis(tvm_te_axis_name(axis), TVM_ROLE_REDUCE,
                                                        tvm_int(0), tvm_te_extent(axis));
        if (fresh != part) tvm_vector_push(remaining, fresh);
        tvm_table_set(offsets, axis, fresh);
    }
    TvmExpr *guards = pass_offsets_up(stage, offsets);
    TvmTable *positions = tvm_table();
    for (int64_t i = 0; i < stage->reduce_axis->count; i++) {
        const TvmVarNode *axis = TVM_CAST(Var, tvm_at(stage->reduce_axis, i));
        tvm_table_set(positions, axis, tvm_add(axis->min, tvm_table_get(offsets, axis)));
    }
    TvmReduceNode reduce = *tvm_te_find_reduce(stage->body);
    reduce.source = tvm_substitute(reduce.source, positions);
    if (!tvm_is_int(guards, true)) {
        reduce.source = tvm_te_terms_where(tvm_call(TVM_CALL_LIKELY, TVM_LIST(guards)),
                                           reduce.source, TVM_CAST(Reducer, reduce.reducer));
    }
    reduce.axis = tvm_vector_to_list(remaining);
    return tvm_node_make(TVM_NODE_Reduce, &reduce);
}

static TvmNode *partial_stage(const TvmStageNode *stage, const TvmExpr *factored, int64_t place) {
    TvmExpr *part = tvm_te_axis(tvm_te_axis_name(factored), TVM_ROLE_SPATIAL, tvm_int(0),
                                tvm_te_extent(factored));
    TvmArray *axes = tvm_te_copy_axes(stage->axis);
    TvmExpr *reduce =
        tvm_substitute(partial_reduce(stage, factored, part), tvm_te_pair(stage->axis, axes));
    TvmExpr *body = tvm_group(tvm_te_results(reduce));
    const char *name = tvm_format("%s_partial", tvm_te_name(stage->tensor));
    TvmNode *tensor =
        tvm_te_compute(name, tvm_list_splice(axes, place, 0, TVM_LIST(part)), body, "");
    return tvm_stage_taking_over(stage, tensor, body, axes);
}

/* Leaves the stage its spatial loops, and one reduce loop over the partial results. */
static void combine_partials(TvmStageNode *stage, const TvmArray *partials, const TvmExpr *factored,
                             int64_t place) {
    TvmExpr *part = tvm_te_axis(tvm_te_axis_name(factored), TVM_ROLE_REDUCE, tvm_int(0),
                                tvm_te_extent(factored));
    TvmArray *indices = tvm_list_splice(stage->axis, place, 0, TVM_LIST(part));
    TvmVector *terms = tvm_vector(), *loops = tvm_vector(), *relations = tvm_vector();
    for (int64_t i = 0; i < partials->count; i++) {
        tvm_vector_push(terms, tvm_te_read(tvm_at(partials, i), indices));
    }
    TvmReduceNode reduce = *tvm_te_find_reduce(stage->body);
    reduce.axis = stage->reduce_axis = TVM_LIST(part);
    reduce.source = tvm_group(tvm_vector_to_list(terms));
    stage->body = tvm_te_replace_reduce(stage->body, tvm_node_make(TVM_NODE_Reduce, &reduce));
    for (int64_t i = 0; i < stage->loops->count; i++) {
        const TvmLoopNode *loop = tvm_stage_loop(stage, i);
        if (!tvm_te_is_reduce_axis(loop->axis)) tvm_vector_push(loops, loop);
    }
    for (int64_t i = 0; i < stage->relations->count; i++) {
        const TvmNode *relation = tvm_at(stage->relations, i);
        if (!is_reduce_relation(relation)) tvm_vector_push(relations, relation);
    }
    tvm_vector_push(loops, tvm_loop_new(part));
    stage->loops = tvm_vector_to_list(loops);
    stage->relations = tvm_vector_to_list(relations);
}

/* (schedule, tensor, axis, the new axis's place) */
TVM_REGISTER(rfactor, "te.rfactor") {
    TvmStageEdit edit = tvm_stage_edit(args);
    TvmStageNode *stage = &edit.stage;
    TvmExpr *factored = tvm_arg_node(args, 2, TVM_NODE_Var);
    tvm_stage_expect_loop(edit.primitive, stage, factored);
    if (!tvm_te_is_reduce_axis(factored)) {
        tvm_stage_refuse(&edit, "'%s' is a spatial loop; choose a reduce loop",
                         tvm_te_axis_name(factored));
    }
    for (int64_t i = 0; i < stage->loops->count; i++) {
        if (tvm_te_is_reduce_axis(tvm_stage_loop(stage, i)->axis)) tvm_stage_plain_axis(&edit, i);
    }
    int64_t rank = stage->axis->count + 1, place = tvm_arg_int(args, 3);
    if (place < -rank || place >= rank || rank > TVM_MAX_RANK) {
        tvm_stage_refuse(&edit, "the partial results cannot have an axis %lld; choose from 0 to %d",
                         (long long)place, (int)rank - 1);
    }
    place = (place + rank) % rank;
    TvmNode *partial = partial_stage(stage, factored, place);
    combine_partials(stage, TVM_CAST(Stage, partial)->outputs, factored, place);
    tvm_stage_commit_after(&edit, partial);
    return tvm_value_object(TVM_CAST(Stage, partial)->outputs);
}
