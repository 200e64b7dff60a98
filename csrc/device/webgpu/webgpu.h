/* csrc/device/webgpu/webgpu.h: what the files of the WebGPU driver share.
 *
 *   devices.c     finding and opening a device, and its errors
 *   pipelines.c   a program's kernels
 *   record.c      from commands to actions that keep WebGPU's rules
 *   submit.c      carrying those out, and waiting
 *   driver.c      memory
 *
 * wgpu-native ends the process when it is given an object that it has refused to make, or a device
 * that is lost. So tvm_webgpu_check follows the making of each, and comes before any submission. */
#ifndef TVM_DEVICE_WEBGPU_WEBGPU_H
#define TVM_DEVICE_WEBGPU_WEBGPU_H

#include "device/driver.h"
#include "device/webgpu/api.h"

/* wgpuGetInstanceLimits is only looked for: a library without it has other layouts. */
/* clang-format off */
#define TVM_WEBGPU_FUNCTIONS(X)                                                                    \
    X(wgpuCreateInstance) X(wgpuGetInstanceLimits) X(wgpuInstanceEnumerateAdapters)                \
    X(wgpuAdapterGetInfo) X(wgpuAdapterInfoFreeMembers) X(wgpuAdapterGetLimits)                    \
    X(wgpuAdapterRequestDevice) X(wgpuDeviceGetQueue) X(wgpuDevicePoll) X(wgpuDeviceCreateBuffer)  \
    X(wgpuBufferMapAsync) X(wgpuBufferGetConstMappedRange) X(wgpuBufferUnmap)                      \
    X(wgpuDeviceCreateShaderModule) X(wgpuDeviceCreateBindGroupLayout)                             \
    X(wgpuDeviceCreatePipelineLayout) X(wgpuDeviceCreateComputePipeline)                           \
    X(wgpuDeviceCreateBindGroup) X(wgpuDeviceCreateCommandEncoder)                                 \
    X(wgpuCommandEncoderCopyBufferToBuffer) X(wgpuCommandEncoderBeginComputePass)                  \
    X(wgpuComputePassEncoderSetPipeline) X(wgpuComputePassEncoderSetBindGroup)                     \
    X(wgpuComputePassEncoderDispatchWorkgroups) X(wgpuComputePassEncoderEnd)                       \
    X(wgpuCommandEncoderFinish) X(wgpuQueueWriteBuffer) X(wgpuQueueSubmit)                         \
    X(wgpuQueueOnSubmittedWorkDone) X(wgpuDeviceRelease) X(wgpuQueueRelease) X(wgpuBufferRelease)  \
    X(wgpuShaderModuleRelease) X(wgpuBindGroupLayoutRelease) X(wgpuPipelineLayoutRelease)          \
    X(wgpuComputePipelineRelease) X(wgpuBindGroupRelease) X(wgpuCommandEncoderRelease)             \
    X(wgpuComputePassEncoderRelease) X(wgpuCommandBufferRelease)
/* clang-format on */

extern struct TvmWebgpuFunctions { TVM_WEBGPU_FUNCTIONS(TVM_FUNCTION_MEMBER) } tvm_wgpu;

enum { TVM_WEBGPU_WORD = 4 }; /* copies start and end at multiples of it */

#define TVM_WEBGPU_STORAGE                                                                         \
    (WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst)

/* One of a TvmBuilt's `kernels`. */
typedef struct TvmWebgpuKernel {
    WGPUBindGroupLayout bindings;
    WGPUComputePipeline pipeline;
} TvmWebgpuKernel;

/* A device's `state`. */
typedef struct TvmWebgpu {
    _Atomic bool is_lost;
    TvmLock copier_lock;
    TvmWebgpuKernel *copier; /* for copies that are not whole words; made on first use */
} TvmWebgpu;

typedef struct TvmWebgpuRange {
    WGPUBuffer buffer;
    int64_t offset, bytes;
} TvmWebgpuRange;

typedef enum TvmWebgpuActionKind {
    TVM_WEBGPU_UPLOAD,   /* from `host` to all of `own`, ahead of the whole submission */
    TVM_WEBGPU_DOWNLOAD, /* from `from`, which is within `own`, to `host`, after it */
    TVM_WEBGPU_COPY,
    TVM_WEBGPU_LAUNCH /* `own` has its scalars */
} TvmWebgpuActionKind;

typedef struct TvmWebgpuAction {
    struct TvmWebgpuAction *next;
    TvmWebgpuActionKind kind;
    TvmWebgpuRange own; /* a buffer that goes with the action, if any */
    TvmWebgpuRange to, from;
    char *host;
    WGPUComputePipeline pipeline;
    WGPUBindGroup group;
    int32_t blocks[3];
} TvmWebgpuAction;

/* WebGPU submits a command buffer only once, so a recording is a list from which to make one. */
typedef struct TvmWebgpuRecording {
    TvmWebgpuAction *first;
} TvmWebgpuRecording;

/* Fails if the device is lost, or has refused a call of this thread's since the last check. */
TvmStatus tvm_webgpu_check(const TvmDevice *device, const char *action);
int32_t tvm_webgpu_count(void);
TvmStatus tvm_webgpu_open(TvmDevice *device);
void tvm_webgpu_close(TvmDevice *device);

/* It is rounded up to whole words. The result's `buffer` is NULL on failure. */
TvmWebgpuRange tvm_webgpu_buffer_new(const TvmDevice *device, int64_t bytes, uint64_t usage);

/* Its bindings are the scalars, and then `range_count` buffers. */
TvmWebgpuKernel *tvm_webgpu_kernel_new(const TvmDevice *device, TvmDeviceImage source,
                                       const char *entry, int32_t range_count);
void tvm_webgpu_kernel_free(TvmWebgpuKernel *kernel); /* accepts NULL */
TvmStatus tvm_webgpu_build(TvmDevice *device, TvmBuilt *built);
void tvm_webgpu_unload(TvmDevice *device, TvmBuilt *built);

void *tvm_webgpu_record(TvmDevice *device, const TvmBuilt *built, const TvmCommand *commands,
                        int32_t count);
void tvm_webgpu_forget(TvmDevice *device, void *self);
TvmStatus tvm_webgpu_submit(TvmDevice *device, void *queue, void *self, void **event);
TvmStatus tvm_webgpu_wait(TvmDevice *device, void *event, bool blocks);

#endif
