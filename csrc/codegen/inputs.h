/* csrc/codegen/inputs.h: how a TvmKernelEntry is named and gets its inputs, for any back end. */
#ifndef TVM_CODEGEN_INPUTS_H
#define TVM_CODEGEN_INPUTS_H

#include "codegen/lower/lower.h"

/* The start of `name` in ASCII letters, digits and lone underscores, with a letter first and no
 * underscore last. The pool owns it. */
const char *tvm_identifier(const char *name);
/* The name of the entry of the kernel at `index`, like "tvm_kernel_blur_0". The pool owns it. */
const char *tvm_kernel_symbol(const TvmArray *kernels, int64_t index);

/* What an entry finds in its two arrays. */
typedef struct TvmInputs {
    TvmVector *buffers, *scalars;
} TvmInputs;

TvmInputs tvm_kernel_inputs(const TvmPrimFuncNode *kernel);
/* For a parallel loop inside the kernel: the keys of `bindings` that it uses. False if one is a
 * vector, which the array of scalars cannot carry. */
bool tvm_loop_inputs(const TvmPrimFuncNode *kernel, const TvmForNode *loop,
                     const TvmTable *bindings, TvmInputs *inputs);
/* The statement, if it is a parallel loop, whose iterations are then an entry's tasks. */
const TvmForNode *tvm_as_tasks(const TvmStmt *statement);
bool tvm_may_be_in_place(const TvmPrimFuncNode *kernel, const TvmNode *buffer);

/* A scalar as the int64 that carries it, and back. Both results are lowered. */
TvmExpr *tvm_packed_scalar(TvmAbilities abilities, TvmExpr *scalar);
TvmExpr *tvm_unpacked_scalar(TvmAbilities abilities, DLDataType dtype, TvmExpr *word);

/* The offset of a flattened access. */
TvmExpr *tvm_access_offset(const TvmNode *buffer, const TvmArray *indices);
/* What `bindings` has for a variable or buffer. Raises if there is nothing. */
void *tvm_defined(const TvmPrimFuncNode *kernel, const TvmTable *bindings, const TvmNode *unique);

#endif
