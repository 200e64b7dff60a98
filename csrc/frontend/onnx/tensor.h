/* csrc/frontend/onnx/tensor.h: ONNX's tensors as ours. */
#ifndef TVM_FRONTEND_ONNX_TENSOR_H
#define TVM_FRONTEND_ONNX_TENSOR_H

#include "frontend/onnx/schema.pb-c.h"
#include "tvm/runtime.h"

/* The pool owns the result. Raises unless the message holds exactly the elements of its shape.
 * External data is looked for beside `model_path`. The message's raw data is freed once copied. */
TvmTensor *tvm_onnx_tensor_decode(TvmOnnx__Tensor *message, const char *model_path);
/* The name of the file that holds its elements, or NULL. */
const char *tvm_onnx_tensor_location(const TvmOnnx__Tensor *message);

#endif
