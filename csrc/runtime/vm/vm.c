/* csrc/runtime/vm/vm.c: the life of a VM, and the order of a call's stages. */
#include "runtime/memory.h"
#include "runtime/vm/state.h"

static int32_t vm_type;

__attribute__((constructor)) static void register_vm_type(void) {
    static const TvmTypeInfo info = {.name = "Vm"};
    vm_type = tvm_type_register(-1, &info);
}

int64_t tvm_vm_get_bytes(const TvmVm *vm) {
    int64_t bytes = vm->tables[0].instance->arena->capacity;
    for (int32_t i = 0; i < vm->bytecode->register_count; i++) {
        bytes += tvm_register_bytes(&vm->registers[i]);
    }
    return bytes;
}

/* ---- Making one ---- */

static void delete_vm(void *self, int flags) {
    (void)flags;
    TvmVm *vm = self;
    for (int32_t i = 0; vm->tables && i < vm->bytecode->table_count; i++) {
        tvm_object_release(vm->tables[i].instance);
    }
    for (int32_t i = 0; vm->registers && i < vm->bytecode->register_count; i++) {
        tvm_register_free(&vm->registers[i]);
    }
    tvm_stack_free(&vm->stack);
    tvm_free(vm->tables);
    tvm_free(vm->registers);
    tvm_free(vm->sizes);
    tvm_free(vm->args);
    tvm_free(vm->seconds);
    tvm_object_release(vm->bytecode);
    tvm_free(self);
}

static TvmStatus set_up_tables(TvmVm *vm) {
    const TvmBytecode *bytecode = vm->bytecode;
    vm->tables = tvm_memory_allocate(bytecode->table_count, sizeof(TvmVmTable));
    if (!vm->tables) return TVM_FAILED;
    int32_t most_params = 0;
    for (int32_t i = 0; i < bytecode->table_count; i++) {
        TvmInstance *instance =
            tvm_instance_new_beside(bytecode->tables[i], vm->tables[0].instance);
        if (!instance) return TVM_FAILED;
        instance->keeps_layout = true;
        instance->is_in_vm = true;
        vm->tables[i] = (TvmVmTable){instance, vm->step_count};
        vm->step_count += instance->program->step_count;
        if (instance->program->param_count > most_params) {
            most_params = instance->program->param_count;
        }
    }
    vm->args = tvm_memory_allocate(most_params, sizeof(TvmValue));
    vm->seconds = tvm_memory_allocate(vm->step_count, sizeof(double));
    return vm->args && vm->seconds ? TVM_OK : TVM_FAILED;
}

static TvmStatus set_up_registers(TvmVm *vm) {
    const TvmBytecode *bytecode = vm->bytecode;
    vm->sizes = tvm_memory_allocate(bytecode->size_count, 2 * sizeof(int64_t));
    vm->registers = tvm_memory_allocate(bytecode->register_count, sizeof(TvmRegister));
    if (!vm->sizes || !vm->registers) return TVM_FAILED;
    vm->reserved = vm->sizes + bytecode->size_count;
    for (int32_t i = 0; i < bytecode->register_count; i++) {
        if (tvm_register_resize(&vm->registers[i], 1)) return TVM_FAILED;
    }
    return TVM_OK;
}

TvmVm *tvm_vm_new(TvmBytecode *bytecode) {
    TvmVm *vm = tvm_object_new(sizeof(TvmVm), vm_type, delete_vm);
    if (!vm) return NULL;
    vm->bytecode = tvm_object_retain(bytecode);
    if (set_up_tables(vm) == TVM_OK && set_up_registers(vm) == TVM_OK) return vm;
    tvm_object_release(vm);
    return NULL;
}

/* ---- Calls ---- */

TvmStatus tvm_vm_begin(TvmVm *vm, const TvmValue *inputs) {
    if (tvm_vm_accept(vm, inputs)) return TVM_FAILED;
    tvm_vm_reserve(vm);
    vm->next_instruction = 0;
    vm->is_within_table = false;
    return TVM_OK;
}
