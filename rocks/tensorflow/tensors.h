/* rocks/tensorflow/tensors.h: TensorFlow's tensors as the runtime's, and back, with no copy. */
#ifndef TVM_TENSORFLOW_TENSORS_H
#define TVM_TENSORFLOW_TENSORS_H

#include "tensorflow/c/tf_tensor.h"
#include "tvm/runtime.h"

/* Takes over `theirs`, even if it fails. */
TvmTensor *tvm_tensorflow_import(TF_Tensor *theirs);
/* Retains `ours`, which is compact. The caller deletes the result. NULL on failure. */
TF_Tensor *tvm_tensorflow_export(TvmTensor *ours);

#endif
