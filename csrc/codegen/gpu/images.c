/* csrc/codegen/gpu/images.c: the code that each API takes, and the texts that show it. */
#include "codegen/gpu/kernel.h"

#include "codegen/source/writer.h"

#include <string.h>

static TvmVector *one_image(const char *text) {
    TvmVector *images = tvm_vector();
    tvm_vector_push(images, tvm_string(text));
    return images;
}

static TvmVector *opencl_images(const TvmVector *kernels, const TvmTargetNode *target) {
    return one_image(tvm_device_source_text(&tvm_opencl_dialect, kernels, target));
}

static TvmVector *cuda_images(const TvmVector *kernels, const TvmTargetNode *target) {
    return one_image(tvm_nvptx_text(kernels, target, true));
}

static TvmVector *rocm_images(const TvmVector *kernels, const TvmTargetNode *target) {
    TvmVector *images = tvm_vector();
    tvm_vector_push(images, tvm_amdgpu_code_object(kernels, target));
    return images;
}

static TvmVector *metal_images(const TvmVector *kernels, const TvmTargetNode *target) {
    return one_image(tvm_device_source_text(&tvm_metal_dialect, kernels, target));
}

/* A shader has one entry, since its buffers are declared outside that. */
static TvmVector *shaders(const TvmDialect *dialect, const TvmVector *kernels,
                          const TvmTargetNode *target) {
    TvmVector *texts = tvm_vector();
    for (int64_t i = 0; i < kernels->count; i++) {
        TvmVector alone = {.items = &kernels->items[i], .count = 1};
        tvm_vector_push(texts, tvm_device_source_text(dialect, &alone, target));
    }
    return texts;
}

static TvmVector *vulkan_images(const TvmVector *kernels, const TvmTargetNode *target) {
    return tvm_glslang_compile(shaders(&tvm_glsl_dialect, kernels, target));
}

static TvmVector *webgpu_images(const TvmVector *kernels, const TvmTargetNode *target) {
    TvmVector *images = shaders(&tvm_wgsl_dialect, kernels, target);
    for (int64_t i = 0; i < images->count; i++)
        images->items[i] = tvm_string(images->items[i]);
    return images;
}

static bool always(void *back_end) {
    (void)back_end;
    return true;
}

/* The conversions of GLSL and WGSL to float16 may round in any direction. */
static const TvmGpuApi apis[] = {
    {"cuda",
     TVM_API_CUDA,
     "ptx",
     false,
     {.converts_float16 = always, .lacks_fmod = true},
     .images = cuda_images},
    {"rocm",
     TVM_API_ROCM,
     "amdgcn",
     false,
     {.converts_float16 = always, .lacks_fmod = true},
     .images = rocm_images},
    {"opencl",
     TVM_API_OPENCL,
     "opencl",
     true,
     {.converts_float16 = always},
     .images = opencl_images},
    {"vulkan", TVM_API_VULKAN, "glsl", false, {.lacks_fmod = true}, .images = vulkan_images},
    {"metal",
     TVM_API_METAL,
     "metal",
     true,
     {.converts_float16 = always},
     .images = metal_images,
     .lacks_wide_atomics = true},
    {"webgpu",
     TVM_API_WEBGPU,
     "wgsl",
     false,
     {.lacks_fmod = true},
     .images = webgpu_images,
     .has_short_offsets = true,
     .lacks_wide_atomics = true},
};

const TvmGpuApi *tvm_gpu_api(const TvmTargetNode *target) {
    for (size_t i = 0; i < sizeof apis / sizeof *apis; i++) {
        if (TVM_IS(Gpu, target->gpu) && strcmp(apis[i].kind, target->kind->data) == 0)
            return &apis[i];
    }
    tvm_raise("the target '%s' has no GPU", target->kind->data);
}

TvmVector *tvm_gpu_kernels(const TvmArray *kernels, const TvmTargetNode *target) {
    TvmVector *prepared = tvm_vector();
    for (int64_t i = 0; i < kernels->count; i++) {
        TvmGpuKernel *kernel =
            tvm_gpu_kernel(tvm_at(kernels, i), tvm_kernel_symbol(kernels, i), target);
        const char *obstacle = tvm_gpu_obstacle(kernel, target);
        if (obstacle) tvm_raise("cannot compile '%s': %s", kernel->func->name->data, obstacle);
        tvm_vector_push(prepared, kernel);
    }
    return prepared;
}

static const char *cuda_text(const TvmVector *kernels, const TvmTargetNode *target) {
    return tvm_device_source_text(&tvm_cuda_dialect, kernels, target);
}

static const char *opencl_text(const TvmVector *kernels, const TvmTargetNode *target) {
    return tvm_device_source_text(&tvm_opencl_dialect, kernels, target);
}

static const char *glsl_text(const TvmVector *kernels, const TvmTargetNode *target) {
    return tvm_join(shaders(&tvm_glsl_dialect, kernels, target), "\n");
}

static const char *metal_text(const TvmVector *kernels, const TvmTargetNode *target) {
    return tvm_device_source_text(&tvm_metal_dialect, kernels, target);
}

static const char *wgsl_text(const TvmVector *kernels, const TvmTargetNode *target) {
    return tvm_join(shaders(&tvm_wgsl_dialect, kernels, target), "\n");
}

static const char *ptx_text(const TvmVector *kernels, const TvmTargetNode *target) {
    return tvm_nvptx_text(kernels, target, true);
}

static const char *nvvm_text(const TvmVector *kernels, const TvmTargetNode *target) {
    return tvm_nvptx_text(kernels, target, false);
}

static const char *amdgcn_text(const TvmVector *kernels, const TvmTargetNode *target) {
    return tvm_amdgpu_text(kernels, target, true);
}

static const char *rocdl_text(const TvmVector *kernels, const TvmTargetNode *target) {
    return tvm_amdgpu_text(kernels, target, false);
}

static const struct {
    const char *name, *kind;
    const char *(*text)(const TvmVector *kernels, const TvmTargetNode *target);
} formats[] = {{"ptx", "cuda", ptx_text},     {"nvvm", "cuda", nvvm_text},
               {"cuda", "cuda", cuda_text},   {"amdgcn", "rocm", amdgcn_text},
               {"rocdl", "rocm", rocdl_text}, {"opencl", "opencl", opencl_text},
               {"glsl", "vulkan", glsl_text}, {"metal", "metal", metal_text},
               {"wgsl", "webgpu", wgsl_text}};

const char *tvm_gpu_formats(void) {
    TvmVector *names = tvm_vector();
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        tvm_vector_push(names, tvm_format("'%s'", formats[i].name));
    return tvm_join(names, ", ");
}

const char *tvm_gpu_source(const TvmArray *kernels, const TvmTargetNode *target,
                           const char *format) {
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        if (strcmp(formats[i].name, format) != 0) continue;
        if (strcmp(formats[i].kind, target->kind->data) != 0)
            tvm_raise("get_source: '%s' is the code of the target '%s', but this is for '%s'",
                      format, formats[i].kind, target->kind->data);
        return formats[i].text(tvm_gpu_kernels(kernels, target), target);
    }
    return NULL;
}
