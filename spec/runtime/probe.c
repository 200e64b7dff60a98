/* spec/runtime/probe.c: the C side of the runtime's specs, as packed functions "probe.*".
 *
 * It uses the runtime as a plug-in or an embedding program would. */
#include "runtime/memory.h"

#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define UNUSED __attribute__((unused))

#define PROBE(name)                                                                                \
    static TvmStatus name(void *handle, const TvmValue *args, int32_t count, TvmValue *result);    \
    __attribute__((constructor)) static void register_##name(void) {                               \
        TvmFunction *function = tvm_function_new(name, NULL, NULL);                                \
        tvm_function_register("probe." #name, function);                                           \
        tvm_object_release(function);                                                              \
    }                                                                                              \
    static TvmStatus name(UNUSED void *handle, UNUSED const TvmValue *args, UNUSED int32_t count,  \
                          UNUSED TvmValue *result)

static TvmStatus give(TvmValue *result, TvmValue value) {
    *result = value;
    return TVM_OK;
}

static const char *text_of(TvmValue value) {
    return ((const TvmString *)value.as_object)->data;
}

static void run_on_thread(void *(*body)(void *data), void *data) {
    pthread_t thread;
    pthread_create(&thread, NULL, body, data);
    pthread_join(thread, NULL);
}

/* ---- Values ---- */

PROBE(nothing) {
    return TVM_OK;
}

PROBE(echo) {
    return give(result, tvm_value_retain(args[0]));
}

PROBE(pack) {
    return give(result, tvm_value_object(tvm_array_new(args, count)));
}

PROBE(dtype) {
    *result = tvm_value_dtype((DLDataType){0});
    return tvm_dtype_parse(text_of(args[0]), &result->as_dtype);
}

PROBE(bytes_in_use) {
    return give(result, tvm_value_int((int64_t)tvm_memory_in_use()));
}

/* (keys, wanted): maps each key to its position, and gives the map's values, then one look-up. */
PROBE(map_positions) {
    enum { MOST = 8 };
    const TvmArray *given = args[0].as_pointer;
    TvmString *keys[MOST];
    TvmValue positions[MOST];
    for (int64_t i = 0; i < given->count; i++) {
        keys[i] = given->items[i].as_pointer;
        positions[i] = tvm_value_int(i + 1);
    }
    TvmMap *map = tvm_map_new(keys, positions, given->count);
    TvmArray *answer = tvm_array_new(NULL, 2);
    answer->items[0] = tvm_value_object(tvm_array_new(map->values, map->count));
    answer->items[1] = tvm_map_get(map, text_of(args[1]));
    tvm_object_release(map);
    return give(result, tvm_value_object(answer));
}

/* (value, depth): the value inside that many arrays. */
PROBE(nest) {
    *result = tvm_value_retain(args[0]);
    for (int64_t level = 0; level < args[1].as_int; level++) {
        TvmValue inner = *result;
        *result = tvm_value_object(tvm_array_new(&inner, 1));
        tvm_value_release(inner);
    }
    return TVM_OK;
}

/* ---- A type of object, with one field ---- */

typedef struct Box {
    TvmObject object;
    TvmValue content;
} Box;

static int32_t box_type;

static bool get_box_field(const TvmObject *self, const char *name, TvmValue *result) {
    if (strcmp(name, "content") != 0) return false;
    *result = tvm_value_retain(((const Box *)self)->content);
    return true;
}

__attribute__((constructor)) static void register_box_type(void) {
    static const TvmTypeInfo info = {"Box", "Container", get_box_field};
    box_type = tvm_type_register(-1, &info);
}

static void delete_box(void *self, UNUSED int flags) {
    tvm_value_release(((Box *)self)->content);
    tvm_free(self);
}

PROBE(box) {
    Box *box = tvm_object_new(sizeof(Box), box_type, delete_box);
    box->content = tvm_value_retain(args[0]);
    return give(result, tvm_value_object(box));
}

/* ---- Calls ---- */

PROBE(fail) {
    return tvm_fail("%s", text_of(args[0]));
}

PROBE(call) {
    return tvm_function_call(args[0].as_pointer, args + 1, count - 1, result);
}

static struct {
    const TvmValue *args;
    TvmValue *result;
    TvmStatus status;
} fiber_call;

static void run_fiber(void) {
    fiber_call.status =
        tvm_function_call(fiber_call.args[0].as_pointer, fiber_call.args + 1, 1, fiber_call.result);
}

/* (function, argument): calls it on a stack outside the thread's, as a game's job system does. */
PROBE(call_on_fiber) {
    static char stack[1 << 20];
    ucontext_t caller, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &caller;
    makecontext(&fiber, run_fiber, 0);
    fiber_call.args = args;
    fiber_call.result = result;
    swapcontext(&caller, &fiber);
    return fiber_call.status;
}

PROBE(call_named) {
    return tvm_function_call(tvm_function_find(text_of(args[0])), args + 1, count - 1, result);
}

PROBE(call_adding_context) {
    tvm_function_call(args[0].as_pointer, NULL, 0, result);
    return tvm_fail("context: %s", tvm_error_message());
}

/* (function, tensor): calls the function, and then reads the tensor's first element. */
PROBE(call_then_read) {
    const TvmTensor *tensor = args[1].as_pointer;
    if (tvm_function_call(args[0].as_pointer, NULL, 0, result) != TVM_OK) return TVM_FAILED;
    return give(result, tvm_element_load(tensor->dl.dtype, tensor->dl.data));
}

/* (function, ...): passes each tensor as a bare DLTensor. */
PROBE(lend) {
    enum { MOST = 8 };
    TvmValue lent[MOST];
    for (int32_t i = 1; i < count; i++) {
        lent[i - 1] = args[i];
        if (args[i].type != TVM_TYPE_TENSOR) continue;
        TvmTensor *tensor = args[i].as_pointer;
        lent[i - 1] = (TvmValue){.type = TVM_TYPE_DLTENSOR, .as_pointer = &tensor->dl};
    }
    return tvm_function_call(args[0].as_pointer, lent, count - 1, result);
}

/* Takes the arguments of call_named, and replaces the first with whether that succeeded. */
static void *call_named_for_success(void *data) {
    TvmArray *args = data;
    TvmValue result;
    TvmStatus status = call_named(NULL, args->items, (int32_t)args->count, &result);
    tvm_value_release(args->items[0]);
    args->items[0] = tvm_value_bool(status == TVM_OK);
    return NULL;
}

PROBE(call_named_on_thread) {
    TvmArray *copy = tvm_array_new(args, count);
    run_on_thread(call_named_for_success, copy);
    *result = copy->items[0];
    tvm_object_release(copy);
    return TVM_OK;
}

/* Replaces the function with the message of its failure. */
static void *call_for_message(void *data) {
    TvmValue *value = data;
    if (tvm_function_call(value->as_pointer, NULL, 0, value) == TVM_OK) return NULL;
    *value = tvm_value_object(tvm_string_new(tvm_error_message(), strlen(tvm_error_message())));
    return NULL;
}

PROBE(call_on_thread) {
    *result = args[0];
    run_on_thread(call_for_message, result);
    return TVM_OK;
}

static TvmValue kept;

PROBE(keep) {
    kept = tvm_value_retain(args[0]);
    return TVM_OK;
}

PROBE(call_kept) {
    return tvm_function_call(kept.as_pointer, args, count, result);
}

static void *release_kept(UNUSED void *data) {
    tvm_value_release(kept);
    kept = tvm_value_none();
    return NULL;
}

PROBE(release_on_thread) {
    run_on_thread(release_kept, NULL);
    return TVM_OK;
}

/* ---- DLPack ---- */

static int32_t produced[7];
static int deletions;

static void count_deletion(DLManagedTensor *managed) {
    deletions++;
    free(managed);
}

/* (rank, device): 1 to 6 in two rows, after a byte offset, with no strides. */
PROBE(import) {
    static int64_t shape[] = {2, 3};
    for (int i = 0; i < 7; i++) {
        produced[i] = i;
    }
    DLManagedTensor *managed = calloc(1, sizeof *managed);
    managed->deleter = count_deletion;
    managed->dl_tensor = (DLTensor){.data = produced,
                                    .device = {(DLDeviceType)args[1].as_int, 0},
                                    .ndim = (int)args[0].as_int,
                                    .dtype = {kDLInt, 32, 1},
                                    .shape = shape,
                                    .byte_offset = sizeof produced[0]};
    *result = tvm_value_object(tvm_tensor_from_dlpack(managed));
    if (result->as_object) return TVM_OK;
    free(managed);
    return TVM_FAILED;
}

/* The description is reused once it has been imported. */
PROBE(import_without_deleter) {
    static DLManagedTensor managed;
    managed = (DLManagedTensor){
        .dl_tensor = {.data = produced, .device = {kDLCPU, 0}, .dtype = {kDLInt, 32, 1}}};
    TvmTensor *tensor = tvm_tensor_from_dlpack(&managed);
    managed.deleter = count_deletion;
    return give(result, tvm_value_object(tensor));
}

PROBE(last_produced) {
    return give(result, tvm_value_int(produced[6]));
}

PROBE(deletion_count) {
    return give(result, tvm_value_int(deletions));
}

PROBE(export_and_import) {
    DLManagedTensor *managed = tvm_tensor_to_dlpack(args[0].as_pointer);
    return give(result, tvm_value_object(tvm_tensor_from_dlpack(managed)));
}

/* ---- Other Lua states ---- */

typedef struct Script {
    const char *code;
    int64_t number;
    int64_t allocations_left; /* negative for no limit */
    TvmValue answer;
} Script;

static void *allocate_for_lua(void *data, void *block, UNUSED size_t old_size, size_t size) {
    Script *script = data;
    if (size == 0) {
        free(block);
        return NULL;
    }
    if (script->allocations_left == 0) return NULL;
    script->allocations_left--;
    return realloc(block, size);
}

/* The code takes the number, and returns a function. Only that runs under the limit. */
static void *run_script(void *data) {
    Script *script = data;
    int64_t limit = script->allocations_left;
    script->allocations_left = -1;
    lua_State *L = lua_newstate(allocate_for_lua, script);
    luaL_openlibs(L);
    luaL_loadstring(L, script->code);
    lua_pushinteger(L, script->number);
    if (lua_pcall(L, 1, 1, 0) == LUA_OK) {
        script->allocations_left = limit;
        lua_pcall(L, 0, 1, 0);
        script->allocations_left = -1;
    }
    size_t size;
    const char *answer = luaL_tolstring(L, -1, &size);
    script->answer = tvm_value_object(tvm_string_new(answer, size));
    lua_close(L);
    return NULL;
}

/* (code, count, allocations?): runs that many states at once, and gives their answers as text. */
PROBE(run_states) {
    enum { MOST = 8 };
    Script scripts[MOST];
    pthread_t threads[MOST];
    TvmArray *answers = tvm_array_new(NULL, args[1].as_int);
    for (int64_t i = 0; i < answers->count; i++) {
        scripts[i] = (Script){text_of(args[0]), i + 1, count > 2 ? args[2].as_int : -1, {0}};
        pthread_create(&threads[i], NULL, run_script, &scripts[i]);
    }
    for (int64_t i = 0; i < answers->count; i++) {
        pthread_join(threads[i], NULL);
        answers->items[i] = scripts[i].answer;
    }
    return give(result, tvm_value_object(answers));
}
