/* csrc/te/primitives/threads.c: the primitives that put a stage on a GPU's blocks and threads.
 *
 * A thread axis is a variable that is named as its kind of loop is, such as "threadIdx.x". */
#include "te/threads.h"
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/visit.h"

/* (schedule, tensor, axis, thread axis) */
TVM_REGISTER(bind, "te.bind") {
    TvmStageEdit edit = tvm_stage_edit(args);
    TvmExpr *axis = tvm_arg_node(args, 2, TVM_NODE_Var);
    int64_t position = tvm_stage_expect_loop(edit.primitive, &edit.stage, axis);
    TvmLoopNode loop = *tvm_stage_loop(&edit.stage, position);
    const char *name = tvm_te_axis_name(axis);
    if (loop.kind != TVM_LOOP_SERIAL) {
        tvm_stage_refuse(&edit, "the loop '%s' is already %s; split it, and mark each part", name,
                         tvm_enum_texts(TVM_FIELD_LoopKind)[loop.kind]);
    }
    loop.thread = tvm_arg_node(args, 3, TVM_NODE_Var);
    loop.kind = tvm_thread_axis_kind(loop.thread);
    if (loop.kind == TVM_LOOP_SERIAL)
        tvm_stage_refuse(&edit, "after the loop comes an axis from te.thread_axis");
    const TvmLoopNode *other = tvm_stage_loop_of_kind(&edit.stage, loop.kind);
    if (other && loop.kind != TVM_LOOP_VIRTUAL) {
        tvm_stage_refuse(&edit,
                         "its loop '%s' is already bound to %s; fuse the two, or use another axis",
                         tvm_te_axis_name(other->axis), tvm_te_axis_name(loop.thread));
    }
    if (tvm_te_is_reduce_axis(axis) && !tvm_is_thread_kind(loop.kind)) {
        tvm_stage_refuse(
            &edit,
            "the iterations of the reduce axis '%s' update one value, which only the "
            "threads of one block can do together; bind it to a threadIdx, or rfactor it",
            name);
    }
    tvm_stage_check_no_sliding_guest(&edit, axis);
    tvm_stage_replace_loop(&edit, position, &loop);
    return tvm_value_none();
}

TvmScope tvm_arg_scope(TvmArgs args, int index) {
    static const char *const names[] = {"local", "global", "shared", "warp", NULL};
    static const TvmScope scopes[] = {TVM_SCOPE_LOCAL, TVM_SCOPE_GLOBAL, TVM_SCOPE_SHARED,
                                      TVM_SCOPE_WARP};
    return scopes[tvm_arg_choice(args, index, names)];
}

/* (schedule, tensor, scope) */
TVM_REGISTER(set_scope, "te.set_scope") {
    TvmStageEdit edit = tvm_stage_edit(args);
    edit.stage.scope = tvm_arg_scope(args, 2);
    if (edit.stage.scope != TVM_SCOPE_GLOBAL) tvm_stage_check_private(&edit);
    tvm_stage_commit(&edit);
    return tvm_value_none();
}

TVM_REGISTER(double_buffer, "te.double_buffer") {
    TvmStageEdit edit = tvm_stage_edit(args);
    tvm_stage_check_private(&edit);
    if (edit.stage.outputs->count > 1) tvm_stage_refuse(&edit, "it has several results");
    edit.stage.is_double_buffered = true;
    tvm_stage_commit(&edit);
    return tvm_value_none();
}

/* (schedule, tensor, condition) */
TVM_REGISTER(set_store_predicate, "te.set_store_predicate") {
    TvmStageEdit edit = tvm_stage_edit(args);
    TvmExpr *condition = tvm_arg_expr(args, 2);
    const TvmVector *vars = tvm_collect(condition, TVM_NODE_Var);
    bool is_valid = tvm_dtype_equal(condition->dtype, TVM_BOOL) && !condition->has_calls &&
                    !tvm_holds_kind(condition, TVM_NODE_Read);
    for (int64_t i = 0; i < vars->count; i++)
        is_valid = is_valid && tvm_is_launch_kind(tvm_thread_axis_kind(vars->items[i]));
    if (!is_valid) tvm_stage_refuse(&edit, "it takes a condition on thread axes, like tx:eq(0)");
    edit.stage.store_predicate = condition;
    tvm_stage_commit(&edit);
    return tvm_value_none();
}

/* (schedule, tensor, thread axes). The stage may be a scan, which has no formula. */
TVM_REGISTER(env_threads, "te.env_threads") {
    TvmSchedule *schedule = tvm_arg_schedule(args, 0);
    int64_t position = tvm_schedule_position(schedule, tvm_arg_node(args, 1, TVM_NODE_TeTensor));
    tvm_pool_adopt(tvm_object_retain(schedule->stages));
    TvmStageEdit edit = {"env_threads", schedule, *tvm_schedule_stage(schedule, position)};
    if (!edit.stage.body && !TVM_IS(ScanOp, TVM_CAST(TeTensor, edit.stage.tensor)->op))
        tvm_stage_refuse(&edit, "it is neither a te.compute nor a scan, so it has no loops");
    edit.stage.env_threads = tvm_arg_list_of(args, 2, TVM_NODE_Var);
    for (int64_t i = 0; i < edit.stage.env_threads->count; i++) {
        if (!tvm_is_launch_kind(tvm_thread_axis_kind(tvm_at(edit.stage.env_threads, i))))
            tvm_stage_refuse(&edit, "it takes blockIdx and threadIdx axes from te.thread_axis");
    }
    TvmArray *stage = TVM_LIST(tvm_node_make(TVM_NODE_Stage, &edit.stage));
    tvm_schedule_set_stages(schedule, tvm_list_splice(schedule->stages, position, 1, stage));
    return tvm_value_none();
}
