/* csrc/runtime/instance_state.h: the inside of an instance, and the stages of a call.
 *
 *   arguments.c   check the arguments, and bind the open dimensions
 *   plan.c        when one changed: derive the other values, and lay out the arena
 *   steps.c       walk the table */
#ifndef TVM_RUNTIME_INSTANCE_STATE_H
#define TVM_RUNTIME_INSTANCE_STATE_H

#include "runtime/arena.h"
#include "runtime/complaints.h"
#include "runtime/instance.h"
#include "runtime/pace.h"
#include "runtime/tensor.h"
#include "runtime/trials.h"

#include <stdatomic.h>

/* The tables of one model never run at once, and keep nothing in it, so they all use the same. */
typedef struct TvmArena {
    char *memory;
    int64_t capacity;
    bool is_sealed; /* it is a realtime model's, and may not grow */
} TvmArena;

struct TvmInstance {
    TvmObject object;
    TvmExecutable *executable;
    const TvmProgram *program;
    atomic_bool is_running;
    char *tables; /* one block for all the arrays here that never grow */
    int64_t *values;
    void **addresses;      /* of every buffer */
    DLDevice *homes;       /* where each param's address is; all zeros is the CPU too */
    DLDevice operand_home; /* of the packed step that is running, likewise */
    bool is_in_vm;         /* which brings a caller's tensors from any device to its registers */
    TvmObject *device_run; /* what csrc/device/ keeps between calls */

    uint64_t own_generator;
    uint64_t *generator; /* of random keys; the tables of one model all use the same */

    /* What the latest arguments were like, so that the next need only be compared. */
    int32_t accepted_count; /* how many of the first params `accepted` describes */
    int64_t *accepted;      /* an extent and a stride for each of their axes */
    uint64_t *serials; /* of the tensors themselves, which need no comparing if they come again */
    bool is_strided;   /* one of them is not laid out as the code needs */
    bool is_disjoint;  /* at their `addresses`, they have no harmful overlap */
    TvmSpan *spans;    /* of each param; nothing for a scalar or an empty tensor */

    bool is_planned;   /* all that follows fits the bound values */
    bool keeps_layout; /* regions never shrink, so smaller shapes need no new layout */
    bool is_laid_out;  /* the regions' offsets fit their sizes */
    TvmArenaRegion *regions;
    void *planner_workspace;
    TvmArena own_arena, *arena;
    const char *placed_in; /* the memory that the addresses of its tensors are in */
    int64_t arena_bytes;
    int64_t scratch_bytes; /* for one thread */
    int useful_threads;    /* the most that any step has work for */
    bool is_brief;         /* too little work to be worth waking a sleeping thread */
    TvmTrials trials;      /* of whether sharing pays */

    int32_t next_step; /* where a run that has paused goes on */
    int64_t next_task, tasks_per_look;

    char *thread_memory; /* for each thread, a context and then its scratch */
    int64_t thread_stride;
    int thread_capacity;
    void **step_buffers; /* the arguments of the step that is running */
    int64_t *step_scalars;
    TvmValue *step_operands;
    struct TvmOperandTensor *step_tensors;
    TvmFunction **callees; /* of packed steps that have run */
};

typedef struct TvmOperandTensor {
    DLTensor dl;
    int64_t shape[TVM_MAX_RANK], strides[TVM_MAX_RANK];
} TvmOperandTensor;

static inline const DLTensor *tvm_tensor_of(TvmValue value) {
    return &((const TvmTensor *)value.as_object)->dl;
}

static inline void tvm_read_slots(const TvmInstance *instance, const TvmSlot *slots, int32_t count,
                                  int64_t *values) {
    for (int32_t i = 0; i < count; i++) {
        values[i] = instance->values[slots[i]];
    }
}

static inline int tvm_threads_for_work(int64_t work, int available) {
    int64_t useful = work / TVM_WORK_PER_THREAD;
    if (useful < 1) return 1;
    return useful < available ? (int)useful : available;
}

static inline TvmStatus tvm_call_enter(atomic_bool *is_running, const TvmProgram *program) {
    if (!atomic_exchange_explicit(is_running, true, memory_order_acquire)) return TVM_OK;
    return tvm_fail_running(program);
}

static inline TvmStatus tvm_call_leave(atomic_bool *is_running, TvmStatus status) {
    atomic_store_explicit(is_running, false, memory_order_release);
    return status;
}

/* One that uses the arena and the generator of `first`, unless that is NULL. */
TvmInstance *tvm_instance_new_beside(TvmExecutable *executable, TvmInstance *first);
/* Accepts arguments for the first `count` params, and plans for them. */
TVM_API TvmStatus tvm_arguments_accept(TvmInstance *instance, const TvmValue *args, int32_t count);
/* Whether the code takes an accepted tensor as it is laid out. */
bool tvm_arguments_have_strides(const TvmInstance *instance, int32_t index, const DLTensor *tensor);
/* Follows the acceptance of all the arguments. */
TvmStatus tvm_arguments_check_overlap(TvmInstance *instance, const TvmValue *args);
/* NULL unless the two params may share memory. */
const TvmAlias *tvm_arguments_find_alias(const TvmProgram *program, int32_t input, int32_t output);
/* Does nothing if the instance is planned. */
TvmStatus tvm_plan_update(TvmInstance *instance);
/* Makes the arena large enough, and follows it if it has moved, as a shared one may have. */
TvmStatus tvm_plan_place(TvmInstance *instance);
TvmStatus tvm_steps_run(TvmInstance *instance, double *seconds);
/* The same from where it last paused. It does some work, however late it is. */
TvmStatus tvm_steps_resume(TvmInstance *instance, TvmPace *pace);
/* For a run on a device: one step on the CPU, whether a step is left out, and a failed check. */
TvmStatus tvm_steps_run_one(TvmInstance *instance, const TvmStep *step);
bool tvm_steps_is_skipped(const TvmInstance *instance, const TvmStep *step);
TvmStatus tvm_steps_fail(const TvmProgram *program, const TvmStep *step, int32_t status,
                         const TvmKernelContext *details);
/* Allocates what the planned steps need on one thread. Fails if one could allocate or lock. */
TvmStatus tvm_steps_seal(TvmInstance *instance);

static inline void tvm_steps_rewind(TvmInstance *instance) {
    instance->next_step = 0;
    instance->next_task = 0;
}

#endif
