/* csrc/device/cuda/driver.c: NVIDIA's library, and its devices.
 *
 * It uses each device's primary context and its legacy default stream, as CUDA's own runtime does,
 * so that memory and order are shared with any library built on that. */
#include "device/cuda/cuda.h"

/* clang-format off */
#define OWN_FUNCTIONS(X)                                                                           \
    X(cuInit) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute)        \
    X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease)

static struct {
    OWN_FUNCTIONS(TVM_FUNCTION_MEMBER)
    TvmCudaApi api;
} cuda = {.api.name = "CUDA"};
/* clang-format on */

static const char *const NAMES[] = {OWN_FUNCTIONS(TVM_FUNCTION_NAME)
                                        TVM_CUDA_FUNCTIONS(TVM_FUNCTION_NAME) NULL};

static TvmLibrary library = {
#ifdef _WIN32
    .file = "nvcuda.dll",
#else
    .file = "libcuda.so.1",
#endif
    .advice = "CUDA is not installed: it needs NVIDIA's driver, which is the package libcuda1",
    .names = NAMES,
    .table = &cuda};

static int32_t count_devices(void) {
    int count = 0;
    if (tvm_library_load(&library) || tvm_cuda_check(&cuda.api, cuda.cuInit(0), "start") ||
        tvm_cuda_check(&cuda.api, cuda.cuDeviceGetCount(&count), "count its devices")) {
        return -1;
    }
    return count > 0 ? count : tvm_fail("CUDA has no device");
}

static int attribute(CUdevice id, int which) {
    int value = 0;
    cuda.cuDeviceGetAttribute(&value, (CUdevice_attribute)which, id);
    return value;
}

static void describe(CUdevice id, TvmDeviceInfo *info) {
    size_t bytes = 0;
    cuda.cuDeviceGetName(info->name, sizeof info->name - 1, id);
    cuda.cuDeviceTotalMem(&bytes, id);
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
    info->max_buffers = TVM_CUDA_MOST_BUFFERS;
    info->max_shared_bytes = attribute(id, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    info->max_buffer_bytes = info->memory_bytes = (int64_t)bytes;
}

static TvmStatus open_device(TvmDevice *device) {
    CUdevice id = 0;
    CUcontext context = NULL;
    CUresult code = cuda.cuDeviceGet(&id, device->info.device.device_id);
    if (!code) code = cuda.cuDevicePrimaryCtxRetain(&context, id);
    if (tvm_cuda_check(&cuda.api, code, "open the device")) return TVM_FAILED;
    device->context = context;
    device->state = &cuda.api;
    device->alignment = TVM_CUDA_ALIGNMENT;
    describe(id, &device->info);
    return TVM_OK;
}

static void close_device(TvmDevice *device) {
    CUdevice id = 0;
    if (!device->context || cuda.cuDeviceGet(&id, device->info.device.device_id)) return;
    cuda.cuDevicePrimaryCtxRelease(id);
}

const TvmDriver tvm_cuda_driver = {
    .count = count_devices,
    .open = open_device,
    .close = close_device,
    .build = tvm_cuda_build,
    TVM_CUDA_DRIVER_MEMBERS,
};
