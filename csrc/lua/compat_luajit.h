/* csrc/lua/compat_luajit.h: what compat.h describes, for LuaJIT, whose numbers are all doubles. */
#ifndef TVM_LUA_COMPAT_LUAJIT_H
#define TVM_LUA_COMPAT_LUAJIT_H

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define lua_rawlen lua_objlen

static inline int lua_absindex(lua_State *L, int index) {
    return index > 0 || index <= LUA_REGISTRYINDEX ? index : lua_gettop(L) + 1 + index;
}

static inline void lua_rawgetp(lua_State *L, int index, const void *key) {
    index = lua_absindex(L, index);
    lua_pushlightuserdata(L, (void *)key);
    lua_rawget(L, index);
}

static inline void lua_rawsetp(lua_State *L, int index, const void *key) {
    index = lua_absindex(L, index);
    lua_pushlightuserdata(L, (void *)key);
    lua_insert(L, -2);
    lua_rawset(L, index);
}

static inline const char *luaL_tolstring(lua_State *L, int index, size_t *size) {
    index = lua_absindex(L, index);
    if (luaL_callmeta(L, index, "__tostring")) {
        if (!lua_isstring(L, -1)) luaL_error(L, "'__tostring' must return a string");
    } else if (lua_isstring(L, index)) {
        lua_pushvalue(L, index);
    } else if (lua_isboolean(L, index)) {
        lua_pushstring(L, lua_toboolean(L, index) ? "true" : "false");
    } else {
        lua_pushstring(L, lua_isnoneornil(L, index) ? "nil" : luaL_typename(L, index));
    }
    return lua_tolstring(L, -1, size);
}

static inline void *tvm_lua_new_userdata(lua_State *L, size_t size) {
    return lua_newuserdata(L, size);
}

static inline int tvm_lua_raw_get(lua_State *L, int index) {
    lua_rawget(L, index);
    return lua_type(L, -1);
}

static inline int tvm_lua_raw_get_pointer(lua_State *L, int index, const void *key) {
    lua_rawgetp(L, index, key);
    return lua_type(L, -1);
}

static inline bool tvm_lua_to_whole(lua_State *L, int index, int64_t *result) {
    double number = lua_tonumber(L, index);
    bool fits = lua_type(L, index) == LUA_TNUMBER && number >= -0x1p63 && number < 0x1p63;
    *result = fits ? (int64_t)number : 0;
    return fits && (double)*result == number;
}

/* Minus zero stays a float, so that it keeps its sign. */
static inline bool tvm_lua_is_integer(lua_State *L, int index) {
    int64_t whole;
    return tvm_lua_to_whole(L, index, &whole) &&
           (whole != 0 || !__builtin_signbit(lua_tonumber(L, index)));
}

/* Bits that a double cannot hold are a string of decimal digits. */
static inline void tvm_lua_push_bits(lua_State *L, uint64_t bits) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, bits);
    if (bits >> 53) lua_pushstring(L, digits);
    if (!(bits >> 53)) lua_pushnumber(L, (double)bits);
}

static inline bool tvm_lua_to_bits(lua_State *L, int index, uint64_t *bits) {
    if (lua_type(L, index) != LUA_TSTRING) return tvm_lua_to_whole(L, index, (int64_t *)bits);
    const char *digits = lua_tostring(L, index);
    char *end;
    errno = 0;
    *bits = strtoull(digits, &end, 10);
    return end != digits && !*end && !errno;
}

static inline bool tvm_lua_collector_is_running(lua_State *L) {
    return lua_gc(L, LUA_GCISRUNNING, 0) > 0;
}

/* LuaJIT does not tell a finalizer from a collector that the user has stopped. */
static inline bool tvm_lua_is_finalizing(lua_State *L) {
    return !tvm_lua_collector_is_running(L);
}

#endif
