/* csrc/device/addresses.h: addresses for buffers that their API knows only by a handle.
 *
 * Each gets a range that no memory of the host's can have, so views, spans and overlap need no
 * special case, and following one by mistake is a fault. */
#ifndef TVM_DEVICE_ADDRESSES_H
#define TVM_DEVICE_ADDRESSES_H

#include "device/driver.h"

#define TVM_MAX_BUFFER_BYTES (INT64_C(1) << 36)

typedef struct TvmBuffer {
    const TvmDevice *device;
    void *handle; /* a cl_mem or a VkBuffer */
    void *memory; /* a VkDeviceMemory of our own */
    int64_t bytes;
    uint64_t serial; /* no other buffer has had it */
    int64_t offset;  /* of the address that was looked up */
} TvmBuffer;

/* The address of its start; NULL is a failure. */
char *tvm_address_add(TvmBuffer buffer);
/* The same for a buffer that may be known already. If it is a host's, it grows to `bytes`. */
char *tvm_address_share(TvmBuffer buffer);
/* Pairs with either. */
void tvm_address_remove(const char *address);
/* All zeros unless the address is within a buffer, or at its end. */
TvmBuffer tvm_address_find(const char *address);

#endif
