/* csrc/runtime/dtype.h: what the runtime's own files need of element types. */
#ifndef TVM_RUNTIME_DTYPE_H
#define TVM_RUNTIME_DTYPE_H

#include "tvm/runtime.h"

/* Fails unless a tensor can have such elements: a known type, of one lane. */
TvmStatus tvm_dtype_check_element(DLDataType dtype);

static inline int64_t tvm_element_size(DLDataType dtype) {
    return dtype.bits / 8;
}

static inline bool tvm_element_is_float(DLDataType dtype) {
    return dtype.code == kDLFloat || dtype.code == kDLBfloat;
}

/* A load and then a store, except that a uint64 counts as unsigned. */
void tvm_element_convert(DLDataType to, void *destination, DLDataType from, const void *source);

#endif
