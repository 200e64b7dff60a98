/* csrc/device/vulkan/pipelines.c: a compute pipeline for each of a program's kernels. */
#include "device/vulkan/vulkan.h"

#include "runtime/memory.h"

#include <string.h>

enum { SPIRV_MAGIC = 0x07230203, SPIRV_HEADER_BYTES = 20 };

static TvmStatus make_module(VkDevice device, const TvmDeviceImage *image, void **result) {
    size_t size = (size_t)image->size;
    uint32_t *words = tvm_memory_allocate(1, size); /* the image need not be aligned */
    if (!words) return TVM_FAILED;
    memcpy(words, image->bytes, size);
    VkShaderModuleCreateInfo wanted = {
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = size, .pCode = words};
    VkShaderModule module = NULL;
    TvmStatus status =
        size < SPIRV_HEADER_BYTES || size % sizeof *words || *words != SPIRV_MAGIC
            ? tvm_fail("its code is not SPIR-V")
            : tvm_vulkan_check(tvm_vk.vkCreateShaderModule(device, &wanted, NULL, &module),
                               "read its code");
    if (status == TVM_OK) *result = module;
    tvm_free(words);
    return status;
}

/* The scalars, and then each range. */
static TvmStatus make_layouts(VkDevice device, uint32_t count, TvmVulkanKernel *kernel) {
    VkDescriptorSetLayoutBinding *bindings = tvm_memory_allocate(count, sizeof *bindings);
    if (!bindings) return TVM_FAILED;
    for (uint32_t i = 0; i < count; i++) {
        bindings[i].binding = i;
        bindings[i].descriptorType =
            i == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
        bindings[i].descriptorCount = 1;
        bindings[i].stageFlags = VK_SHADER_STAGE_COMPUTE_BIT;
    }
    VkDescriptorSetLayoutCreateInfo set = {.sType =
                                               VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                           .bindingCount = count,
                                           .pBindings = bindings};
    VkResult code = tvm_vk.vkCreateDescriptorSetLayout(device, &set, NULL, &kernel->bindings);
    tvm_free(bindings);
    VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                         .setLayoutCount = 1,
                                         .pSetLayouts = &kernel->bindings};
    if (!code) code = tvm_vk.vkCreatePipelineLayout(device, &layout, NULL, &kernel->layout);
    return tvm_vulkan_check(code, "lay out a kernel's buffers");
}

static TvmStatus make_kernel(VkDevice device, TvmBuilt *built, int32_t index) {
    const TvmDeviceKernel *described = &built->code->kernels[index];
    TvmVulkanKernel *kernel = built->kernels[index] = tvm_memory_allocate(1, sizeof *kernel);
    if (!kernel || make_layouts(device, (uint32_t)built->range_counts[index] + 1, kernel)) {
        return TVM_FAILED;
    }
    VkComputePipelineCreateInfo wanted = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = built->images[described->image],
                  .pName = described->entry},
        .layout = kernel->layout};
    return tvm_vulkan_check(
        tvm_vk.vkCreateComputePipelines(device, NULL, 1, &wanted, NULL, &kernel->pipeline),
        "build a kernel");
}

TvmStatus tvm_vulkan_build(TvmDevice *device, TvmBuilt *built) {
    for (int32_t i = 0; i < built->image_count; i++) {
        if (make_module(device->context, &built->code->images[i], &built->images[i])) {
            return TVM_FAILED;
        }
    }
    for (int32_t i = 0; i < built->kernel_count; i++) {
        if (make_kernel(device->context, built, i)) return TVM_FAILED;
    }
    return TVM_OK;
}

/* Vulkan destroys nothing for a null handle. */
void tvm_vulkan_unload(TvmDevice *device, TvmBuilt *built) {
    for (int32_t i = 0; i < built->kernel_count && built->kernels[i]; i++) {
        TvmVulkanKernel *kernel = built->kernels[i];
        tvm_vk.vkDestroyPipeline(device->context, kernel->pipeline, NULL);
        tvm_vk.vkDestroyPipelineLayout(device->context, kernel->layout, NULL);
        tvm_vk.vkDestroyDescriptorSetLayout(device->context, kernel->bindings, NULL);
        tvm_free(kernel);
    }
    for (int32_t i = 0; i < built->image_count; i++) {
        tvm_vk.vkDestroyShaderModule(device->context, built->images[i], NULL);
    }
}
