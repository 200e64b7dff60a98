/* csrc/runtime/module/parts.c: a variant's executables and bytecode in a module.
 *
 * Instructions are stored by name, so opcodes.def may grow and change its order. */
#include "runtime/module/codec.h"

#include <string.h>

static void code_opcode(TvmCodec *codec, const TvmInstruction *instruction) {
    const char *name = tvm_codec_is_reading(codec) ? NULL : tvm_opcode_names[instruction->opcode];
    tvm_code_text(codec, &name);
    if (!tvm_codec_is_reading(codec) || codec->status != TVM_OK) return;
    for (int opcode = 0; opcode < TVM_OP_COUNT; opcode++) {
        ((TvmInstruction *)instruction)->opcode = (TvmOpcode)opcode;
        if (strcmp(tvm_opcode_names[opcode], name) == 0) return;
    }
    tvm_codec_fail_newer(codec, "one of its instructions");
}

static void code_operand(TvmCodec *codec, const int32_t *operand, char letter,
                         const TvmBytecode *bytecode) {
    TvmOperandRange range = tvm_operand_range(bytecode, letter);
    tvm_code_int(codec, operand, range.lowest, range.limit);
}

static void code_instruction(TvmCodec *codec, const TvmInstruction *instruction,
                             const TvmBytecode *bytecode) {
    code_opcode(codec, instruction);
    tvm_code_text(codec, &instruction->name);
    int32_t count = tvm_codec_is_reading(codec) ? 0 : tvm_operand_count(bytecode, instruction);
    tvm_code_count(codec, &count);
    tvm_codec_expect(codec, count > 0 || instruction->opcode != TVM_OP_run);
    const int32_t *operands = tvm_code_array(codec, &instruction->operands, count, sizeof(int32_t));
    for (int32_t i = 0; operands && i < count && codec->status == TVM_OK; i++) {
        if (!tvm_codec_expect(codec, i < tvm_operand_count(bytecode, instruction))) return;
        code_operand(codec, &operands[i], tvm_operand_letter(bytecode, instruction, i), bytecode);
    }
    tvm_codec_expect(codec, operands && count == tvm_operand_count(bytecode, instruction));
}

static void code_port(TvmCodec *codec, const TvmPort *port, const TvmBytecode *bytecode) {
    tvm_code_text(codec, &port->name);
    tvm_code_dtype(codec, &port->dtype);
    tvm_code_int(codec, &port->rank, -1, TVM_MAX_RANK + 1);
    code_operand(codec, &port->register_number, 'r', bytecode);
    tvm_code_int(codec, &port->param, -1, bytecode->tables[0]->program.param_count);
    tvm_code_bool(codec, &port->is_sequence);
    tvm_code_bool(codec, &port->is_optional);
    tvm_code_bool(codec, &port->is_sized_by_run);
    tvm_code_bool(codec, &port->is_data);
}

/* They count among a table's params, or among a VM's ports. */
static void check_feedbacks(TvmCodec *codec, const TvmProgram *program, int32_t inputs,
                            int32_t outputs) {
    for (int32_t i = 0; codec->status == TVM_OK && i < program->usage.feedback_count; i++) {
        const TvmFeedback *feedback = &program->usage.feedbacks[i];
        tvm_codec_expect(codec, feedback->input < inputs && feedback->output >= inputs &&
                                    feedback->output < inputs + outputs);
    }
}

/* The first table keeps `code` alive, and so all the arrays here. */
static void code_tables(TvmCodec *codec, TvmBytecode *bytecode, TvmObject *code) {
    int32_t count = bytecode->table_count;
    tvm_code_int(codec, &count, 1, INT32_MAX);
    if (!tvm_code_array(codec, &bytecode->tables, count, sizeof(void *))) return;
    if (tvm_codec_is_reading(codec)) bytecode->table_count = count;
    for (int32_t i = 0; i < count; i++)
        tvm_code_executable(codec, &bytecode->tables[i], code);
}

static void code_bytecode(TvmCodec *codec, TvmBytecode *bytecode, TvmObject *code) {
    code_tables(codec, bytecode, code);
    if (codec->status != TVM_OK) return;
    tvm_code_count(codec, &bytecode->register_count);
    tvm_code_count(codec, &bytecode->size_count);
    tvm_code_ints(codec, &bytecode->bounds, bytecode->size_count, -1,
                  bytecode->tables[0]->program.value_count);
    tvm_code_count(codec, &bytecode->input_count);
    tvm_code_count(codec, &bytecode->output_count);
    TVM_CODE_RECORDS(codec, bytecode->ports, bytecode->input_count + bytecode->output_count,
                     code_port, bytecode)
    check_feedbacks(codec, &bytecode->tables[0]->program, bytecode->input_count,
                    bytecode->output_count);
    tvm_code_count(codec, &bytecode->instruction_count);
    TVM_CODE_RECORDS(codec, bytecode->instructions, bytecode->instruction_count, code_instruction,
                     bytecode)

    TvmValue signature = tvm_value_object(bytecode->signature);
    tvm_code_value(codec, &signature);
    if (!tvm_codec_is_reading(codec)) return;
    const TvmArray *ports = signature.type == TVM_TYPE_ARRAY ? signature.as_pointer : NULL;
    if (tvm_codec_expect(codec,
                         ports && ports->count == bytecode->input_count + bytecode->output_count))
        bytecode->signature = signature.as_object;
    else
        tvm_value_release(signature);
}

static void code_part(TvmCodec *codec, TvmValue *part, TvmObject *code) {
    bool is_bytecode = part->type == tvm_bytecode_type();
    void *object = part->as_object;
    size_t begun = tvm_code_begin_record(codec);
    tvm_code_bool(codec, &is_bytecode);
    if (is_bytecode) {
        if (!object) object = tvm_bytecode_new();
        if (object) code_bytecode(codec, object, code);
    } else {
        tvm_code_executable(codec, (TvmExecutable **)&object, code);
        const TvmProgram *program = object ? &((TvmExecutable *)object)->program : NULL;
        if (program)
            check_feedbacks(codec, program, program->param_count - program->output_count,
                            program->output_count);
    }
    if (!object) codec->status = TVM_FAILED;
    if (tvm_codec_is_reading(codec)) *part = tvm_value_object(object);
    tvm_code_end_record(codec, begun);
}

void tvm_code_parts(TvmCodec *codec, TvmArray **field, TvmObject *code) {
    enum { MOST_PARTS = 16 };
    int32_t count = *field ? (int32_t)(*field)->count : 0;
    tvm_code_int(codec, &count, 1, MOST_PARTS + 1);
    if (tvm_codec_is_reading(codec)) *field = tvm_array_new(NULL, count);
    if (!*field) codec->status = TVM_FAILED;
    for (int32_t i = 0; i < count && codec->status == TVM_OK; i++)
        code_part(codec, &(*field)->items[i], code);
}
