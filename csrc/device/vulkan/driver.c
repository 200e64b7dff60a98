/* csrc/device/vulkan/driver.c: Vulkan's memory, submissions and fences. */
#include "device/vulkan/vulkan.h"

#include "device/addresses.h"

#include <inttypes.h>

enum {
    COPIED = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    MAPPED = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
};

/* ---- Memory ---- */

/* Vulkan lists the faster of equal types first. -1 if none has the flags. */
static int find_type(const TvmVulkan *own, uint32_t allowed, uint32_t flags) {
    for (uint32_t i = 0; i < own->memory.memoryTypeCount; i++) {
        bool has_flags = (own->memory.memoryTypes[i].propertyFlags & flags) == flags;
        if ((allowed >> i & 1) && has_flags) return (int)i;
    }
    return -1;
}

static VkResult give_memory(const TvmDevice *device, VkBuffer buffer, bool is_staging,
                            VkDeviceMemory *memory) {
    VkMemoryRequirements needs;
    tvm_vk.vkGetBufferMemoryRequirements(device->context, buffer, &needs);
    /* The host reads memory that is not cached many times more slowly. Vulkan promises the rest. */
    int type = find_type(device->state, needs.memoryTypeBits,
                         is_staging ? MAPPED | VK_MEMORY_PROPERTY_HOST_CACHED_BIT
                                    : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    if (type < 0) type = find_type(device->state, needs.memoryTypeBits, MAPPED);
    VkMemoryAllocateInfo wanted = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                   .allocationSize = needs.size,
                                   .memoryTypeIndex = (uint32_t)type};
    VkDeviceMemory made;
    VkResult code = tvm_vk.vkAllocateMemory(device->context, &wanted, NULL, &made);
    if (code) return code;
    *memory = made;
    return tvm_vk.vkBindBufferMemory(device->context, buffer, made, 0);
}

static void destroy(const TvmDevice *device, TvmBuffer buffer) {
    tvm_vk.vkDestroyBuffer(device->context, buffer.handle, NULL);
    tvm_vk.vkFreeMemory(device->context, buffer.memory, NULL);
}

static TvmStatus allocate(TvmDevice *device, TvmBlock *block, bool is_staging) {
    const TvmVulkan *own = device->state;
    if ((uint64_t)block->bytes > own->max_allocation) {
        return tvm_fail("one allocation may have %" PRIu64, own->max_allocation);
    }
    VkBufferCreateInfo wanted = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                 .size = (uint64_t)block->bytes,
                                 .usage =
                                     COPIED | (is_staging ? VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
                                                          : VK_BUFFER_USAGE_STORAGE_BUFFER_BIT)};
    VkBuffer handle;
    VkDeviceMemory memory = NULL;
    void *mapped = NULL;
    VkResult code = tvm_vk.vkCreateBuffer(device->context, &wanted, NULL, &handle);
    if (tvm_vulkan_check(code, "make a buffer")) return TVM_FAILED;
    code = give_memory(device, handle, is_staging, &memory);
    if (!code && is_staging) {
        code = tvm_vk.vkMapMemory(device->context, memory, 0, wanted.size, 0, &mapped);
    }
    TvmBuffer buffer = {
        .device = device, .handle = handle, .memory = memory, .bytes = block->bytes};
    block->address = tvm_vulkan_check(code, "allocate") ? NULL : tvm_address_add(buffer);
    block->host = mapped;
    if (!block->address) destroy(device, buffer);
    return block->address ? TVM_OK : TVM_FAILED;
}

static void free_block(TvmDevice *device, const TvmBlock *block) {
    TvmBuffer buffer = tvm_address_find(block->address);
    tvm_address_remove(block->address);
    destroy(device, buffer);
}

/* ---- Submissions ---- */

static VkResult ready_fence(VkDevice device, void **event) {
    VkFence fence = *event;
    if (fence) return tvm_vk.vkResetFences(device, 1, &fence);
    VkFenceCreateInfo wanted = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkResult code = tvm_vk.vkCreateFence(device, &wanted, NULL, &fence);
    if (!code) *event = fence;
    return code;
}

static TvmStatus submit(TvmDevice *device, void *queue, void *self, void **event) {
    TvmVulkan *own = device->state;
    const TvmVulkanRecording *recording = self;
    if (event && tvm_vulkan_check(ready_fence(device->context, event), "make a fence")) {
        return TVM_FAILED;
    }
    VkSubmitInfo batch = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .commandBufferCount = recording ? 1 : 0,
                          .pCommandBuffers = recording ? &recording->commands : NULL};
    tvm_lock(&own->queue_lock);
    if (own->handles.lock_queue) own->handles.lock_queue(own->handles.user, true);
    VkResult code = tvm_vk.vkQueueSubmit(queue, 1, &batch, event ? *event : NULL);
    if (own->handles.lock_queue) own->handles.lock_queue(own->handles.user, false);
    tvm_unlock(&own->queue_lock);
    return tvm_vulkan_check(code, "submit its work");
}

static TvmStatus wait_for(TvmDevice *device, void *event, bool blocks) {
    VkFence fence = event;
    VkResult code =
        tvm_vk.vkWaitForFences(device->context, 1, &fence, true, blocks ? UINT64_MAX : 0);
    return code == VK_TIMEOUT && !blocks ? TVM_PAUSED : tvm_vulkan_check(code, "finish its work");
}

static void free_event(TvmDevice *device, void *event) {
    tvm_vk.vkDestroyFence(device->context, event, NULL);
}

const TvmDriver tvm_vulkan_driver = {
    .count = tvm_vulkan_count,
    .open = tvm_vulkan_open,
    .close = tvm_vulkan_close,
    .allocate = allocate,
    .free = free_block,
    .build = tvm_vulkan_build,
    .unload = tvm_vulkan_unload,
    .record = tvm_vulkan_record,
    .forget = tvm_vulkan_forget,
    .submit = submit,
    .wait = wait_for,
    .free_event = free_event,
    .has_handles = true,
};
