/* csrc/te/schedule.c: the schedule object, and finding and replacing its stages. */
#include "te/schedule.h"

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"

#include <string.h>

static int32_t schedule_type;

static bool get_schedule_field(const TvmObject *self, const char *name, TvmValue *result) {
    const TvmSchedule *schedule = (const TvmSchedule *)self;
    const TvmArray *field = NULL;
    if (strcmp(name, "outputs") == 0) field = schedule->outputs;
    if (strcmp(name, "stages") == 0) field = schedule->stages;
    if (field) *result = tvm_value_retain(tvm_value_object(field));
    return field != NULL;
}

__attribute__((constructor)) static void register_schedule_type(void) {
    static const TvmTypeInfo info = {.name = "Schedule", .get_field = get_schedule_field};
    schedule_type = tvm_type_register(-1, &info);
}

static void delete_schedule(void *self, int flags) {
    (void)flags;
    TvmSchedule *schedule = self;
    tvm_object_release(schedule->outputs);
    tvm_object_release(schedule->stages);
    tvm_object_release(schedule->requirements);
    tvm_free(schedule);
}

TvmSchedule *tvm_schedule_new(TvmArray *outputs, TvmArray *stages, TvmArray *requirements) {
    TvmSchedule *schedule =
        tvm_pool_adopt(tvm_object_new(sizeof *schedule, schedule_type, delete_schedule));
    schedule->outputs = tvm_object_retain(outputs);
    schedule->stages = tvm_object_retain(stages);
    schedule->requirements = tvm_object_retain(requirements);
    return schedule;
}

TvmSchedule *tvm_arg_schedule(TvmArgs args, int index) {
    return tvm_arg_object(args, index, schedule_type);
}

void tvm_schedule_set_stages(TvmSchedule *schedule, TvmArray *stages) {
    tvm_object_retain(stages);
    tvm_object_release(schedule->stages);
    schedule->stages = stages;
}

/* (schedule, what its `stages` were earlier) */
TVM_REGISTER(restore_stages, "te.restore_stages") {
    tvm_schedule_set_stages(tvm_arg_schedule(args, 0), tvm_arg_object(args, 1, TVM_TYPE_ARRAY));
    return tvm_value_none();
}

int64_t tvm_schedule_position(const TvmSchedule *schedule, const TvmNode *tensor) {
    for (int64_t i = 0; i < schedule->stages->count; i++) {
        const TvmNode *first = tvm_schedule_stage(schedule, i)->tensor;
        bool is_sibling = TVM_CAST(TeTensor, first)->op == TVM_CAST(TeTensor, tensor)->op &&
                          tvm_te_has_siblings(tensor);
        if (first == tensor || is_sibling) return i;
    }
    tvm_raise("tensor '%s' is not in this schedule: none of its outputs depends on it",
              tvm_te_name(tensor));
}

const TvmStageNode *tvm_schedule_stage_of(const TvmSchedule *schedule, const TvmNode *tensor) {
    return tvm_schedule_stage(schedule, tvm_schedule_position(schedule, tensor));
}

TvmNode *tvm_loop_new(TvmExpr *axis) {
    return TVM_NEW(Loop, .axis = axis, .kind = TVM_LOOP_SERIAL);
}

const TvmTensorIntrinNode *tvm_loop_intrinsic(const TvmLoopNode *loop) {
    for (int64_t i = 0; i < loop->hints->count; i++) {
        const TvmTensorIntrinNode *intrin = TVM_AS(TensorIntrin, tvm_at(loop->hints, i));
        if (intrin) return intrin;
    }
    return NULL;
}

int64_t tvm_stage_tensorized_loop(const TvmStageNode *stage) {
    for (int64_t i = 0; i < stage->loops->count; i++) {
        if (tvm_loop_intrinsic(tvm_stage_loop(stage, i))) return i;
    }
    return -1;
}

static TvmArray *outputs_with(TvmNode *tensor) {
    if (!tvm_te_has_siblings(tensor)) return TVM_LIST(tensor);
    const TvmTeTensorNode *known = TVM_CAST(TeTensor, tensor);
    return tvm_list_splice(tvm_te_outputs(known->op), known->index, 1, TVM_LIST(tensor));
}

TvmNode *tvm_stage_new(TvmNode *tensor, TvmExpr *body) {
    TvmStageNode stage = {.outputs = outputs_with(tensor), .body = body};
    stage.tensor = tvm_at(stage.outputs, 0);
    const TvmNode *op = TVM_CAST(TeTensor, tensor)->op;
    if (TVM_IS(ScanOp, op)) stage.loops = TVM_LIST(tvm_loop_new(TVM_CAST(ScanOp, op)->scan_axis));
    const TvmComputeOpNode *compute = TVM_AS(ComputeOp, op);
    if (!compute) return tvm_node_make(TVM_NODE_Stage, &stage);
    stage.axis = stage.storage = compute->axis;
    stage.reduce_axis = compute->reduce_axis;
    TvmArray *axes = tvm_list_splice(stage.axis, stage.axis->count, 0, stage.reduce_axis);
    TvmVector *loops = tvm_vector();
    for (int64_t i = 0; i < axes->count; i++) {
        tvm_vector_push(loops, tvm_loop_new(tvm_at(axes, i)));
    }
    stage.loops = tvm_vector_to_list(loops);
    return tvm_node_make(TVM_NODE_Stage, &stage);
}

TvmNode *tvm_stage_taking_over(const TvmStageNode *from, TvmNode *tensor, TvmExpr *body,
                               const TvmArray *axes) {
    TvmStageNode stage = *TVM_CAST(Stage, tvm_stage_new(tensor, body));
    if (from->step_axis)
        stage.step_axis = tvm_table_get(tvm_te_pair(from->axis, axes), from->step_axis);
    stage.first_step = from->first_step;
    return tvm_node_make(TVM_NODE_Stage, &stage);
}

int64_t tvm_stage_find_loop(const TvmStageNode *stage, const TvmExpr *axis) {
    for (int64_t i = 0; i < stage->loops->count; i++) {
        if (tvm_stage_loop(stage, i)->axis == axis) return i;
    }
    return -1;
}

int64_t tvm_stage_expect_loop(const char *primitive, const TvmStageNode *stage,
                              const TvmExpr *axis) {
    int64_t position = tvm_stage_find_loop(stage, axis);
    if (position >= 0) return position;
    const char *choices = "";
    for (int64_t i = 0; i < stage->loops->count; i++) {
        const char *name = tvm_te_axis_name(tvm_stage_loop(stage, i)->axis);
        choices = tvm_format("%s%s%s", choices, i > 0 ? ", " : "", name);
    }
    tvm_raise("%s: stage '%s' has no such loop '%s' (it was split or fused, or belongs to another "
              "stage); its loops are: %s",
              primitive, tvm_te_name(stage->tensor), tvm_te_axis_name(axis), choices);
}

bool tvm_stage_reads(const TvmStageNode *stage, const TvmNode *tensor) {
    if (stage->is_inlined) return false;
    if (stage->body) return tvm_mentions(stage->body, tensor);
    return tvm_vector_find(tvm_te_inputs(stage->tensor), tensor) >= 0;
}

bool tvm_stage_reads_any(const TvmStageNode *reader, const TvmArray *tensors) {
    for (int64_t i = 0; i < tensors->count; i++) {
        if (tvm_stage_reads(reader, tvm_at(tensors, i))) return true;
    }
    return false;
}

bool tvm_stage_has_shifted_tail(const TvmStageNode *stage) {
    for (int64_t i = 0; i < stage->relations->count; i++) {
        const TvmSplitNode *split = TVM_AS(Split, tvm_at(stage->relations, i));
        if (split && split->tail == TVM_TAIL_SHIFT) return true;
    }
    return false;
}

bool tvm_stage_is_stored_in_order(const TvmStageNode *stage) {
    for (int64_t i = 0; i < stage->storage->count; i++) {
        if (tvm_at(stage->storage, i) != tvm_at(stage->axis, i)) return false;
    }
    return stage->alignments->count == 0;
}

TvmStageEdit tvm_stage_edit(TvmArgs args) {
    TvmSchedule *schedule = tvm_arg_schedule(args, 0);
    int64_t position = tvm_schedule_position(schedule, tvm_arg_node(args, 1, TVM_NODE_TeTensor));
    /* The copy borrows the stage's fields, which must outlive its replacement. */
    tvm_pool_adopt(tvm_object_retain(schedule->stages));
    TvmStageEdit edit = {.primitive = strchr(args.function_name, '.') + 1,
                         .schedule = schedule,
                         .stage = *tvm_schedule_stage(schedule, position)};
    if (!edit.stage.body) tvm_stage_refuse(&edit, "it is not a te.compute, so it has no loops");
    if (edit.stage.is_inlined) tvm_stage_refuse(&edit, "it was inlined, so it has no loops");
    return edit;
}

void tvm_stage_commit(const TvmStageEdit *edit) {
    tvm_stage_check_calls(edit);
    tvm_stage_check_loops(edit);
    TvmSchedule *schedule = edit->schedule;
    int64_t position = tvm_schedule_position(schedule, edit->stage.tensor);
    TvmArray *stage = TVM_LIST(tvm_node_make(TVM_NODE_Stage, &edit->stage));
    tvm_schedule_set_stages(schedule, tvm_list_splice(schedule->stages, position, 1, stage));
}

void tvm_stage_commit_after(const TvmStageEdit *edit, TvmNode *producer) {
    tvm_stage_commit(edit);
    TvmSchedule *schedule = edit->schedule;
    int64_t position = tvm_schedule_position(schedule, edit->stage.tensor);
    tvm_schedule_set_stages(schedule,
                            tvm_list_splice(schedule->stages, position, 0, TVM_LIST(producer)));
}

void tvm_stage_replace_loop(TvmStageEdit *edit, int64_t position, const TvmLoopNode *loop) {
    TvmArray *replacement = TVM_LIST(tvm_node_make(TVM_NODE_Loop, loop));
    edit->stage.loops = tvm_list_splice(edit->stage.loops, position, 1, replacement);
    tvm_stage_commit(edit);
}

void tvm_stage_refuse(const TvmStageEdit *edit, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *reason = tvm_format_list(format, arguments);
    va_end(arguments);
    tvm_raise("%s: stage '%s': %s", edit->primitive, tvm_te_name(edit->stage.tensor), reason);
}

TVM_REGISTER(stage, "te.stage") {
    TvmSchedule *schedule = tvm_arg_schedule(args, 0);
    int64_t position = tvm_schedule_position(schedule, tvm_arg_node(args, 1, TVM_NODE_TeTensor));
    return schedule->stages->items[position];
}
