/* csrc/lua/callback.c: C calling a Lua function.
 *
 * The function runs under lua_pcall, on the coroutine that is calling C at that moment. A thread
 * that is in no call from the function's state gets an error instead. */
#include "lua/internal.h"
#include "runtime/memory.h"
#include "runtime/tensor.h"

#include <stdatomic.h>
#include <string.h>

/* Stack slots that a callback uses before it is protected. */
enum { WORKING_SLOTS = 6 };

typedef struct Invocation {
    const TvmValue *args;
    int32_t count;
    TvmValue *result;
} Invocation;

/* Lua could keep a view of a borrowed DLTensor past the call, so it gets a copy. What it changed
 * is written back; an input may be read-only, or shared with other threads. */
static TvmStatus write_back(const DLTensor *borrowed, const DLTensor *copy) {
    TvmSpan span = tvm_tensor_span(borrowed);
    bool is_unchanged =
        span.begin == span.end ||
        (tvm_is_on_host(borrowed) && tvm_tensor_is_compact(borrowed) &&
         memcmp(tvm_tensor_get_first(borrowed), copy->data, span.end - span.begin) == 0);
    return is_unchanged ? TVM_OK : tvm_tensor_copy(borrowed, copy);
}

/* Takes the function and the Invocation. */
static int invoke_protected(lua_State *L) {
    const Invocation *invocation = lua_touserdata(L, 2);
    const TvmValue *args = invocation->args;
    int count = invocation->count, first = lua_gettop(L) + 1;
    luaL_checkstack(L, 2 * count + LUA_MINSTACK, "too many arguments for a Lua function");
    for (int i = 0; i < count; i++) {
        if (args[i].type == TVM_TYPE_DLTENSOR) {
            const DLTensor *borrowed = args[i].as_pointer;
            tvm_lua_push_new(L, tvm_tensor_copy_new(borrowed, borrowed->dtype));
        } else {
            tvm_lua_push(L, args[i]);
        }
    }
    lua_pushvalue(L, 1);
    for (int i = 0; i < count; i++) {
        lua_pushvalue(L, first + i);
    }
    lua_call(L, count, 1);

    for (int i = 0; i < count; i++) {
        if (args[i].type != TVM_TYPE_DLTENSOR) continue;
        const TvmTensor *copy = tvm_lua_check_tensor(L, first + i, "a Lua function's argument");
        tvm_lua_check(L, write_back(args[i].as_pointer, &copy->dl));
    }
    if (tvm_lua_to_value(L, -1, invocation->result) != TVM_OK) {
        TVM_LUA_FAIL(L, "a Lua function's result: %s", tvm_error_message());
    }
    return 0;
}

/* Runs `body`, which takes the handle and the Invocation, and finds the function by the handle. */
static TvmStatus invoke(lua_State *L, lua_CFunction body, void *handle, Invocation invocation) {
    if (!lua_checkstack(L, WORKING_SLOTS)) return tvm_fail("Lua's stack is full");
    lua_pushcfunction(L, body);
    lua_pushlightuserdata(L, handle);
    lua_pushlightuserdata(L, &invocation);
    return lua_pcall(L, 2, 0, 0) == LUA_OK ? TVM_OK : tvm_lua_fail_with_value(L);
}

static void release_handle(void *handle) {
    tvm_object_release(handle);
}

/* ---- Functions that are passed as values ---- */

static int invoke_reference_protected(lua_State *L) {
    if (!tvm_lua_push_reference(L, lua_touserdata(L, 1))) {
        TVM_LUA_FAIL(L, "a Lua function can be called only from its own Lua state");
    }
    lua_replace(L, 1);
    return invoke_protected(L);
}

static TvmStatus call_reference(void *handle, const TvmValue *args, int32_t count,
                                TvmValue *result) {
    const TvmLuaCall *call = tvm_lua_current_call();
    if (!call) {
        return tvm_fail(
            "a Lua function can be called only on the thread that is running its state");
    }
    return invoke(call->L, invoke_reference_protected, handle, (Invocation){args, count, result});
}

TvmFunction *tvm_lua_callback_new(lua_State *L, int index) {
    TvmLuaReference *reference = tvm_lua_reference_new(L, index);
    if (!reference) return NULL;
    TvmFunction *function = tvm_function_new(call_reference, reference, release_handle);
    if (!function) tvm_object_release(reference);
    return function;
}

bool tvm_lua_push_callback(lua_State *L, const TvmFunction *function) {
    return function->call == call_reference && tvm_lua_push_reference(L, function->handle);
}

/* ---- Functions that are registered by name ----
 *
 * The process's registry gets a function that holds only the name, and looks it up in the calling
 * state. So C code finds Lua's functions as it finds any other, and each state has its own. */

typedef struct Named {
    atomic_flag is_locked;
    TvmFunction *packed; /* the latest registered, if that needs no Lua state, as a kernel does */
    char name[];
} Named;

static void lock(Named *named) {
    while (atomic_flag_test_and_set(&named->is_locked)) {
    }
}

static void set_packed(Named *named, const TvmFunction *packed) {
    lock(named);
    TvmFunction *earlier = named->packed;
    named->packed = tvm_object_retain(packed);
    atomic_flag_clear(&named->is_locked);
    tvm_object_release(earlier);
}

static TvmStatus call_without_lua(Named *named, const TvmValue *args, int32_t count,
                                  TvmValue *result) {
    lock(named);
    TvmFunction *packed = tvm_object_retain(named->packed);
    atomic_flag_clear(&named->is_locked);
    if (!packed) {
        return tvm_fail("Lua function '%s' can be called only on the thread that is running its "
                        "state",
                        named->name);
    }
    TvmStatus status = tvm_function_call(packed, args, count, result);
    tvm_object_release(packed);
    return status;
}

static int invoke_named_protected(lua_State *L) {
    const Named *named = lua_touserdata(L, 1);
    const Invocation *invocation = lua_touserdata(L, 2);
    tvm_lua_push_table(L, TVM_LUA_FUNCTIONS);
    lua_getfield(L, -1, named->name);
    if (lua_isnil(L, -1)) {
        TVM_LUA_FAIL(L, "function '%s' is not registered in this Lua state", named->name);
    }
    lua_replace(L, 1);
    const TvmFunction *packed = tvm_lua_to_packed(L, 1);
    if (!packed) return invoke_protected(L);
    tvm_lua_check(
        L, tvm_function_call(packed, invocation->args, invocation->count, invocation->result));
    return 0;
}

static TvmStatus call_named(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    const TvmLuaCall *call = tvm_lua_current_call();
    if (!call) return call_without_lua(handle, args, count, result);
    return invoke(call->L, invoke_named_protected, handle, (Invocation){args, count, result});
}

/* NULL on failure. */
static Named *claim_name(const char *name) {
    if (!tvm_function_find(name)) {
        size_t size = strlen(name) + 1;
        Named *named = tvm_memory_allocate(1, sizeof(Named) + size);
        TvmFunction *function = named ? tvm_function_new(call_named, named, tvm_free) : NULL;
        if (!function) {
            tvm_free(named);
            return NULL;
        }
        memcpy(named->name, name, size);
        tvm_function_register(name, function); /* another state may get there first */
        tvm_object_release(function);
    }
    const TvmFunction *registered = tvm_function_find(name);
    if (!registered) return NULL;
    if (registered->call == call_named) return registered->handle;
    tvm_fail("register_func: '%s' is a built-in function; choose another name", name);
    return NULL;
}

static const char *check_name(lua_State *L) {
    size_t size;
    const char *name = luaL_checklstring(L, 1, &size);
    if (strlen(name) != size) TVM_LUA_FAIL(L, "a function's name cannot contain a zero byte");
    return name;
}

/* native.register_function(name, function) */
static int register_function(lua_State *L) {
    const char *name = check_name(L);
    const TvmFunction *packed = tvm_lua_to_packed(L, 2);
    if (!packed && !lua_isfunction(L, 2)) {
        TVM_LUA_FAIL(L, "register_func: '%s' must be a function or a kernel, not %s", name,
                     tvm_lua_describe(L, 2));
    }
    Named *named = claim_name(name);
    if (!named) tvm_lua_raise(L);
    tvm_lua_push_table(L, TVM_LUA_FUNCTIONS);
    lua_pushvalue(L, 2);
    lua_setfield(L, -2, name);
    set_packed(named, packed);
    return 0;
}

/* native.find_function(name): nil if there is none. */
static int find_function(lua_State *L) {
    const char *name = check_name(L);
    const TvmFunction *function = tvm_function_find(name);
    if (function && function->call == call_named) {
        tvm_lua_push_table(L, TVM_LUA_FUNCTIONS);
        lua_getfield(L, -1, name);
    } else {
        tvm_lua_push(L, tvm_value_object(function));
    }
    return 1;
}

void tvm_lua_open_registry(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"register_function", register_function}, {"find_function", find_function}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
