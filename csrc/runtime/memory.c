/* csrc/runtime/memory.c: the only file of the runtime that calls the system's allocator. */
#include "runtime/memory.h"

#include "runtime/platform.h"

#include <stdlib.h>
#include <string.h>

enum { HUGE_PAGE_SIZE = 2 << 20, FEWEST_PREFAULTED = 16 << 10 };

/* Lies just before each block. */
typedef struct Header {
    _Alignas(max_align_t) const TvmAllocator *allocator;
    size_t counted_size; /* 0 unless the block is an aligned one */
} Header;

/* Lies just before an aligned block, so that allocators need not know of alignment. */
typedef struct AlignedHeader {
    void *allocation;
    Header header;
} AlignedHeader;

static void *system_allocate(void *user, size_t size) {
    (void)user;
    return malloc(size);
}

static void system_free(void *user, void *memory) {
    (void)user;
    free(memory);
}

static const TvmAllocator system_allocator = {system_allocate, system_free, NULL};
static _Atomic(const TvmAllocator *) current_allocator = &system_allocator;
static atomic_size_t bytes_in_use;

void tvm_set_allocator(const TvmAllocator *allocator) {
    atomic_store(&current_allocator, allocator ? allocator : &system_allocator);
}

static void *allocate(const TvmAllocator *allocator, size_t size, size_t overhead) {
    void *allocation = size <= PTRDIFF_MAX - overhead
                           ? allocator->allocate(allocator->user, size + overhead)
                           : NULL;
    if (!allocation) tvm_fail("out of memory: cannot allocate %zu bytes", size);
    return allocation;
}

void *tvm_memory_allocate(size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total)) total = SIZE_MAX;
    if (total == 0) total = 1; /* a pointer past the end would look like a leak */
    const TvmAllocator *allocator = atomic_load(&current_allocator);
    Header *header = allocate(allocator, total, sizeof(Header));
    if (!header) return NULL;
    *header = (Header){allocator, 0};
    return memset(header + 1, 0, total);
}

void *tvm_memory_allocate_aligned(size_t size) {
    if (size == 0) size = 1;
    bool is_large = size >= HUGE_PAGE_SIZE;
    size_t alignment = is_large ? HUGE_PAGE_SIZE : TVM_ALIGNMENT;
    const TvmAllocator *allocator = atomic_load(&current_allocator);
    char *allocation = allocate(allocator, size, sizeof(AlignedHeader) + alignment - 1);
    if (!allocation) return NULL;
    char *block = allocation + sizeof(AlignedHeader);
    block += -(uintptr_t)block & (alignment - 1);
    ((AlignedHeader *)block)[-1] = (AlignedHeader){allocation, {allocator, size}};
    if (is_large) tvm_platform_prefer_huge_pages(block, size - size % HUGE_PAGE_SIZE);
    atomic_fetch_add_explicit(&bytes_in_use, size, memory_order_relaxed);
    return block;
}

/* Getting a huge page takes about as long as getting an eighth as many bytes in small ones. */
size_t tvm_memory_round_up(size_t size) {
    size_t rest = size % HUGE_PAGE_SIZE;
    return rest >= HUGE_PAGE_SIZE / 4 && size <= PTRDIFF_MAX ? size + HUGE_PAGE_SIZE - rest : size;
}

void *tvm_memory_allocate_resident(size_t size) {
    size = tvm_memory_round_up(size);
    void *block = tvm_memory_allocate_aligned(size);
    if (block && size >= FEWEST_PREFAULTED) tvm_platform_prefault(block, size);
    return block;
}

void tvm_free(void *memory) {
    if (!memory) return;
    Header *header = (Header *)memory - 1;
    void *allocation = header;
    if (header->counted_size) {
        atomic_fetch_sub_explicit(&bytes_in_use, header->counted_size, memory_order_relaxed);
        allocation = ((AlignedHeader *)memory)[-1].allocation;
    }
    header->allocator->free(header->allocator->user, allocation);
}

void tvm_memory_count(int64_t bytes) {
    atomic_fetch_add_explicit(&bytes_in_use, (size_t)bytes, memory_order_relaxed);
}

size_t tvm_memory_in_use(void) {
    return atomic_load_explicit(&bytes_in_use, memory_order_relaxed);
}
