/* csrc/codegen/llvm/compile.h: from kernels to an object file in memory. */
#ifndef TVM_CODEGEN_LLVM_COMPILE_H
#define TVM_CODEGEN_LLVM_COMPILE_H

#include "codegen/llvm/machine.h"

/* The name of the entry of the kernel at `index`. The pool owns it. */
const char *tvm_llvm_kernel_symbol(int64_t index);

/* Compiles the kernels at first, first + step, ... The caller owns the result. Any number of
 * threads may call this at once. The target must have passed tvm_machine_check_names. */
LLVMMemoryBufferRef tvm_llvm_compile(const TvmArray *kernels, int64_t first, int64_t step,
                                     const TvmTargetNode *target);

/* ---- callees.c ---- */

/* Raises unless this process has each C function that the kernels call. */
void tvm_llvm_check_symbols(const TvmArray *kernels);
/* Raises if the kernels name an intrinsic that the target cannot do. It comes before compiling. */
void tvm_llvm_check_intrinsics(const TvmArray *kernels, const TvmTargetNode *target);

#endif
