/* rocks/tensorflow/runners.h: what the operators do, on the runtime's own tensors.
 *
 * TensorFlow may run one node on many threads at once, and a model or a kernel runs one call at a
 * time. So each node keeps a pool of clones, which grows to the most calls that have overlapped. */
#ifndef TVM_TENSORFLOW_RUNNERS_H
#define TVM_TENSORFLOW_RUNNERS_H

#include "tvm/runtime.h"

#include <pthread.h>

typedef struct TvmRunners {
    pthread_mutex_t lock;
    struct Runner *first; /* loaded by the first call */
    struct Runner *idle;
} TvmRunners;

/* Frees its clones. No call is under way. */
void tvm_runners_clear(TvmRunners *runners);

/* Each takes the operator's inputs, the first of which is the export, and fills `outputs`, which
 * has a none for each that the graph expects. A graph may expect any number. */
typedef TvmStatus TvmOperator(TvmRunners *runners, const TvmArray *inputs, TvmArray *outputs);

/* (export, state, inputs...) -> (state, outputs...). An empty state is that of a new model. */
TvmOperator tvm_runners_run_model;
/* (export, the first arguments...) -> (each param that is written...) */
TvmOperator tvm_runners_run_kernel;
/* (export) -> (text with a NUL after each field, as _read_params in __init__.py reads it). */
TvmOperator tvm_runners_describe_model, tvm_runners_describe_kernel;

#endif
