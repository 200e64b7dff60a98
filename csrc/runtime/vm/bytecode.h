/* csrc/runtime/vm/bytecode.h: a model that needs control, as plain read-only data.
 *
 * All its arithmetic is in tables, which are ordinary executables. The instructions only choose
 * which table runs next, read sizes from tensors, and move values between registers. A register
 * holds a tensor, a sequence of tensors, or nothing. A VM (vm.h) runs it. */
#ifndef TVM_RUNTIME_VM_BYTECODE_H
#define TVM_RUNTIME_VM_BYTECODE_H

#include "runtime/executable.h"

typedef enum TvmOpcode {
#define OPCODE(name, operands) TVM_OP_##name,
#include "runtime/vm/opcodes.def"
#undef OPCODE
    TVM_OP_COUNT
} TvmOpcode;

typedef struct TvmInstruction {
    TvmOpcode opcode;
    const int32_t *operands;
    const char *name; /* of the source model's node, for messages */
} TvmInstruction;

/* An input or an output. */
typedef struct TvmPort {
    const char *name;
    DLDataType dtype;
    int32_t rank; /* of the tensors in it; -1 for any */
    int32_t register_number;
    int32_t param; /* of the entry table; -1 for a sequence or an optional */
    bool is_sequence, is_optional;
    bool is_data;         /* it holds a TvmData, and its dtype and rank mean nothing */
    bool is_sized_by_run; /* an output whose shape does not follow from those of the inputs */
} TvmPort;

typedef struct TvmBytecode {
    TvmObject object;
    /* The first is the entry table, which has no steps. Its inputs are the tensors among the
     * model's. Its outputs are never written: their shapes are those of the model's outputs at
     * their bounds, and then the bounds of sizes. It also owns the arrays here. */
    int32_t table_count;
    TvmExecutable **tables;

    int32_t input_count, output_count;
    const TvmPort *ports;

    int32_t register_count, size_count;
    const TvmSlot *bounds; /* for each size, a slot of the entry table; -1 if it has none */

    int32_t instruction_count;
    const TvmInstruction *instructions;

    TvmObject *signature; /* how a host describes the ports; the VM does not read it */
} TvmBytecode;

/* By opcode, and then NULL. */
TVM_API extern const char *const tvm_opcode_names[];

/* From `lowest` up to, not including, `limit`. */
typedef struct TvmOperandRange {
    int32_t lowest, limit;
} TvmOperandRange;

/* Of the operands with this letter in opcodes.def. */
TVM_API TvmOperandRange tvm_operand_range(const TvmBytecode *bytecode, char letter);
/* Those of `run` depend on its first operand, which must be valid, or 0 while it is not known. */
TVM_API int32_t tvm_operand_count(const TvmBytecode *bytecode, const TvmInstruction *instruction);
TVM_API char tvm_operand_letter(const TvmBytecode *bytecode, const TvmInstruction *instruction,
                                int32_t position);

TVM_API int32_t tvm_bytecode_type(void);
/* An empty one, for the caller to fill before sharing it. It releases its tables. */
TVM_API TvmBytecode *tvm_bytecode_new(void);

#endif
