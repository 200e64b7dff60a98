/* csrc/device/tensors.c: the memory of device tensors, and its handles in DLPack. */
#include "device/device.h"

#include "device/addresses.h"
#include "runtime/tensor.h"

/* A host's buffer, while a tensor uses it. */
typedef struct Loan {
    TvmObject object;
    TvmDevice *device;
    char *address; /* from tvm_address_share, or NULL */
} Loan;

TvmObject *tvm_device_allocate(DLTensor *description, int64_t bytes) {
    TvmDevice *device = tvm_device_find(description->device);
    char *address = NULL;
    TvmObject *owner = device ? tvm_pool_take(device, bytes, &address) : NULL;
    if (!owner) return NULL;
    description->device = device->info.device;
    description->data = address;
    return owner;
}

/* The host may reuse its buffer as soon as the producer's deleter has run. */
static void delete_loan(void *self, int flags) {
    (void)flags;
    Loan *loan = self;
    (void)tvm_device_settle(loan->device);
    if (loan->address) tvm_address_remove(loan->address);
    tvm_object_release(loan->device);
    tvm_free(self);
}

static TvmStatus give_address(Loan *loan, DLTensor *description) {
    TvmBuffer buffer = {.device = loan->device, .handle = description->data};
    description->data = NULL;
    TvmSpan span = tvm_tensor_span(description);
    if (span.begin > span.end || span.end > (uint64_t)TVM_MAX_BUFFER_BYTES) {
        return tvm_fail("the tensor reaches outside its buffer");
    }
    buffer.bytes = (int64_t)span.end;
    description->data = loan->address = tvm_address_share(buffer);
    return loan->address ? TVM_OK : TVM_FAILED;
}

TvmObject *tvm_device_adopt(DLTensor *description) {
    TvmDevice *device = tvm_device_find(description->device);
    Loan *loan = device ? tvm_object_new(sizeof(Loan), TVM_TYPE_FIRST_OBJECT, delete_loan) : NULL;
    if (!loan) return NULL;
    loan->device = tvm_object_retain(device);
    description->device = device->info.device;
    bool is_handle = device->driver->has_handles && description->data &&
                     !tvm_address_find(description->data).device;
    if (!is_handle || give_address(loan, description) == TVM_OK) return &loan->object;
    tvm_object_release(loan);
    return NULL;
}

void tvm_device_expose(DLTensor *description) {
    TvmBuffer buffer = tvm_address_find(description->data);
    if (!buffer.device) return;
    description->data = buffer.handle;
    description->byte_offset = (uint64_t)buffer.offset;
}

TvmStatus tvm_device_check(const DLTensor *tensor) {
    const TvmDevice *device = tvm_device_find(tensor->device);
    if (!device) return TVM_FAILED;
    TvmSpan span = tvm_tensor_span(tensor);
    if (!device->driver->has_handles || span.begin == span.end) return TVM_OK;
    TvmBuffer buffer = tvm_address_find((const char *)span.begin); /* NOLINT(*-int-to-ptr) */
    if (buffer.device == device &&
        span.end - span.begin <= (uint64_t)(buffer.bytes - buffer.offset))
        return TVM_OK;
    char name[TVM_DEVICE_TEXT_SIZE];
    return tvm_fail("the tensor is not within a buffer on %s; a buffer of your own comes in "
                    "through tvm_tensor_from_dlpack",
                    tvm_device_text(device->info.device, name));
}
