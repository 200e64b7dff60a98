/* csrc/device/run.c: follow a course, leg by leg.
 *
 * A paused run is at leg `next_step` of its instance, which is submitted if `next_task` is 1. */
#include "device/runner.h"

#include "runtime/memory.h"

#include <string.h>

typedef struct Run {
    TvmInstance *instance;
    TvmRunner *runner;
    const TvmCourse *course;
    TvmPace *pace;
} Run;

static TvmStatus fail_on_device(const TvmInstance *instance) {
    return tvm_fail("%s: %s", instance->program->name, tvm_error_message());
}

/* ---- The host's side ---- */

static char *host_address(const Run *run, int32_t buffer) {
    int64_t offset = run->course->placements[buffer].host_offset;
    return offset < 0 ? run->instance->addresses[buffer] : run->runner->space.host + offset;
}

/* Copies only the elements of a param that has gaps. */
static TvmStatus copy_elements(const TvmInstance *instance, int32_t param, char *to, char *from,
                               DLDevice device) {
    const TvmLayout *layout = &instance->program->params[param].layout;
    int64_t shape[TVM_MAX_RANK], strides[TVM_MAX_RANK];
    tvm_read_slots(instance, layout->shape, layout->rank, shape);
    tvm_read_slots(instance, layout->strides, layout->rank, strides);
    return tvm_tensor_copy(
        &(DLTensor){to, device, layout->rank, layout->dtype, shape, strides, 0},
        &(DLTensor){from, device, layout->rank, layout->dtype, shape, strides, 0});
}

static TvmStatus move_staged(const Run *run, const TvmLeg *leg, bool is_upload) {
    for (int32_t i = 0; i < leg->transfer_count; i++) {
        const TvmTransfer *transfer = &run->course->transfers[leg->first_transfer + i];
        if (transfer->is_upload != is_upload) continue;
        const TvmPlacement *placement = &run->course->placements[transfer->buffer];
        char *staged = run->runner->space.staging.host + transfer->offset;
        char *own = host_address(run, transfer->buffer);
        if (is_upload || !placement->has_gaps) {
            memcpy(is_upload ? staged : own, is_upload ? own : staged, (size_t)placement->bytes);
        } else if (copy_elements(run->instance, transfer->buffer, own, staged,
                                 (DLDevice){kDLCPU, 0})) {
            return TVM_FAILED;
        }
    }
    return TVM_OK;
}

static TvmStatus report_failure(const Run *run) {
    const TvmProgram *program = run->instance->program;
    const char *record = host_address(run, run->course->buffer_count);
    for (const TvmStep *step = program->steps; step < program->steps + program->step_count;
         step++) {
        if (!tvm_step_has_checks(program, step)) continue;
        TvmLaunchFailure failure;
        memcpy(&failure, record, sizeof failure);
        record += tvm_failure_stride(run->runner->space.device);
        if (failure.check == 0) continue;
        const TvmDeviceKernel *kernel = &program->device.kernels[step->launch - 1];
        if (failure.check < 0 || failure.check > kernel->check_count) {
            return tvm_fail("%s: '%s' failed", program->name, step->name);
        }
        const TvmLaunchCheck *check = &kernel->checks[failure.check - 1];
        TvmKernelContext details = {.bad_index = failure.bad_index,
                                    .bad_extent = failure.bad_extent,
                                    .bad_label = check->label};
        return tvm_steps_fail(program, step, check->status, &details);
    }
    return TVM_OK;
}

static TvmStatus run_on_host(const Run *run, const TvmStep *step) {
    TvmInstance *instance = run->instance;
    size_t bytes = (size_t)instance->program->param_count * sizeof(void *);
    memcpy((void *)run->runner->given, (void *)instance->addresses, bytes);
    for (int32_t i = 0; i < instance->program->param_count; i++) {
        instance->addresses[i] = host_address(run, i);
    }
    TvmStatus status = tvm_steps_run_one(instance, step);
    memcpy((void *)instance->addresses, (void *)run->runner->given, bytes);
    return status;
}

/* ---- The device's side ---- */

/* A job may go on under another stream than the one that it began under. */
static TvmStatus call_in_order(const Run *run, const TvmStep *step) {
    TvmStream *before = tvm_object_retain(tvm_get_stream());
    tvm_set_stream(run->runner->stream);
    TvmStatus status = tvm_steps_run_one(run->instance, step);
    tvm_set_stream(before);
    tvm_object_release(before);
    return status;
}

static TvmStatus call_with_device_tensors(const Run *run, const TvmStep *step) {
    TvmInstance *instance = run->instance;
    TvmRunner *runner = run->runner;
    void **on_host = instance->addresses;
    void **placed = tvm_memory_allocate(run->course->buffer_count, sizeof(void *));
    if (!placed) return TVM_FAILED;
    for (int32_t i = 0; i < step->operand_count; i++) {
        int32_t buffer = step->operands[i].buffer;
        if (buffer >= 0)
            placed[buffer] = tvm_placed_address(&runner->space, &run->course->placements[buffer]);
    }
    instance->addresses = placed;
    instance->operand_home = runner->space.device->info.device;
    runner->has_loose_work = true;
    TvmStatus status = call_in_order(run, step);
    instance->operand_home = (DLDevice){0};
    instance->addresses = on_host;
    tvm_free((void *)placed);
    if (status != TVM_OK || !run->course->is_timed) return status;
    return tvm_queue_finish(runner->space.device, runner->queue, NULL);
}

static TvmStatus submit(const Run *run, TvmLeg *leg) {
    TvmRunner *runner = run->runner;
    TvmDevice *device = runner->space.device;
    if (leg->command_count == 0) return TVM_OK;
    if (!leg->recording) {
        const TvmCommand *commands = run->course->commands + leg->first_command;
        leg->recording = device->driver->record(device, &runner->space.resident->built, commands,
                                                leg->command_count);
    }
    if (!leg->recording || move_staged(run, leg, true)) return TVM_FAILED;
    bool waits = leg->transfer_count > 0 || run->pace || run->course->is_timed;
    if (device->driver->submit(device, runner->queue, leg->recording,
                               waits ? &runner->event : NULL)) {
        (void)tvm_device_settle(device); /* part of it may be under way */
        return TVM_FAILED;
    }
    runner->awaits_event = waits;
    runner->has_loose_work = !waits;
    return TVM_OK;
}

static TvmStatus await(const Run *run) {
    TvmRunner *runner = run->runner;
    TvmDevice *device = runner->space.device;
    bool blocks = !run->pace || !run->pace->is_sliced;
    while (runner->awaits_event) {
        TvmStatus status = device->driver->wait(device, runner->event, blocks);
        runner->awaits_event = status == TVM_PAUSED;
        if (status != TVM_PAUSED || !run->pace || tvm_pace_is_over(run->pace)) return status;
        tvm_platform_yield();
    }
    return TVM_OK;
}

static TvmStatus follow_leg(const Run *run, TvmLeg *leg) {
    TvmInstance *instance = run->instance;
    if (instance->next_task == 0 && submit(run, leg)) return fail_on_device(instance);
    instance->next_task = 1;
    TvmStatus status = await(run);
    if (status == TVM_PAUSED) return status;
    if (status != TVM_OK || move_staged(run, leg, false)) return fail_on_device(instance);
    instance->next_task = 0;
    if (leg->has_checks && report_failure(run)) return TVM_FAILED;
    const TvmStep *step = leg->step < 0 ? NULL : &instance->program->steps[leg->step];
    if (!step || step->launch) return TVM_OK;
    return (tvm_step_is_on_device(step) ? call_with_device_tensors : run_on_host)(run, step);
}

static TvmStatus return_tensors_with_gaps(const Run *run) {
    for (int32_t i = 0; i < run->instance->program->param_count; i++) {
        const TvmPlacement *placement = &run->course->placements[i];
        bool is_copy = placement->given && placement->work_offset >= 0;
        if (!is_copy || !placement->has_gaps || !placement->is_written) continue;
        char *copy = tvm_placed_address(&run->runner->space, placement);
        if (copy_elements(run->instance, i, placement->given, copy, run->instance->homes[i])) {
            return fail_on_device(run->instance);
        }
    }
    return TVM_OK;
}

/* ---- A call ---- */

static TvmStatus begin(TvmInstance *instance, double *seconds) {
    const TvmRunner *runner = tvm_runner_prepare(instance, seconds != NULL);
    if (!runner) return fail_on_device(instance);
    const TvmCourse *course = runner->courses[0];
    const TvmPlacement *failures = &course->placements[course->buffer_count];
    if (failures->bytes) {
        memset(runner->space.host + failures->host_offset, 0, (size_t)failures->bytes);
    }
    for (int32_t i = 0; seconds && i < instance->program->step_count; i++) {
        seconds[i] = -1;
    }
    return TVM_OK;
}

TvmStatus tvm_device_run(TvmInstance *instance, TvmPace *pace, double *seconds) {
    if (!pace) tvm_steps_rewind(instance);
    bool is_new = instance->next_step == 0 && instance->next_task == 0;
    if (is_new && begin(instance, seconds)) return TVM_FAILED;
    TvmRunner *runner = (TvmRunner *)instance->device_run;
    Run run = {instance, runner, runner->courses[0], pace};
    while (instance->next_step < run.course->leg_count) {
        TvmLeg *leg = &run.course->legs[instance->next_step];
        double start = seconds ? tvm_platform_seconds() : 0;
        TvmStatus status = follow_leg(&run, leg);
        if (status != TVM_OK) return status;
        if (seconds && leg->step >= 0) seconds[leg->step] = tvm_platform_seconds() - start;
        bool has_more = ++instance->next_step < run.course->leg_count;
        if (has_more && pace && tvm_pace_is_over(pace)) return TVM_PAUSED;
    }
    return return_tensors_with_gaps(&run);
}
