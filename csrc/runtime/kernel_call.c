/* csrc/runtime/kernel_call.c: turns a kernel's plain values into a packed call, and back. */
#include "runtime/kernel_call.h"

#include "runtime/kernel.h"

#include <string.h>

static bool is_whole(double value) {
    return value >= -0x1p63 && value < 0x1p63 && value == (double)(int64_t)value;
}

static TvmStatus take_result(const char *name, TvmValue given, TvmValue *wanted) {
    if (wanted->type == TVM_TYPE_NONE) return TVM_OK;
    if (given.type == wanted->type) {
        *wanted = given;
    } else if (given.type == TVM_TYPE_INT && wanted->type == TVM_TYPE_FLOAT) {
        wanted->as_float = (double)given.as_int;
    } else if (given.type == TVM_TYPE_FLOAT && wanted->type == TVM_TYPE_INT &&
               is_whole(given.as_float)) {
        wanted->as_int = (int64_t)given.as_float;
    } else {
        return tvm_fail("the result of '%s' must be of type %s, but is of type %s", name,
                        tvm_type_name(wanted->type), tvm_type_name(given.type));
    }
    return TVM_OK;
}

static TvmStatus call(const char *name, const TvmValue *args, int32_t count, TvmValue *result) {
    const TvmFunction *function = tvm_function_find(name);
    if (!function) return tvm_fail("no function named '%s' is registered", name);
    TvmValue given;
    if (tvm_function_call(function, args, count, &given)) return TVM_FAILED;
    TvmStatus status = take_result(name, given, result);
    tvm_value_release(given);
    return status;
}

int32_t tvm_kernel_call(const char *name, TvmValue *args, int32_t count, TvmValue *result) {
    int32_t ready = 0;
    for (; ready < count; ready++) {
        if (args[ready].type != TVM_TYPE_STRING) continue;
        const char *text = args[ready].as_pointer;
        args[ready].as_pointer = tvm_string_new(text, strlen(text));
        if (!args[ready].as_pointer) break;
    }
    TvmStatus status = ready == count ? call(name, args, count, result) : TVM_FAILED;
    for (int32_t i = 0; i < ready; i++)
        tvm_value_release(args[i]);
    return status == TVM_OK ? TVM_KERNEL_OK : TVM_KERNEL_CALL_FAILED;
}
