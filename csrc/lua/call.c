/* csrc/lua/call.c: Lua calling a packed function.
 *
 * Objects are borrowed from the stack, so a call with only objects and numbers allocates nothing
 * and changes no reference count. */
#include "lua/internal.h"

enum { ARGUMENTS_ON_STACK = 16 };

_Thread_local TvmLuaCall *tvm_lua_innermost_call;

const TvmLuaCall *tvm_lua_current_call(void) {
    return tvm_lua_innermost_call;
}

/* Releases the strings, arrays, maps and functions that were made for a call. */
static void release_converted(lua_State *L, const TvmValue *args, int count) {
    for (int i = 0; i < count; i++) {
        if (lua_type(L, i + 1) != LUA_TUSERDATA) tvm_value_release(args[i]);
    }
    tvm_lua_drop_released(L);
}

/* Returns whether any argument has to be released. */
static bool convert_arguments(lua_State *L, TvmValue *args, int count) {
    bool owns_any = false;
    for (int i = 0; i < count; i++) {
        const TvmLuaHandle *handle = tvm_lua_to_handle(L, i + 1);
        if (handle && handle->object) {
            args[i] = (TvmValue){.type = handle->type, .as_object = handle->object};
        } else if (tvm_lua_to_value(L, i + 1, &args[i]) == TVM_OK) {
            owns_any |= args[i].type >= TVM_TYPE_FIRST_OBJECT;
        } else {
            release_converted(L, args, i);
            TVM_LUA_FAIL(L, "argument %d: %s", i + 1, tvm_error_message());
        }
    }
    return owns_any;
}

static TvmFunction *function_of_closure(lua_State *L, int index) {
    if (lua_tocfunction(L, index) != tvm_lua_call_packed) return NULL;
    lua_getupvalue(L, index, 1);
    TvmFunction *function = tvm_lua_to_object(L, -1, TVM_TYPE_FUNCTION);
    lua_pop(L, 1);
    return function;
}

TvmFunction *tvm_lua_to_packed(lua_State *L, int index) {
    if (!lua_istable(L, index) || !lua_getmetatable(L, index)) return function_of_closure(L, index);
    lua_rawgeti(L, -1, 1);
    TvmFunction *function = function_of_closure(L, -1);
    lua_pop(L, 2);
    return function;
}

int tvm_lua_call_packed(lua_State *L) {
    const TvmLuaHandle *handle = lua_touserdata(L, lua_upvalueindex(1));
    const TvmFunction *function = (const TvmFunction *)handle->object;
    if (!function) TVM_LUA_FAIL(L, "the function has been collected");

    int count = lua_gettop(L);
    TvmValue few[ARGUMENTS_ON_STACK];
    TvmValue *args =
        count <= ARGUMENTS_ON_STACK ? few : tvm_lua_new_userdata(L, (size_t)count * sizeof *args);
    bool owns_any = convert_arguments(L, args, count);

    TvmValue result = tvm_value_none();
    TvmLuaCall call;
    tvm_lua_enter(L, &call);
    TvmStatus status = function->call(function->handle, args, count, &result);
    tvm_lua_leave(&call);

    if (owns_any) release_converted(L, args, count);
    if (status != TVM_OK) {
        tvm_value_release(result);
        tvm_lua_raise(L);
    }
    if (result.type == TVM_TYPE_NONE) {
        lua_pushnil(L);
    } else {
        tvm_lua_push_owned(L, result);
    }
    return 1;
}
