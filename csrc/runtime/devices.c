/* csrc/runtime/devices.c: the names of devices, and the way to their drivers. */
#include "runtime/devices.h"

#include <stdio.h>

static _Atomic(const TvmDeviceHooks *) installed;

void tvm_devices_install(const TvmDeviceHooks *hooks) {
    installed = hooks;
}

const TvmDeviceHooks *tvm_devices(void) {
    const TvmDeviceHooks *hooks = installed;
    if (!hooks) {
        tvm_fail("this runtime is for the CPU alone: require tvm.gpu_runtime, or link "
                 "libtvm_device and call tvm_use_devices");
    }
    return hooks;
}

const char *tvm_device_kind(int32_t type) {
    switch (type) {
    case kDLCPU: return "cpu";
    case TVM_API_CUDA: return "cuda";
    case TVM_API_ROCM: return "rocm";
    case TVM_API_OPENCL: return "opencl";
    case TVM_API_VULKAN: return "vulkan";
    case TVM_API_METAL: return "metal";
    case TVM_API_WEBGPU: return "webgpu";
    default: return NULL;
    }
}

const char *tvm_device_text(DLDevice device, char buffer[TVM_DEVICE_TEXT_SIZE]) {
    const char *kind = tvm_device_kind((int32_t)device.device_type);
    snprintf(buffer, TVM_DEVICE_TEXT_SIZE, device.device_type == kDLCPU ? "%s" : "%s:%d",
             kind ? kind : "an unknown device", device.device_id);
    return buffer;
}
