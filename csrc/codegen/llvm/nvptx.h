/* csrc/codegen/llvm/nvptx.h: what the LLVM emitter does otherwise in a GPU's kernel. */
#ifndef TVM_CODEGEN_LLVM_NVPTX_H
#define TVM_CODEGEN_LLVM_NVPTX_H

#include "codegen/llvm/emitter.h"

enum { TVM_NVPTX_GLOBAL = 1, TVM_NVPTX_SHARED = 3 }; /* LLVM's address spaces */

/* An intrinsic that is not overloaded. The arguments end with NULL. */
static inline LLVMValueRef tvm_nvptx_call(TvmEmitter *emitter, const char *name,
                                          LLVMValueRef *args) {
    return tvm_llvm_intrinsic(emitter, name, (LLVMTypeRef[]){NULL}, args);
}

LLVMValueRef tvm_nvptx_load(TvmEmitter *emitter, const TvmLoadNode *load);
/* False, with nothing emitted, unless it is one that a GPU has a form of its own for. */
bool tvm_nvptx_statement(TvmEmitter *emitter, TvmStmt *statement);
/* Records a failure, and ends the block: with a return, or a branch to `next`. `label` and
 * `culprits` may each be NULL. */
void tvm_nvptx_fail(TvmEmitter *emitter, int status, const char *label,
                    const LLVMValueRef *culprits, LLVMBasicBlockRef next);

#endif
