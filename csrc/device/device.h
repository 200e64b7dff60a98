/* csrc/device/device.h: what is built on the drivers, once for them all.
 *
 *   registry.c    which devices are open, and the default ones
 *   streams.c     where a thread's work goes, and waiting for it
 *   pool.c        memory for tensors
 *   tensors.c     their addresses, to and from DLPack
 *   copy.c        copies between them
 *   resident.c    a program's kernels and weights
 *   course.h      from a table of steps to copies and launches
 *   runner.c      what an instance keeps between calls
 *   run.c         a call
 *   functions.c   the hooks, and what Lua calls */
#ifndef TVM_DEVICE_DEVICE_H
#define TVM_DEVICE_DEVICE_H

#include "device/driver.h"

/* ---- registry.c ---- */

/* Opens it on first use. Borrowed; NULL is a failure. */
TvmDevice *tvm_device_find(DLDevice name);
/* Lists a device that `open` fills in, under a number that the driver does not use. */
TvmDevice *tvm_device_add(DLDeviceType type, TvmStatus (*open)(TvmDevice *, const void *),
                          const void *data);
TvmStatus tvm_devices_sync_all(void);

/* In the child of a fork a driver has lost its threads, so nothing may call it. */
static inline bool tvm_device_is_usable(const TvmDevice *device) {
    return device->forks == tvm_platform_fork_count();
}

/* ---- streams.c ---- */

int32_t tvm_stream_type(void);
/* The one that this thread's work goes to. */
void *tvm_device_queue(const TvmDevice *device);
/* Submits the recording, unless that is NULL, and waits for the queue. */
TvmStatus tvm_queue_finish(TvmDevice *device, void *queue, void *recording);
/* Waits for every stream. */
TvmStatus tvm_device_settle(TvmDevice *device);

/* ---- pool.c ---- */

/* Gives the owner of new memory, which is aligned for a launch and ends on a whole word. */
TvmObject *tvm_pool_take(TvmDevice *device, int64_t bytes, char **address);
/* Makes a block at least so large, and loses its contents if it grows. No work may be using it. */
TvmStatus tvm_block_reserve(TvmDevice *device, TvmBlock *block, int64_t bytes, bool is_staging);
void tvm_block_free(TvmDevice *device, TvmBlock *block);
TvmStatus tvm_pool_open(TvmDevice *device);
void tvm_pool_close(TvmDevice *device);

/* ---- tensors.c and copy.c: the hooks of runtime/devices.h ---- */

TvmObject *tvm_device_allocate(DLTensor *description, int64_t bytes);
TvmObject *tvm_device_adopt(DLTensor *description);
void tvm_device_expose(DLTensor *description);
TvmStatus tvm_device_check(const DLTensor *tensor);
TvmStatus tvm_device_convert(const DLTensor *destination, const DLTensor *source);
TvmStatus tvm_device_upload(TvmDevice *device, char *to, const char *from, int64_t bytes);

/* ---- resident.c ---- */

/* Instances share it, and the executable owns it. */
typedef struct TvmResident {
    TvmObject object;
    struct TvmResident *next; /* for another device */
    TvmDevice *device;
    TvmBuilt built;
    TvmBlock block;
    TvmRange *weights; /* of those that a launch reads */
} TvmResident;

/* Builds and uploads on first use. Borrowed; NULL is a failure. */
const TvmResident *tvm_resident_find(TvmExecutable *executable, TvmDevice *device);

/* ---- run.c ---- */

TvmStatus tvm_device_run(TvmInstance *instance, TvmPace *pace, double *seconds);

/* ---- functions.c ---- */

/* "float16", for the bit at that position; NULL past the last. */
const char *tvm_feature_name(int position);

#endif
