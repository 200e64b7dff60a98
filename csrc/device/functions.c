/* csrc/device/functions.c: offer devices to the runtime, and as packed functions to Lua.
 *
 * Each function takes a device as its type and then its number, or else a stream. */
#include "device/contrib/externs.h"

#include "runtime/result.h"

#include <string.h>

const char *tvm_feature_name(int position) {
    static const char *const names[] = {"float16", "float64",       "int8",   "int16",
                                        "int64",   "int64_atomics", "shuffle"};
    return 1 << position < TVM_FEATURE_LIMIT ? names[position] : NULL;
}

/* ---- A device's description as a map ---- */

enum { MOST_FIELDS = 32 };

typedef struct Fields {
    TvmString *keys[MOST_FIELDS];
    TvmValue values[MOST_FIELDS];
    int count;
} Fields;

/* Takes over the value. */
static void add(Fields *fields, const char *key, TvmValue value) {
    fields->keys[fields->count] = tvm_string_new(key, strlen(key));
    fields->values[fields->count++] = value;
}

static TvmValue triple(const int32_t numbers[3]) {
    TvmValue items[] = {tvm_value_int(numbers[0]), tvm_value_int(numbers[1]),
                        tvm_value_int(numbers[2])};
    return tvm_value_object(tvm_array_new(items, 3));
}

static TvmMap *finish(Fields *fields) {
    bool is_whole = true;
    for (int i = 0; i < fields->count; i++) {
        is_whole &= fields->keys[i] && fields->values[i].type != TVM_TYPE_NONE;
    }
    TvmMap *map = is_whole ? tvm_map_new(fields->keys, fields->values, fields->count) : NULL;
    for (int i = 0; i < fields->count; i++) {
        tvm_object_release(fields->keys[i]);
        tvm_value_release(fields->values[i]);
    }
    return map;
}

static TvmMap *describe(const TvmDeviceInfo *info) {
    Fields fields = {.count = 0};
    add(&fields, "number", tvm_value_int(info->device.device_id));
    add(&fields, "name", tvm_value_object(tvm_string_new(info->name, strlen(info->name))));
    add(&fields, "is_gpu", tvm_value_bool(info->is_gpu));
    add(&fields, "version", tvm_value_int(info->version));
    add(&fields, "units", tvm_value_int(info->units));
    add(&fields, "warp_size", tvm_value_int(info->warp_size));
    add(&fields, "max_threads", tvm_value_int(info->max_threads));
    add(&fields, "max_block", triple(info->max_block));
    add(&fields, "max_grid", triple(info->max_grid));
    add(&fields, "max_buffers", tvm_value_int(info->max_buffers));
    add(&fields, "max_shared_bytes", tvm_value_int(info->max_shared_bytes));
    add(&fields, "max_buffer_bytes", tvm_value_int(info->max_buffer_bytes));
    add(&fields, "memory_bytes", tvm_value_int(info->memory_bytes));
    for (int bit = 0; tvm_feature_name(bit); bit++) {
        add(&fields, tvm_feature_name(bit), tvm_value_bool(info->features >> bit & 1));
    }
    return finish(&fields);
}

/* ---- The functions ---- */

typedef struct Call {
    DLDevice device;
    TvmStream *stream;
    TvmValue *result;
} Call;

static TvmStatus count(const Call *call) {
    *call->result = tvm_value_int(tvm_device_count(call->device.device_type));
    return call->result->as_int < 0 ? TVM_FAILED : TVM_OK;
}

static TvmStatus info(const Call *call) {
    const TvmDevice *device = tvm_device_find(call->device);
    return tvm_result_give(device ? describe(&device->info) : NULL, call->result);
}

static TvmStatus set_default(const Call *call) {
    return tvm_set_device(call->device);
}

static TvmStatus sync(const Call *call) {
    return call->stream ? tvm_stream_sync(call->stream) : tvm_device_sync(call->device);
}

static TvmStatus sync_all(const Call *call) {
    (void)call;
    return tvm_devices_sync_all();
}

static TvmStatus new_stream(const Call *call) {
    return tvm_result_give(tvm_stream_new(call->device), call->result);
}

/* Gives the one before. */
static TvmStatus swap_stream(const Call *call) {
    *call->result = tvm_value_object(tvm_object_retain(tvm_get_stream()));
    tvm_set_stream(call->stream);
    return TVM_OK;
}

typedef struct Function {
    const char *name;
    TvmStatus (*body)(const Call *call);
} Function;

static const Function FUNCTIONS[] = {
    {"device.count", count},
    {"device.info", info},
    {"device.set_default", set_default},
    {"device.sync", sync},
    {"device.sync_all", sync_all},
    {"device.new_stream", new_stream},
    {"device.swap_stream", swap_stream},
};

static TvmStatus dispatch(void *function, const TvmValue *args, int32_t given, TvmValue *result) {
    Call call = {.result = result};
    if (given == 1 && args[0].type == tvm_stream_type()) call.stream = args[0].as_pointer;
    if (given == 2 && args[0].type == TVM_TYPE_INT && args[1].type == TVM_TYPE_INT) {
        call.device = (DLDevice){(DLDeviceType)args[0].as_int, (int)args[1].as_int};
    }
    return ((const Function *)function)->body(&call);
}

static const TvmCudaExtern *const EXTERNS[] = {&tvm_cublas_matmul, &tvm_cublas_batch_matmul,
                                               &tvm_cudnn_conv2d};

static void offer(const char *name, __typeof__(dispatch) *body, const void *data) {
    if (tvm_function_find(name)) return;
    TvmFunction *function = tvm_function_new(body, (void *)data, NULL);
    if (function) (void)tvm_function_register(name, function);
    tvm_object_release(function);
}

/* A constructor too, since a Lua module has no host to call it. */
__attribute__((constructor)) void tvm_use_devices(void) {
    static const TvmDeviceHooks hooks = {tvm_device_allocate, tvm_device_adopt,   tvm_device_expose,
                                         tvm_device_check,    tvm_device_convert, tvm_device_run};
    tvm_devices_install(&hooks);
    for (size_t i = 0; i < sizeof FUNCTIONS / sizeof *FUNCTIONS; i++) {
        offer(FUNCTIONS[i].name, dispatch, &FUNCTIONS[i]);
    }
    for (size_t i = 0; i < sizeof EXTERNS / sizeof(const TvmCudaExtern *); i++) {
        offer(EXTERNS[i]->name, tvm_cuda_extern_call, EXTERNS[i]);
    }
}
