/* rocks/java/jni/host.c: the natives that load, describe and free, and those of state and threads.
 *
 * Text crosses as bytes of UTF-8, since JNI's own strings encode some characters otherwise. */
#include "host.h"

#include <stdlib.h>
#include <string.h>

static jbyteArray new_bytes(JNIEnv *env, const void *bytes, size_t size) {
    jbyteArray array = fits_array((int64_t)size) ? (*env)->NewByteArray(env, (jsize)size) : NULL;
    if (array) (*env)->SetByteArrayRegion(env, array, 0, (jsize)size, bytes);
    return array;
}

NATIVE(jbyteArray, error) {
    return new_bytes(env, tvm_error_message(), strlen(tvm_error_message()));
}

/* The elements of a byte[] that may be null, until `return_bytes`. */
typedef struct Bytes {
    jbyteArray array;
    void *data;
    size_t size;
} Bytes;

static bool borrow_bytes(JNIEnv *env, Bytes *bytes) {
    if (!bytes->array) return true;
    bytes->size = (size_t)(*env)->GetArrayLength(env, bytes->array);
    bytes->data = (*env)->GetByteArrayElements(env, bytes->array, NULL);
    if (!bytes->data) tvm_fail("out of memory: cannot copy %zu bytes", bytes->size);
    return bytes->data;
}

static void return_bytes(JNIEnv *env, const Bytes *bytes) {
    if (bytes->data) (*env)->ReleaseByteArrayElements(env, bytes->array, bytes->data, JNI_ABORT);
}

/* ---- Its life ---- */

static void free_host(Host *host) {
    for (int32_t i = 0; host->copies && i < host->count; i++) {
        tvm_object_release(host->copies[i]);
    }
    tvm_model_free(host->model);
    tvm_object_release(host->kernel);
    free(host->slots);
    free(host->tensors);
    free(host->values);
    free(host->copies);
    free(host->made);
}

/* Takes over the model or the kernel. After a failed load both are NULL. */
static jlong new_host(TvmModel *model, TvmFunction *kernel) {
    if (!model && !kernel) return 0;
    Host parts = {.model = model, .kernel = kernel};
    parts.input_count =
        model ? tvm_model_get_input_count(model) : tvm_kernel_get_param_count(kernel);
    parts.count = parts.input_count + tvm_model_get_output_count(model);
    size_t room = (size_t)parts.count + 1; /* calloc may give NULL for nothing */
    parts.slots = calloc(room, sizeof(Slot));
    parts.tensors = calloc(room, sizeof(DLTensor));
    parts.values = calloc(room, sizeof(TvmValue));
    parts.copies = calloc(room, sizeof(TvmTensor *));
    parts.made = calloc(room, sizeof(TvmTensor *));
    bool is_whole = parts.slots && parts.tensors && parts.values && parts.copies && parts.made;
    Host *host = is_whole ? malloc(sizeof(Host)) : NULL;
    if (host) {
        *host = parts;
    } else {
        free_host(&parts);
        tvm_fail("out of memory");
    }
    return (jlong)(intptr_t)host;
}

static TvmModel *load_model(const Bytes *module, const Bytes *weights, bool are_paths) {
    if (!weights->array) {
        return are_paths ? tvm_model_load(module->data)
                         : tvm_model_load_bytes(module->data, module->size);
    }
    if (are_paths) return tvm_model_load_with_weights(module->data, weights->data);
    return tvm_model_load_bytes_with_weights(module->data, module->size, weights->data,
                                             weights->size);
}

NATIVE(jlong, loadModel, jbyteArray module_array, jbyteArray weights_array, jboolean are_paths) {
    Bytes module = {.array = module_array}, weights = {.array = weights_array};
    bool is_borrowed = borrow_bytes(env, &module) && borrow_bytes(env, &weights);
    TvmModel *model = is_borrowed ? load_model(&module, &weights, are_paths) : NULL;
    return_bytes(env, &module);
    return_bytes(env, &weights);
    return new_host(model, NULL);
}

NATIVE(jlong, loadKernel, jbyteArray module_array, jboolean is_path) {
    Bytes module = {.array = module_array};
    if (!borrow_bytes(env, &module)) return 0;
    TvmFunction *kernel =
        is_path ? tvm_kernel_load(module.data) : tvm_kernel_load_bytes(module.data, module.size);
    return_bytes(env, &module);
    return new_host(NULL, kernel);
}

NATIVE(jlong, copy, jlong handle) {
    const Host *host = pointer_of(handle);
    return host->model ? new_host(tvm_model_clone(host->model), NULL)
                       : new_host(NULL, tvm_kernel_clone(host->kernel));
}

NATIVE(void, free, jlong handle) {
    free_host(pointer_of(handle));
    free(pointer_of(handle));
}

/* ---- Its signature ---- */

NATIVE(jobject, slots, jlong handle) {
    const Host *host = pointer_of(handle);
    return (*env)->NewDirectByteBuffer(env, host->slots, host->count * (jlong)sizeof(Slot));
}

NATIVE(jint, inputCount, jlong handle) {
    return ((const Host *)pointer_of(handle))->input_count;
}

static TvmStatus get_param(const Host *host, int32_t index, TvmParamInfo *info) {
    return host->model ? tvm_model_get_param(host->model, index, info)
                       : tvm_kernel_get_param(host->kernel, index, info);
}

/* Fills the argument's slot, and `facts` in the order in which TensorInfo.java reads them. */
NATIVE(jboolean, describe, jlong handle, jint index, jlongArray facts) {
    const Host *host = pointer_of(handle);
    TvmParamInfo info;
    if (get_param(host, index, &info)) return false;
    const TvmTensorInfo *tensor = &info.tensor;
    host->slots[index] = (Slot){
        .dtype = dtype_number(tensor->dtype), .is_written = info.is_written, .rank = tensor->rank};
    memcpy(host->slots[index].shape, tensor->shape, sizeof tensor->shape);
    jlong numbers[] = {info.is_scalar, tensor->is_sized_by_run,
                       tvm_value_float(tensor->scale).as_int, tensor->zero_point};
    (*env)->SetLongArrayRegion(env, facts, 0, sizeof numbers / sizeof *numbers, numbers);
    return true;
}

/* Of the argument if `axis` is -1, and otherwise of that open axis. */
NATIVE(jbyteArray, name, jlong handle, jint index, jint axis) {
    TvmParamInfo info;
    if (get_param(pointer_of(handle), index, &info)) return NULL;
    const char *name = axis < 0 ? info.tensor.name : info.tensor.dimensions[axis];
    return new_bytes(env, name, strlen(name));
}

/* ---- State ---- */

static TvmModel *model_of(jlong handle) {
    return ((const Host *)pointer_of(handle))->model;
}

NATIVE(jboolean, reset, jlong handle) {
    return tvm_model_reset(model_of(handle)) == TVM_OK;
}

NATIVE(jboolean, seed, jlong handle, jlong seed) {
    return tvm_model_seed(model_of(handle), (uint64_t)seed) == TVM_OK;
}

NATIVE(jbyteArray, getState, jlong handle) {
    size_t size = 0;
    if (tvm_model_get_state(model_of(handle), NULL, 0, &size)) return NULL;
    TvmTensor *room = tvm_tensor_new(1, &(int64_t){(int64_t)size}, (DLDataType){kDLUInt, 8, 1});
    bool is_written = room && !tvm_model_get_state(model_of(handle), room->dl.data, size, &size);
    jbyteArray state = is_written ? new_bytes(env, room->dl.data, size) : NULL;
    tvm_object_release(room);
    return state;
}

NATIVE(jboolean, setState, jlong handle, jbyteArray state_array) {
    Bytes state = {.array = state_array};
    if (!borrow_bytes(env, &state)) return false;
    TvmStatus status = tvm_model_set_state(model_of(handle), state.data, state.size);
    return_bytes(env, &state);
    return status == TVM_OK;
}

/* ---- Threads ---- */

NATIVE(jboolean, setThreads, jint count) {
    return tvm_set_threads(count) == TVM_OK;
}

NATIVE(jint, getThreads) {
    return tvm_get_threads();
}

NATIVE(jboolean, setSpin, jdouble seconds) {
    return tvm_set_spin(seconds) == TVM_OK;
}
