/* csrc/codegen/program/launches.c: one call's buffers and launches as data, for a host that drives
 * Metal or WebGPU itself. lua/tvm/launches.lua describes the result. */
#include "ir/error.h"
#include "ir/register.h"
#include "runtime/instance_state.h"

#include <string.h>

enum { MOST_FIELDS = 8, HEADER_BYTES = 4 * sizeof(int32_t) };

typedef struct Field {
    const char *name;
    TvmValue value;
} Field;

#define RECORD(...) record((Field[MOST_FIELDS + 1]){__VA_ARGS__})

static TvmValue record(const Field *fields) {
    TvmString *keys[MOST_FIELDS];
    TvmValue values[MOST_FIELDS];
    int count = 0;
    for (; fields[count].name; count++) {
        keys[count] = tvm_string(fields[count].name);
        values[count] = fields[count].value;
    }
    return tvm_value_object(tvm_pool_adopt(tvm_map_new(keys, values, count)));
}

static TvmValue array(const TvmValue *items, int64_t count) {
    return tvm_value_object(tvm_pool_adopt(tvm_array_new(items, count)));
}

static TvmValue bytes(const char *data, int64_t size) {
    return tvm_value_object(tvm_pool_adopt(tvm_string_new(data, (size_t)size)));
}

static TvmValue text(const char *data) {
    return tvm_value_object(tvm_string(data));
}

/* With no table, the numbers themselves. */
static TvmValue integers(const int64_t *table, const int32_t *numbers, int32_t count) {
    TvmValue *items = TVM_ALLOCATE(TvmValue, count);
    for (int32_t i = 0; i < count; i++)
        items[i] = tvm_value_int(table ? table[numbers[i]] : numbers[i]);
    return array(items, count);
}

/* ---- Buffers ---- */

static TvmValue tensor(const TvmInstance *instance, const char *role, const char *name,
                       const TvmLayout *layout) {
    char dtype[TVM_DTYPE_NAME_SIZE];
    return RECORD({"role", text(role)}, {"name", text(name)},
                  {"dtype", text(tvm_dtype_name(layout->dtype, dtype))},
                  {"shape", integers(instance->values, layout->shape, layout->rank)},
                  {"element_bytes", tvm_value_int(layout->dtype.bits / 8)});
}

static TvmValue weight(const TvmProgram *program, int32_t number) {
    const int64_t *offsets = program->weight_offsets;
    int64_t end = number + 1 < program->weight_count ? offsets[number + 1] : program->weight_bytes;
    return RECORD({"role", text("weight")},
                  {"contents", bytes(program->weights + offsets[number], end - offsets[number])});
}

/* As the program numbers them, so a scalar has a place too. */
static TvmValue buffers(const TvmInstance *instance) {
    const TvmProgram *program = instance->program;
    int32_t count = program->param_count + program->weight_count + program->tensor_count;
    TvmValue *items = TVM_ALLOCATE(TvmValue, count), *next = items;
    for (int32_t i = 0; i < program->param_count; i++) {
        const TvmParam *param = &program->params[i];
        if (!param->is_scalar && param->layout.strides)
            tvm_raise("launches: '%s' is padded; compile it compact", param->name);
        *next++ = tensor(instance,
                         param->is_scalar    ? "scalar"
                         : param->is_written ? "output"
                                             : "input",
                         param->name, &param->layout);
    }
    for (int32_t i = 0; i < program->weight_count; i++)
        *next++ = weight(program, i);
    for (int32_t i = 0; i < program->tensor_count; i++)
        *next++ =
            tensor(instance, "temporary", program->tensors[i].name, &program->tensors[i].layout);
    return array(items, count);
}

/* ---- Launches ---- */

static TvmValue scalars(const TvmInstance *instance, const TvmStep *step, const char *letters) {
    int64_t size = HEADER_BYTES + step->scalar_count * (int64_t)sizeof(int64_t);
    char *block = TVM_ALLOCATE(char, size);
    for (int32_t i = 0; i < step->scalar_count; i++) {
        int64_t word = tvm_launch_scalar(letters[i], instance->values[step->scalars[i]]);
        memcpy(block + HEADER_BYTES + i * sizeof word, &word, sizeof word);
    }
    return bytes(block, size);
}

static TvmValue launch(const TvmInstance *instance, const TvmStep *step) {
    if (!step->launch)
        tvm_raise("launches: the step '%s' is not one for the GPU, and needs the runtime",
                  step->name);
    const TvmDeviceCode *code = &instance->program->device;
    const TvmDeviceKernel *kernel = &code->kernels[step->launch - 1];
    TvmValue *checks = TVM_ALLOCATE(TvmValue, kernel->check_count);
    for (int32_t i = 0; i < kernel->check_count; i++)
        checks[i] = text(kernel->checks[i].label ? kernel->checks[i].label : "an index");
    return RECORD({"source", tvm_value_int(kernel->image + 1)}, {"entry", text(kernel->entry)},
                  {"threads", integers(NULL, kernel->threads, 3)},
                  {"blocks", integers(instance->values, step->blocks, 3)},
                  {"scalars", scalars(instance, step, kernel->scalars)},
                  {"buffers", integers(NULL, step->buffers, step->buffer_count)},
                  {"access", text(step->access ? step->access : "")},
                  {"checks", array(checks, kernel->check_count)});
}

static bool has_work(const TvmInstance *instance, const TvmStep *step) {
    const int64_t *values = instance->values;
    if (!step->launch) return values[step->tasks] > 0;
    return values[step->blocks[0]] > 0 && values[step->blocks[1]] > 0 &&
           values[step->blocks[2]] > 0;
}

static TvmValue launches(const TvmInstance *instance) {
    const TvmProgram *program = instance->program;
    TvmValue *items = TVM_ALLOCATE(TvmValue, program->step_count);
    int32_t count = 0;
    for (int32_t i = 0; i < program->step_count; i++) {
        if (has_work(instance, &program->steps[i]))
            items[count++] = launch(instance, &program->steps[i]);
    }
    return array(items, count);
}

static TvmValue sources(const TvmDeviceCode *code) {
    TvmValue *items = TVM_ALLOCATE(TvmValue, code->image_count);
    for (int32_t i = 0; i < code->image_count; i++)
        items[i] = bytes(code->images[i].bytes, code->images[i].size);
    return array(items, code->image_count);
}

/* (executable, an argument for each of its first params) */
TVM_REGISTER(launches, "codegen.launches") {
    TvmExecutable *executable = tvm_arg_object(args, 0, tvm_executable_type());
    const TvmProgram *program = &executable->program;
    bool is_wgsl = program->device.api == TVM_API_WEBGPU; /* whose offsets have 32 bits */
    if (!is_wgsl && program->device.api != TVM_API_METAL)
        tvm_raise("launches: '%s' is not for the target 'metal' or 'webgpu'", program->name);
    if (executable->obstacle && program->bound_count > 0)
        tvm_raise("launches: open sizes need code for this processor: %s", executable->obstacle);
    if (args.count - 1 > program->param_count) tvm_raise("launches: too many arguments");
    TvmInstance *instance = tvm_pool_adopt(tvm_instance_new(executable));
    if (tvm_arguments_accept(instance, args.values + 1, args.count - 1))
        tvm_raise("%s", tvm_error_message());
    TvmValue listed = launches(instance);
    return RECORD({"sources", sources(&program->device)}, {"buffers", buffers(instance)},
                  {"launches", listed},
                  {"most_bytes", tvm_value_int(is_wgsl ? INT32_MAX : INT64_MAX)});
}
