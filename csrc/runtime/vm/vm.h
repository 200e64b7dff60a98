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

#include "runtime/vm/bytecode.h"

typedef struct TvmVm TvmVm;

int32_t tvm_vm_type(void);
TvmVm *tvm_vm_new(TvmBytecode *bytecode);
const TvmBytecode *tvm_vm_get_bytecode(const TvmVm *vm);
/* As an instance's; all its tables draw from it. */
uint64_t *tvm_vm_get_generator(TvmVm *vm);
/* Of its arena and registers, so far. */
int64_t tvm_vm_get_bytes(const TvmVm *vm);

/* Asked before each further trip of a loop. If it fails, so does the call, with its error. */
typedef TvmStatus (*TvmVmPoll)(void);

/* `args` are the inputs and then the outputs, and the caller owns them before and after. A tensor
 * among the outputs is filled, and has its shape set if that depends on the run. Any other output,
 * and one that has too little room, is replaced. Unless `seconds` is NULL, it gets the total time
 * of each step of each table in turn, or -1 for one that did not run. `poll` may be NULL. */
TvmStatus tvm_vm_call(TvmVm *vm, TvmValue *args, double *seconds, TvmVmPoll poll);
/* Checks the inputs, and replaces each output that is a tensor with a new one, at its bound. */
TvmStatus tvm_vm_new_outputs(TvmVm *vm, TvmValue *args);

#endif
