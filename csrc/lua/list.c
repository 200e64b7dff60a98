/* csrc/lua/list.c: the metatable of lists, which print readably and refuse position 0. */
#include "lua/internal.h"

static void make_list(lua_State *L) {
    tvm_lua_push_table(L, TVM_LUA_LIST);
    lua_setmetatable(L, -2);
}

void tvm_lua_new_list(lua_State *L, int count) {
    lua_createtable(L, count, 0);
    make_list(L);
}

static int index_list(lua_State *L) {
    int64_t position;
    if (tvm_lua_to_whole(L, 2, &position) && position == 0) {
        TVM_LUA_FAIL(L, "Lua lists count from 1, so there is no [0]; x:dim(axis) counts from 0");
    }
    return 0;
}

static int list_to_string(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    int count = (int)lua_rawlen(L, 1);
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    for (int position = 1; position <= count; position++) {
        luaL_addstring(&text, position == 1 ? "{ " : ", ");
        lua_rawgeti(L, 1, position);
        luaL_tolstring(L, -1, NULL);
        lua_replace(L, -2);
        luaL_addvalue(&text);
    }
    luaL_addstring(&text, count == 0 ? "{}" : " }");
    luaL_pushresult(&text);
    return 1;
}

/* native.list(t) */
static int as_list(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    make_list(L);
    return 1;
}

void tvm_lua_open_lists(lua_State *L) {
    static const luaL_Reg metamethods[] = {
        {"__index", index_list}, {"__tostring", list_to_string}, {NULL, NULL}};
    tvm_lua_push_table(L, TVM_LUA_LIST);
    luaL_setfuncs(L, metamethods, 0);
    lua_pop(L, 1);
    lua_pushcfunction(L, as_list);
    lua_setfield(L, -2, "list");
}
