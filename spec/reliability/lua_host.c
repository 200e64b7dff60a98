/* A program that embeds Lua as a game does, and can stage faults.
 *
 *   lua_host STATES STACK_KILOBYTES SCRIPT ARGUMENT...
 *
 * runs the script in that many states at once, each on a thread with that much stack, and closes
 * them. It exits with 0 if none raised. The script finds the functions below in `host`. */
#include <lauxlib.h>
#include <lualib.h>

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_STATES = 8, FIRST_ARGUMENT = 4 };

static char **words;

/* starving.c, which a build for a sanitizer leaves out. */
__attribute__((weak)) void add_starving(lua_State *L);

static int fork_process(lua_State *L) {
    (void)fflush(NULL);
    lua_pushinteger(L, fork());
    return 1;
}

/* host.wait(process): its exit status, or the negative of the signal that ended it. */
static int wait_for_process(lua_State *L) {
    int status = 0;
    waitpid((pid_t)luaL_checkinteger(L, 1), &status, 0);
    lua_pushinteger(L, WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
    return 1;
}

/* host.limit("memory" or "file", bytes): without a number, it lifts the limit. */
static int set_limit(lua_State *L) {
    int resource = strcmp(luaL_checkstring(L, 1), "file") == 0 ? RLIMIT_FSIZE : RLIMIT_AS;
    struct rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = (rlim_t)luaL_optinteger(L, 2, (lua_Integer)limit.rlim_max);
    return setrlimit(resource, &limit) == 0 ? 0 : luaL_error(L, "cannot set the limit");
}

static _Thread_local lua_Integer line_count;

static void count_line(lua_State *L, lua_Debug *event) {
    (void)L, (void)event;
    line_count++;
}

/* host.count_lines(): sets a hook as a debugger does, and gives the lines that it has seen. */
static int count_lines(lua_State *L) {
    lua_sethook(L, count_line, LUA_MASKLINE, 0);
    lua_pushinteger(L, line_count);
    return 1;
}

static int add_traceback(lua_State *L) {
    luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
    return 1;
}

static void *run_state(void *number) {
    static const luaL_Reg functions[] = {{"fork", fork_process},
                                         {"wait", wait_for_process},
                                         {"limit", set_limit},
                                         {"count_lines", count_lines},
                                         {NULL, NULL}};
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    luaL_newlib(L, functions);
    if (add_starving) add_starving(L);
    lua_pushinteger(L, *(int *)number);
    lua_setfield(L, -2, "number");
    lua_setglobal(L, "host");
    lua_pushcfunction(L, add_traceback);
    int status = luaL_loadfile(L, words[FIRST_ARGUMENT - 1]), count = 0;
    while (status == LUA_OK && words[FIRST_ARGUMENT + count]) {
        lua_pushstring(L, words[FIRST_ARGUMENT + count++]);
    }
    if (status == LUA_OK) status = lua_pcall(L, count, 0, 1);
    if (status != LUA_OK) puts(lua_tostring(L, -1));
    lua_close(L);
    return status == LUA_OK ? NULL : number;
}

int main(int count, char **given) {
    words = given;
    long states = count >= FIRST_ARGUMENT ? strtol(words[1], NULL, 10) : 0;
    if (states < 1 || states > MOST_STATES) return 2;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (pthread_attr_setstacksize(&attributes, strtoul(words[2], NULL, 10) << 10) != 0) return 2;
    pthread_t threads[MOST_STATES];
    int numbers[MOST_STATES], status = 0;
    for (int i = 0; i < states; i++) {
        numbers[i] = i + 1;
        if (pthread_create(&threads[i], &attributes, run_state, &numbers[i]) != 0) return 2;
    }
    for (int i = 0; i < states; i++) {
        void *failure;
        pthread_join(threads[i], &failure);
        if (failure) status = 1;
    }
    return status;
}
