/* The allocator of lua_host.c: glibc's, but it counts blocks, and refuses some on request.
 *
 * It tells who asks by the address that the call returns to, so one library can starve alone. */
#include <lauxlib.h>

#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-*)
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

#define CALLER ((uintptr_t)__builtin_return_address(0))
#define INTERPOSED __attribute__((visibility("default")))

typedef struct Library {
    const char *name;
    uintptr_t start, size; /* of its code */
} Library;

static Library victim, lua_itself;
static atomic_bool is_starving;
static atomic_long requests, refusals, live_blocks;
static long first_refused, refused_count;

static bool refuses(uintptr_t caller) {
    if (!is_starving || caller - victim.start >= victim.size) return false;
    long position = requests++ - first_refused;
    if (position < 0 || position >= refused_count) return false;
    refusals++;
    errno = ENOMEM;
    return true;
}

/* Lua's own blocks come and go with its collector, and are not ours to lose. */
static void *counted(void *block, long change, uintptr_t caller) {
    if (block && caller - lua_itself.start >= lua_itself.size) live_blocks += change;
    return block;
}

INTERPOSED void *malloc(size_t size) {
    return refuses(CALLER) ? NULL : counted(__libc_malloc(size), 1, CALLER);
}

INTERPOSED void *calloc(size_t count, size_t size) {
    return refuses(CALLER) ? NULL : counted(__libc_calloc(count, size), 1, CALLER);
}

INTERPOSED void *aligned_alloc(size_t alignment, size_t size) {
    return refuses(CALLER) ? NULL : counted(__libc_memalign(alignment, size), 1, CALLER);
}

INTERPOSED int posix_memalign(void **block, size_t alignment, size_t size) {
    *block = refuses(CALLER) ? NULL : counted(__libc_memalign(alignment, size), 1, CALLER);
    return *block ? 0 : ENOMEM;
}

INTERPOSED void *realloc(void *block, size_t size) {
    bool grows = size > malloc_usable_size(block); /* shrinking never fails */
    return grows && refuses(CALLER) ? NULL : counted(__libc_realloc(block, size), !block, CALLER);
}

INTERPOSED void free(void *block) {
    __libc_free(counted(block, -1, CALLER));
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-*)

static int find_code(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    Library *library = data;
    for (int i = 0; strstr(info->dlpi_name, library->name) && i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
        library->start = info->dlpi_addr + segment->p_vaddr;
        library->size = segment->p_memsz;
        return 1;
    }
    return 0;
}

/* host.starve(library, first, count, action): calls the action, while `count` of the library's
 * requests are refused, from number `first` on. Gives how many were, how many it made, and what
 * pcall would. */
static int starve(lua_State *L) {
    victim.name = luaL_checkstring(L, 1);
    if (!dl_iterate_phdr(find_code, &victim)) return luaL_error(L, "no library %s", victim.name);
    first_refused = luaL_checkinteger(L, 2);
    refused_count = luaL_checkinteger(L, 3);
    requests = refusals = 0;
    is_starving = true;
    int status = lua_pcall(L, 0, 1, 0);
    is_starving = false;
    lua_pushinteger(L, refusals);
    lua_pushinteger(L, requests);
    lua_pushboolean(L, status == LUA_OK);
    lua_rotate(L, -4, -1);
    return 4;
}

/* host.memory(): the blocks that are live and are not Lua's, and the bytes of all. */
static int memory(lua_State *L) {
    struct mallinfo2 usage = mallinfo2();
    lua_pushinteger(L, live_blocks);
    lua_pushinteger(L, (lua_Integer)usage.uordblks + (lua_Integer)usage.hblkhd);
    return 2;
}

void add_starving(lua_State *L) {
    static const luaL_Reg functions[] = {{"starve", starve}, {"memory", memory}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}

__attribute__((constructor)) static void find_lua(void) {
    lua_itself.name = "liblua";
    dl_iterate_phdr(find_code, &lua_itself);
}
