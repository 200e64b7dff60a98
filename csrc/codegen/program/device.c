/* csrc/codegen/program/device.c: give a program the code of the steps that a GPU runs. */
#include "codegen/gpu/kernel.h"
#include "codegen/program/builder.h"
#include "ir/register.h"

#include <string.h>

const char *tvm_builder_access(TvmBuilder *builder, const TvmPiece *piece) {
    const TvmCallPackedNode *call = TVM_AS(CallPacked, piece->code);
    int64_t count = call ? call->args->count : piece->buffers->count;
    char *letters = TVM_KEEP(builder, char, count + 1);
    for (int64_t i = 0, buffers = 0; i < count; i++) {
        bool is_buffer = !call || TVM_IS(Buffer, tvm_at(call->args, i));
        bool is_written =
            is_buffer && tvm_vector_find(piece->written, piece->buffers->items[buffers++]) >= 0;
        letters[i] = is_written ? 'w' : 'r';
    }
    return letters;
}

static const TvmLaunchCheck *kept_checks(TvmBuilder *builder, const TvmVector *checks) {
    TvmLaunchCheck *kept = tvm_builder_keep_all(builder, checks, sizeof(TvmLaunchCheck));
    for (int64_t i = 0; i < checks->count; i++) {
        if (kept[i].label) kept[i].label = tvm_builder_keep_text(builder, kept[i].label);
    }
    return kept;
}

static const char *scalar_letters(TvmBuilder *builder, const TvmVector *scalars) {
    char *letters = TVM_KEEP(builder, char, scalars->count + 1);
    for (int64_t i = 0; i < scalars->count; i++)
        letters[i] = tvm_is_float(((const TvmExpr *)scalars->items[i])->dtype) ? 'f' : 'l';
    return letters;
}

static TvmDeviceKernel describe(TvmBuilder *builder, const TvmGpuKernel *kernel, int32_t api) {
    bool is_dynamic = api == TVM_API_CUDA && kernel->shared_bytes > TVM_STATIC_SHARED_BYTES;
    return (TvmDeviceKernel){
        .entry = api == TVM_API_VULKAN ? "main" : tvm_builder_keep_text(builder, kernel->symbol),
        .threads = {kernel->threads[0], kernel->threads[1], kernel->threads[2]},
        .scalars = scalar_letters(builder, kernel->inputs.scalars),
        .shared_bytes = is_dynamic ? 0 : (int32_t)kernel->shared_bytes,
        .dynamic_shared_bytes = is_dynamic ? (int32_t)kernel->shared_bytes : 0,
        .check_count = (int32_t)kernel->checks->count,
        .checks = kept_checks(builder, kernel->checks)};
}

static const TvmDeviceImage *kept_images(TvmBuilder *builder, const TvmVector *images) {
    TvmDeviceImage *kept = TVM_KEEP(builder, TvmDeviceImage, images->count);
    for (int64_t i = 0; i < images->count; i++) {
        const TvmString *image = images->items[i];
        kept[i].size = (int64_t)image->size;
        kept[i].bytes = memcpy(TVM_KEEP(builder, char, image->size + 1), image->data, image->size);
    }
    return kept;
}

/* A program with no work for the device still takes its tensors. */
void tvm_builder_finish_device(TvmBuilder *builder) {
    if (!builder->target->gpu) return;
    const TvmGpuApi *api = tvm_gpu_api(builder->target);
    TvmVector *kernels = tvm_gpu_kernels(tvm_vector_to_list(builder->launches), builder->target);
    TvmVector *images = kernels->count > 0 ? api->images(kernels, builder->target) : tvm_vector();
    TvmDeviceKernel *described = TVM_KEEP(builder, TvmDeviceKernel, kernels->count);
    int32_t features = 0;
    for (int32_t i = 0; i < kernels->count; i++) {
        described[i] = describe(builder, kernels->items[i], api->number);
        described[i].image = images->count > 1 ? i : 0;
        features |= tvm_gpu_features(kernels->items[i]);
    }
    builder->program->device =
        (TvmDeviceCode){.api = api->number,
                        .features = features,
                        .warp_size = features & TVM_FEATURE_SHUFFLE ? TVM_WARP_LANES : 0,
                        .image_count = (int32_t)images->count,
                        .kernel_count = (int32_t)kernels->count,
                        .images = kept_images(builder, images),
                        .kernels = described};
}

/* (func, target): why the target's GPU cannot run the lowered function, or none. */
TVM_REGISTER(device_obstacle, "codegen.device_obstacle") {
    const TvmTargetNode *target = tvm_arg_target(args, 1);
    const TvmVector *pieces = tvm_routine(tvm_arg_node(args, 0, TVM_NODE_PrimFunc), target)->pieces;
    for (int64_t i = 0; i < pieces->count; i++) {
        const TvmPiece *piece = pieces->items[i];
        if (!piece->blocks[0]) continue;
        const char *obstacle = tvm_gpu_obstacle(tvm_gpu_kernel(piece->code, "", target), target);
        if (obstacle) return tvm_value_object(tvm_string(obstacle));
    }
    return tvm_value_none();
}
