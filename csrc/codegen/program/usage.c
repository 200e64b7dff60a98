/* csrc/codegen/program/usage.c: record the options `state`, `dims` and `realtime` in a program. */
#include "codegen/program/builder.h"
#include "ir/register.h"

static void add_feedbacks(TvmBuilder *memory, TvmUsage *usage, const TvmArray *given) {
    TvmFeedback *feedbacks = TVM_KEEP(memory, TvmFeedback, given->count);
    TvmArgs rows = {"state", given->items, (int32_t)given->count};
    for (int32_t i = 0; i < rows.count; i++) {
        TvmArgs fields = tvm_arg_items(rows, i);
        feedbacks[i] =
            (TvmFeedback){(int32_t)tvm_arg_int(fields, 0), (int32_t)tvm_arg_int(fields, 1),
                          (int32_t)tvm_arg_int(fields, 2), tvm_arg_bool(fields, 3)};
    }
    usage->feedback_count = rows.count;
    usage->feedbacks = feedbacks;
}

static void add_limits(TvmBuilder *memory, TvmProgram *program, const TvmMap *by_name) {
    int64_t *limits = TVM_KEEP(memory, int64_t, program->bound_count);
    for (TvmSlot slot = 0; slot < program->bound_count; slot++) {
        TvmValue limit = tvm_map_get(by_name, program->value_names[slot]);
        if (limit.type != TVM_TYPE_NONE) tvm_value_to_int(limit, &limits[slot]);
    }
    program->usage.limit_count = program->bound_count;
    program->usage.limits = limits;
}

static void add_scales(TvmBuilder *memory, TvmUsage *usage, TvmArgs rows) {
    TvmScale *scales = TVM_KEEP(memory, TvmScale, rows.count);
    for (int32_t i = 0; i < rows.count; i++) {
        TvmArgs fields = tvm_arg_items(rows, i);
        const char *name = tvm_arg_string(fields, 0);
        scales[i].name = tvm_builder_keep_text(memory, name);
        scales[i].scale = tvm_arg(fields, 1).as_float;
        scales[i].zero_point = tvm_arg_int(fields, 2);
    }
    usage->scale_count = rows.count;
    usage->scales = scales;
}

/* (executable, is_realtime, a list of { input, output, growing axes, is_shown }, limits or none,
 * a list of { name, scale as a float, zero point })
 * Nothing may have been made from the executable yet. */
TVM_REGISTER(set_usage, "codegen.set_usage") {
    TvmBuilder memory = {.executable = tvm_arg_object(args, 0, tvm_executable_type())};
    TvmProgram *program = &memory.executable->program;
    program->usage.is_realtime = tvm_arg_bool(args, 1);
    add_feedbacks(&memory, &program->usage, tvm_arg_object(args, 2, TVM_TYPE_ARRAY));
    if (tvm_arg(args, 3).type != TVM_TYPE_NONE) {
        add_limits(&memory, program, tvm_arg_object(args, 3, TVM_TYPE_MAP));
    }
    add_scales(&memory, &program->usage, tvm_arg_items(args, 4));
    return tvm_value_none();
}
