/* csrc/runtime/vm/ports.c: from a caller's inputs to registers, and from registers to outputs. */
#include "runtime/result.h"
#include "runtime/vm/state.h"

#include <string.h>

static const char *model_name(const TvmVm *vm) {
    return vm->bytecode->tables[0]->program.name;
}

/* ---- Inputs ---- */

static TvmStatus check_item(const TvmPort *port, TvmValue item) {
    if (item.type != TVM_TYPE_TENSOR) {
        return tvm_fail("must be a tensor, got %s", tvm_type_name(item.type));
    }
    const DLTensor *tensor = tvm_tensor_of(item);
    if (!tvm_dtype_equal(tensor->dtype, port->dtype)) {
        char expected[TVM_DTYPE_NAME_SIZE], given[TVM_DTYPE_NAME_SIZE];
        return tvm_fail("must have dtype %s, got %s", tvm_dtype_name(port->dtype, expected),
                        tvm_dtype_name(tensor->dtype, given));
    }
    if (port->rank < 0 || tensor->ndim == port->rank) return TVM_OK;
    return tvm_fail("must have rank %d, got rank %d", port->rank, tensor->ndim);
}

static TvmStatus lend(TvmVm *vm, const TvmPort *port, const TvmValue *input) {
    TvmRegister *target = &vm->registers[port->register_number];
    if (port->is_data) {
        target->data = input->as_object;
        if (input->type == tvm_data_type()) return TVM_OK;
        return tvm_fail("%s: input '%s' must be data, got %s", model_name(vm), port->name,
                        tvm_type_name(input->type));
    }
    const TvmValue *items = input;
    int64_t count = 1;
    bool is_absent = port->is_optional && input->type == TVM_TYPE_NONE;
    if (is_absent) {
        count = 0;
    } else if (port->is_sequence) {
        if (input->type != TVM_TYPE_ARRAY) {
            return tvm_fail("%s: input '%s' must be a list of tensors, got %s", model_name(vm),
                            port->name, tvm_type_name(input->type));
        }
        items = ((const TvmArray *)input->as_object)->items;
        count = ((const TvmArray *)input->as_object)->count;
    }
    if (tvm_register_resize(target, count)) return TVM_FAILED;
    target->is_absent = is_absent;
    for (int64_t i = 0; i < count; i++) {
        if (check_item(port, items[i])) {
            return tvm_fail("%s: %sinput '%s' %s", model_name(vm),
                            port->is_sequence ? "each item of " : "", port->name,
                            tvm_error_message());
        }
        if (tvm_item_borrow(target->items[i], tvm_tensor_of(items[i]))) return TVM_FAILED;
    }
    return TVM_OK;
}

TvmStatus tvm_vm_accept(TvmVm *vm, const TvmValue *inputs) {
    const TvmBytecode *bytecode = vm->bytecode;
    tvm_stack_clear(&vm->stack);
    int32_t count = 0;
    for (int32_t i = 0; i < bytecode->input_count; i++) {
        if (bytecode->ports[i].param >= 0) vm->args[count++] = inputs[i];
    }
    if (tvm_arguments_accept(vm->tables[0].instance, vm->args, count)) return TVM_FAILED;
    for (int32_t i = 0; i < bytecode->input_count; i++) {
        if (lend(vm, &bytecode->ports[i], &inputs[i])) return TVM_FAILED;
    }
    return TVM_OK;
}

/* ---- Outputs ---- */

/* NULL is a failure. */
static TvmStatus replace(TvmValue *output, void *object) {
    tvm_value_release(*output);
    return tvm_result_give(object, output);
}

static TvmStatus deliver_sequence(const TvmRegister *source, TvmValue *output) {
    TvmArray *list = tvm_array_new(NULL, source->count);
    if (replace(output, list)) return TVM_FAILED;
    for (int64_t i = 0; i < source->count; i++) {
        if (replace(&list->items[i], tvm_item_to_tensor(source->items[i]))) return TVM_FAILED;
    }
    return TVM_OK;
}

static TvmStatus deliver_tensor(const TvmPort *port, const TvmItem *item, TvmValue *output) {
    if (output->type == TVM_TYPE_NONE || port->is_optional)
        return replace(output, tvm_item_to_tensor(item));
    if (check_item(port, *output)) return TVM_FAILED;
    TvmTensor *tensor = (TvmTensor *)output->as_object;
    const DLTensor *result = &item->tensor.header.dl;
    bool fits = memcmp(tensor->dl.shape, result->shape, result->ndim * sizeof(int64_t)) == 0;
    if (!fits && !port->is_sized_by_run) {
        char expected[TVM_SHAPE_TEXT_SIZE], given[TVM_SHAPE_TEXT_SIZE];
        return tvm_fail("must have shape %s, got %s",
                        tvm_shape_text(result->ndim, result->shape, expected),
                        tvm_shape_text(tensor->dl.ndim, tensor->dl.shape, given));
    }
    if (!fits && !tvm_tensor_set_shape(tensor, result->shape)) {
        char shape[TVM_SHAPE_TEXT_SIZE];
        if (tvm_tensor_is_pointer(tensor)) {
            return tvm_fail("needs a compact tensor with room for shape %s",
                            tvm_shape_text(result->ndim, result->shape, shape));
        }
        return replace(output, tvm_item_to_tensor(item));
    }
    return tvm_tensor_copy(&tensor->dl, result);
}

static TvmStatus deliver(const TvmVm *vm, const TvmPort *port, TvmValue *output) {
    const TvmRegister *source = &vm->registers[port->register_number];
    if (port->is_data) return replace(output, tvm_object_retain(source->data));
    if (source->is_absent) {
        tvm_value_release(*output);
        *output = tvm_value_none();
        return TVM_OK;
    }
    return port->is_sequence ? deliver_sequence(source, output)
                             : deliver_tensor(port, source->items[0], output);
}

TvmStatus tvm_vm_deliver(TvmVm *vm, int32_t port, TvmValue *output) {
    const TvmPort *described = &vm->bytecode->ports[port];
    if (deliver(vm, described, output) == TVM_OK) return TVM_OK;
    return tvm_fail("%s: output '%s': %s", model_name(vm), described->name, tvm_error_message());
}
