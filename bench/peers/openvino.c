/* bench/peers/openvino.c: OpenVINO's C API for Lua, with buffers bound once and runs repeated in
 * C. */
#include <lauxlib.h>
#include <openvino/c/openvino.h>

#define SESSION "openvino.Session"

enum { MOST_AXES = 16 };

/* Owns all that is being made, so that an error at any point leaks nothing. */
typedef struct Session {
    ov_model_t *model;
    ov_compiled_model_t *compiled;
    ov_infer_request_t *request;
} Session;

static ov_core_t *core; /* for the life of the process */

static void check(lua_State *L, ov_status_e status) {
    if (status != OK) luaL_error(L, "%s", ov_get_last_err_msg());
}

static Session *check_session(lua_State *L) {
    Session *self = luaL_checkudata(L, 1, SESSION);
    luaL_argcheck(L, self->model, 1, "the session is closed");
    return self;
}

static ov_shape_t check_shape(lua_State *L, int first, int64_t extents[MOST_AXES]) {
    ov_shape_t shape = {.rank = lua_gettop(L) - first + 1, .dims = extents};
    luaL_argcheck(L, shape.rank <= MOST_AXES, first, "too many axes");
    for (int axis = 0; axis < shape.rank; axis++)
        extents[axis] = luaL_checkinteger(L, first + axis);
    return shape;
}

/* read(path) */
static int read_model(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    Session *self = lua_newuserdatauv(L, sizeof *self, 0);
    *self = (Session){0};
    luaL_setmetatable(L, SESSION);
    check(L, ov_core_read_model(core, path, NULL, &self->model));
    return 1;
}

/* session:fix(name, extents...): it is much faster with its inputs' shapes known. */
static int fix(lua_State *L) {
    Session *self = check_session(L);
    const char *name = luaL_checkstring(L, 2);
    int64_t extents[MOST_AXES];
    ov_shape_t shape = check_shape(L, 3, extents);
    if (shape.rank == 0) return 0;
    ov_partial_shape_t fixed;
    check(L, ov_shape_to_partial_shape(shape, &fixed));
    ov_status_e status = ov_model_reshape_input_by_name(self->model, name, fixed);
    ov_partial_shape_free(&fixed);
    check(L, status);
    return 0;
}

/* session:compile(threads). Left alone, it computes in bfloat16 where the processor can. Its
 * threads are not pinned, as no other side's are. */
static int compile(lua_State *L) {
    Session *self = check_session(L);
    const ov_property_t properties[] = {
        {ov_property_key_inference_num_threads, luaL_checkstring(L, 2)},
        {ov_property_key_hint_inference_precision, "f32"},
        {ov_property_key_hint_performance_mode, "LATENCY"},
        {ov_property_key_hint_enable_hyper_threading, "YES"},
        {ov_property_key_hint_enable_cpu_pinning, "NO"}};
    check(L, ov_core_compile_model_props(core, self->model, "CPU",
                                         sizeof properties / sizeof *properties, properties,
                                         &self->compiled));
    check(L, ov_compiled_model_create_infer_request(self->compiled, &self->request));
    return 0;
}

/* session:bind(role, name, address, bytes, dtype, extents...), as for ONNX Runtime. */
static int bind(lua_State *L) {
    static const char *const dtypes[] = {"bool",   "float16", "float32", "float64", "int8",
                                         "int16",  "int32",   "int64",   "uint8",   "uint16",
                                         "uint32", "uint64",  NULL};
    static const ov_element_type_e types[] = {BOOLEAN, F16, F32, F64, I8,  I16,
                                              I32,     I64, U8,  U16, U32, U64};
    Session *self = check_session(L);
    const char *name = luaL_checkstring(L, 3);
    luaL_checktype(L, 4, LUA_TLIGHTUSERDATA);
    ov_element_type_e type = types[luaL_checkoption(L, 6, NULL, dtypes)];
    int64_t extents[MOST_AXES];
    ov_shape_t shape = check_shape(L, 7, extents);

    ov_tensor_t *tensor = NULL;
    check(L, ov_tensor_create_from_host_ptr(type, shape, lua_touserdata(L, 4), &tensor));
    ov_status_e status = ov_infer_request_set_tensor(self->request, name, tensor);
    ov_tensor_free(tensor);
    check(L, status);
    return 0;
}

/* session:run(repeats) */
static int run(lua_State *L) {
    Session *self = check_session(L);
    for (lua_Integer repeats = luaL_checkinteger(L, 2); repeats > 0; repeats--) {
        check(L, ov_infer_request_infer(self->request));
    }
    return 0;
}

static int release(lua_State *L) {
    Session *self = luaL_checkudata(L, 1, SESSION);
    ov_infer_request_free(self->request);
    ov_compiled_model_free(self->compiled);
    ov_model_free(self->model);
    *self = (Session){0};
    return 0;
}

int luaopen_openvino(lua_State *L) {
    static const luaL_Reg methods[] = {{"fix", fix}, {"compile", compile}, {"bind", bind},
                                       {"run", run}, {"__gc", release},    {"__close", release},
                                       {NULL, NULL}};
    static const luaL_Reg functions[] = {{"read", read_model}, {NULL, NULL}};
    check(L, ov_core_create(&core));
    luaL_newmetatable(L, SESSION);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    luaL_newlib(L, functions);
    ov_version_t version;
    check(L, ov_get_openvino_version(&version));
    lua_pushfstring(L, "OpenVINO %s, through its C API", version.buildNumber);
    ov_version_free(&version);
    lua_setfield(L, -2, "description");
    return 1;
}
