/* rocks/java/jni/host.h: what a Java Model or Kernel holds, for the natives of Native.java.
 *
 * Java checks every length, and holds the object's lock, before it calls. A native that fails
 * gives false, 0 or null, and leaves the cause as the thread's error or as a pending exception.
 * None looks a Java name up, so a shrinker may rename whatever it likes but the natives. */
#ifndef TVM_JAVA_HOST_H
#define TVM_JAVA_HOST_H

#include "tvm/binding.h"

#include <jni.h>

#define NATIVE(type, name, ...)                                                                    \
    JNIEXPORT type JNICALL Java_tvm_runtime_Native_##name(                                         \
        __attribute__((unused)) JNIEnv *env, __attribute__((unused)) jclass owner, ##__VA_ARGS__)

/* One argument. Java writes these in place, so a call needs no JNI function to learn of them.
 * Slots.java has the same layout. */
typedef struct Slot {
    int64_t type;  /* TVM_TYPE_INT, _BOOL, _FLOAT, _DLTENSOR for a direct buffer, or _ARRAY */
    int64_t value; /* a scalar's bits, or a direct buffer's address */
    int64_t dtype; /* DLPack's code * 256 + bits */
    int64_t is_written;
    int64_t rank;
    int64_t shape[TVM_MAX_RANK];
} Slot;

typedef struct Host {
    TvmModel *model; /* one of the two is NULL */
    TvmFunction *kernel;
    int32_t count, input_count; /* a kernel has only inputs */
    /* Each of these has an item for each argument. */
    Slot *slots;
    DLTensor *tensors;
    TvmValue *values;
    TvmTensor **copies; /* room for the elements of a Java array, which only grows; or NULL */
    TvmTensor **made;   /* by tvm_model_run_new */
} Host;

static inline void *pointer_of(jlong address) {
    return (void *)(intptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static inline int64_t dtype_number(DLDataType dtype) {
    return dtype.code * 256 + dtype.bits;
}

static inline bool fits_array(int64_t count) {
    if (count > INT32_MAX) tvm_fail("%lld elements are too many for an array", (long long)count);
    return count <= INT32_MAX;
}

#endif
