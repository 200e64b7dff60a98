/* csrc/codegen/callees.h: the functions outside itself that a kernel calls, for any back end. */
#ifndef TVM_CODEGEN_CALLEES_H
#define TVM_CODEGEN_CALLEES_H

#include "ir/node.h"

/* The names of the callees of one linkage, each once. */
TvmVector *tvm_callees(const TvmNode *kernel, TvmLinkage linkage);
/* Raises unless this process has each C function that the kernels call. */
void tvm_check_extern_callees(const TvmArray *kernels);
/* The argument as a C function gets it: one may count on its caller to extend a narrow integer. */
TvmNode *tvm_extern_argument(TvmNode *argument);

#endif
