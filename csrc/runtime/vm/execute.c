/* csrc/runtime/vm/execute.c: the instructions of opcodes.def. */
#include "runtime/vm/state.h"

#include <inttypes.h>

static TvmStatus read_element(const TvmVm *vm, int32_t register_number, int64_t index,
                              int64_t *number) {
    const TvmItem *item = tvm_vm_tensor(vm, register_number);
    const DLTensor *tensor = &item->tensor.header.dl;
    int64_t offset = index * tvm_element_size(tensor->dtype);
    if (offset >= item->bytes) return tvm_fail("the tensor has no element %" PRId64, index);
    *number = tvm_element_load(tensor->dtype, (const char *)tensor->data + offset).as_int;
    return TVM_OK;
}

static TvmStatus check_size(int64_t size) {
    if (size >= 0 && size <= TVM_MAX_EXTENT) return TVM_OK;
    return tvm_fail("a size must be from 0 to 2^48, not %" PRId64, size);
}

/* A place in a sequence. With `extra` 1 it may also be the one past the end. */
static TvmStatus read_position(const TvmVm *vm, int32_t register_number, int64_t count,
                               int64_t extra, int64_t *position) {
    int64_t given = count + extra - 1;
    if (register_number >= 0 && read_element(vm, register_number, 0, &given)) return TVM_FAILED;
    *position = given < 0 ? given + count : given;
    if (*position >= 0 && *position < count + extra) return TVM_OK;
    return tvm_fail("position %" PRId64 " is out of range for a sequence of %" PRId64, given,
                    count);
}

static TvmStatus set_scalar(TvmRegister *target, DLDataType dtype, TvmValue value) {
    if (tvm_register_resize(target, 1) || tvm_item_prepare(target->items[0], dtype, 0, NULL)) {
        return TVM_FAILED;
    }
    tvm_element_store(dtype, target->items[0]->storage, value);
    return TVM_OK;
}

/* An instruction whose first operand is a register. */
static TvmStatus update(TvmVm *vm, TvmOpcode opcode, const int32_t *operands) {
    TvmRegister *registers = vm->registers, *target = &registers[operands[0]];
    int64_t position = 0;
    switch (opcode) {
    case TVM_OP_copy: return tvm_register_copy(target, &registers[operands[1]]);
    case TVM_OP_swap: {
        TvmRegister held = *target;
        *target = registers[operands[1]];
        registers[operands[1]] = held;
        /* Whatever fills that register in the next run then finds its room again. */
        return tvm_item_match_room(held.items[0], target->items[0]);
    }
    case TVM_OP_append: return tvm_item_append(target->items[0], tvm_vm_tensor(vm, operands[1]));
    case TVM_OP_clear: return tvm_register_resize(target, 0);
    case TVM_OP_insert:
        if (read_position(vm, operands[2], target->count, 1, &position)) return TVM_FAILED;
        return tvm_register_insert(target, position,
                                   &tvm_vm_tensor(vm, operands[1])->tensor.header.dl);
    case TVM_OP_erase:
        if (read_position(vm, operands[1], target->count, 0, &position)) return TVM_FAILED;
        tvm_register_erase(target, position);
        return TVM_OK;
    case TVM_OP_at: {
        const TvmRegister *sequence = &registers[operands[1]];
        if (read_position(vm, operands[2], sequence->count, 0, &position)) return TVM_FAILED;
        if (tvm_register_resize(target, 1)) return TVM_FAILED;
        return tvm_item_copy(target->items[0], &sequence->items[position]->tensor.header.dl);
    }
    case TVM_OP_length:
        return set_scalar(target, (DLDataType){kDLInt, 64, 1},
                          tvm_value_int(registers[operands[1]].count));
    case TVM_OP_join:
        if (tvm_register_resize(target, 1)) return TVM_FAILED;
        return tvm_register_join(&registers[operands[1]], operands[2], operands[3],
                                 target->items[0]);
    case TVM_OP_none:
        target->count = 0;
        target->is_absent = true;
        return TVM_OK;
    case TVM_OP_has:
        return set_scalar(target, (DLDataType){TVM_DTYPE_BOOL, 8, 1},
                          tvm_value_bool(!registers[operands[1]].is_absent));
    case TVM_OP_expect: return target->is_absent ? tvm_fail("the optional has no value") : TVM_OK;
    default: return tvm_fail("there is no instruction %d", (int)opcode);
    }
}

/* Any instruction but `run`. `next` is the one that follows, unless it jumps. */
static TvmStatus perform(TvmVm *vm, const TvmInstruction *instruction, int32_t *next) {
    if (instruction->opcode >= TVM_OP_enter) {
        return tvm_stack_perform(&vm->stack, vm->registers, vm->bytecode, instruction, next);
    }
    const int32_t *operands = instruction->operands;
    switch (instruction->opcode) {
    case TVM_OP_extent: {
        const DLTensor *tensor = &tvm_vm_tensor(vm, operands[1])->tensor.header.dl;
        if (operands[2] >= tensor->ndim) return tvm_fail("the tensor has no axis %d", operands[2]);
        vm->sizes[operands[0]] = tensor->shape[operands[2]];
        return check_size(vm->sizes[operands[0]]);
    }
    case TVM_OP_element:
        if (read_element(vm, operands[1], operands[2], &vm->sizes[operands[0]])) return TVM_FAILED;
        return check_size(vm->sizes[operands[0]]);
    case TVM_OP_jump: *next = operands[0]; return TVM_OK;
    case TVM_OP_jump_unless: {
        int64_t truth = 0;
        if (read_element(vm, operands[1], 0, &truth)) return TVM_FAILED;
        if (!truth) *next = operands[0];
        return TVM_OK;
    }
    default: return update(vm, instruction->opcode, operands);
    }
}

TvmStatus tvm_vm_execute(TvmVm *vm, TvmPace *pace, double *seconds, TvmVmPoll poll) {
    const TvmBytecode *bytecode = vm->bytecode;
    for (int32_t next = vm->next_instruction; next < bytecode->instruction_count;) {
        const TvmInstruction *instruction = &bytecode->instructions[next++];
        if (instruction->opcode == TVM_OP_run) {
            vm->next_instruction = next - 1;
            TvmStatus status = tvm_vm_run_table(vm, instruction->operands, pace, seconds);
            if (status != TVM_OK) return status;
        } else if (perform(vm, instruction, &next)) {
            return tvm_fail("%s: %s, in '%s'", bytecode->tables[0]->program.name,
                            tvm_error_message(), instruction->name);
        }
        bool has_jumped_back = &bytecode->instructions[next] <= instruction;
        if (has_jumped_back && poll && poll()) return TVM_FAILED;
        if (has_jumped_back && pace) {
            tvm_pace_allow_forks(pace);
            tvm_pace_hold_forks(pace);
        }
        if (pace && next < bytecode->instruction_count && tvm_pace_is_over(pace)) {
            vm->next_instruction = next;
            return TVM_PAUSED;
        }
    }
    return TVM_OK;
}
