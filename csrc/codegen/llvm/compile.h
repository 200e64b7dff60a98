/* csrc/codegen/llvm/compile.h: from kernels to an object file in memory. */
#ifndef TVM_CODEGEN_LLVM_COMPILE_H
#define TVM_CODEGEN_LLVM_COMPILE_H

#include "codegen/llvm/machine.h"

/* Compiles the kernels at first, first + step, ... The caller owns the result. Any number of
 * threads may call this at once. The target must have passed tvm_machine_check_names. */
LLVMMemoryBufferRef tvm_llvm_compile(const TvmArray *kernels, int64_t first, int64_t step,
                                     const TvmTargetNode *target);

/* For a module that is put together by other means. The pool owns it. */
typedef struct TvmCompilation {
    LLVMTargetMachineRef target_machine;
    LLVMModuleRef module;
    bool has_failed;
    char *problem; /* the first error that LLVM reported, if there was room for it */
} TvmCompilation;

TvmCompilation *tvm_llvm_begin(const TvmTargetNode *target); /* with an empty module */
TvmCompilation *tvm_llvm_begin_for(LLVMTargetMachineRef target_machine);
void tvm_llvm_optimize(const TvmCompilation *compilation);
TvmString *tvm_llvm_finish(TvmCompilation *compilation, LLVMCodeGenFileType file_type);

/* ---- callees.c ---- */

/* Raises if the kernels name an intrinsic that the target cannot do. It comes before compiling. */
void tvm_llvm_check_intrinsics(const TvmArray *kernels, const TvmTargetNode *target);

#endif
