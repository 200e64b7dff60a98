/* csrc/codegen/program/compiled.h: what an executable that was compiled here remembers. */
#ifndef TVM_CODEGEN_PROGRAM_COMPILED_H
#define TVM_CODEGEN_PROGRAM_COMPILED_H

#include "ir/node.h"
#include "runtime/executable.h"

/* Each is borrowed from the executable, and raises for one that was loaded from a file. */
const TvmArray *tvm_compiled_kernels(const TvmExecutable *executable);
const TvmArray *tvm_compiled_launches(const TvmExecutable *executable); /* a GPU's kernels */
const TvmTargetNode *tvm_compiled_target(const TvmExecutable *executable);

#endif
