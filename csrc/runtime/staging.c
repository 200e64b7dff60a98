/* csrc/runtime/staging.c: call code made for compact tensors with strided ones, through copies. */
#include "runtime/instance_state.h"

/* `both` is the arguments and then room for their stand-ins. */
static TvmStatus call_through_copies(TvmInstance *instance, TvmArray *both, double *seconds) {
    int32_t count = instance->program->param_count;
    const TvmValue *args = both->items;
    TvmValue *staged = both->items + count;
    for (int32_t i = 0; i < count; i++) {
        if (args[i].type != TVM_TYPE_TENSOR || tvm_tensor_is_compact(tvm_tensor_of(args[i]))) {
            staged[i] = tvm_value_retain(args[i]);
            continue;
        }
        const DLTensor *strided = tvm_tensor_of(args[i]);
        staged[i] = tvm_value_object(tvm_tensor_copy_new(strided, strided->dtype));
        if (!staged[i].as_object) return TVM_FAILED;
    }
    if (tvm_instance_call(instance, staged, count, seconds)) return TVM_FAILED;
    for (int32_t i = 0; i < count; i++) {
        if (!instance->program->params[i].is_written) continue;
        if (staged[i].as_object == args[i].as_object) continue;
        if (tvm_tensor_copy(tvm_tensor_of(args[i]), tvm_tensor_of(staged[i]))) return TVM_FAILED;
    }
    return TVM_OK;
}

TvmStatus tvm_instance_call_staged(TvmInstance *instance, const TvmValue *args, int32_t count,
                                   double *seconds) {
    TvmStatus status = tvm_instance_call(instance, args, count, seconds);
    if (status != TVM_CALL_STRIDED) return status;
    TvmArray *both = tvm_array_new(NULL, 2 * (int64_t)count);
    if (!both) return TVM_FAILED;
    for (int32_t i = 0; i < count; i++) {
        both->items[i] = tvm_value_retain(args[i]);
    }
    status = call_through_copies(instance, both, seconds);
    tvm_object_release(both);
    return status;
}
