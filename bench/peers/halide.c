/* bench/peers/halide.c: pipelines that Halide compiled ahead of time, for Lua, with buffers bound
 * once and runs repeated in C. */
#include <HalideRuntime.h>
#include <dlfcn.h>
#include <lauxlib.h>

#define PIPELINE "halide.Pipeline"

enum { MOST_BUFFERS = 4, MOST_AXES = 2 };

/* Each library has a copy of Halide's runtime, and so its own threads. */
typedef struct Pipeline {
    void *library;
    int (*call)(void **arguments);
    int count;
    void *arguments[MOST_BUFFERS];
    halide_buffer_t buffers[MOST_BUFFERS];
    halide_dimension_t axes[MOST_BUFFERS][MOST_AXES];
} Pipeline;

static Pipeline *check_pipeline(lua_State *L) {
    Pipeline *self = luaL_checkudata(L, 1, PIPELINE);
    luaL_argcheck(L, self->library, 1, "the pipeline is closed");
    return self;
}

static void *find(lua_State *L, const Pipeline *self, const char *name) {
    void *address = dlsym(self->library, name);
    if (!address) luaL_error(L, "Halide: %s", dlerror());
    return address;
}

#define FIND(L, self, function) ((__typeof__(&(function)))find(L, self, #function))

/* Spares one thread the locks of Halide's pool. */
static int run_serially(void *context, halide_task_t task, int first, int count, uint8_t *closure) {
    int status = 0;
    for (int i = first; i < first + count && !status; i++)
        status = task(context, i, closure);
    return status;
}

/* In place of Halide's own handler, which aborts. */
static void ignore_error(void *context, const char *message) {
    (void)context, (void)message;
}

/* load(path, threads) */
static int load(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    int threads = (int)luaL_checkinteger(L, 2);
    Pipeline *self = lua_newuserdatauv(L, sizeof *self, 0);
    *self = (Pipeline){.library = dlopen(path, RTLD_NOW)};
    if (!self->library) return luaL_error(L, "Halide: %s", dlerror());
    luaL_setmetatable(L, PIPELINE);
    self->call = (int (*)(void **))find(L, self, "pipeline_argv");
    FIND(L, self, halide_set_num_threads)(threads);
    FIND(L, self, halide_set_error_handler)(ignore_error);
    if (threads == 1) FIND(L, self, halide_set_custom_do_par_for)(run_serially);
    return 1;
}

/* pipeline:bind(address, extents...): the next argument, of compact float32 in row-major order.
 * The caller keeps the memory alive. */
static int bind(lua_State *L) {
    Pipeline *self = check_pipeline(L);
    luaL_checktype(L, 2, LUA_TLIGHTUSERDATA);
    int rank = lua_gettop(L) - 2;
    luaL_argcheck(L, self->count < MOST_BUFFERS && rank <= MOST_AXES, 2, "too many");
    halide_dimension_t *axes = self->axes[self->count];
    for (int axis = 0, stride = 1; axis < rank; stride *= axes[axis++].extent) {
        int extent = (int)luaL_checkinteger(L, -1 - axis);
        axes[axis] = (halide_dimension_t){.extent = extent, .stride = stride};
    }
    self->buffers[self->count] =
        (halide_buffer_t){.host = lua_touserdata(L, 2),
                          .type = {.code = halide_type_float, .bits = 32, .lanes = 1},
                          .dimensions = rank,
                          .dim = axes};
    self->arguments[self->count] = &self->buffers[self->count];
    self->count++;
    return 0;
}

/* pipeline:run(repeats) */
static int run(lua_State *L) {
    Pipeline *self = check_pipeline(L);
    for (lua_Integer repeats = luaL_checkinteger(L, 2); repeats > 0; repeats--) {
        int status = self->call(self->arguments);
        if (status) return luaL_error(L, "Halide: error %d", status);
    }
    return 0;
}

/* Unloading stops the library's threads. */
static int release(lua_State *L) {
    Pipeline *self = luaL_checkudata(L, 1, PIPELINE);
    if (self->library) dlclose(self->library);
    self->library = NULL;
    return 0;
}

int luaopen_halide(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"bind", bind}, {"run", run}, {"__gc", release}, {"__close", release}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"load", load}, {NULL, NULL}};
    luaL_newmetatable(L, PIPELINE);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    luaL_newlib(L, functions);
    lua_pushfstring(L, "Halide %d.%d.%d, compiled ahead of time", HALIDE_VERSION_MAJOR,
                    HALIDE_VERSION_MINOR, HALIDE_VERSION_PATCH);
    lua_setfield(L, -2, "description");
    return 1;
}
