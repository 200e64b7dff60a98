/* spec/device/mock_cuda.c: a libcuda.so.1 with no GPU behind it, which is strict about its use.
 *
 * Work is done only when it is waited for, device pointers cannot be followed, a grid has at most
 * 4 blocks, and every kernel computes y[i] = x[i] * scale + 1 from the parameters that its PTX
 * declares, y first. A breach of CUDA's rules ends the process. At exit it prints what it was
 * asked. */
#include "device/cuda/api.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : breach(#condition, __func__))

enum { MOST_BLOCKS = 4, MOST_WORK = 4096, MEMORY_BYTES = 64 << 20 };
enum { OUT_OF_MEMORY = 2, INVALID_PTX = 218, NOT_FOUND = 500 };
static const CUdeviceptr DEVICE_MARK = 1ULL << 60;

/* A copy if it has `bytes`. */
typedef struct Work {
    char *to, *from;
    size_t bytes;
    int64_t begin, end;
    float scale;
} Work;

typedef struct List {
    bool is_capturing;
    int count;
    Work work[MOST_WORK];
} List;

typedef struct Event {
    List *stream;
    int queries;
} Event;

static List default_stream;
static int depth, objects, launches, graphs, graph_launches, copies, modules;

static void breach(const char *condition, const char *function) {
    printf("mock: %s needs %s\n", function, condition);
    exit(1);
}

__attribute__((destructor)) static void report(void) {
    printf("launches=%d graphs=%d graph_launches=%d copies=%d modules=%d objects=%d depth=%d\n",
           launches, graphs, graph_launches, copies, modules, objects, depth);
}

static CUresult make(void *result, size_t size) {
    REQUIRE(depth > 0);
    objects++;
    *(void **)result = calloc(1, size);
    return CUDA_SUCCESS;
}

static CUresult destroy(void *object) {
    REQUIRE(depth > 0 && object);
    objects--;
    free(object);
    return CUDA_SUCCESS;
}

static char *follow(CUdeviceptr pointer) {
    return (char *)(uintptr_t)(pointer & ~DEVICE_MARK); /* NOLINT(performance-no-int-to-ptr) */
}

static List *list_of(CUstream stream) {
    REQUIRE(depth > 0);
    return stream ? (List *)stream : &default_stream;
}

static void finish(List *list) {
    for (const Work *work = list->work; work < list->work + list->count; work++) {
        memcpy(work->to, work->from, work->bytes);
        for (int64_t i = work->begin; i < work->end; i++)
            ((float *)work->to)[i] = ((float *)work->from)[i] * work->scale + 1;
    }
    list->count = 0;
}

static CUresult add(CUstream stream, Work work) {
    List *list = list_of(stream);
    if (list->count == MOST_WORK) finish(list);
    list->work[list->count++] = work;
    return CUDA_SUCCESS;
}

/* ---- Devices ---- */

CUresult cuInit(unsigned flags) {
    return flags;
}

CUresult cuGetErrorString(CUresult code, const char **text) {
    *text = code == OUT_OF_MEMORY ? "out of memory" : NULL;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = 2;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int number) {
    *device = number;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    snprintf(name, (size_t)size, "Mock %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
    (void)device;
    switch (which) {
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: *value = MOST_BLOCKS; break;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: *value = 32; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = 8; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = 6; break;
    default: *value = 128;
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    (void)device;
    *bytes = MEMORY_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    (void)device;
    *context = &default_stream;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    return device < 0;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    REQUIRE(context == &default_stream);
    depth++;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    REQUIRE(depth > 0);
    depth--;
    *context = &default_stream;
    return CUDA_SUCCESS;
}

/* ---- Memory ---- */

CUresult cuMemAlloc(CUdeviceptr *pointer, size_t bytes) {
    REQUIRE(depth > 0 && bytes > 0);
    if (bytes > MEMORY_BYTES / 2) return OUT_OF_MEMORY;
    objects++;
    /* A leak checker cannot follow a marked pointer; `objects` tells of leaks. */
    static void *volatile given[MOST_WORK];
    static int count;
    void *memory = given[count++ % MOST_WORK] = aligned_alloc(256, (bytes + 255) / 256 * 256);
    *pointer = (uintptr_t)memory | DEVICE_MARK;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr pointer) {
    REQUIRE(default_stream.count == 0);
    return destroy(follow(pointer));
}

CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
    return flags ? flags : make(memory, bytes);
}

CUresult cuMemFreeHost(void *memory) {
    return destroy(memory);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    REQUIRE(((to | from) & DEVICE_MARK) && bytes > 0);
    copies += !list_of(stream)->is_capturing;
    return add(stream, (Work){.to = follow(to), .from = follow(from), .bytes = bytes});
}

/* ---- Kernels. A module is its text, and a function is its place there. ---- */

CUresult cuModuleLoadDataEx(CUmodule *module, const void *text, unsigned count,
                            CUjit_option *options, void **values) {
    REQUIRE(count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER);
    if (strstr(text, ".target sm_90")) {
        snprintf(values[0], (size_t)values[1], "the device is too old");
        return INVALID_PTX;
    }
    modules++;
    make(module, strlen(text) + 1);
    memcpy(*module, text, strlen(text));
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
    return destroy(module);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    char wanted[256];
    snprintf(wanted, sizeof wanted, ".entry %s(", name);
    *function = (CUfunction)strstr((const char *)module, wanted);
    return *function ? CUDA_SUCCESS : NOT_FOUND;
}

CUresult cuFuncSetAttribute(CUfunction function, unsigned which, int value) {
    return !function || which != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value <= 0;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                        unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                        CUstream stream, void **arguments, void **extra) {
    REQUIRE(blocks <= MOST_BLOCKS && blocks_y * blocks_z * threads_y * threads_z == 1);
    REQUIRE(shared == 0 && !extra);
    const char *text = (const char *)function, *end = strchr(text, ')');
    int64_t count = 0, first = *(int32_t *)arguments[2];
    Work work = {.begin = first * threads, .end = (first + blocks) * threads};
    for (int i = 0; (text = strstr(text + 1, ".param .")) && text < end; i++) {
        const char *type = text + strlen(".param .");
        bool is_wide = type[1] == '6';
        REQUIRE(i > 4 || is_wide == (i < 2));
        if (i > 4 && is_wide) count = *(int64_t *)arguments[i];
        if (i > 4 && !is_wide) work.scale = *(float *)arguments[i];
    }
    CUdeviceptr to = *(CUdeviceptr *)arguments[0], from = *(CUdeviceptr *)arguments[1];
    REQUIRE((from & to & DEVICE_MARK) && (from | to) % 16 == 0);
    work.from = follow(from);
    work.to = follow(to);
    if (work.end > count) work.end = count;
    launches += !list_of(stream)->is_capturing;
    return add(stream, work);
}

/* ---- Streams, graphs and events ---- */

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    REQUIRE(flags == CU_STREAM_NON_BLOCKING);
    return make(stream, sizeof(List));
}

CUresult cuStreamDestroy(CUstream stream) {
    REQUIRE(list_of(stream)->count == 0);
    return destroy(stream);
}

CUresult cuStreamBeginCapture(CUstream stream, unsigned mode) {
    REQUIRE(stream && mode == CU_STREAM_CAPTURE_MODE_RELAXED);
    list_of(stream)->is_capturing = true;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    REQUIRE(list_of(stream)->is_capturing);
    make(graph, sizeof(List));
    memcpy(*graph, stream, sizeof(List));
    memset(stream, 0, sizeof(List));
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *ready, CUgraph graph, unsigned long long flags) {
    REQUIRE(flags == 0);
    graphs++;
    make(ready, sizeof(List));
    memcpy(*ready, graph, sizeof(List));
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
    const List *list = (const List *)graph;
    graph_launches++;
    for (int i = 0; i < list->count; i++)
        add(stream, list->work[i]);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    return destroy(graph);
}

CUresult cuGraphExecDestroy(CUgraphExec graph) {
    return destroy(graph);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    REQUIRE(flags == CU_EVENT_DISABLE_TIMING);
    return make(event, sizeof(Event));
}

CUresult cuEventDestroy(CUevent event) {
    return destroy(event);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    *(Event *)event = (Event){list_of(stream), 0};
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    REQUIRE(depth > 0);
    finish(((Event *)event)->stream);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    return ((Event *)event)->queries++ < 2 ? CUDA_ERROR_NOT_READY : cuEventSynchronize(event);
}
