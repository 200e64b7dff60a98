/* spec/fuzz/servers.c: both remote servers as a Lua module, on a line that is a string. */
#include "server/hosted/session.h"

#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

enum { STATE_BYTES = 16, BUFFER_BYTES = 2048, LONGEST_READ = 100 };

typedef struct Script {
    const char *rest;
    size_t size;
    double clock;
    luaL_Buffer replies;
} Script;

static size_t read_script(void *user, void *into, size_t most) {
    Script *script = user;
    size_t count = most < script->size ? most : script->size;
    if (count > LONGEST_READ) count = LONGEST_READ;
    memcpy(into, script->rest, count);
    script->rest += count;
    script->size -= count;
    return count;
}

static void keep_reply(void *user, const void *bytes, size_t size) {
    luaL_addlstring(&((Script *)user)->replies, bytes, size);
}

static double tick(void *user) {
    return ((Script *)user)->clock++;
}

static int init(void *arena) {
    memset(arena, 0, STATE_BYTES);
    return 0;
}

static void seed(void *arena, uint64_t number) {
    memcpy(arena, &number, sizeof number);
}

static int run(__attribute__((unused)) void *arena, const TvmServedValue *values) {
    for (int i = 0; i < 2; i++)
        ((float *)values[2].elements)[i] = ((float *)values[0].elements)[i] * (float)values[1].real;
    return 0;
}

static void serve_board(const TvmLine *line, bool is_model) {
    static const int64_t shape[] = {2};
    static const TvmServedArgument arguments[] = {{"a", "float32", 1, shape, 8, false},
                                                  {"factor", "float32", -1, NULL, 0, false},
                                                  {"b", "float32", 1, shape, 8, true}};
    TvmServedExport served = {"scale",   "llvm", is_model, STATE_BYTES, 3,
                              arguments, init,   seed,     run};
    char arena[STATE_BYTES];
    void *buffer = aligned_alloc(TVM_SERVER_ALIGN, BUFFER_BYTES);
    tvm_serve_export(line, &served, arena, buffer, BUFFER_BYTES);
    free(buffer);
}

/* ("hosted", "model" or "kernel", the bytes that arrive): gives the bytes that it sent. */
static int serve(lua_State *L) {
    const char *kind = luaL_checkstring(L, 1);
    Script script = {0};
    script.rest = luaL_checklstring(L, 2, &script.size);
    luaL_buffinit(L, &script.replies);
    TvmLine line = {read_script, keep_reply, tick, &script};
    if (strcmp(kind, "hosted") == 0)
        tvm_serve(&line);
    else
        serve_board(&line, strcmp(kind, "model") == 0);
    luaL_pushresult(&script.replies);
    return 1;
}

TVM_API int luaopen_fuzzed_servers(lua_State *L) {
    lua_pushcfunction(L, serve);
    return 1;
}
