/* spec/device/ptx/driver.c: a libcuda.so.1 with an H100's limits, which runs PTX on the CPU.
 *
 * It checks the kernels; mock_cuda.c checks the use of the API. All work is done at once. The
 * script $PTX_FOLDER/translate makes the library $1.so of the PTX in $1. */
#include "device/cuda/api.h"
#include "thread.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The signatures are CUDA's, in which an address is an integer. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters, performance-no-int-to-ptr) */

enum { MOST_ALLOCATIONS = 1 << 16, MOST_PARAMETERS = 512, ALIGNMENT = 256, TEXT_SIZE = 4096 };
enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_PTX = 218, NOT_FOUND = 500 };

#define DOES(call, action)                                                                         \
    CUresult call {                                                                                \
        action;                                                                                    \
        return CUDA_SUCCESS;                                                                       \
    }

/* ---- The device ---- */

static const int ATTRIBUTES[] = {[CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
                                 [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
                                 1024,
                                 64,
                                 [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
                                 65535,
                                 65535,
                                 [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = LANES,
                                 [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
                                 [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
                                 [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = 227
                                                                                           << 10};
static int handle;

DOES(cuInit(unsigned flags), )
DOES(cuGetErrorString(CUresult code, const char **text), *text = "the simulator refuses")
DOES(cuDeviceGetCount(int *count), *count = 1)
DOES(cuDeviceGet(CUdevice *id, int number), *id = number)
DOES(cuDeviceGetName(char *name, int size, CUdevice id), snprintf(name, size, "Simulator"))
DOES(cuDeviceGetAttribute(int *value, unsigned which, CUdevice id), *value = ATTRIBUTES[which])
DOES(cuDeviceTotalMem(size_t *bytes, CUdevice id), *bytes = (size_t)8 << 30)
DOES(cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice id), *context = &handle)
DOES(cuDevicePrimaryCtxRelease(CUdevice id), )
DOES(cuCtxPushCurrent(CUcontext context), )
DOES(cuCtxPopCurrent(CUcontext *context), )
DOES(cuEventCreate(CUevent *event, unsigned flags), *event = &handle)
DOES(cuEventDestroy(CUevent event), )
DOES(cuEventRecord(CUevent event, CUstream stream), )
DOES(cuEventQuery(CUevent event), )
DOES(cuEventSynchronize(CUevent event), )

/* ---- Memory, which starts as NaNs ---- */

static struct { Word address, bytes; } allocations[MOST_ALLOCATIONS];
static int allocation_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of these, and of a launch */

bool ptx_is_allocated(Word address, size_t bytes) {
    for (int i = allocation_count - 1; i >= 0; i--) {
        Word start = allocations[i].address;
        if (address >= start && address + bytes <= start + allocations[i].bytes) return true;
    }
    return false;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    void *memory = NULL;
    if (bytes == 0) return INVALID_VALUE;
    if (allocation_count == MOST_ALLOCATIONS || posix_memalign(&memory, ALIGNMENT, bytes))
        return OUT_OF_MEMORY;
    pthread_mutex_lock(&lock);
    allocations[allocation_count].address = *address = (Word)memset(memory, 0xFF, bytes);
    allocations[allocation_count++].bytes = bytes;
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    pthread_mutex_lock(&lock);
    for (int i = 0; i < allocation_count; i++) {
        if (allocations[i].address == address) allocations[i] = allocations[--allocation_count];
    }
    pthread_mutex_unlock(&lock);
    free((void *)address);
    return CUDA_SUCCESS;
}

DOES(cuMemHostAlloc(void **memory, size_t bytes, unsigned flags), *memory = malloc(bytes))
DOES(cuMemFreeHost(void *memory), free(memory))

/* ---- Modules ---- */

CUresult cuModuleLoadDataEx(CUmodule *module, const void *text, unsigned count,
                            CUjit_option *options, void **values) {
    char path[TEXT_SIZE], line[2 * TEXT_SIZE];
    snprintf(path, sizeof path, "%s/module-XXXXXX", getenv("PTX_FOLDER"));
    int file = mkstemp(path);
    dprintf(file, "%s", (const char *)text);
    close(file);
    snprintf(line, sizeof line, "sh \"$PTX_FOLDER/translate\" '%s'", path);
    if (system(line) != 0) return INVALID_PTX;
    snprintf(line, sizeof line, "%s.so", path);
    *module = dlopen(line, RTLD_NOW);
    return *module ? CUDA_SUCCESS : INVALID_PTX;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    *function = dlsym(module, name);
    return *function ? CUDA_SUCCESS : NOT_FOUND;
}

DOES(cuModuleUnload(CUmodule module), dlclose(module))
DOES(cuFuncSetAttribute(CUfunction function, unsigned which, int bytes),
     ((Function *)function)->dynamic_bytes = bytes)

/* ---- Work. A stream that is being captured ends in an empty item, and so does a graph. ---- */

typedef struct Work {
    struct Work *next;
    Launch launch; /* without a kernel, the parameters are those of memcpy */
    Word parameters[MOST_PARAMETERS];
} Work;

typedef struct Stream {
    Work *first, *last;
} Stream;

static void perform(Work *work) {
    const Word *words = work->launch.parameters = work->parameters;
    pthread_mutex_lock(&lock);
    if (work->launch.kernel)
        ptx_run(&work->launch);
    else if (words[0] && words[1])
        memcpy((void *)words[0], (void *)words[1], words[2]);
    pthread_mutex_unlock(&lock);
}

static void submit(Stream *stream, Work *work) {
    if (stream && stream->last) {
        *stream->last = *work;
        stream->last = stream->last->next = calloc(1, sizeof(Work));
    } else {
        perform(work);
    }
}

CUresult cuLaunchKernel(CUfunction given, unsigned columns, unsigned rows, unsigned layers,
                        unsigned x, unsigned y, unsigned z, unsigned dynamic_bytes, CUstream stream,
                        void **parameters, void **extra) {
    const Function *function = given;
    if (x * y * z > function->most_threads || dynamic_bytes > function->dynamic_bytes || !columns ||
        !rows || !layers || rows > UINT16_MAX || layers > UINT16_MAX)
        return INVALID_VALUE;
    Work work = {
        .launch = {function->kernel, {columns, rows, layers}, {x, y, z}, dynamic_bytes, NULL}};
    for (int i = 0; function->parameter_bytes[i]; i++)
        memcpy(&work.parameters[i], parameters[i], function->parameter_bytes[i] - '0');
    submit(stream, &work);
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream given, CUgraph *graph) {
    Stream *stream = given;
    *graph = stream->first;
    stream->last = NULL;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec graph) {
    for (Work *work = graph, *next; work; work = next) {
        next = work->next;
        free(work);
    }
    return CUDA_SUCCESS;
}

DOES(cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),
     submit(stream, &(Work){.parameters = {to, from, bytes}}))
DOES(cuStreamCreate(CUstream *stream, unsigned flags), *stream = calloc(1, sizeof(Stream)))
DOES(cuStreamDestroy(CUstream stream), free(stream))
DOES(cuStreamBeginCapture(CUstream stream, unsigned mode),
     ((Stream *)stream)->first = ((Stream *)stream)->last = calloc(1, sizeof(Work)))
DOES(cuGraphInstantiateWithFlags(CUgraphExec *ready, CUgraph graph, unsigned long long flags),
     *ready = graph)
DOES(cuGraphLaunch(CUgraphExec graph, CUstream stream),
     for (Work *work = graph; work->next; work = work->next) perform(work))
DOES(cuGraphDestroy(CUgraph graph), )
/* NOLINTEND(misc-unused-parameters, performance-no-int-to-ptr) */
