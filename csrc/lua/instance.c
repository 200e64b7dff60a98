/* csrc/lua/instance.c: making instances, and what Lua can read of executables. */
#include "runtime/instance.h"
#include "lua/internal.h"

static TvmExecutable *check_executable(lua_State *L) {
    return tvm_lua_check_object(L, 1, tvm_executable_type(), "the executable");
}

static void set_field(lua_State *L, const char *key, TvmValue value) {
    tvm_lua_push(L, value);
    lua_setfield(L, -2, key);
}

/* An open extent is its name, or its formula. */
static void push_shape(lua_State *L, const TvmProgram *program, const TvmLayout *layout) {
    tvm_lua_new_list(L, layout->rank);
    for (int axis = 0; axis < layout->rank; axis++) {
        TvmSlot slot = layout->shape[axis];
        if (program->value_names[slot]) {
            lua_pushstring(L, program->value_names[slot]);
        } else {
            lua_pushinteger(L, program->values[slot]);
        }
        lua_rawseti(L, -2, axis + 1);
    }
}

/* executable.params: a list of { name, dtype, shape }. A scalar has no shape. */
static int get_params(lua_State *L) {
    const TvmProgram *program = &check_executable(L)->program;
    tvm_lua_new_list(L, program->param_count);
    for (int32_t i = 0; i < program->param_count; i++) {
        const TvmParam *param = &program->params[i];
        lua_createtable(L, 0, 3);
        lua_pushstring(L, param->name);
        lua_setfield(L, -2, "name");
        set_field(L, "dtype", tvm_value_dtype(param->layout.dtype));
        if (!param->is_scalar) {
            push_shape(L, program, &param->layout);
            lua_setfield(L, -2, "shape");
        }
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

static int get_step_names(lua_State *L) {
    const TvmProgram *program = &check_executable(L)->program;
    tvm_lua_new_list(L, program->step_count);
    for (int32_t i = 0; i < program->step_count; i++) {
        lua_pushstring(L, program->steps[i].name);
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

static int get_summary(lua_State *L) {
    const TvmProgram *program = &check_executable(L)->program;
    lua_newtable(L);
    lua_pushstring(L, program->name);
    lua_setfield(L, -2, "name");
    set_field(L, "output_count", tvm_value_int(program->output_count));
    set_field(L, "weight_bytes", tvm_value_int(program->weight_bytes));
    set_field(L, "step_count", tvm_value_int(program->step_count));
    set_field(L, "kernel_count",
              tvm_value_int(program->kernel_count - (program->plan_kernel >= 0)));
    return 1;
}

static int new_instance(lua_State *L) {
    tvm_lua_push_new(L, tvm_instance_new(check_executable(L)));
    return 1;
}

void tvm_lua_open_instances(lua_State *L) {
    static const luaL_Reg methods[] = {{"new_instance", new_instance}, {NULL, NULL}};
    static const luaL_Reg getters[] = {{"params", get_params},
                                       {"step_names", get_step_names},
                                       {"summary", get_summary},
                                       {NULL, NULL}};
    tvm_lua_extend_class(L, "Executable", methods, getters);
    tvm_lua_extend_class(L, "Instance", tvm_lua_instance_methods, NULL);
}
