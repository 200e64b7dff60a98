/* csrc/lua/class.c: the classes that Lua code fills in, and the metatables made from them.
 *
 * A type's members come from up to three classes: its own, its family's and "Node". They are
 * merged into one table for each type, so that `object.key` costs one look-up.
 * A class is a proxy, so that a write to it can have them merged again. */
#include "lua/internal.h"

#include <string.h>

static void build_metatable(lua_State *L, int32_t type, int metatable);

/* Pops the value, and stores it under the key below it, which stays. */
static void store_under_key(lua_State *L, int table) {
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
    lua_rawset(L, table);
}

/* ---- Classes ---- */

/* Replaces the proxy on top of the stack with the table that holds its members. */
static void open_proxy(lua_State *L) {
    luaL_getmetafield(L, -1, "__index");
    lua_replace(L, -2);
}

static void rebuild_metatables(lua_State *L) {
    tvm_lua_push_table(L, TVM_LUA_METATABLES);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        build_metatable(L, (int32_t)lua_tointeger(L, -2), lua_gettop(L));
    }
    lua_pop(L, 1);
}

static bool is_key(lua_State *L, int index, const char *key) {
    return lua_type(L, index) == LUA_TSTRING && strcmp(lua_tostring(L, index), key) == 0;
}

/* __newindex of a proxy. Assigning to `getters` adds to them, so that the proxy stays. */
static int set_member(lua_State *L) {
    if (is_key(L, 2, "getters")) {
        luaL_checktype(L, 3, LUA_TTABLE);
        lua_getfield(L, 1, "getters");
        open_proxy(L);
        for (lua_pushnil(L); lua_next(L, 3);) {
            store_under_key(L, 4);
        }
    } else {
        luaL_checktype(L, 2, LUA_TSTRING);
        lua_rawset(L, lua_upvalueindex(1));
    }
    rebuild_metatables(L);
    return 0;
}

/* Replaces the table on top of the stack with a proxy for it. */
static void make_proxy(lua_State *L) {
    lua_newtable(L);
    lua_createtable(L, 0, 2);
    lua_pushvalue(L, -3);
    lua_setfield(L, -2, "__index");
    lua_pushvalue(L, -3);
    lua_pushcclosure(L, set_member, 1);
    lua_setfield(L, -2, "__newindex");
    lua_setmetatable(L, -2);
    lua_replace(L, -2);
}

static void push_class(lua_State *L, const char *name) {
    tvm_lua_push_table(L, TVM_LUA_CLASSES);
    lua_getfield(L, -1, name);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        lua_newtable(L);
        lua_newtable(L);
        make_proxy(L);
        lua_setfield(L, -2, "getters");
        make_proxy(L);
        lua_pushvalue(L, -1);
        lua_setfield(L, -3, name);
    }
    lua_replace(L, -2);
}

void tvm_lua_extend_class(lua_State *L, const char *name, const luaL_Reg *methods,
                          const luaL_Reg *getters) {
    push_class(L, name);
    luaL_setfuncs(L, methods, 0);
    lua_getfield(L, -1, "getters");
    if (getters) luaL_setfuncs(L, getters, 0);
    lua_pop(L, 2);
}

/* ---- Reading an object's members ---- */

/* The upvalues of index_object. In METHODS, a light userdata stands for an entry of GETTERS.
 * FALLBACK is a class's own __index, for keys that nothing has. */
enum { METHODS = 1, GETTERS, FALLBACK };

/* Pushes the field that argument 2 names of argument 1, or returns false. */
static bool push_field(lua_State *L) {
    const TvmLuaHandle *handle = tvm_lua_to_handle(L, 1);
    if (!handle || !handle->object || lua_type(L, 2) != LUA_TSTRING) return false;
    const TvmTypeInfo *info = tvm_type_info(handle->type);
    TvmValue field = tvm_value_none();
    if (!info->get_field || !info->get_field(handle->object, lua_tostring(L, 2), &field)) {
        if (field.type == TVM_TYPE_ERROR) tvm_lua_raise(L);
        return false;
    }
    tvm_lua_push_owned(L, field);
    return true;
}

static _Noreturn void raise_unknown_key(lua_State *L) {
    const char *key = luaL_tolstring(L, 2, NULL);
    TVM_LUA_FAIL(L, "%s has no field or method '%s'", tvm_lua_describe(L, 1), key);
}

/* Returns the Lua type of what it pushed. */
static int push_member(lua_State *L, int upvalue) {
    lua_pushvalue(L, 2);
    return tvm_lua_raw_get(L, lua_upvalueindex(upvalue));
}

static int index_object(lua_State *L) {
    int type = push_member(L, METHODS);
    if (type == LUA_TLIGHTUSERDATA && push_member(L, GETTERS) != LUA_TNIL) {
        lua_pushvalue(L, 1);
        lua_call(L, 1, 1);
        return 1;
    }
    if (type != LUA_TNIL || push_field(L)) return 1;
    if (lua_isnil(L, lua_upvalueindex(FALLBACK))) raise_unknown_key(L);
    lua_pushvalue(L, lua_upvalueindex(FALLBACK));
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 2);
    lua_call(L, 2, 1);
    return 1;
}

static int refuse_assignment(lua_State *L) {
    const char *key = luaL_tolstring(L, 2, NULL);
    TVM_LUA_FAIL(L, "cannot assign to '%s' of %s", key, tvm_lua_describe(L, 1));
}

/* ---- Metatables ---- */

/* What the class defines replaces what more general classes did. */
static void merge_class(lua_State *L, const char *name, int metatable, int methods, int getters) {
    push_class(L, name);
    open_proxy(L);
    for (lua_pushnil(L); lua_next(L, -2);) {
        if (is_key(L, -2, "getters")) {
            lua_pop(L, 1);
        } else {
            store_under_key(L, strncmp(lua_tostring(L, -2), "__", 2) == 0 ? metatable : methods);
        }
    }
    lua_getfield(L, -1, "getters");
    open_proxy(L);
    for (lua_pushnil(L); lua_next(L, -2);) {
        store_under_key(L, getters);
        lua_pushlightuserdata(L, NULL);
        store_under_key(L, methods);
    }
    lua_pop(L, 2);
}

/* Fills the table in place, since objects may already have it as their metatable. */
static void build_metatable(lua_State *L, int32_t type, int metatable) {
    luaL_checkstack(L, 12, "building a metatable");
    for (lua_pushnil(L); lua_next(L, metatable);) {
        if (is_key(L, -2, "__gc")) {
            lua_pop(L, 1); /* a collection may need it at any moment */
            continue;
        }
        lua_pop(L, 1);
        lua_pushnil(L);
        store_under_key(L, metatable);
    }
    const TvmTypeInfo *info = tvm_type_info(type);
    lua_pushstring(L, info->name);
    lua_setfield(L, metatable, "__name");
    lua_pushcfunction(L, refuse_assignment);
    lua_setfield(L, metatable, "__newindex");

    lua_newtable(L);
    lua_newtable(L);
    int getters = lua_gettop(L), methods = getters - 1;
    bool is_node = type >= TVM_TYPE_FIRST_NODE && type < TVM_TYPE_FIRST_DYNAMIC;
    if (is_node) merge_class(L, "Node", metatable, methods, getters);
    if (info->family) merge_class(L, info->family, metatable, methods, getters);
    merge_class(L, info->name, metatable, methods, getters);

    lua_getfield(L, metatable, "__index");
    lua_pushcclosure(L, index_object, FALLBACK);
    lua_setfield(L, metatable, "__index");
    lua_pushcfunction(L, tvm_lua_collect_handle);
    lua_setfield(L, metatable, "__gc");
}

void tvm_lua_push_metatable(lua_State *L, int32_t type) {
    tvm_lua_push_table(L, TVM_LUA_METATABLES);
    lua_rawgeti(L, -1, type);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        lua_newtable(L);
        build_metatable(L, type, lua_gettop(L));
        lua_pushvalue(L, -1);
        lua_rawseti(L, -3, type);
    }
    lua_replace(L, -2);
}

/* ---- The module's functions ---- */

/* native.class(name) */
static int get_class(lua_State *L) {
    push_class(L, luaL_checkstring(L, 1));
    return 1;
}

/* native.field(object, key) */
static int get_field(lua_State *L) {
    lua_settop(L, 2);
    if (!push_field(L)) raise_unknown_key(L);
    return 1;
}

/* native.type_of(x): an object's type and family; nil for any other value. */
static int get_type(lua_State *L) {
    const TvmLuaHandle *handle = tvm_lua_to_handle(L, 1);
    if (!handle) {
        lua_pushnil(L);
        return 1;
    }
    const TvmTypeInfo *info = tvm_type_info(handle->type);
    lua_pushstring(L, info->name);
    lua_pushstring(L, info->family);
    return 2;
}

void tvm_lua_open_classes(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"class", get_class}, {"field", get_field}, {"type_of", get_type}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
