/* csrc/runtime/plan.c: from the bound dimensions to the derived values and the arena's layout. */
#include "runtime/complaints.h"
#include "runtime/instance_state.h"
#include "runtime/memory.h"
#include "runtime/threads.h"

/* No machine has more, and sums of such sizes cannot overflow. */
#define MAX_BYTES (INT64_C(1) << 56)

/* Waking a thread costs its caller several microseconds, and the thread comes tens of them late. */
enum { WORK_WORTH_WAKING = 40 * TVM_WORK_PER_THREAD };

static int64_t align(int64_t bytes) {
    return (bytes + TVM_ALIGNMENT - 1) / TVM_ALIGNMENT * TVM_ALIGNMENT;
}

static TvmStatus derive_values(TvmInstance *instance) {
    const TvmProgram *program = instance->program;
    if (instance->executable->obstacle) return TVM_OK; /* fixed sizes are constants already */
    if (program->plan_kernel >= 0) {
        TvmKernelContext context = {0};
        void *table = instance->values;
        program->kernels[program->plan_kernel](&context, &table, instance->values, 0, 1);
    }
    for (int32_t i = 0; i < program->requirement_count; i++) {
        const TvmRequirement *requirement = &program->requirements[i];
        if (instance->values[requirement->slot]) continue;
        return tvm_fail_sizes(program, instance->values, "%s", requirement->message);
    }
    return TVM_OK;
}

/* Sets the tensor's size, which may be at most `room`. */
static TvmStatus measure_tensor(TvmInstance *instance, int32_t index, int64_t room) {
    const TvmArenaTensor *tensor = &instance->program->tensors[index];
    int64_t shape[TVM_MAX_RANK];
    tvm_read_slots(instance, tensor->layout.shape, tensor->layout.rank, shape);
    int64_t bytes = tvm_element_size(tensor->layout.dtype) * tensor->layout.dtype.lanes;
    bool is_negative = false, overflows = false;
    for (int axis = 0; axis < tensor->layout.rank; axis++) {
        is_negative |= shape[axis] < 0;
        overflows |= __builtin_mul_overflow(bytes, shape[axis], &bytes);
    }
    if (is_negative || overflows || bytes > room) {
        char text[TVM_SHAPE_TEXT_SIZE];
        return tvm_fail_sizes(instance->program, instance->values,
                              "'%s' would have shape %s, which %s", tensor->name,
                              tvm_shape_text(tensor->layout.rank, shape, text),
                              is_negative ? "has a negative extent" : "is too large");
    }
    TvmArenaRegion *region = &instance->regions[index];
    if (instance->keeps_layout && bytes <= region->size) return TVM_OK;
    region->size = align(bytes);
    instance->is_laid_out = false;
    return TVM_OK;
}

TvmStatus tvm_plan_place(TvmInstance *instance) {
    const TvmProgram *program = instance->program;
    TvmArena *arena = instance->arena;
    if (!arena->memory || instance->arena_bytes > arena->capacity) {
        if (arena->is_sealed) {
            return tvm_fail_sizes(
                program, instance->values,
                "it is realtime, and needs more memory than at its largest sizes");
        }
        tvm_free(arena->memory);
        arena->memory =
            tvm_memory_allocate_aligned(tvm_memory_round_up((size_t)instance->arena_bytes));
        arena->capacity = arena->memory ? instance->arena_bytes : 0;
    }
    if (!arena->memory) return tvm_fail_sizes(program, instance->values, "%s", tvm_error_message());
    if (instance->placed_in == arena->memory) return TVM_OK;
    void **addresses = instance->addresses + program->param_count + program->weight_count;
    for (int32_t i = 0; i < program->tensor_count; i++) {
        addresses[i] = arena->memory + instance->regions[i].offset;
    }
    instance->placed_in = arena->memory;
    return TVM_OK;
}

static TvmStatus lay_out_arena(TvmInstance *instance) {
    const TvmProgram *program = instance->program;
    int64_t room = MAX_BYTES;
    for (int32_t i = 0; i < program->tensor_count; i++) {
        if (measure_tensor(instance, i, room)) return TVM_FAILED;
        room -= instance->regions[i].size;
    }
    if (!instance->is_laid_out) {
        int threads = program->threads ? program->threads : tvm_threads_get_count();
        instance->arena_bytes =
            tvm_arena_plan(program, instance->regions, instance->planner_workspace, threads > 1);
        instance->is_laid_out = true;
        instance->placed_in = NULL;
    }
    return tvm_plan_place(instance);
}

static TvmStatus plan_arena(TvmInstance *instance) {
    if (lay_out_arena(instance) == TVM_OK) return TVM_OK;
    /* Sizes that were refused must not be kept. */
    for (int32_t i = 0; i < instance->program->tensor_count; i++) {
        instance->regions[i].size = 0;
    }
    instance->is_laid_out = false;
    return TVM_FAILED;
}

static TvmStatus plan_threads(TvmInstance *instance) {
    const TvmProgram *program = instance->program;
    int64_t most_scratch = 0, most_work = 0;
    double all_work = 0;
    for (int32_t i = 0; i < program->step_count; i++) {
        const TvmStep *step = &program->steps[i];
        if (instance->values[step->tasks] <= 0) continue;
        int64_t scratch = instance->values[step->scratch_bytes];
        if (scratch < 0 || scratch > MAX_BYTES / TVM_MAX_THREADS) {
            return tvm_fail_sizes(program, instance->values,
                                  "the buffers of '%s' would be too large", step->name);
        }
        if (scratch > most_scratch) most_scratch = scratch;
        if (instance->values[step->work] > most_work) most_work = instance->values[step->work];
        all_work += (double)instance->values[step->work];
    }
    instance->scratch_bytes = align(most_scratch);
    instance->is_brief = all_work < WORK_WORTH_WAKING;
    instance->useful_threads = tvm_threads_for_work(most_work, TVM_MAX_THREADS);
    return TVM_OK;
}

TvmStatus tvm_plan_update(TvmInstance *instance) {
    if (instance->is_planned) return TVM_OK;
    /* Code for another machine cannot derive open sizes here, and no call will need them. */
    if (instance->executable->obstacle && instance->program->bound_count > 0) return TVM_OK;
    if (derive_values(instance) || plan_arena(instance) || plan_threads(instance)) {
        return TVM_FAILED;
    }
    instance->is_planned = true;
    return TVM_OK;
}
