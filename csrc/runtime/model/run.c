/* csrc/runtime/model/run.c: the stages of a model's run.
 *
 * A table gets a stand-in for each tensor that is strided where its code is not, and for each
 * output that the caller does not take. Stand-ins keep their memory from run to run. */
#include "runtime/complaints.h"
#include "runtime/model/inside.h"

static int32_t argument_count(const TvmModel *model) {
    return model->face.input_count + model->face.output_count;
}

/* ---- Beginning ---- */

TvmStatus tvm_model_accept_inputs(TvmModel *model, const TvmValue *args) {
    for (int32_t i = 0; i < model->face.input_count; i++) {
        model->all[model->face.ports[i]] = args[i];
    }
    if (tvm_feedback_lend(model)) return TVM_FAILED;
    if (model->vm) return tvm_vm_begin(model->vm, model->all);
    return tvm_arguments_accept(model->instance, model->all, model->input_port_count);
}

/* Follows the acceptance of the caller's own tensors, so their shapes are right. */
static TvmStatus stand_in_for_strided(TvmModel *model) {
    for (int32_t port = 0; port < model->port_count; port++) {
        if (model->all[port].type != TVM_TYPE_TENSOR) continue;
        const DLTensor *given = tvm_tensor_of(model->all[port]);
        if (tvm_arguments_have_strides(model->instance, port, given)) continue;
        TvmItem *item = model->stand_ins.items[port];
        if (port < model->input_port_count ? tvm_item_copy(item, given)
                                           : tvm_model_prepare_item(model, port, item)) {
            return TVM_FAILED;
        }
        model->all[port] = tvm_item_value(item);
    }
    return tvm_arguments_accept(model->instance, model->all, model->port_count);
}

static TvmStatus fail_output(const TvmModel *model, int32_t port) {
    return tvm_fail_param(model->face.program, port, "cannot be made: %s", tvm_error_message());
}

static TvmStatus begin_table(TvmModel *model) {
    TvmInstance *instance = model->instance;
    TvmValue *all = model->all;
    for (int32_t i = 0; i < model->usage->feedback_count; i++) {
        int32_t port = model->usage->feedbacks[i].output;
        if (all[port].type != TVM_TYPE_NONE) continue;
        if (tvm_feedback_prepare(model, i)) return fail_output(model, port);
        all[port] = tvm_item_value(model->kept[i].next);
    }
    for (int32_t port = model->input_port_count; port < model->port_count; port++) {
        if (all[port].type != TVM_TYPE_NONE) continue;
        TvmItem *item = model->stand_ins.items[port];
        if (tvm_model_prepare_item(model, port, item)) return fail_output(model, port);
        all[port] = tvm_item_value(item);
    }
    if (tvm_arguments_accept(instance, all, model->port_count)) return TVM_FAILED;
    if (!instance->is_disjoint && tvm_arguments_check_overlap(instance, all)) return TVM_FAILED;
    tvm_steps_rewind(instance);
    return instance->is_strided ? stand_in_for_strided(model) : TVM_OK;
}

TvmStatus tvm_model_begin(TvmModel *model, const TvmValue *args) {
    if (tvm_model_accept_inputs(model, args)) return TVM_FAILED;
    if (model->vm) return TVM_OK;
    for (int32_t port = model->input_port_count; port < model->port_count; port++) {
        model->all[port] = tvm_value_none();
    }
    for (int32_t i = model->face.input_count; i < argument_count(model); i++) {
        model->all[model->face.ports[i]] = args[i];
    }
    return begin_table(model);
}

/* ---- Finishing ---- */

static TvmStatus deliver(TvmModel *model, int32_t port, TvmValue *output) {
    if (model->vm) return tvm_vm_deliver(model->vm, port, output);
    TvmValue written = model->all[port];
    if (output->type == TVM_TYPE_NONE || output->as_object == written.as_object) return TVM_OK;
    return tvm_tensor_copy(tvm_tensor_of(*output), tvm_tensor_of(written));
}

static TvmStatus finish(TvmModel *model, TvmValue *args) {
    if (tvm_feedback_collect(model)) return TVM_FAILED;
    for (int32_t i = model->face.input_count; i < argument_count(model); i++) {
        if (deliver(model, model->face.ports[i], &args[i])) return TVM_FAILED;
    }
    if (!model->holds_state) tvm_feedback_commit(model);
    return TVM_OK;
}

static TvmStatus compute(TvmModel *model, TvmPace *pace, double *seconds, TvmVmPoll poll) {
    if (model->vm) return tvm_vm_execute(model->vm, pace, seconds, poll);
    return pace ? tvm_steps_resume(model->instance, pace) : tvm_steps_run(model->instance, seconds);
}

TvmStatus tvm_model_proceed(TvmModel *model, TvmValue *args, TvmPace *pace, double *seconds,
                            TvmVmPoll poll) {
    bool flushes = model->usage->is_realtime;
    TvmFloatFlags flags = flushes ? tvm_platform_flush_denormals() : 0;
    TvmStatus status = compute(model, pace, seconds, poll);
    if (flushes) tvm_platform_set_float_flags(flags);
    if (status == TVM_OK) status = finish(model, args);
    if (model->vm && status != TVM_PAUSED) tvm_stack_clear(&model->vm->stack);
    return status;
}

/* ---- Whole calls ---- */

static bool has_every_output(const TvmModel *model, const TvmValue *args) {
    for (int32_t port = model->input_port_count; port < model->port_count; port++) {
        if (args[port].type == TVM_TYPE_NONE) return false;
    }
    return true;
}

TvmStatus tvm_model_call(TvmModel *model, TvmValue *args, double *seconds, TvmVmPoll poll) {
    if (model->is_plain && has_every_output(model, args)) {
        TvmStatus status = tvm_instance_call(model->instance, args, model->port_count, seconds);
        if (status != TVM_CALL_STRIDED) return status;
    }
    if (tvm_model_enter(model)) return TVM_FAILED;
    for (int32_t i = 0; seconds && i < model->face.step_count; i++) {
        seconds[i] = -1;
    }
    TvmStatus status = tvm_model_begin(model, args);
    if (status == TVM_OK) status = tvm_model_proceed(model, args, NULL, seconds, poll);
    return tvm_model_leave(model, status);
}

/* A table's outputs go where the caller keeps its inputs. */
static DLDevice device_for_outputs(const TvmModel *model, const TvmValue *args, bool has_inputs) {
    for (int32_t i = 0; has_inputs && !model->vm && i < model->face.input_count; i++) {
        if (args[i].type != TVM_TYPE_TENSOR || tvm_is_on_host(tvm_tensor_of(args[i]))) continue;
        return tvm_tensor_of(args[i])->device;
    }
    return (DLDevice){kDLCPU, 0};
}

static TvmStatus allocate_outputs(TvmModel *model, TvmValue *args, bool has_inputs) {
    const TvmInstance *instance = model->instance;
    if (has_inputs ? tvm_model_accept_inputs(model, args)
                   : tvm_arguments_accept(model->instance, NULL, 0)) {
        return TVM_FAILED;
    }
    DLDevice device = device_for_outputs(model, args, has_inputs);
    for (int32_t i = model->face.input_count; i < argument_count(model); i++) {
        const TvmLayout *layout = tvm_model_layout(model, model->face.ports[i]);
        if (!layout) continue;
        int64_t shape[TVM_MAX_RANK];
        tvm_read_slots(instance, layout->shape, layout->rank, shape);
        tvm_value_release(args[i]);
        args[i] = tvm_value_object(tvm_tensor_new_on(device, layout->rank, shape, layout->dtype));
        if (args[i].as_object) continue;
        return tvm_fail_sizes(instance->program, instance->values, "cannot make output '%s': %s",
                              tvm_model_port_name(&model->face, model->face.ports[i]),
                              tvm_error_message());
    }
    return TVM_OK;
}

TvmStatus tvm_model_allocate_outputs(TvmModel *model, TvmValue *args, bool has_inputs) {
    if (tvm_model_enter(model)) return TVM_FAILED;
    return tvm_model_leave(model, allocate_outputs(model, args, has_inputs));
}
