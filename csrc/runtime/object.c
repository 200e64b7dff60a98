/* csrc/runtime/object.c: reference counts, and the table of object types. */
#include "runtime/memory.h"

#include <stdatomic.h>
#include <string.h>

void *tvm_object_new(size_t size, int32_t type, void (*deleter)(void *self, int flags)) {
    TvmObject *object = tvm_memory_allocate(1, size);
    if (object) *object = (TvmObject){.references = 1, .type = type, .deleter = deleter};
    return object;
}

void *tvm_object_retain(const void *object) {
    TvmObject *header = (TvmObject *)object;
    if (header) __atomic_fetch_add(&header->references, 1, __ATOMIC_RELAXED);
    return header;
}

/* Objects that die inside a deleter wait here, so that deleters never nest. A dead object has no
 * use for its count, which holds the link to the next one. */
typedef struct DeadObjects {
    void *first;
    bool is_draining;
} DeadObjects;

static void delete_object(TvmObject *object) {
    enum { DESTROY_AND_FREE = 3 }; /* tvm-ffi's flags for the last strong and weak reference */
    static _Thread_local DeadObjects dead;
    memcpy(&object->references, (const void *)&dead.first, sizeof dead.first);
    dead.first = object;
    if (dead.is_draining) return;

    dead.is_draining = true;
    while (dead.first) {
        TvmObject *next = dead.first;
        memcpy((void *)&dead.first, &next->references, sizeof dead.first);
        next->deleter(next, DESTROY_AND_FREE);
    }
    dead.is_draining = false;
}

void tvm_object_release(const void *object) {
    TvmObject *header = (TvmObject *)object;
    if (header && __atomic_sub_fetch(&header->references, 1, __ATOMIC_ACQ_REL) == 0) {
        delete_object(header);
    }
}

#define BUILT_IN(type, type_name)                                                                  \
    [type] = &(const TvmTypeInfo) {                                                                \
        .name = (type_name)                                                                        \
    }
static const TvmTypeInfo *const built_in_types[] = {
    BUILT_IN(TVM_TYPE_NONE, "nil"),          BUILT_IN(TVM_TYPE_INT, "integer"),
    BUILT_IN(TVM_TYPE_BOOL, "boolean"),      BUILT_IN(TVM_TYPE_FLOAT, "float"),
    BUILT_IN(TVM_TYPE_POINTER, "pointer"),   BUILT_IN(TVM_TYPE_DTYPE, "dtype"),
    BUILT_IN(TVM_TYPE_DLTENSOR, "DLTensor"), BUILT_IN(TVM_TYPE_STRING, "string"),
    BUILT_IN(TVM_TYPE_ERROR, "Error"),       BUILT_IN(TVM_TYPE_FUNCTION, "function"),
    BUILT_IN(TVM_TYPE_TENSOR, "Tensor"),     BUILT_IN(TVM_TYPE_ARRAY, "Array"),
    BUILT_IN(TVM_TYPE_MAP, "Map"),
};
#undef BUILT_IN

/* Apart from those, so that it starts as zeros and takes no room in the library's file. */
static _Atomic(const TvmTypeInfo *) types[TVM_TYPE_LIMIT];

int32_t tvm_type_register(int32_t type, const TvmTypeInfo *info) {
    static atomic_int next_dynamic = TVM_TYPE_FIRST_DYNAMIC;
    if (type == -1) type = atomic_fetch_add(&next_dynamic, 1);
    if (type < TVM_TYPE_FIRST_OBJECT || type >= TVM_TYPE_LIMIT) {
        return tvm_fail("cannot register type '%s': number %d is out of range", info->name, type);
    }
    atomic_store(&types[type], info);
    return type;
}

const TvmTypeInfo *tvm_type_info(int32_t type) {
    static const TvmTypeInfo undescribed = {.name = "Object"};
    const TvmTypeInfo *info = type >= 0 && type < TVM_TYPE_LIMIT ? atomic_load(&types[type]) : NULL;
    if (!info && (size_t)type < sizeof built_in_types / sizeof(void *)) info = built_in_types[type];
    return info ? info : &undescribed;
}

const char *tvm_type_name(int32_t type) {
    return tvm_type_info(type)->name;
}
