/* csrc/lua/executable.c: calling kernels from Lua.
 *
 * What users call is a C closure over its instance, so that a call has no Lua frame and makes no
 * garbage. */
#include "lua/arguments.h"
#include "runtime/complaints.h"
#include "runtime/instance.h"

enum { UPVALUE_CALLEE = 1, UPVALUE_INSTANCE, UPVALUE_FALLBACK };

/* All that a closure needs in a usual call, so that it asks Lua for one upvalue. */
typedef struct Callee {
    const TvmLuaHandle *handle;
    const TvmProgram *program;
} Callee;

static TvmInstance *check_instance(lua_State *L) {
    return tvm_lua_check_object(L, 1, tvm_instance_type(), "the instance");
}

TvmValue tvm_lua_borrow_scalar(lua_State *L, int index, const TvmProgram *program, int32_t param) {
    bool is_scalar = program->params[param].is_scalar;
    if (is_scalar) {
        if (tvm_lua_is_integer(L, index)) return tvm_value_int(lua_tointeger(L, index));
        if (lua_type(L, index) == LUA_TNUMBER) return tvm_value_float(lua_tonumber(L, index));
        if (lua_isboolean(L, index)) return tvm_value_bool(lua_toboolean(L, index));
    }
    bool is_bool = program->params[param].layout.dtype.code == TVM_DTYPE_BOOL;
    const char *scalar = is_bool ? "boolean" : "number";
    tvm_fail_param(program, param, "must be a %s, got %s", is_scalar ? scalar : "tensor",
                   tvm_lua_describe(L, index));
    tvm_lua_raise(L);
}

/* kernel(...) */
static int call_kernel(lua_State *L) {
    const Callee *callee = lua_touserdata(L, lua_upvalueindex(UPVALUE_CALLEE));
    TvmInstance *instance = (TvmInstance *)callee->handle->object;
    if (!instance) TVM_LUA_FAIL(L, "the kernel has been collected");
    const TvmProgram *program = callee->program;
    int count = lua_gettop(L) - 1;
    if (count != program->param_count) {
        tvm_lua_check(L, tvm_fail_count(program, program->param_count, count));
    }
    TvmValue few[TVM_LUA_FEW_ARGUMENTS], *args = tvm_lua_room_for(L, count, few);
    for (int i = 0; i < count; i++) {
        tvm_lua_borrow_argument(L, 2 + i, program, i, &args[i]);
    }
    TvmLuaCall frame;
    tvm_lua_enter(L, &frame);
    TvmStatus status = tvm_instance_call(instance, args, count, NULL);
    tvm_lua_leave(&frame);
    if (status == TVM_OK) return 0;
    if (status == TVM_FAILED) tvm_lua_raise(L);
    lua_settop(L, count + 1);
    lua_pushvalue(L, lua_upvalueindex(UPVALUE_FALLBACK));
    lua_replace(L, 1);
    lua_call(L, count, 0);
    return 0;
}

/* instance:kernel_caller(strided): `strided` gets the arguments that the code cannot take. */
static int kernel_caller(lua_State *L) {
    const TvmProgram *program = tvm_instance_get_program(check_instance(L));
    lua_settop(L, 2);
    Callee *callee = tvm_lua_new_userdata(L, sizeof(Callee));
    *callee = (Callee){lua_touserdata(L, 1), program};
    lua_insert(L, UPVALUE_CALLEE);
    lua_pushcclosure(L, call_kernel, UPVALUE_FALLBACK);
    return 1;
}

/* instance:new_function(): the instance as a packed function. */
static int new_function(lua_State *L) {
    tvm_lua_push_new(L, tvm_instance_function_new(check_instance(L)));
    return 1;
}

const luaL_Reg tvm_lua_instance_methods[] = {
    {"kernel_caller", kernel_caller}, {"new_function", new_function}, {NULL, NULL}};
