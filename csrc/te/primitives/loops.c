/* csrc/te/primitives/loops.c: the primitives that reshape and mark one stage's loops. */
#include "arith/analyzer.h"
#include "ir/expr.h"
#include "ir/reflect.h"
#include "te/schedule.h"

enum { MAX_FACTOR = 1 << 30 };

static int64_t loop_argument(const TvmStageEdit *edit, TvmArgs args, int index) {
    TvmExpr *axis = tvm_arg_node(args, index, TVM_NODE_Var);
    return tvm_stage_expect_loop(edit->primitive, &edit->stage, axis);
}

const TvmVarNode *tvm_stage_plain_axis(const TvmStageEdit *edit, int64_t position) {
    const TvmLoopNode *loop = tvm_stage_loop(&edit->stage, position);
    const char *name = tvm_te_axis_name(loop->axis);
    if (loop->kind != TVM_LOOP_SERIAL || loop->is_partitioned || loop->hints->count > 0 ||
        loop->axis == edit->stage.accumulate_axis) {
        tvm_stage_refuse(edit, "the loop '%s' is already marked; %s it first, and mark the result",
                         name, edit->primitive);
    }
    for (int64_t i = 0; i < edit->schedule->stages->count; i++) {
        const TvmStageNode *guest = tvm_schedule_stage(edit->schedule, i);
        bool is_here = (guest->host == edit->stage.tensor && guest->host_axis == loop->axis) ||
                       (guest->store_host == edit->stage.tensor && guest->store_axis == loop->axis);
        if (!is_here) continue;
        tvm_stage_refuse(edit, "'%s' is computed at the loop '%s'; %s it before compute_at",
                         tvm_te_name(guest->tensor), name, edit->primitive);
    }
    return TVM_CAST(Var, loop->axis);
}

static TvmExpr *derived_axis(const char *name, TvmVarRole role, TvmExpr *extent) {
    return tvm_te_axis(name, role, tvm_int(0), tvm_simplify(tvm_analyzer(), extent));
}

static void relate(TvmStageEdit *edit, TvmNode *relation, int64_t position, int64_t removed,
                   TvmArray *loops) {
    TvmStageNode *stage = &edit->stage;
    stage->relations =
        tvm_list_splice(stage->relations, stage->relations->count, 0, TVM_LIST(relation));
    stage->loops = tvm_list_splice(stage->loops, position, removed, loops);
    tvm_stage_commit(edit);
}

/* (schedule, tensor, axis, factor, by_parts, tail) */
TVM_REGISTER(split, "te.split") {
    TvmStageEdit edit = tvm_stage_edit(args);
    int64_t position = loop_argument(&edit, args, 2);
    const TvmVarNode *parent = tvm_stage_plain_axis(&edit, position);
    TvmSplitNode split = {.parent = (TvmNode *)parent,
                          .factor = tvm_arg_int(args, 3),
                          .by_parts = tvm_arg_bool(args, 4),
                          .tail = tvm_arg_choice(args, 5, tvm_enum_texts(TVM_FIELD_Tail))};
    if (split.factor < 1 || split.factor > MAX_FACTOR) {
        tvm_stage_refuse(&edit, "the factor must be from 1 to %d, not %lld", MAX_FACTOR,
                         (long long)split.factor);
    }
    if (split.tail == TVM_TAIL_SHIFT && parent->role == TVM_ROLE_REDUCE) {
        tvm_stage_refuse(&edit,
                         "a shifted tail would count part of the reduce axis '%s' twice; use "
                         "\"peel\" or \"guard\"",
                         parent->name->data);
    }
    TvmExpr *factor = tvm_int(split.factor);
    TvmExpr *rest = tvm_floordiv(tvm_add(parent->extent, tvm_int(split.factor - 1)), factor);
    split.outer = derived_axis(tvm_format("%s_outer", parent->name->data), parent->role,
                               split.by_parts ? factor : rest);
    split.inner = derived_axis(tvm_format("%s_inner", parent->name->data), parent->role,
                               split.by_parts ? rest : factor);
    relate(&edit, tvm_node_make(TVM_NODE_Split, &split), position, 1,
           TVM_LIST(tvm_loop_new(split.outer), tvm_loop_new(split.inner)));
    return tvm_value_object(TVM_LIST(split.outer, split.inner));
}

TVM_REGISTER(fuse, "te.fuse") {
    TvmStageEdit edit = tvm_stage_edit(args);
    int64_t position = loop_argument(&edit, args, 2);
    int64_t inner_position = loop_argument(&edit, args, 3);
    const TvmVarNode *outer = tvm_stage_plain_axis(&edit, position);
    const TvmVarNode *inner = tvm_stage_plain_axis(&edit, inner_position);
    if (inner_position != position + 1) {
        tvm_stage_refuse(&edit, "the loop '%s' is not directly inside '%s'; reorder them first",
                         inner->name->data, outer->name->data);
    }
    if (outer->role != inner->role) {
        tvm_stage_refuse(&edit, "only one of '%s' and '%s' is a reduce axis; fuse two of a kind",
                         outer->name->data, inner->name->data);
    }
    TvmExpr *fused = derived_axis(tvm_format("%s_%s", outer->name->data, inner->name->data),
                                  outer->role, tvm_mul(outer->extent, inner->extent));
    TvmNode *fuse =
        TVM_NEW(Fuse, .outer = (TvmNode *)outer, .inner = (TvmNode *)inner, .fused = fused);
    relate(&edit, fuse, position, 2, TVM_LIST(tvm_loop_new(fused)));
    return tvm_value_object(fused);
}

/* The named loops take the places that they held between them, in the order given. */
TVM_REGISTER(reorder, "te.reorder") {
    TvmStageEdit edit = tvm_stage_edit(args);
    TvmVector *named = tvm_vector();
    for (int i = 2; i < args.count; i++) {
        const TvmLoopNode *loop = tvm_stage_loop(&edit.stage, loop_argument(&edit, args, i));
        if (tvm_vector_find(named, loop) >= 0) {
            tvm_stage_refuse(&edit, "the loop '%s' is named twice", tvm_te_axis_name(loop->axis));
        }
        tvm_vector_push(named, loop);
    }
    TvmVector *loops = tvm_vector_from_list(edit.stage.loops);
    for (int64_t i = 0, next = 0; i < loops->count; i++) {
        if (tvm_vector_find(named, loops->items[i]) >= 0) loops->items[i] = named->items[next++];
    }
    edit.stage.loops = tvm_vector_to_list(loops);
    tvm_stage_commit(&edit);
    return tvm_value_none();
}

static void check_only_vector_loop(const TvmStageEdit *edit, int64_t position) {
    for (int64_t i = 0; i < edit->stage.loops->count; i++) {
        const TvmLoopNode *other = tvm_stage_loop(&edit->stage, i);
        if (i == position || other->kind != TVM_LOOP_VECTORIZED) continue;
        tvm_stage_refuse(edit, "its loop '%s' is already vectorized; fuse the two, or unroll one",
                         tvm_te_axis_name(other->axis));
    }
}

void tvm_stage_check_no_sliding_guest(const TvmStageEdit *edit, const TvmExpr *axis) {
    for (int64_t i = 0; i < edit->schedule->stages->count; i++) {
        const TvmStageNode *guest = tvm_schedule_stage(edit->schedule, i);
        if (guest->host != edit->stage.tensor || guest->host_axis != axis ||
            !tvm_stage_slides(edit->schedule, guest))
            continue;
        tvm_stage_refuse(edit,
                         "the iterations of '%s' share the storage of '%s', so they cannot run at "
                         "once; split the loop, and store that at the parallel part",
                         tvm_te_axis_name(axis), tvm_te_name(guest->tensor));
    }
}

static TvmValue mark(TvmArgs args, TvmLoopKind kind) {
    TvmStageEdit edit = tvm_stage_edit(args);
    int64_t position = loop_argument(&edit, args, 2);
    TvmLoopNode loop = *tvm_stage_loop(&edit.stage, position);
    const char *name = tvm_te_axis_name(loop.axis);
    if (loop.kind != TVM_LOOP_SERIAL && loop.kind != kind) {
        tvm_stage_refuse(&edit, "the loop '%s' is already %s; split it, and mark each part", name,
                         tvm_enum_texts(TVM_FIELD_LoopKind)[loop.kind]);
    }
    if (kind == TVM_LOOP_PARALLEL && tvm_te_is_reduce_axis(loop.axis)) {
        tvm_stage_refuse(&edit,
                         "the iterations of the reduce axis '%s' update one value, so they cannot "
                         "run at once; choose a spatial axis",
                         name);
    }
    if (kind == TVM_LOOP_PARALLEL) tvm_stage_check_no_sliding_guest(&edit, loop.axis);
    if (kind == TVM_LOOP_VECTORIZED) check_only_vector_loop(&edit, position);
    loop.kind = kind;
    tvm_stage_replace_loop(&edit, position, &loop);
    return tvm_value_none();
}

TVM_REGISTER(unroll, "te.unroll") {
    return mark(args, TVM_LOOP_UNROLLED);
}

TVM_REGISTER(vectorize, "te.vectorize") {
    return mark(args, TVM_LOOP_VECTORIZED);
}

TVM_REGISTER(parallel, "te.parallel") {
    return mark(args, TVM_LOOP_PARALLEL);
}

TVM_REGISTER(partition, "te.partition") {
    TvmStageEdit edit = tvm_stage_edit(args);
    int64_t position = loop_argument(&edit, args, 2);
    TvmLoopNode loop = *tvm_stage_loop(&edit.stage, position);
    loop.is_partitioned = true;
    tvm_stage_replace_loop(&edit, position, &loop);
    return tvm_value_none();
}

TVM_REGISTER(skip_else, "te.skip_else") {
    TvmStageEdit edit = tvm_stage_edit(args);
    const TvmSelectNode *choice = edit.stage.body ? TVM_AS(Select, edit.stage.body) : NULL;
    if (!choice || tvm_te_find_reduce(choice->condition)) {
        tvm_stage_refuse(&edit, "its whole formula must be te.if_then_else(c, a, b), with no "
                                "reduction in c");
    }
    edit.stage.skips_else = true;
    tvm_stage_commit(&edit);
    return tvm_value_none();
}

TVM_REGISTER(accumulate_at, "te.accumulate_at") {
    TvmStageEdit edit = tvm_stage_edit(args);
    int64_t position = loop_argument(&edit, args, 2);
    if (!tvm_te_find_reduce(edit.stage.body)) {
        tvm_stage_refuse(&edit, "it has no reduction; schedule the stage that has, or inline that "
                                "one into this");
    }
    edit.stage.accumulate_axis = tvm_stage_loop(&edit.stage, position)->axis;
    tvm_stage_commit(&edit);
    return tvm_value_none();
}
