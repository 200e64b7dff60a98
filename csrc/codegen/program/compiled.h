/* csrc/codegen/program/compiled.h: what an executable that was compiled here remembers. */
#ifndef TVM_CODEGEN_PROGRAM_COMPILED_H
#define TVM_CODEGEN_PROGRAM_COMPILED_H

#include "ir/node.h"
#include "runtime/executable.h"

/* Both are borrowed from the executable, and raise for one that was loaded from a file. */
const TvmArray *tvm_compiled_kernels(const TvmExecutable *executable);
const TvmTargetNode *tvm_compiled_target(const TvmExecutable *executable);

#endif
