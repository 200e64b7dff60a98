/* csrc/device/cuda/cuda.h: the driver for any API that has the form of CUDA's, as HIP has.
 *
 * resources.c and work.c reach the API through the table in a device's `state`. driver.c, and
 * ../hip/driver.c, each find the devices and supply a table. */
#ifndef TVM_DEVICE_CUDA_CUDA_H
#define TVM_DEVICE_CUDA_CUDA_H

#include "device/cuda/api.h"
#include "device/driver.h"

/* clang-format off */
#define TVM_CUDA_FUNCTIONS(X)                                                                      \
    X(cuGetErrorString) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuMemAlloc) X(cuMemFree)          \
    X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemcpyAsync) X(cuModuleLoadDataEx) X(cuModuleUnload)    \
    X(cuModuleGetFunction) X(cuFuncSetAttribute) X(cuLaunchKernel) X(cuStreamCreate)               \
    X(cuStreamDestroy) X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery)         \
    X(cuEventSynchronize) X(cuStreamBeginCapture) X(cuStreamEndCapture)                            \
    X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) X(cuGraphDestroy) X(cuGraphExecDestroy)
/* clang-format on */

/* An API without graphs has NULL for the last six. */
typedef struct TvmCudaApi {
    TVM_CUDA_FUNCTIONS(TVM_FUNCTION_MEMBER)
    const char *name;
} TvmCudaApi;

static inline const TvmCudaApi *tvm_cuda_api(const TvmDevice *device) {
    return device->state;
}

/* ---- resources.c ---- */

TvmStatus tvm_cuda_check(const TvmCudaApi *api, CUresult code, const char *action);
/* The thread's own context comes back when it leaves, which it does only if it has entered. */
TvmStatus tvm_cuda_enter(const TvmDevice *device);
TvmStatus tvm_cuda_leave(const TvmDevice *device, TvmStatus status);
/* Leaves, with the status of a call that had that purpose. */
TvmStatus tvm_cuda_leave_after(const TvmDevice *device, CUresult code, const char *action);

TvmStatus tvm_cuda_allocate(TvmDevice *device, TvmBlock *block, bool is_staging);
void tvm_cuda_free(TvmDevice *device, const TvmBlock *block);
void *tvm_cuda_new_queue(TvmDevice *device);
void tvm_cuda_free_queue(TvmDevice *device, void *queue);
TvmStatus tvm_cuda_wait(TvmDevice *device, void *event, bool blocks);
void tvm_cuda_free_event(TvmDevice *device, void *event);

/* ---- work.c ---- */

TvmStatus tvm_cuda_build(TvmDevice *device, TvmBuilt *built);
void tvm_cuda_unload(TvmDevice *device, TvmBuilt *built);
void *tvm_cuda_record(TvmDevice *device, const TvmBuilt *built, const TvmCommand *commands,
                      int32_t count);
void tvm_cuda_forget(TvmDevice *device, void *self);
TvmStatus tvm_cuda_submit(TvmDevice *device, void *queue, void *recording, void **event);

/* All of a TvmDriver but `count`, `open`, `close` and `build`. */
#define TVM_CUDA_DRIVER_MEMBERS                                                                    \
    .allocate = tvm_cuda_allocate, .free = tvm_cuda_free, .unload = tvm_cuda_unload,               \
    .record = tvm_cuda_record, .forget = tvm_cuda_forget, .submit = tvm_cuda_submit,               \
    .wait = tvm_cuda_wait, .free_event = tvm_cuda_free_event, .new_queue = tvm_cuda_new_queue,     \
    .free_queue = tvm_cuda_free_queue

/* Half of the 4 KB of a kernel's parameters is left for scalars. With buffers so aligned, a row of
 * a warp's loads touches the fewest lines. */
enum { TVM_CUDA_MOST_BUFFERS = 256, TVM_CUDA_ALIGNMENT = 128 };

#endif
