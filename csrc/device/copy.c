/* csrc/device/copy.c: copies to, from and within a device.
 *
 * A driver moves only runs of bytes. Strides, conversions and overlap are left to the host. */
#include "device/device.h"

#include "runtime/memory.h"
#include "runtime/tensor.h"

#include <string.h>

enum { FEWEST_STAGED_BYTES = 64 << 10, MOST_STAGED_BYTES = 16 << 20 };

static TvmStatus copy_range(TvmDevice *device, char *to, char *from, int64_t bytes) {
    TvmRange ranges[] = {{to, bytes}, {from, bytes}};
    TvmCommand command = {.kernel = TVM_COPY, .range_count = 2, .ranges = ranges};
    void *recording = device->driver->record(device, NULL, &command, 1);
    if (!recording) return TVM_FAILED;
    TvmStatus status = tvm_queue_finish(device, tvm_device_queue(device), recording);
    device->driver->forget(device, recording);
    return status;
}

static TvmStatus stage_pieces(TvmDevice *device, char *there, char *here, int64_t bytes,
                              bool is_upload) {
    int64_t room = FEWEST_STAGED_BYTES;
    while (room < bytes && room < MOST_STAGED_BYTES)
        room *= 2;
    TvmBlock *staging = &device->staging;
    if (tvm_block_reserve(device, staging, room, true)) return TVM_FAILED;
    for (int64_t done = 0; done < bytes; done += room) {
        int64_t size = bytes - done < room ? bytes - done : room;
        if (is_upload) memcpy(staging->host, here + done, (size_t)size);
        if (is_upload ? copy_range(device, there + done, staging->address, size)
                      : copy_range(device, staging->address, there + done, size)) {
            return TVM_FAILED;
        }
        if (!is_upload) memcpy(here + done, staging->host, (size_t)size);
    }
    return TVM_OK;
}

static TvmStatus stage(TvmDevice *device, char *there, char *here, int64_t bytes, bool is_upload) {
    tvm_lock(&device->staging_lock);
    TvmStatus status = stage_pieces(device, there, here, bytes, is_upload);
    tvm_unlock(&device->staging_lock);
    return status;
}

TvmStatus tvm_device_upload(TvmDevice *device, char *to, const char *from, int64_t bytes) {
    return stage(device, to, (char *)from, bytes, true);
}

/* All the bytes from a tensor's lowest to its highest. */
static TvmRange range_of(const DLTensor *tensor) {
    TvmSpan span = tvm_tensor_span(tensor);
    return (TvmRange){(char *)span.begin, (int64_t)(span.end - span.begin)}; /* NOLINT(*-to-ptr) */
}

static TvmStatus stage_tensor(const DLTensor *tensor, char *here, bool is_upload) {
    TvmDevice *device = tvm_device_find(tensor->device);
    TvmRange range = range_of(tensor);
    return device ? stage(device, range.address, here, range.bytes, is_upload) : TVM_FAILED;
}

/* Describes the tensor as it would be with its range in new memory of the host's, and gives that.
 */
static char *mirror(const DLTensor *tensor, DLTensor *mirrored) {
    TvmRange range = range_of(tensor);
    char *memory = tvm_memory_allocate_aligned((size_t)range.bytes);
    *mirrored = *tensor;
    mirrored->device = (DLDevice){kDLCPU, 0};
    mirrored->data = memory;
    mirrored->byte_offset = (uint64_t)((char *)tensor->data + tensor->byte_offset - range.address);
    return memory;
}

static TvmStatus convert_from_mirror(const DLTensor *destination, const DLTensor *source) {
    DLTensor mirrored;
    char *memory = mirror(source, &mirrored);
    bool fails = !memory || stage_tensor(source, memory, false) ||
                 tvm_tensor_convert(destination, &mirrored);
    tvm_free(memory);
    return fails ? TVM_FAILED : TVM_OK;
}

/* What lies between the destination's elements is read, and written back as it was. */
static TvmStatus convert_into_mirror(const DLTensor *destination, const DLTensor *source) {
    DLTensor mirrored;
    char *memory = mirror(destination, &mirrored);
    bool has_gaps = !tvm_tensor_is_compact(destination);
    bool fails = !memory || (has_gaps && stage_tensor(destination, memory, false)) ||
                 tvm_tensor_convert(&mirrored, source) || stage_tensor(destination, memory, true);
    tvm_free(memory);
    return fails ? TVM_FAILED : TVM_OK;
}

TvmStatus tvm_device_convert(const DLTensor *destination, const DLTensor *source) {
    if (tvm_tensor_element_count(source) == 0) return TVM_OK;
    TvmRange to = range_of(destination), from = range_of(source);
    bool are_alike = tvm_dtype_equal(destination->dtype, source->dtype) &&
                     tvm_tensor_is_compact(destination) && tvm_tensor_is_compact(source);
    if (tvm_is_on_host(source)) {
        return are_alike ? stage_tensor(destination, from.address, true)
                         : convert_into_mirror(destination, source);
    }
    if (are_alike && tvm_is_on_host(destination)) return stage_tensor(source, to.address, false);
    bool are_apart = to.address + to.bytes <= from.address || from.address + to.bytes <= to.address;
    if (!are_alike || !are_apart || !tvm_device_equal(destination->device, source->device)) {
        return convert_from_mirror(destination, source);
    }
    TvmDevice *device = tvm_device_find(source->device);
    return device ? copy_range(device, to.address, from.address, to.bytes) : TVM_FAILED;
}
