/* csrc/runtime/function.c: packed functions, and the process's registry of them. */
#include "runtime/memory.h"

#include <stdatomic.h>
#include <string.h>

static void delete_function(void *self, int flags) {
    (void)flags;
    TvmFunction *function = self;
    if (function->free_handle) function->free_handle(function->handle);
    tvm_free(self);
}

TvmFunction *tvm_function_new(TvmPackedCall call, void *handle, void (*free_handle)(void *handle)) {
    TvmFunction *function = tvm_object_new(sizeof(TvmFunction), TVM_TYPE_FUNCTION, delete_function);
    if (!function) return NULL;
    function->call = call;
    function->handle = handle;
    function->free_handle = free_handle;
    return function;
}

TvmStatus tvm_function_call(const TvmFunction *function, const TvmValue *args, int32_t count,
                            TvmValue *result) {
    *result = tvm_value_none();
    if (!function) return tvm_fail("the function is NULL");
    return function->call(function->handle, args, count, result);
}

/* Entries are only ever added, at the head of a bucket, so readers and writers need no lock,
 * and a fork cannot catch one held. */
typedef struct Entry {
    struct Entry *next;
    TvmFunction *function;
    char name[];
} Entry;

enum { BUCKET_COUNT = 1024 };
static _Atomic(Entry *) buckets[BUCKET_COUNT];

static _Atomic(Entry *) *bucket_of(const char *name) {
    size_t hash = 0;
    for (const char *letter = name; *letter; letter++) {
        hash = hash * 31 + (unsigned char)*letter;
    }
    return &buckets[hash % BUCKET_COUNT];
}

static TvmFunction *find_from(const Entry *entry, const char *name) {
    while (entry && strcmp(entry->name, name) != 0) {
        entry = entry->next;
    }
    return entry ? entry->function : NULL;
}

TvmStatus tvm_function_register(const char *name, TvmFunction *function) {
    size_t name_size = strlen(name) + 1;
    Entry *entry = tvm_memory_allocate(1, sizeof(Entry) + name_size);
    if (!entry) return TVM_FAILED;
    memcpy(entry->name, name, name_size);
    entry->function = tvm_object_retain(function);

    _Atomic(Entry *) *bucket = bucket_of(name);
    entry->next = atomic_load(bucket);
    while (!find_from(entry->next, name)) {
        if (atomic_compare_exchange_weak(bucket, &entry->next, entry)) return TVM_OK;
    }
    tvm_object_release(function);
    tvm_free(entry);
    return tvm_fail("a function named '%s' is already registered", name);
}

TvmFunction *tvm_function_find(const char *name) {
    return find_from(atomic_load(bucket_of(name)), name);
}
