/* csrc/lua/model_closures.c: model(...) and model:run(inputs, out).
 *
 * They are C closures over their model, so that a call has no Lua frame and makes no garbage. */
#include "lua/arguments.h"

enum { UPVALUE_CALLEE = 1, UPVALUE_MODEL, UPVALUE_FALLBACK, UPVALUE_INPUTS, UPVALUE_OUTPUTS };

/* What a table's next key is likely to be. */
typedef struct Guess {
    const void *name; /* a string that the closure keeps alive */
    int32_t argument;
} Guess;

/* All that a closure needs in a usual call, so that it asks Lua for one upvalue. */
typedef struct Callee {
    const TvmLuaHandle *handle;
    const TvmModelFace *face;
    TvmValue *args;  /* for a model:run with more than a few, which then makes no garbage */
    Guess guesses[]; /* for model:run: the keys of the latest tables, in their order */
} Callee;

static inline Callee *own_callee(lua_State *L) {
    Callee *callee = lua_touserdata(L, lua_upvalueindex(UPVALUE_CALLEE));
    if (!callee->handle->object) TVM_LUA_FAIL(L, "the model has been collected");
    return callee;
}

static TvmModel *model_of(const Callee *callee) {
    return (TvmModel *)callee->handle->object;
}

/* Lua gives a C function LUA_MINSTACK free slots, of which any step here may use half. */
static inline void reserve_stack(lua_State *L, int count) {
    if (count > LUA_MINSTACK / 2) luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments");
}

/* ---- By position, for a table ---- */

/* Pushes new outputs for the inputs from index 2 on, and puts both in `args`. */
static void push_new_outputs(lua_State *L, const Callee *callee, TvmValue *args) {
    const TvmModelFace *face = callee->face;
    int output_count = face->output_count;
    TvmValue *outputs = args + face->input_count;
    reserve_stack(L, output_count);
    /* These two may run finalizers, which may free an input, so they come before borrowing. */
    tvm_lua_collect_if_due(L);
    for (int i = 0; i < output_count; i++) {
        tvm_lua_push_blank(L, TVM_TYPE_TENSOR);
        outputs[i] = tvm_value_none();
    }
    for (int i = 0; i < face->input_count; i++) {
        tvm_lua_borrow_argument(L, 2 + i, face->program, face->ports[i], &args[i]);
    }
    TvmStatus status = tvm_model_allocate_outputs(model_of(callee), args, true);
    for (int i = 0; i < output_count; i++) {
        tvm_lua_adopt(L, i - output_count, outputs[i].as_object);
    }
    tvm_lua_check(L, status);
    for (int i = 0; i < output_count; i++) {
        tvm_lua_remember(L, i - output_count, outputs[i].as_object);
    }
}

/* model(...) */
static int call_model(lua_State *L) {
    const Callee *callee = own_callee(L);
    const TvmModelFace *face = callee->face;
    if (lua_gettop(L) - 1 != face->input_count) {
        lua_pushvalue(L, lua_upvalueindex(UPVALUE_FALLBACK));
        lua_insert(L, 1);
        lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
        return lua_gettop(L);
    }
    TvmValue few[TVM_LUA_FEW_ARGUMENTS];
    TvmValue *args = tvm_lua_room_for(L, face->input_count + face->output_count, few);
    push_new_outputs(L, callee, args);
    tvm_lua_check(L, tvm_lua_call_model(L, model_of(callee), args, NULL));
    return face->output_count;
}

/* ---- By name ---- */

/* Corrects a guess for the key below the top, or returns false if it names no argument. `known`
 * holds each argument's number by its name, and its name by its number. */
static bool look_up_key(lua_State *L, int known, Guess *guess) {
    lua_pushvalue(L, -2);
    if (lua_type(L, -1) != LUA_TSTRING || tvm_lua_raw_get(L, known) == LUA_TNIL) return false;
    guess->argument = (int32_t)lua_tointeger(L, -1);
    lua_rawget(L, known);
    guess->name = lua_topointer(L, -1);
    lua_pop(L, 1);
    return true;
}

/* Returns whether the table has a tensor for each of `count` arguments, and nothing else. Its keys
 * and values stay on the stack, where no callback can take them away. */
TVM_LUA_INLINE bool borrow_by_name(lua_State *L, int table, int known, Guess *guess, int count,
                                   TvmValue *args) {
    if (!lua_istable(L, table)) return false;
    for (lua_pushnil(L); lua_next(L, table); lua_pushvalue(L, -2), guess++) {
        if (count-- == 0) return false;
        if (lua_topointer(L, -2) != guess->name && !look_up_key(L, known, guess)) return false;
        if (!tvm_lua_borrow_tensor(L, -1, &args[guess->argument])) return false;
    }
    return count == 0;
}

/* The VM may replace an output, so it must own them, and they go back into `out`. */
static void run_on_vm(lua_State *L, const Callee *callee, TvmValue *args) {
    const TvmModelFace *face = callee->face;
    int first = face->input_count, count = first + face->output_count;
    for (int i = first; i < count; i++) {
        tvm_value_retain(args[i]);
    }
    TvmStatus status = tvm_lua_call_model(L, model_of(callee), args, NULL);
    if (status != TVM_OK) tvm_lua_release_values(args, first, count);
    tvm_lua_check(L, status);
    tvm_lua_push_all_owned(L, args + first, face->output_count);
    for (int i = count - 1; i >= first; i--) {
        lua_rawgeti(L, lua_upvalueindex(UPVALUE_OUTPUTS), i);
        lua_insert(L, -2);
        lua_rawset(L, 3);
    }
}

/* model:run(inputs, out) */
static int run_model(lua_State *L) {
    Callee *callee = own_callee(L);
    const TvmModelFace *face = callee->face;
    int input_count = face->input_count, count = input_count + face->output_count;
    lua_settop(L, 3);
    reserve_stack(L, 2 * count);
    TvmValue few[TVM_LUA_FEW_ARGUMENTS];
    /* A callback that runs the model again is refused, but only after it has filled these. */
    bool is_apart = count <= TVM_LUA_FEW_ARGUMENTS || tvm_lua_current_call();
    TvmValue *args = is_apart ? tvm_lua_room_for(L, count, few) : callee->args;
    if (borrow_by_name(L, 2, lua_upvalueindex(UPVALUE_INPUTS), callee->guesses, input_count,
                       args) &&
        borrow_by_name(L, 3, lua_upvalueindex(UPVALUE_OUTPUTS), callee->guesses + input_count,
                       face->output_count, args)) {
        if (face->bytecode) {
            run_on_vm(L, callee, args);
        } else {
            tvm_lua_check(L, tvm_lua_call_model(L, model_of(callee), args, NULL));
        }
        lua_pushvalue(L, 3);
        return 1;
    }
    lua_settop(L, 3);
    lua_pushvalue(L, lua_upvalueindex(UPVALUE_FALLBACK));
    lua_insert(L, 1);
    lua_call(L, 3, 1);
    return 1;
}

/* ---- Making them ---- */

/* The arguments, of which the model is first, follow a new Callee as the upvalues. */
static int push_closure(lua_State *L, lua_CFunction body, int upvalues) {
    const TvmModelFace *face = tvm_model_get_face(tvm_lua_check_model(L));
    int32_t count = face->input_count + face->output_count;
    lua_settop(L, upvalues - 1);
    Callee *callee =
        tvm_lua_new_userdata(L, sizeof(Callee) + count * (sizeof(Guess) + sizeof(TvmValue)));
    *callee = (Callee){lua_touserdata(L, 1), face, (TvmValue *)(callee->guesses + count)};
    for (int32_t i = 0; i < count; i++) {
        callee->guesses[i] = (Guess){.name = callee}; /* which no key is */
    }
    lua_insert(L, UPVALUE_CALLEE);
    lua_pushcclosure(L, body, upvalues);
    return 1;
}

/* model:caller(general): for a table; `general` gets the calls with a wrong number of inputs. */
static int caller(lua_State *L) {
    luaL_argcheck(L, !tvm_model_get_face(tvm_lua_check_model(L))->bytecode, 1, "it needs the VM");
    return push_closure(L, call_model, UPVALUE_FALLBACK);
}

/* Pushes the table that look_up_key needs for arguments [begin, end). */
static void push_known(lua_State *L, const TvmModelFace *face, int32_t begin, int32_t end) {
    lua_newtable(L);
    for (int32_t argument = begin; argument < end; argument++) {
        lua_pushstring(L, tvm_model_port_name(face, face->ports[argument]));
        lua_pushvalue(L, -1);
        lua_rawseti(L, -3, argument);
        lua_pushinteger(L, argument);
        lua_rawset(L, -3);
    }
}

/* model:runner(general): `general` gets the calls that lack `out`, a name or a tensor. */
static int runner(lua_State *L) {
    const TvmModelFace *face = tvm_model_get_face(tvm_lua_check_model(L));
    lua_settop(L, 2);
    push_known(L, face, 0, face->input_count);
    push_known(L, face, face->input_count, face->input_count + face->output_count);
    return push_closure(L, run_model, UPVALUE_OUTPUTS);
}

void tvm_lua_open_model_closures(lua_State *L) {
    static const luaL_Reg methods[] = {{"caller", caller}, {"runner", runner}, {NULL, NULL}};
    tvm_lua_extend_class(L, "Model", methods, NULL);
}
