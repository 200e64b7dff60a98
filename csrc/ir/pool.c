/* csrc/ir/pool.c: the thread's pool: a stack of cleanups, and scratch memory cut from chunks.
 *
 * Each chunk is itself an entry of the stack, so a mark is just the stack's height and the bytes
 * left in the newest chunk. */
#include "ir/pool.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ir/custom.h"
#include "ir/error.h"

enum { CHUNK_BITS = 16, CHUNK_BYTES = (1 << CHUNK_BITS) - 64, GRAIN = 16 };

/* The sanitizer sees the ends of a block only if malloc made it. */
#ifdef __SANITIZE_ADDRESS__
enum { LARGEST_CUT = 0 };
#else
enum { LARGEST_CUT = CHUNK_BYTES / 8 };
#endif

typedef struct Chunk {
    struct Chunk *older;
    _Alignas(GRAIN) char bytes[CHUNK_BYTES];
} Chunk;

typedef struct Entry {
    void (*cleanup)(void *resource);
    void *resource;
} Entry;

typedef struct Pool {
    Entry *entries;
    size_t count, capacity;
    Chunk *chunk;
    size_t bytes_left;
    Chunk *spare; /* so that a loop of marks and drains does not call malloc */
} Pool;

static _Thread_local Pool pool;
static pthread_key_t exit_key;

static void free_pool(void *unused) {
    (void)unused;
    tvm_pool_drain(0);
    free(pool.entries);
    free(pool.spare);
    pool = (Pool){0};
}

__attribute__((constructor(101))) static void create_exit_key(void) {
    pthread_key_create(&exit_key, free_pool);
}

size_t tvm_pool_mark(void) {
    return pool.count << CHUNK_BITS | pool.bytes_left;
}

void tvm_pool_drain(size_t mark) {
    while (pool.count > mark >> CHUNK_BITS) {
        Entry entry = pool.entries[--pool.count];
        entry.cleanup(entry.resource);
    }
    pool.bytes_left = mark & ((1U << CHUNK_BITS) - 1);
}

void *tvm_pool_drain_keeping(size_t mark, void *object) {
    tvm_object_retain(object);
    tvm_pool_drain(mark);
    return object ? tvm_pool_adopt(object) : NULL;
}

static bool grow_entries(void) {
    size_t capacity = pool.capacity ? 2 * pool.capacity : 1024;
    Entry *entries = realloc(pool.entries, capacity * sizeof(Entry));
    if (!entries) return false;
    pthread_setspecific(exit_key, &pool);
    pool.entries = entries;
    pool.capacity = capacity;
    return true;
}

void tvm_pool_defer(void (*cleanup)(void *resource), void *resource) {
    if (pool.count == pool.capacity && !grow_entries()) {
        cleanup(resource);
        tvm_raise_out_of_memory();
    }
    pool.entries[pool.count++] = (Entry){cleanup, resource};
}

static void release_object(void *object) {
    tvm_object_release(object);
}

void *tvm_pool_adopt(void *object) {
    tvm_check(object ? TVM_OK : TVM_FAILED);
    tvm_pool_defer(release_object, object);
    return object;
}

static void retire_chunk(void *resource) {
    Chunk *chunk = resource;
    pool.chunk = chunk->older;
    pool.bytes_left = 0;
    free(pool.spare);
    pool.spare = chunk;
}

static void start_chunk(void) {
    Chunk *chunk = pool.spare ? pool.spare : malloc(sizeof(Chunk));
    if (!chunk) tvm_raise_out_of_memory();
    pool.spare = NULL;
    chunk->older = pool.chunk;
    tvm_pool_defer(retire_chunk, chunk);
    pool.chunk = chunk;
    pool.bytes_left = CHUNK_BYTES;
}

void *tvm_pool_allocate(size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes)) tvm_raise_out_of_memory();
    if (bytes == 0) bytes = 1;
    if (bytes > LARGEST_CUT) {
        void *block = calloc(1, bytes);
        if (!block) tvm_raise_out_of_memory();
        tvm_pool_defer(free, block);
        return block;
    }
    bytes = (bytes + GRAIN - 1) / GRAIN * GRAIN;
    if (bytes > pool.bytes_left) start_chunk();
    pool.bytes_left -= bytes;
    return memset(pool.chunk->bytes + pool.bytes_left, 0, bytes);
}

const char *tvm_format_list(const char *format, va_list arguments) {
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0) tvm_raise_out_of_memory();
    tvm_pool_defer(free, text);
    return text;
}

const char *tvm_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = tvm_format_list(format, arguments);
    va_end(arguments);
    return text;
}

TvmString *tvm_string_of(const char *bytes, size_t size) {
    return tvm_pool_adopt(tvm_string_new(bytes, size));
}

TvmArray *tvm_array_of(const TvmValue *items, int64_t count) {
    return tvm_pool_adopt(tvm_array_new(items, count));
}

TvmMap *tvm_map_of(TvmString *const *keys, const TvmValue *values, int64_t count) {
    return tvm_pool_adopt(tvm_map_new(keys, values, count));
}

TvmString *tvm_string(const char *text) {
    return tvm_string_of(text, strlen(text));
}

const char *tvm_dtype_text(DLDataType dtype) {
    const char *custom = tvm_custom_name(dtype);
    if (!custom) return tvm_dtype_name(dtype, TVM_ALLOCATE(char, TVM_DTYPE_NAME_SIZE));
    const char *element = tvm_format("custom[%s]%d", custom, dtype.bits);
    return dtype.lanes > 1 ? tvm_format("%sx%d", element, dtype.lanes) : element;
}
