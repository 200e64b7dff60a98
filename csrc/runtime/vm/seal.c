/* csrc/runtime/vm/seal.c: give a VM all the memory that any run can need, or say why none is
 * enough.
 *
 * Each table is planned for its sizes at their bounds, which gives room to the registers that it
 * writes. Room then spreads along the instructions that move values, until nothing changes. */
#include "runtime/vm/state.h"

#include <string.h>

static TvmStatus seal_table(TvmVm *vm, const TvmInstruction *instruction) {
    TvmInstance *instance = vm->tables[instruction->operands[0]].instance;
    const TvmProgram *program = instance->program;
    const char *node = program->step_count > 0 ? program->steps[0].name : instruction->name;
    if (tvm_vm_reserve_table(vm, instruction->operands)) {
        return tvm_fail("'%s' would allocate: %s", node, tvm_error_message());
    }
    return tvm_steps_seal(instance);
}

static TvmStatus seal_instruction(TvmVm *vm, const TvmInstruction *instruction) {
    switch (instruction->opcode) {
    case TVM_OP_run: return seal_table(vm, instruction);
    case TVM_OP_element:
    case TVM_OP_extent:
        if (vm->bytecode->bounds[instruction->operands[0]] >= 0) return TVM_OK;
        return tvm_fail("'%s' would allocate: its size depends on data, and has no bound",
                        instruction->name);
    case TVM_OP_jump:
    case TVM_OP_jump_unless:
    case TVM_OP_copy:
    case TVM_OP_swap: return TVM_OK;
    default:
        return tvm_fail("'%s' would allocate: it builds a list, data or a call's frame",
                        instruction->name);
    }
}

/* For inputs, which may be copied into their registers. */
static TvmStatus seal_ports(TvmVm *vm) {
    const TvmBytecode *bytecode = vm->bytecode;
    const TvmInstance *entry = vm->tables[0].instance;
    for (int32_t i = 0; i < bytecode->input_count + bytecode->output_count; i++) {
        const TvmPort *port = &bytecode->ports[i];
        if (port->param < 0) return tvm_fail("'%s' is not a plain tensor", port->name);
        if (i >= bytecode->input_count) continue;
        const TvmLayout *layout = &entry->program->params[port->param].layout;
        int64_t shape[TVM_MAX_RANK];
        tvm_read_slots(entry, layout->shape, layout->rank, shape);
        TvmItem *item = tvm_vm_tensor(vm, port->register_number);
        if (tvm_item_prepare(item, layout->dtype, layout->rank, shape)) return TVM_FAILED;
    }
    return TVM_OK;
}

static TvmStatus match_room(TvmItem *item, const TvmItem *other, bool *has_grown) {
    const char *before = item->storage;
    TvmStatus status = tvm_item_match_room(item, other);
    *has_grown |= item->storage != before;
    return status;
}

static TvmStatus spread_room(TvmVm *vm, bool *has_grown) {
    for (int32_t i = 0; i < vm->bytecode->instruction_count; i++) {
        const TvmInstruction *instruction = &vm->bytecode->instructions[i];
        bool is_swap = instruction->opcode == TVM_OP_swap;
        if (!is_swap && instruction->opcode != TVM_OP_copy) continue;
        TvmItem *target = tvm_vm_tensor(vm, instruction->operands[0]);
        TvmItem *source = tvm_vm_tensor(vm, instruction->operands[1]);
        if (match_room(target, source, has_grown)) return TVM_FAILED;
        if (is_swap && match_room(source, target, has_grown)) return TVM_FAILED;
    }
    return TVM_OK;
}

TvmStatus tvm_vm_seal(TvmVm *vm) {
    if (seal_ports(vm)) return TVM_FAILED;
    tvm_vm_reserve(vm);
    for (int32_t i = 0; i < vm->bytecode->instruction_count; i++) {
        if (seal_instruction(vm, &vm->bytecode->instructions[i])) return TVM_FAILED;
    }
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        if (spread_room(vm, &has_grown)) return TVM_FAILED;
    }
    for (int32_t i = 0; i < vm->bytecode->register_count; i++) {
        const TvmItem *item = tvm_vm_tensor(vm, i);
        if (item->storage) memset(item->storage, 0, (size_t)item->capacity);
    }
    return TVM_OK;
}
