/* csrc/runtime/complaints.h: the wording of a refused call. Each function returns TVM_FAILED. */
#ifndef TVM_RUNTIME_COMPLAINTS_H
#define TVM_RUNTIME_COMPLAINTS_H

#include "runtime/executable.h"

enum { TVM_PHRASE_SIZE = 1024 };

/* Writes "argument 2 ('B')", or for a model "input 'image'", into `buffer`, and returns it. */
const char *tvm_param_text(const TvmProgram *program, int32_t param, char buffer[TVM_PHRASE_SIZE]);

/* Writes "{ batch, 3 }" likewise. */
const char *tvm_layout_text(const TvmProgram *program, const TvmLayout *layout,
                            char text[TVM_PHRASE_SIZE]);

TvmStatus tvm_fail_running(const TvmProgram *program);
/* "<program>: <param> <complaint>" */
TvmStatus tvm_fail_param(const TvmProgram *program, int32_t param, const char *format, ...)
    TVM_PRINTF(3);
/* "<program>: <complaint> (n = 3, m = 4)" */
TvmStatus tvm_fail_sizes(const TvmProgram *program, const int64_t *values, const char *format, ...)
    TVM_PRINTF(3);
/* `given` arguments came for the first `expected` params. */
TvmStatus tvm_fail_count(const TvmProgram *program, int32_t expected, int32_t given);
/* The tensor has the wrong extent on `axis`, or the wrong rank if that is -1. */
TvmStatus tvm_fail_shape(const TvmProgram *program, const int64_t *values, int32_t param,
                         const DLTensor *given, int axis);

#endif
