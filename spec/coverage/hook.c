/* spec/coverage/hook.c: a Lua module whose line hook marks the lines of lua/tvm/ that run.
 *
 * Each source has a file in $TVM_COVERAGE with a byte for each line. The files are mapped and
 * shared, so all processes add to them, however they end. */
#include <lua.h>

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_LINES = 4096, SLOTS = 4093, LONGEST_NAME = 255 };

typedef struct Source {
    char name[LONGEST_NAME + 1];
    char *marks; /* NULL for a file that is not measured */
} Source;

static Source sources[SLOTS];
static int source_count;
/* By the address of a chunk's name, which Lua may give to another chunk later. */
static Source *recent[SLOTS];

static char *map_marks(const char *name) {
    static const char root[] = "/lua/tvm/";
    const char *within = strstr(name, root);
    if (!within) return NULL;
    char path[PATH_MAX];
    int start = snprintf(path, sizeof path, "%s/", getenv("TVM_COVERAGE"));
    snprintf(path + start, sizeof path - (size_t)start, "%s", within + 1);
    for (char *slash = path + start; (slash = strchr(slash, '/'));) {
        *slash = '+';
    }
    int file = open(path, O_RDWR | O_CREAT, 0644);
    if (file < 0) return NULL;
    void *marks = ftruncate(file, MOST_LINES) == 0
                      ? mmap(NULL, MOST_LINES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                      : MAP_FAILED;
    close(file);
    return marks == MAP_FAILED ? NULL : marks;
}

static Source *find_source(const char *name) {
    for (int i = 0; i < source_count; i++) {
        if (strcmp(sources[i].name, name) == 0) return &sources[i];
    }
    if (source_count == SLOTS) abort();
    Source *source = &sources[source_count++];
    snprintf(source->name, sizeof source->name, "%s", name);
    source->marks = map_marks(name);
    return source;
}

static void mark_line(lua_State *L, lua_Debug *event) {
    lua_getinfo(L, "S", event);
    if (event->source[0] != '@' || event->srclen > LONGEST_NAME) return;
    Source **slot = &recent[(uintptr_t)event->source % SLOTS];
    if (!*slot || strcmp((*slot)->name, event->source) != 0) *slot = find_source(event->source);
    const Source *source = *slot;
    int line = event->currentline;
    if (source->marks && line > 0 && line < MOST_LINES && !source->marks[line]) {
        source->marks[line] = 1;
    }
}

/* A thread has one hook. This one makes way for those of debug.sethook, and comes back after. */
static int set_hook(lua_State *L) {
    lua_tocfunction(L, lua_upvalueindex(1))(L);
    if (!lua_gethook(L)) lua_sethook(L, mark_line, LUA_MASKLINE, 0);
    return 0;
}

static int get_hook(lua_State *L) {
    if (lua_gethook(L) != mark_line) return lua_tocfunction(L, lua_upvalueindex(1))(L);
    lua_pushnil(L);
    return 1;
}

static void wrap_field(lua_State *L, const char *name, lua_CFunction wrapper) {
    lua_getfield(L, -1, name);
    lua_pushcclosure(L, wrapper, 1);
    lua_setfield(L, -2, name);
}

/* Coroutines inherit the hook. */
__attribute__((visibility("default"))) int luaopen_hook(lua_State *L) {
    lua_getglobal(L, "debug");
    wrap_field(L, "sethook", set_hook);
    wrap_field(L, "gethook", get_hook);
    lua_sethook(L, mark_line, LUA_MASKLINE, 0);
    return 0;
}
