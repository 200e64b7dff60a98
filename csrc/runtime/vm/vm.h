/* csrc/runtime/vm/vm.h: calling a model that needs control.
 *
 * A VM is to bytecode what an instance is to an executable: the mutable half, which runs one call
 * at a time. Its memory only grows, so it allocates nothing for sizes that it has seen, or that
 * are within their bounds. A failed call leaves it ready for the next.
 *
 * An argument is a tensor, an array of tensors for a sequence, none for an empty optional, or
 * data (data.h). A program with functions and data allocates each value that it makes. */
#ifndef TVM_RUNTIME_VM_VM_H
#define TVM_RUNTIME_VM_VM_H

#include "runtime/pace.h"
#include "runtime/vm/bytecode.h"

typedef struct TvmVm TvmVm;

TvmVm *tvm_vm_new(TvmBytecode *bytecode);
/* Of its arena and registers, so far. */
int64_t tvm_vm_get_bytes(const TvmVm *vm);

/* Asked before each further trip of a loop. If it fails, so does the call, with its error. */
typedef TvmStatus (*TvmVmPoll)(void);

/* The stages of a call; a model (model.h) orders them, and lets only one be under way. */

/* Checks the inputs, which the caller keeps until the call ends, and goes back to the start. */
TvmStatus tvm_vm_begin(TvmVm *vm, const TvmValue *inputs);
/* Runs to the end or, unless `pace` is NULL, until it is over, and then gives TVM_PAUSED. Unless
 * `seconds` is NULL, each step's time is added there, for each table in turn; -1 counts as 0.
 * `poll` may be NULL. */
TvmStatus tvm_vm_execute(TvmVm *vm, TvmPace *pace, double *seconds, TvmVmPoll poll);
/* A tensor is filled, and has its shape set if that depends on the run. Any other output, and one
 * that has too little room, is replaced. The caller owns it before and after. */
TvmStatus tvm_vm_deliver(TvmVm *vm, int32_t port, TvmValue *output);

/* Follows the planning of the entry table for the largest inputs. Fails, naming the node, unless
 * no later call can allocate. */
TvmStatus tvm_vm_seal(TvmVm *vm);

#endif
