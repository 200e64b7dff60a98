/* csrc/device/webgpu/pipelines.c: a compute pipeline for each of a program's kernels. */
#include "device/webgpu/webgpu.h"

#include "runtime/memory.h"

#include <string.h>

/* A layout that WebGPU derives would leave out a buffer that the kernel does not use. */
static TvmStatus make_bindings(const TvmDevice *device, uint32_t count, TvmWebgpuKernel *kernel) {
    WGPUBindGroupLayoutEntry *entries = tvm_memory_allocate(count, sizeof *entries);
    if (!entries) return TVM_FAILED;
    for (uint32_t i = 0; i < count; i++) {
        entries[i].binding = i;
        entries[i].visibility = WGPUShaderStage_Compute;
        entries[i].buffer.type =
            i == 0 ? WGPUBufferBindingType_Uniform : WGPUBufferBindingType_Storage;
    }
    WGPUBindGroupLayoutDescriptor wanted = {.entryCount = count, .entries = entries};
    kernel->bindings = tvm_wgpu.wgpuDeviceCreateBindGroupLayout(device->context, &wanted);
    tvm_free(entries);
    return tvm_webgpu_check(device, "lay out a kernel's buffers");
}

static TvmStatus make_pipeline(const TvmDevice *device, TvmDeviceImage source, const char *entry,
                               TvmWebgpuKernel *kernel) {
    WGPUShaderSourceWGSL text = {.chain.sType = WGPUSType_ShaderSourceWGSL,
                                 .code = {source.bytes, (size_t)source.size}};
    WGPUShaderModuleDescriptor module = {.nextInChain = &text.chain};
    WGPUPipelineLayoutDescriptor layout = {.bindGroupLayoutCount = 1,
                                           .bindGroupLayouts = &kernel->bindings};
    WGPUComputePipelineDescriptor wanted = {.compute.entryPoint = {entry, strlen(entry)}};
    wanted.compute.module = tvm_wgpu.wgpuDeviceCreateShaderModule(device->context, &module);
    wanted.layout = tvm_wgpu.wgpuDeviceCreatePipelineLayout(device->context, &layout);
    TvmStatus status = tvm_webgpu_check(device, "read its code");
    if (status == TVM_OK) {
        kernel->pipeline = tvm_wgpu.wgpuDeviceCreateComputePipeline(device->context, &wanted);
        status = tvm_webgpu_check(device, "build a kernel");
    }
    tvm_wgpu.wgpuPipelineLayoutRelease(wanted.layout);
    tvm_wgpu.wgpuShaderModuleRelease(wanted.compute.module);
    return status;
}

TvmWebgpuKernel *tvm_webgpu_kernel_new(const TvmDevice *device, TvmDeviceImage source,
                                       const char *entry, int32_t range_count) {
    TvmWebgpuKernel *kernel = tvm_memory_allocate(1, sizeof *kernel);
    if (!kernel || make_bindings(device, (uint32_t)range_count + 1, kernel) ||
        make_pipeline(device, source, entry, kernel)) {
        tvm_webgpu_kernel_free(kernel);
        return NULL;
    }
    return kernel;
}

void tvm_webgpu_kernel_free(TvmWebgpuKernel *kernel) {
    if (!kernel) return;
    if (kernel->pipeline) tvm_wgpu.wgpuComputePipelineRelease(kernel->pipeline);
    if (kernel->bindings) tvm_wgpu.wgpuBindGroupLayoutRelease(kernel->bindings);
    tvm_free(kernel);
}

TvmStatus tvm_webgpu_build(TvmDevice *device, TvmBuilt *built) {
    for (int32_t i = 0; i < built->kernel_count; i++) {
        const TvmDeviceKernel *described = &built->code->kernels[i];
        built->kernels[i] = tvm_webgpu_kernel_new(device, built->code->images[described->image],
                                                  described->entry, built->range_counts[i]);
        if (!built->kernels[i]) return TVM_FAILED;
    }
    return TVM_OK;
}

void tvm_webgpu_unload(TvmDevice *device, TvmBuilt *built) {
    (void)device;
    for (int32_t i = 0; i < built->kernel_count; i++)
        tvm_webgpu_kernel_free(built->kernels[i]);
}
