/* csrc/codegen/llvm/gpu.h: what the LLVM emitter does otherwise in a GPU's kernel.
 *
 *   gpu_kernel.c        a kernel's function and arguments
 *   gpu_stmt.c          accesses, failures, and work with other threads
 *   nvptx.c, amdgpu.c   a TvmGpuIsa each, and the way from the module to what a driver takes */
#ifndef TVM_CODEGEN_LLVM_GPU_H
#define TVM_CODEGEN_LLVM_GPU_H

#include "codegen/llvm/emitter.h"

enum { TVM_GPU_GLOBAL = 1, TVM_GPU_SHARED = 3 }; /* address spaces, the same in both back ends */

/* All in which LLVM's back ends for GPUs differ. */
struct TvmGpuIsa {
    LLVMCallConv convention;
    /* How the intrinsics for a block's and a thread's index start; the axis follows. */
    const char *block_index, *thread_index;
    /* LLVM would abort on llvm.arithmetic.fence of a value that all threads share. */
    bool lacks_arithmetic_fence;
    /* Marks the function, which is still empty, with its threads. */
    void (*describe)(TvmEmitter *emitter, const TvmGpuKernel *kernel);
    /* The start of the shared memory that the launch asks for, or NULL if the kernel declares its
     * own. The function may be NULL too. */
    LLVMValueRef (*launch_memory)(TvmEmitter *emitter, const TvmGpuKernel *kernel);
    void (*barrier)(TvmEmitter *emitter);
    /* What the int32 `word` is in the thread at `lane` of this one's warp. */
    LLVMValueRef (*shuffle)(TvmEmitter *emitter, LLVMValueRef word, LLVMValueRef lane);
    /* An Mma or a LoadMatrices. NULL if no target has tensor cores. */
    void (*use_tensor_cores)(TvmEmitter *emitter, const TvmStmt *statement);
};

/* An intrinsic that is not overloaded. The arguments end with NULL. */
static inline LLVMValueRef tvm_gpu_call(TvmEmitter *emitter, const char *name, LLVMValueRef *args) {
    return tvm_llvm_intrinsic(emitter, name, (LLVMTypeRef[]){NULL}, args);
}

/* ---- gpu_kernel.c ---- */

/* A module with a function for each TvmGpuKernel, not yet optimised. */
TvmCompilation *tvm_gpu_emit(const TvmGpuIsa *isa, LLVMTargetMachineRef target_machine,
                             const TvmVector *kernels, const TvmTargetNode *target);
/* With no bytes it is only declared. */
LLVMValueRef tvm_gpu_shared_array(TvmEmitter *emitter, const char *name, int64_t bytes);

/* ---- gpu_stmt.c ---- */

/* The address of element `number` of an array of `type`. */
LLVMValueRef tvm_gpu_nth(TvmEmitter *emitter, LLVMTypeRef type, LLVMValueRef first, int64_t number);
LLVMValueRef tvm_gpu_load(TvmEmitter *emitter, const TvmLoadNode *load);
/* False, with nothing emitted, unless it is one that a GPU has a form of its own for. */
bool tvm_gpu_statement(TvmEmitter *emitter, TvmStmt *statement);
/* Records a failure, and ends the block: with a return, or a branch to `next`. `label` and
 * `culprits` may each be NULL. */
void tvm_gpu_fail(TvmEmitter *emitter, int status, const char *label, const LLVMValueRef *culprits,
                  LLVMBasicBlockRef next);

#endif
