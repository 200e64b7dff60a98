/* csrc/server/hosted/session.c: answering one client after another, and keeping things for them.
 *
 * A request is a list of an operation's name and its arguments. */
#include "server/hosted/session.h"

#include "runtime/instance.h"
#include "runtime/memory.h"
#include "runtime/model/model.h"
#include "server/frames.h"

#include <inttypes.h>
#include <string.h>

/* ---- What is kept ---- */

TvmValue tvm_session_find(const TvmSession *session, int64_t handle) {
    bool is_known = session->kept && handle >= 0 && handle < session->kept->count &&
                    session->kept->items[handle].type != TVM_TYPE_NONE;
    if (is_known) return session->kept->items[handle];
    tvm_fail("nothing is kept under the handle %" PRId64, handle);
    return tvm_value_none();
}

/* Retains the object, and gives its handle; or -1, with an error. */
static int64_t keep(TvmSession *session, TvmValue object) {
    int64_t count = session->kept ? session->kept->count : 0, handle = 0;
    while (handle < count && session->kept->items[handle].type != TVM_TYPE_NONE)
        handle++;
    if (handle == count) {
        TvmArray *larger = tvm_array_new(NULL, 2 * count + 8);
        if (!larger) return -1;
        for (int64_t i = 0; i < count; i++)
            larger->items[i] = tvm_value_retain(session->kept->items[i]);
        tvm_object_release(session->kept);
        session->kept = larger;
    }
    session->kept->items[handle] = tvm_value_retain(object);
    return handle;
}

/* (tensor) */
static TvmStatus keep_and_reply(TvmSession *session, const TvmValue *args) {
    int64_t handle = keep(session, args[0]);
    tvm_wire_put(&session->reply, TVM_WIRE_INT, handle);
    return handle < 0 ? TVM_FAILED : TVM_OK;
}

/* (tensor) */
static TvmStatus fetch(TvmSession *session, const TvmValue *args) {
    return tvm_session_write(session, args[0]);
}

/* (numbers of handles) */
static TvmStatus release(TvmSession *session, const TvmValue *args) {
    const TvmArray *handles = args[0].as_pointer;
    for (int64_t i = 0; i < handles->count; i++) {
        int64_t handle = handles->items[i].type == TVM_TYPE_INT ? handles->items[i].as_int : -1;
        TvmValue object = tvm_session_find(session, handle);
        if (object.type == TVM_TYPE_NONE) return TVM_FAILED;
        tvm_value_release(object);
        session->kept->items[handle] = tvm_value_none();
    }
    return TVM_OK;
}

/* (): a new client, so what the last one left goes. */
static TvmStatus hello(TvmSession *session, const TvmValue *args) {
    (void)args;
    tvm_object_release(session->kept);
    session->kept = NULL;
    tvm_session_describe_machine(session);
    return tvm_get_threads() > 0 ? TVM_OK : TVM_FAILED;
}

/* (count) */
static TvmStatus set_threads(TvmSession *session, const TvmValue *args) {
    (void)session;
    return tvm_set_threads(args[0].as_int == (int32_t)args[0].as_int ? (int32_t)args[0].as_int : 0);
}

/* (name) */
static TvmStatus find_function(TvmSession *session, const TvmValue *args) {
    const char *name = ((const TvmString *)args[0].as_object)->data;
    TvmValue function = tvm_value_object(tvm_function_find(name));
    if (!function.as_object) return tvm_fail("no function '%s' is registered on the device", name);
    return keep_and_reply(session, &function);
}

/* ---- Modules ---- */

static TvmStatus instantiate(TvmSession *session, const TvmModule *module) {
    TvmValue kind = tvm_map_get(module->notes, "kind"), part = module->parts->items[0];
    bool is_kernel = kind.type == TVM_TYPE_STRING && part.type == tvm_executable_type() &&
                     strcmp(((const TvmString *)kind.as_object)->data, "kernel") == 0;
    TvmValue loaded = tvm_value_object(is_kernel ? (void *)tvm_instance_new(part.as_pointer)
                                                 : (void *)tvm_model_new(part.as_object));
    int64_t handle = loaded.as_object ? keep(session, loaded) : -1;
    TvmStatus status =
        handle < 0 ? TVM_FAILED : tvm_session_describe(session, module, handle, loaded);
    tvm_value_release(loaded);
    return status;
}

static TvmSource source_of(TvmValue string) {
    const TvmString *bytes = string.as_pointer;
    return tvm_bytes_source(bytes->data, bytes->size);
}

/* (module, weights or ""). If it needs weights and has none, the reply is their file's name. */
static TvmStatus load(TvmSession *session, const TvmValue *args) {
    TvmSource code = source_of(args[0]), weights = source_of(args[1]);
    TvmModule *module = weights.size ? tvm_module_load(&code, &weights) : tvm_module_open(&code);
    if (!module) return TVM_FAILED;
    TvmStatus status = TVM_OK;
    if (module->missing_weights)
        tvm_wire_put_text(&session->reply, module->missing_weights);
    else
        status = instantiate(session, module);
    tvm_object_release(module);
    return status;
}

/* ---- A model's state ---- */

static TvmStatus reset(TvmSession *session, const TvmValue *args) {
    (void)session;
    return tvm_model_reset(args[0].as_pointer);
}

static TvmStatus seed(TvmSession *session, const TvmValue *args) {
    (void)session;
    return tvm_model_seed(args[0].as_pointer, (uint64_t)args[1].as_int);
}

static TvmStatus get_state(TvmSession *session, const TvmValue *args) {
    size_t size = 0;
    if (tvm_model_get_state(args[0].as_pointer, NULL, 0, &size)) return TVM_FAILED;
    void *place = tvm_wire_put_string(&session->reply, size);
    return tvm_model_get_state(args[0].as_pointer, place, size, &size);
}

static TvmStatus set_state(TvmSession *session, const TvmValue *args) {
    (void)session;
    const TvmString *bytes = args[1].as_pointer;
    return tvm_model_set_state(args[0].as_pointer, bytes->data, bytes->size);
}

/* ---- Requests ---- */

/* A letter for each argument: a tag of the wire, M for a model, or * for anything. */
static const struct {
    const char *name, *types;
    TvmStatus (*answer)(TvmSession *session, const TvmValue *args);
} operations[] = {
    {"hello", "", hello},
    {"set_threads", "i", set_threads},
    {"load", "ss", load},
    {"find_function", "s", find_function},
    {"keep", "t", keep_and_reply},
    {"fetch", "t", fetch},
    {"release", "l", release},
    {"call", "*l", tvm_session_call},
    {"time", "*lf", tvm_session_time},
    {"repeat", "*li", tvm_session_repeat},
    {"profile", "Mlf", tvm_session_profile},
    {"reset", "M", reset},
    {"seed", "Mi", seed},
    {"get_state", "M", get_state},
    {"set_state", "Ms", set_state},
};

static bool has_type(TvmValue value, char letter) {
    switch (letter) {
    case TVM_WIRE_INT: return value.type == TVM_TYPE_INT;
    case TVM_WIRE_FLOAT: return value.type == TVM_TYPE_FLOAT;
    case TVM_WIRE_STRING: return value.type == TVM_TYPE_STRING;
    case TVM_WIRE_LIST: return value.type == TVM_TYPE_ARRAY;
    case TVM_WIRE_TENSOR: return value.type == TVM_TYPE_TENSOR;
    case 'M': return value.type == tvm_model_type();
    default: return true;
    }
}

static TvmStatus dispatch(TvmSession *session, TvmValue request) {
    const TvmArray *list = request.as_pointer;
    if (request.type != TVM_TYPE_ARRAY || list->count == 0 || !has_type(list->items[0], 's'))
        return tvm_fail("the request is malformed");
    const char *name = ((const TvmString *)list->items[0].as_object)->data;
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        if (strcmp(operations[i].name, name) != 0) continue;
        const char *types = operations[i].types;
        bool fits = (size_t)list->count == 1 + strlen(types);
        for (int place = 0; fits && types[place]; place++)
            fits = has_type(list->items[1 + place], types[place]);
        if (!fits) return tvm_fail("the arguments of the operation '%s' are wrong", name);
        return operations[i].answer(session, list->items + 1);
    }
    return tvm_fail("this server has no operation '%s'", name);
}

static void grow(TvmWireWriter *writer, size_t capacity) {
    capacity += capacity / 2 + TVM_SERVER_SPARE_BYTES;
    char *bytes = tvm_memory_allocate_aligned(capacity);
    if (!bytes) return;
    if (writer->size > 0) memcpy(bytes, writer->bytes, writer->size);
    tvm_free(writer->bytes);
    writer->bytes = bytes;
    writer->capacity = capacity;
}

/* Frees the payload before the work starts, since a module's may be large. */
static TvmStatus answer(TvmSession *session, TvmWireReader payload) {
    TvmValue request;
    TvmStatus status = tvm_session_read(session, &payload, &request);
    tvm_free(payload.bytes);
    if (status == TVM_OK) status = dispatch(session, request);
    tvm_value_release(request);
    if (session->reply.size == 0) tvm_wire_put(&session->reply, TVM_WIRE_NONE, 0);
    if (status != TVM_OK || !session->reply.is_full) return status;
    return tvm_fail("the device has no memory left for the reply");
}

void tvm_serve(const TvmLine *line) {
    TvmSession session = {.line = line};
    tvm_frame_send(line, TVM_FRAME_STARTED, 0, NULL, 0);
    for (TvmFrame frame; tvm_frame_await(line, &frame);) {
        bool is_possible = frame.size <= TVM_MOST_PAYLOAD_BYTES && frame.size <= PTRDIFF_MAX;
        char *payload = is_possible ? tvm_memory_allocate_aligned((size_t)frame.size) : NULL;
        if (!payload) {
            tvm_frame_send_failure(line, &frame, "the device has no memory left for the request");
            continue;
        }
        if (!tvm_frame_receive(line, &frame, payload)) {
            tvm_free(payload);
            continue;
        }
        session.reply = (TvmWireWriter){.grow = grow};
        if (answer(&session, (TvmWireReader){.bytes = payload, .size = (size_t)frame.size}))
            tvm_frame_send_failure(line, &frame, tvm_error_message());
        else
            tvm_frame_send(line, TVM_FRAME_RESULT, frame.sequence, session.reply.bytes,
                           session.reply.size);
        tvm_free(session.reply.bytes);
    }
    tvm_object_release(session.kept);
}
