/* csrc/runtime/vm/frames.h: the stack of a program that has functions and data.
 *
 * Registers serve one stretch of tensor code at a time. What must outlive a call is an object in a
 * slot of its function's frame. The stack is on the heap, so a recursion uses none of the host's.
 * Each instruction checks its slots, and the kinds of their values. */
#ifndef TVM_RUNTIME_VM_FRAMES_H
#define TVM_RUNTIME_VM_FRAMES_H

#include "runtime/vm/bytecode.h"
#include "runtime/vm/data.h"
#include "runtime/vm/registers.h"

/* Where a call returns to. */
typedef struct TvmCaller {
    int32_t base, next, result_slot;
} TvmCaller;

/* The running frame is from `base` to `top`, and the pending values from there to `end`. All later
 * slots are NULL. A zeroed stack is empty. */
typedef struct TvmStack {
    TvmObject **slots;
    int32_t base, top, end, slot_capacity;
    TvmCaller *callers;
    int32_t depth, caller_capacity;
    TvmData *cells; /* the live references, which may hold each other */
} TvmStack;

/* One of the instructions from `enter` on. `next` is the one that follows, unless it jumps. */
TvmStatus tvm_stack_perform(TvmStack *stack, TvmRegister *registers, const TvmBytecode *bytecode,
                            const TvmInstruction *instruction, int32_t *next);
/* Releases every value, those in cycles too. */
void tvm_stack_clear(TvmStack *stack);
void tvm_stack_free(TvmStack *stack);

#endif
