/* csrc/device/driver.h: the one interface that the driver of each API implements.
 *
 * Any thread may call a driver, but only one at a time uses a recording or an event. A function
 * that gives a pointer gives NULL, with an error, if it fails. */
#ifndef TVM_DEVICE_DRIVER_H
#define TVM_DEVICE_DRIVER_H

#include "device/lock.h"
#include "runtime/devices.h"

typedef struct TvmDevice TvmDevice;

/* One allocation of a driver's. */
typedef struct TvmBlock {
    char *address; /* as runtime/devices.h describes; NULL until it is allocated */
    char *host;    /* of a block for staging, through which the host and the device exchange */
    int64_t bytes;
} TvmBlock;

typedef struct TvmRange {
    char *address;
    int64_t bytes;
} TvmRange;

enum { TVM_COPY = -1 };

/* A copy or a launch. Each sees what those before it wrote. */
typedef struct TvmCommand {
    int32_t kernel; /* a position among the code's, or TVM_COPY */
    int32_t range_count, scalar_count;
    /* A launch's buffers and then its failure, each aligned for the device; or a copy's
     * destination and source, which do not overlap. None is empty. */
    const TvmRange *ranges;
    const int64_t *scalars; /* a float32 is in the first four bytes of its word */
    int32_t first[3], blocks[3];
    const char *access; /* a launch's, as its step has it */
} TvmCommand;

/* A program's code on one device. */
typedef struct TvmBuilt {
    const TvmDeviceCode *code; /* it may be gone by `unload` */
    int32_t image_count, kernel_count;
    int32_t *range_counts;    /* of each kernel */
    void **images, **kernels; /* the driver's own, one for each of the code's; they start as NULL */
} TvmBuilt;

typedef struct TvmDriver {
    /* Loads the library on first use. -1 is a failure. */
    int32_t (*count)(void);
    /* Fills in `info`, `alignment`, `context`, `queue` and `state`. `close` follows a failure too.
     */
    TvmStatus (*open)(TvmDevice *device);
    void (*close)(TvmDevice *device);

    /* `bytes` is set. No unfinished work uses a block that is freed. */
    TvmStatus (*allocate)(TvmDevice *device, TvmBlock *block, bool is_staging);
    void (*free)(TvmDevice *device, const TvmBlock *block);

    /* `unload` follows a failure too. */
    TvmStatus (*build)(TvmDevice *device, TvmBuilt *built);
    void (*unload)(TvmDevice *device, TvmBuilt *built);

    /* The commands outlive the result. `built` is NULL if they are all copies. */
    void *(*record)(TvmDevice *device, const TvmBuilt *built, const TvmCommand *commands,
                    int32_t count);
    void (*forget)(TvmDevice *device, void *recording); /* its work is finished */
    /* Either of the last two may be NULL. The event, which is made if `*event` is NULL, then
     * stands for all the queue's work so far; it is waited for before it is used again. */
    TvmStatus (*submit)(TvmDevice *device, void *queue, void *recording, void **event);
    /* Without `blocks`, gives TVM_PAUSED if the work is not finished. */
    TvmStatus (*wait)(TvmDevice *device, void *event, bool blocks);
    void (*free_event)(TvmDevice *device, void *event);

    /* Both are NULL if the device has only the one. */
    void *(*new_queue)(TvmDevice *device);
    void (*free_queue)(TvmDevice *device, void *queue);

    bool has_handles;    /* its buffers get their addresses from addresses.h */
    bool stages_on_host; /* it copies with any memory, so it is given no block for staging */
} TvmDriver;

/* Tensors, streams and built code retain it. */
struct TvmDevice {
    TvmObject object;
    const TvmDriver *driver;
    TvmDeviceInfo info;
    int64_t alignment; /* of a launch's buffers: a power of two */
    void *context, *queue;
    void *state; /* the driver's own */
    uint32_t forks;

    struct TvmPool *pool;
    TvmLock streams_lock, staging_lock;
    _Atomic(TvmStream *) streams; /* besides the default one */
    TvmBlock staging;             /* for copies between tensors */
};

extern const TvmDriver tvm_cuda_driver, tvm_hip_driver, tvm_opencl_driver, tvm_vulkan_driver,
    tvm_webgpu_driver;

static inline int64_t tvm_round_up(int64_t bytes, int64_t step) {
    return (bytes + step - 1) / step * step;
}

/* ---- library.c ---- */

/* A driver's library, and the table that gets one function for each name. */
typedef struct TvmLibrary {
    const char *file, *advice;
    const char *const *names; /* they end with NULL */
    void *table;
    TvmLock lock;
    bool is_loaded;
} TvmLibrary;

/* For X-macros that list a library's functions. A name may itself be a macro. */
#define TVM_FUNCTION_MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define TVM_FUNCTION_TEXT(name) #name,
#define TVM_FUNCTION_NAME(name) TVM_FUNCTION_TEXT(name)

/* Does nothing once it has succeeded. */
TvmStatus tvm_library_load(TvmLibrary *library);
/* The first of them that loads. They end with one that has no file. */
TvmStatus tvm_library_load_newest(TvmLibrary *versions);

#endif
