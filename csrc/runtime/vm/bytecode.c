/* csrc/runtime/vm/bytecode.c: the owner of a model's instructions and tables. */
#include "runtime/vm/bytecode.h"

static int32_t bytecode_type;

__attribute__((constructor)) static void register_bytecode_type(void) {
    static const TvmTypeInfo info = {.name = "Bytecode"};
    bytecode_type = tvm_type_register(-1, &info);
}

int32_t tvm_bytecode_type(void) {
    return bytecode_type;
}

static void delete_bytecode(void *self, int flags) {
    (void)flags;
    TvmBytecode *bytecode = self;
    /* The first table holds this very array, so it goes last. */
    for (int32_t i = bytecode->table_count - 1; i >= 0; i--) {
        tvm_object_release(bytecode->tables[i]);
    }
    tvm_object_release(bytecode->signature);
    tvm_free(self);
}

TvmBytecode *tvm_bytecode_new(void) {
    return tvm_object_new(sizeof(TvmBytecode), bytecode_type, delete_bytecode);
}
