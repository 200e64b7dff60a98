/* csrc/runtime/result.h: a new object as the result of a function that returns a status. */
#ifndef TVM_RUNTIME_RESULT_H
#define TVM_RUNTIME_RESULT_H

#include "tvm/runtime.h"

/* The result takes over the reference. NULL is a failure, whose error its maker has set. */
static inline TvmStatus tvm_result_give(void *object, TvmValue *result) {
    *result = tvm_value_object(object);
    return object ? TVM_OK : TVM_FAILED;
}

#endif
