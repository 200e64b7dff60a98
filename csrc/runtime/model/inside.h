/* csrc/runtime/model/inside.h: the inside of a model, and the stages of a run.
 *
 *   model.c      its life, and the memory that it plans ahead
 *   run.c        begin, proceed and finish
 *   feedback.c   the state between runs
 *   saving.c     the state as bytes
 *   job.c        a run on another thread, or in slices
 *   host.c       runs on a host's own DLTensors */
#ifndef TVM_RUNTIME_MODEL_INSIDE_H
#define TVM_RUNTIME_MODEL_INSIDE_H

#include "runtime/model/model.h"
#include "runtime/vm/state.h"

/* The two swap after a run that succeeds, so one that fails leaves the state as it was. While a
 * cache has room, `next` is a longer view of `value`, which then only takes its shape. */
typedef struct TvmKept {
    TvmItem *value, *next;
    bool has_value;          /* otherwise the next run starts from zeros */
    int64_t room, next_room; /* how long each may grow in its storage; 0 unless it is a cache */
} TvmKept;

struct TvmModel {
    TvmObject object;
    TvmModelFace face;
    const TvmObject *compiled;
    TvmVm *vm;             /* NULL for a table */
    TvmInstance *instance; /* the table, or the VM's entry table; its flag guards the model */
    const TvmUsage *usage;
    bool is_plain; /* a call is just the table's */
    bool holds_state;

    int32_t port_count, input_port_count; /* with those of the state */
    TvmValue *all;                        /* an argument for each port, borrowed */
    TvmRegister stand_ins;                /* an item for each port, and then two for each state */
    TvmKept *kept;

    struct TvmWorker *worker; /* NULL until a job needs it */
    TvmArray *views;          /* of a host's DLTensors; NULL until they are needed */
};

static inline TvmValue tvm_item_value(const TvmItem *item) {
    return tvm_value_object(&item->tensor);
}

static inline const DLTensor *tvm_item_tensor(const TvmItem *item) {
    return &item->tensor.header.dl;
}

/* A host that does not look at what a load returned passes NULL on. */
static inline TvmStatus tvm_model_expect(const TvmModel *model) {
    if (model) return TVM_OK;
    tvm_fail("the model is NULL");
    return TVM_FAILED;
}

static inline TvmStatus tvm_model_enter(TvmModel *model) {
    if (tvm_model_expect(model)) return TVM_FAILED;
    return tvm_call_enter(&model->instance->is_running, model->face.program);
}

static inline TvmStatus tvm_model_leave(TvmModel *model, TvmStatus status) {
    return tvm_call_leave(&model->instance->is_running, status);
}

/* In the first table; NULL for a sequence or an optional. */
const TvmLayout *tvm_model_layout(const TvmModel *model, int32_t port);
/* Gives the item the port's shape under the latest plan. */
TvmStatus tvm_model_prepare_item(const TvmModel *model, int32_t port, TvmItem *item);

/* Each of these needs the model to have been entered. */

/* Checks the inputs, and plans for them. */
TvmStatus tvm_model_accept_inputs(TvmModel *model, const TvmValue *args);
TvmStatus tvm_model_begin(TvmModel *model, const TvmValue *args);
/* Computes, and then hands over the outputs and the state. With a pace it may give TVM_PAUSED. */
TvmStatus tvm_model_proceed(TvmModel *model, TvmValue *args, TvmPace *pace, double *seconds,
                            TvmVmPoll poll);

/* Puts the state among `all`, in which the caller's inputs already are. */
TvmStatus tvm_feedback_lend(TvmModel *model);
/* Lays out `next` for the table to write, under the latest plan. */
TvmStatus tvm_feedback_prepare(TvmModel *model, int32_t index);
/* Gives each `next` the elements of its output, unless the table wrote them there. */
TvmStatus tvm_feedback_collect(TvmModel *model);
void tvm_feedback_commit(TvmModel *model);
/* Fails unless the tensor can be the state for that input. */
TvmStatus tvm_feedback_check_fits(const TvmModel *model, int32_t port, const DLTensor *tensor);

/* Ends its thread, which has no job. Accepts NULL. */
void tvm_worker_free(struct TvmWorker *worker);
/* Makes `views`, if need be. */
TvmStatus tvm_model_reserve_views(TvmModel *model);
/* Gives a host's outputs the shapes that the run has set in their views. */
void tvm_model_report_shapes(const TvmModel *model, DLTensor *outputs);

#endif
