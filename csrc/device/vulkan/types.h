/* csrc/device/vulkan/types.h: the constants and structures of Vulkan 1.2 that the driver uses.
 *
 * Runs of members that it does not use are named `unused`. See api.h. */
#ifndef TVM_DEVICE_VULKAN_TYPES_H
#define TVM_DEVICE_VULKAN_TYPES_H

#include <stddef.h>
#include <stdint.h>

/* clang-format off */
typedef void *VkInstance, *VkPhysicalDevice, *VkDevice, *VkQueue, *VkCommandBuffer, *VkBuffer,
    *VkDeviceMemory, *VkFence, *VkShaderModule, *VkPipeline, *VkPipelineLayout, *VkCommandPool,
    *VkDescriptorSetLayout, *VkDescriptorPool, *VkDescriptorSet;
typedef int32_t VkResult;

enum {
    VK_SUCCESS = 0, VK_TIMEOUT = 2, VK_ERROR_DEVICE_LOST = -4,
    VK_API_VERSION_1_1 = 0x401000, VK_API_VERSION_1_2 = 0x402000,
    VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU = 1, VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU = 2,
    VK_PHYSICAL_DEVICE_TYPE_CPU = 4,
    VK_QUEUE_COMPUTE_BIT = 2, VK_SUBGROUP_FEATURE_SHUFFLE_BIT = 0x10,
    VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT = 1, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT = 2,
    VK_MEMORY_PROPERTY_HOST_COHERENT_BIT = 4, VK_MEMORY_PROPERTY_HOST_CACHED_BIT = 8,
    VK_MEMORY_HEAP_DEVICE_LOCAL_BIT = 1,
    VK_BUFFER_USAGE_TRANSFER_SRC_BIT = 1, VK_BUFFER_USAGE_TRANSFER_DST_BIT = 2,
    VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT = 0x10, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT = 0x20,
    VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER = 6, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER = 7,
    VK_SHADER_STAGE_COMPUTE_BIT = 0x20, VK_PIPELINE_BIND_POINT_COMPUTE = 1,
    VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT = 4,
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT = 0x800, VK_PIPELINE_STAGE_TRANSFER_BIT = 0x1000,
    VK_PIPELINE_STAGE_HOST_BIT = 0x4000, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT = 0x10000,
    VK_ACCESS_SHADER_READ_BIT = 0x20, VK_ACCESS_SHADER_WRITE_BIT = 0x40,
    VK_ACCESS_TRANSFER_READ_BIT = 0x800, VK_ACCESS_TRANSFER_WRITE_BIT = 0x1000,
    VK_ACCESS_HOST_READ_BIT = 0x2000, VK_ACCESS_MEMORY_READ_BIT = 0x8000,
    VK_ACCESS_MEMORY_WRITE_BIT = 0x10000,

    VK_STRUCTURE_TYPE_APPLICATION_INFO = 0,
    VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO = 1,
    VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO = 2,
    VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO = 3,
    VK_STRUCTURE_TYPE_SUBMIT_INFO = 4,
    VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO = 5,
    VK_STRUCTURE_TYPE_FENCE_CREATE_INFO = 8,
    VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO = 12,
    VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO = 16,
    VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO = 18,
    VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO = 29,
    VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO = 30,
    VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO = 32,
    VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO = 33,
    VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO = 34,
    VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET = 35,
    VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO = 39,
    VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO = 40,
    VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO = 42,
    VK_STRUCTURE_TYPE_MEMORY_BARRIER = 46,
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2 = 1000059000,
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2 = 1000059001,
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES = 1000082000,
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES = 1000083000,
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES = 1000094000,
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES = 1000168000,
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES = 1000175000,
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES = 1000177000,
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_INT64_FEATURES = 1000180000
};

#define TVM_CHAINED uint32_t sType; void *pNext

/* ---- Devices ---- */

typedef struct {
    TVM_CHAINED; const char *pApplicationName; uint32_t applicationVersion;
    const char *pEngineName; uint32_t engineVersion, apiVersion;
} VkApplicationInfo;
typedef struct {
    TVM_CHAINED; uint32_t flags; const VkApplicationInfo *pApplicationInfo; uint64_t unused[4];
} VkInstanceCreateInfo;
typedef struct {
    uint32_t unused[7], maxStorageBufferRange, unused2[11], maxPerStageDescriptorStorageBuffers;
    uint32_t unused3[34], maxComputeSharedMemorySize, maxComputeWorkGroupCount[3];
    uint32_t maxComputeWorkGroupInvocations, maxComputeWorkGroupSize[3];
    uint64_t unused4[10], minStorageBufferOffsetAlignment, unused5[21];
} VkPhysicalDeviceLimits;
typedef struct {
    uint32_t apiVersion, unused[3], deviceType; char deviceName[256], unused2[16];
    VkPhysicalDeviceLimits limits; uint32_t unused3[5];
} VkPhysicalDeviceProperties;
typedef struct { TVM_CHAINED; VkPhysicalDeviceProperties properties; } VkPhysicalDeviceProperties2;
typedef struct {
    TVM_CHAINED; uint32_t subgroupSize, supportedStages, supportedOperations, unused;
} VkPhysicalDeviceSubgroupProperties;
typedef struct {
    TVM_CHAINED; uint32_t unused; uint64_t maxMemoryAllocationSize;
} VkPhysicalDeviceMaintenance3Properties;
typedef struct {
    uint32_t unused[39], shaderFloat64, shaderInt64, shaderInt16, unused2[13];
} VkPhysicalDeviceFeatures;
typedef struct { TVM_CHAINED; VkPhysicalDeviceFeatures features; } VkPhysicalDeviceFeatures2;
typedef struct {
    TVM_CHAINED; uint32_t storageBuffer16BitAccess, unused[3];
} VkPhysicalDevice16BitStorageFeatures;
typedef struct {
    TVM_CHAINED; uint32_t storageBuffer8BitAccess, unused[2];
} VkPhysicalDevice8BitStorageFeatures;
typedef struct {
    TVM_CHAINED; uint32_t shaderFloat16, shaderInt8;
} VkPhysicalDeviceShaderFloat16Int8Features;
typedef struct {
    TVM_CHAINED; uint32_t shaderBufferInt64Atomics, shaderSharedInt64Atomics;
} VkPhysicalDeviceShaderAtomicInt64Features;
typedef struct {
    TVM_CHAINED; uint32_t shaderSubgroupExtendedTypes;
} VkPhysicalDeviceShaderSubgroupExtendedTypesFeatures;
typedef struct { uint32_t queueFlags, unused[5]; } VkQueueFamilyProperties;
typedef struct {
    TVM_CHAINED; uint32_t flags, queueFamilyIndex, queueCount; const float *pQueuePriorities;
} VkDeviceQueueCreateInfo;
typedef struct {
    TVM_CHAINED; uint32_t flags, queueCreateInfoCount;
    const VkDeviceQueueCreateInfo *pQueueCreateInfos; uint64_t unused[5];
} VkDeviceCreateInfo;

/* ---- Memory ---- */

typedef struct { uint32_t propertyFlags, heapIndex; } VkMemoryType;
typedef struct { uint64_t size; uint32_t flags; } VkMemoryHeap;
typedef struct {
    uint32_t memoryTypeCount; VkMemoryType memoryTypes[32];
    uint32_t memoryHeapCount; VkMemoryHeap memoryHeaps[16];
} VkPhysicalDeviceMemoryProperties;
typedef struct {
    TVM_CHAINED; uint32_t flags; uint64_t size; uint32_t usage, unused[5];
} VkBufferCreateInfo;
typedef struct { uint64_t size, alignment; uint32_t memoryTypeBits; } VkMemoryRequirements;
typedef struct {
    TVM_CHAINED; uint64_t allocationSize; uint32_t memoryTypeIndex;
} VkMemoryAllocateInfo;

/* ---- Pipelines ---- */

typedef struct {
    TVM_CHAINED; uint32_t flags; size_t codeSize; const uint32_t *pCode;
} VkShaderModuleCreateInfo;
typedef struct {
    uint32_t binding, descriptorType, descriptorCount, stageFlags; const void *unused;
} VkDescriptorSetLayoutBinding;
typedef struct {
    TVM_CHAINED; uint32_t flags, bindingCount; const VkDescriptorSetLayoutBinding *pBindings;
} VkDescriptorSetLayoutCreateInfo;
typedef struct {
    TVM_CHAINED; uint32_t flags, setLayoutCount; const VkDescriptorSetLayout *pSetLayouts;
    uint64_t unused[2];
} VkPipelineLayoutCreateInfo;
typedef struct {
    TVM_CHAINED; uint32_t flags, stage; VkShaderModule module; const char *pName;
    const void *unused;
} VkPipelineShaderStageCreateInfo;
typedef struct {
    TVM_CHAINED; uint32_t flags; VkPipelineShaderStageCreateInfo stage; VkPipelineLayout layout;
    uint64_t unused[2];
} VkComputePipelineCreateInfo;

/* ---- Commands ---- */

typedef struct { uint32_t type, descriptorCount; } VkDescriptorPoolSize;
typedef struct {
    TVM_CHAINED; uint32_t flags, maxSets, poolSizeCount; const VkDescriptorPoolSize *pPoolSizes;
} VkDescriptorPoolCreateInfo;
typedef struct {
    TVM_CHAINED; VkDescriptorPool descriptorPool; uint32_t descriptorSetCount;
    const VkDescriptorSetLayout *pSetLayouts;
} VkDescriptorSetAllocateInfo;
typedef struct { VkBuffer buffer; uint64_t offset, range; } VkDescriptorBufferInfo;
typedef struct {
    TVM_CHAINED; VkDescriptorSet dstSet;
    uint32_t dstBinding, dstArrayElement, descriptorCount, descriptorType;
    const void *unused; const VkDescriptorBufferInfo *pBufferInfo; const void *unused2;
} VkWriteDescriptorSet;
typedef struct { TVM_CHAINED; uint32_t flags, queueFamilyIndex; } VkCommandPoolCreateInfo;
typedef struct {
    TVM_CHAINED; VkCommandPool commandPool; uint32_t level, commandBufferCount;
} VkCommandBufferAllocateInfo;
typedef struct { TVM_CHAINED; uint32_t flags; const void *unused; } VkCommandBufferBeginInfo;
typedef struct { TVM_CHAINED; uint32_t srcAccessMask, dstAccessMask; } VkMemoryBarrier;
typedef struct { uint64_t srcOffset, dstOffset, size; } VkBufferCopy;
typedef struct { TVM_CHAINED; uint32_t flags; } VkFenceCreateInfo;
typedef struct {
    TVM_CHAINED; uint64_t unused[3]; uint32_t commandBufferCount;
    const VkCommandBuffer *pCommandBuffers; uint64_t unused2[2];
} VkSubmitInfo;
/* clang-format on */

#endif
