/* csrc/ir/register.c: compiler functions as packed functions, and the reverse. */
#include "ir/register.h"

#include <stdio.h>
#include <stdlib.h>

#include "ir/error.h"
#include "runtime/devices.h"

typedef struct Registered {
    const char *name;
    TvmCompilerFunction function;
} Registered;

typedef struct Invocation {
    TvmCompilerFunction function;
    TvmArgs args;
    TvmValue *result;
} Invocation;

static void refuse_device_tensors(const TvmValue *values, int64_t count) {
    for (const TvmValue *value = values; value < values + count; value++) {
        const TvmArray *array = value->as_pointer;
        const TvmMap *map = value->as_pointer;
        const DLTensor *tensor = value->type == TVM_TYPE_DLTENSOR ? value->as_pointer : NULL;
        if (value->type == TVM_TYPE_ARRAY) refuse_device_tensors(array->items, array->count);
        if (value->type == TVM_TYPE_MAP) refuse_device_tensors(map->values, map->count);
        if (value->type == TVM_TYPE_TENSOR) tensor = &((const TvmTensor *)value->as_pointer)->dl;
        if (!tensor || tvm_is_on_host(tensor)) continue;
        char device[TVM_DEVICE_TEXT_SIZE];
        tvm_raise("a tensor on %s cannot be read here; pass its :to(\"cpu\")",
                  tvm_device_text(tensor->device, device));
    }
}

static void invoke(void *data) {
    Invocation *invocation = data;
    refuse_device_tensors(invocation->args.values, invocation->args.count);
    *invocation->result = tvm_value_retain(invocation->function(invocation->args));
}

static TvmStatus call_registered(void *handle, const TvmValue *args, int32_t count,
                                 TvmValue *result) {
    const Registered *registered = handle;
    Invocation invocation = {registered->function, {registered->name, args, count}, result};
    return tvm_protect(invoke, &invocation);
}

static void add_to_registry(void *data) {
    Registered *handle = malloc(sizeof(Registered));
    if (!handle) tvm_raise_out_of_memory();
    *handle = *(const Registered *)data;
    TvmFunction *function = tvm_pool_adopt(tvm_function_new(call_registered, handle, free));
    tvm_check(tvm_function_register(handle->name, function));
}

void tvm_register(const char *name, TvmCompilerFunction function) {
    /* The library is being loaded, so there is no caller to tell. */
    if (tvm_protect(add_to_registry, &(Registered){name, function}) != TVM_OK) {
        (void)fprintf(stderr, "tvm: cannot register %s: %s\n", name, tvm_error_message());
    }
}

TvmValue tvm_call_function(const TvmFunction *function, const TvmValue *args, int32_t count) {
    TvmValue result = tvm_value_none();
    tvm_check(tvm_function_call(function, args, count, &result));
    if (result.type >= TVM_TYPE_FIRST_OBJECT) tvm_pool_adopt(result.as_object);
    return result;
}
