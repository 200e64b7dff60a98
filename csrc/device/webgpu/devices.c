/* csrc/device/webgpu/devices.c: find and open a WebGPU device, and catch its errors. */
#include "device/webgpu/webgpu.h"

#include "runtime/memory.h"

#include <stdio.h>

enum { MOST_ADAPTERS = 64, RANKS = 3 };

struct TvmWebgpuFunctions tvm_wgpu;

static const char *const NAMES[] = {TVM_WEBGPU_FUNCTIONS(TVM_FUNCTION_NAME) NULL};

static TvmLibrary library = {
#ifdef _WIN32
    .file = "wgpu_native.dll",
#else
    .file = "libwgpu_native.so",
#endif
    .advice = "WebGPU is not installed: it needs the library of wgpu-native, version 29",
    .names = NAMES,
    .table = &tvm_wgpu};

/* Found under the registry's lock, and kept. */
static WGPUInstance instance;
static WGPUAdapter adapters[MOST_ADAPTERS];
static int32_t adapter_count;

/* ---- Errors. wgpu-native reports each during the call that causes it. ---- */

static _Thread_local bool is_refused;

static void keep_message(WGPUStringView message) {
    if (!is_refused) tvm_fail("%.*s", (int)message.length, message.data ? message.data : "");
    is_refused = true;
}

static void note_error(const WGPUDevice *device, WGPUErrorType type, WGPUStringView message,
                       void *state, void *unused) {
    (void)device, (void)type, (void)state, (void)unused;
    keep_message(message);
}

static void note_loss(const WGPUDevice *device, WGPUDeviceLostReason reason, WGPUStringView message,
                      void *state, void *unused) {
    (void)device, (void)reason, (void)message, (void)unused;
    ((TvmWebgpu *)state)->is_lost = true;
}

TvmStatus tvm_webgpu_check(const TvmDevice *device, const char *action) {
    const TvmWebgpu *own = device->state;
    bool fails = is_refused;
    is_refused = false;
    if (own->is_lost) return tvm_fail("WebGPU cannot %s: the device is lost", action);
    return fails ? tvm_fail("WebGPU cannot %s: %s", action, tvm_error_message()) : TVM_OK;
}

/* ---- Finding ---- */

/* The lowest comes first. */
static int rank_of(WGPUAdapter adapter) {
    WGPUAdapterInfo about = {0};
    tvm_wgpu.wgpuAdapterGetInfo(adapter, &about);
    uint32_t type = about.adapterType;
    tvm_wgpu.wgpuAdapterInfoFreeMembers(about);
    return type == WGPUAdapterType_DiscreteGPU ? 0 : type == WGPUAdapterType_CPU ? 2 : 1;
}

/* OpenGL, which is not among the primary back ends, would look for a display. */
static void find_adapters(void) {
    WGPUInstanceExtras extras = {.chain.sType = (WGPUSType)WGPUSType_InstanceExtras,
                                 .backends = WGPUInstanceBackend_Primary};
    instance = tvm_wgpu.wgpuCreateInstance(&(WGPUInstanceDescriptor){.nextInChain = &extras.chain});
    if (tvm_wgpu.wgpuInstanceEnumerateAdapters(instance, NULL, NULL) > MOST_ADAPTERS) return;
    WGPUAdapter found[MOST_ADAPTERS];
    size_t count = tvm_wgpu.wgpuInstanceEnumerateAdapters(instance, NULL, found);
    for (int rank = 0; rank < RANKS; rank++) {
        for (size_t i = 0; i < count; i++) {
            if (rank_of(found[i]) == rank) adapters[adapter_count++] = found[i];
        }
    }
}

int32_t tvm_webgpu_count(void) {
    if (tvm_library_load(&library)) return -1;
    if (!instance) find_adapters();
    if (adapter_count > 0) return adapter_count;
    return tvm_fail("WebGPU has no adapter: install your GPU's Vulkan driver, or the package "
                    "mesa-vulkan-drivers, which also computes on the CPU");
}

/* ---- Opening ---- */

static int32_t clamped(uint64_t limit) {
    return limit < INT32_MAX ? (int32_t)limit : INT32_MAX;
}

/* Our WGSL has integers of every width, on any device, and offsets of 32 bits. */
static void describe(TvmDevice *device, WGPUAdapter adapter, const WGPULimits *limits) {
    TvmDeviceInfo *info = &device->info;
    WGPUAdapterInfo about = {0};
    tvm_wgpu.wgpuAdapterGetInfo(adapter, &about);
    snprintf(info->name, sizeof info->name, "%.*s", (int)about.device.length,
             about.device.data ? about.device.data : "");
    info->is_gpu = about.adapterType != WGPUAdapterType_CPU;
    tvm_wgpu.wgpuAdapterInfoFreeMembers(about);
    info->version = 10;
    info->features = TVM_FEATURE_INT8 | TVM_FEATURE_INT16 | TVM_FEATURE_INT64;
    info->warp_size = 1;
    info->max_threads = clamped(limits->maxComputeInvocationsPerWorkgroup);
    info->max_block[0] = clamped(limits->maxComputeWorkgroupSizeX);
    info->max_block[1] = clamped(limits->maxComputeWorkgroupSizeY);
    info->max_block[2] = clamped(limits->maxComputeWorkgroupSizeZ);
    for (int axis = 0; axis < 3; axis++)
        info->max_grid[axis] = clamped(limits->maxComputeWorkgroupsPerDimension);
    info->max_buffers = clamped(limits->maxStorageBuffersPerShaderStage);
    info->max_shared_bytes = limits->maxComputeWorkgroupStorageSize;
    info->max_buffer_bytes = clamped(limits->maxStorageBufferBindingSize) & -TVM_WEBGPU_WORD;
    info->memory_bytes =
        limits->maxBufferSize < INT64_MAX ? (int64_t)limits->maxBufferSize : INT64_MAX;
    device->alignment = limits->minStorageBufferOffsetAlignment;
}

static void take_device(WGPURequestDeviceStatus status, WGPUDevice made, WGPUStringView message,
                        void *device, void *unused) {
    (void)status, (void)unused;
    ((TvmDevice *)device)->context = made;
    if (!made) keep_message(message);
}

/* Without callbacks of our own, any error would end the process. */
TvmStatus tvm_webgpu_open(TvmDevice *device) {
    device->state = tvm_memory_allocate(1, sizeof(TvmWebgpu));
    if (!device->state) return TVM_FAILED;
    WGPUAdapter adapter = adapters[device->info.device.device_id];
    WGPULimits limits = {0};
    tvm_wgpu.wgpuAdapterGetLimits(adapter, &limits);
    describe(device, adapter, &limits);
    WGPUDeviceDescriptor wanted = {
        .requiredLimits = &limits,
        .deviceLostCallbackInfo = {.mode = WGPUCallbackMode_AllowSpontaneous,
                                   .callback = note_loss,
                                   .userdata1 = device->state},
        .uncapturedErrorCallbackInfo.callback = note_error};
    WGPURequestDeviceCallbackInfo answer = {
        .mode = WGPUCallbackMode_AllowSpontaneous, .callback = take_device, .userdata1 = device};
    tvm_wgpu.wgpuAdapterRequestDevice(adapter, &wanted, answer);
    if (tvm_webgpu_check(device, "open the device")) return TVM_FAILED;
    device->queue = tvm_wgpu.wgpuDeviceGetQueue(device->context);
    return TVM_OK;
}

/* Releasing a device waits for it, so one that is lost is left alone. */
void tvm_webgpu_close(TvmDevice *device) {
    TvmWebgpu *own = device->state;
    if (!own || own->is_lost) return;
    tvm_webgpu_kernel_free(own->copier);
    if (device->queue) tvm_wgpu.wgpuQueueRelease(device->queue);
    if (device->context) tvm_wgpu.wgpuDeviceRelease(device->context);
    tvm_free(own);
}
