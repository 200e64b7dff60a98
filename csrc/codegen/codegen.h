/* csrc/codegen/codegen.h: what a back end takes and gives. */
#ifndef TVM_CODEGEN_CODEGEN_H
#define TVM_CODEGEN_CODEGEN_H

#include "ir/node.h"
#include "runtime/kernel.h"

/* A kernel is a PrimFunc that has been through tvm_tir_finish, with no CallPacked and no free
 * variable. Its buffer params are the entry's `buffers` and its variable params the entry's
 * `scalars`, each in order. If its body is a parallel loop, the iterations (counted from 0) are
 * its tasks; otherwise it has one task. */

/* The processor alone, without its GPU. */
const TvmTargetNode *tvm_host_target(const TvmTargetNode *target);

/* The bytes of scratch that each thread needs to run the kernel, in terms of its scalars. */
TvmExpr *tvm_kernel_scratch_bytes(const TvmNode *kernel);

/* Compiles the kernels, several at a time, to at least one object file. Each is a string. */
TvmArray *tvm_llvm_objects(const TvmArray *kernels, const TvmTargetNode *target);
/* Links those into this process, which must be able to run them, and fills one entry for each
 * kernel. The entries live as long as the result, which the pool owns. */
TvmObject *tvm_llvm_load(const TvmArray *objects, const TvmArray *kernels, TvmKernelEntry *entries);

/* The two together, through C source and the system's compiler. */
TvmObject *tvm_c_load(const TvmArray *kernels, const TvmTargetNode *target,
                      TvmKernelEntry *entries);

/* The kernels as text: `format` is "ll" (after optimisation) or "asm". The pool owns it. */
const char *tvm_llvm_source(const TvmArray *kernels, const TvmTargetNode *target,
                            const char *format);

#endif
