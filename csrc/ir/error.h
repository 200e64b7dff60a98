/* csrc/ir/error.h: the compiler's errors, which unwind to the nearest packed call. */
#ifndef TVM_IR_ERROR_H
#define TVM_IR_ERROR_H

#include "tvm/runtime.h"

_Noreturn void tvm_raise(const char *format, ...) TVM_PRINTF(1);
_Noreturn void tvm_raise_out_of_memory(void);
/* Unwinds with the thread's error as it stands, if `status` is a failure. */
void tvm_check(TvmStatus status);
/* Runs body(data) under a new pool mark, drains it, and turns an unwind into a status. */
TvmStatus tvm_protect(void (*body)(void *data), void *data);
/* Raises if the thread's stack is nearly used up. Recursive passes call it on each level. */
void tvm_check_depth(void);
/* Raises unless the system would grant that much more memory now. */
void tvm_check_headroom(size_t bytes);

#endif
