/* csrc/device/placement.c: where each of a program's buffers is, on the device and on the host.
 *
 *                      on the device                        on the host
 *   a host tensor      in the workspace                     where it is
 *   a device tensor    where it is, if it can be bound      in the workspace
 *   a weight           resident                             in the blob
 *   any other          in an arena in the workspace         in the instance's arena
 *
 * A side on which no step uses the buffer gets no memory of the workspace's. */
#include "device/course.h"

#include "device/addresses.h"
#include "runtime/memory.h"

TvmUse tvm_use_at(const TvmProgram *program, const TvmStep *step, int32_t index) {
    int32_t buffer = step->callee ? step->operands[index].buffer : step->buffers[index];
    int letter = step->access ? step->access[index] : 'w';
    bool may_change =
        buffer >= program->param_count + program->weight_count ||
        (buffer >= 0 && buffer < program->param_count && program->params[buffer].is_written);
    return (TvmUse){buffer, letter != 'o', may_change && letter != 'r'};
}

bool tvm_step_is_left_out(const TvmInstance *instance, const TvmStep *step) {
    for (int axis = 0; step->launch && axis < 3; axis++) {
        if (instance->values[step->blocks[axis]] <= 0) return true;
    }
    return tvm_steps_is_skipped(instance, step);
}

bool tvm_step_has_checks(const TvmProgram *program, const TvmStep *step) {
    return step->launch && program->device.kernels[step->launch - 1].check_count > 0;
}

int64_t tvm_failure_stride(const TvmDevice *device) {
    return tvm_round_up(sizeof(TvmLaunchFailure), device->alignment);
}

static void note_uses(TvmCourse *course, const TvmInstance *instance, const TvmDevice *device) {
    const TvmProgram *program = instance->program;
    for (const TvmStep *step = program->steps; step < program->steps + program->step_count;
         step++) {
        if (tvm_step_has_checks(program, step)) {
            course->placements[course->buffer_count].bytes += tvm_failure_stride(device);
        }
        if (tvm_step_is_left_out(instance, step)) continue;
        for (int32_t i = 0; i < tvm_use_count(step); i++) {
            TvmUse use = tvm_use_at(program, step, i);
            if (use.buffer < 0) continue;
            TvmPlacement *placement = &course->placements[use.buffer];
            bool is_on_device = tvm_step_is_on_device(step);
            *(is_on_device ? &placement->is_launched : &placement->is_used_by_host) = true;
            placement->is_written |= use.writes;
            placement->is_written_by_host |= use.writes && !is_on_device;
        }
    }
}

/* Returns false if a stride is negative. */
static bool measure(const TvmInstance *instance, const TvmLayout *layout, TvmPlacement *placement) {
    int64_t shape[TVM_MAX_RANK], strides[TVM_MAX_RANK];
    DLTensor tensor = {.ndim = layout->rank, .dtype = layout->dtype, .shape = shape};
    tvm_read_slots(instance, layout->shape, layout->rank, shape);
    if (layout->strides) {
        tvm_read_slots(instance, layout->strides, layout->rank, strides);
        tensor.strides = strides;
    }
    TvmSpan span = tvm_tensor_span(&tensor);
    placement->bytes = (int64_t)(span.end - span.begin) * layout->dtype.lanes;
    placement->has_gaps = !tvm_tensor_is_compact(&tensor);
    return span.begin == 0;
}

static int64_t take(int64_t *used, int64_t bytes, int64_t alignment) {
    int64_t offset = *used;
    *used += tvm_round_up(bytes, alignment);
    return offset;
}

/* The CPU's results could reach a tensor with gaps only by overwriting those. */
static bool can_bind(const TvmDevice *device, const TvmPlacement *placement) {
    if ((uintptr_t)placement->given % (uint64_t)device->alignment != 0) return false;
    if (placement->has_gaps && placement->is_written_by_host) return false;
    if (!device->driver->has_handles) return true;
    TvmBuffer buffer = tvm_address_find(placement->given);
    return buffer.offset + tvm_round_up(placement->bytes, sizeof(int32_t)) <= buffer.bytes;
}

static TvmStatus place_param(TvmCourse *course, const TvmInstance *instance,
                             const TvmDevice *device, int32_t index) {
    const TvmParam *param = &instance->program->params[index];
    TvmPlacement *placement = &course->placements[index];
    if (!placement->is_launched && !placement->is_used_by_host) return TVM_OK;
    if (!measure(instance, &param->layout, placement)) {
        return tvm_fail("'%s' has a negative stride; pass a compact copy", param->name);
    }
    bool needs_copy = placement->is_launched;
    if (tvm_is_device_param(instance, index)) {
        placement->given = instance->addresses[index];
        needs_copy = !can_bind(device, placement);
        if (placement->is_used_by_host) {
            placement->host_offset = take(&course->host_bytes, placement->bytes, TVM_ALIGNMENT);
        }
    }
    if (needs_copy) {
        placement->work_offset = take(&course->work_bytes, placement->bytes, device->alignment);
    }
    return TVM_OK;
}

static TvmStatus place_arena(TvmCourse *course, const TvmInstance *instance, int64_t alignment) {
    const TvmProgram *program = instance->program;
    TvmPlacement *placements = course->placements + program->param_count + program->weight_count;
    size_t region_bytes = (size_t)program->tensor_count * sizeof(TvmArenaRegion);
    char *memory = tvm_memory_allocate(1, region_bytes + tvm_arena_workspace_bytes(program));
    if (!memory) return TVM_FAILED;
    TvmArenaRegion *regions = (TvmArenaRegion *)memory;
    for (int32_t i = 0; i < program->tensor_count; i++) {
        measure(instance, &program->tensors[i].layout, &placements[i]);
        if (placements[i].is_launched)
            regions[i].size = tvm_round_up(placements[i].bytes, alignment);
    }
    int64_t bytes = tvm_arena_plan(program, regions, memory + region_bytes, false);
    int64_t start = take(&course->work_bytes, bytes, alignment);
    for (int32_t i = 0; i < program->tensor_count; i++) {
        if (placements[i].is_launched) placements[i].work_offset = start + regions[i].offset;
    }
    tvm_free(memory);
    return TVM_OK;
}

TvmStatus tvm_course_place(TvmCourse *course, const TvmInstance *instance,
                           const TvmWorkspace *space) {
    const TvmProgram *program = instance->program;
    const TvmDevice *device = space->device;
    course->buffer_count = program->param_count + program->weight_count + program->tensor_count;
    course->placements = tvm_memory_allocate(course->buffer_count + 1, sizeof(TvmPlacement));
    if (!course->placements) return TVM_FAILED;
    for (int32_t i = 0; i < course->buffer_count; i++) {
        course->placements[i].work_offset = course->placements[i].host_offset = -1;
    }
    note_uses(course, instance, device);

    course->work_bytes = device->alignment; /* what an empty buffer is bound to */
    TvmPlacement *failures = &course->placements[course->buffer_count];
    failures->work_offset = take(&course->work_bytes, failures->bytes, device->alignment);
    failures->host_offset = take(&course->host_bytes, failures->bytes, TVM_ALIGNMENT);
    for (int32_t i = 0; i < program->param_count; i++) {
        if (place_param(course, instance, device, i)) return TVM_FAILED;
    }
    for (int32_t i = 0; i < program->weight_count; i++) {
        course->placements[program->param_count + i].given = space->resident->weights[i].address;
        course->placements[program->param_count + i].bytes = space->resident->weights[i].bytes;
    }
    return place_arena(course, instance, device->alignment);
}
