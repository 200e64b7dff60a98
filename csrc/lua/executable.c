/* csrc/lua/executable.c: calling kernels and models from Lua.
 *
 * The functions that users call are C closures over their instance, so that a call has no Lua
 * frame and makes no garbage. Each hands whatever is unusual to a Lua function. */
#include "lua/internal.h"
#include "runtime/complaints.h"
#include "runtime/instance.h"

/* A whole call is a few hundred instructions, so each frame within it counts. */
#define INLINE __attribute__((always_inline)) static inline

enum { ARGUMENTS_ON_STACK = 64 };
enum { UPVALUE_CALLEE = 1, UPVALUE_INSTANCE, UPVALUE_FALLBACK, UPVALUE_INPUTS, UPVALUE_OUTPUTS };

typedef TvmStatus (*Call)(TvmInstance *instance, const TvmValue *args, int32_t count,
                          double *seconds);

/* What a table's next key is likely to be. */
typedef struct Guess {
    const void *name; /* a string that the closure keeps alive */
    int32_t param;
} Guess;

/* All that a closure needs in a usual call, so that it asks Lua for one upvalue. */
typedef struct Callee {
    const TvmLuaHandle *handle;
    const TvmProgram *program;
    Guess guesses[]; /* for model:run: the keys of the latest tables, in their order */
} Callee;

TvmInstance *tvm_lua_check_instance(lua_State *L, int index) {
    return tvm_lua_check_object(L, index, tvm_instance_type(), "the instance");
}

static inline Callee *own_callee(lua_State *L) {
    Callee *callee = lua_touserdata(L, lua_upvalueindex(UPVALUE_CALLEE));
    if (!callee->handle->object) TVM_LUA_FAIL(L, "the kernel or model has been collected");
    return callee;
}

static TvmInstance *instance_of(const Callee *callee) {
    return (TvmInstance *)callee->handle->object;
}

/* ---- Arguments on the stack ---- */

static inline bool borrow_tensor(lua_State *L, int index, TvmValue *value) {
    TvmObject *tensor = tvm_lua_to_object(L, index, TVM_TYPE_TENSOR);
    *value = (TvmValue){.type = TVM_TYPE_TENSOR, .as_object = tensor};
    return tensor;
}

/* Raises for a param that is a tensor. */
static TvmValue borrow_scalar(lua_State *L, int index, const TvmProgram *program, int32_t param) {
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

/* The values from `first` on, for the first `count` params. */
INLINE void borrow_arguments(lua_State *L, int first, int count, const TvmProgram *program,
                             TvmValue *args) {
    const TvmParam *params = program->params;
    for (int i = 0; i < count; i++) {
        if (!params[i].is_scalar && borrow_tensor(L, first + i, &args[i])) continue;
        args[i] = borrow_scalar(L, first + i, program, i);
    }
}

/* Room for every param: `few`, or else a userdata that is left on the stack. */
static inline TvmValue *room_for_arguments(lua_State *L, const TvmProgram *program,
                                           TvmValue few[ARGUMENTS_ON_STACK]) {
    size_t count = (size_t)program->param_count;
    return count <= ARGUMENTS_ON_STACK ? few : tvm_lua_new_userdata(L, count * sizeof *few);
}

static inline void check_count(lua_State *L, const TvmProgram *program, int expected, int count) {
    if (count != expected) tvm_lua_check(L, tvm_fail_count(program, expected, count));
}

/* Lua gives a C function LUA_MINSTACK free slots, of which any step here may use half. */
static inline void reserve_stack(lua_State *L, int count) {
    if (count > LUA_MINSTACK / 2) luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments");
}

/* Returns false if the arguments are strided. */
INLINE bool call_with(lua_State *L, TvmInstance *instance, const TvmValue *args, int count,
                      Call call, double *seconds) {
    TvmLuaCall frame;
    tvm_lua_enter(L, &frame);
    TvmStatus status = call(instance, args, count, seconds);
    tvm_lua_leave(&frame);
    if (status == TVM_FAILED) tvm_lua_raise(L);
    return status != TVM_CALL_STRIDED;
}

/* Calls with the values from `first` to the top. */
INLINE bool call_instance(lua_State *L, TvmInstance *instance, const TvmProgram *program, int first,
                          Call call, double *seconds) {
    int count = lua_gettop(L) - first + 1;
    check_count(L, program, program->param_count, count);
    TvmValue few[ARGUMENTS_ON_STACK];
    TvmValue *args = room_for_arguments(L, program, few);
    borrow_arguments(L, first, count, program, args);
    bool has_run = call_with(L, instance, args, count, call, seconds);
    if (args != few) lua_pop(L, 1);
    return has_run;
}

/* Pushes new outputs for the `count` inputs from `first` on, and puts both in `args`. */
static void push_new_outputs(lua_State *L, TvmInstance *instance, int first, int count,
                             TvmValue *args) {
    const TvmProgram *program = tvm_instance_get_program(instance);
    int output_count = program->output_count;
    TvmValue *outputs = args + program->param_count - output_count;
    reserve_stack(L, output_count);
    /* These two may run finalizers, which may free an input, so they come before borrowing. */
    tvm_lua_collect_if_due(L);
    for (int i = 0; i < output_count; i++) {
        tvm_lua_push_blank(L, TVM_TYPE_TENSOR);
    }
    borrow_arguments(L, first, count, program, args);
    tvm_lua_check(L, tvm_instance_new_outputs(instance, args, count, outputs));
    for (int i = 0; i < output_count; i++) {
        tvm_lua_adopt(L, i - output_count, outputs[i].as_object);
    }
    for (int i = 0; i < output_count; i++) {
        tvm_lua_remember(L, i - output_count, outputs[i].as_object);
    }
}

/* ---- The closures ---- */

/* kernel(...) */
static int call_kernel(lua_State *L) {
    const Callee *callee = own_callee(L);
    if (call_instance(L, instance_of(callee), callee->program, 2, tvm_instance_call, NULL))
        return 0;
    lua_pushvalue(L, lua_upvalueindex(UPVALUE_FALLBACK));
    lua_replace(L, 1);
    lua_call(L, lua_gettop(L) - 1, 0);
    return 0;
}

/* model(...) */
static int call_model(lua_State *L) {
    const Callee *callee = own_callee(L);
    const TvmProgram *program = callee->program;
    int count = lua_gettop(L) - 1;
    check_count(L, program, program->param_count - program->output_count, count);
    TvmValue few[ARGUMENTS_ON_STACK];
    TvmValue *args = room_for_arguments(L, program, few);
    push_new_outputs(L, instance_of(callee), 2, count, args);
    call_with(L, instance_of(callee), args, program->param_count, tvm_instance_call_staged, NULL);
    return program->output_count;
}

/* Corrects a guess for the key below the top, or returns false if it names no param. `known` holds
 * each param's number by its name, and its name by its number. */
static bool look_up_key(lua_State *L, int known, Guess *guess) {
    lua_pushvalue(L, -2);
    if (lua_type(L, -1) != LUA_TSTRING || tvm_lua_raw_get(L, known) == LUA_TNIL) return false;
    guess->param = (int32_t)lua_tointeger(L, -1);
    lua_rawget(L, known);
    guess->name = lua_topointer(L, -1);
    lua_pop(L, 1);
    return true;
}

/* Returns whether the table has a tensor for each of `count` params, and nothing else. Its keys
 * and values stay on the stack, where no callback can take them away. */
INLINE bool borrow_by_name(lua_State *L, int table, int known, Guess *guess, int count,
                           TvmValue *args) {
    if (!lua_istable(L, table)) return false;
    for (lua_pushnil(L); lua_next(L, table); lua_pushvalue(L, -2), guess++) {
        if (count-- == 0) return false;
        if (lua_topointer(L, -2) != guess->name && !look_up_key(L, known, guess)) return false;
        if (!borrow_tensor(L, -1, &args[guess->param])) return false;
    }
    return count == 0;
}

/* model:run(inputs, out) */
static int run_model(lua_State *L) {
    Callee *callee = own_callee(L);
    const TvmProgram *program = callee->program;
    int count = program->param_count, input_count = count - program->output_count;
    lua_settop(L, 3);
    reserve_stack(L, 2 * count);
    TvmValue few[ARGUMENTS_ON_STACK];
    TvmValue *args = room_for_arguments(L, program, few);
    if (borrow_by_name(L, 2, lua_upvalueindex(UPVALUE_INPUTS), callee->guesses, input_count,
                       args) &&
        borrow_by_name(L, 3, lua_upvalueindex(UPVALUE_OUTPUTS), callee->guesses + input_count,
                       program->output_count, args)) {
        call_with(L, instance_of(callee), args, count, tvm_instance_call_staged, NULL);
        lua_pushvalue(L, 3);
        return 1;
    }
    lua_settop(L, 3);
    lua_pushvalue(L, lua_upvalueindex(UPVALUE_FALLBACK));
    lua_insert(L, 1);
    lua_call(L, 3, 1);
    return 1;
}

/* The arguments, of which the instance is first, follow a new Callee as the upvalues. */
static int push_closure(lua_State *L, lua_CFunction body, int upvalues) {
    const TvmProgram *program = tvm_instance_get_program(tvm_lua_check_instance(L, 1));
    lua_settop(L, upvalues - 1);
    Callee *callee = tvm_lua_new_userdata(L, sizeof(Callee) + program->param_count * sizeof(Guess));
    *callee = (Callee){lua_touserdata(L, 1), program};
    for (int32_t i = 0; i < program->param_count; i++) {
        callee->guesses[i] = (Guess){.name = callee}; /* which no key is */
    }
    lua_insert(L, UPVALUE_CALLEE);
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

/* Pushes the table that look_up_key needs for params [begin, end). */
static void push_known(lua_State *L, const TvmProgram *program, int32_t begin, int32_t end) {
    lua_newtable(L);
    for (int32_t param = begin; param < end; param++) {
        lua_pushstring(L, program->params[param].name);
        lua_pushvalue(L, -1);
        lua_rawseti(L, -3, param);
        lua_pushinteger(L, param);
        lua_rawset(L, -3);
    }
}

/* instance:model_runner(general): `general` gets the calls that lack `out`, a name or a tensor. */
static int model_runner(lua_State *L) {
    const TvmProgram *program = tvm_instance_get_program(tvm_lua_check_instance(L, 1));
    int32_t first_output = program->param_count - program->output_count;
    lua_settop(L, 2);
    push_known(L, program, 0, first_output);
    push_known(L, program, first_output, program->param_count);
    return push_closure(L, run_model, UPVALUE_OUTPUTS);
}

/* instance:new_function(): the instance as a packed function. */
static int new_function(lua_State *L) {
    tvm_lua_push_new(L, tvm_instance_function_new(tvm_lua_check_instance(L, 1)));
    return 1;
}

static void unpack_list(lua_State *L, int list) {
    luaL_checktype(L, list, LUA_TTABLE);
    int count = (int)lua_rawlen(L, list);
    luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments");
    for (int i = 1; i <= count; i++) {
        lua_rawgeti(L, list, i);
    }
}

/* instance:new_outputs(inputs): takes a list, which may be empty, and returns each output. */
static int new_outputs(lua_State *L) {
    TvmInstance *instance = tvm_lua_check_instance(L, 1);
    lua_settop(L, 2);
    unpack_list(L, 2);
    const TvmProgram *program = tvm_instance_get_program(instance);
    int count = lua_gettop(L) - 2;
    if (count > 0) check_count(L, program, program->param_count - program->output_count, count);
    TvmValue few[ARGUMENTS_ON_STACK];
    push_new_outputs(L, instance, 3, count, room_for_arguments(L, program, few));
    return program->output_count;
}

/* instance:call(args) */
static int call_list(lua_State *L) {
    TvmInstance *instance = tvm_lua_check_instance(L, 1);
    lua_settop(L, 2);
    unpack_list(L, 2);
    call_instance(L, instance, tvm_instance_get_program(instance), 3, tvm_instance_call_staged,
                  NULL);
    return 0;
}

void tvm_lua_push_seconds(lua_State *L, const double *seconds, int32_t count) {
    tvm_lua_new_list(L, count);
    for (int32_t i = 0; i < count; i++) {
        tvm_lua_push(L, seconds[i] < 0 ? tvm_value_bool(false) : tvm_value_float(seconds[i]));
        lua_rawseti(L, -2, i + 1);
    }
}

/* instance:time_steps(args): calls once, and lists each step's seconds; false if it was skipped. */
static int time_steps(lua_State *L) {
    TvmInstance *instance = tvm_lua_check_instance(L, 1);
    int32_t count = tvm_instance_get_program(instance)->step_count;
    lua_settop(L, 2);
    double *seconds = tvm_lua_new_userdata(L, (size_t)count * sizeof *seconds);
    unpack_list(L, 2);
    call_instance(L, instance, tvm_instance_get_program(instance), 4, tvm_instance_call_staged,
                  seconds);
    tvm_lua_push_seconds(L, seconds, count);
    return 1;
}

const luaL_Reg tvm_lua_instance_methods[] = {
    {"kernel_caller", kernel_caller}, {"model_caller", model_caller},
    {"model_runner", model_runner},   {"new_function", new_function},
    {"new_outputs", new_outputs},     {"call", call_list},
    {"time_steps", time_steps},       {NULL, NULL}};
