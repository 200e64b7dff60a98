/* csrc/runtime/devices.h: all that the runtime asks of csrc/device/, which a build may leave out.
 *
 * A device tensor's `data` is an address that only a device can follow. Offsets and comparisons
 * work on it as on the host's, and no two live buffers share one, on any device. */
#ifndef TVM_RUNTIME_DEVICES_H
#define TVM_RUNTIME_DEVICES_H

#include "runtime/instance.h"
#include "runtime/pace.h"

enum { TVM_DEVICE_TEXT_SIZE = 40 };

typedef struct TvmDeviceHooks {
    /* Sets `data`, and a device number of -1 to the default. Gives the memory's owner, or NULL. */
    TvmObject *(*allocate)(DLTensor *description, int64_t bytes);
    /* Likewise, for a description that holds the API's own handle, as DLPack's do. */
    TvmObject *(*adopt)(DLTensor *description);
    /* The reverse. */
    void (*expose)(DLTensor *description);
    /* Fails unless the tensor lies in memory of its device. */
    TvmStatus (*check)(const DLTensor *tensor);
    /* As tvm_tensor_convert, of checked tensors that are not both on the host. */
    TvmStatus (*convert)(const DLTensor *destination, const DLTensor *source);
    /* As tvm_steps_resume with a pace, and otherwise as tvm_steps_run. */
    TvmStatus (*run)(TvmInstance *instance, TvmPace *pace, double *seconds);
} TvmDeviceHooks;

void tvm_devices_install(const TvmDeviceHooks *hooks);
/* NULL, with an error, in a runtime for the CPU alone. */
const TvmDeviceHooks *tvm_devices(void);

static inline bool tvm_is_on_host(const DLTensor *tensor) {
    return tensor->device.device_type == kDLCPU;
}

static inline bool tvm_device_equal(DLDevice a, DLDevice b) {
    return a.device_type == b.device_type && a.device_id == b.device_id;
}

/* "cpu", or the name of a TVM_API, like "cuda"; NULL for any other type. */
const char *tvm_device_kind(int32_t type);
/* Writes "cpu" or "vulkan:0" into `buffer`, and returns it. */
TVM_API const char *tvm_device_text(DLDevice device, char buffer[TVM_DEVICE_TEXT_SIZE]);

#endif
