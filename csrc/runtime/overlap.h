/* csrc/runtime/overlap.h: whether strided tensors share memory.
 *
 * The answers are exact for compact tensors and for slices of one tensor along one axis. Beyond
 * that they err toward sharing. The tensors must not be empty, and must have strides. */
#ifndef TVM_RUNTIME_OVERLAP_H
#define TVM_RUNTIME_OVERLAP_H

#include "tvm/runtime.h"

/* Whether two tensors whose spans meet share no byte even so, like columns of one matrix. */
bool tvm_tensors_interleave(const DLTensor *a, const DLTensor *b);
/* Whether each element of `part` is at the address of the same element of `whole`. */
bool tvm_tensor_begins(const DLTensor *part, const DLTensor *whole);
/* Whether each element of one is at the address of the same element of the other. */
bool tvm_tensors_coincide(const DLTensor *a, const DLTensor *b);
/* Whether two elements of the tensor may have one address. */
bool tvm_tensor_may_overlap_itself(const DLTensor *tensor);

#endif
