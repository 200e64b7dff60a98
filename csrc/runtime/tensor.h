/* csrc/runtime/tensor.h: what the runtime's own files need of tensors. */
#ifndef TVM_RUNTIME_TENSOR_H
#define TVM_RUNTIME_TENSOR_H

#include "runtime/devices.h"
#include "runtime/dtype.h"

enum { TVM_SHAPE_TEXT_SIZE = TVM_MAX_RANK * 22 + 4 };

/* How every tensor starts. No other description has had its serial number, so what was checked of
 * one number stays true. */
typedef struct TvmNumberedTensor {
    TvmTensor header;
    uint64_t serial;
} TvmNumberedTensor;

/* The address of the element whose indices are all 0. */
static inline void *tvm_tensor_get_first(const DLTensor *tensor) {
    return (char *)tensor->data + tensor->byte_offset;
}

/* Follows any change to a tensor's description. */
void tvm_tensor_renumber(TvmNumberedTensor *tensor);

/* Writes "{ 2, 3 }" into `buffer`, and returns it. The rank is at most TVM_MAX_RANK. */
const char *tvm_shape_text(int32_t rank, const int64_t *shape, char buffer[TVM_SHAPE_TEXT_SIZE]);

/* Fails unless the description is of a tensor that the runtime can address. */
TvmStatus tvm_tensor_check(const DLTensor *tensor);
/* The same, of only its rank, shape and dtype. */
TvmStatus tvm_tensor_check_shape(const DLTensor *tensor);
/* Gives a tensor another valid shape of its rank, unless it lacks the room in memory of its own. */
bool tvm_tensor_set_shape(TvmTensor *tensor, const int64_t *shape);
/* A view with no owner that can be pointed at one tensor after another, with no allocation. */
TvmTensor *tvm_tensor_pointer_new(void);
TvmStatus tvm_tensor_point(TvmTensor *pointer, const DLTensor *description);
bool tvm_tensor_is_pointer(const TvmTensor *tensor);
/* Gives the tensor's strides, or the compact ones that NULL stands for. */
void tvm_tensor_get_strides(const DLTensor *tensor, int64_t *strides);

/* The addresses from a tensor's lowest byte up to, not including, the end of its highest. */
typedef struct TvmSpan {
    uintptr_t begin, end;
} TvmSpan;

TvmSpan tvm_tensor_span(const DLTensor *tensor);

/* As tvm_tensor_copy, but the dtypes may differ. */
TvmStatus tvm_tensor_convert(const DLTensor *destination, const DLTensor *source);
/* A compact copy on the host, with its elements converted to `dtype`. */
TvmTensor *tvm_tensor_copy_new(const DLTensor *source, DLDataType dtype);

/* Sets every element to the one at that address on the host. */
TvmStatus tvm_tensor_fill(const DLTensor *tensor, const void *element);

#endif
