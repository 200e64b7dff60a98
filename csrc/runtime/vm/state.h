/* csrc/runtime/vm/state.h: the inside of a VM, and the stages of a call.
 *
 *   ports.c     take the inputs, and hand over the outputs
 *   tables.c    run one table on registers, and reserve its memory
 *   execute.c   the instructions
 *   frames.c    those for calls and data
 *   vm.c        the order of all that */
#ifndef TVM_RUNTIME_VM_STATE_H
#define TVM_RUNTIME_VM_STATE_H

#include "runtime/instance_state.h"
#include "runtime/vm/frames.h"
#include "runtime/vm/registers.h"
#include "runtime/vm/vm.h"

typedef struct TvmVmTable {
    TvmInstance *instance;
    int32_t first_step; /* among those of all the tables */
} TvmVmTable;

struct TvmVm {
    TvmObject object;
    TvmBytecode *bytecode;
    int32_t next_instruction; /* where a run that has paused goes on */
    bool is_within_table;     /* that is a `run`, which has begun */
    TvmVmTable *tables;
    TvmRegister *registers;
    TvmStack stack;
    int64_t *sizes;
    int64_t *reserved; /* for each size, the bound that memory has been planned for */
    TvmValue *args;    /* of the table that is running */
    double *seconds;   /* of its steps */
    int32_t step_count;
};

static inline TvmItem *tvm_vm_tensor(const TvmVm *vm, int32_t register_number) {
    return vm->registers[register_number].items[0];
}

/* Plans the entry table, and lends the inputs to their registers. */
TvmStatus tvm_vm_accept(TvmVm *vm, const TvmValue *inputs);

/* `operands` are those of a `run` instruction. Each step's time is added to `totals`, if any. */
TvmStatus tvm_vm_run_table(TvmVm *vm, const int32_t *operands, TvmPace *pace, double *totals);
/* Plans it for its sizes at their bounds. */
TvmStatus tvm_vm_reserve_table(TvmVm *vm, const int32_t *operands);
/* If the inputs have raised a bound, plans each table for its sizes at their bounds. */
void tvm_vm_reserve(TvmVm *vm);

#endif
