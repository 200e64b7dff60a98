/* rocks/runtime/binding.c: tvm/binding.h. No Lua module refers to it, so none grows by it. */
#include "tvm/binding.h"

#include "runtime/complaints.h"
#include "runtime/model/inside.h"

/* ---- Models ---- */

static TvmStatus run_new(TvmModel *model, const DLTensor *inputs, TvmValue *args) {
    const TvmModelFace *face = &model->face;
    for (int32_t i = 0; i < face->output_count; i++) {
        TvmTensorInfo info;
        bool is_tensor = tvm_model_layout(model, face->ports[face->input_count + i]);
        if (!is_tensor && tvm_model_get_output(model, i, &info)) return TVM_FAILED;
    }
    for (int32_t i = 0; i < face->input_count; i++) {
        args[i] = tvm_value_object(tvm_tensor_view_new(&inputs[i], NULL));
        if (args[i].as_object) continue;
        return tvm_fail("%s: input '%s' is not valid: %s", face->program->name,
                        tvm_model_port_name(face, face->ports[i]), tvm_error_message());
    }
    /* The VM makes the outputs that it is not given, of their exact sizes. */
    if (!model->vm && tvm_model_allocate_outputs(model, args, true)) return TVM_FAILED;
    return tvm_model_call(model, args, NULL, NULL);
}

TvmStatus tvm_model_run_new(TvmModel *model, const DLTensor *inputs, TvmTensor **outputs) {
    if (tvm_model_expect(model)) return TVM_FAILED;
    const TvmModelFace *face = &model->face;
    TvmArray *args = tvm_array_new(NULL, face->input_count + face->output_count);
    TvmStatus status = args ? run_new(model, inputs, args->items) : TVM_FAILED;
    for (int32_t i = 0; status == TVM_OK && i < face->output_count; i++) {
        outputs[i] = tvm_object_retain(args->items[face->input_count + i].as_object);
    }
    tvm_object_release(args);
    return status;
}

TvmStatus tvm_model_get_param(const TvmModel *model, int32_t index, TvmParamInfo *info) {
    int32_t input_count = tvm_model_get_input_count(model);
    *info = (TvmParamInfo){.is_written = index >= input_count};
    return info->is_written ? tvm_model_get_output(model, index - input_count, &info->tensor)
                            : tvm_model_get_input(model, index, &info->tensor);
}

/* ---- Kernels ---- */

/* NULL, with an error, if a host passes on what a failed load gave. */
static TvmInstance *instance_of(const TvmFunction *kernel) {
    if (!kernel) tvm_fail("the kernel is NULL");
    return kernel ? kernel->handle : NULL;
}

int32_t tvm_kernel_get_param_count(const TvmFunction *kernel) {
    const TvmInstance *instance = instance_of(kernel);
    return instance ? instance->program->param_count : 0;
}

TvmStatus tvm_kernel_get_param(const TvmFunction *kernel, int32_t index, TvmParamInfo *info) {
    const TvmInstance *instance = instance_of(kernel);
    if (!instance) return TVM_FAILED;
    const TvmProgram *program = instance->program;
    if (index < 0 || index >= program->param_count) {
        return tvm_fail("%s: there is no param %d; it has %d", program->name, index,
                        program->param_count);
    }
    const TvmParam *param = &program->params[index];
    const TvmLayout *layout = &param->layout;
    *info = (TvmParamInfo){{.name = param->name, .dtype = layout->dtype, .rank = layout->rank},
                           param->is_scalar,
                           param->is_written};
    for (int axis = 0; axis < layout->rank; axis++) {
        TvmSlot slot = layout->shape[axis];
        info->tensor.dimensions[axis] = program->value_names[slot];
        info->tensor.shape[axis] = program->value_names[slot] ? -1 : program->values[slot];
    }
    return TVM_OK;
}

TvmFunction *tvm_kernel_clone(const TvmFunction *kernel) {
    const TvmInstance *original = instance_of(kernel);
    TvmInstance *instance = original ? tvm_instance_new(original->executable) : NULL;
    TvmFunction *clone = instance ? tvm_instance_function_new(instance) : NULL;
    tvm_object_release(instance);
    return clone;
}

static TvmStatus allocate_outputs(TvmInstance *instance, TvmValue *args, int32_t count) {
    const TvmProgram *program = instance->program;
    /* Otherwise a size that only an output has would be that of the last call. */
    instance->accepted_count = -1;
    if (tvm_arguments_accept(instance, args, count)) return TVM_FAILED;
    for (int32_t i = count; i < program->param_count; i++) {
        if (!program->params[i].is_written) return tvm_fail_param(program, i, "is needed");
        const TvmLayout *layout = &program->params[i].layout;
        int64_t shape[TVM_MAX_RANK];
        tvm_read_slots(instance, layout->shape, layout->rank, shape);
        TvmTensor *output = tvm_tensor_new(layout->rank, shape, layout->dtype);
        if (!output) return tvm_fail_param(program, i, "cannot be made: %s", tvm_error_message());
        args[i] = tvm_value_object(output);
        TvmSpan span = tvm_tensor_span(&output->dl);
        memset(output->dl.data, 0, span.end - span.begin);
    }
    return TVM_OK;
}

TvmStatus tvm_kernel_allocate_outputs(const TvmFunction *kernel, TvmValue *args, int32_t count) {
    TvmInstance *instance = instance_of(kernel);
    if (!instance) return TVM_FAILED;
    const TvmProgram *program = instance->program;
    if (count < 0 || count > program->param_count) {
        return tvm_fail_count(program, program->param_count, count);
    }
    if (tvm_call_enter(&instance->is_running, program)) return TVM_FAILED;
    return tvm_call_leave(&instance->is_running, allocate_outputs(instance, args, count));
}
