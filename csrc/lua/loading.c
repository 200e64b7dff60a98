/* csrc/lua/loading.c: exported modules in Lua. */
#include "lua/internal.h"
#include "runtime/module/module.h"

#include <string.h>

static TvmModule *check_module(lua_State *L) {
    return tvm_lua_check_object(L, 1, tvm_module_type(), "the module");
}

/* A path and then bytes, one of which may be nil. */
static TvmSource check_source(lua_State *L, int index) {
    TvmSource source = {0};
    size_t length = 0;
    source.bytes = luaL_optlstring(L, index + 1, NULL, &source.size);
    source.path = source.bytes ? NULL : luaL_checklstring(L, index, &length);
    if (source.path && strlen(source.path) != length)
        TVM_LUA_FAIL(L, "cannot load '%s': the path contains a zero byte", source.path);
    return source;
}

/* native.open_module(path, bytes) */
static int open_module(lua_State *L) {
    TvmSource source = check_source(L, 1);
    tvm_lua_collect_if_due(L);
    tvm_lua_push_new(L, tvm_module_open(&source));
    return 1;
}

/* native.open_linked(pointer) */
static int open_linked(lua_State *L) {
    const TvmLinked *linked = lua_islightuserdata(L, 1) ? lua_touserdata(L, 1) : NULL;
    if (!linked) TVM_LUA_FAIL(L, "load_linked: expected a light userdata of &NAME_module");
    TvmSource source = tvm_linked_source(linked);
    tvm_lua_push_new(L, tvm_module_open(&source));
    return 1;
}

/* module:with_weights(path, bytes) */
static int with_weights(lua_State *L) {
    TvmSource source = check_source(L, 2);
    tvm_lua_collect_if_due(L);
    tvm_lua_push_new(L, tvm_module_with_weights(check_module(L), &source));
    return 1;
}

static int get_parts(lua_State *L) {
    tvm_lua_push(L, tvm_value_object(check_module(L)->parts));
    return 1;
}

static int get_notes(lua_State *L) {
    tvm_lua_push(L, tvm_value_object(check_module(L)->notes));
    return 1;
}

static int get_variant(lua_State *L) {
    lua_pushstring(L, check_module(L)->variant);
    return 1;
}

static int get_missing_weights(lua_State *L) {
    lua_pushstring(L, check_module(L)->missing_weights);
    return 1;
}

void tvm_lua_open_loading(lua_State *L) {
    static const luaL_Reg methods[] = {{"with_weights", with_weights}, {NULL, NULL}};
    static const luaL_Reg getters[] = {{"parts", get_parts},
                                       {"notes", get_notes},
                                       {"variant", get_variant},
                                       {"missing_weights", get_missing_weights},
                                       {NULL, NULL}};
    tvm_lua_extend_class(L, "LoadedModule", methods, getters);
    lua_pushcfunction(L, open_module);
    lua_setfield(L, -2, "open_module");
    lua_pushcfunction(L, open_linked);
    lua_setfield(L, -2, "open_linked");
}
