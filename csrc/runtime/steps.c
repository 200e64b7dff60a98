/* csrc/runtime/steps.c: walk a planned instance's table of steps, on as many threads as pay. */
#include "runtime/instance_state.h"
#include "runtime/kernel_call.h"
#include "runtime/memory.h"
#include "runtime/platform.h"
#include "runtime/random.h"
#include "runtime/threads.h"

#include <inttypes.h>
#include <string.h>

/* So many times less work is enough for a step to stay on the threads of the one before. */
enum { STAYING_SHARED = 8 };

/* ---- Each thread's context ---- */

typedef struct Context {
    _Alignas(TVM_ALIGNMENT) TvmKernelContext kernel;
    TvmInstance *instance;
    int threads; /* for a parallel loop that starts here; always 1 on a worker */
} Context;

typedef struct Job {
    const TvmInstance *instance;
    TvmKernelEntry entry;
    void *const *buffers;
    const int64_t *scalars;
    atomic_int status; /* the first failure, whose thread then fills in the details */
    int64_t bad_index, bad_extent;
    const char *bad_label;
} Job;

static Context *context_of(const TvmInstance *instance, int thread) {
    return (Context *)(instance->thread_memory + thread * instance->thread_stride);
}

static void run_tasks(void *data, int thread, int64_t begin, int64_t end) {
    Job *job = data;
    if (atomic_load_explicit(&job->status, memory_order_relaxed) != TVM_KERNEL_OK) return;
    TvmKernelContext *context = &context_of(job->instance, thread)->kernel;
    int status = job->entry(context, job->buffers, job->scalars, begin, end);
    int expected = TVM_KERNEL_OK;
    if (status != TVM_KERNEL_OK &&
        atomic_compare_exchange_strong(&job->status, &expected, status)) {
        job->bad_index = context->bad_index;
        job->bad_extent = context->bad_extent;
        job->bad_label = context->bad_label;
    }
    context->bad_label = NULL;
}

static int32_t run_parallel(TvmKernelContext *context, TvmKernelEntry entry, void *const *buffers,
                            const int64_t *scalars, int64_t tasks) {
    Context *caller = (Context *)context;
    int threads = caller->threads;
    if (tasks <= 0) return TVM_KERNEL_OK;
    if (threads == 1 || tasks == 1) return entry(context, buffers, scalars, 0, tasks);

    Job job = {caller->instance, entry, buffers, scalars, TVM_KERNEL_OK, 0, 0, NULL};
    caller->threads = 1; /* the other contexts are in use until this loop ends */
    tvm_threads_run(run_tasks, &job, tasks, threads);
    caller->threads = threads;
    context->bad_index = job.bad_index;
    context->bad_extent = job.bad_extent;
    context->bad_label = job.bad_label;
    return job.status;
}

static int64_t stride_of_contexts(const TvmInstance *instance) {
    return (int64_t)sizeof(Context) + instance->scratch_bytes;
}

static TvmStatus reserve_contexts(TvmInstance *instance, int threads) {
    int64_t stride = stride_of_contexts(instance);
    if (threads <= instance->thread_capacity && stride <= instance->thread_stride) return TVM_OK;
    if (threads < instance->thread_capacity) threads = instance->thread_capacity;
    if (stride < instance->thread_stride) stride = instance->thread_stride;

    if (instance->arena->is_sealed) {
        return tvm_fail(
            "%s: it is realtime, and needs more scratch memory than at its largest sizes",
            instance->program->name);
    }
    char *memory = tvm_memory_allocate_aligned((size_t)(threads * stride));
    if (!memory) return tvm_fail("%s: %s", instance->program->name, tvm_error_message());
    tvm_free(instance->thread_memory);
    instance->thread_memory = memory;
    instance->thread_stride = stride;
    instance->thread_capacity = threads;
    for (int thread = 0; thread < threads; thread++) {
        Context *context = context_of(instance, thread);
        TvmKernelContext kernel = {
            .scratch = (char *)(context + 1), .parallel = run_parallel, .call = tvm_kernel_call};
        *context = (Context){kernel, instance, 1};
    }
    return TVM_OK;
}

/* ---- Steps ---- */

TvmStatus tvm_steps_fail(const TvmProgram *program, const TvmStep *step, int32_t status,
                         const TvmKernelContext *details) {
    if (status == TVM_KERNEL_CALL_FAILED) return TVM_FAILED;
    if (status == TVM_KERNEL_ASSERT_FAILED) return tvm_fail("%s", details->bad_label);
    if (status == TVM_KERNEL_ASSERT_BAD_INDEX) {
        int64_t index = details->bad_index;
        int64_t extent = details->bad_extent;
        return tvm_fail("%s: index %" PRId64 " is out of range for an axis of extent %" PRId64 "%s",
                        details->bad_label, index, extent,
                        index == extent ? " (positions count from 0)" : "");
    }
    const char *label = details->bad_label ? details->bad_label : "an axis";
    return tvm_fail("%s: index %" PRId64 " is out of range for %s of extent %" PRId64 ", in '%s'",
                    program->name, details->bad_index, label, details->bad_extent, step->name);
}

/* A small step after a shared one finds its input in those threads' caches. Fetching that to one
 * thread, and sending the result back, would take several times as long as the step. */
static int threads_for_step(int64_t work, int available, int before) {
    int threads = tvm_threads_for_work(work, available);
    if (before > available) before = available;
    return before > threads ? tvm_threads_for_work(work * STAYING_SHARED, before) : threads;
}

/* With several threads, the part is the whole step. */
static inline TvmStatus run_part(TvmInstance *instance, const TvmStep *step, int threads,
                                 int64_t begin, int64_t end) {
    void **buffers = instance->step_buffers;
    void *const *addresses = instance->addresses;
    for (int32_t i = 0; i < step->buffer_count; i++) {
        buffers[i] = addresses[step->buffers[i]];
    }
    int64_t *scalars = instance->step_scalars;
    tvm_read_slots(instance, step->scalars, step->scalar_count, scalars);
    Context *context = context_of(instance, 0);
    context->threads =
        threads == 1 ? 1
                     : threads_for_step(instance->values[step->work], threads, context->threads);
    context->kernel.bad_label = NULL;
    TvmKernelEntry entry = instance->program->kernels[step->kernel];
    int32_t status = threads == 1 ? entry(&context->kernel, buffers, scalars, begin, end)
                                  : run_parallel(&context->kernel, entry, buffers, scalars, end);
    if (status == TVM_KERNEL_OK) return TVM_OK;
    return tvm_steps_fail(instance->program, step, status, &context->kernel);
}

/* Whether the step would copy an input onto itself. */
static bool is_spared(const TvmInstance *instance, const TvmStep *step) {
    const TvmProgram *program = instance->program;
    for (int32_t i = 0; i < program->alias_count; i++) {
        const TvmAlias *alias = &program->aliases[i];
        if (alias->copy_step != step - program->steps) continue;
        return instance->addresses[alias->input] == instance->addresses[alias->output];
    }
    return false;
}

static inline bool is_skipped(const TvmInstance *instance, const TvmStep *step) {
    return instance->values[step->tasks] <= 0 || is_spared(instance, step);
}

static inline TvmStatus run_kernel(TvmInstance *instance, const TvmStep *step, int threads) {
    return run_part(instance, step, threads, 0, instance->values[step->tasks]);
}

static TvmValue operand_value(const TvmInstance *instance, const TvmPackedOperand *operand,
                              TvmOperandTensor *tensor) {
    const TvmLayout *layout = &operand->layout;
    if (operand->buffer < 0) {
        TvmValue value = tvm_value_int(instance->values[operand->slot]);
        uint8_t code = layout->dtype.code;
        if (code == TVM_DTYPE_BOOL) value.type = TVM_TYPE_BOOL;
        if (code == kDLFloat || code == kDLBfloat) value.type = TVM_TYPE_FLOAT;
        return value;
    }
    tensor->dl = (DLTensor){.data = instance->addresses[operand->buffer],
                            .device = instance->operand_home.device_type ? instance->operand_home
                                                                         : (DLDevice){kDLCPU, 0},
                            .ndim = layout->rank,
                            .dtype = layout->dtype,
                            .shape = tensor->shape};
    tvm_read_slots(instance, layout->shape, layout->rank, tensor->shape);
    if (layout->strides) {
        tvm_read_slots(instance, layout->strides, layout->rank, tensor->strides);
    } else {
        tvm_tensor_get_strides(&tensor->dl, tensor->strides);
    }
    tensor->dl.strides = tensor->strides;
    return (TvmValue){.type = TVM_TYPE_DLTENSOR, .as_pointer = &tensor->dl};
}

static TvmStatus draw_key(TvmInstance *instance, const TvmStep *step) {
    const TvmPackedOperand *key = step->operands;
    if (step->operand_count != 1 || key->buffer < 0 || key->layout.rank != 0 ||
        key->layout.dtype.bits != 64) {
        return tvm_fail("%s: '%s' fills one uint64", instance->program->name, step->callee);
    }
    *(uint64_t *)instance->addresses[key->buffer] = tvm_random_next(instance->generator);
    return TVM_OK;
}

static TvmStatus run_packed(TvmInstance *instance, const TvmStep *step) {
    TvmFunction **callee = &instance->callees[step - instance->program->steps];
    if (!*callee && strcmp(step->callee, TVM_RANDOM_KEY) == 0) return draw_key(instance, step);
    if (!*callee) *callee = tvm_function_find(step->callee);
    if (!*callee) {
        return tvm_fail("%s: no function named '%s' is registered", instance->program->name,
                        step->callee);
    }
    for (int32_t i = 0; i < step->operand_count; i++) {
        instance->step_operands[i] =
            operand_value(instance, &step->operands[i], &instance->step_tensors[i]);
    }
    TvmValue result;
    if (tvm_function_call(*callee, instance->step_operands, step->operand_count, &result)) {
        return TVM_FAILED;
    }
    tvm_value_release(result);
    return TVM_OK;
}

/* How many threads this run uses; 0 is a failure. There are contexts for all that a later one may.
 */
static int prepare_threads(TvmInstance *instance, bool is_alone) {
    int threads = is_alone ? 1 : instance->useful_threads;
    if (threads > 1) {
        int own = instance->program->threads, allowed = own ? own : tvm_threads_get_count();
        if (allowed < threads) threads = allowed;
    }
    if (!threads || reserve_contexts(instance, threads)) return 0;
    return threads > 1 && instance->is_brief && !tvm_threads_are_in_demand() ? 1 : threads;
}

static TvmStatus run_each(TvmInstance *instance, int threads, double *seconds) {
    const TvmProgram *program = instance->program;
    for (int32_t i = 0; i < program->step_count; i++) {
        const TvmStep *step = &program->steps[i];
        if (seconds) seconds[i] = -1;
        if (is_skipped(instance, step)) continue;
        double start = seconds ? tvm_platform_seconds() : 0;
        if (step->callee ? run_packed(instance, step) : run_kernel(instance, step, threads)) {
            return TVM_FAILED;
        }
        if (seconds) seconds[i] = tvm_platform_seconds() - start;
    }
    return TVM_OK;
}

TvmStatus tvm_steps_run_one(TvmInstance *instance, const TvmStep *step) {
    if (step->callee) return run_packed(instance, step);
    int threads = prepare_threads(instance, false);
    return threads ? run_kernel(instance, step, threads) : TVM_FAILED;
}

bool tvm_steps_is_skipped(const TvmInstance *instance, const TvmStep *step) {
    return is_skipped(instance, step);
}

/* A GPU target may have left all of a table to the CPU. */
static bool needs_device(const TvmInstance *instance) {
    const TvmProgram *program = instance->program;
    for (int32_t i = 0; i < program->step_count; i++) {
        if (tvm_step_is_on_device(&program->steps[i])) return true;
    }
    for (int32_t i = 0; i < program->param_count; i++) {
        if (instance->homes[i].device_type > kDLCPU) return true;
    }
    return false;
}

static TvmStatus run_on_device(TvmInstance *instance, TvmPace *pace, double *seconds) {
    const TvmDeviceHooks *devices = tvm_devices();
    if (devices) return devices->run(instance, pace, seconds);
    return tvm_fail("%s: it has code for a GPU, but %s", instance->program->name,
                    tvm_error_message());
}

__attribute__((noinline)) static TvmStatus run_all(TvmInstance *instance, double *seconds) {
    if (instance->program->device.api && needs_device(instance))
        return run_on_device(instance, NULL, seconds);
    int threads = prepare_threads(instance, false);
    if (!threads) return TVM_FAILED;
    if (threads == 1) return run_each(instance, threads, seconds);
    TvmTrials *trials = &instance->trials;
    bool is_timed = tvm_trials_are_on(trials);
    double start = is_timed ? tvm_platform_seconds() : 0;
    TvmStatus status = run_each(instance, tvm_trials_say_alone(trials) ? 1 : threads, seconds);
    tvm_trials_note(trials, is_timed ? tvm_platform_seconds() - start : 0);
    return status;
}

/* A built kernel with little work is called often, and needs none of the loop above. */
TvmStatus tvm_steps_run(TvmInstance *instance, double *seconds) {
    const TvmStep *step = instance->program->steps;
    bool is_plain = instance->program->step_count == 1 && instance->useful_threads == 1 &&
                    !seconds && !step->callee && instance->values[step->tasks] > 0 &&
                    !instance->program->device.api;
    if (is_plain && stride_of_contexts(instance) <= instance->thread_stride) {
        return run_kernel(instance, step, 1);
    }
    return run_all(instance, seconds);
}

/* ---- Runs that pause ---- */

/* A slice looks at the clock about so often, in seconds. */
static const double SECONDS_PER_LOOK = 30e-6;

/* Runs the next few tasks of a step. What a task costs is learnt as they go, from one upwards. */
static TvmStatus run_few_tasks(TvmInstance *instance, const TvmStep *step) {
    int64_t begin = instance->next_task, left = instance->values[step->tasks] - begin;
    if (begin == 0) instance->tasks_per_look = 1;
    int64_t count = instance->tasks_per_look < left ? instance->tasks_per_look : left;
    double start = tvm_platform_seconds();
    if (run_part(instance, step, 1, begin, begin + count)) return TVM_FAILED;
    double elapsed = tvm_platform_seconds() - start;
    if (elapsed < SECONDS_PER_LOOK) instance->tasks_per_look = count * 2;
    if (elapsed > 4 * SECONDS_PER_LOOK) instance->tasks_per_look = (count + 1) / 2;
    instance->next_task = count < left ? begin + count : 0;
    return TVM_OK;
}

static TvmStatus run_next(TvmInstance *instance, const TvmPace *pace, int threads) {
    const TvmStep *step = &instance->program->steps[instance->next_step];
    if (is_skipped(instance, step)) return TVM_OK;
    if (step->callee) return run_packed(instance, step);
    return pace->is_sliced ? run_few_tasks(instance, step) : run_kernel(instance, step, threads);
}

TvmStatus tvm_steps_resume(TvmInstance *instance, TvmPace *pace) {
    if (instance->program->device.api && needs_device(instance))
        return run_on_device(instance, pace, NULL);
    int threads = prepare_threads(instance, pace->is_sliced);
    if (!threads) return TVM_FAILED;
    int32_t count = instance->program->step_count;
    while (instance->next_step < count) {
        tvm_pace_allow_forks(pace);
        TvmStatus status = run_next(instance, pace, threads);
        tvm_pace_hold_forks(pace);
        if (status != TVM_OK) return TVM_FAILED;
        if (instance->next_task == 0) instance->next_step++;
        if (instance->next_step < count && tvm_pace_is_over(pace)) return TVM_PAUSED;
    }
    return TVM_OK;
}

TvmStatus tvm_steps_seal(TvmInstance *instance) {
    const TvmProgram *program = instance->program;
    if (program->device.api) return tvm_fail("it runs on a GPU, whose driver may allocate or lock");
    for (int32_t i = 0; i < program->step_count; i++) {
        const TvmStep *step = &program->steps[i];
        if (!step->callee || strcmp(step->callee, TVM_RANDOM_KEY) == 0) continue;
        return tvm_fail("'%s' calls the function '%s', which may allocate or lock", step->name,
                        step->callee);
    }
    if (reserve_contexts(instance, 1)) return TVM_FAILED;
    memset(context_of(instance, 0)->kernel.scratch, 0, (size_t)instance->scratch_bytes);
    return TVM_OK;
}
