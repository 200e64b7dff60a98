/* csrc/runtime/instance_function.c: an instance as a packed function. */
#include "runtime/complaints.h"
#include "runtime/instance.h"

/* Fills `owned` with the arguments, each DLTensor as a checked view. */
static TvmStatus wrap_borrowed(const TvmProgram *program, const TvmValue *args, TvmValue *owned) {
    for (int32_t i = 0; i < program->param_count; i++) {
        if (args[i].type != TVM_TYPE_DLTENSOR) {
            owned[i] = tvm_value_retain(args[i]);
            continue;
        }
        owned[i] = tvm_value_object(tvm_tensor_view_new(args[i].as_pointer, NULL));
        if (!owned[i].as_object) {
            return tvm_fail_param(program, i, "is not valid: %s", tvm_error_message());
        }
    }
    return TVM_OK;
}

static TvmStatus call(void *instance, const TvmValue *args, int32_t count, TvmValue *result) {
    (void)result;
    const TvmProgram *program = tvm_instance_get_program(instance);
    if (count != program->param_count) return tvm_fail_count(program, program->param_count, count);
    bool has_borrowed = false;
    for (int32_t i = 0; i < count; i++) {
        has_borrowed |= args[i].type == TVM_TYPE_DLTENSOR;
    }
    if (!has_borrowed) return tvm_instance_call_staged(instance, args, count, NULL);

    TvmArray *owned = tvm_array_new(NULL, count);
    TvmStatus status = owned ? wrap_borrowed(program, args, owned->items) : TVM_FAILED;
    if (status == TVM_OK) status = tvm_instance_call_staged(instance, owned->items, count, NULL);
    tvm_object_release(owned);
    return status;
}

static void release(void *instance) {
    tvm_object_release(instance);
}

TvmFunction *tvm_instance_function_new(TvmInstance *instance) {
    TvmFunction *function = tvm_function_new(call, instance, release);
    if (function) tvm_object_retain(instance);
    return function;
}
