/* rocks/java/jni/calls.c: the natives that run a model or a kernel on the arguments in its slots.
 *
 * A direct buffer is used in place. An array is copied, since holding it in place for a whole run
 * would stop the collector for all threads. `storages` has the buffer or the array of each slot. */
#include "host.h"

#include <string.h>

NATIVE(jlong, address, jobject buffer) {
    return (jlong)(intptr_t)(*env)->GetDirectBufferAddress(env, buffer);
}

static int64_t byte_count(const DLTensor *tensor) {
    return tvm_tensor_element_count(tensor) * (tensor->dtype.bits / 8);
}

typedef enum Direction { FROM_ARRAY, TO_ARRAY } Direction;

static bool copy_elements(JNIEnv *env, jobjectArray storages, int32_t index, const DLTensor *tensor,
                          Direction direction) {
    size_t size = (size_t)byte_count(tensor);
    if (size == 0) return true;
    jarray array = (*env)->GetObjectArrayElement(env, storages, index);
    void *elements = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
    if (elements) {
        bool is_to = direction == TO_ARRAY;
        memcpy(is_to ? elements : tensor->data, is_to ? tensor->data : elements, size);
        (*env)->ReleasePrimitiveArrayCritical(env, array, elements, is_to ? 0 : JNI_ABORT);
    } else {
        tvm_fail("out of memory: cannot copy %zu bytes", size);
    }
    (*env)->DeleteLocalRef(env, array);
    return elements;
}

static bool point_at_copy(DLTensor *tensor, TvmTensor **copy) {
    int64_t size = byte_count(tensor);
    if (!*copy || (*copy)->dl.shape[0] < size) {
        tvm_object_release(*copy);
        *copy = tvm_tensor_new(1, &size, (DLDataType){kDLUInt, 8, 1});
    }
    if (*copy) tensor->data = (*copy)->dl.data;
    return *copy;
}

/* Makes the tensors and the values of the first `count` slots. */
static bool read_slots(JNIEnv *env, const Host *host, jobjectArray storages, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        Slot *slot = &host->slots[i];
        if (slot->type != TVM_TYPE_DLTENSOR && slot->type != TVM_TYPE_ARRAY) {
            host->values[i] = (TvmValue){.type = (int32_t)slot->type, .as_int = slot->value};
            continue;
        }
        DLTensor *tensor = &host->tensors[i];
        *tensor = (DLTensor){.data = pointer_of(slot->value),
                             .device = {kDLCPU, 0},
                             .ndim = (int)slot->rank,
                             .dtype = {(uint8_t)(slot->dtype >> 8), (uint8_t)slot->dtype, 1},
                             .shape = slot->shape};
        host->values[i] = (TvmValue){.type = TVM_TYPE_DLTENSOR, .as_pointer = tensor};
        if (slot->type != TVM_TYPE_ARRAY) continue;
        if (!point_at_copy(tensor, &host->copies[i])) return false;
        bool is_read = i < host->input_count;
        if (is_read && !copy_elements(env, storages, i, tensor, FROM_ARRAY)) return false;
    }
    return true;
}

/* An output that is sized by the run leaves its shape in its slot. */
NATIVE(jboolean, call, jlong handle, jobjectArray storages) {
    const Host *host = pointer_of(handle);
    if (!read_slots(env, host, storages, host->count)) return false;
    TvmValue nothing;
    if (host->model ? tvm_model_run(host->model, host->tensors, host->tensors + host->input_count)
                    : tvm_function_call(host->kernel, host->values, host->count, &nothing)) {
        return false;
    }
    for (int32_t i = 0; i < host->count; i++) {
        if (host->slots[i].type != TVM_TYPE_ARRAY || !host->slots[i].is_written) continue;
        if (!copy_elements(env, storages, i, &host->tensors[i], TO_ARRAY)) return false;
    }
    return true;
}

static jarray new_array(JNIEnv *env, DLDataType dtype, jsize count) {
    if (dtype.code == TVM_DTYPE_BOOL) return (*env)->NewBooleanArray(env, count);
    if (dtype.bits == 8) return (*env)->NewByteArray(env, count);
    if (dtype.bits == 16) return (*env)->NewShortArray(env, count);
    if (dtype.code == kDLFloat) {
        return dtype.bits == 32 ? (*env)->NewFloatArray(env, count)
                                : (*env)->NewDoubleArray(env, count);
    }
    return dtype.bits == 32 ? (*env)->NewIntArray(env, count) : (*env)->NewLongArray(env, count);
}

static bool give_output(JNIEnv *env, const Host *host, jobjectArray storages, int32_t index) {
    const DLTensor *output = &host->made[index]->dl;
    int64_t count = tvm_tensor_element_count(output);
    jarray array = fits_array(count) ? new_array(env, output->dtype, (jsize)count) : NULL;
    if (!array) return false;
    (*env)->SetObjectArrayElement(env, storages, index, array);
    (*env)->DeleteLocalRef(env, array);
    Slot *slot = &host->slots[index];
    slot->dtype = dtype_number(output->dtype);
    slot->rank = output->ndim;
    memcpy(slot->shape, output->shape, (size_t)output->ndim * sizeof(int64_t));
    return copy_elements(env, storages, index, output, TO_ARRAY);
}

/* Leaves each output as a new array in `storages`, with its dtype and shape in its slot. */
NATIVE(jboolean, callForNewOutputs, jlong handle, jobjectArray storages) {
    const Host *host = pointer_of(handle);
    if (!read_slots(env, host, storages, host->input_count)) return false;
    if (tvm_model_run_new(host->model, host->tensors, host->made + host->input_count)) return false;
    bool is_given = true;
    for (int32_t i = host->input_count; i < host->count; i++) {
        is_given = is_given && give_output(env, host, storages, i);
        tvm_object_release(host->made[i]);
    }
    return is_given;
}
