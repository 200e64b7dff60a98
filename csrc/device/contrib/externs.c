/* csrc/device/contrib/externs.c: what a call of cuBLAS or cuDNN begins and ends with. */
#include "device/contrib/externs.h"

#include "device/cuda/cuda.h"
#include "runtime/memory.h"
#include "runtime/tensor.h"

#include <limits.h>

typedef struct TvmExternHandle {
    struct TvmExternHandle *next;
    TvmDevice *device;
    void *handle;
} TvmExternHandle;

TvmStatus tvm_extern_check(const TvmExternCall *call, int status) {
    return status == 0 ? TVM_OK
                       : tvm_fail("%s: the library gave the status %d", call->name, status);
}

static bool fits(const DLTensor *tensor, const DLTensor *first, int rank) {
    DLDataType dtype = tensor->dtype;
    bool is_fit = tensor->ndim == rank && (dtype.code == kDLFloat || dtype.code == kDLBfloat) &&
                  tvm_dtype_equal(dtype, first->dtype) && tvm_tensor_is_compact(tensor) &&
                  tensor->device.device_id == first->device.device_id;
    for (int axis = 0; is_fit && axis < rank; axis++)
        is_fit = tensor->shape[axis] <= INT_MAX;
    return is_fit;
}

static const DLTensor *tensor_in(TvmValue value) {
    if (value.type == TVM_TYPE_TENSOR) return &((const TvmTensor *)value.as_object)->dl;
    return value.type == TVM_TYPE_DLTENSOR ? value.as_pointer : NULL;
}

static TvmStatus read_arguments(const TvmCudaExtern *function, const TvmValue *args, int32_t count,
                                TvmExternCall *call) {
    if (count != TVM_EXTERN_TENSORS + function->number_count)
        return tvm_fail("%s takes 3 tensors and %d integers", call->name, function->number_count);
    for (int i = 0; i < TVM_EXTERN_TENSORS; i++) {
        const DLTensor *tensor = call->tensors[i] = tensor_in(args[i]);
        if (!tensor || tensor->device.device_type != kDLCUDA)
            return tvm_fail("%s needs tensors on a CUDA device; build for the target 'cuda'",
                            call->name);
        if (!fits(tensor, call->tensors[0], function->rank))
            return tvm_fail("%s needs compact tensors of %d axes, each below 2^31, with one float "
                            "dtype and one device",
                            call->name, function->rank);
        call->elements[i] = tvm_tensor_get_first(tensor);
    }
    for (int i = 0; i < function->number_count; i++) {
        TvmValue number = args[TVM_EXTERN_TENSORS + i];
        bool is_integer = number.type == TVM_TYPE_INT || number.type == TVM_TYPE_BOOL;
        if (!is_integer || number.as_int < 0 || number.as_int > INT_MAX)
            return tvm_fail("%s: argument %d must be an integer from 0 to 2^31 - 1", call->name,
                            TVM_EXTERN_TENSORS + i + 1);
        call->numbers[i] = (int)number.as_int;
    }
    call->device = call->tensors[0]->device;
    static const float narrow[] = {0, 1};
    static const double wide[] = {0, 1};
    bool is_wide = call->tensors[0]->dtype.bits == 64;
    call->zero = is_wide ? (const void *)&wide[0] : &narrow[0];
    call->one = is_wide ? (const void *)&wide[1] : &narrow[1];
    return function->check(call);
}

static TvmStatus find_handle(TvmExternLibrary *library, TvmDevice *device, TvmExternCall *call) {
    TvmExternHandle *known = library->handles;
    while (known && known->device != device)
        known = known->next;
    if (known) {
        call->handle = known->handle;
        return TVM_OK;
    }
    if (!library->handles && tvm_library_load_newest(library->versions)) return TVM_FAILED;
    known = tvm_memory_allocate(1, sizeof *known);
    if (!known || tvm_extern_check(call, (*library->create)(&call->handle))) {
        tvm_free(known);
        return TVM_FAILED;
    }
    *known = (TvmExternHandle){library->handles, tvm_object_retain(device), call->handle};
    library->handles = known;
    return TVM_OK;
}

static TvmStatus call_in_context(const TvmCudaExtern *function, TvmDevice *device,
                                 TvmExternCall *call) {
    TvmExternLibrary *library = function->library;
    call->stream = tvm_device_queue(device);
    tvm_lock(&library->lock);
    bool has_failed = find_handle(library, device, call) ||
                      tvm_extern_check(call, (*library->set_stream)(call->handle, call->stream)) ||
                      function->body(call);
    tvm_unlock(&library->lock);
    return has_failed ? TVM_FAILED : TVM_OK;
}

TvmStatus tvm_cuda_extern_call(void *data, const TvmValue *args, int32_t count, TvmValue *result) {
    const TvmCudaExtern *function = data;
    TvmExternCall call = {.name = function->name};
    *result = tvm_value_none();
    if (read_arguments(function, args, count, &call)) return TVM_FAILED;
    if (tvm_tensor_element_count(call.tensors[2]) == 0) return TVM_OK;
    TvmDevice *device = tvm_device_find(call.device);
    if (!device || tvm_cuda_enter(device)) return TVM_FAILED;
    return tvm_cuda_leave(device, call_in_context(function, device, &call));
}
