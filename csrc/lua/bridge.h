/* csrc/lua/bridge.h: what a file that offers C to Lua needs.
 *
 * Lua raises by longjmp. So a function that is called from Lua first checks its arguments, then
 * does its work and lets go of what it owns, and only then pushes or raises. */
#ifndef TVM_LUA_BRIDGE_H
#define TVM_LUA_BRIDGE_H

#include "lua/compat.h"
#include "tvm/runtime.h"

/* ---- Errors ---- */

/* Raises the thread's error. One that came from a Lua callback is raised as the same value; any
 * other starts with the position of the nearest caller outside the library. */
_Noreturn void tvm_lua_raise(lua_State *L);
/* tvm_fail, then tvm_lua_raise. */
#define TVM_LUA_FAIL(L, ...) (tvm_fail(__VA_ARGS__), tvm_lua_raise(L))

static inline void tvm_lua_check(lua_State *L, TvmStatus status) {
    if (status != TVM_OK) tvm_lua_raise(L);
}

/* ---- From Lua ---- */

/* The userdata that stands for an object. */
typedef struct TvmLuaHandle {
    const void *mark;  /* tells ours from other userdata without a look at the metatable */
    TvmObject *object; /* NULL once it is freed */
    TvmObject *held;   /* the reference, which may outlast `object` */
    int32_t type;
} TvmLuaHandle;

extern const char tvm_lua_handle_mark;

static inline TvmLuaHandle *tvm_lua_to_handle(lua_State *L, int index) {
    TvmLuaHandle *handle = lua_touserdata(L, index);
    bool has_size = handle && lua_rawlen(L, index) == sizeof(TvmLuaHandle);
    return has_size && handle->mark == &tvm_lua_handle_mark ? handle : NULL;
}

/* The object of that type at `index`, borrowed while it is on the stack; otherwise NULL. */
static inline void *tvm_lua_to_object(lua_State *L, int index, int32_t type) {
    const TvmLuaHandle *handle = tvm_lua_to_handle(L, index);
    return handle && handle->type == type ? handle->object : NULL;
}

/* The same, but raises "<what> must be a Tensor, not a table". */
void *tvm_lua_check_object(lua_State *L, int index, int32_t type, const char *what);

static inline TvmTensor *tvm_lua_check_tensor(lua_State *L, int index, const char *what) {
    return tvm_lua_check_object(L, index, TVM_TYPE_TENSOR, what);
}

/* For messages: "nil", "a table", "an Add", "a freed Tensor". Valid until the next call. */
const char *tvm_lua_describe(lua_State *L, int index);
/* Gives the caller any Lua value that can cross, or fails and gives none. Never raises. */
TvmStatus tvm_lua_to_value(lua_State *L, int index, TvmValue *result);

/* ---- To Lua ---- */

/* Pushes a value that something else keeps alive. */
void tvm_lua_push(lua_State *L, TvmValue value);
/* Pushes a value and releases it, even if Lua raises. */
void tvm_lua_push_owned(lua_State *L, TvmValue value);
/* The same for several, which are all released even if one cannot be pushed. */
void tvm_lua_push_all_owned(lua_State *L, const TvmValue *values, int count);
/* The same for the result of a `_new` function; NULL raises its error. */
void tvm_lua_push_new(lua_State *L, void *object);
/* Pushes a table with the List metatable, and room for `count` items. */
void tvm_lua_new_list(lua_State *L, int count);
/* Adds methods, and getters (which may be NULL), to the class of that name. */
void tvm_lua_extend_class(lua_State *L, const char *name, const luaL_Reg *methods,
                          const luaL_Reg *getters);

/* ---- Calls that may come back to Lua ---- */

typedef struct TvmLuaCall {
    lua_State *L;
    struct TvmLuaCall *outer;
    struct TvmLuaCall **innermost; /* the thread's variable, which is slow to find */
} TvmLuaCall;

extern _Thread_local TvmLuaCall *tvm_lua_innermost_call __attribute__((visibility("hidden")));

/* Lua callbacks run, on L, only between these two. Nothing may raise between them. */
static inline void tvm_lua_enter(lua_State *L, TvmLuaCall *call) {
    TvmLuaCall **innermost = &tvm_lua_innermost_call;
    *call = (TvmLuaCall){L, *innermost, innermost};
    *innermost = call;
}

static inline void tvm_lua_leave(const TvmLuaCall *call) {
    *call->innermost = call->outer;
}

#endif
