/* bench/peers/onnxruntime.c: ONNX Runtime's C API for Lua, with buffers bound once and runs
 * repeated in C. */
#include <lauxlib.h>
#include <onnxruntime_c_api.h>

#define SESSION "onnxruntime.Session"

enum { MOST_AXES = 16 };

/* Owns all that is being made, so that an error at any point leaks nothing. */
typedef struct Session {
    OrtSessionOptions *options;
    OrtSession *session;
    OrtRunOptions *run_options;
    OrtMemoryInfo *memory;
    OrtIoBinding *binding;
} Session;

static const OrtApi *api;
static OrtEnv *environment; /* for the life of the process */

static void check(lua_State *L, OrtStatus *status) {
    if (!status) return;
    lua_pushfstring(L, "ONNX Runtime: %s", api->GetErrorMessage(status));
    api->ReleaseStatus(status);
    lua_error(L);
}

static Session *check_session(lua_State *L) {
    Session *self = luaL_checkudata(L, 1, SESSION);
    luaL_argcheck(L, self->binding, 1, "the session is closed");
    return self;
}

/* load(path, threads): a session with all graph optimisations, whose threads may spin. */
static int load(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    int threads = (int)luaL_checkinteger(L, 2);
    Session *self = lua_newuserdatauv(L, sizeof *self, 0);
    *self = (Session){0};
    luaL_setmetatable(L, SESSION);
    check(L, api->CreateSessionOptions(&self->options));
    check(L, api->SetSessionGraphOptimizationLevel(self->options, ORT_ENABLE_ALL));
    check(L, api->SetIntraOpNumThreads(self->options, threads));
    check(L, api->AddSessionConfigEntry(self->options, "session.intra_op.allow_spinning", "1"));
    check(L, api->CreateSession(environment, path, self->options, &self->session));
    check(L, api->CreateRunOptions(&self->run_options));
    check(L, api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &self->memory));
    check(L, api->CreateIoBinding(self->session, &self->binding));
    return 1;
}

/* In the order of ONNX's element types, which count from 1. */
static const char *const DTYPES[] = {"float32", "uint8",  "int8",   "uint16", "int16",
                                     "int32",   "int64",  "string", "bool",   "float16",
                                     "float64", "uint32", "uint64", NULL};

/* session:bind("input" | "output", name, address, bytes, dtype, extents...).
 * The caller keeps the memory alive. */
static int bind(lua_State *L) {
    enum { FIRST_EXTENT = 7 };
    static const char *const roles[] = {"input", "output", NULL};
    Session *self = check_session(L);
    int is_output = luaL_checkoption(L, 2, NULL, roles);
    const char *name = luaL_checkstring(L, 3);
    luaL_checktype(L, 4, LUA_TLIGHTUSERDATA);
    size_t bytes = (size_t)luaL_checkinteger(L, 5);
    ONNXTensorElementDataType type = luaL_checkoption(L, 6, NULL, DTYPES) + 1;
    int rank = lua_gettop(L) - FIRST_EXTENT + 1;
    luaL_argcheck(L, rank <= MOST_AXES, FIRST_EXTENT, "too many axes");
    int64_t shape[MOST_AXES] = {0};
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = luaL_checkinteger(L, FIRST_EXTENT + axis);

    OrtValue *value = NULL;
    check(L, api->CreateTensorWithDataAsOrtValue(self->memory, lua_touserdata(L, 4), bytes, shape,
                                                 rank, type, &value));
    OrtStatus *status = (is_output ? api->BindOutput : api->BindInput)(self->binding, name, value);
    api->ReleaseValue(value);
    check(L, status);
    return 0;
}

/* session:run(repeats) */
static int run(lua_State *L) {
    Session *self = check_session(L);
    for (lua_Integer repeats = luaL_checkinteger(L, 2); repeats > 0; repeats--) {
        check(L, api->RunWithBinding(self->session, self->run_options, self->binding));
    }
    return 0;
}

static int release(lua_State *L) {
    Session *self = luaL_checkudata(L, 1, SESSION);
    api->ReleaseIoBinding(self->binding);
    api->ReleaseMemoryInfo(self->memory);
    api->ReleaseRunOptions(self->run_options);
    api->ReleaseSession(self->session);
    api->ReleaseSessionOptions(self->options);
    *self = (Session){0};
    return 0;
}

int luaopen_onnxruntime(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"bind", bind}, {"run", run}, {"__gc", release}, {"__close", release}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"load", load}, {NULL, NULL}};
    api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    if (!api) return luaL_error(L, "ONNX Runtime's library is older than its header");
    check(L, api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "bench", &environment));
    luaL_newmetatable(L, SESSION);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    luaL_newlib(L, functions);
    lua_pushfstring(L, "ONNX Runtime %s, through its C API", OrtGetApiBase()->GetVersionString());
    lua_setfield(L, -2, "description");
    return 1;
}
