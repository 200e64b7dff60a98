/* csrc/runtime/vm/tables.c: run a table on registers, and reserve its memory ahead of that. */
#include "runtime/vm/state.h"

/* The table is planned. Registers never overlap, so their addresses need no check. */
static TvmStatus prepare_outputs(TvmVm *vm, TvmInstance *instance, const int32_t *operands) {
    const TvmProgram *program = instance->program;
    for (int32_t i = program->param_count - program->output_count; i < program->param_count; i++) {
        const TvmLayout *layout = &program->params[i].layout;
        int64_t shape[TVM_MAX_RANK];
        tvm_read_slots(instance, layout->shape, layout->rank, shape);
        TvmRegister *output = &vm->registers[operands[i]];
        if (tvm_register_resize(output, 1) ||
            tvm_item_prepare(output->items[0], layout->dtype, layout->rank, shape)) {
            return tvm_fail("%s: cannot make '%s': %s", program->name, program->params[i].name,
                            tvm_error_message());
        }
        instance->addresses[i] = output->items[0]->storage;
    }
    return TVM_OK;
}

static void add_seconds(const double *seconds, int32_t count, double *totals) {
    for (int32_t i = 0; i < count; i++) {
        if (seconds[i] >= 0) totals[i] = seconds[i] + (totals[i] < 0 ? 0 : totals[i]);
    }
}

static TvmStatus begin_table(TvmVm *vm, const TvmVmTable *table, const int32_t *operands) {
    const TvmProgram *program = table->instance->program;
    int32_t input_count = program->param_count - program->output_count;
    for (int32_t i = 0; i < input_count; i++) {
        vm->args[i] = program->params[i].is_scalar
                          ? tvm_value_int(vm->sizes[operands[i]])
                          : tvm_value_object(&tvm_vm_tensor(vm, operands[i])->tensor);
    }
    if (tvm_arguments_accept(table->instance, vm->args, input_count) ||
        tvm_plan_place(table->instance) || prepare_outputs(vm, table->instance, operands)) {
        return TVM_FAILED;
    }
    tvm_steps_rewind(table->instance);
    return TVM_OK;
}

TvmStatus tvm_vm_run_table(TvmVm *vm, const int32_t *operands, TvmPace *pace, double *totals) {
    const TvmVmTable *table = &vm->tables[*operands++];
    const TvmProgram *program = table->instance->program;
    if (!vm->is_within_table && begin_table(vm, table, operands)) return TVM_FAILED;
    if (pace) {
        TvmStatus status = tvm_steps_resume(table->instance, pace);
        vm->is_within_table = status == TVM_PAUSED;
        return status;
    }
    if (tvm_steps_run(table->instance, totals ? vm->seconds : NULL)) return TVM_FAILED;
    if (totals) add_seconds(vm->seconds, program->step_count, totals + table->first_step);
    return TVM_OK;
}

TvmStatus tvm_vm_reserve_table(TvmVm *vm, const int32_t *operands) {
    TvmInstance *instance = vm->tables[*operands++].instance;
    const TvmProgram *program = instance->program;
    instance->is_planned = false;
    instance->accepted_count = -1;
    for (int32_t i = 0; i < program->param_count && program->params[i].is_scalar; i++) {
        if (vm->bytecode->bounds[operands[i]] < 0) return tvm_fail("a size has no bound");
        instance->values[program->params[i].slot] = vm->reserved[operands[i]];
    }
    return tvm_plan_update(instance) ? TVM_FAILED : prepare_outputs(vm, instance, operands);
}

void tvm_vm_reserve(TvmVm *vm) {
    const TvmBytecode *bytecode = vm->bytecode;
    const int64_t *values = vm->tables[0].instance->values;
    bool has_grown = false;
    for (int32_t i = 0; i < bytecode->size_count; i++) {
        has_grown |= bytecode->bounds[i] >= 0 && values[bytecode->bounds[i]] > vm->reserved[i];
    }
    if (!has_grown) return;
    for (int32_t i = 0; i < bytecode->size_count; i++) {
        if (bytecode->bounds[i] >= 0) vm->reserved[i] = values[bytecode->bounds[i]];
    }
    for (int32_t i = 0; i < bytecode->instruction_count; i++) {
        const TvmInstruction *instruction = &bytecode->instructions[i];
        /* Bounds need not all be reachable at once, so a failure means nothing: the table is then
         * planned for the sizes that it meets, like one with a size that has no bound. */
        if (instruction->opcode == TVM_OP_run) tvm_vm_reserve_table(vm, instruction->operands);
    }
}
