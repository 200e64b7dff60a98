/* csrc/lua/compat.h: Lua's headers, and each use of the API that differs between 5.4 and LuaJIT.
 *
 * Beyond this file the bridge needs only LuaJIT's API, and lua_absindex, lua_rawgetp, lua_rawsetp,
 * lua_rawlen and luaL_tolstring. */
#ifndef TVM_LUA_COMPAT_H
#define TVM_LUA_COMPAT_H

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

#if LUA_VERSION_NUM == 501 && defined(TVM_RUNTIME_ALONE) && __has_include(<luajit.h>)
#include "lua/compat_luajit.h"
#elif LUA_VERSION_NUM != 504
#error "tvm needs Lua 5.4 (luarocks --lua-version 5.4); only the runtime alone also takes LuaJIT"
#else

static inline void *tvm_lua_new_userdata(lua_State *L, size_t size) {
    return lua_newuserdatauv(L, size, 0);
}

/* As lua_rawget and lua_rawgetp, and returns the type of what was pushed. */
static inline int tvm_lua_raw_get(lua_State *L, int index) {
    return lua_rawget(L, index);
}

static inline int tvm_lua_raw_get_pointer(lua_State *L, int index, const void *key) {
    return lua_rawgetp(L, index, key);
}

/* Whether the number at `index` crosses the bridge as an integer. */
static inline bool tvm_lua_is_integer(lua_State *L, int index) {
    return lua_isinteger(L, index);
}

/* Takes an integer or a whole float, and no string. */
static inline bool tvm_lua_to_whole(lua_State *L, int index, int64_t *result) {
    int is_whole = 0;
    *result = lua_type(L, index) == LUA_TNUMBER ? lua_tointegerx(L, index, &is_whole) : 0;
    return is_whole;
}

/* Any 64 bits, such as a seed. */
static inline void tvm_lua_push_bits(lua_State *L, uint64_t bits) {
    lua_pushinteger(L, (lua_Integer)bits);
}

static inline bool tvm_lua_to_bits(lua_State *L, int index, uint64_t *bits) {
    return tvm_lua_to_whole(L, index, (int64_t *)bits);
}

/* False if the user stopped it, and inside a finalizer. */
static inline bool tvm_lua_collector_is_running(lua_State *L) {
    return lua_gc(L, LUA_GCISRUNNING) > 0;
}

static inline bool tvm_lua_is_finalizing(lua_State *L) {
    return lua_gc(L, LUA_GCISRUNNING) < 0;
}

#endif
#endif
