/* csrc/device/webgpu/driver.c: WebGPU's memory.
 *
 * A buffer that the host has mapped is closed to the device, so staging memory is the host's own,
 * and record.c gives each copy to or from it a buffer to go through. */
#include "device/webgpu/webgpu.h"

#include "device/addresses.h"

TvmWebgpuRange tvm_webgpu_buffer_new(const TvmDevice *device, int64_t bytes, uint64_t usage) {
    bytes = tvm_round_up(bytes, TVM_WEBGPU_WORD);
    WGPUBufferDescriptor wanted = {.usage = usage, .size = (uint64_t)bytes};
    WGPUBuffer buffer = tvm_wgpu.wgpuDeviceCreateBuffer(device->context, &wanted);
    if (tvm_webgpu_check(device, "make a buffer") == TVM_OK)
        return (TvmWebgpuRange){buffer, 0, bytes};
    tvm_wgpu.wgpuBufferRelease(buffer);
    return (TvmWebgpuRange){0};
}

static TvmStatus allocate(TvmDevice *device, TvmBlock *block, bool is_staging) {
    (void)is_staging;
    WGPUBuffer buffer = tvm_webgpu_buffer_new(device, block->bytes, TVM_WEBGPU_STORAGE).buffer;
    if (!buffer) return TVM_FAILED;
    block->address =
        tvm_address_add((TvmBuffer){.device = device, .handle = buffer, .bytes = block->bytes});
    if (!block->address) tvm_wgpu.wgpuBufferRelease(buffer);
    return block->address ? TVM_OK : TVM_FAILED;
}

static void free_block(TvmDevice *device, const TvmBlock *block) {
    (void)device;
    WGPUBuffer buffer = tvm_address_find(block->address).handle;
    tvm_address_remove(block->address);
    tvm_wgpu.wgpuBufferRelease(buffer);
}

static void free_event(TvmDevice *device, void *event) {
    (void)device;
    tvm_object_release(event);
}

const TvmDriver tvm_webgpu_driver = {
    .count = tvm_webgpu_count,
    .open = tvm_webgpu_open,
    .close = tvm_webgpu_close,
    .allocate = allocate,
    .free = free_block,
    .build = tvm_webgpu_build,
    .unload = tvm_webgpu_unload,
    .record = tvm_webgpu_record,
    .forget = tvm_webgpu_forget,
    .submit = tvm_webgpu_submit,
    .wait = tvm_webgpu_wait,
    .free_event = free_event,
    .has_handles = true,
    .stages_on_host = true,
};
