/* csrc/runtime/complaints.c: the wording of a refused call. */
#include "runtime/complaints.h"

#include "runtime/tensor.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* What does not fit is dropped. */
TVM_PRINTF(2) static void append(char text[TVM_PHRASE_SIZE], const char *format, ...) {
    size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, TVM_PHRASE_SIZE - length, format, arguments);
    va_end(arguments);
}

const char *tvm_param_text(const TvmProgram *program, int32_t param, char buffer[TVM_PHRASE_SIZE]) {
    const char *name = program->params[param].name;
    if (program->output_count == 0) {
        snprintf(buffer, TVM_PHRASE_SIZE, "argument %d ('%s')", param + 1, name);
    } else {
        bool is_input = param < program->param_count - program->output_count;
        snprintf(buffer, TVM_PHRASE_SIZE, "%s '%s'", is_input ? "input" : "output", name);
    }
    return buffer;
}

TvmStatus tvm_fail_param(const TvmProgram *program, int32_t param, const char *format, ...) {
    char subject[TVM_PHRASE_SIZE], complaint[2 * TVM_PHRASE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint, sizeof complaint, format, arguments);
    va_end(arguments);
    return tvm_fail("%s: %s %s", program->name, tvm_param_text(program, param, subject), complaint);
}

TvmStatus tvm_fail_sizes(const TvmProgram *program, const int64_t *values, const char *format,
                         ...) {
    char sizes[TVM_PHRASE_SIZE] = "", complaint[2 * TVM_PHRASE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint, sizeof complaint, format, arguments);
    va_end(arguments);
    for (TvmSlot slot = 0; slot < program->bound_count; slot++) {
        const TvmBinding *binding = &program->bindings[slot];
        if (binding->kind != TVM_BIND_EXTENT && !program->params[binding->param].is_size) continue;
        append(sizes, "%s%s = %" PRId64, *sizes ? ", " : " (", program->value_names[slot],
               values[slot]);
    }
    return tvm_fail("%s: %s%s%s", program->name, complaint, sizes, *sizes ? ")" : "");
}

TvmStatus tvm_fail_count(const TvmProgram *program, int32_t expected, int32_t given) {
    char names[TVM_PHRASE_SIZE] = "";
    for (int32_t param = 0; param < expected; param++) {
        append(names, "%s%s", param ? ", " : "", program->params[param].name);
    }
    return tvm_fail("%s: takes %d %s%s (%s), got %d", program->name, expected,
                    expected < program->param_count ? "input" : "argument",
                    expected == 1 ? "" : "s", names, given);
}

TvmStatus tvm_fail_running(const TvmProgram *program) {
    return tvm_fail("%s: it is already running; wait for its job or cancel that, or use a clone "
                    "for a second call at the same time",
                    program->name);
}

const char *tvm_layout_text(const TvmProgram *program, const TvmLayout *layout,
                            char text[TVM_PHRASE_SIZE]) {
    *text = '\0';
    for (int axis = 0; axis < layout->rank; axis++) {
        TvmSlot slot = layout->shape[axis];
        append(text, axis == 0 ? "{ " : ", ");
        if (program->value_names[slot]) {
            append(text, "%s", program->value_names[slot]);
        } else {
            append(text, "%" PRId64, program->values[slot]);
        }
    }
    append(text, layout->rank == 0 ? "{}" : " }");
    return text;
}

static void append_origin(char text[TVM_PHRASE_SIZE], const TvmProgram *program,
                          const TvmBinding *binding) {
    char param[TVM_PHRASE_SIZE];
    append(text, ", from ");
    if (binding->kind == TVM_BIND_EXTENT) append(text, "axis %d of ", binding->axis);
    append(text, "%s", tvm_param_text(program, binding->param, param));
}

TvmStatus tvm_fail_shape(const TvmProgram *program, const int64_t *values, int32_t param,
                         const DLTensor *given, int axis) {
    const TvmLayout *layout = &program->params[param].layout;
    char expected[TVM_PHRASE_SIZE] = "", reason[TVM_PHRASE_SIZE] = "", shape[TVM_SHAPE_TEXT_SIZE];
    tvm_layout_text(program, layout, expected);
    if (axis >= 0 && program->value_names[layout->shape[axis]]) {
        TvmSlot slot = layout->shape[axis];
        append(reason, "; %s is %" PRId64, program->value_names[slot], values[slot]);
        if (slot < program->bound_count) append_origin(reason, program, &program->bindings[slot]);
    }
    return tvm_fail_param(program, param, "must have shape %s, got %s%s", expected,
                          tvm_shape_text(given->ndim, given->shape, shape), reason);
}
