/* csrc/lua/handle.c: the one userdata that stands for each object in a Lua state. */
#include "lua/internal.h"

#include <string.h>

const char tvm_lua_handle_mark = 0;

void *tvm_lua_check_object(lua_State *L, int index, int32_t type, const char *what) {
    void *object = tvm_lua_to_object(L, index, type);
    if (object) return object;
    const char *name = tvm_type_name(type);
    const TvmLuaHandle *handle = tvm_lua_to_handle(L, index);
    if (handle && handle->type == type) TVM_LUA_FAIL(L, "%s has been freed", what);
    TVM_LUA_FAIL(L, "%s must be %s %s, not %s", what, strchr("AEIO", name[0]) ? "an" : "a", name,
                 tvm_lua_describe(L, index));
}

bool tvm_lua_push_existing(lua_State *L, const TvmObject *object) {
    tvm_lua_push_table(L, TVM_LUA_HANDLES);
    if (tvm_lua_raw_get_pointer(L, -1, object) == LUA_TNIL) {
        lua_pop(L, 2);
        return false;
    }
    lua_replace(L, -2);
    return true;
}

void tvm_lua_remember(lua_State *L, int index, const TvmObject *object) {
    tvm_lua_push_table(L, TVM_LUA_HANDLES);
    lua_pushvalue(L, index < 0 ? index - 1 : index);
    lua_rawsetp(L, -2, object);
    lua_pop(L, 1);
}

void tvm_lua_push_blank(lua_State *L, int32_t type) {
    TvmLuaHandle *handle = tvm_lua_new_userdata(L, sizeof(TvmLuaHandle));
    *handle = (TvmLuaHandle){.mark = &tvm_lua_handle_mark, .type = type};
    tvm_lua_push_metatable(L, type);
    lua_setmetatable(L, -2);
    tvm_lua_count_handles(L, 1);
}

void tvm_lua_adopt(lua_State *L, int index, TvmObject *object) {
    TvmLuaHandle *handle = lua_touserdata(L, index);
    handle->object = handle->held = object;
}

void tvm_lua_push_fresh(lua_State *L, TvmObject *object) {
    tvm_lua_push_blank(L, object->type);
    tvm_lua_adopt(L, -1, tvm_object_retain(object));
    if (object->type == TVM_TYPE_FUNCTION) lua_pushcclosure(L, tvm_lua_call_packed, 1);
    tvm_lua_remember(L, -1, object);
    tvm_lua_collect_if_due(L);
}

static void release_held(lua_State *L, TvmLuaHandle *handle) {
    tvm_object_release(handle->held);
    handle->object = handle->held = NULL;
    tvm_lua_drop_released(L);
}

int tvm_lua_collect_handle(lua_State *L) {
    TvmLuaHandle *handle = tvm_lua_to_handle(L, 1);
    if (!handle) return 0;
    release_held(L, handle);
    tvm_lua_count_handles(L, -1);
    return 0;
}

void tvm_lua_free_handle(lua_State *L, TvmLuaHandle *handle) {
    if (!handle->object) return;
    lua_pushnil(L);
    tvm_lua_remember(L, -1, handle->object);
    lua_pop(L, 1);
    handle->object = NULL;
    /* A callback or a finalizer may have interrupted C code that borrows the object. The reference
     * then stays until the handle is collected. */
    if (!tvm_lua_current_call() && !tvm_lua_is_finalizing(L)) release_held(L, handle);
}
