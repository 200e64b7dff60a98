/* csrc/te/schedule.c: making a schedule, and finding and replacing its stages. */
#include "te/schedule.h"

#include "arith/analyzer.h"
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

TvmSchedule *tvm_arg_schedule(TvmArgs args, int index) {
    return tvm_arg_object(args, index, schedule_type);
}

void tvm_schedule_set_stages(TvmSchedule *schedule, TvmArray *stages) {
    tvm_object_retain(stages);
    tvm_object_release(schedule->stages);
    schedule->stages = stages;
}

int64_t tvm_schedule_position(const TvmSchedule *schedule, const TvmNode *tensor) {
    for (int64_t i = 0; i < schedule->stages->count; i++) {
        if (tvm_schedule_stage(schedule, i)->tensor == tensor) return i;
    }
    tvm_raise("tensor '%s' is not in this schedule: none of its outputs depends on it",
              tvm_te_name(tensor));
}

TvmArray *tvm_list_splice(const TvmArray *list, int64_t position, int64_t removed,
                          const TvmArray *inserted) {
    TvmVector *items = tvm_vector();
    for (int64_t i = 0; i < position; i++) {
        tvm_vector_push(items, tvm_at(list, i));
    }
    for (int64_t i = 0; inserted && i < inserted->count; i++) {
        tvm_vector_push(items, tvm_at(inserted, i));
    }
    for (int64_t i = position + removed; i < list->count; i++) {
        tvm_vector_push(items, tvm_at(list, i));
    }
    return tvm_vector_to_list(items);
}

TvmNode *tvm_loop_new(TvmExpr *axis) {
    return TVM_NEW(Loop, .axis = axis, .kind = TVM_LOOP_SERIAL);
}

TvmNode *tvm_stage_new(TvmNode *tensor, TvmExpr *body) {
    const TvmComputeOpNode *op = TVM_AS(ComputeOp, TVM_CAST(TeTensor, tensor)->op);
    if (!op) return TVM_NEW(Stage, .tensor = tensor);
    TvmArray *axes = tvm_list_splice(op->axis, op->axis->count, 0, op->reduce_axis);
    TvmVector *loops = tvm_vector();
    for (int64_t i = 0; i < axes->count; i++) {
        tvm_vector_push(loops, tvm_loop_new(tvm_at(axes, i)));
    }
    return TVM_NEW(Stage, .tensor = tensor, .axis = op->axis, .reduce_axis = op->reduce_axis,
                   .body = body, .loops = tvm_vector_to_list(loops), .storage = op->axis);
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

static TvmVector *inputs_of(const TvmNode *tensor) {
    const TvmNode *op = TVM_CAST(TeTensor, tensor)->op;
    if (TVM_IS(ComputeOp, op)) return tvm_te_tensors_read(TVM_CAST(ComputeOp, op)->body);
    return TVM_IS(ExternOp, op) ? tvm_vector_from_list(TVM_CAST(ExternOp, op)->inputs)
                                : tvm_vector();
}

bool tvm_stage_reads(const TvmStageNode *stage, const TvmNode *tensor) {
    if (stage->is_inlined) return false;
    if (stage->body) return tvm_mentions(stage->body, tensor);
    return tvm_vector_find(inputs_of(stage->tensor), tensor) >= 0;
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
    TvmSchedule *schedule = edit->schedule;
    int64_t position = tvm_schedule_position(schedule, edit->stage.tensor);
    TvmArray *stage = TVM_LIST(tvm_node_make(TVM_NODE_Stage, &edit->stage));
    tvm_schedule_set_stages(schedule, tvm_list_splice(schedule->stages, position, 1, stage));
}

void tvm_stage_refuse(const TvmStageEdit *edit, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *reason = tvm_format_list(format, arguments);
    va_end(arguments);
    tvm_raise("%s: stage '%s': %s", edit->primitive, tvm_te_name(edit->stage.tensor), reason);
}

static TvmVector *tensors_needed(const TvmArray *outputs) {
    TvmVector *pending = tvm_vector_from_list(outputs), *needed = tvm_vector();
    TvmTable *seen = tvm_table();
    while (pending->count > 0) {
        TvmNode *tensor = pending->items[--pending->count];
        if (tvm_table_get(seen, tensor)) continue;
        tvm_table_set(seen, tensor, tensor);
        tvm_vector_push(needed, tensor);
        TvmVector *inputs = inputs_of(tensor);
        for (int64_t i = 0; i < inputs->count; i++) {
            tvm_vector_push(pending, inputs->items[i]);
        }
    }
    /* A tensor is made after those that it reads, so age puts producers first. */
    tvm_sort_by_age(needed);
    return needed;
}

/* Two negative extents, once fused, would make a loop that runs. */
static void require_shape(const TvmNode *tensor, TvmVector *requirements) {
    const TvmArray *shape = TVM_CAST(TeTensor, tensor)->shape;
    for (int i = 0; i < shape->count; i++) {
        TvmExpr *extent = tvm_at(shape, i);
        if (TVM_IS(IntImm, extent)) continue;
        TvmExpr *condition = tvm_simplify(tvm_analyzer(), tvm_le(tvm_int(0), extent));
        if (tvm_is_int(condition, true)) continue;
        const char *message = tvm_format("axis %d of '%s' would have a negative extent, %s", i,
                                         tvm_te_name(tensor), tvm_node_text(extent));
        tvm_vector_push(requirements, TVM_NEW(Requirement, .condition = condition,
                                              .message = tvm_string(message)));
    }
}

TVM_REGISTER(create_schedule, "te.create_schedule") {
    TvmArray *outputs = tvm_arg_list_of(args, 0, TVM_NODE_TeTensor);
    if (outputs->count == 0) tvm_raise("te.create_schedule needs at least one tensor");
    TvmVector *tensors = tensors_needed(outputs), *stages = tvm_vector();
    TvmVector *requirements = tvm_vector(), *results = tvm_vector_from_list(outputs);
    for (int64_t i = 0; i < tensors->count; i++) {
        TvmNode *tensor = tensors->items[i];
        const TvmArray *declared = TVM_CAST(TeTensor, tensor)->requirements;
        for (int64_t j = 0; j < declared->count; j++)
            tvm_vector_push(requirements, tvm_at(declared, j));
        bool is_argument = TVM_IS(PlaceholderOp, TVM_CAST(TeTensor, tensor)->op) ||
                           tvm_vector_find(results, tensor) >= 0;
        if (!is_argument) require_shape(tensor, requirements);
        tvm_vector_push(stages, tvm_stage_new(tensor, tvm_te_check_reads(tensor, requirements)));
    }
    TvmSchedule *schedule =
        tvm_pool_adopt(tvm_object_new(sizeof *schedule, schedule_type, delete_schedule));
    schedule->outputs = tvm_object_retain(outputs);
    schedule->requirements = tvm_object_retain(tvm_vector_to_list(requirements));
    tvm_schedule_set_stages(schedule, tvm_vector_to_list(stages));
    return tvm_value_object(schedule);
}

TVM_REGISTER(stage, "te.stage") {
    TvmSchedule *schedule = tvm_arg_schedule(args, 0);
    int64_t position = tvm_schedule_position(schedule, tvm_arg_node(args, 1, TVM_NODE_TeTensor));
    return schedule->stages->items[position];
}
