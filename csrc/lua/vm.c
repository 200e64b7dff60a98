/* csrc/lua/vm.c: what Lua can read of bytecode. */
#include "runtime/vm/vm.h"
#include "lua/internal.h"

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

void tvm_lua_open_vms(lua_State *L) {
    static const luaL_Reg methods[] = {{NULL, NULL}};
    static const luaL_Reg getters[] = {{"tables", get_tables},
                                       {"signature", get_signature},
                                       {"input_count", get_input_count},
                                       {NULL, NULL}};
    tvm_lua_extend_class(L, "Bytecode", methods, getters);
}
