/* csrc/runtime/module/checksum.h: noticing that bytes have changed. */
#ifndef TVM_RUNTIME_MODULE_CHECKSUM_H
#define TVM_RUNTIME_MODULE_CHECKSUM_H

#include "tvm/runtime.h"

/* Small enough to be summed while it is still in the cache from being read. */
enum { TVM_CHECKSUM_BLOCK = 32 << 10 };

/* XXH64 of each block in turn, seeded with the result so far. So a sum can be continued after any
 * whole number of blocks. */
TVM_API uint64_t tvm_checksum(uint64_t sum, const void *bytes, size_t size);

#endif
