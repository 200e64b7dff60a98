/* csrc/lua/threads.c: the number of threads, their spin time, and the clock, for Lua. */
#include "runtime/threads.h"
#include "lua/internal.h"
#include "runtime/platform.h"

static int set_threads(lua_State *L) {
    int64_t count;
    if (!tvm_lua_to_whole(L, 1, &count)) {
        TVM_LUA_FAIL(L, "the number of threads must be an integer, not %s", tvm_lua_describe(L, 1));
    }
    tvm_lua_check(L, tvm_threads_set_count(count));
    return 0;
}

static int get_threads(lua_State *L) {
    int count = tvm_threads_get_count();
    if (!count) tvm_lua_raise(L);
    lua_pushinteger(L, count);
    return 1;
}

static int set_spin(lua_State *L) {
    if (lua_type(L, 1) != LUA_TNUMBER) {
        TVM_LUA_FAIL(L, "the spin time must be a number of seconds, not %s",
                     tvm_lua_describe(L, 1));
    }
    tvm_lua_check(L, tvm_set_spin(lua_tonumber(L, 1)));
    return 0;
}

static int get_spin(lua_State *L) {
    lua_pushnumber(L, tvm_get_spin());
    return 1;
}

static int seconds(lua_State *L) {
    lua_pushnumber(L, tvm_platform_seconds());
    return 1;
}

void tvm_lua_open_threads(lua_State *L) {
    static const luaL_Reg functions[] = {{"set_threads", set_threads}, {"get_threads", get_threads},
                                         {"set_spin", set_spin},       {"get_spin", get_spin},
                                         {"seconds", seconds},         {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
