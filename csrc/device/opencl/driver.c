/* csrc/device/opencl/driver.c: OpenCL's devices, memory, queues and events. */
#include "device/opencl/opencl.h"

#include "device/addresses.h"

#include <string.h>

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64, EXTENSIONS_SIZE = 16 << 10 };
enum { DEVICE_WARP_SIZE_NV = 0x4003, DEVICE_WAVEFRONT_WIDTH_AMD = 0x4043 };

struct TvmOpenclFunctions tvm_cl;

static const char *const NAMES[] = {TVM_OPENCL_FUNCTIONS(TVM_FUNCTION_NAME) NULL};

static TvmLibrary library = {
#ifdef _WIN32
    .file = "OpenCL.dll",
#else
    .file = "libOpenCL.so.1",
#endif
    .advice = "OpenCL is not installed: it needs the package ocl-icd-libopencl1",
    .names = NAMES,
    .table = &tvm_cl};

/* ---- Devices ---- */

/* Of any size up to 64 bits; 0 if the device does not know it. */
static int64_t number_of(cl_device_id id, uint32_t property) {
    uint64_t number = 0;
    tvm_cl.clGetDeviceInfo(id, property, sizeof number, &number, NULL);
    return number < INT64_MAX ? (int64_t)number : INT64_MAX;
}

static bool is_gpu(cl_device_id id) {
    return number_of(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU;
}

static int32_t list_devices(cl_device_id listed[MOST_DEVICES]) {
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_device_id found[MOST_DEVICES];
    uint32_t platform_count = 0, count = 0;
    tvm_cl.clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count);
    for (uint32_t i = 0; i < platform_count && i < MOST_PLATFORMS && count < MOST_DEVICES; i++) {
        uint32_t more = 0, room = MOST_DEVICES - count;
        tvm_cl.clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, room, found + count, &more);
        count += more < room ? more : room;
    }
    int32_t length = 0;
    for (int wants_gpu = 1; wants_gpu >= 0; wants_gpu--) {
        for (uint32_t i = 0; i < count; i++) {
            if (is_gpu(found[i]) == wants_gpu) listed[length++] = found[i];
        }
    }
    return length;
}

static int32_t count_devices(void) {
    if (tvm_library_load(&library)) return -1;
    cl_device_id listed[MOST_DEVICES];
    int32_t count = list_devices(listed);
    if (count > 0) return count;
    return tvm_fail("OpenCL has no device: install your GPU's driver, or the package "
                    "pocl-opencl-icd to compute on the CPU");
}

static int32_t features_of(cl_device_id id) {
    char text[EXTENSIONS_SIZE] = "";
    tvm_cl.clGetDeviceInfo(id, CL_DEVICE_PROFILE, sizeof text - 1, text, NULL);
    bool is_full = strstr(text, "FULL");
    tvm_cl.clGetDeviceInfo(id, CL_DEVICE_EXTENSIONS, sizeof text - 1, text, NULL);
    return TVM_FEATURE_INT8 | TVM_FEATURE_INT16 |
           (is_full || strstr(text, "cles_khr_int64") ? TVM_FEATURE_INT64 : 0) |
           (strstr(text, "cl_khr_fp16") ? TVM_FEATURE_FLOAT16 : 0) |
           (strstr(text, "cl_khr_fp64") ? TVM_FEATURE_FLOAT64 : 0) |
           (strstr(text, "cl_khr_int64_base_atomics") ? TVM_FEATURE_INT64_ATOMICS : 0) |
           (strstr(text, "cl_khr_subgroup_shuffle") ? TVM_FEATURE_SHUFFLE : 0);
}

static void describe(cl_device_id id, TvmDeviceInfo *info) {
    char version[256] = ""; /* "OpenCL 1.2 ..." */
    size_t block[MOST_DEVICES] = {0};
    tvm_cl.clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof info->name - 1, info->name, NULL);
    tvm_cl.clGetDeviceInfo(id, CL_DEVICE_VERSION, sizeof version - 1, version, NULL);
    tvm_cl.clGetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof block, block, NULL);
    info->is_gpu = is_gpu(id);
    info->version = strlen(version) > 9 ? (version[7] - '0') * 10 + version[9] - '0' : 0;
    info->features = features_of(id);
    info->units = (int32_t)number_of(id, CL_DEVICE_MAX_COMPUTE_UNITS);
    int64_t warp = number_of(id, DEVICE_WARP_SIZE_NV) | number_of(id, DEVICE_WAVEFRONT_WIDTH_AMD);
    info->warp_size = warp ? (int32_t)warp : 1;
    info->max_threads = (int32_t)number_of(id, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    for (int axis = 0; axis < 3; axis++) {
        info->max_block[axis] = (int32_t)block[axis];
        /* OpenCL states no limit, but drivers have CUDA's, or count threads in 32 bits. */
        info->max_grid[axis] = axis == 0 ? 1 << 20 : UINT16_MAX;
    }
    /* Half the room for arguments is left for scalars. */
    info->max_buffers = (int32_t)(number_of(id, CL_DEVICE_MAX_PARAMETER_SIZE) / 16);
    info->max_shared_bytes = number_of(id, CL_DEVICE_LOCAL_MEM_SIZE);
    info->max_buffer_bytes = number_of(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    info->memory_bytes = number_of(id, CL_DEVICE_GLOBAL_MEM_SIZE);
}

static void *new_queue(TvmDevice *device) {
    int32_t code = 0;
    cl_command_queue queue = tvm_cl.clCreateCommandQueue(device->context, device->state, 0, &code);
    return tvm_opencl_check(code, "make a queue") == TVM_OK ? queue : NULL;
}

static void free_queue(TvmDevice *device, void *queue) {
    (void)device;
    tvm_cl.clReleaseCommandQueue(queue);
}

static TvmStatus open_device(TvmDevice *device) {
    cl_device_id listed[MOST_DEVICES] = {0};
    list_devices(listed);
    cl_device_id id = listed[device->info.device.device_id];
    device->state = id;
    describe(id, &device->info);
    device->alignment = number_of(id, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
    int32_t code = 0;
    device->context = tvm_cl.clCreateContext(NULL, 1, &id, NULL, NULL, &code);
    if (tvm_opencl_check(code, "open the device")) return TVM_FAILED;
    device->queue = new_queue(device);
    return device->queue ? TVM_OK : TVM_FAILED;
}

static void close_device(TvmDevice *device) {
    if (device->queue) free_queue(device, device->queue);
    if (device->context) tvm_cl.clReleaseContext(device->context);
}

/* ---- Memory. OpenCL copies to and from any of the host's. ---- */

static TvmStatus allocate(TvmDevice *device, TvmBlock *block, bool is_staging) {
    (void)is_staging;
    size_t size = (size_t)block->bytes;
    int32_t code = 0;
    cl_mem memory = tvm_cl.clCreateBuffer(device->context, CL_MEM_READ_WRITE, size, NULL, &code);
    if (tvm_opencl_check(code, "make a buffer")) return TVM_FAILED;
    block->address =
        tvm_address_add((TvmBuffer){.device = device, .handle = memory, .bytes = block->bytes});
    if (!block->address) tvm_cl.clReleaseMemObject(memory);
    return block->address ? TVM_OK : TVM_FAILED;
}

static void free_block(TvmDevice *device, const TvmBlock *block) {
    (void)device;
    cl_mem memory = tvm_address_find(block->address).handle;
    tvm_address_remove(block->address);
    tvm_cl.clReleaseMemObject(memory);
}

/* ---- Events ---- */

static TvmStatus wait_for(TvmDevice *device, void *event, bool blocks) {
    (void)device;
    cl_event own = event;
    if (blocks) return tvm_opencl_check(tvm_cl.clWaitForEvents(1, &own), "finish its work");
    int32_t phase = CL_COMPLETE;
    int32_t code =
        tvm_cl.clGetEventInfo(own, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof phase, &phase, NULL);
    if (tvm_opencl_check(phase < 0 ? phase : code, "finish its work")) return TVM_FAILED;
    return phase == CL_COMPLETE ? TVM_OK : TVM_PAUSED;
}

static void free_event(TvmDevice *device, void *event) {
    (void)device;
    tvm_cl.clReleaseEvent(event);
}

const TvmDriver tvm_opencl_driver = {
    .count = count_devices,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .free = free_block,
    .build = tvm_opencl_build,
    .unload = tvm_opencl_unload,
    .record = tvm_opencl_record,
    .forget = tvm_opencl_forget,
    .submit = tvm_opencl_submit,
    .wait = wait_for,
    .free_event = free_event,
    .new_queue = new_queue,
    .free_queue = free_queue,
    .has_handles = true,
    .stages_on_host = true,
};
