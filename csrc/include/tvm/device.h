/* tvm/device.h: GPUs, through any of their APIs. Link libtvm_device before libtvm_runtime.
 *
 * A device is a DLDevice, whose number may be -1 for the default one of its type. Its driver is
 * loaded on first use. tvm_tensor_new_on makes a tensor there, and tvm_tensor_copy fills or reads
 * it. Its `dl` may be passed to any function of tvm/runtime.h, but only CUDA's `dl.data` means
 * anything outside them: to and from DLPack, `data` is a CUdeviceptr, a cl_mem, a VkBuffer or a
 * WGPUBuffer. ROCm is as CUDA, with HIP's pointers and streams; its context is the address of the
 * device's number, and its version is the gfx number read as hexadecimal.
 *
 * Work on one stream happens in order. A call whose tensors are all on the device may return
 * before its work is done; a copy and a job do not. */
#ifndef TVM_DEVICE_H
#define TVM_DEVICE_H

#include "tvm/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* kDLWebGPU, which the header of DLPack 0.6 lacks. */
#define TVM_DEVICE_WEBGPU ((DLDeviceType)15)

/* Call it once, before any other function here and before running a module for a GPU. */
TVM_API void tvm_use_devices(void);

/* What code may need of a device. The runtime turns on each that the device has, and refuses a
 * program that needs another. A small type counts both as an element and in arithmetic. */
enum {
    TVM_FEATURE_FLOAT16 = 1 << 0,
    TVM_FEATURE_FLOAT64 = 1 << 1,
    TVM_FEATURE_INT8 = 1 << 2,
    TVM_FEATURE_INT16 = 1 << 3,
    TVM_FEATURE_INT64 = 1 << 4,
    TVM_FEATURE_INT64_ATOMICS = 1 << 5,
    TVM_FEATURE_SHUFFLE = 1 << 6,
    TVM_FEATURE_LIMIT = 1 << 7
};

typedef struct TvmDeviceInfo {
    DLDevice device; /* with its number, never -1 */
    char name[256];
    bool is_gpu;          /* and not a driver that computes on the CPU */
    int32_t version;      /* ten times CUDA's compute capability, or the API's version */
    int32_t features;     /* TVM_FEATURE_ bits */
    int32_t units;        /* multiprocessors; 0 if the API does not tell */
    int32_t warp_size;    /* 1 if the API does not tell */
    int32_t max_threads;  /* of a block */
    int32_t max_block[3]; /* along each of its axes */
    int32_t max_grid[3];  /* blocks in one launch; a larger grid takes several */
    int32_t max_buffers;  /* of one kernel */
    int64_t max_shared_bytes, max_buffer_bytes, memory_bytes;
} TvmDeviceInfo;

/* Those that the driver has, GPUs first. -1, with an error, if there is no driver. */
TVM_API int32_t tvm_device_count(DLDeviceType type);
TVM_API TvmStatus tvm_device_get_info(DLDevice device, TvmDeviceInfo *info);
/* Makes it the default of its type, where a model runs when its tensors are all on the host. */
TVM_API TvmStatus tvm_set_device(DLDevice device);
/* Waits for the work on all its streams. */
TVM_API TvmStatus tvm_device_sync(DLDevice device);
/* What another library needs to share its memory: a CUcontext, cl_context or VkDevice, and the
 * CUstream, cl_command_queue or VkQueue that this thread's calls use. */
TVM_API TvmStatus tvm_device_get_handles(DLDevice device, void **context, void **queue);

/* ---- Streams ---- */

/* Release it with tvm_object_release, which waits for its work. */
typedef struct TvmStream TvmStream;

/* The streams of Vulkan and WebGPU all use the device's one queue. */
TVM_API TvmStream *tvm_stream_new(DLDevice device);
/* For the host's own CUstream or in-order cl_command_queue, which must outlive the result. */
TVM_API TvmStream *tvm_stream_wrap(DLDevice device, void *queue);
/* This thread's calls and copies on that device go to the stream, which is retained until the
 * thread sets another. NULL goes back to each device's default stream. */
TVM_API void tvm_set_stream(TvmStream *stream);
TVM_API TvmStream *tvm_get_stream(void); /* borrowed; may be NULL */
TVM_API TvmStatus tvm_stream_sync(TvmStream *stream);

/* ---- An engine's own Vulkan device ---- */

typedef struct TvmVulkanHost {
    void *physical_device; /* a VkPhysicalDevice, of an instance for Vulkan 1.1 or later */
    void *device;          /* a VkDevice */
    void *queue;           /* a VkQueue that can compute */
    uint32_t queue_family;
    int32_t features; /* the TVM_FEATURE_ bits that the device was made with */
    /* Called around each use of the queue, if other threads use it too. May be NULL. */
    void (*lock_queue)(void *user, bool is_locked);
    void *user;
} TvmVulkanHost;

/* Gives the device a number, and makes it the default one. The engine's buffers then come in
 * through tvm_tensor_from_dlpack; they need the usages STORAGE_BUFFER, TRANSFER_SRC and _DST. */
TVM_API TvmStatus tvm_vulkan_adopt(const TvmVulkanHost *host, DLDevice *device);
/* Destroys all that the runtime made on a device, and nothing of the engine's. It fails while a
 * model, tensor or stream still uses the device. */
TVM_API TvmStatus tvm_device_close(DLDevice device);

#ifdef __cplusplus
}
#endif
#endif
