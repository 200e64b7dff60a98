/* csrc/lua/push_value.c: C's values as Lua's. */
#include "lua/internal.h"

enum { SLOTS_TO_PUSH = 8 };

static void push(lua_State *L, TvmValue value, int depth);

static void push_string(lua_State *L, const TvmString *string) {
    lua_pushlstring(L, string->data, string->size);
}

static void push_array(lua_State *L, const TvmArray *array, int depth) {
    tvm_lua_new_list(L, (int)array->count);
    for (int64_t i = 0; i < array->count; i++) {
        push(L, array->items[i], depth + 1);
        lua_rawseti(L, -2, i + 1);
    }
}

static void push_map(lua_State *L, const TvmMap *map, int depth) {
    lua_createtable(L, 0, (int)map->count);
    for (int64_t i = 0; i < map->count; i++) {
        push_string(L, map->keys[i]);
        push(L, map->values[i], depth + 1);
        lua_rawset(L, -3);
    }
}

/* Pushes what needs no allocation, and so cannot raise; returns false for the rest. */
static bool push_directly(lua_State *L, TvmValue value) {
    switch (value.type) {
    case TVM_TYPE_NONE: lua_pushnil(L); return true;
    case TVM_TYPE_INT: lua_pushinteger(L, value.as_int); return true;
    case TVM_TYPE_BOOL: lua_pushboolean(L, value.as_int != 0); return true;
    case TVM_TYPE_FLOAT: lua_pushnumber(L, value.as_float); return true;
    case TVM_TYPE_POINTER: lua_pushlightuserdata(L, value.as_pointer); return true;
    case TVM_TYPE_STRING:
    case TVM_TYPE_ARRAY:
    case TVM_TYPE_MAP: return false;
    default:
        return value.type >= TVM_TYPE_FIRST_OBJECT && tvm_lua_push_existing(L, value.as_object);
    }
}

static void push_allocating(lua_State *L, TvmValue value, int depth) {
    if (depth > TVM_LUA_MAX_DEPTH) {
        TVM_LUA_FAIL(L, "a value is nested more than %d deep", TVM_LUA_MAX_DEPTH);
    }
    luaL_checkstack(L, SLOTS_TO_PUSH, "pushing a value");
    char name[TVM_DTYPE_NAME_SIZE];
    switch (value.type) {
    case TVM_TYPE_DTYPE: lua_pushstring(L, tvm_dtype_name(value.as_dtype, name)); return;
    case TVM_TYPE_STRING: push_string(L, value.as_pointer); return;
    case TVM_TYPE_ARRAY: push_array(L, value.as_pointer, depth); return;
    case TVM_TYPE_MAP: push_map(L, value.as_pointer, depth); return;
    default: break;
    }
    if (value.type < TVM_TYPE_FIRST_OBJECT || value.type >= TVM_TYPE_LIMIT) {
        TVM_LUA_FAIL(L, "cannot pass a value of type %d (%s) to Lua", value.type,
                     tvm_type_name(value.type));
    }
    if (value.type == TVM_TYPE_FUNCTION && tvm_lua_push_callback(L, value.as_pointer)) return;
    tvm_lua_push_fresh(L, value.as_object);
}

static void push(lua_State *L, TvmValue value, int depth) {
    if (!push_directly(L, value)) push_allocating(L, value, depth);
}

void tvm_lua_push(lua_State *L, TvmValue value) {
    push(L, value, 0);
}

static int push_protected(lua_State *L) {
    push_allocating(L, *(const TvmValue *)lua_touserdata(L, 1), 0);
    return 1;
}

/* Pushes the value or an error. */
static bool try_push(lua_State *L, TvmValue value) {
    if (push_directly(L, value)) return true;
    lua_pushcfunction(L, push_protected);
    lua_pushlightuserdata(L, &value);
    return lua_pcall(L, 1, 1, 0) == LUA_OK;
}

void tvm_lua_push_owned(lua_State *L, TvmValue value) {
    if (value.type < TVM_TYPE_FIRST_OBJECT) {
        tvm_lua_push(L, value);
        return;
    }
    bool is_pushed = try_push(L, value);
    tvm_value_release(value);
    if (!is_pushed) lua_error(L);
}

void tvm_lua_push_all_owned(lua_State *L, const TvmValue *values, int count) {
    bool has_room = lua_checkstack(L, count + SLOTS_TO_PUSH), is_pushed = has_room;
    for (int i = 0; i < count; i++) {
        is_pushed = is_pushed && try_push(L, values[i]);
        tvm_value_release(values[i]);
    }
    if (!has_room) TVM_LUA_FAIL(L, "Lua's stack has no memory for %d results", count);
    if (!is_pushed) lua_error(L);
}

void tvm_lua_push_new(lua_State *L, void *object) {
    if (!object) tvm_lua_raise(L);
    tvm_lua_push_owned(L, tvm_value_object(object));
}
