/* An engine that embeds Lua, and lends the runtime its allocator, its job system and its camera.
 *
 *   engine SCRIPT.lua MODEL.so */
#include "jobs.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tvm/lua.h>

/* A driver pads each row. */
enum { HEIGHT = 480, WIDTH = 640, CHANNELS = 3, PITCH = 2048, BALL = 21, FRAMES = 5 };

static uint8_t camera[HEIGHT][PITCH];
static atomic_long allocations;

static void *allocate(void *user, size_t size) {
    (void)user;
    allocations++;
    return malloc(size);
}

static void release(void *user, void *memory) {
    (void)user;
    free(memory);
}

/* A white square on black, with its centre at (x, y). */
static void film(int x, int y) {
    memset(camera, 0, sizeof camera);
    for (int row = y - BALL / 2; row <= y + BALL / 2; row++) {
        memset(&camera[row][(size_t)(x - BALL / 2) * CHANNELS], 255, (size_t)BALL * CHANNELS);
    }
    printf("the ball is at %d, %d; ", x, y);
}

/* Lua sees the camera's own memory, so one tensor serves every picture. */
static void push_camera(lua_State *L) {
    int64_t shape[] = {HEIGHT, WIDTH, CHANNELS}, strides[] = {PITCH, CHANNELS, 1};
    DLManagedTensor frame = {.dl_tensor = {.data = camera,
                                           .device = {kDLCPU, 0},
                                           .ndim = 3,
                                           .dtype = {kDLUInt, 8, 1},
                                           .shape = shape,
                                           .strides = strides}};
    tvm_lua_pushtensor(L, &frame);
}

/* aim(centre) */
static int aim(lua_State *L) {
    const DLTensor *centre = tvm_lua_checktensor(L, 1);
    bool is_float = tvm_dtype_equal(centre->dtype, (DLDataType){kDLFloat, 32, 1});
    luaL_argcheck(L, is_float && centre->ndim == 1 && centre->shape[0] == 2, 1, "expected x, y");
    const float *position = centre->data;
    printf("aiming at %.0f, %.0f\n", position[0], position[centre->strides[0]]);
    return 0;
}

/* Takes the two paths. */
static int play(lua_State *L) {
    if (luaL_loadfile(L, lua_tostring(L, 1)) != LUA_OK) return lua_error(L);
    luaL_requiref(L, "tvm.runtime", luaopen_tvm_runtime, false);
    push_camera(L);
    lua_pushcfunction(L, aim);
    lua_pushvalue(L, 2);
    lua_call(L, 4, 1);

    long after_first = 0;
    for (int frame = 0; frame < FRAMES; frame++) {
        film(100 + 110 * frame, 400 - 70 * frame);
        lua_pushvalue(L, -1);
        lua_call(L, 0, 0);
        if (frame == 0) after_first = allocations;
    }
    printf("%ld allocations after the first frame\n", allocations - after_first);
    return 0;
}

int main(int count, char **words) {
    static const TvmAllocator allocator = {allocate, release, NULL};
    static const TvmParallel parallel = {jobs_run, NULL};
    if (count != 3) return fprintf(stderr, "usage: %s SCRIPT.lua MODEL.so\n", words[0]), 2;
    lua_State *L = luaL_newstate();
    if (!L || jobs_start() != 0) return fprintf(stderr, "cannot start\n"), 1;
    tvm_set_allocator(&allocator);
    tvm_set_parallel(&parallel);
    tvm_set_threads(JOB_THREADS);

    luaL_openlibs(L);
    lua_pushcfunction(L, play);
    lua_pushstring(L, words[1]);
    lua_pushstring(L, words[2]);
    int status = lua_pcall(L, 2, 0, 0);
    if (status != LUA_OK) fprintf(stderr, "%s\n", lua_tostring(L, -1));
    lua_close(L);
    printf("%ld loops ran on the engine's threads\n", jobs_stop());
    return status == LUA_OK ? 0 : 1;
}
