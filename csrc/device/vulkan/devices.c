/* csrc/device/vulkan/devices.c: find and open a Vulkan device, or adopt an engine's. */
#include "device/vulkan/vulkan.h"

#include "device/device.h"
#include "runtime/memory.h"

#include <string.h>

enum { MOST_DEVICES = 64, MOST_FAMILIES = 32, RANKS = 3 };

struct TvmVulkanFunctions tvm_vk;

static const char *const NAMES[] = {TVM_VULKAN_FUNCTIONS(TVM_FUNCTION_NAME) NULL};

static TvmLibrary library = {
#ifdef _WIN32
    .file = "vulkan-1.dll",
#else
    .file = "libvulkan.so.1",
#endif
    .advice = "Vulkan is not installed: it needs the package libvulkan1",
    .names = NAMES,
    .table = &tvm_vk};

static VkInstance instance; /* made under the registry's lock, and kept */

/* ---- Finding ---- */

/* The lowest comes first. */
static int rank_of(VkPhysicalDevice physical) {
    VkPhysicalDeviceProperties properties;
    tvm_vk.vkGetPhysicalDeviceProperties(physical, &properties);
    if (properties.apiVersion < VK_API_VERSION_1_1) return RANKS;
    if (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return 0;
    return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ? 2 : 1;
}

static int32_t list_devices(VkPhysicalDevice listed[MOST_DEVICES]) {
    VkPhysicalDevice found[MOST_DEVICES];
    uint32_t count = MOST_DEVICES;
    if (!instance || tvm_vk.vkEnumeratePhysicalDevices(instance, &count, found) < 0) return 0;
    int32_t length = 0;
    for (int rank = 0; rank < RANKS; rank++) {
        for (uint32_t i = 0; i < count; i++) {
            if (rank_of(found[i]) == rank) listed[length++] = found[i];
        }
    }
    return length;
}

int32_t tvm_vulkan_count(void) {
    if (tvm_library_load(&library)) return -1;
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .pEngineName = "tvm",
                                     .apiVersion = VK_API_VERSION_1_2};
    VkInstanceCreateInfo wanted = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                   .pApplicationInfo = &application};
    if (!instance && tvm_vk.vkCreateInstance(&wanted, NULL, &instance)) instance = NULL;
    VkPhysicalDevice listed[MOST_DEVICES];
    int32_t count = list_devices(listed);
    if (count > 0) return count;
    return tvm_fail("Vulkan has no device of version 1.1 or later: install your GPU's driver, or "
                    "the package mesa-vulkan-drivers, which also computes on the CPU");
}

/* ---- Describing ---- */

static void describe_memory(TvmDevice *device) {
    TvmVulkan *own = device->state;
    tvm_vk.vkGetPhysicalDeviceMemoryProperties(own->handles.physical_device, &own->memory);
    for (uint32_t i = 0; i < own->memory.memoryHeapCount; i++) {
        int64_t size = (int64_t)own->memory.memoryHeaps[i].size;
        bool is_local = own->memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT;
        if (is_local && size > device->info.memory_bytes) device->info.memory_bytes = size;
    }
}

static int32_t clamped(uint32_t limit) {
    return limit < INT32_MAX ? (int32_t)limit : INT32_MAX;
}

static void describe_limits(const VkPhysicalDeviceLimits *limits, TvmDeviceInfo *info) {
    info->max_threads = clamped(limits->maxComputeWorkGroupInvocations);
    for (int axis = 0; axis < 3; axis++) {
        info->max_block[axis] = clamped(limits->maxComputeWorkGroupSize[axis]);
        info->max_grid[axis] = clamped(limits->maxComputeWorkGroupCount[axis]);
    }
    info->max_buffers = clamped(limits->maxPerStageDescriptorStorageBuffers);
    info->max_shared_bytes = limits->maxComputeSharedMemorySize;
    info->max_buffer_bytes = (int64_t)limits->maxStorageBufferRange / 4 * 4;
}

static void describe(TvmDevice *device) {
    TvmVulkan *own = device->state;
    VkPhysicalDeviceMaintenance3Properties sizes = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
    VkPhysicalDeviceSubgroupProperties warps = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES, .pNext = &sizes};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = &warps};
    tvm_vk.vkGetPhysicalDeviceProperties2(own->handles.physical_device, &all);
    TvmDeviceInfo *info = &device->info;
    uint32_t version = all.properties.apiVersion;
    memcpy(info->name, all.properties.deviceName, sizeof info->name - 1);
    info->is_gpu = all.properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU;
    info->version = (int32_t)((version >> 22 & 0x7F) * 10 + (version >> 12 & 0x3FF));
    info->warp_size = clamped(warps.subgroupSize);
    if ((warps.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
        (warps.supportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT)) {
        info->features = TVM_FEATURE_SHUFFLE;
    }
    describe_limits(&all.properties.limits, info);
    describe_memory(device);
    device->alignment = (int64_t)all.properties.limits.minStorageBufferOffsetAlignment;
    own->max_allocation = sizes.maxMemoryAllocationSize;
}

/* ---- Opening ---- */

/* One chain both asks what the device has, and turns that on. */
typedef struct Features {
    VkPhysicalDeviceFeatures2 first;
    VkPhysicalDevice16BitStorageFeatures halves;
    VkPhysicalDevice8BitStorageFeatures bytes;
    VkPhysicalDeviceShaderFloat16Int8Features arithmetic;
    VkPhysicalDeviceShaderAtomicInt64Features atomics;
    VkPhysicalDeviceShaderSubgroupExtendedTypesFeatures shuffles;
} Features;

static void ask_features(const TvmDevice *device, Features *all) {
    memset(all, 0, sizeof *all);
    all->first.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
    all->halves.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES;
    all->bytes.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES;
    all->arithmetic.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES;
    all->atomics.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_INT64_FEATURES;
    all->shuffles.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES;
    all->first.pNext = &all->halves;
    all->halves.pNext = device->info.version >= 12 ? &all->bytes : NULL;
    all->bytes.pNext = &all->arithmetic;
    all->arithmetic.pNext = &all->atomics;
    all->atomics.pNext = &all->shuffles;
    const TvmVulkan *own = device->state;
    tvm_vk.vkGetPhysicalDeviceFeatures2(own->handles.physical_device, &all->first);
    /* The others are for drawing, and checking every access costs time. */
    VkPhysicalDeviceFeatures offered = all->first.features;
    all->first.features = (VkPhysicalDeviceFeatures){.shaderFloat64 = offered.shaderFloat64,
                                                     .shaderInt64 = offered.shaderInt64,
                                                     .shaderInt16 = offered.shaderInt16};
}

static int32_t feature_bits(const Features *all) {
    const VkPhysicalDeviceFeatures *first = &all->first.features;
    bool has_halves = all->halves.storageBuffer16BitAccess;
    bool has_bytes = all->bytes.storageBuffer8BitAccess;
    bool has_atomics =
        all->atomics.shaderBufferInt64Atomics && all->atomics.shaderSharedInt64Atomics;
    return (has_halves && all->arithmetic.shaderFloat16 ? TVM_FEATURE_FLOAT16 : 0) |
           (first->shaderFloat64 ? TVM_FEATURE_FLOAT64 : 0) |
           (has_bytes && all->arithmetic.shaderInt8 ? TVM_FEATURE_INT8 : 0) |
           (has_halves && first->shaderInt16 ? TVM_FEATURE_INT16 : 0) |
           (first->shaderInt64 ? TVM_FEATURE_INT64 : 0) |
           (has_atomics ? TVM_FEATURE_INT64_ATOMICS : 0);
}

static TvmStatus choose_family(TvmVulkanHost *handles) {
    VkQueueFamilyProperties families[MOST_FAMILIES];
    uint32_t count = MOST_FAMILIES;
    tvm_vk.vkGetPhysicalDeviceQueueFamilyProperties(handles->physical_device, &count, families);
    for (handles->queue_family = 0; handles->queue_family < count; handles->queue_family++) {
        if (families[handles->queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT) return TVM_OK;
    }
    return tvm_fail("the Vulkan device has no queue that computes");
}

TvmStatus tvm_vulkan_open(TvmDevice *device) {
    TvmVulkan *own = device->state = tvm_memory_allocate(1, sizeof(TvmVulkan));
    if (!own) return TVM_FAILED;
    VkPhysicalDevice listed[MOST_DEVICES];
    if (list_devices(listed) <= device->info.device.device_id)
        return tvm_fail("the device is gone");
    own->handles.physical_device = listed[device->info.device.device_id];
    if (choose_family(&own->handles)) return TVM_FAILED;
    describe(device);
    Features features;
    ask_features(device, &features);
    device->info.features |= feature_bits(&features);

    float priority = 1;
    VkDeviceQueueCreateInfo queues = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = own->handles.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
    VkDeviceCreateInfo wanted = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                 .pNext = &features.first,
                                 .queueCreateInfoCount = 1,
                                 .pQueueCreateInfos = &queues};
    VkDevice made;
    VkQueue queue;
    VkResult code = tvm_vk.vkCreateDevice(own->handles.physical_device, &wanted, NULL, &made);
    if (tvm_vulkan_check(code, "open the device")) return TVM_FAILED;
    tvm_vk.vkGetDeviceQueue(made, own->handles.queue_family, 0, &queue);
    device->context = made;
    device->queue = queue;
    return TVM_OK;
}

void tvm_vulkan_close(TvmDevice *device) {
    TvmVulkan *own = device->state;
    if (device->context && !own->is_adopted) tvm_vk.vkDestroyDevice(device->context, NULL);
    tvm_free(own);
}

/* ---- Adopting ---- */

static TvmStatus open_adopted(TvmDevice *device, const void *host) {
    if (tvm_library_load(&library)) return TVM_FAILED;
    TvmVulkan *own = device->state = tvm_memory_allocate(1, sizeof(TvmVulkan));
    if (!own) return TVM_FAILED;
    own->handles = *(const TvmVulkanHost *)host;
    own->is_adopted = true;
    if (rank_of(own->handles.physical_device) == RANKS) {
        return tvm_fail("tvm_vulkan_adopt: the device must have Vulkan 1.1 or later");
    }
    describe(device);
    device->info.features |= own->handles.features & (TVM_FEATURE_LIMIT - 1);
    device->context = own->handles.device;
    device->queue = own->handles.queue;
    return TVM_OK;
}

TvmStatus tvm_vulkan_adopt(const TvmVulkanHost *host, DLDevice *name) {
    if (!host || !host->physical_device || !host->device || !host->queue || !name) {
        return tvm_fail("tvm_vulkan_adopt: a handle or an argument is NULL");
    }
    const TvmDevice *device = tvm_device_add(kDLVulkan, open_adopted, host);
    if (device) *name = device->info.device;
    return device ? TVM_OK : TVM_FAILED;
}
