/* csrc/runtime/module/tables.c: a program's tables in a module, with the range of each number.
 *
 * A new field of executable.h goes at the end of its record, and 0 must mean what its absence
 * did. docs/module-format.md lists the fields. */
#include "runtime/devices.h"
#include "runtime/module/codec.h"

#include <string.h>

static int32_t buffer_count(const TvmProgram *program) {
    return program->param_count + program->weight_count + program->tensor_count;
}

static void code_slot(TvmCodec *codec, const TvmSlot *slot, const TvmProgram *program) {
    tvm_code_int(codec, slot, 0, program->value_count);
}

/* A scalar's has no use for a slot, which a program need not have. */
static void code_slot_if(TvmCodec *codec, bool is_used, const TvmSlot *slot,
                         const TvmProgram *program) {
    if (is_used) code_slot(codec, slot, program);
}

static void code_layout(TvmCodec *codec, const TvmLayout *layout, const TvmProgram *program) {
    bool has_strides = layout->strides != NULL;
    tvm_code_dtype(codec, &layout->dtype);
    tvm_code_int(codec, &layout->rank, 0, TVM_MAX_RANK + 1);
    tvm_code_ints(codec, &layout->shape, layout->rank, 0, program->value_count);
    tvm_code_bool(codec, &has_strides);
    if (has_strides) tvm_code_ints(codec, &layout->strides, layout->rank, 0, program->value_count);
}

static void code_param(TvmCodec *codec, const TvmParam *param, const TvmProgram *program) {
    tvm_code_text(codec, &param->name);
    code_layout(codec, &param->layout, program);
    tvm_code_bool(codec, &param->is_scalar);
    tvm_code_bool(codec, &param->is_written);
    tvm_code_bool(codec, &param->is_planned);
    tvm_code_bool(codec, &param->is_size);
    code_slot_if(codec, param->is_scalar, &param->slot, program);
}

static void code_alias(TvmCodec *codec, const TvmAlias *alias, const TvmProgram *program) {
    tvm_code_int(codec, &alias->input, 0, program->param_count);
    tvm_code_int(codec, &alias->output, 0, program->param_count);
    tvm_code_int(codec, &alias->copy_step, -1, program->step_count);
}

static void code_binding(TvmCodec *codec, const TvmBinding *binding, const TvmProgram *program) {
    tvm_code_int(codec, (const int32_t *)&binding->kind, 0, TVM_BIND_STRIDE + 1);
    tvm_code_int(codec, &binding->param, 0, program->param_count);
    if (codec->status == TVM_OK && binding->kind != TVM_BIND_SCALAR)
        tvm_code_int(codec, &binding->axis, 0, program->params[binding->param].layout.rank);
}

static void code_requirement(TvmCodec *codec, const TvmRequirement *requirement,
                             const TvmProgram *program) {
    code_slot(codec, &requirement->slot, program);
    tvm_code_text(codec, &requirement->message);
}

static void code_tensor(TvmCodec *codec, const TvmArenaTensor *tensor, const TvmProgram *program) {
    tvm_code_text(codec, &tensor->name);
    code_layout(codec, &tensor->layout, program);
    tvm_code_int(codec, &tensor->first_step, 0, program->step_count);
    tvm_code_int(codec, &tensor->last_step, tensor->first_step, program->step_count);
}

/* The arena's planner relies on both orders. Ties are by position, so each tensor dies once. */
static void code_release_order(TvmCodec *codec, const TvmProgram *program) {
    tvm_code_ints(codec, &program->release_order, program->tensor_count, 0, program->tensor_count);
    const TvmArenaTensor *tensors = program->tensors;
    for (int32_t i = 1; codec->status == TVM_OK && i < program->tensor_count; i++) {
        int32_t earlier = program->release_order[i - 1], later = program->release_order[i];
        int32_t gap = tensors[later].last_step - tensors[earlier].last_step;
        tvm_codec_expect(codec, tensors[i - 1].first_step <= tensors[i].first_step &&
                                    (gap ? gap > 0 : earlier < later));
    }
}

static void code_operand(TvmCodec *codec, const TvmPackedOperand *operand,
                         const TvmProgram *program) {
    code_layout(codec, &operand->layout, program);
    tvm_code_int(codec, &operand->buffer, -1, buffer_count(program));
    code_slot_if(codec, operand->buffer < 0, &operand->slot, program);
}

static void code_step(TvmCodec *codec, const TvmStep *step, const TvmProgram *program) {
    tvm_code_text(codec, &step->name);
    tvm_code_text_or_null(codec, &step->callee);
    tvm_code_int(codec, &step->kernel, -1, program->kernel_count);
    code_slot(codec, &step->tasks, program);
    code_slot(codec, &step->work, program);
    code_slot(codec, &step->scratch_bytes, program);
    tvm_code_count(codec, &step->buffer_count);
    tvm_code_ints(codec, &step->buffers, step->buffer_count, 0, buffer_count(program));
    tvm_code_count(codec, &step->scalar_count);
    tvm_code_ints(codec, &step->scalars, step->scalar_count, 0, program->value_count);
    tvm_code_count(codec, &step->operand_count);
    TVM_CODE_RECORDS(codec, step->operands, step->operand_count, code_operand, program)
    tvm_code_count(codec, &step->launch);
    tvm_codec_expect(codec, step->launch ? !step->callee : step->callee || step->kernel >= 0);
    for (int axis = 0; axis < 3; axis++)
        code_slot_if(codec, step->launch, &step->blocks[axis], program);
    tvm_code_text_or_null(codec, &step->access);
}

static void code_counts(TvmCodec *codec, const TvmProgram *program) {
    tvm_code_count(codec, &program->param_count);
    tvm_code_int(codec, &program->output_count, 0, program->param_count + 1);
    tvm_code_count(codec, &program->alias_count);
    tvm_code_count(codec, &program->value_count);
    tvm_code_int(codec, &program->bound_count, 0, program->value_count + 1);
    tvm_code_count(codec, &program->requirement_count);
    tvm_code_count(codec, &program->weight_count);
    tvm_code_count(codec, &program->tensor_count);
    tvm_code_count(codec, &program->kernel_count);
    tvm_code_count(codec, &program->step_count);
}

static void code_values(TvmCodec *codec, const TvmProgram *program) {
    int32_t count = program->value_count;
    const int64_t *values = tvm_code_array(codec, &program->values, count, sizeof *values);
    const char *const *names = tvm_code_array(codec, &program->value_names, count, sizeof *names);
    for (int32_t i = 0; values && names && i < count; i++) {
        tvm_code_bits(codec, &values[i]);
        (i < program->bound_count ? tvm_code_text : tvm_code_text_or_null)(codec, &names[i]);
    }
}

static void code_weights(TvmCodec *codec, const TvmProgram *program) {
    tvm_code_size(codec, &program->weight_bytes);
    tvm_codec_expect(codec, program->weight_bytes % TVM_ALIGNMENT == 0);
    const int64_t *offsets =
        tvm_code_array(codec, &program->weight_offsets, program->weight_count, sizeof *offsets);
    for (int32_t i = 0; offsets && i < program->weight_count; i++) {
        tvm_code_size(codec, &offsets[i]);
        tvm_codec_expect(codec,
                         offsets[i] <= program->weight_bytes && offsets[i] % TVM_ALIGNMENT == 0);
    }
}

static void code_feedback(TvmCodec *codec, const TvmFeedback *feedback, const TvmProgram *program) {
    (void)program;
    tvm_code_count(codec, &feedback->input);
    tvm_code_count(codec, &feedback->output);
    tvm_code_int(codec, &feedback->growing_axes, 0, 1 << TVM_MAX_RANK);
    tvm_code_int(codec, &feedback->is_shown, 0, 2);
}

static void code_scale(TvmCodec *codec, const TvmScale *scale, const TvmProgram *program) {
    (void)program;
    tvm_code_text(codec, &scale->name);
    tvm_code_bits(codec, &scale->scale);
    tvm_code_bits(codec, &scale->zero_point);
}

static void code_usage(TvmCodec *codec, const TvmUsage *usage, const TvmProgram *program) {
    tvm_code_int(codec, &usage->is_realtime, 0, 2);
    tvm_code_count(codec, &usage->feedback_count);
    TVM_CODE_RECORDS(codec, usage->feedbacks, usage->feedback_count, code_feedback, program)
    tvm_code_count(codec, &usage->limit_count);
    tvm_codec_expect(codec, usage->limit_count == 0 || usage->limit_count == program->bound_count);
    const int64_t *limits =
        tvm_code_array(codec, &usage->limits, usage->limit_count, sizeof *limits);
    for (int32_t i = 0; limits && i < usage->limit_count; i++)
        tvm_code_bits(codec, &limits[i]);
    tvm_code_count(codec, &usage->scale_count);
    TVM_CODE_RECORDS(codec, usage->scales, usage->scale_count, code_scale, program)
}

static void code_image(TvmCodec *codec, const TvmDeviceImage *image, const TvmDeviceCode *device) {
    (void)device;
    tvm_code_blob(codec, &image->bytes, &image->size);
}

static void code_check(TvmCodec *codec, const TvmLaunchCheck *check, const TvmDeviceCode *device) {
    (void)device;
    tvm_code_int(codec, &check->status, TVM_KERNEL_BAD_INDEX, TVM_KERNEL_ASSERT_BAD_INDEX + 1);
    tvm_code_text_or_null(codec, &check->label);
    tvm_codec_expect(codec, check->status == TVM_KERNEL_BAD_INDEX ||
                                (check->label && check->status != TVM_KERNEL_CALL_FAILED));
}

static void code_device_kernel(TvmCodec *codec, const TvmDeviceKernel *kernel,
                               const TvmDeviceCode *device) {
    tvm_code_int(codec, &kernel->image, 0, device->image_count);
    tvm_code_text(codec, &kernel->entry);
    for (int axis = 0; axis < 3; axis++)
        tvm_code_int(codec, &kernel->threads[axis], 1, 1 << 20);
    tvm_code_text(codec, &kernel->scalars);
    tvm_code_count(codec, &kernel->shared_bytes);
    tvm_code_count(codec, &kernel->dynamic_shared_bytes);
    tvm_code_count(codec, &kernel->check_count);
    TVM_CODE_RECORDS(codec, kernel->checks, kernel->check_count, code_check, device)
}

static bool fits_device_code(const TvmStep *step, const TvmDeviceCode *device) {
    size_t count = (size_t)(step->callee ? step->operand_count : step->buffer_count);
    if (step->access && strlen(step->access) != count) return false;
    if (step->launch == 0 || step->launch > device->kernel_count) return step->launch == 0;
    const char *letters = device->kernels[step->launch - 1].scalars;
    return strspn(letters, "lf") == (size_t)step->scalar_count && !letters[step->scalar_count];
}

static void code_device(TvmCodec *codec, const TvmDeviceCode *device, const TvmProgram *program) {
    tvm_code_count(codec, &device->api);
    tvm_code_count(codec, &device->features);
    bool is_known = device->api != kDLCPU && tvm_device_kind(device->api);
    if ((device->api && !is_known) || device->features >= TVM_FEATURE_LIMIT)
        tvm_codec_fail_newer(codec, "its device");
    tvm_code_count(codec, &device->warp_size);
    tvm_code_count(codec, &device->image_count);
    tvm_code_count(codec, &device->kernel_count);
    tvm_codec_expect(codec, device->api || device->kernel_count == 0);
    TVM_CODE_RECORDS(codec, device->images, device->image_count, code_image, device)
    TVM_CODE_RECORDS(codec, device->kernels, device->kernel_count, code_device_kernel, device)
    for (int32_t i = 0; codec->status == TVM_OK && i < program->step_count; i++)
        tvm_codec_expect(codec, fits_device_code(&program->steps[i], device));
}

static void code_program(TvmCodec *codec, const TvmProgram *program) {
    tvm_code_text(codec, &program->name);
    tvm_code_count(codec, &program->threads);
    code_counts(codec, program);
    tvm_code_int(codec, &program->plan_kernel, -1, program->kernel_count);
    code_values(codec, program);
    code_weights(codec, program);
    TVM_CODE_RECORDS(codec, program->params, program->param_count, code_param, program)
    TVM_CODE_RECORDS(codec, program->aliases, program->alias_count, code_alias, program)
    TVM_CODE_RECORDS(codec, program->bindings, program->bound_count, code_binding, program)
    TVM_CODE_RECORDS(codec, program->requirements, program->requirement_count, code_requirement,
                     program)
    TVM_CODE_RECORDS(codec, program->tensors, program->tensor_count, code_tensor, program)
    code_release_order(codec, program);
    TVM_CODE_RECORDS(codec, program->steps, program->step_count, code_step, program)
    code_usage(codec, &program->usage, program);
    code_device(codec, &program->device, program);
}

static void take_shares(TvmCodec *codec, TvmProgram *program) {
    if (!tvm_codec_expect(codec, program->weight_bytes <= codec->weight_bytes &&
                                     program->kernel_count <= codec->kernel_count))
        return;
    program->weights = codec->weights;
    program->kernels = codec->kernels;
    codec->weights += program->weight_bytes;
    codec->weight_bytes -= program->weight_bytes;
    codec->kernels += program->kernel_count;
    codec->kernel_count -= program->kernel_count;
}

void tvm_code_executable(TvmCodec *codec, TvmExecutable **field, TvmObject *code) {
    if (codec->status != TVM_OK) return;
    if (tvm_codec_is_reading(codec)) *field = tvm_executable_new();
    if (!*field) {
        codec->status = TVM_FAILED;
        return;
    }
    size_t begun = tvm_code_begin_record(codec);
    code_program(codec, &(*field)->program);
    tvm_code_end_record(codec, begun);
    if (!tvm_codec_is_reading(codec)) return;
    (*field)->code = tvm_object_retain(code);
    take_shares(codec, &(*field)->program);
}
