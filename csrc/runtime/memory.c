/* csrc/runtime/memory.c: the only file of the runtime that calls the system's allocator. */
#include "runtime/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE_SIZE = 2 << 20 };

/* Lies just before each block, so that the system's allocator need not know of alignment. */
typedef struct Header {
    _Alignas(max_align_t) void *allocation;
    size_t counted_size;
} Header;

static atomic_size_t bytes_in_use;

static Header *header_of(void *block) {
    return (Header *)block - 1;
}

static void *allocate(size_t size, size_t alignment) {
    size_t overhead = sizeof(Header) + alignment - _Alignof(max_align_t);
    if (size == 0) size = 1; /* a pointer past the end would look like a leak */
    char *allocation = size <= PTRDIFF_MAX - overhead ? malloc(size + overhead) : NULL;
    if (!allocation) {
        tvm_fail("out of memory: cannot allocate %zu bytes", size);
        return NULL;
    }
    char *block = allocation + sizeof(Header);
    block += -(uintptr_t)block & (alignment - 1);
    *header_of(block) = (Header){.allocation = allocation};
    return block;
}

void *tvm_memory_allocate(size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total)) total = SIZE_MAX;
    void *block = allocate(total, _Alignof(max_align_t));
    return block ? memset(block, 0, total) : NULL;
}

void *tvm_memory_allocate_aligned(size_t size) {
    bool is_large = size >= HUGE_PAGE_SIZE;
    void *block = allocate(size, is_large ? HUGE_PAGE_SIZE : TVM_ALIGNMENT);
    if (!block) return NULL;
#ifdef MADV_HUGEPAGE
    /* Only advice: a kernel that declines it serves small pages. */
    if (is_large) madvise(block, size - size % HUGE_PAGE_SIZE, MADV_HUGEPAGE);
#endif
    header_of(block)->counted_size = size;
    atomic_fetch_add_explicit(&bytes_in_use, size, memory_order_relaxed);
    return block;
}

void tvm_free(void *memory) {
    if (!memory) return;
    const Header *header = header_of(memory);
    if (header->counted_size) {
        atomic_fetch_sub_explicit(&bytes_in_use, header->counted_size, memory_order_relaxed);
    }
    free(header->allocation);
}

size_t tvm_memory_in_use(void) {
    return atomic_load_explicit(&bytes_in_use, memory_order_relaxed);
}
