/* csrc/te/primitives/placement.c: the primitives that say where a stage is computed and kept. */
#include "ir/error.h"
#include "ir/expr.h"
#include "te/schedule.h"

enum { MAX_ALIGNMENT = 1 << 20 };

const TvmStageNode *tvm_stage_kept_whole_by(const TvmSchedule *schedule,
                                            const TvmStageNode *stage) {
    for (int64_t i = 0; i < stage->outputs->count; i++) {
        if (tvm_list_find(schedule->outputs, tvm_at(stage->outputs, i)) >= 0) return stage;
    }
    for (int64_t i = 0; i < schedule->stages->count; i++) {
        const TvmStageNode *reader = tvm_schedule_stage(schedule, i);
        if (!reader->body && tvm_stage_reads_any(reader, stage->outputs)) return reader;
    }
    return NULL;
}

void tvm_stage_check_private(const TvmStageEdit *edit) {
    const TvmStageNode *keeper = tvm_stage_kept_whole_by(edit->schedule, &edit->stage);
    if (!keeper) return;
    if (keeper == &edit->stage) {
        tvm_stage_refuse(edit, "it is an output, which must be stored whole; schedule its "
                               "cache_write instead");
    }
    tvm_stage_refuse(edit, "the %s '%s' needs it stored whole",
                     edit->stage.alias ? "scan" : "extern", tvm_te_name(keeper->tensor));
}

/* How many loops deeper the stage is computed than it is stored; negative if it is not inside. */
static int64_t depth_below_storage(const TvmSchedule *schedule, const TvmStageNode *stage) {
    int64_t depth = 0;
    for (const TvmStageNode *guest = stage; guest->host;
         guest = tvm_schedule_stage_of(schedule, guest->host)) {
        const TvmStageNode *host = tvm_schedule_stage_of(schedule, guest->host);
        int64_t level = tvm_stage_expect_loop("compute_at", host, guest->host_axis);
        if (guest->host == stage->store_host) {
            int64_t kept = tvm_stage_expect_loop("store_at", host, stage->store_axis);
            return level < kept ? -1 : depth + level - kept;
        }
        depth += level + 1;
    }
    return stage->store_host ? -1 : depth;
}

bool tvm_stage_slides(const TvmSchedule *schedule, const TvmStageNode *stage) {
    if (!stage->is_stored_apart) return false;
    const char *name = tvm_te_name(stage->tensor);
    int64_t depth = depth_below_storage(schedule, stage);
    if (stage->store_axis && depth < 0) {
        tvm_raise("store_at: stage '%s' is not computed inside the loop '%s' of '%s', so it cannot "
                  "be stored there; call compute_at first, with that loop or one inside it",
                  name, tvm_te_axis_name(stage->store_axis), tvm_te_name(stage->store_host));
    }
    if (depth == 0) return false;
    const TvmStageNode *host = tvm_schedule_stage_of(schedule, stage->host);
    const TvmLoopNode *loop = tvm_stage_loop(host, tvm_stage_find_loop(host, stage->host_axis));
    if (loop->kind == TVM_LOOP_PARALLEL || loop->thread) {
        tvm_raise("store_at: stage '%s' is computed at the parallel loop '%s', whose iterations "
                  "cannot share storage; split that loop, and store at the parallel part",
                  name, tvm_te_axis_name(stage->host_axis));
    }
    return true;
}

/* (schedule, tensor, host tensor, axis) */
TVM_REGISTER(compute_at, "te.compute_at") {
    TvmStageEdit edit = tvm_stage_edit(args);
    tvm_stage_check_private(&edit);
    TvmNode *host = tvm_arg_node(args, 2, TVM_NODE_TeTensor);
    int64_t host_position = tvm_schedule_position(edit.schedule, host);
    const TvmStageNode *host_stage = tvm_schedule_stage(edit.schedule, host_position);
    if (host_position <= tvm_schedule_position(edit.schedule, edit.stage.tensor)) {
        tvm_stage_refuse(&edit, "'%s' does not use it; choose a loop of a stage that does",
                         tvm_te_name(host));
    }
    if (host_stage->is_inlined) {
        tvm_stage_refuse(&edit, "'%s' was inlined, so it has no loops", tvm_te_name(host));
    }
    edit.stage.host = host_stage->tensor;
    edit.stage.host_axis = tvm_arg_node(args, 3, TVM_NODE_Var);
    tvm_stage_check_place(&edit.stage, host_stage,
                          tvm_stage_expect_loop(edit.primitive, host_stage, edit.stage.host_axis));
    tvm_stage_check_readers(&edit);
    tvm_stage_check_not_prefetched(&edit);
    tvm_stage_slides(edit.schedule, &edit.stage);
    tvm_stage_commit(&edit);
    return tvm_value_none();
}

/* (schedule, tensor, host tensor, axis), or without the last two for the root. */
TVM_REGISTER(store_at, "te.store_at") {
    TvmStageEdit edit = tvm_stage_edit(args);
    tvm_stage_check_private(&edit);
    edit.stage.is_stored_apart = true;
    edit.stage.store_host = edit.stage.store_axis = NULL;
    if (args.count > 2) {
        const TvmStageNode *host =
            tvm_schedule_stage_of(edit.schedule, tvm_arg_node(args, 2, TVM_NODE_TeTensor));
        edit.stage.store_host = host->tensor;
        edit.stage.store_axis = tvm_arg_node(args, 3, TVM_NODE_Var);
        tvm_stage_expect_loop(edit.primitive, host, edit.stage.store_axis);
    }
    if (edit.stage.host) tvm_stage_slides(edit.schedule, &edit.stage);
    tvm_stage_commit(&edit);
    return tvm_value_none();
}

/* (schedule, tensor, axis, factor, offset) */
TVM_REGISTER(storage_align, "te.storage_align") {
    TvmStageEdit edit = tvm_stage_edit(args);
    tvm_stage_check_private(&edit);
    TvmAlignmentNode alignment = {.axis = tvm_arg_node(args, 2, TVM_NODE_Var),
                                  .factor = tvm_arg_int(args, 3),
                                  .offset = tvm_arg_int(args, 4)};
    if (tvm_list_find(edit.stage.axis, alignment.axis) < 0) {
        tvm_stage_refuse(&edit, "'%s' is not one of its own :axes()",
                         tvm_te_axis_name(alignment.axis));
    }
    if (alignment.factor > MAX_ALIGNMENT || alignment.offset < 0 ||
        alignment.offset >= alignment.factor) {
        tvm_stage_refuse(&edit, "it needs 0 <= offset < factor <= %d", MAX_ALIGNMENT);
    }
    edit.stage.alignments =
        tvm_list_splice(edit.stage.alignments, edit.stage.alignments->count, 0,
                        TVM_LIST(tvm_node_make(TVM_NODE_Alignment, &alignment)));
    tvm_stage_commit(&edit);
    return tvm_value_none();
}

TVM_REGISTER(compute_root, "te.compute_root") {
    TvmStageEdit edit = tvm_stage_edit(args);
    tvm_stage_check_outside_scan(&edit);
    edit.stage.host = edit.stage.host_axis = NULL;
    edit.stage.is_stored_apart = false;
    tvm_stage_commit(&edit);
    return tvm_value_none();
}

TVM_REGISTER(reorder_storage, "te.reorder_storage") {
    TvmStageEdit edit = tvm_stage_edit(args);
    tvm_stage_check_private(&edit);
    TvmArray *order = tvm_arg_list_of(args, 2, TVM_NODE_Var);
    bool is_permutation = order->count == edit.stage.axis->count;
    for (int64_t i = 0; is_permutation && i < order->count; i++) {
        is_permutation = tvm_list_find(order, tvm_at(edit.stage.axis, i)) >= 0;
    }
    if (!is_permutation) tvm_stage_refuse(&edit, "name each of its own :axes() once");
    edit.stage.storage = order;
    tvm_stage_commit(&edit);
    return tvm_value_none();
}
