/* examples/vulkan-engine/main.c: an engine runs a model on its own Vulkan device and buffer.
 *
 * The engine's commands fill the first half of the buffer, the model writes the second half, and
 * the engine reads that. Nothing is copied, and only the engine waits. */
#include <tvm/device.h>
#include <vulkan/vulkan.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 256, HALF_BYTES = COUNT * sizeof(float), FRAMES = 3, MOST_FAMILIES = 16 };

typedef struct Engine {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queue;
    uint32_t family;
    VkCommandPool pool;
    VkBuffer buffer;
    VkDeviceMemory memory;
    float *mapped;
} Engine;

static void expect(bool is_fine, const char *cause) {
    if (is_fine) return;
    fprintf(stderr, "%s\n", cause ? cause : tvm_error_message());
    exit(1);
}

#define VK(call) expect((call) >= VK_SUCCESS, #call " failed")
#define TVM(condition) expect(condition, NULL)

/* ---- What an engine has already ---- */

static void open_device(Engine *engine) {
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo instance = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pApplicationInfo = &application};
    VK(vkCreateInstance(&instance, NULL, &engine->instance));
    uint32_t count = 1;
    VK(vkEnumeratePhysicalDevices(engine->instance, &count, &engine->physical));
    expect(count == 1, "there is no Vulkan device");

    VkQueueFamilyProperties families[MOST_FAMILIES];
    count = MOST_FAMILIES;
    vkGetPhysicalDeviceQueueFamilyProperties(engine->physical, &count, families);
    while (engine->family + 1 < count &&
           !(families[engine->family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        engine->family++;
    VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueFamilyIndex = engine->family,
                                     .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                 .queueCreateInfoCount = 1,
                                 .pQueueCreateInfos = &queue,
                                 .pEnabledFeatures = &(VkPhysicalDeviceFeatures){.shaderInt64 = 1}};
    VK(vkCreateDevice(engine->physical, &device, NULL, &engine->device));
    vkGetDeviceQueue(engine->device, engine->family, 0, &engine->queue);
    VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .queueFamilyIndex = engine->family};
    VK(vkCreateCommandPool(engine->device, &pool, NULL, &engine->pool));
}

static void make_buffer(Engine *engine) {
    VkBufferCreateInfo buffer = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                 .size = 2 * (VkDeviceSize)HALF_BYTES,
                                 .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                          VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                          VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VK(vkCreateBuffer(engine->device, &buffer, NULL, &engine->buffer));
    VkMemoryRequirements needs;
    VkPhysicalDeviceMemoryProperties offered;
    vkGetBufferMemoryRequirements(engine->device, engine->buffer, &needs);
    vkGetPhysicalDeviceMemoryProperties(engine->physical, &offered);
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) ||
           !(offered.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        type++;
    VkMemoryAllocateInfo memory = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                   .allocationSize = needs.size,
                                   .memoryTypeIndex = type};
    VK(vkAllocateMemory(engine->device, &memory, NULL, &engine->memory));
    VK(vkBindBufferMemory(engine->device, engine->buffer, engine->memory, 0));
    VK(vkMapMemory(engine->device, engine->memory, 0, VK_WHOLE_SIZE, 0, (void **)&engine->mapped));
}

/* Stands for the engine's own drawing or simulation. */
static void submit_fill(const Engine *engine, float value) {
    VkCommandBufferAllocateInfo wanted = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                          .commandPool = engine->pool,
                                          .commandBufferCount = 1};
    VkCommandBuffer commands;
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    VK(vkAllocateCommandBuffers(engine->device, &wanted, &commands));
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VK(vkBeginCommandBuffer(commands, &begin));
    vkCmdFillBuffer(commands, engine->buffer, 0, HALF_BYTES, bits);
    VK(vkEndCommandBuffer(commands));
    VkSubmitInfo batch = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands};
    VK(vkQueueSubmit(engine->queue, 1, &batch, VK_NULL_HANDLE));
}

static void close_engine(const Engine *engine) {
    vkDestroyBuffer(engine->device, engine->buffer, NULL);
    vkFreeMemory(engine->device, engine->memory, NULL);
    vkDestroyCommandPool(engine->device, engine->pool, NULL);
    vkDestroyDevice(engine->device, NULL);
    vkDestroyInstance(engine->instance, NULL);
}

/* ---- What it adds for tvm ---- */

static DLDevice hand_over(const Engine *engine) {
    TvmVulkanHost host = {.physical_device = engine->physical,
                          .device = engine->device,
                          .queue = engine->queue,
                          .queue_family = engine->family,
                          .features = TVM_FEATURE_INT64};
    DLDevice device;
    tvm_use_devices();
    TVM(tvm_vulkan_adopt(&host, &device) == TVM_OK);
    return device;
}

static TvmTensor *lend(const Engine *engine, DLDevice device, uint64_t offset) {
    DLManagedTensor lent = {.dl_tensor = {.data = engine->buffer,
                                          .byte_offset = offset,
                                          .device = device,
                                          .dtype = {kDLFloat, 32, 1},
                                          .ndim = 1,
                                          .shape = (int64_t[]){COUNT}}};
    TvmTensor *tensor = tvm_tensor_from_dlpack(&lent);
    TVM(tensor != NULL);
    return tensor;
}

int main(int count, char **words) {
    expect(count == 2, "usage: engine MODULE");
    Engine engine = {0};
    open_device(&engine);
    make_buffer(&engine);

    DLDevice device = hand_over(&engine);
    TvmTensor *input = lend(&engine, device, 0), *output = lend(&engine, device, HALF_BYTES);
    TvmModel *model = tvm_model_load(words[1]);
    TVM(model != NULL);
    for (int frame = 1; frame <= FRAMES; frame++) {
        submit_fill(&engine, (float)frame);
        TVM(tvm_model_run(model, &input->dl, &output->dl) == TVM_OK);
        VK(vkQueueWaitIdle(engine.queue));
        printf("frame %d: %g\n", frame, engine.mapped[2 * COUNT - 1]);
    }

    tvm_model_free(model);
    tvm_object_release(input);
    tvm_object_release(output);
    TVM(tvm_device_close(device) == TVM_OK);
    close_engine(&engine);
    return 0;
}
