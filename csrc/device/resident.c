/* csrc/device/resident.c: a program's kernels and weights on a device, which clones share. */
#include "device/course.h"

#include "runtime/memory.h"

#include <inttypes.h>

static TvmLock lock; /* of every executable's list */

/* ---- What the device must have ---- */

static TvmStatus check_features(const TvmDeviceCode *code, const TvmDeviceInfo *info) {
    int32_t missing = code->features & ~info->features;
    if (missing) {
        return tvm_fail("it needs %s, which '%s' lacks",
                        tvm_feature_name(__builtin_ctz((unsigned)missing)), info->name);
    }
    if (code->warp_size == 0 || info->warp_size % code->warp_size == 0) return TVM_OK;
    return tvm_fail("it was compiled for warps of %d threads, and '%s' has %d", code->warp_size,
                    info->name, info->warp_size);
}

static TvmStatus check_limit(const TvmStep *step, const TvmDeviceInfo *info, const char *what,
                             int64_t needed, int64_t limit) {
    if (needed <= limit) return TVM_OK;
    return tvm_fail("'%s' needs %" PRId64 " %s, and '%s' allows %" PRId64, step->name, needed, what,
                    info->name, limit);
}

static TvmStatus check_launch(const TvmStep *step, TvmBuilt *built, const TvmDeviceInfo *info) {
    const TvmDeviceKernel *kernel = &built->code->kernels[step->launch - 1];
    int32_t ranges = step->buffer_count + (kernel->check_count > 0);
    int32_t *known = &built->range_counts[step->launch - 1];
    if (*known && *known != ranges) return tvm_fail("'%s' does not fit its kernel", step->name);
    *known = ranges;
    int64_t threads = 1, shared = (int64_t)kernel->shared_bytes + kernel->dynamic_shared_bytes;
    for (int axis = 0; axis < 3; axis++) {
        threads *= kernel->threads[axis];
        if (check_limit(step, info, "threads along one axis", kernel->threads[axis],
                        info->max_block[axis])) {
            return TVM_FAILED;
        }
    }
    if (check_limit(step, info, "threads in a block", threads, info->max_threads) ||
        check_limit(step, info, "bytes of shared memory", shared, info->max_shared_bytes)) {
        return TVM_FAILED;
    }
    return check_limit(step, info, "buffers", ranges, info->max_buffers);
}

static TvmStatus build(TvmResident *resident, const TvmProgram *program) {
    const TvmDeviceCode *code = &program->device;
    TvmDevice *device = resident->device;
    TvmBuilt *built = &resident->built;
    built->range_counts = tvm_memory_allocate(code->kernel_count, sizeof(int32_t));
    built->images = (void **)tvm_memory_allocate(code->image_count, sizeof(void *));
    built->kernels = (void **)tvm_memory_allocate(code->kernel_count, sizeof(void *));
    if (!built->range_counts || !built->images || !built->kernels) return TVM_FAILED;
    built->code = code;
    built->image_count = code->image_count;
    built->kernel_count = code->kernel_count;
    if (check_features(code, &device->info)) return TVM_FAILED;
    for (const TvmStep *step = program->steps; step < program->steps + program->step_count;
         step++) {
        if (step->launch && check_launch(step, built, &device->info)) return TVM_FAILED;
    }
    return device->driver->build(device, built);
}

/* ---- Weights ---- */

static int64_t weight_bytes(const TvmProgram *program, int32_t weight) {
    bool is_last = weight + 1 == program->weight_count;
    int64_t end = is_last ? program->weight_bytes : program->weight_offsets[weight + 1];
    return end > program->weight_offsets[weight] ? end - program->weight_offsets[weight] : 0;
}

static TvmStatus upload_weights(TvmResident *resident, const TvmProgram *program) {
    TvmDevice *device = resident->device;
    TvmRange *weights = tvm_memory_allocate(program->weight_count, sizeof(TvmRange));
    resident->weights = weights;
    if (!weights) return TVM_FAILED;
    int64_t total = 0;
    for (const TvmStep *step = program->steps; step < program->steps + program->step_count;
         step++) {
        for (int32_t i = 0; tvm_step_is_on_device(step) && i < tvm_use_count(step); i++) {
            int32_t weight = tvm_use_at(program, step, i).buffer - program->param_count;
            if (weight < 0 || weight >= program->weight_count || weights[weight].bytes) continue;
            weights[weight].bytes = weight_bytes(program, weight);
            total += tvm_round_up(weights[weight].bytes, device->alignment);
        }
    }
    if (tvm_block_reserve(device, &resident->block, total, false)) return TVM_FAILED;
    tvm_memory_count(total);
    char *next = resident->block.address;
    for (int32_t i = 0; i < program->weight_count; i++) {
        if (weights[i].bytes == 0) continue;
        weights[i].address = next;
        const char *source = program->weights + program->weight_offsets[i];
        if (tvm_device_upload(device, next, source, weights[i].bytes)) return TVM_FAILED;
        next += tvm_round_up(weights[i].bytes, device->alignment);
    }
    return TVM_OK;
}

/* ---- Its life ---- */

/* Every instance has waited for its work before it let go of the executable. */
static void delete_resident(void *self, int flags) {
    (void)flags;
    TvmResident *resident = self;
    TvmDevice *device = resident->device;
    if (resident->built.code && tvm_device_is_usable(device)) {
        device->driver->unload(device, &resident->built);
    }
    tvm_memory_count(-resident->block.bytes);
    tvm_block_free(device, &resident->block);
    tvm_free(resident->built.range_counts);
    tvm_free((void *)resident->built.images);
    tvm_free((void *)resident->built.kernels);
    tvm_free(resident->weights);
    tvm_object_release(resident->next);
    tvm_object_release(device);
    tvm_free(self);
}

static TvmResident *find_or_add(TvmExecutable *executable, TvmDevice *device) {
    TvmResident *first = (TvmResident *)executable->resident;
    for (TvmResident *resident = first; resident; resident = resident->next) {
        if (resident->device == device) return resident;
    }
    TvmResident *resident = tvm_object_new(sizeof *first, TVM_TYPE_FIRST_OBJECT, delete_resident);
    if (!resident) return NULL;
    resident->device = tvm_object_retain(device);
    if (build(resident, &executable->program) || upload_weights(resident, &executable->program)) {
        tvm_object_release(resident);
        return NULL;
    }
    resident->next = first;
    executable->resident = &resident->object;
    return resident;
}

const TvmResident *tvm_resident_find(TvmExecutable *executable, TvmDevice *device) {
    tvm_lock(&lock);
    const TvmResident *resident = find_or_add(executable, device);
    tvm_unlock(&lock);
    return resident;
}
