/* csrc/lua/vm.c: bytecode and VMs in Lua, with the methods of executables and instances.
 *
 * A call takes one list, of the inputs and then the outputs, and leaves the outputs in it. */
#include "runtime/vm/vm.h"
#include "lua/internal.h"
#include "runtime/vm/data.h"

enum { ARGUMENTS_ON_STACK = 64 };

static TvmBytecode *check_bytecode(lua_State *L) {
    return tvm_lua_check_object(L, 1, tvm_bytecode_type(), "the bytecode");
}

static TvmVm *check_vm(lua_State *L) {
    return tvm_lua_check_object(L, 1, tvm_vm_type(), "the VM");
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

static int new_instance(lua_State *L) {
    tvm_lua_push_new(L, tvm_vm_new(check_bytecode(L)));
    return 1;
}

static int get_arena_bytes(lua_State *L) {
    lua_pushinteger(L, tvm_vm_get_bytes(check_vm(L)));
    return 1;
}

/* vm:seed(integer) */
static int seed(lua_State *L) {
    *tvm_vm_get_generator(check_vm(L)) = (uint64_t)luaL_checkinteger(L, 2);
    return 0;
}

/* vm:get_seed() */
static int get_seed(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)*tvm_vm_get_generator(check_vm(L)));
    return 1;
}

/* ---- Calls ---- */

static void release_values(TvmValue *values, int begin, int end) {
    for (int i = begin; i < end; i++) {
        tvm_value_release(values[i]);
    }
}

/* Raises, with nothing left to release, if an item of the list cannot cross. */
static void take_arguments(lua_State *L, const TvmBytecode *bytecode, TvmValue *args) {
    for (int i = 0; i < bytecode->input_count + bytecode->output_count; i++) {
        lua_rawgeti(L, 2, i + 1);
        TvmStatus status = tvm_lua_to_value(L, -1, &args[i]);
        lua_pop(L, 1);
        if (status == TVM_OK) continue;
        release_values(args, 0, i);
        TVM_LUA_FAIL(L, "%s: '%s': %s", bytecode->tables[0]->program.name, bytecode->ports[i].name,
                     tvm_error_message());
    }
}

static int do_nothing(lua_State *L) {
    (void)L;
    return 0;
}

/* Lua is interrupted by a hook that raises, as on Ctrl-C. Any call gives the hook its turn. */
static TvmStatus run_hook(void) {
    lua_State *L = tvm_lua_current_call()->L;
    if (!(lua_gethookmask(L) & LUA_MASKCALL)) return TVM_OK;
    lua_pushcfunction(L, do_nothing);
    return lua_pcall(L, 0, 0, 0) == 0 ? TVM_OK : tvm_lua_fail_with_value(L);
}

static void exchange(lua_State *L, TvmVm *vm, bool runs, double *seconds) {
    const TvmBytecode *bytecode = tvm_vm_get_bytecode(vm);
    int first_output = bytecode->input_count, count = first_output + bytecode->output_count;
    luaL_checktype(L, 2, LUA_TTABLE);
    TvmValue few[ARGUMENTS_ON_STACK];
    TvmValue *args =
        count <= ARGUMENTS_ON_STACK ? few : tvm_lua_new_userdata(L, (size_t)count * sizeof *args);
    take_arguments(L, bytecode, args);
    TvmLuaCall frame;
    tvm_lua_enter(L, &frame);
    TvmStatus status =
        runs ? tvm_vm_call(vm, args, seconds, run_hook) : tvm_vm_new_outputs(vm, args);
    tvm_lua_leave(&frame);
    release_values(args, 0, status == TVM_OK ? first_output : count);
    tvm_lua_check(L, status);
    for (int i = first_output; i < count; i++) {
        tvm_lua_push_owned(L, args[i]);
        lua_rawseti(L, 2, i + 1);
    }
}

/* vm:call(args) */
static int call(lua_State *L) {
    exchange(L, check_vm(L), true, NULL);
    return 0;
}

/* vm:allocate(args) */
static int allocate(lua_State *L) {
    exchange(L, check_vm(L), false, NULL);
    return 0;
}

/* vm:time_steps(args) */
static int time_steps(lua_State *L) {
    TvmVm *vm = check_vm(L);
    const TvmBytecode *bytecode = tvm_vm_get_bytecode(vm);
    int32_t count = 0;
    for (int32_t i = 0; i < bytecode->table_count; i++) {
        count += bytecode->tables[i]->program.step_count;
    }
    lua_settop(L, 2);
    double *seconds = tvm_lua_new_userdata(L, (size_t)count * sizeof *seconds);
    exchange(L, vm, true, seconds);
    tvm_lua_push_seconds(L, seconds, count);
    return 1;
}

/* native.data(tag, fields...), each a tensor or data */
static int new_data(lua_State *L) {
    int32_t tag = (int32_t)luaL_checkinteger(L, 1), count = lua_gettop(L) - 1;
    for (int i = 2; i <= count + 1; i++) {
        const TvmLuaHandle *handle = tvm_lua_to_handle(L, i);
        bool is_data = handle && handle->object && handle->object->type == tvm_data_type();
        if (!is_data) tvm_lua_check_object(L, i, TVM_TYPE_TENSOR, "a field");
    }
    TvmData *data = tvm_data_new(tag, count);
    for (int i = 0; data && i < count; i++) {
        data->fields[i] = tvm_object_retain(tvm_lua_to_handle(L, i + 2)->object);
    }
    tvm_lua_push_new(L, data);
    return 1;
}

void tvm_lua_open_vms(lua_State *L) {
    static const luaL_Reg methods[] = {{"new_instance", new_instance}, {NULL, NULL}};
    static const luaL_Reg getters[] = {{"tables", get_tables},
                                       {"signature", get_signature},
                                       {"input_count", get_input_count},
                                       {NULL, NULL}};
    static const luaL_Reg vm_methods[] = {
        {"call", call},         {"allocate", allocate},     {"seed", seed},
        {"get_seed", get_seed}, {"time_steps", time_steps}, {NULL, NULL}};
    static const luaL_Reg vm_getters[] = {{"arena_bytes", get_arena_bytes}, {NULL, NULL}};
    tvm_lua_extend_class(L, "Bytecode", methods, getters);
    tvm_lua_extend_class(L, "Vm", vm_methods, vm_getters);
    lua_pushcfunction(L, new_data);
    lua_setfield(L, -2, "data");
}
