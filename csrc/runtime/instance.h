/* csrc/runtime/instance.h: calling an executable.
 *
 * An instance is the mutable half of a kernel or model: its bound dimensions, arena and scratch.
 * It runs one call at a time, and refuses another meanwhile. While shapes repeat, a call allocates
 * nothing. A failed call leaves the instance ready for the next.
 *
 * Arguments are one for each param, in order: tensors (TVM_TYPE_TENSOR, which are always aligned to
 * their elements), and numbers or booleans for scalars. */
#ifndef TVM_RUNTIME_INSTANCE_H
#define TVM_RUNTIME_INSTANCE_H

#include "runtime/executable.h"

typedef struct TvmInstance TvmInstance;

/* Not a failure, and no error is set: the arguments are valid, but one has strides where the code
 * was made for compact tensors. Nothing has run. */
enum { TVM_CALL_STRIDED = 1 };

int32_t tvm_instance_type(void);
TVM_API TvmInstance *tvm_instance_new(TvmExecutable *executable);
const TvmProgram *tvm_instance_get_program(const TvmInstance *instance);
/* The arena that the latest shapes need; -1 if no shapes are known. */
int64_t tvm_instance_get_arena_bytes(const TvmInstance *instance);

/* Checks the arguments and runs the steps. Unless `seconds` is NULL, it gets each step's time,
 * or -1 for one with no tasks. May return TVM_CALL_STRIDED. */
TvmStatus tvm_instance_call(TvmInstance *instance, const TvmValue *args, int32_t count,
                            double *seconds);
/* The same, but strided arguments go through compact copies. */
TvmStatus tvm_instance_call_staged(TvmInstance *instance, const TvmValue *args, int32_t count,
                                   double *seconds);

/* A packed function that makes staged calls, and also takes DLTensors. */
TvmFunction *tvm_instance_function_new(TvmInstance *instance);

#endif
