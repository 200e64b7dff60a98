/* csrc/device/vulkan/vulkan.h: what the files of the Vulkan driver share.
 *
 *   devices.c     finding and opening a device, or adopting an engine's
 *   pipelines.c   a program's kernels
 *   record.c      command buffers
 *   driver.c      memory, submissions and fences */
#ifndef TVM_DEVICE_VULKAN_VULKAN_H
#define TVM_DEVICE_VULKAN_VULKAN_H

#include "device/driver.h"
#include "device/vulkan/api.h"

/* clang-format off */
#define TVM_VULKAN_FUNCTIONS(X)                                                                    \
    X(vkCreateInstance) X(vkEnumeratePhysicalDevices) X(vkGetPhysicalDeviceProperties)             \
    X(vkGetPhysicalDeviceProperties2) X(vkGetPhysicalDeviceFeatures2)                              \
    X(vkGetPhysicalDeviceMemoryProperties) X(vkGetPhysicalDeviceQueueFamilyProperties)             \
    X(vkCreateDevice) X(vkDestroyDevice) X(vkGetDeviceQueue) X(vkCreateBuffer) X(vkDestroyBuffer)  \
    X(vkGetBufferMemoryRequirements) X(vkAllocateMemory) X(vkFreeMemory) X(vkBindBufferMemory)     \
    X(vkMapMemory) X(vkCreateShaderModule) X(vkDestroyShaderModule)                                \
    X(vkCreateDescriptorSetLayout) X(vkDestroyDescriptorSetLayout) X(vkCreatePipelineLayout)       \
    X(vkDestroyPipelineLayout) X(vkCreateComputePipelines) X(vkDestroyPipeline)                    \
    X(vkCreateDescriptorPool) X(vkDestroyDescriptorPool) X(vkAllocateDescriptorSets)               \
    X(vkUpdateDescriptorSets) X(vkCreateCommandPool) X(vkDestroyCommandPool)                       \
    X(vkAllocateCommandBuffers) X(vkBeginCommandBuffer) X(vkEndCommandBuffer)                      \
    X(vkCmdPipelineBarrier) X(vkCmdCopyBuffer) X(vkCmdBindPipeline) X(vkCmdBindDescriptorSets)     \
    X(vkCmdDispatch) X(vkQueueSubmit) X(vkCreateFence) X(vkDestroyFence) X(vkResetFences)          \
    X(vkWaitForFences)
/* clang-format on */

extern struct TvmVulkanFunctions { TVM_VULKAN_FUNCTIONS(TVM_FUNCTION_MEMBER) } tvm_vk;

/* A device's `state`. */
typedef struct TvmVulkan {
    TvmVulkanHost handles;
    bool is_adopted;
    TvmLock queue_lock;
    VkPhysicalDeviceMemoryProperties memory;
    uint64_t max_allocation;
} TvmVulkan;

/* One of a TvmBuilt's `kernels`. */
typedef struct TvmVulkanKernel {
    VkDescriptorSetLayout bindings;
    VkPipelineLayout layout;
    VkPipeline pipeline;
} TvmVulkanKernel;

typedef struct TvmVulkanRecording {
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkDescriptorPool descriptors;
    TvmBlock scalars;
} TvmVulkanRecording;

static inline TvmStatus tvm_vulkan_check(VkResult code, const char *action) {
    if (code == VK_SUCCESS) return TVM_OK;
    if (code == VK_ERROR_DEVICE_LOST)
        return tvm_fail("Vulkan cannot %s: the device is lost", action);
    return tvm_fail("Vulkan cannot %s: error %d", action, (int)code);
}

int32_t tvm_vulkan_count(void);
TvmStatus tvm_vulkan_open(TvmDevice *device);
void tvm_vulkan_close(TvmDevice *device);
TvmStatus tvm_vulkan_build(TvmDevice *device, TvmBuilt *built);
void tvm_vulkan_unload(TvmDevice *device, TvmBuilt *built);
void *tvm_vulkan_record(TvmDevice *device, const TvmBuilt *built, const TvmCommand *commands,
                        int32_t count);
void tvm_vulkan_forget(TvmDevice *device, void *self);

#endif
