/* csrc/runtime/memory.h: the allocator behind everything that the runtime holds.
 *
 * Each function gives NULL, and sets the thread's error, when memory runs out. tvm_free releases
 * the result of either. */
#ifndef TVM_RUNTIME_MEMORY_H
#define TVM_RUNTIME_MEMORY_H

#include "tvm/runtime.h"

/* For bookkeeping: `count` zeroed items, aligned for any C type. */
TVM_API void *tvm_memory_allocate(size_t count, size_t size);
/* For tensors, weights and arenas: aligned to TVM_ALIGNMENT, and not initialised. */
TVM_API void *tvm_memory_allocate_aligned(size_t size);
/* The same, for a block that is about to be filled, and so is quicker to get all at once. */
void *tvm_memory_allocate_resident(size_t size);
/* For such a block that lives long: a size that ends with a whole huge page, where that pays. */
size_t tvm_memory_round_up(size_t size);
/* The bytes of all live aligned blocks, which a host's collector cannot see for itself. */
TVM_API size_t tvm_memory_in_use(void);

/* Adds memory on a device to that count, or takes it off. */
void tvm_memory_count(int64_t bytes);

#endif
