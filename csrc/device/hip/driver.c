/* csrc/device/hip/driver.c: AMD's library and its devices, and HIP in the form of CUDA's API.
 *
 * It has no graphs: HIP 5.2 runs a module's kernel at once on a stream that is being captured. */
#include "device/cuda/cuda.h"
#include "device/hip/api.h"

#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define FUNCTIONS(X)                                                                               \
    X(hipGetErrorString) X(hipGetDeviceCount) X(hipGetDeviceProperties) X(hipGetDevice)            \
    X(hipSetDevice) X(hipMalloc) X(hipFree) X(hipHostMalloc) X(hipHostFree) X(hipMemcpyAsync)      \
    X(hipModuleLoadData) X(hipModuleUnload) X(hipModuleGetFunction) X(hipModuleLaunchKernel)       \
    X(hipStreamCreateWithFlags) X(hipStreamDestroy) X(hipEventCreateWithFlags) X(hipEventDestroy)  \
    X(hipEventRecord) X(hipEventQuery) X(hipEventSynchronize)
/* clang-format on */

static struct { FUNCTIONS(TVM_FUNCTION_MEMBER) } hip;

static const char *const NAMES[] = {FUNCTIONS(TVM_FUNCTION_NAME) NULL};
static const char ADVICE[] = "ROCm is not installed: it needs HIP 5, 6 or 7 on the loader's path, "
                             "such as the package libamdhip64-5";

#define VERSION(file)                                                                              \
    { file, ADVICE, NAMES, .table = &hip }
static TvmLibrary versions[] = {
#ifdef _WIN32
    VERSION("amdhip64_7.dll"),
    VERSION("amdhip64_6.dll"),
    VERSION("amdhip64.dll"),
#else
    VERSION("libamdhip64.so.7"),
    VERSION("libamdhip64.so.6"),
    VERSION("libamdhip64.so.5"),
#endif
    {0}};

/* ---- CUDA's functions ---- */

#define SAME(a, b) ((int)(a) == (int)(b))
_Static_assert(SAME(hipSuccess, CUDA_SUCCESS) && SAME(hipErrorNotReady, CUDA_ERROR_NOT_READY) &&
                   SAME(hipStreamNonBlocking, CU_STREAM_NON_BLOCKING) &&
                   SAME(hipEventDisableTiming, CU_EVENT_DISABLE_TIMING),
               "statuses and flags pass unchanged");

static CUresult explain(CUresult code, const char **text) {
    *text = hip.hipGetErrorString(code);
    return CUDA_SUCCESS;
}

/* A context is the address of a device's number. HIP's own hipCtxPopCurrent would leave the thread
 * on our device. The driver never enters twice. */
static _Thread_local int threads_own_device;

static CUresult enter(CUcontext context) {
    hipError_t code = hip.hipGetDevice(&threads_own_device);
    return code ? code : hip.hipSetDevice(*(const int *)context);
}

/* NOLINTBEGIN(misc-unused-parameters, performance-no-int-to-ptr, bugprone-macro-parentheses) */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define FORWARD(declaration, call)                                                                 \
    static CUresult declaration {                                                                  \
        return hip.call;                                                                           \
    }

FORWARD(leave(CUcontext *context), hipSetDevice(threads_own_device))
FORWARD(free_block(CUdeviceptr block), hipFree((void *)(uintptr_t)block))
FORWARD(pin(void **block, size_t bytes, unsigned flags), hipHostMalloc(block, bytes, flags))
FORWARD(unpin(void *block), hipHostFree(block))
FORWARD(copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),
        hipMemcpyAsync((void *)(uintptr_t)to, (void *)(uintptr_t)from, bytes, hipMemcpyDefault,
                       stream))
FORWARD(load(CUmodule *module, const void *image, unsigned count, CUjit_option *options,
             void **values),
        hipModuleLoadData((hipModule_t *)module, image))
FORWARD(unload(CUmodule module), hipModuleUnload(module))
FORWARD(find(CUfunction *function, CUmodule module, const char *name),
        hipModuleGetFunction((hipFunction_t *)function, module, name))
FORWARD(launch(CUfunction function, unsigned columns, unsigned rows, unsigned layers, unsigned x,
               unsigned y, unsigned z, unsigned shared_bytes, CUstream stream, void **arguments,
               void **extra),
        hipModuleLaunchKernel(function, columns, rows, layers, x, y, z, shared_bytes, stream,
                              arguments, extra))
FORWARD(new_stream(CUstream *stream, unsigned flags),
        hipStreamCreateWithFlags((hipStream_t *)stream, flags))
FORWARD(free_stream(CUstream stream), hipStreamDestroy(stream))
FORWARD(new_event(CUevent *event, unsigned flags),
        hipEventCreateWithFlags((hipEvent_t *)event, flags))
FORWARD(free_event(CUevent event), hipEventDestroy(event))
FORWARD(record_event(CUevent event, CUstream stream), hipEventRecord(event, stream))
FORWARD(query_event(CUevent event), hipEventQuery(event))
FORWARD(wait_for_event(CUevent event), hipEventSynchronize(event))

/* A launch may have any shared memory that the device has, without asking first. */
static CUresult allow_shared_memory(CUfunction function, unsigned which, int bytes) {
    return CUDA_SUCCESS;
}
/* NOLINTEND(misc-unused-parameters, performance-no-int-to-ptr, bugprone-macro-parentheses) */

static CUresult allocate(CUdeviceptr *block, size_t bytes) {
    void *address = NULL;
    hipError_t code = hip.hipMalloc(&address, bytes);
    *block = (uintptr_t)address;
    return code;
}

static TvmCudaApi api = {
    .name = "HIP",
    .cuGetErrorString = explain,
    .cuCtxPushCurrent = enter,
    .cuCtxPopCurrent = leave,
    .cuMemAlloc = allocate,
    .cuMemFree = free_block,
    .cuMemHostAlloc = pin,
    .cuMemFreeHost = unpin,
    .cuMemcpyAsync = copy,
    .cuModuleLoadDataEx = load,
    .cuModuleUnload = unload,
    .cuModuleGetFunction = find,
    .cuFuncSetAttribute = allow_shared_memory,
    .cuLaunchKernel = launch,
    .cuStreamCreate = new_stream,
    .cuStreamDestroy = free_stream,
    .cuEventCreate = new_event,
    .cuEventDestroy = free_event,
    .cuEventRecord = record_event,
    .cuEventQuery = query_event,
    .cuEventSynchronize = wait_for_event,
};

/* ---- Devices ---- */

static int32_t count_devices(void) {
    if (tvm_library_load_newest(versions)) return -1;
    int count = 0;
    hipError_t code = hip.hipGetDeviceCount(&count);
    if (code != hipErrorNoDevice && tvm_cuda_check(&api, code, "count its devices")) return -1;
    if (count > 0) return count;
    return tvm_fail("ROCm has no device: it needs an AMD GPU, and the right to open /dev/kfd");
}

static void describe(const hipDeviceProp_t *properties, TvmDeviceInfo *info) {
    memcpy(info->name, properties->name, sizeof info->name - 1);
    info->is_gpu = true;
    info->version = (int32_t)strtol(properties->gcnArchName + strlen("gfx"), NULL, 16);
    info->features = TVM_FEATURE_LIMIT - 1;
    info->units = properties->multiProcessorCount;
    info->warp_size = properties->warpSize;
    info->max_threads = properties->maxThreadsPerBlock;
    for (int axis = 0; axis < 3; axis++) {
        /* HIP states a limit on blocks, but also counts an axis's threads in 32 bits. */
        int64_t most = UINT32_MAX / (uint32_t)properties->maxThreadsDim[axis];
        int stated = properties->maxGridSize[axis];
        info->max_block[axis] = properties->maxThreadsDim[axis];
        info->max_grid[axis] = stated < most ? stated : (int32_t)most;
    }
    info->max_buffers = TVM_CUDA_MOST_BUFFERS;
    info->max_shared_bytes = (int64_t)properties->sharedMemPerBlock;
    info->max_buffer_bytes = info->memory_bytes = (int64_t)properties->totalGlobalMem;
}

static TvmStatus open_device(TvmDevice *device) {
    hipDeviceProp_t properties;
    hipError_t code = hip.hipGetDeviceProperties(&properties, device->info.device.device_id);
    if (tvm_cuda_check(&api, code, "open the device")) return TVM_FAILED;
    device->context = &device->info.device.device_id;
    device->state = &api;
    device->alignment = TVM_CUDA_ALIGNMENT;
    describe(&properties, &device->info);
    return TVM_OK;
}

static void close_device(TvmDevice *device) {
    (void)device; /* opening took nothing */
}

/* HIP's own reason for the commonest failure, code for another processor, is hard to read. */
static TvmStatus build(TvmDevice *device, TvmBuilt *built) {
    if (tvm_cuda_build(device, built) == TVM_OK) return TVM_OK;
    return tvm_fail("%s; '%s' runs only code for the target 'rocm -arch=gfx%x'",
                    tvm_error_message(), device->info.name, (unsigned)device->info.version);
}

const TvmDriver tvm_hip_driver = {
    .count = count_devices,
    .open = open_device,
    .close = close_device,
    .build = build,
    TVM_CUDA_DRIVER_MEMBERS,
};
