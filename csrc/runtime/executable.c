/* csrc/runtime/executable.c: the owner of a program's tables, weights and code. */
#include "runtime/executable.h"

#include "runtime/memory.h"

#include <string.h>

typedef struct TvmStorage {
    struct TvmStorage *next;
    void *block;
} TvmStorage;

static int32_t executable_type;

__attribute__((constructor)) static void register_executable_type(void) {
    static const TvmTypeInfo info = {.name = "Executable"};
    executable_type = tvm_type_register(-1, &info);
}

int32_t tvm_executable_type(void) {
    return executable_type;
}

static void delete_executable(void *self, int flags) {
    (void)flags;
    TvmExecutable *executable = self;
    tvm_object_release(executable->resident);
    while (executable->storage) {
        TvmStorage *storage = executable->storage;
        executable->storage = storage->next;
        tvm_free(storage->block);
        tvm_free(storage);
    }
    tvm_object_release(executable->code);
    tvm_object_release(executable->source);
    tvm_free(self);
}

TvmExecutable *tvm_executable_new(void) {
    TvmExecutable *executable =
        tvm_object_new(sizeof(TvmExecutable), executable_type, delete_executable);
    if (executable) executable->program.version = TVM_EXECUTABLE_VERSION;
    return executable;
}

void *tvm_executable_allocate(TvmExecutable *executable, size_t size) {
    TvmStorage *storage = tvm_memory_allocate(1, sizeof(TvmStorage));
    if (!storage) return NULL;
    *storage = (TvmStorage){executable->storage, tvm_memory_allocate_aligned(size)};
    executable->storage = storage;
    return storage->block ? memset(storage->block, 0, size) : NULL;
}
