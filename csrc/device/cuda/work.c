/* csrc/device/cuda/work.c: modules, launches and graphs, of CUDA or HIP.
 *
 * A graph costs several runs to make, so commands become one only when they come a second time. */
#include "device/cuda/cuda.h"

#include "runtime/memory.h"

#include <string.h>

enum { LOG_SIZE = 2048 };

typedef struct Recording {
    const TvmCudaApi *api;
    const TvmBuilt *built;
    const TvmCommand *commands;
    int32_t count;
    bool has_run;
    CUgraphExec graph;
    void *arguments[]; /* room for those of any one launch */
} Recording;

/* ---- Modules ---- */

/* PTX must end with a NUL. A code object must be aligned, and HIP goes on using it. */
typedef struct Module {
    CUmodule handle;
    char image[];
} Module;

static TvmStatus load_image(const TvmCudaApi *api, const TvmDeviceImage *image, void **result) {
    Module *module = tvm_memory_allocate(1, sizeof(Module) + (size_t)image->size + 1);
    if (!module) return TVM_FAILED;
    memcpy(module->image, image->bytes, (size_t)image->size);
    char log[LOG_SIZE] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)(LOG_SIZE - 1)}; /* NOLINT(performance-no-int-to-ptr) */
    CUresult code = api->cuModuleLoadDataEx(&module->handle, module->image, 2, options, values);
    if (tvm_cuda_check(api, code, "build its code")) {
        tvm_free(module);
        return *log ? tvm_fail("%s: %s", tvm_error_message(), log) : TVM_FAILED;
    }
    *result = module;
    return TVM_OK;
}

static TvmStatus find_kernel(const TvmCudaApi *api, TvmBuilt *built, int32_t index) {
    const TvmDeviceKernel *described = &built->code->kernels[index];
    const Module *module = built->images[described->image];
    CUfunction function = NULL;
    CUresult code = api->cuModuleGetFunction(&function, module->handle, described->entry);
    if (!code && described->dynamic_shared_bytes > 0) {
        code = api->cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                       described->dynamic_shared_bytes);
    }
    built->kernels[index] = function;
    return tvm_cuda_check(api, code, "prepare a kernel");
}

TvmStatus tvm_cuda_build(TvmDevice *device, TvmBuilt *built) {
    if (tvm_cuda_enter(device)) return TVM_FAILED;
    TvmStatus status = TVM_OK;
    for (int32_t i = 0; status == TVM_OK && i < built->image_count; i++) {
        status = load_image(tvm_cuda_api(device), &built->code->images[i], &built->images[i]);
    }
    for (int32_t i = 0; status == TVM_OK && i < built->kernel_count; i++) {
        status = find_kernel(tvm_cuda_api(device), built, i);
    }
    return tvm_cuda_leave(device, status);
}

void tvm_cuda_unload(TvmDevice *device, TvmBuilt *built) {
    if (tvm_cuda_enter(device)) return;
    for (int32_t i = 0; i < built->image_count && built->images[i]; i++) {
        Module *module = built->images[i];
        tvm_cuda_api(device)->cuModuleUnload(module->handle);
        tvm_free(module);
    }
    tvm_cuda_leave(device, TVM_OK);
}

/* ---- Recordings ---- */

void *tvm_cuda_record(TvmDevice *device, const TvmBuilt *built, const TvmCommand *commands,
                      int32_t count) {
    int32_t most = 0;
    for (int32_t i = 0; i < count; i++) {
        int32_t arguments = commands[i].range_count + 3 + commands[i].scalar_count;
        if (arguments > most) most = arguments;
    }
    Recording *recording =
        tvm_memory_allocate(1, sizeof(Recording) + (size_t)most * sizeof(void *));
    if (recording)
        *recording = (Recording){
            .api = tvm_cuda_api(device), .built = built, .commands = commands, .count = count};
    return recording;
}

void tvm_cuda_forget(TvmDevice *device, void *self) {
    Recording *recording = self;
    if (recording->graph && tvm_cuda_enter(device) == TVM_OK) {
        recording->api->cuGraphExecDestroy(recording->graph);
        tvm_cuda_leave(device, TVM_OK);
    }
    tvm_free(recording);
}

/* It takes the address of each argument, and knows its size from the kernel. */
static CUresult launch(Recording *recording, const TvmCommand *command, CUstream stream) {
    void **next = recording->arguments;
    for (int32_t i = 0; i < command->range_count; i++)
        *next++ = (void *)&command->ranges[i].address;
    for (int axis = 0; axis < 3; axis++)
        *next++ = (void *)&command->first[axis];
    for (int32_t i = 0; i < command->scalar_count; i++)
        *next++ = (void *)&command->scalars[i];
    const TvmDeviceKernel *described = &recording->built->code->kernels[command->kernel];
    const int32_t *blocks = command->blocks, *threads = described->threads;
    return recording->api->cuLaunchKernel(recording->built->kernels[command->kernel], blocks[0],
                                          blocks[1], blocks[2], threads[0], threads[1], threads[2],
                                          described->dynamic_shared_bytes, stream,
                                          recording->arguments, NULL);
}

static CUresult enqueue_all(Recording *recording, CUstream stream) {
    const TvmCudaApi *api = recording->api;
    CUresult code = CUDA_SUCCESS;
    for (int32_t i = 0; !code && i < recording->count; i++) {
        const TvmCommand *command = &recording->commands[i];
        const TvmRange *ranges = command->ranges;
        code = command->kernel != TVM_COPY
                   ? launch(recording, command, stream)
                   : api->cuMemcpyAsync((uintptr_t)ranges[0].address, (uintptr_t)ranges[1].address,
                                        (size_t)ranges[0].bytes, stream);
    }
    return code;
}

static CUresult capture(Recording *recording, CUstream stream, CUgraph *graph) {
    CUresult code = recording->api->cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    if (code) return code;
    code = enqueue_all(recording, stream);
    CUresult ending = recording->api->cuStreamEndCapture(stream, graph);
    return code ? code : ending;
}

/* On a stream of its own: the default one cannot be captured, and other threads may share any. */
static CUresult make_graph(Recording *recording) {
    const TvmCudaApi *api = recording->api;
    CUstream stream = NULL;
    CUgraph graph = NULL;
    CUgraphExec ready = NULL;
    CUresult code = api->cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    if (code) return code;
    code = capture(recording, stream, &graph);
    if (!code) code = api->cuGraphInstantiateWithFlags(&ready, graph, 0);
    if (!code) recording->graph = ready;
    if (graph) api->cuGraphDestroy(graph);
    api->cuStreamDestroy(stream);
    return code;
}

/* ---- Submitting ---- */

static CUresult play(Recording *recording, CUstream stream) {
    if (recording->count == 1 || !recording->has_run || !recording->api->cuGraphLaunch) {
        recording->has_run = true;
        return enqueue_all(recording, stream);
    }
    CUresult code = recording->graph ? CUDA_SUCCESS : make_graph(recording);
    return code ? code : recording->api->cuGraphLaunch(recording->graph, stream);
}

static CUresult mark(const TvmCudaApi *api, void **event, CUstream stream) {
    CUevent own = *event;
    CUresult code = own ? CUDA_SUCCESS : api->cuEventCreate(&own, CU_EVENT_DISABLE_TIMING);
    if (code) return code;
    *event = own;
    return api->cuEventRecord(own, stream);
}

TvmStatus tvm_cuda_submit(TvmDevice *device, void *queue, void *recording, void **event) {
    if (tvm_cuda_enter(device)) return TVM_FAILED;
    CUresult code = recording ? play(recording, queue) : CUDA_SUCCESS;
    if (!code && event) code = mark(tvm_cuda_api(device), event, queue);
    return tvm_cuda_leave_after(device, code, "submit its work");
}
