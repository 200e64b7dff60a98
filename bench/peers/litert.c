/* bench/peers/litert.c: LiteRT's C API for Lua, with XNNPACK, buffers made once, and runs repeated
 * in C. Its package has no headers, so what is used of version 2.4 is declared here. */
#include <lauxlib.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define SESSION "litert.Session"

enum { MOST_TENSORS = 16, MOST_AXES = 8, ON_CPU = 1, READ_AND_WRITE = 2, INPUT = 0, OUTPUT = 1 };

typedef void *Handle;

typedef struct TensorType {
    int32_t element;
    unsigned rank : 7;
    unsigned has_strides : 1;
    int32_t extents[MOST_AXES];
    uint32_t strides[MOST_AXES];
} TensorType;

// NOLINTBEGIN(readability-identifier-naming)
int LiteRtCreateEnvironment(int count, const void *options, Handle *environment);
int LiteRtCreateModelFromFile(Handle environment, const char *path, Handle *model);
int LiteRtCreateOptions(Handle *options);
int LiteRtSetOptionsHardwareAccelerators(Handle options, int accelerators);
int LiteRtCreateOpaqueOptions(const char *key, void *payload, void (*release)(void *), Handle *out);
int LiteRtAddOpaqueOptions(Handle options, Handle opaque);
int LiteRtCreateCompiledModel(Handle environment, Handle model, Handle options, Handle *compiled);
int LiteRtGetModelSignature(Handle model, size_t number, Handle *signature);
int LiteRtGetNumSignatureInputs(Handle signature, size_t *count);
int LiteRtGetNumSignatureOutputs(Handle signature, size_t *count);
int LiteRtGetSignatureInputTensorByIndex(Handle signature, size_t number, Handle *tensor);
int LiteRtGetSignatureOutputTensorByIndex(Handle signature, size_t number, Handle *tensor);
int LiteRtGetTensorName(Handle tensor, const char **name);
int LiteRtGetRankedTensorType(Handle tensor, TensorType *type);
int LiteRtGetCompiledModelInputBufferRequirements(Handle, size_t, size_t number, Handle *needs);
int LiteRtGetCompiledModelOutputBufferRequirements(Handle, size_t, size_t number, Handle *needs);
int LiteRtCreateManagedTensorBufferFromRequirements(Handle, const TensorType *, Handle, Handle *);
int LiteRtGetTensorBufferSize(Handle buffer, size_t *bytes);
int LiteRtLockTensorBuffer(Handle buffer, void **address, int mode);
int LiteRtUnlockTensorBuffer(Handle buffer);
int LiteRtRunCompiledModel(Handle, size_t, size_t, Handle *inputs, size_t, Handle *outputs);
void LiteRtDestroyTensorBuffer(Handle buffer);
void LiteRtDestroyCompiledModel(Handle compiled);
void LiteRtDestroyOptions(Handle options);
void LiteRtDestroyModel(Handle model);
// NOLINTEND(readability-identifier-naming)

/* Owns all that is being made, so that an error at any point leaks nothing. */
typedef struct Session {
    Handle model, options, compiled;
    char settings[32];
    size_t counts[2];
    Handle buffers[2][MOST_TENSORS];
    const char *names[2][MOST_TENSORS];
} Session;

static Handle environment; /* for the life of the process */

static void check(lua_State *L, int status) {
    if (status != 0) luaL_error(L, "LiteRT: status %d", status);
}

static Session *check_session(lua_State *L) {
    Session *self = luaL_checkudata(L, 1, SESSION);
    luaL_argcheck(L, self->compiled, 1, "the session is closed");
    return self;
}

static void keep(void *payload) {
    (void)payload;
}

/* An open extent is 1. */
static void make_buffers(lua_State *L, Session *self, int role) {
    Handle signature = NULL;
    check(L, LiteRtGetModelSignature(self->model, 0, &signature));
    check(L, (role ? LiteRtGetNumSignatureOutputs
                   : LiteRtGetNumSignatureInputs)(signature, &self->counts[role]));
    if (self->counts[role] > MOST_TENSORS) luaL_error(L, "the model has too many tensors");
    for (size_t i = 0; i < self->counts[role]; i++) {
        Handle tensor = NULL;
        Handle needs = NULL;
        TensorType type = {0};
        check(L, (role ? LiteRtGetSignatureOutputTensorByIndex
                       : LiteRtGetSignatureInputTensorByIndex)(signature, i, &tensor));
        check(L, LiteRtGetTensorName(tensor, &self->names[role][i]));
        check(L, LiteRtGetRankedTensorType(tensor, &type));
        for (int axis = 0; axis < type.rank; axis++) {
            if (type.extents[axis] < 0) type.extents[axis] = 1;
        }
        check(L,
              (role ? LiteRtGetCompiledModelOutputBufferRequirements
                    : LiteRtGetCompiledModelInputBufferRequirements)(self->compiled, 0, i, &needs));
        check(L, LiteRtCreateManagedTensorBufferFromRequirements(environment, &type, needs,
                                                                 &self->buffers[role][i]));
    }
}

/* load(path, threads) */
static int load(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    int threads = (int)luaL_checkinteger(L, 2);
    Session *self = lua_newuserdatauv(L, sizeof *self, 0);
    *self = (Session){0};
    luaL_setmetatable(L, SESSION);
    (void)snprintf(self->settings, sizeof self->settings, "num_threads = %d\n", threads);
    Handle cpu_options = NULL;
    check(L, LiteRtCreateModelFromFile(environment, path, &self->model));
    check(L, LiteRtCreateOptions(&self->options));
    check(L, LiteRtSetOptionsHardwareAccelerators(self->options, ON_CPU));
    check(L, LiteRtCreateOpaqueOptions("xnnpack", self->settings, keep, &cpu_options));
    check(L, LiteRtAddOpaqueOptions(self->options, cpu_options));
    check(L, LiteRtCreateCompiledModel(environment, self->model, self->options, &self->compiled));
    make_buffers(L, self, INPUT);
    make_buffers(L, self, OUTPUT);
    return 1;
}

/* session:copy("input" | "output", name, address, bytes): into an input, or out of an output. */
static int copy(lua_State *L) {
    static const char *const roles[] = {"input", "output", NULL};
    Session *self = check_session(L);
    int role = luaL_checkoption(L, 2, NULL, roles);
    const char *name = luaL_checkstring(L, 3);
    luaL_checktype(L, 4, LUA_TLIGHTUSERDATA);
    size_t bytes = (size_t)luaL_checkinteger(L, 5);
    for (size_t i = 0; i < self->counts[role]; i++) {
        if (strcmp(self->names[role][i], name) != 0) continue;
        size_t room = 0;
        void *own = NULL;
        void *given = lua_touserdata(L, 4);
        check(L, LiteRtGetTensorBufferSize(self->buffers[role][i], &room));
        luaL_argcheck(L, bytes <= room, 5, "LiteRT's buffer is smaller");
        check(L, LiteRtLockTensorBuffer(self->buffers[role][i], &own, READ_AND_WRITE));
        memcpy(role == INPUT ? own : given, role == INPUT ? given : own, bytes);
        check(L, LiteRtUnlockTensorBuffer(self->buffers[role][i]));
        return 0;
    }
    return luaL_argerror(L, 3, "the model has no such tensor");
}

/* session:run(repeats) */
static int run(lua_State *L) {
    Session *self = check_session(L);
    for (lua_Integer repeats = luaL_checkinteger(L, 2); repeats > 0; repeats--) {
        check(L,
              LiteRtRunCompiledModel(self->compiled, 0, self->counts[INPUT], self->buffers[INPUT],
                                     self->counts[OUTPUT], self->buffers[OUTPUT]));
    }
    return 0;
}

static int release(lua_State *L) {
    Session *self = luaL_checkudata(L, 1, SESSION);
    for (int role = INPUT; role <= OUTPUT; role++) {
        for (int i = 0; i < MOST_TENSORS && self->buffers[role][i]; i++) {
            LiteRtDestroyTensorBuffer(self->buffers[role][i]);
        }
    }
    if (self->compiled) LiteRtDestroyCompiledModel(self->compiled);
    if (self->options) LiteRtDestroyOptions(self->options);
    if (self->model) LiteRtDestroyModel(self->model);
    *self = (Session){0};
    return 0;
}

int luaopen_litert(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"copy", copy}, {"run", run}, {"__gc", release}, {"__close", release}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"load", load}, {NULL, NULL}};
    check(L, LiteRtCreateEnvironment(0, NULL, &environment));
    luaL_newmetatable(L, SESSION);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    luaL_newlib(L, functions);
    lua_pushstring(L, "LiteRT " LITERT_VERSION " with XNNPACK");
    lua_setfield(L, -2, "description");
    return 1;
}
