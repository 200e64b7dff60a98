/* csrc/runtime/model/host.c: the calls of tvm/runtime.h that take a host's own DLTensors.
 *
 * The model keeps a view for each argument, and points it at the host's memory, so a call copies
 * and allocates nothing. */
#include "runtime/model/inside.h"

#include <string.h>

/* ---- The signature ---- */

int32_t tvm_model_get_input_count(const TvmModel *model) {
    return model ? model->face.input_count : 0;
}

int32_t tvm_model_get_output_count(const TvmModel *model) {
    return model ? model->face.output_count : 0;
}

static TvmStatus fail_port(const TvmModel *model, int32_t argument, const char *complaint) {
    const TvmModelFace *face = &model->face;
    return tvm_fail("%s: %s '%s' %s", face->program->name,
                    argument < face->input_count ? "input" : "output",
                    tvm_model_port_name(face, face->ports[argument]), complaint);
}

static TvmStatus check_is_tensor(const TvmModel *model, int32_t argument) {
    int32_t port = model->face.ports[argument];
    bool is_scalar = !model->vm && model->face.program->params[port].is_scalar;
    if (tvm_model_layout(model, port) && !is_scalar) return TVM_OK;
    return fail_port(model, argument, "is not a plain tensor, so C cannot pass it");
}

static bool is_sized_by_run(const TvmModel *model, int32_t argument) {
    return model->vm && argument >= model->face.input_count &&
           model->face.bytecode->ports[model->face.ports[argument]].is_sized_by_run;
}

/* With no `values`, an open extent is -1. */
static TvmStatus describe(const TvmModel *model, int32_t argument, const int64_t *values,
                          TvmTensorInfo *info) {
    if (check_is_tensor(model, argument)) return TVM_FAILED;
    const TvmProgram *program = model->face.program;
    int32_t port = model->face.ports[argument];
    const TvmLayout *layout = tvm_model_layout(model, port);
    *info = (TvmTensorInfo){.name = tvm_model_port_name(&model->face, port),
                            .dtype = layout->dtype,
                            .rank = layout->rank,
                            .is_sized_by_run = is_sized_by_run(model, argument)};
    for (int axis = 0; axis < layout->rank; axis++) {
        TvmSlot slot = layout->shape[axis];
        info->dimensions[axis] = program->value_names[slot];
        int64_t declared = program->value_names[slot] ? -1 : program->values[slot];
        info->shape[axis] = values ? values[slot] : declared;
    }
    for (int32_t i = 0; i < program->usage.scale_count; i++) {
        const TvmScale *entry = &program->usage.scales[i];
        if (strcmp(entry->name, info->name) != 0) continue;
        info->scale = entry->scale;
        info->zero_point = entry->zero_point;
    }
    return TVM_OK;
}

static TvmStatus check_index(const TvmModel *model, const char *role, int32_t index,
                             int32_t count) {
    if (index >= 0 && index < count) return TVM_OK;
    return tvm_fail("%s: there is no %s %d; it has %d", model->face.program->name, role, index,
                    count);
}

TvmStatus tvm_model_get_input(const TvmModel *model, int32_t index, TvmTensorInfo *info) {
    if (tvm_model_expect(model)) return TVM_FAILED;
    if (check_index(model, "input", index, model->face.input_count)) return TVM_FAILED;
    return describe(model, index, NULL, info);
}

TvmStatus tvm_model_get_output(const TvmModel *model, int32_t index, TvmTensorInfo *info) {
    if (tvm_model_expect(model)) return TVM_FAILED;
    if (check_index(model, "output", index, model->face.output_count)) return TVM_FAILED;
    return describe(model, model->face.input_count + index, NULL, info);
}

/* ---- Views ---- */

TvmStatus tvm_model_reserve_views(TvmModel *model) {
    if (model->views) return TVM_OK;
    int32_t count = model->face.input_count + model->face.output_count;
    TvmArray *views = tvm_array_new(NULL, count);
    for (int32_t i = 0; views && i < count; i++) {
        views->items[i] = tvm_value_object(tvm_tensor_pointer_new());
        if (views->items[i].as_object) continue;
        tvm_object_release(views);
        return TVM_FAILED;
    }
    model->views = views;
    return views ? TVM_OK : TVM_FAILED;
}

static TvmStatus point_views(TvmModel *model, int32_t first, int32_t count,
                             const DLTensor *tensors) {
    for (int32_t argument = first; argument < first + count; argument++) {
        TvmTensor *view = (TvmTensor *)model->views->items[argument].as_object;
        if (check_is_tensor(model, argument)) return TVM_FAILED;
        if (!tensors) return fail_port(model, argument, "is NULL");
        if (tvm_tensor_point(view, &tensors[argument - first]) == TVM_OK) continue;
        tvm_fail("is not valid: %s", tvm_error_message());
        return fail_port(model, argument, tvm_error_message());
    }
    return TVM_OK;
}

static TvmStatus point_at_inputs(TvmModel *model, const DLTensor *inputs) {
    if (tvm_model_reserve_views(model)) return TVM_FAILED;
    return point_views(model, 0, model->face.input_count, inputs);
}

static TvmStatus point_at_all(TvmModel *model, const DLTensor *inputs, const DLTensor *outputs) {
    if (point_at_inputs(model, inputs)) return TVM_FAILED;
    return point_views(model, model->face.input_count, model->face.output_count, outputs);
}

void tvm_model_report_shapes(const TvmModel *model, DLTensor *outputs) {
    for (int32_t i = 0; model->vm && i < model->face.output_count; i++) {
        int32_t argument = model->face.input_count + i;
        const DLTensor *result = tvm_tensor_of(model->views->items[argument]);
        if (!is_sized_by_run(model, argument) || result->ndim == 0) continue;
        memcpy(outputs[i].shape, result->shape, result->ndim * sizeof(int64_t));
        if (!outputs[i].strides) continue;
        memcpy(outputs[i].strides, result->strides, result->ndim * sizeof(int64_t));
    }
}

/* ---- Calls ---- */

static TvmStatus plan(TvmModel *model, const DLTensor *inputs, TvmTensorInfo *outputs) {
    if (point_at_inputs(model, inputs)) return TVM_FAILED;
    if (tvm_model_accept_inputs(model, model->views->items)) return TVM_FAILED;
    for (int32_t i = 0; i < model->face.output_count; i++) {
        if (describe(model, model->face.input_count + i, model->instance->values, &outputs[i])) {
            return TVM_FAILED;
        }
    }
    return TVM_OK;
}

TvmStatus tvm_model_plan(TvmModel *model, const DLTensor *inputs, TvmTensorInfo *outputs) {
    if (tvm_model_enter(model)) return TVM_FAILED;
    return tvm_model_leave(model, plan(model, inputs, outputs));
}

TvmStatus tvm_model_run(TvmModel *model, const DLTensor *inputs, DLTensor *outputs) {
    if (tvm_model_enter(model)) return TVM_FAILED;
    TvmStatus status = point_at_all(model, inputs, outputs);
    if (status == TVM_OK) status = tvm_model_begin(model, model->views->items);
    if (status == TVM_OK) status = tvm_model_proceed(model, model->views->items, NULL, NULL, NULL);
    if (status == TVM_OK) tvm_model_report_shapes(model, outputs);
    return tvm_model_leave(model, status);
}

static TvmJob *new_job(TvmModel *model, const DLTensor *inputs, DLTensor *outputs,
                       bool has_thread) {
    if (tvm_model_enter(model)) return NULL;
    if (tvm_model_leave(model, point_at_all(model, inputs, outputs))) return NULL;
    return tvm_job_new(model, model->views->items, has_thread, outputs);
}

TvmJob *tvm_model_start(TvmModel *model, const DLTensor *inputs, DLTensor *outputs) {
    return new_job(model, inputs, outputs, true);
}

TvmJob *tvm_model_steps(TvmModel *model, const DLTensor *inputs, DLTensor *outputs) {
    return new_job(model, inputs, outputs, false);
}
