/* csrc/runtime/kernel_call.h: calling a registered function from inside a kernel. */
#ifndef TVM_RUNTIME_KERNEL_CALL_H
#define TVM_RUNTIME_KERNEL_CALL_H

#include "tvm/runtime.h"

/* TvmKernelContext's `call`. It may change `args`. A failure leaves the thread's error as the
 * callee set it. */
TVM_API int32_t tvm_kernel_call(const char *name, TvmValue *args, int32_t count, TvmValue *result);

#endif
