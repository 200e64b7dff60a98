/* tvm/binding.h: what a safe layer for another language needs, beyond tvm/runtime.h.
 *
 * These are in libtvm_runtime.a, and not in the Lua modules. A kernel here is one that
 * tvm_kernel_load, its kin or tvm_kernel_clone gave, and no other function. */
#ifndef TVM_BINDING_H
#define TVM_BINDING_H

#include "runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As tvm_model_run, but it makes the outputs, so even one whose size has no bound needs no room.
 * They are compact, and the caller releases them. A failure leaves `outputs` unchanged. */
TVM_API TvmStatus tvm_model_run_new(TvmModel *model, const DLTensor *inputs, TvmTensor **outputs);

typedef struct TvmParamInfo {
    TvmTensorInfo tensor; /* a scalar has the name and the dtype */
    bool is_scalar;
    bool is_written; /* a call never writes to any other */
} TvmParamInfo;

/* A model's inputs and then its outputs, as if they were a kernel's params. */
TVM_API TvmStatus tvm_model_get_param(const TvmModel *model, int32_t index, TvmParamInfo *info);
TVM_API int32_t tvm_kernel_get_param_count(const TvmFunction *kernel);
TVM_API TvmStatus tvm_kernel_get_param(const TvmFunction *kernel, int32_t index,
                                       TvmParamInfo *info);
/* A kernel runs one call at a time. A clone shares its code. */
TVM_API TvmFunction *tvm_kernel_clone(const TvmFunction *kernel);
/* Checks the first `count` arguments, which are numbers and TvmTensors, and puts a new tensor of
 * zeros in `args` for each later param. Fails unless those are all written, and their shapes follow
 * from the first. The caller presets them to none, and releases them even after a failure. */
TVM_API TvmStatus tvm_kernel_allocate_outputs(const TvmFunction *kernel, TvmValue *args,
                                              int32_t count);

#ifdef __cplusplus
}
#endif
#endif
