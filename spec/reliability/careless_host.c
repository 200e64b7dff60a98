/* spec/reliability/careless_host.c: calls of tvm/runtime.h with whatever Lua hands them, as packed
 * functions "careless_host.*". */
#include <tvm/runtime.h>

#define UNUSED __attribute__((unused))
#define PACKED(name)                                                                               \
    static TvmStatus name(UNUSED void *handle, UNUSED const TvmValue *args, UNUSED int32_t count,  \
                          UNUSED TvmValue *result)

static DLTensor *tensor_or_null(TvmValue value) {
    return value.type == TVM_TYPE_TENSOR ? &((TvmTensor *)value.as_object)->dl : NULL;
}

static TvmModel *load_path(TvmValue path) {
    return tvm_model_load(((const TvmString *)path.as_object)->data);
}

/* (path) */
PACKED(load) {
    TvmModel *model = load_path(args[0]);
    tvm_model_free(model);
    return model ? TVM_OK : TVM_FAILED;
}

/* (path, input or nil, output or nil) */
PACKED(run) {
    TvmModel *model = load_path(args[0]);
    TvmStatus status = tvm_model_run(model, tensor_or_null(args[1]), tensor_or_null(args[2]));
    tvm_model_free(model);
    return status;
}

/* (): whether each call fails when it is given what a failed one returns. */
PACKED(survives_null) {
    TvmTensorInfo info;
    TvmValue returned;
    size_t size;
    tvm_job_cancel(NULL);
    tvm_job_free(NULL);
    *result = tvm_value_bool(
        !tvm_model_clone(NULL) && !tvm_model_start(NULL, NULL, NULL) &&
        !tvm_model_steps(NULL, NULL, NULL) && tvm_model_get_input_count(NULL) == 0 &&
        tvm_model_get_output_count(NULL) == 0 && tvm_model_get_input(NULL, 0, &info) &&
        tvm_model_get_output(NULL, 0, &info) && tvm_model_plan(NULL, NULL, &info) &&
        tvm_model_run(NULL, NULL, NULL) && tvm_model_reset(NULL) && tvm_model_seed(NULL, 1) &&
        tvm_model_get_state(NULL, NULL, 0, &size) && tvm_model_set_state(NULL, "", 0) &&
        tvm_job_advance(NULL, 0) && tvm_job_wait(NULL) && tvm_job_done(NULL) &&
        tvm_function_call(NULL, NULL, 0, &returned) && !tvm_model_load(NULL) &&
        !tvm_model_load_bytes(NULL, 0) && !tvm_kernel_load(NULL));
    return TVM_OK;
}

static void offer(const char *name, TvmPackedCall call) {
    TvmFunction *function = tvm_function_new(call, NULL, NULL);
    tvm_function_register(name, function);
    tvm_object_release(function);
}

__attribute__((constructor)) static void offer_all(void) {
    offer("careless_host.load", load);
    offer("careless_host.run", run);
    offer("careless_host.survives_null", survives_null);
}
