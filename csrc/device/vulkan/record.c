/* csrc/device/vulkan/record.c: record copies and launches into one command buffer.
 *
 * Its first and last barriers order it with everything else on the queue, an engine's work too. */
#include "device/vulkan/vulkan.h"

#include "device/addresses.h"
#include "runtime/memory.h"

#include <string.h>

/* The second is the most that any device may ask of a uniform buffer. */
enum { FIRST_BLOCK_BYTES = 3 * sizeof(int32_t), SCALARS_ALIGNMENT = 256 };

typedef struct Recorder {
    VkDevice device;
    const TvmBuilt *built;
    TvmVulkanRecording *recording;
    int64_t scalars_offset; /* of the next launch */
} Recorder;

/* ---- Barriers ---- */

typedef struct Scope {
    uint32_t stages, writes, reads;
} Scope;

static const Scope OURS = {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
                           VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
                           VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT};
static const Scope EARLIER = {VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_ACCESS_MEMORY_WRITE_BIT, 0};
static const Scope LATER = {VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT,
                            VK_ACCESS_MEMORY_WRITE_BIT,
                            VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_HOST_READ_BIT};

static void add_barrier(VkCommandBuffer commands, const Scope *before, const Scope *after) {
    VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = before->writes,
                               .dstAccessMask = after->writes | after->reads};
    tvm_vk.vkCmdPipelineBarrier(commands, before->stages, after->stages, 0, 1, &barrier, 0, NULL, 0,
                                NULL);
}

/* ---- Commands ---- */

static void add_copy(VkCommandBuffer commands, const TvmRange ranges[2]) {
    TvmBuffer to = tvm_address_find(ranges[0].address), from = tvm_address_find(ranges[1].address);
    VkBufferCopy region = {(uint64_t)from.offset, (uint64_t)to.offset, (uint64_t)ranges[0].bytes};
    tvm_vk.vkCmdCopyBuffer(commands, from.handle, to.handle, 1, &region);
}

static int64_t room_for_scalars(const TvmCommand *command) {
    return tvm_round_up((2 + (int64_t)command->scalar_count) * 8, SCALARS_ALIGNMENT);
}

static TvmRange write_scalars(Recorder *recorder, const TvmCommand *command) {
    const TvmBlock *block = &recorder->recording->scalars;
    const char *letters = recorder->built->code->kernels[command->kernel].scalars;
    char *start = block->host + recorder->scalars_offset;
    memcpy(start, command->first, FIRST_BLOCK_BYTES);
    int64_t used = FIRST_BLOCK_BYTES;
    for (int32_t i = 0; i < command->scalar_count; i++) {
        int64_t size = letters[i] == 'f' ? sizeof(float) : sizeof(int64_t);
        used = tvm_round_up(used, size);
        memcpy(start + used, &command->scalars[i], (size_t)size);
        used += size;
    }
    TvmRange range = {block->address + recorder->scalars_offset, room_for_scalars(command)};
    recorder->scalars_offset += range.bytes;
    return range;
}

static void bind_range(VkDevice device, VkDescriptorSet set, uint32_t binding, TvmRange range) {
    TvmBuffer buffer = tvm_address_find(range.address);
    VkDescriptorBufferInfo described = {buffer.handle, (uint64_t)buffer.offset,
                                        (uint64_t)range.bytes};
    VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  .dstSet = set,
                                  .dstBinding = binding,
                                  .descriptorCount = 1,
                                  .descriptorType = binding == 0
                                                        ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
                                                        : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                  .pBufferInfo = &described};
    tvm_vk.vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
}

static TvmStatus add_launch(Recorder *recorder, const TvmCommand *command) {
    const TvmVulkanKernel *kernel = recorder->built->kernels[command->kernel];
    VkDescriptorSetAllocateInfo wanted = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                          .descriptorPool = recorder->recording->descriptors,
                                          .descriptorSetCount = 1,
                                          .pSetLayouts = &kernel->bindings};
    VkDescriptorSet set;
    VkResult code = tvm_vk.vkAllocateDescriptorSets(recorder->device, &wanted, &set);
    if (tvm_vulkan_check(code, "bind a kernel's buffers")) return TVM_FAILED;
    bind_range(recorder->device, set, 0, write_scalars(recorder, command));
    for (int32_t i = 0; i < command->range_count; i++) {
        bind_range(recorder->device, set, (uint32_t)i + 1, command->ranges[i]);
    }
    VkCommandBuffer commands = recorder->recording->commands;
    tvm_vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel->pipeline);
    tvm_vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel->layout, 0, 1,
                                   &set, 0, NULL);
    tvm_vk.vkCmdDispatch(commands, (uint32_t)command->blocks[0], (uint32_t)command->blocks[1],
                         (uint32_t)command->blocks[2]);
    return TVM_OK;
}

/* ---- A recording ---- */

static TvmStatus reserve_arguments(TvmDevice *device, TvmVulkanRecording *recording,
                                   const TvmCommand *commands, int32_t count) {
    VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 0},
                                    {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1}};
    for (const TvmCommand *command = commands; command < commands + count; command++) {
        if (command->kernel == TVM_COPY) continue;
        sizes[0].descriptorCount++;
        sizes[1].descriptorCount += (uint32_t)command->range_count;
        recording->scalars.bytes += room_for_scalars(command);
    }
    if (sizes[0].descriptorCount == 0) return TVM_OK;
    if (device->driver->allocate(device, &recording->scalars, true)) return TVM_FAILED;
    VkDescriptorPoolCreateInfo wanted = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                         .maxSets = sizes[0].descriptorCount,
                                         .poolSizeCount = 2,
                                         .pPoolSizes = sizes};
    return tvm_vulkan_check(
        tvm_vk.vkCreateDescriptorPool(device->context, &wanted, NULL, &recording->descriptors),
        "bind its buffers");
}

/* A pool of its own, since a pool is for one thread at a time. */
static TvmStatus begin(const TvmDevice *device, TvmVulkanRecording *recording) {
    const TvmVulkan *own = device->state;
    VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .queueFamilyIndex = own->handles.queue_family};
    VkResult code = tvm_vk.vkCreateCommandPool(device->context, &pool, NULL, &recording->pool);
    VkCommandBufferAllocateInfo buffer = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                          .commandPool = recording->pool,
                                          .commandBufferCount = 1};
    if (!code)
        code = tvm_vk.vkAllocateCommandBuffers(device->context, &buffer, &recording->commands);
    VkCommandBufferBeginInfo use = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                    .flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT};
    if (!code) code = tvm_vk.vkBeginCommandBuffer(recording->commands, &use);
    return tvm_vulkan_check(code, "record");
}

static TvmStatus add_all(Recorder *recorder, const TvmCommand *commands, int32_t count) {
    VkCommandBuffer buffer = recorder->recording->commands;
    for (int32_t i = 0; i < count; i++) {
        add_barrier(buffer, i == 0 ? &EARLIER : &OURS, &OURS);
        if (commands[i].kernel == TVM_COPY) {
            add_copy(buffer, commands[i].ranges);
        } else if (add_launch(recorder, &commands[i])) {
            return TVM_FAILED;
        }
    }
    add_barrier(buffer, &OURS, &LATER);
    return tvm_vulkan_check(tvm_vk.vkEndCommandBuffer(buffer), "record");
}

void *tvm_vulkan_record(TvmDevice *device, const TvmBuilt *built, const TvmCommand *commands,
                        int32_t count) {
    TvmVulkanRecording *recording = tvm_memory_allocate(1, sizeof *recording);
    if (!recording) return NULL;
    Recorder recorder = {device->context, built, recording, 0};
    if (reserve_arguments(device, recording, commands, count) || begin(device, recording) ||
        add_all(&recorder, commands, count)) {
        tvm_vulkan_forget(device, recording);
        return NULL;
    }
    return recording;
}

void tvm_vulkan_forget(TvmDevice *device, void *self) {
    TvmVulkanRecording *recording = self;
    tvm_vk.vkDestroyCommandPool(device->context, recording->pool, NULL);
    tvm_vk.vkDestroyDescriptorPool(device->context, recording->descriptors, NULL);
    if (recording->scalars.address) device->driver->free(device, &recording->scalars);
    tvm_free(recording);
}
