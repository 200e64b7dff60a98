/* csrc/device/cuda/cuda.h: what the files of the CUDA driver share.
 *
 * It uses each device's primary context and its legacy default stream, as CUDA's own runtime does,
 * so that memory and order are shared with any library built on that. */
#ifndef TVM_DEVICE_CUDA_CUDA_H
#define TVM_DEVICE_CUDA_CUDA_H

#include "device/cuda/api.h"
#include "device/driver.h"

/* clang-format off */
#define TVM_CUDA_FUNCTIONS(X)                                                                      \
    X(cuInit) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName)            \
    X(cuDeviceGetAttribute) X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain)                        \
    X(cuDevicePrimaryCtxRelease) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuMemAlloc) X(cuMemFree) \
    X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemcpyAsync) X(cuModuleLoadDataEx) X(cuModuleUnload)    \
    X(cuModuleGetFunction) X(cuFuncSetAttribute) X(cuLaunchKernel) X(cuStreamCreate)               \
    X(cuStreamDestroy) X(cuStreamBeginCapture) X(cuStreamEndCapture)                               \
    X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) X(cuGraphDestroy) X(cuGraphExecDestroy)        \
    X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize)
/* clang-format on */

extern struct TvmCudaFunctions { TVM_CUDA_FUNCTIONS(TVM_FUNCTION_MEMBER) } tvm_cu;

TvmStatus tvm_cuda_check(CUresult code, const char *action);

/* The thread's own context comes back when it leaves, which it does only if it has entered. */
static inline TvmStatus tvm_cuda_enter(const TvmDevice *device) {
    return tvm_cuda_check(tvm_cu.cuCtxPushCurrent(device->context), "use the device");
}

static inline TvmStatus tvm_cuda_leave(TvmStatus status) {
    CUcontext left;
    tvm_cu.cuCtxPopCurrent(&left);
    return status;
}

/* ---- work.c ---- */

TvmStatus tvm_cuda_build(TvmDevice *device, TvmBuilt *built);
void tvm_cuda_unload(TvmDevice *device, TvmBuilt *built);
void *tvm_cuda_record(TvmDevice *device, const TvmBuilt *built, const TvmCommand *commands,
                      int32_t count);
void tvm_cuda_forget(TvmDevice *device, void *self);
TvmStatus tvm_cuda_submit(TvmDevice *device, void *queue, void *recording, void **event);

#endif
