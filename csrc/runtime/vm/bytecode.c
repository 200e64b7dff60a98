/* csrc/runtime/vm/bytecode.c: the owner of a model's instructions and tables. */
#include "runtime/vm/bytecode.h"

#include <string.h>

const char *const tvm_opcode_names[] = {
#define OPCODE(name, operands) #name,
#include "runtime/vm/opcodes.def"
#undef OPCODE
    NULL};

static const char *const opcode_operands[] = {
#define OPCODE(name, operands) operands,
#include "runtime/vm/opcodes.def"
#undef OPCODE
};

TvmOperandRange tvm_operand_range(const TvmBytecode *bytecode, char letter) {
    switch (letter) {
    case 'r': return (TvmOperandRange){0, bytecode->register_count};
    case 'o': return (TvmOperandRange){-1, bytecode->register_count};
    case 's': return (TvmOperandRange){0, bytecode->size_count};
    case 'j': return (TvmOperandRange){0, bytecode->instruction_count + 1};
    case 't': return (TvmOperandRange){1, bytecode->table_count};
    default: return (TvmOperandRange){0, INT32_MAX};
    }
}

static const TvmProgram *table_of(const TvmBytecode *bytecode, const TvmInstruction *run) {
    return &bytecode->tables[run->operands[0]]->program;
}

int32_t tvm_operand_count(const TvmBytecode *bytecode, const TvmInstruction *instruction) {
    int32_t count = (int32_t)strlen(opcode_operands[instruction->opcode]);
    if (instruction->opcode != TVM_OP_run) return count;
    return count + table_of(bytecode, instruction)->param_count;
}

char tvm_operand_letter(const TvmBytecode *bytecode, const TvmInstruction *instruction,
                        int32_t position) {
    if (instruction->opcode != TVM_OP_run || position == 0)
        return opcode_operands[instruction->opcode][position];
    return table_of(bytecode, instruction)->params[position - 1].is_scalar ? 's' : 'r';
}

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
