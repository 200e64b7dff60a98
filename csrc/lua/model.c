/* csrc/lua/model.c: the native half of a model in Lua: its general calls, and its state.
 *
 * A call takes one list, of the inputs and then the outputs, and leaves the outputs in it. There a
 * sequence is a list of tensors, and an optional with no value is nil. */
#include "lua/arguments.h"
#include "runtime/tensor.h"

TvmModel *tvm_lua_check_model(lua_State *L) {
    return tvm_lua_check_object(L, 1, tvm_model_type(), "the model");
}

/* native.new_model(executable or bytecode) */
static int new_model(lua_State *L) {
    const TvmLuaHandle *handle = tvm_lua_to_handle(L, 1);
    if (!handle || !handle->object) {
        TVM_LUA_FAIL(L, "a model is made from an Executable, not %s", tvm_lua_describe(L, 1));
    }
    tvm_lua_push_new(L, tvm_model_new(handle->object));
    return 1;
}

/* ---- Calls ---- */

/* A table's arguments get the messages that its closures give. */
static void check_table_arguments(lua_State *L, const TvmModelFace *face, int count) {
    for (int i = 0; i < count; i++) {
        TvmValue borrowed;
        lua_rawgeti(L, 2, i + 1);
        if (i < face->input_count || !lua_isnil(L, -1)) {
            tvm_lua_borrow_argument(L, lua_gettop(L), face->program, face->ports[i], &borrowed);
        }
        lua_pop(L, 1);
    }
}

void tvm_lua_take_arguments(lua_State *L, const TvmModelFace *face, int count, TvmValue *args) {
    if (count > 0) luaL_checktype(L, 2, LUA_TTABLE);
    if (!face->bytecode) check_table_arguments(L, face, count);
    for (int i = 0; i < face->input_count + face->output_count; i++) {
        args[i] = tvm_value_none();
        if (i >= count) continue;
        lua_rawgeti(L, 2, i + 1);
        TvmStatus status = tvm_lua_to_value(L, -1, &args[i]);
        lua_pop(L, 1);
        if (status == TVM_OK) continue;
        tvm_lua_release_values(args, 0, i);
        TVM_LUA_FAIL(L, "%s: '%s': %s", face->program->name,
                     tvm_model_port_name(face, face->ports[i]), tvm_error_message());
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

TvmStatus tvm_lua_call_model(lua_State *L, TvmModel *model, TvmValue *args, double *seconds) {
    TvmLuaCall frame;
    tvm_lua_enter(L, &frame);
    TvmStatus status = tvm_model_call(model, args, seconds, run_hook);
    tvm_lua_leave(&frame);
    return status;
}

/* Lets go of the arguments. Unless the call failed, the outputs go into the list. */
static void hand_back(lua_State *L, const TvmModelFace *face, TvmValue *args, TvmStatus status) {
    int count = face->input_count + face->output_count;
    tvm_lua_release_values(args, 0, status == TVM_OK ? face->input_count : count);
    tvm_lua_check(L, status);
    tvm_lua_push_all_owned(L, args + face->input_count, face->output_count);
    for (int i = count - 1; i >= face->input_count; i--) {
        lua_rawseti(L, 2, i + 1);
    }
}

static void call_with_list(lua_State *L, TvmModel *model, double *seconds) {
    const TvmModelFace *face = tvm_model_get_face(model);
    int count = face->input_count + face->output_count;
    TvmValue few[TVM_LUA_FEW_ARGUMENTS], *args = tvm_lua_room_for(L, count, few);
    tvm_lua_take_arguments(L, face, count, args);
    hand_back(L, face, args, tvm_lua_call_model(L, model, args, seconds));
}

/* model:call(args) */
static int call(lua_State *L) {
    call_with_list(L, tvm_lua_check_model(L), NULL);
    return 0;
}

/* model:allocate(args, has_inputs): makes the outputs that are tensors. */
static int allocate(lua_State *L) {
    TvmModel *model = tvm_lua_check_model(L);
    const TvmModelFace *face = tvm_model_get_face(model);
    bool has_inputs = lua_toboolean(L, 3);
    luaL_checktype(L, 2, LUA_TTABLE);
    TvmValue few[TVM_LUA_FEW_ARGUMENTS];
    TvmValue *args = tvm_lua_room_for(L, face->input_count + face->output_count, few);
    tvm_lua_take_arguments(L, face, has_inputs ? face->input_count : 0, args);
    hand_back(L, face, args, tvm_model_allocate_outputs(model, args, has_inputs));
    return 0;
}

/* model:time_steps(args): calls once, and lists each step's seconds; false if it was skipped. */
static int time_steps(lua_State *L) {
    TvmModel *model = tvm_lua_check_model(L);
    int32_t count = tvm_model_get_face(model)->step_count;
    lua_settop(L, 2);
    double *seconds = tvm_lua_new_userdata(L, (size_t)count * sizeof *seconds);
    call_with_list(L, model, seconds);
    tvm_lua_new_list(L, count);
    for (int32_t i = 0; i < count; i++) {
        tvm_lua_push(L, seconds[i] < 0 ? tvm_value_bool(false) : tvm_value_float(seconds[i]));
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

/* ---- State ---- */

static TvmModel *check_idle_model(lua_State *L) {
    TvmModel *model = tvm_lua_check_model(L);
    tvm_lua_check(L, tvm_model_check_idle(model));
    return model;
}

static uint64_t check_seed(lua_State *L, int index) {
    uint64_t seed;
    if (tvm_lua_to_bits(L, index, &seed)) return seed;
    TVM_LUA_FAIL(L, "a seed is an integer, not %s", tvm_lua_describe(L, index));
}

static int seed(lua_State *L) {
    tvm_lua_check(L, tvm_model_seed(tvm_lua_check_model(L), check_seed(L, 2)));
    return 0;
}

/* model:get_seed(): the seed from which the next run would draw the same. */
static int get_seed(lua_State *L) {
    tvm_lua_push_bits(L, tvm_model_get_seed(check_idle_model(L)));
    return 1;
}

static int reset(lua_State *L) {
    tvm_lua_check(L, tvm_model_reset(tvm_lua_check_model(L)));
    return 0;
}

/* model:hold_state(is_held) */
static int hold_state(lua_State *L) {
    tvm_model_hold_state(check_idle_model(L), lua_toboolean(L, 2));
    return 0;
}

static const DLTensor *peek_state(lua_State *L) {
    const TvmModel *model = check_idle_model(L);
    lua_Integer position = luaL_checkinteger(L, 2);
    int32_t count = tvm_model_get_face(model)->program->usage.feedback_count;
    luaL_argcheck(L, position >= 1 && position <= count, 2, "no such state");
    return tvm_model_peek_state(model, (int32_t)position - 1);
}

/* model:copy_state(position): nil stands for zeros. */
static int copy_state(lua_State *L) {
    const DLTensor *tensor = peek_state(L);
    if (tensor) tvm_lua_push_new(L, tvm_tensor_copy_new(tensor, tensor->dtype));
    if (!tensor) lua_pushnil(L);
    return 1;
}

/* model:state_extent(position, axis): nil for zeros. */
static int state_extent(lua_State *L) {
    const DLTensor *tensor = peek_state(L);
    lua_Integer axis = luaL_checkinteger(L, 3);
    bool has_axis = tensor && axis >= 0 && axis < tensor->ndim;
    tvm_lua_push(L, has_axis ? tvm_value_int(tensor->shape[axis]) : tvm_value_none());
    return 1;
}

/* model:replace_state(tensors, seed): by position, with nil for zeros. */
static int replace_state(lua_State *L) {
    TvmModel *model = tvm_lua_check_model(L);
    int32_t count = tvm_model_get_face(model)->program->usage.feedback_count;
    luaL_checktype(L, 2, LUA_TTABLE);
    uint64_t new_seed = check_seed(L, 3);
    const DLTensor **tensors = (const DLTensor **)tvm_lua_new_userdata(L, count * sizeof(void *));
    for (int32_t i = 0; i < count; i++) {
        lua_rawgeti(L, 2, i + 1);
        tensors[i] = lua_isnil(L, -1) ? NULL : &tvm_lua_check_tensor(L, -1, "a state")->dl;
        lua_pop(L, 1);
    }
    tvm_lua_check(L, tvm_model_replace_state(model, tensors, new_seed));
    return 0;
}

/* model:save_state(): a string. */
static int save_state(lua_State *L) {
    TvmModel *model = tvm_lua_check_model(L);
    size_t size;
    tvm_lua_check(L, tvm_model_get_state(model, NULL, 0, &size));
    char *bytes = tvm_lua_new_userdata(L, size);
    tvm_lua_check(L, tvm_model_get_state(model, bytes, size, &size));
    lua_pushlstring(L, bytes, size);
    return 1;
}

static int restore_state(lua_State *L) {
    size_t size;
    const char *bytes = luaL_checklstring(L, 2, &size);
    tvm_lua_check(L, tvm_model_set_state(tvm_lua_check_model(L), bytes, size));
    return 0;
}

/* ---- Fields ---- */

/* model.ports: where its inputs, outputs and state are among the params, counting from 1. */
static int get_ports(lua_State *L) {
    const TvmModelFace *face = tvm_model_get_face(tvm_lua_check_model(L));
    const TvmUsage *usage = &face->program->usage;
    const char *const keys[] = {"inputs", "outputs", "state"};
    const int32_t counts[] = {face->input_count, face->output_count, usage->feedback_count};
    lua_newtable(L);
    for (int role = 0; role < 3; role++) {
        lua_newtable(L);
        for (int32_t i = 0; i < counts[role]; i++) {
            int32_t port =
                role == 2 ? usage->feedbacks[i].input : face->ports[role * face->input_count + i];
            lua_pushinteger(L, port + 1);
            lua_rawseti(L, -2, i + 1);
        }
        lua_setfield(L, -2, keys[role]);
    }
    return 1;
}

/* model.scales: { scale, zero_point } by the name of each input or output that has them. */
static int get_scales(lua_State *L) {
    const TvmUsage *usage = &tvm_model_get_face(tvm_lua_check_model(L))->program->usage;
    lua_newtable(L);
    for (int32_t i = 0; i < usage->scale_count; i++) {
        lua_newtable(L);
        lua_pushnumber(L, usage->scales[i].scale);
        lua_setfield(L, -2, "scale");
        tvm_lua_push(L, tvm_value_int(usage->scales[i].zero_point));
        lua_setfield(L, -2, "zero_point");
        lua_setfield(L, -2, usage->scales[i].name);
    }
    return 1;
}

/* model.arena_bytes: nil until the shapes are known. */
static int get_arena_bytes(lua_State *L) {
    int64_t bytes = tvm_model_get_arena_bytes(check_idle_model(L));
    tvm_lua_push(L, bytes < 0 ? tvm_value_none() : tvm_value_int(bytes));
    return 1;
}

void tvm_lua_open_models(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"call", call},
        {"allocate", allocate},
        {"time_steps", time_steps},
        {"seed", seed},
        {"get_seed", get_seed},
        {"reset", reset},
        {"hold_state", hold_state},
        {"copy_state", copy_state},
        {"state_extent", state_extent},
        {"replace_state", replace_state},
        {"save_state", save_state},
        {"restore_state", restore_state},
        {NULL, NULL},
    };
    static const luaL_Reg getters[] = {{"ports", get_ports},
                                       {"scales", get_scales},
                                       {"arena_bytes", get_arena_bytes},
                                       {NULL, NULL}};
    tvm_lua_extend_class(L, "Model", methods, getters);
    tvm_lua_open_model_closures(L);
    tvm_lua_open_jobs(L);
    lua_pushcfunction(L, new_model);
    lua_setfield(L, -2, "new_model");
}
