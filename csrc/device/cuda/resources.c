/* csrc/device/cuda/resources.c: contexts, memory, streams and events, of CUDA or HIP. */
#include "device/cuda/cuda.h"

TvmStatus tvm_cuda_check(const TvmCudaApi *api, CUresult code, const char *action) {
    if (code == CUDA_SUCCESS) return TVM_OK;
    const char *reason = NULL;
    api->cuGetErrorString(code, &reason);
    return tvm_fail("%s cannot %s: %s (%d)", api->name, action, reason ? reason : "error",
                    (int)code);
}

/* ---- Contexts ---- */

TvmStatus tvm_cuda_enter(const TvmDevice *device) {
    const TvmCudaApi *api = tvm_cuda_api(device);
    return tvm_cuda_check(api, api->cuCtxPushCurrent(device->context), "use the device");
}

TvmStatus tvm_cuda_leave(const TvmDevice *device, TvmStatus status) {
    CUcontext left;
    tvm_cuda_api(device)->cuCtxPopCurrent(&left);
    return status;
}

TvmStatus tvm_cuda_leave_after(const TvmDevice *device, CUresult code, const char *action) {
    return tvm_cuda_leave(device, tvm_cuda_check(tvm_cuda_api(device), code, action));
}

/* ---- Memory. The host's and the devices' addresses are one space. ---- */

TvmStatus tvm_cuda_allocate(TvmDevice *device, TvmBlock *block, bool is_staging) {
    if (tvm_cuda_enter(device)) return TVM_FAILED;
    const TvmCudaApi *api = tvm_cuda_api(device);
    void *pinned = NULL;
    CUdeviceptr pointer = 0;
    CUresult code = is_staging ? api->cuMemHostAlloc(&pinned, (size_t)block->bytes, 0)
                               : api->cuMemAlloc(&pointer, (size_t)block->bytes);
    if (!code) {
        block->host = pinned;
        block->address = is_staging ? pinned : (char *)(uintptr_t)pointer; /* NOLINT(*-to-ptr) */
    }
    return tvm_cuda_leave_after(device, code, "allocate");
}

void tvm_cuda_free(TvmDevice *device, const TvmBlock *block) {
    if (tvm_cuda_enter(device)) return;
    if (block->host) {
        tvm_cuda_api(device)->cuMemFreeHost(block->host);
    } else {
        tvm_cuda_api(device)->cuMemFree((uintptr_t)block->address);
    }
    tvm_cuda_leave(device, TVM_OK);
}

/* ---- Streams and events ---- */

void *tvm_cuda_new_queue(TvmDevice *device) {
    if (tvm_cuda_enter(device)) return NULL;
    CUstream stream = NULL;
    CUresult code = tvm_cuda_api(device)->cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    return tvm_cuda_leave_after(device, code, "make a stream") == TVM_OK ? stream : NULL;
}

void tvm_cuda_free_queue(TvmDevice *device, void *queue) {
    if (tvm_cuda_enter(device)) return;
    tvm_cuda_api(device)->cuStreamDestroy(queue);
    tvm_cuda_leave(device, TVM_OK);
}

TvmStatus tvm_cuda_wait(TvmDevice *device, void *event, bool blocks) {
    if (tvm_cuda_enter(device)) return TVM_FAILED;
    const TvmCudaApi *api = tvm_cuda_api(device);
    CUresult code = blocks ? api->cuEventSynchronize(event) : api->cuEventQuery(event);
    if (code == CUDA_ERROR_NOT_READY && !blocks) return tvm_cuda_leave(device, TVM_PAUSED);
    return tvm_cuda_leave_after(device, code, "finish its work");
}

void tvm_cuda_free_event(TvmDevice *device, void *event) {
    if (tvm_cuda_enter(device)) return;
    tvm_cuda_api(device)->cuEventDestroy(event);
    tvm_cuda_leave(device, TVM_OK);
}
