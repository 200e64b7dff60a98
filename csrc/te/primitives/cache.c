/* csrc/te/primitives/cache.c: the primitives that add a stage which copies.
 *
 *   cache_read(A, { C }):   A_local(i) = A(i)          C(i) = f(A_local(i))
 *   cache_write(C):         C_local(i) = f(A(i))       C(i) = C_local(i)
 */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "te/threads.h"

static const char *cache_name(TvmArgs args, const TvmNode *tensor) {
    return tvm_format("%s_%s", tvm_te_name(tensor), tvm_arg_string(args, 2));
}

static TvmNode *in_scope(TvmArgs args, const TvmNode *stage) {
    TvmStageNode scoped = *TVM_CAST(Stage, stage);
    scoped.scope = tvm_arg_scope(args, 2);
    return tvm_node_make(TVM_NODE_Stage, &scoped);
}

/* (schedule, tensor, scope, reader tensors) */
TVM_REGISTER(cache_read, "te.cache_read") {
    TvmSchedule *schedule = tvm_arg_schedule(args, 0);
    TvmNode *tensor = tvm_arg_node(args, 1, TVM_NODE_TeTensor);
    int64_t position = tvm_schedule_position(schedule, tensor);
    TvmNode *cache = tvm_te_copy(cache_name(args, tensor), tensor);
    TvmNode *cache_stage =
        tvm_stage_new(cache, TVM_CAST(ComputeOp, TVM_CAST(TeTensor, cache)->op)->body);
    TvmArray *readers = tvm_arg_list_of(args, 3, TVM_NODE_TeTensor);
    if (readers->count == 0) tvm_raise("cache_read: name at least one reader");
    TvmVector *stages = tvm_vector_from_list(schedule->stages);
    for (int64_t i = 0; i < readers->count; i++) {
        int64_t reader_position = tvm_schedule_position(schedule, tvm_at(readers, i));
        TvmStageNode reader = *tvm_schedule_stage(schedule, reader_position);
        if (!reader.body || !tvm_stage_reads(&reader, tensor)) {
            tvm_raise("cache_read: stage '%s' has no loops that read '%s'",
                      tvm_te_name(reader.tensor), tvm_te_name(tensor));
        }
        reader.body = tvm_substitute_one(reader.body, tensor, cache);
        stages->items[reader_position] = tvm_node_make(TVM_NODE_Stage, &reader);
    }
    tvm_schedule_set_stages(schedule, tvm_list_splice(tvm_vector_to_list(stages), position + 1, 0,
                                                      TVM_LIST(in_scope(args, cache_stage))));
    return tvm_value_object(cache);
}

/* The reduce loops move to the cache as they first were, so none may have been scheduled. */
static TvmArray *spatial_loops(const TvmStageEdit *edit) {
    TvmVector *loops = tvm_vector();
    for (int64_t i = 0; i < edit->stage.loops->count; i++) {
        const TvmLoopNode *loop = tvm_stage_loop(&edit->stage, i);
        if (!tvm_te_is_reduce_axis(loop->axis)) {
            tvm_vector_push(loops, loop);
        } else if (tvm_list_find(edit->stage.reduce_axis, loop->axis) < 0 ||
                   loop->kind != TVM_LOOP_SERIAL || tvm_loop_intrinsic(loop)) {
            tvm_stage_refuse(edit, "its reduce loop '%s' is already scheduled; cache it first",
                             tvm_te_axis_name(loop->axis));
        }
    }
    return tvm_vector_to_list(loops);
}

static TvmNode *read_at(TvmNode *tensor, void *indices) {
    return tvm_te_read(tensor, indices);
}

/* (schedule, tensor, scope): a cache for each of the stage's outputs. */
TVM_REGISTER(cache_write, "te.cache_write") {
    TvmStageEdit edit = tvm_stage_edit(args);
    TvmStageNode *stage = &edit.stage;
    TvmArray *axes = tvm_te_copy_axes(stage->axis);
    TvmExpr *body = tvm_substitute(stage->body, tvm_te_pair(stage->axis, axes));
    TvmNode *cache_stage = tvm_stage_taking_over(
        stage, tvm_te_compute(cache_name(args, stage->tensor), axes, body, ""), body, axes);
    TvmArray *caches = TVM_CAST(Stage, cache_stage)->outputs;
    stage->loops = spatial_loops(&edit);
    stage->body = tvm_group(tvm_mutate_list(caches, read_at, stage->axis));
    stage->reduce_axis = NULL;
    stage->accumulate_axis = NULL;
    tvm_stage_commit_after(&edit, in_scope(args, cache_stage));
    return tvm_value_object(caches);
}
