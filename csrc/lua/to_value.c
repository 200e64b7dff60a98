/* csrc/lua/to_value.c: Lua's values as C's.
 *
 * Only raw accesses are used, which neither raise nor run a metamethod. */
#include "lua/internal.h"
#include "runtime/memory.h"
#include "runtime/result.h"

static TvmStatus convert(lua_State *L, int index, int depth, TvmValue *result);

static TvmString *string_new(lua_State *L, int index) {
    size_t size;
    const char *data = lua_tolstring(L, index, &size);
    return tvm_string_new(data, size);
}

static TvmArray *array_new(lua_State *L, int index, int depth, int64_t count) {
    TvmArray *array = tvm_array_new(NULL, count);
    for (int64_t i = 0; array && i < count; i++) {
        lua_rawgeti(L, index, i + 1);
        TvmStatus status = convert(L, lua_gettop(L), depth, &array->items[i]);
        lua_pop(L, 1);
        if (status != TVM_OK) {
            tvm_object_release(array);
            return NULL;
        }
    }
    return array;
}

static TvmMap *map_new(lua_State *L, int index, int depth, int64_t count) {
    TvmValue *values = tvm_memory_allocate((size_t)count, sizeof(TvmValue) + sizeof(TvmString *));
    if (!values) return NULL;
    TvmString **keys = (TvmString **)(values + count);
    int top = lua_gettop(L);
    int64_t done = 0;
    lua_pushnil(L);
    for (; done < count && lua_next(L, index); done++) {
        keys[done] = string_new(L, top + 1);
        if (!keys[done] || convert(L, top + 2, depth, &values[done]) != TVM_OK) break;
        lua_pop(L, 1);
    }
    lua_settop(L, top);
    TvmMap *map = done == count ? tvm_map_new(keys, values, count) : NULL;
    for (int64_t i = 0; i < count; i++) {
        tvm_object_release(keys[i]);
        tvm_value_release(values[i]);
    }
    tvm_free(values);
    return map;
}

static TvmStatus convert_table(lua_State *L, int index, int depth, TvmValue *result) {
    if (depth >= TVM_LUA_MAX_DEPTH || !lua_checkstack(L, 8)) {
        return tvm_fail("a table contains itself, or is nested more than %d deep",
                        TVM_LUA_MAX_DEPTH);
    }
    int64_t length = (int64_t)lua_rawlen(L, index), count = 0, positions = 0, names = 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        int64_t position;
        count++;
        names += lua_type(L, -2) == LUA_TSTRING;
        positions += tvm_lua_to_whole(L, -2, &position) && position >= 1 && position <= length;
    }
    if (count == length && positions == length) {
        return tvm_result_give(array_new(L, index, depth + 1, count), result);
    }
    if (names == count) return tvm_result_give(map_new(L, index, depth + 1, count), result);
    return tvm_fail("a table must be a list without holes, or have only strings as keys");
}

static TvmStatus convert(lua_State *L, int index, int depth, TvmValue *result) {
    *result = tvm_value_none();
    switch (lua_type(L, index)) {
    case LUA_TNONE:
    case LUA_TNIL: return TVM_OK;
    case LUA_TBOOLEAN: *result = tvm_value_bool(lua_toboolean(L, index)); return TVM_OK;
    case LUA_TNUMBER:
        *result = tvm_lua_is_integer(L, index) ? tvm_value_int(lua_tointeger(L, index))
                                               : tvm_value_float(lua_tonumber(L, index));
        return TVM_OK;
    case LUA_TLIGHTUSERDATA:
        *result = (TvmValue){.type = TVM_TYPE_POINTER, .as_pointer = lua_touserdata(L, index)};
        return TVM_OK;
    case LUA_TSTRING: return tvm_result_give(string_new(L, index), result);
    case LUA_TTABLE:
    case LUA_TFUNCTION: {
        const TvmFunction *packed = tvm_lua_to_packed(L, index);
        if (packed) return tvm_result_give(tvm_object_retain(packed), result);
        if (lua_istable(L, index)) return convert_table(L, lua_absindex(L, index), depth, result);
        return tvm_result_give(tvm_lua_callback_new(L, index), result);
    }
    default: {
        const TvmLuaHandle *handle = tvm_lua_to_handle(L, index);
        if (handle && handle->object)
            return tvm_result_give(tvm_object_retain(handle->object), result);
        return tvm_fail("cannot pass %s to tvm", tvm_lua_describe(L, index));
    }
    }
}

TvmStatus tvm_lua_to_value(lua_State *L, int index, TvmValue *result) {
    return convert(L, index, 0, result);
}
