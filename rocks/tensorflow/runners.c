/* rocks/tensorflow/runners.c: what the operators do, on the runtime's own tensors. */
#include "runners.h"

#include "tvm/binding.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const DLDataType BYTE = {kDLUInt, 8, 1};

static const DLTensor *tensor_at(const TvmArray *array, int64_t index) {
    return &((const TvmTensor *)array->items[index].as_object)->dl;
}

/* Takes over a tensor that has just been made, or NULL for a failure. */
static TvmStatus put(TvmArray *array, int64_t index, TvmTensor *tensor) {
    array->items[index] = tvm_value_object(tensor);
    return tensor ? TVM_OK : TVM_FAILED;
}

static TvmStatus check_count(const char *what, int64_t expected, int64_t given) {
    if (given == expected) return TVM_OK;
    return tvm_fail("wrong number of %s: the export has %lld, and the node %lld", what,
                    (long long)expected, (long long)given);
}

/* ---- The pool ---- */

typedef struct Runner {
    TvmModel *model; /* one of the two is NULL */
    TvmFunction *kernel;
    struct Runner *next;
} Runner;

static Runner load(const DLTensor *export, bool is_kernel) {
    size_t size = (size_t)tvm_tensor_element_count(export);
    return is_kernel ? (Runner){.kernel = tvm_kernel_load_bytes(export->data, size)}
                     : (Runner){.model = tvm_model_load_bytes(export->data, size)};
}

static Runner copy_of(const Runner *runner) {
    return runner->kernel ? (Runner){.kernel = tvm_kernel_clone(runner->kernel)}
                          : (Runner){.model = tvm_model_clone(runner->model)};
}

static void unload(const Runner *runner) {
    tvm_model_free(runner->model);
    tvm_object_release(runner->kernel);
}

static Runner *new_runner(Runner loaded) {
    if (!loaded.model && !loaded.kernel) return NULL;
    Runner *runner = malloc(sizeof(Runner));
    if (runner) return memcpy(runner, &loaded, sizeof(Runner));
    unload(&loaded);
    tvm_fail("out of memory");
    return NULL;
}

static Runner *take(TvmRunners *runners, const DLTensor *export, bool is_kernel) {
    pthread_mutex_lock(&runners->lock);
    Runner *runner = runners->idle;
    if (runner) {
        runners->idle = runner->next;
    } else if (runners->first) {
        runner = new_runner(copy_of(runners->first));
    } else {
        runner = runners->first = new_runner(load(export, is_kernel));
    }
    pthread_mutex_unlock(&runners->lock);
    return runner;
}

static TvmStatus give_back(TvmRunners *runners, Runner *runner, TvmStatus status) {
    pthread_mutex_lock(&runners->lock);
    runner->next = runners->idle;
    runners->idle = runner;
    pthread_mutex_unlock(&runners->lock);
    return status;
}

void tvm_runners_clear(TvmRunners *runners) {
    for (Runner *runner; (runner = runners->idle); free(runner)) {
        runners->idle = runner->next;
        unload(runner);
    }
    runners->first = NULL;
}

/* ---- Models ---- */

static TvmStatus restore_state(TvmModel *model, const DLTensor *state) {
    size_t size = (size_t)tvm_tensor_element_count(state);
    if (size > 0) return tvm_model_set_state(model, state->data, size);
    return tvm_model_reset(model) ? TVM_FAILED : tvm_model_seed(model, 0);
}

static TvmStatus save_state(TvmModel *model, TvmArray *outputs) {
    size_t size = 0;
    if (tvm_model_get_state(model, NULL, 0, &size)) return TVM_FAILED;
    if (put(outputs, 0, tvm_tensor_new(1, &(int64_t){(int64_t)size}, BYTE))) return TVM_FAILED;
    return tvm_model_get_state(model, tensor_at(outputs, 0)->data, size, &size);
}

static TvmStatus run_model(TvmModel *model, const TvmArray *inputs, TvmArray *outputs) {
    int32_t input_count = tvm_model_get_input_count(model);
    int32_t output_count = tvm_model_get_output_count(model);
    if (check_count("inputs", input_count, inputs->count - 2) ||
        check_count("outputs", output_count, outputs->count - 1) ||
        restore_state(model, tensor_at(inputs, 1))) {
        return TVM_FAILED;
    }
    DLTensor given[input_count + 1]; /* an array cannot be empty */
    TvmTensor *made[output_count + 1];
    for (int32_t i = 0; i < input_count; i++) {
        given[i] = *tensor_at(inputs, i + 2);
    }
    if (tvm_model_run_new(model, given, made)) return TVM_FAILED;
    for (int32_t i = 0; i < output_count; i++) {
        put(outputs, i + 1, made[i]);
    }
    return save_state(model, outputs);
}

TvmStatus tvm_runners_run_model(TvmRunners *runners, const TvmArray *inputs, TvmArray *outputs) {
    Runner *runner = take(runners, tensor_at(inputs, 0), false);
    if (!runner) return TVM_FAILED;
    return give_back(runners, runner, run_model(runner->model, inputs, outputs));
}

/* ---- Kernels ---- */

/* TensorFlow's tensors never change, so a kernel gets a copy of one that it writes. */
static TvmStatus put_argument(TvmArray *args, int32_t index, const TvmParamInfo *param,
                              TvmValue given) {
    const DLTensor *tensor = &((const TvmTensor *)given.as_object)->dl;
    if (param->is_scalar && tensor->ndim == 0) {
        args->items[index] = tvm_element_load(tensor->dtype, tensor->data);
    } else if (!param->is_written) {
        args->items[index] = tvm_value_retain(given);
    } else if (put(args, index, tvm_tensor_new(tensor->ndim, tensor->shape, tensor->dtype)) ||
               tvm_tensor_copy(tensor_at(args, index), tensor)) {
        return TVM_FAILED;
    }
    return TVM_OK;
}

static TvmStatus call_kernel(const TvmFunction *kernel, TvmArray *args, const TvmArray *inputs,
                             TvmArray *outputs) {
    int32_t given_count = (int32_t)inputs->count - 1, written_count = 0;
    int32_t written[args->count + 1];
    for (int32_t i = 0; i < args->count; i++) {
        TvmParamInfo param;
        if (tvm_kernel_get_param(kernel, i, &param)) return TVM_FAILED;
        if (i < given_count && put_argument(args, i, &param, inputs->items[i + 1]))
            return TVM_FAILED;
        if (param.is_written) written[written_count++] = i;
    }
    TvmValue nothing;
    if (check_count("outputs", written_count, outputs->count) ||
        tvm_kernel_allocate_outputs(kernel, args->items, given_count) ||
        tvm_function_call(kernel, args->items, (int32_t)args->count, &nothing)) {
        return TVM_FAILED;
    }
    for (int32_t i = 0; i < written_count; i++) {
        outputs->items[i] = tvm_value_retain(args->items[written[i]]);
    }
    return TVM_OK;
}

TvmStatus tvm_runners_run_kernel(TvmRunners *runners, const TvmArray *inputs, TvmArray *outputs) {
    Runner *runner = take(runners, tensor_at(inputs, 0), true);
    if (!runner) return TVM_FAILED;
    TvmArray *args = tvm_array_new(NULL, tvm_kernel_get_param_count(runner->kernel));
    TvmStatus status = args ? call_kernel(runner->kernel, args, inputs, outputs) : TVM_FAILED;
    tvm_object_release(args);
    return give_back(runners, runner, status);
}

/* ---- Signatures ---- */

static void write_param(FILE *text, const TvmParamInfo *param) {
    const TvmTensorInfo *tensor = &param->tensor;
    char dtype[TVM_DTYPE_NAME_SIZE];
    fprintf(text, "%s%c%s %d %d %d%c", tensor->name, 0, tvm_dtype_name(tensor->dtype, dtype),
            param->is_written, tensor->is_sized_by_run, tensor->rank, 0);
    for (int axis = 0; axis < tensor->rank; axis++) {
        const char *name = tensor->dimensions[axis];
        fprintf(text, "%lld %s%c", (long long)tensor->shape[axis], name ? name : "", 0);
    }
}

static TvmStatus write_params(FILE *text, const Runner *runner) {
    const TvmModel *model = runner->model;
    int32_t count = model ? tvm_model_get_input_count(model) + tvm_model_get_output_count(model)
                          : tvm_kernel_get_param_count(runner->kernel);
    for (int32_t i = 0; i < count; i++) {
        TvmParamInfo param;
        if (model ? tvm_model_get_param(model, i, &param)
                  : tvm_kernel_get_param(runner->kernel, i, &param)) {
            return TVM_FAILED;
        }
        write_param(text, &param);
    }
    return TVM_OK;
}

static TvmStatus describe(Runner runner, TvmArray *outputs) {
    if (!runner.model && !runner.kernel) return TVM_FAILED;
    char *bytes = NULL;
    size_t size = 0;
    FILE *text = open_memstream(&bytes, &size);
    TvmStatus status = text ? write_params(text, &runner) : TVM_FAILED;
    if (!text || fclose(text) != 0) status = tvm_fail("out of memory");
    if (!status) status = put(outputs, 0, tvm_tensor_new(1, &(int64_t){(int64_t)size}, BYTE));
    if (!status) memcpy(tensor_at(outputs, 0)->data, bytes, size);
    free(bytes);
    unload(&runner);
    return status;
}

TvmStatus tvm_runners_describe_model(TvmRunners *unused, const TvmArray *inputs,
                                     TvmArray *outputs) {
    (void)unused;
    return describe(load(tensor_at(inputs, 0), false), outputs);
}

TvmStatus tvm_runners_describe_kernel(TvmRunners *unused, const TvmArray *inputs,
                                      TvmArray *outputs) {
    (void)unused;
    return describe(load(tensor_at(inputs, 0), true), outputs);
}
