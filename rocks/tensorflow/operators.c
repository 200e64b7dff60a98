/* rocks/tensorflow/operators.c: registers the operators of runners.h through TensorFlow's C API.
 *
 * An export is an input, so that a SavedModel holds it. A node loads it once, and its attribute
 * `digest` keeps TensorFlow from using that node's kernel for another export.
 *
 * Only one file may include kernels.h, which in C defines a variable. */
#include "runners.h"
#include "tensorflow/c/kernels.h"
#include "tensors.h"

#include <stdio.h>
#include <stdlib.h>

/* ops.h uses these names as only C++ may. */
typedef struct TF_DimensionHandle TF_DimensionHandle;
typedef struct TF_OpDefinitionBuilder TF_OpDefinitionBuilder;
typedef struct TF_ShapeHandle TF_ShapeHandle;
typedef struct TF_ShapeInferenceContext TF_ShapeInferenceContext;
#include "tensorflow/c/ops.h"

static TvmStatus check(const TF_Status *status) {
    return TF_GetCode(status) == TF_OK ? TVM_OK : tvm_fail("%s", TF_Message(status));
}

static TvmStatus take_inputs(TF_OpKernelContext *context, TvmArray *inputs, TF_Status *status) {
    for (int i = 0; i < inputs->count; i++) {
        TF_Tensor *theirs = NULL;
        TF_GetInput(context, i, &theirs, status);
        if (check(status)) return TVM_FAILED;
        inputs->items[i] = tvm_value_object(tvm_tensorflow_import(theirs));
        if (!inputs->items[i].as_object) return TVM_FAILED;
    }
    return TVM_OK;
}

static TvmStatus give_outputs(TF_OpKernelContext *context, TvmArray *outputs, TF_Status *status) {
    for (int i = 0; i < outputs->count; i++) {
        TF_Tensor *theirs = tvm_tensorflow_export(outputs->items[i].as_pointer);
        if (!theirs) return TVM_FAILED;
        bool is_expected = TF_TensorType(theirs) == TF_ExpectedOutputDataType(context, i);
        if (is_expected) TF_SetOutput(context, i, theirs, status);
        TF_DeleteTensor(theirs);
        if (!is_expected) return tvm_fail("the node's output %d has not the export's dtype", i);
        if (check(status)) return TVM_FAILED;
    }
    return TVM_OK;
}

static void compute(TvmOperator *operate, TvmRunners *runners, TF_OpKernelContext *context) {
    TF_Status *status = TF_NewStatus();
    TvmArray *inputs = tvm_array_new(NULL, TF_NumInputs(context));
    TvmArray *outputs = tvm_array_new(NULL, TF_NumOutputs(context));
    if (!inputs || !outputs || take_inputs(context, inputs, status) ||
        operate(runners, inputs, outputs) || give_outputs(context, outputs, status)) {
        TF_SetStatus(status, TF_INVALID_ARGUMENT, tvm_error_message());
        TF_OpKernelContext_Failure(context, status);
    }
    tvm_object_release(inputs);
    tvm_object_release(outputs);
    TF_DeleteStatus(status);
}

/* TensorFlow gives a kernel's functions no data of the operator's. */
#define COMPUTE(name)                                                                              \
    static void name(void *runners, TF_OpKernelContext *context) {                                 \
        compute(tvm_runners_##name, runners, context);                                             \
    }

COMPUTE(run_model)
COMPUTE(run_kernel)
COMPUTE(describe_model)
COMPUTE(describe_kernel)

static void *create(TF_OpKernelConstruction *construction) {
    TvmRunners *runners = malloc(sizeof(TvmRunners));
    if (runners) {
        *runners = (TvmRunners){.lock = PTHREAD_MUTEX_INITIALIZER};
        return runners;
    }
    TF_Status *status = TF_NewStatus();
    TF_SetStatus(status, TF_RESOURCE_EXHAUSTED, "out of memory");
    TF_OpKernelConstruction_Failure(construction, status);
    TF_DeleteStatus(status);
    return NULL;
}

static void destroy(void *runners) {
    if (runners) tvm_runners_clear(runners);
    free(runners);
}

/* ---- Registration ---- */

enum { MOST_PARTS = 4 };

typedef struct Operator {
    const char *name;
    void (*compute)(void *runners, TF_OpKernelContext *context);
    const char *inputs[MOST_PARTS], *outputs[MOST_PARTS], *attributes[MOST_PARTS];
} Operator;

#define OF_A_CALL "digest: string", "Tin: list(type) >= 0", "Tout: list(type) >= 0"

/* Saved graphs hold these names. */
static const Operator operators[] = {
    {"TvmRunModel",
     run_model,
     {"export: uint8", "state: uint8", "inputs: Tin"},
     {"next_state: uint8", "outputs: Tout"},
     {OF_A_CALL}},
    {"TvmRunKernel", run_kernel, {"export: uint8", "inputs: Tin"}, {"outputs: Tout"}, {OF_A_CALL}},
    {"TvmDescribeModel", describe_model, {"export: uint8"}, {"params: uint8"}, {NULL}},
    {"TvmDescribeKernel", describe_kernel, {"export: uint8"}, {"params: uint8"}, {NULL}},
};

static void register_operator(const Operator *own, TF_Status *status) {
    TF_OpDefinitionBuilder *builder = TF_NewOpDefinitionBuilder(own->name);
    for (int i = 0; i < MOST_PARTS; i++) {
        if (own->inputs[i]) TF_OpDefinitionBuilderAddInput(builder, own->inputs[i]);
        if (own->outputs[i]) TF_OpDefinitionBuilderAddOutput(builder, own->outputs[i]);
        if (own->attributes[i]) TF_OpDefinitionBuilderAddAttr(builder, own->attributes[i]);
    }
    /* This cannot see the export; the Python wrapper sets the shapes. */
    TF_OpDefinitionBuilderSetShapeInferenceFunction(builder,
                                                    TF_ShapeInferenceContextSetUnknownShape);
    TF_RegisterOpDefinition(builder, status);
    if (TF_GetCode(status) != TF_OK) return;
    TF_KernelBuilder *kernel = TF_NewKernelBuilder(own->name, "CPU", create, own->compute, destroy);
    TF_RegisterKernelBuilder(own->name, kernel, status);
}

__attribute__((constructor)) static void register_operators(void) {
    TF_Status *status = TF_NewStatus();
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++) {
        register_operator(&operators[i], status);
        if (check(status)) fprintf(stderr, "%s: %s\n", operators[i].name, tvm_error_message());
    }
    TF_DeleteStatus(status);
}
