/* csrc/codegen/program/bundle.h: the tables of a model or kernel, whose code is made together. */
#ifndef TVM_CODEGEN_PROGRAM_BUNDLE_H
#define TVM_CODEGEN_PROGRAM_BUNDLE_H

#include "codegen/program/compiled.h"

typedef struct TvmBundle {
    const TvmTargetNode *target;
    TvmVector *tables;  /* of TvmExecutable */
    TvmArray *kernels;  /* those that several tables have are here once */
    int32_t *positions; /* in `kernels`, of the kernels of each table in turn */
    TvmVector *symbols; /* likewise */
} TvmBundle;

/* `parts` are executables and bytecodes. */
TvmVector *tvm_tables_of(const TvmArray *parts);
/* They must have been planned here, for one target. */
TvmBundle tvm_bundle(const TvmArray *parts);

#endif
