/* csrc/runtime/model/model.h: calling a model, whether it is one table or needs the VM.
 *
 * A model adds to an instance or a VM what its TvmUsage asks for: state, memory that is planned
 * once, and the realtime guarantee. It runs one call or job at a time.
 *
 * `args` are the inputs and then the outputs that a caller sees, so none of the state. The caller
 * owns them before and after. An output that is none is not wanted by the caller of a table, and
 * is made by a VM, which may also replace one; see vm.h. */
#ifndef TVM_RUNTIME_MODEL_MODEL_H
#define TVM_RUNTIME_MODEL_MODEL_H

#include "runtime/vm/vm.h"

/* What a caller sees. */
typedef struct TvmModelFace {
    const TvmProgram *program;   /* its table, or the VM's entry table */
    const TvmBytecode *bytecode; /* NULL for a table */
    int32_t input_count, output_count, step_count;
    const int32_t *ports; /* for each argument, its place among the params or the VM's ports */
} TvmModelFace;

int32_t tvm_model_type(void);
/* From an executable or bytecode, which it retains. */
TVM_API TvmModel *tvm_model_new(const TvmObject *compiled);
const TvmModelFace *tvm_model_get_face(const TvmModel *model);
/* Of the port at that place. */
const char *tvm_model_port_name(const TvmModelFace *face, int32_t port);
/* Of its arena and registers; -1 if no shapes are known. */
int64_t tvm_model_get_arena_bytes(const TvmModel *model);

/* `seconds` and `poll` are as for tvm_vm_call, and may be NULL. */
TvmStatus tvm_model_call(TvmModel *model, TvmValue *args, double *seconds, TvmVmPoll poll);
/* Checks the inputs, and replaces each output that is a tensor with a new one, at its bound.
 * Without `has_inputs` the inputs are not read, and no dimension may be open. */
TvmStatus tvm_model_allocate_outputs(TvmModel *model, TvmValue *args, bool has_inputs);

/* ---- State ---- */

/* While it is held, a run leaves the state as it was. */
void tvm_model_hold_state(TvmModel *model, bool is_held);
/* The tensor that feedback `index` gives the next run, until the model is next used; or NULL. */
const DLTensor *tvm_model_peek_state(const TvmModel *model, int32_t index);
/* Copies a tensor, or takes NULL for zeros, for each feedback. A failure changes nothing. */
TvmStatus tvm_model_replace_state(TvmModel *model, const DLTensor *const *tensors, uint64_t seed);
/* Where the random operators have got to. */
uint64_t tvm_model_get_seed(const TvmModel *model);
/* Fails if a call or a job is under way. */
TvmStatus tvm_model_check_idle(const TvmModel *model);

/* ---- Jobs ---- */

int32_t tvm_job_type(void);
/* Checks and retains the arguments. It then runs on the model's own thread, or else by
 * tvm_job_advance. `outputs` are NULL, or the host's DLTensors that `args` are views of. */
TvmJob *tvm_job_new(TvmModel *model, const TvmValue *args, bool has_thread, DLTensor *outputs);
const TvmModelFace *tvm_job_get_face(const TvmJob *job);
/* Its arguments; once it has succeeded, with any outputs that the VM has made. */
const TvmValue *tvm_job_get_arguments(const TvmJob *job);

#endif
