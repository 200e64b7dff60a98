/* csrc/codegen/program/link.c: join compiled tables and instructions into bytecode for the VM.
 *
 * Every operand is checked to be in range here, so that the VM need not. */
#include "codegen/program/builder.h"
#include "ir/error.h"
#include "ir/register.h"
#include "runtime/vm/bytecode.h"

/* From `lowest` up to, not including, `limit`. */
static int32_t number_in(TvmArgs args, int index, int32_t lowest, int32_t limit) {
    int64_t number = tvm_arg_int(args, index);
    if (number >= lowest && number < limit) return (int32_t)number;
    tvm_raise("%s: %lld is not in [%d, %d)", args.function_name, (long long)number, lowest, limit);
}

static int32_t read_operand(const TvmBytecode *bytecode, char letter, TvmArgs args, int index) {
    TvmOperandRange range = tvm_operand_range(bytecode, letter);
    return number_in(args, index, range.lowest, range.limit);
}

/* (opcode, name, operands...) */
static TvmInstruction read_instruction(TvmBuilder *memory, const TvmBytecode *bytecode,
                                       TvmArgs args) {
    int32_t *operands = TVM_KEEP(memory, int32_t, args.count);
    TvmInstruction instruction = {(TvmOpcode)tvm_arg_choice(args, 0, tvm_opcode_names), operands,
                                  tvm_builder_keep_text(memory, tvm_arg_string(args, 1))};
    for (int i = 0; i < tvm_operand_count(bytecode, &instruction); i++) {
        char letter = tvm_operand_letter(bytecode, &instruction, i);
        operands[i] = read_operand(bytecode, letter, args, 2 + i);
    }
    return instruction;
}

/* (name, dtype, rank, register, param, is_sequence, is_optional, is_sized_by_run, is_data) */
static TvmPort read_port(TvmBuilder *memory, const TvmBytecode *bytecode, TvmArgs args) {
    return (TvmPort){.name = tvm_builder_keep_text(memory, tvm_arg_string(args, 0)),
                     .dtype = tvm_arg_dtype(args, 1),
                     .rank = number_in(args, 2, -1, TVM_MAX_RANK + 1),
                     .register_number = read_operand(bytecode, 'r', args, 3),
                     .param = number_in(args, 4, -1, bytecode->tables[0]->program.param_count),
                     .is_sequence = tvm_arg_bool(args, 5),
                     .is_optional = tvm_arg_bool(args, 6),
                     .is_sized_by_run = tvm_arg_bool(args, 7),
                     .is_data = tvm_arg_bool(args, 8)};
}

static void add_tables(TvmBuilder *memory, TvmBytecode *bytecode, TvmArgs tables) {
    bytecode->tables = TVM_KEEP(memory, TvmExecutable *, tables.count);
    for (int i = 0; i < tables.count; i++) {
        bytecode->tables[i] = tvm_object_retain(tvm_arg_object(tables, i, tvm_executable_type()));
        bytecode->table_count++;
    }
}

/* Each is a vector among the entry table's params, whose length is the bound; or -1. */
static void add_bounds(TvmBuilder *memory, TvmBytecode *bytecode, TvmArgs params) {
    const TvmProgram *entry = &bytecode->tables[0]->program;
    TvmSlot *bounds = TVM_KEEP(memory, TvmSlot, params.count);
    for (int i = 0; i < params.count; i++) {
        int32_t param = number_in(params, i, -1, entry->param_count);
        bool has_bound = param >= 0 && entry->params[param].layout.rank == 1;
        bounds[i] = has_bound ? entry->params[param].layout.shape[0] : -1;
    }
    bytecode->size_count = params.count;
    bytecode->bounds = bounds;
}

static void add_ports(TvmBuilder *memory, TvmBytecode *bytecode, TvmArgs given) {
    TvmPort *ports = TVM_KEEP(memory, TvmPort, given.count);
    for (int i = 0; i < given.count; i++) {
        ports[i] = read_port(memory, bytecode, tvm_arg_items(given, i));
    }
    bytecode->ports = ports;
}

static void add_instructions(TvmBuilder *memory, TvmBytecode *bytecode, TvmArgs given) {
    TvmInstruction *instructions = TVM_KEEP(memory, TvmInstruction, given.count);
    bytecode->instruction_count = given.count;
    for (int i = 0; i < given.count; i++) {
        instructions[i] = read_instruction(memory, bytecode, tvm_arg_items(given, i));
    }
    bytecode->instructions = instructions;
}

/* (tables, register count, bounds, ports, input count, instructions, signature) */
TVM_REGISTER(link, "codegen.link") {
    TvmArgs tables = tvm_arg_items(args, 0), ports = tvm_arg_items(args, 3);
    TvmBuilder memory = {.executable = tvm_arg_object(tables, 0, tvm_executable_type())};
    TvmBytecode *bytecode = tvm_pool_adopt(tvm_bytecode_new());
    add_tables(&memory, bytecode, tables);
    bytecode->register_count = number_in(args, 1, 0, INT32_MAX);
    add_bounds(&memory, bytecode, tvm_arg_items(args, 2));
    add_ports(&memory, bytecode, ports);
    bytecode->input_count = number_in(args, 4, 0, ports.count + 1);
    bytecode->output_count = ports.count - bytecode->input_count;
    add_instructions(&memory, bytecode, tvm_arg_items(args, 5));
    bytecode->signature = tvm_object_retain(tvm_arg_object(args, 6, TVM_TYPE_ARRAY));
    return tvm_value_object(bytecode);
}
