/* csrc/lua/error.c: errors crossing between C and Lua, in both directions. */
#include "lua/internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Pushes "file:line: " for the nearest Lua caller outside the library, or "" if there is none. */
static int push_position(lua_State *L) {
    size_t library_size = 0;
    tvm_lua_push_slot(L, TVM_LUA_SLOT_LIBRARY);
    const char *library = lua_tolstring(L, -1, &library_size); /* the slot keeps it alive */
    lua_pop(L, 1);
    lua_Debug frame;
    for (int level = 0; lua_getstack(L, level, &frame); level++) {
        lua_getinfo(L, "Sl", &frame);
        if (frame.currentline > 0 &&
            (!library || strncmp(frame.source, library, library_size) != 0)) {
            lua_pushfstring(L, "%s:%d: ", frame.short_src, frame.currentline);
            return 1;
        }
    }
    lua_pushliteral(L, "");
    return 1;
}

_Noreturn void tvm_lua_raise(lua_State *L) {
    luaL_checkstack(L, 4, "raising an error");
    if (tvm_error_payload() == tvm_lua_state_identity(L)) {
        tvm_error_attach(NULL);
        tvm_lua_push_slot(L, TVM_LUA_SLOT_ERROR);
        lua_pushnil(L);
        tvm_lua_set_slot(L, TVM_LUA_SLOT_ERROR);
    } else {
        lua_pushstring(L, tvm_error_message());
        push_position(L);
        lua_insert(L, -2);
        lua_concat(L, 2);
    }
    lua_error(L);
    abort(); /* lua_error does not return, but is not declared so */
}

TvmStatus tvm_lua_fail_with_value(lua_State *L) {
    if (lua_type(L, -1) == LUA_TSTRING) {
        tvm_fail("%s", lua_tostring(L, -1));
    } else {
        tvm_fail("a Lua function raised %s", tvm_lua_describe(L, -1));
    }
    tvm_lua_set_slot(L, TVM_LUA_SLOT_ERROR);
    tvm_error_attach(tvm_lua_state_identity(L));
    return TVM_FAILED;
}

const char *tvm_lua_describe(lua_State *L, int index) {
    static _Thread_local char text[64];
    if (lua_isnoneornil(L, index)) return "nil";
    const TvmLuaHandle *handle = tvm_lua_to_handle(L, index);
    const char *name = handle ? tvm_type_name(handle->type) : luaL_typename(L, index);
    const char *article = strchr("AEIO", name[0]) ? "an" : "a";
    snprintf(text, sizeof text, "%s %s", handle && !handle->object ? "a freed" : article, name);
    return text;
}

/* native.set_library(prefix): chunks whose names start so are the library's own. */
static int set_library(lua_State *L) {
    luaL_checktype(L, 1, LUA_TSTRING);
    lua_settop(L, 1);
    tvm_lua_set_slot(L, TVM_LUA_SLOT_LIBRARY);
    return 0;
}

void tvm_lua_open_errors(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"position", push_position}, {"set_library", set_library}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
