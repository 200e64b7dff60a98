/* csrc/device/cuda/driver.c: CUDA's devices, memory, streams and events. */
#include "device/cuda/cuda.h"

/* Half of the 4 KB of a kernel's parameters is left for scalars. */
enum { MOST_BUFFERS = 256 };

struct TvmCudaFunctions tvm_cu;

static const char *const NAMES[] = {TVM_CUDA_FUNCTIONS(TVM_FUNCTION_NAME) NULL};

static TvmLibrary library = {
#ifdef _WIN32
    .file = "nvcuda.dll",
#else
    .file = "libcuda.so.1",
#endif
    .advice = "CUDA is not installed: it needs NVIDIA's driver, which is the package libcuda1",
    .names = NAMES,
    .table = &tvm_cu};

TvmStatus tvm_cuda_check(CUresult code, const char *action) {
    if (code == CUDA_SUCCESS) return TVM_OK;
    const char *reason = NULL;
    tvm_cu.cuGetErrorString(code, &reason);
    return tvm_fail("CUDA cannot %s: %s (%d)", action, reason ? reason : "error", (int)code);
}

/* ---- Devices ---- */

static int32_t count_devices(void) {
    int count = 0;
    if (tvm_library_load(&library) || tvm_cuda_check(tvm_cu.cuInit(0), "start") ||
        tvm_cuda_check(tvm_cu.cuDeviceGetCount(&count), "count its devices")) {
        return -1;
    }
    return count > 0 ? count : tvm_fail("CUDA has no device");
}

static int attribute(CUdevice id, int which) {
    int value = 0;
    tvm_cu.cuDeviceGetAttribute(&value, (CUdevice_attribute)which, id);
    return value;
}

static void describe(CUdevice id, TvmDeviceInfo *info) {
    size_t bytes = 0;
    tvm_cu.cuDeviceGetName(info->name, sizeof info->name - 1, id);
    tvm_cu.cuDeviceTotalMem(&bytes, id);
    info->is_gpu = true;
    info->version = 10 * attribute(id, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    info->version += attribute(id, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    info->features = TVM_FEATURE_LIMIT - 1;
    info->units = attribute(id, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    info->warp_size = attribute(id, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
    info->max_threads = attribute(id, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    for (int axis = 0; axis < 3; axis++) {
        info->max_block[axis] = attribute(id, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis);
        info->max_grid[axis] = attribute(id, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis);
    }
    info->max_buffers = MOST_BUFFERS;
    info->max_shared_bytes = attribute(id, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    info->max_buffer_bytes = info->memory_bytes = (int64_t)bytes;
}

static TvmStatus open_device(TvmDevice *device) {
    CUdevice id = 0;
    CUcontext context = NULL;
    CUresult code = tvm_cu.cuDeviceGet(&id, device->info.device.device_id);
    if (!code) code = tvm_cu.cuDevicePrimaryCtxRetain(&context, id);
    if (tvm_cuda_check(code, "open the device")) return TVM_FAILED;
    device->context = context;
    device->alignment = 128; /* a row of a warp's loads then touches the fewest lines */
    describe(id, &device->info);
    return TVM_OK;
}

static void close_device(TvmDevice *device) {
    CUdevice id = 0;
    if (!device->context || tvm_cu.cuDeviceGet(&id, device->info.device.device_id)) return;
    tvm_cu.cuDevicePrimaryCtxRelease(id);
}

/* ---- Memory. The host's and the devices' addresses are one space. ---- */

static TvmStatus allocate(TvmDevice *device, TvmBlock *block, bool is_staging) {
    if (tvm_cuda_enter(device)) return TVM_FAILED;
    void *pinned = NULL;
    CUdeviceptr pointer = 0;
    CUresult code = is_staging ? tvm_cu.cuMemHostAlloc(&pinned, (size_t)block->bytes, 0)
                               : tvm_cu.cuMemAlloc(&pointer, (size_t)block->bytes);
    if (!code) {
        block->host = pinned;
        block->address = is_staging ? pinned : (char *)(uintptr_t)pointer; /* NOLINT(*-to-ptr) */
    }
    return tvm_cuda_leave(tvm_cuda_check(code, "allocate"));
}

static void free_block(TvmDevice *device, const TvmBlock *block) {
    if (tvm_cuda_enter(device)) return;
    if (block->host) {
        tvm_cu.cuMemFreeHost(block->host);
    } else {
        tvm_cu.cuMemFree((uintptr_t)block->address);
    }
    tvm_cuda_leave(TVM_OK);
}

/* ---- Streams and events ---- */

static void *new_queue(TvmDevice *device) {
    if (tvm_cuda_enter(device)) return NULL;
    CUstream stream = NULL;
    CUresult code = tvm_cu.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    return tvm_cuda_leave(tvm_cuda_check(code, "make a stream")) == TVM_OK ? stream : NULL;
}

static void free_queue(TvmDevice *device, void *queue) {
    if (tvm_cuda_enter(device)) return;
    tvm_cu.cuStreamDestroy(queue);
    tvm_cuda_leave(TVM_OK);
}

static TvmStatus wait_for(TvmDevice *device, void *event, bool blocks) {
    if (tvm_cuda_enter(device)) return TVM_FAILED;
    CUresult code = blocks ? tvm_cu.cuEventSynchronize(event) : tvm_cu.cuEventQuery(event);
    if (code == CUDA_ERROR_NOT_READY && !blocks) return tvm_cuda_leave(TVM_PAUSED);
    return tvm_cuda_leave(tvm_cuda_check(code, "finish its work"));
}

static void free_event(TvmDevice *device, void *event) {
    if (tvm_cuda_enter(device)) return;
    tvm_cu.cuEventDestroy(event);
    tvm_cuda_leave(TVM_OK);
}

const TvmDriver tvm_cuda_driver = {
    .count = count_devices,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .free = free_block,
    .build = tvm_cuda_build,
    .unload = tvm_cuda_unload,
    .record = tvm_cuda_record,
    .forget = tvm_cuda_forget,
    .submit = tvm_cuda_submit,
    .wait = wait_for,
    .free_event = free_event,
    .new_queue = new_queue,
    .free_queue = free_queue,
};
