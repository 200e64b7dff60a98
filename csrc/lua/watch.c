/* csrc/lua/watch.c: a debug hook that holds for one scope, for lua/tvm/te/mistakes.lua.
 *
 * debug.sethook cannot put back a hook that a debugger or a profiler set from C. And a hook that
 * is removed by Lua code first runs on that code, where an error in it would leave it set. */
#include "lua/internal.h"

#ifndef TVM_RUNTIME_ALONE

#define SCOPE "tvm.WatchScope"

/* The hook that a scope replaced. Its user value is the watcher that it replaced. */
typedef struct Scope {
    lua_Hook hook;
    int mask, count;
} Scope;

static void push_watcher(lua_State *L) {
    tvm_lua_push_table(L, TVM_LUA_WATCHERS);
    lua_pushthread(L);
    lua_rawget(L, -2);
    lua_replace(L, -2);
}

/* Allocates only the first time for each coroutine. */
static void set_watcher(lua_State *L, int index) {
    tvm_lua_push_table(L, TVM_LUA_WATCHERS);
    lua_pushthread(L);
    lua_pushvalue(L, index);
    lua_rawset(L, -3);
}

static int close_scope(lua_State *L) {
    const Scope *scope = luaL_checkudata(L, 1, SCOPE);
    lua_sethook(L, scope->hook, scope->mask, scope->count);
    lua_getiuservalue(L, 1, 1);
    set_watcher(L, lua_gettop(L));
    return 0;
}

static void call_watcher(lua_State *L, lua_Debug *event) {
    static const char *const names[] = {[LUA_HOOKCALL] = "call",
                                        [LUA_HOOKRET] = "return",
                                        [LUA_HOOKCOUNT] = "count",
                                        [LUA_HOOKTAILCALL] = "tail call"};
    if (event->event == LUA_HOOKCALL) {
        lua_getinfo(L, "f", event);
        if (lua_tocfunction(L, -1) == close_scope) return;
    }
    push_watcher(L);
    if (!lua_isfunction(L, -1)) { /* a coroutine that was made within a scope inherits the hook */
        lua_sethook(L, NULL, 0, 0);
        return;
    }
    lua_pushstring(L, names[event->event]);
    lua_call(L, 1, 0);
}

/* native.watch(watcher): until the result is closed, calls the function with each call, return and
 * instruction of this coroutine. False suspends the watcher that there is, and otherwise gives nil.
 */
static int watch(lua_State *L) {
    bool is_wanted = lua_toboolean(L, 1);
    if (!is_wanted && lua_gethook(L) != call_watcher) return 0;
    lua_settop(L, 1);
    Scope *scope = lua_newuserdatauv(L, sizeof *scope, 1);
    *scope = (Scope){lua_gethook(L), lua_gethookmask(L), lua_gethookcount(L)};
    luaL_setmetatable(L, SCOPE);
    push_watcher(L);
    lua_setiuservalue(L, 2, 1);
    set_watcher(L, 1);
    lua_sethook(L, is_wanted ? call_watcher : NULL, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, 1);
    lua_settop(L, 2);
    return 1;
}

void tvm_lua_open_watching(lua_State *L) {
    luaL_newmetatable(L, SCOPE);
    lua_pushcfunction(L, close_scope);
    lua_setfield(L, -2, "__close");
    lua_pop(L, 1);
    lua_pushcfunction(L, watch);
    lua_setfield(L, -2, "watch");
}

#else

void tvm_lua_open_watching(lua_State *L) {
    (void)L;
}

#endif
