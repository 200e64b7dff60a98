/* csrc/lua/executable.c: calling kernels and models from Lua.
 *
 * The functions that users call are C closures over their instance, so that a call has no Lua
 * frame and makes no garbage. Each hands whatever is unusual to a Lua function. */
#include "lua/internal.h"
#include "runtime/complaints.h"
#include "runtime/instance.h"

enum { ARGUMENTS_ON_STACK = 64 };
enum { UPVALUE_INSTANCE = 1, UPVALUE_FALLBACK, UPVALUE_NAMES };

typedef TvmStatus (*Call)(TvmInstance *instance, const TvmValue *args, int32_t count,
                          double *seconds);

TvmInstance *tvm_lua_check_instance(lua_State *L, int index) {
    return tvm_lua_check_object(L, index, tvm_instance_type(), "the instance");
}

static TvmInstance *own_instance(lua_State *L) {
    const TvmLuaHandle *handle = lua_touserdata(L, lua_upvalueindex(UPVALUE_INSTANCE));
    if (!handle->object) TVM_LUA_FAIL(L, "the kernel or model has been collected");
    return (TvmInstance *)handle->object;
}

/* ---- Arguments on the stack ---- */

static TvmValue borrow_argument(lua_State *L, int index, const TvmProgram *program, int32_t param) {
    bool is_scalar = program->params[param].is_scalar;
    if (!is_scalar) {
        TvmObject *tensor = tvm_lua_to_object(L, index, TVM_TYPE_TENSOR);
        if (tensor) return (TvmValue){.type = TVM_TYPE_TENSOR, .as_object = tensor};
    } else if (tvm_lua_is_integer(L, index)) {
        return tvm_value_int(lua_tointeger(L, index));
    } else if (lua_type(L, index) == LUA_TNUMBER) {
        return tvm_value_float(lua_tonumber(L, index));
    } else if (lua_isboolean(L, index)) {
        return tvm_value_bool(lua_toboolean(L, index));
    }
    bool is_bool = program->params[param].layout.dtype.code == TVM_DTYPE_BOOL;
    const char *scalar = is_bool ? "boolean" : "number";
    tvm_fail_param(program, param, "must be a %s, got %s", is_scalar ? scalar : "tensor",
                   tvm_lua_describe(L, index));
    tvm_lua_raise(L);
}

/* The values from `first` on, for the first `count` params. Many of them go into a userdata, which
 * is left on the stack, in place of `few`. */
static TvmValue *borrow_arguments(lua_State *L, int first, int count, const TvmProgram *program,
                                  TvmValue few[ARGUMENTS_ON_STACK]) {
    TvmValue *args =
        count <= ARGUMENTS_ON_STACK ? few : tvm_lua_new_userdata(L, (size_t)count * sizeof *args);
    for (int i = 0; i < count; i++) {
        args[i] = borrow_argument(L, first + i, program, i);
    }
    return args;
}

/* Calls with the values from `first` to the top. Returns false if they are strided. */
static bool call_instance(lua_State *L, TvmInstance *instance, int first, Call call,
                          double *seconds) {
    const TvmProgram *program = tvm_instance_get_program(instance);
    int count = lua_gettop(L) - first + 1;
    if (count != program->param_count) {
        tvm_lua_check(L, tvm_fail_count(program, program->param_count, count));
    }
    TvmValue few[ARGUMENTS_ON_STACK];
    const TvmValue *args = borrow_arguments(L, first, count, program, few);
    TvmLuaCall frame;
    tvm_lua_enter(L, &frame);
    TvmStatus status = call(instance, args, count, seconds);
    tvm_lua_leave(&frame);
    if (args != few) lua_pop(L, 1);
    if (status == TVM_FAILED) tvm_lua_raise(L);
    return status != TVM_CALL_STRIDED;
}

static void push_items(lua_State *L, int list, int count) {
    luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments");
    for (int i = 1; i <= count; i++) {
        lua_rawgeti(L, list, i);
    }
}

/* Pushes a list of new outputs for the inputs from `first` to the top, of which there may be none
 * if `may_omit`. */
static void push_new_outputs(lua_State *L, TvmInstance *instance, int first, bool may_omit) {
    const TvmProgram *program = tvm_instance_get_program(instance);
    int count = lua_gettop(L) - first + 1;
    int32_t expected = program->param_count - program->output_count;
    if (count != expected && !(count == 0 && may_omit)) {
        tvm_lua_check(L, tvm_fail_count(program, expected, count));
    }
    TvmValue few[ARGUMENTS_ON_STACK];
    const TvmValue *inputs = borrow_arguments(L, first, count, program, few);
    tvm_lua_push_new(L, tvm_instance_new_outputs(instance, inputs, count));
    if (inputs != few) lua_remove(L, -2);
}

/* ---- The closures ---- */

/* kernel(...) */
static int call_kernel(lua_State *L) {
    if (call_instance(L, own_instance(L), 2, tvm_instance_call, NULL)) return 0;
    lua_pushvalue(L, lua_upvalueindex(UPVALUE_FALLBACK));
    lua_replace(L, 1);
    lua_call(L, lua_gettop(L) - 1, 0);
    return 0;
}

/* model(...) */
static int call_model(lua_State *L) {
    TvmInstance *instance = own_instance(L);
    int output_count = tvm_instance_get_program(instance)->output_count;
    push_new_outputs(L, instance, 2, false);
    lua_replace(L, 1);
    push_items(L, 1, output_count);
    call_instance(L, instance, 2, tvm_instance_call_staged, NULL);
    return output_count;
}

/* Pushes the table's values for params [begin, end), and returns whether it has just those. */
static bool push_by_name(lua_State *L, int table, int begin, int end) {
    for (int param = begin; param < end; param++) {
        lua_rawgeti(L, lua_upvalueindex(UPVALUE_NAMES), param + 1);
        lua_rawget(L, table);
        if (lua_isnil(L, -1)) return false;
    }
    int keys = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        keys++;
    }
    return keys == end - begin;
}

/* model:run(inputs, out) */
static int run_model(lua_State *L) {
    TvmInstance *instance = own_instance(L);
    const TvmProgram *program = tvm_instance_get_program(instance);
    int count = program->param_count, first_output = count - program->output_count;
    lua_settop(L, 3);
    luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments");
    if (lua_istable(L, 2) && lua_istable(L, 3) && push_by_name(L, 2, 0, first_output) &&
        push_by_name(L, 3, first_output, count)) {
        call_instance(L, instance, 4, tvm_instance_call_staged, NULL);
        lua_settop(L, 3);
        return 1;
    }
    lua_settop(L, 3);
    lua_pushvalue(L, lua_upvalueindex(UPVALUE_FALLBACK));
    lua_insert(L, 1);
    lua_call(L, 3, 1);
    return 1;
}

static int push_closure(lua_State *L, lua_CFunction body, int upvalues) {
    tvm_lua_check_instance(L, UPVALUE_INSTANCE);
    lua_settop(L, upvalues);
    lua_pushcclosure(L, body, upvalues);
    return 1;
}

/* ---- The methods of an Instance ---- */

/* instance:kernel_caller(strided): `strided` gets the arguments that the code cannot take. */
static int kernel_caller(lua_State *L) {
    return push_closure(L, call_kernel, UPVALUE_FALLBACK);
}

/* instance:model_caller() */
static int model_caller(lua_State *L) {
    return push_closure(L, call_model, UPVALUE_INSTANCE);
}

/* instance:model_runner(general, names): `general` gets the calls that lack `out` or a name. */
static int model_runner(lua_State *L) {
    luaL_checktype(L, UPVALUE_NAMES, LUA_TTABLE);
    return push_closure(L, run_model, UPVALUE_NAMES);
}

static void unpack_list(lua_State *L, int list) {
    luaL_checktype(L, list, LUA_TTABLE);
    push_items(L, list, (int)lua_rawlen(L, list));
}

/* instance:new_outputs(inputs): lists, both. */
static int new_outputs(lua_State *L) {
    TvmInstance *instance = tvm_lua_check_instance(L, 1);
    lua_settop(L, 2);
    unpack_list(L, 2);
    push_new_outputs(L, instance, 3, true);
    return 1;
}

/* instance:call(args) */
static int call_list(lua_State *L) {
    TvmInstance *instance = tvm_lua_check_instance(L, 1);
    lua_settop(L, 2);
    unpack_list(L, 2);
    call_instance(L, instance, 3, tvm_instance_call_staged, NULL);
    return 0;
}

/* instance:time_steps(args): calls once, and lists each step's seconds; false if it was skipped. */
static int time_steps(lua_State *L) {
    TvmInstance *instance = tvm_lua_check_instance(L, 1);
    int32_t count = tvm_instance_get_program(instance)->step_count;
    lua_settop(L, 2);
    double *seconds = tvm_lua_new_userdata(L, (size_t)count * sizeof *seconds);
    unpack_list(L, 2);
    call_instance(L, instance, 4, tvm_instance_call_staged, seconds);
    tvm_lua_new_list(L, count);
    for (int32_t i = 0; i < count; i++) {
        tvm_lua_push(L, seconds[i] < 0 ? tvm_value_bool(false) : tvm_value_float(seconds[i]));
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

const luaL_Reg tvm_lua_instance_methods[] = {{"kernel_caller", kernel_caller},
                                             {"model_caller", model_caller},
                                             {"model_runner", model_runner},
                                             {"new_outputs", new_outputs},
                                             {"call", call_list},
                                             {"time_steps", time_steps},
                                             {NULL, NULL}};
