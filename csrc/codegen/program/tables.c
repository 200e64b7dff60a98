/* csrc/codegen/program/tables.c: fill the executable's own memory, which outlives the pool. */
#include "codegen/program/builder.h"

#include "ir/error.h"

#include <string.h>

/* Small tables share blocks, so that a call touches few cache lines. */
enum { BLOCK_BYTES = 4096, TABLE_ALIGNMENT = 8 };

void *tvm_builder_allocate(TvmBuilder *builder, int64_t count, size_t size) {
    size_t bytes = ((size_t)count * size + TABLE_ALIGNMENT - 1) / TABLE_ALIGNMENT * TABLE_ALIGNMENT;
    if (!builder->spare || bytes > builder->spare_bytes) {
        builder->spare_bytes = bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES;
        builder->spare = tvm_executable_allocate(builder->executable, builder->spare_bytes);
        if (!builder->spare) tvm_check(TVM_FAILED);
    }
    void *table = builder->spare;
    builder->spare += bytes;
    builder->spare_bytes -= bytes;
    return table;
}

const char *tvm_builder_keep_text(TvmBuilder *builder, const char *text) {
    size_t size = strlen(text) + 1;
    return memcpy(tvm_builder_allocate(builder, 1, size), text, size);
}

void *tvm_builder_keep_all(TvmBuilder *builder, const TvmVector *items, size_t size) {
    char *array = tvm_builder_allocate(builder, items->count, size);
    for (int64_t i = 0; i < items->count; i++) {
        memcpy(array + (size_t)i * size, items->items[i], size);
    }
    return array;
}

int32_t tvm_intern(TvmVector *items, TvmTable *positions, const void *item) {
    int32_t *position = tvm_table_get(positions, item);
    if (position) return *position;
    position = TVM_ALLOCATE(int32_t, 1);
    *position = (int32_t)items->count;
    tvm_vector_push(items, item);
    tvm_table_set(positions, item, position);
    return *position;
}
