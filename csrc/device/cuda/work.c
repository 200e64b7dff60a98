/* csrc/device/cuda/work.c: CUDA's modules, launches and graphs.
 *
 * A graph costs several runs to make, so commands become one only when they come a second time. */
#include "device/cuda/cuda.h"

#include "runtime/memory.h"

#include <string.h>

enum { LOG_SIZE = 2048 };

typedef struct Recording {
    const TvmBuilt *built;
    const TvmCommand *commands;
    int32_t count;
    bool has_run;
    CUgraphExec graph;
    void *arguments[]; /* room for those of any one launch */
} Recording;

/* ---- Modules ---- */

static TvmStatus load_image(const TvmDeviceImage *image, void **result) {
    char *text = tvm_memory_allocate(1, (size_t)image->size + 1); /* PTX ends with a NUL */
    if (!text) return TVM_FAILED;
    memcpy(text, image->bytes, (size_t)image->size);
    char log[LOG_SIZE] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)(LOG_SIZE - 1)}; /* NOLINT(performance-no-int-to-ptr) */
    CUmodule module = NULL;
    CUresult code = tvm_cu.cuModuleLoadDataEx(&module, text, 2, options, values);
    tvm_free(text);
    if (tvm_cuda_check(code, "build its code")) {
        return *log ? tvm_fail("%s: %s", tvm_error_message(), log) : TVM_FAILED;
    }
    *result = module;
    return TVM_OK;
}

static TvmStatus find_kernel(TvmBuilt *built, int32_t index) {
    const TvmDeviceKernel *described = &built->code->kernels[index];
    CUfunction function = NULL;
    CUresult code =
        tvm_cu.cuModuleGetFunction(&function, built->images[described->image], described->entry);
    if (!code && described->dynamic_shared_bytes > 0) {
        code = tvm_cu.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                         described->dynamic_shared_bytes);
    }
    built->kernels[index] = function;
    return tvm_cuda_check(code, "prepare a kernel");
}

TvmStatus tvm_cuda_build(TvmDevice *device, TvmBuilt *built) {
    if (tvm_cuda_enter(device)) return TVM_FAILED;
    TvmStatus status = TVM_OK;
    for (int32_t i = 0; status == TVM_OK && i < built->image_count; i++) {
        status = load_image(&built->code->images[i], &built->images[i]);
    }
    for (int32_t i = 0; status == TVM_OK && i < built->kernel_count; i++) {
        status = find_kernel(built, i);
    }
    return tvm_cuda_leave(status);
}

void tvm_cuda_unload(TvmDevice *device, TvmBuilt *built) {
    if (tvm_cuda_enter(device)) return;
    for (int32_t i = 0; i < built->image_count && built->images[i]; i++) {
        tvm_cu.cuModuleUnload(built->images[i]);
    }
    tvm_cuda_leave(TVM_OK);
}

/* ---- Recordings ---- */

void *tvm_cuda_record(TvmDevice *device, const TvmBuilt *built, const TvmCommand *commands,
                      int32_t count) {
    (void)device;
    int32_t most = 0;
    for (int32_t i = 0; i < count; i++) {
        int32_t arguments = commands[i].range_count + 3 + commands[i].scalar_count;
        if (arguments > most) most = arguments;
    }
    Recording *recording =
        tvm_memory_allocate(1, sizeof(Recording) + (size_t)most * sizeof(void *));
    if (recording) *recording = (Recording){.built = built, .commands = commands, .count = count};
    return recording;
}

void tvm_cuda_forget(TvmDevice *device, void *self) {
    Recording *recording = self;
    if (recording->graph && tvm_cuda_enter(device) == TVM_OK) {
        tvm_cu.cuGraphExecDestroy(recording->graph);
        tvm_cuda_leave(TVM_OK);
    }
    tvm_free(recording);
}

/* CUDA takes the address of each argument, and knows its size from the kernel. */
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
    return tvm_cu.cuLaunchKernel(recording->built->kernels[command->kernel], blocks[0], blocks[1],
                                 blocks[2], threads[0], threads[1], threads[2],
                                 described->dynamic_shared_bytes, stream, recording->arguments,
                                 NULL);
}

static CUresult enqueue_all(Recording *recording, CUstream stream) {
    CUresult code = CUDA_SUCCESS;
    for (int32_t i = 0; !code && i < recording->count; i++) {
        const TvmCommand *command = &recording->commands[i];
        const TvmRange *ranges = command->ranges;
        code = command->kernel != TVM_COPY ? launch(recording, command, stream)
                                           : tvm_cu.cuMemcpyAsync((uintptr_t)ranges[0].address,
                                                                  (uintptr_t)ranges[1].address,
                                                                  (size_t)ranges[0].bytes, stream);
    }
    return code;
}

static CUresult capture(Recording *recording, CUstream stream, CUgraph *graph) {
    CUresult code = tvm_cu.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    if (code) return code;
    code = enqueue_all(recording, stream);
    CUresult ending = tvm_cu.cuStreamEndCapture(stream, graph);
    return code ? code : ending;
}

/* On a stream of its own: the default one cannot be captured, and other threads may share any. */
static CUresult make_graph(Recording *recording) {
    CUstream stream = NULL;
    CUgraph graph = NULL;
    CUgraphExec ready = NULL;
    CUresult code = tvm_cu.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    if (code) return code;
    code = capture(recording, stream, &graph);
    if (!code) code = tvm_cu.cuGraphInstantiateWithFlags(&ready, graph, 0);
    if (!code) recording->graph = ready;
    if (graph) tvm_cu.cuGraphDestroy(graph);
    tvm_cu.cuStreamDestroy(stream);
    return code;
}

/* ---- Submitting ---- */

static CUresult play(Recording *recording, CUstream stream) {
    if (recording->count == 1 || !recording->has_run) {
        recording->has_run = true;
        return enqueue_all(recording, stream);
    }
    CUresult code = recording->graph ? CUDA_SUCCESS : make_graph(recording);
    return code ? code : tvm_cu.cuGraphLaunch(recording->graph, stream);
}

static CUresult mark(void **event, CUstream stream) {
    CUevent own = *event;
    CUresult code = own ? CUDA_SUCCESS : tvm_cu.cuEventCreate(&own, CU_EVENT_DISABLE_TIMING);
    if (code) return code;
    *event = own;
    return tvm_cu.cuEventRecord(own, stream);
}

TvmStatus tvm_cuda_submit(TvmDevice *device, void *queue, void *recording, void **event) {
    if (tvm_cuda_enter(device)) return TVM_FAILED;
    CUresult code = recording ? play(recording, queue) : CUDA_SUCCESS;
    if (!code && event) code = mark(event, queue);
    return tvm_cuda_leave(tvm_cuda_check(code, "submit its work"));
}
