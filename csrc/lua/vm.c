/* csrc/lua/vm.c: what Lua can read of bytecode, and the data that a VM takes. */
#include "runtime/vm/vm.h"
#include "lua/internal.h"
#include "runtime/vm/data.h"

static TvmBytecode *check_bytecode(lua_State *L) {
    return tvm_lua_check_object(L, 1, tvm_bytecode_type(), "the bytecode");
}

static int get_tables(lua_State *L) {
    const TvmBytecode *bytecode = check_bytecode(L);
    tvm_lua_new_list(L, bytecode->table_count);
    for (int32_t i = 0; i < bytecode->table_count; i++) {
        tvm_lua_push(L, tvm_value_object(bytecode->tables[i]));
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

static int get_signature(lua_State *L) {
    tvm_lua_push(L, tvm_value_object(check_bytecode(L)->signature));
    return 1;
}

static int get_input_count(lua_State *L) {
    lua_pushinteger(L, check_bytecode(L)->input_count);
    return 1;
}

static int64_t next_integer(lua_State *L, int *position) {
    lua_rawgeti(L, 1, ++*position);
    int64_t number = -1;
    if (!tvm_lua_to_whole(L, -1, &number) || number > INT32_MAX) number = -1;
    lua_pop(L, 1);
    return number;
}

/* Borrowed; NULL unless it is a tensor, or the number of one of the `count` earlier nodes. */
static TvmObject *next_field(lua_State *L, int *position, const TvmArray *nodes, int64_t count) {
    lua_rawgeti(L, 1, *position + 1);
    const TvmLuaHandle *handle = tvm_lua_to_handle(L, -1);
    lua_pop(L, 1);
    int64_t number = next_integer(L, position);
    if (number >= 1 && number <= count) return nodes->items[number - 1].as_object;
    bool is_tensor = handle && handle->object && handle->object->type == TVM_TYPE_TENSOR;
    return is_tensor ? handle->object : NULL;
}

static TvmStatus read_nodes(lua_State *L, TvmArray *nodes) {
    int position = 0;
    for (int64_t i = 0; i < nodes->count; i++) {
        int64_t tag = next_integer(L, &position), count = next_integer(L, &position);
        if (tag < 0 || count < 0) return tvm_fail("data needs a tag and a count");
        TvmData *data = tvm_data_new((int32_t)tag, (int32_t)count);
        if (!data) return TVM_FAILED;
        nodes->items[i] = tvm_value_object(data);
        for (int32_t field = 0; field < data->count; field++) {
            data->fields[field] = tvm_object_retain(next_field(L, &position, nodes, i));
            if (!data->fields[field]) return tvm_fail("a field must be a tensor or data");
        }
    }
    return TVM_OK;
}

/* native.data(list, count): the last of that many nodes. For each, the list has a tag, a number of
 * fields, and the fields. One call makes them all, since a handle costs more than a node. */
static int new_data(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_Integer count = luaL_checkinteger(L, 2);
    luaL_argcheck(L, count >= 1, 2, "there must be a node");
    TvmArray *nodes = tvm_array_new(NULL, count);
    bool is_read = nodes && read_nodes(L, nodes) == TVM_OK;
    void *root = is_read ? tvm_object_retain(nodes->items[count - 1].as_object) : NULL;
    tvm_object_release(nodes);
    tvm_lua_push_new(L, root);
    return 1;
}

void tvm_lua_open_vms(lua_State *L) {
    static const luaL_Reg methods[] = {{NULL, NULL}};
    static const luaL_Reg getters[] = {{"tables", get_tables},
                                       {"signature", get_signature},
                                       {"input_count", get_input_count},
                                       {NULL, NULL}};
    tvm_lua_extend_class(L, "Bytecode", methods, getters);
    lua_pushcfunction(L, new_data);
    lua_setfield(L, -2, "data");
}
