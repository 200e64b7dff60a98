/* spec/fuzz/harness.c: libFuzzer around a Lua state, whose lines count as coverage.
 *
 * driver.lua does the rest, and targets.lua says how to add a target. */
#include <lauxlib.h>
#include <lualib.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "runtime/module/module.h"

enum { COUNTER_BITS = 17, SECONDS_PER_INPUT = 10, KERNEL_COUNT = 256 };

/* NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier, cert-dcl*) */
int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
void __lsan_do_leak_check(void);
/* NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier, cert-dcl*) */

static uint8_t counters[1 << COUNTER_BITS]
    __attribute__((used, section("__libfuzzer_extra_counters")));
static lua_State *state; /* its stack holds the driver's table */
static uint32_t previous_line;
static volatile sig_atomic_t is_late;

/* Counts each step from one line to another. A file is known by its name's length and the line on
 * which the function starts, which is cheap, and the same in every process. */
static void count_line(lua_State *L, lua_Debug *frame) {
    if (is_late) {
        lua_sethook(L, NULL, 0, 0);
        luaL_error(L, "the fuzzer's time for one input ran out");
    }
    lua_getinfo(L, "S", frame);
    uint32_t place = ((uint32_t)frame->srclen * 4099 + (uint32_t)frame->linedefined) * 4099;
    uint32_t line = (place + (uint32_t)frame->currentline) * 0x9e3779b1U >> (32 - COUNTER_BITS);
    uint8_t *counter = &counters[line ^ previous_line];
    *counter += *counter < UINT8_MAX;
    previous_line = line >> 1;
}

/* Lua stops at its next line. If the signal comes again, C is what hangs. */
static void on_late(__attribute__((unused)) int number) {
    if (is_late) abort();
    is_late = 1;
}

/* The time is the processor's, so that a busy machine makes no findings. */
static void set_timer(int seconds) {
    is_late = 0;
    setitimer(ITIMER_PROF, &(struct itimerval){{seconds, 0}, {seconds, 0}}, NULL);
}

/* harness.watch(is_on): count lines and time. */
static int watch(lua_State *L) {
    bool is_on = lua_toboolean(L, 1);
    previous_line = 0;
    set_timer(is_on ? SECONDS_PER_INPUT : 0);
    lua_sethook(L, count_line, is_on ? LUA_MASKLINE : 0, 0);
    return 0;
}

static double seconds_of(int who) {
    struct rusage usage;
    getrusage(who, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           1e-6 * (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

/* harness.seconds(): the processor's time so far. Unlike os.clock, it counts the children that
 * have ended, in which a reader may do most of its work. */
static int seconds_used(lua_State *L) {
    lua_pushnumber(L, seconds_of(RUSAGE_SELF) + seconds_of(RUSAGE_CHILDREN));
    return 1;
}

/* harness.finish(): look for leaks, and have libFuzzer end. */
static int finish(__attribute__((unused)) lua_State *L) {
    __lsan_do_leak_check();
    return raise(SIGUSR1);
}

static int32_t idle_kernel(void) {
    return 0;
}

/* harness.linked(bytes): for `runtime.load_linked`, a module whose kernels do nothing. */
static int linked(lua_State *L) {
    static TvmKernelEntry kernels[KERNEL_COUNT];
    static TvmLinked module;
    size_t size = 0;
    for (int i = 0; i < KERNEL_COUNT; i++)
        kernels[i] = (TvmKernelEntry)(void (*)(void))idle_kernel;
    module.bytes = luaL_checklstring(L, 1, &size);
    module.size = (int64_t)size;
    module.kernels = kernels;
    lua_pushlightuserdata(L, &module);
    return 1;
}

int LLVMFuzzerInitialize(__attribute__((unused)) int *count,
                         __attribute__((unused)) char ***arguments) {
    static const luaL_Reg functions[] = {{"watch", watch},
                                         {"seconds", seconds_used},
                                         {"finish", finish},
                                         {"linked", linked},
                                         {NULL, NULL}};
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_late, .sa_flags = SA_RESTART}, NULL);
    state = luaL_newstate();
    luaL_openlibs(state);
    if (luaL_loadfile(state, "spec/fuzz/driver.lua") != LUA_OK) lua_error(state);
    luaL_newlib(state, functions);
    lua_call(state, 1, 1);
    return 0;
}

static void push_call(const char *name, const uint8_t *data, size_t size) {
    lua_settop(state, 1);
    lua_getfield(state, 1, name);
    lua_pushlstring(state, (const char *)data, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    push_call("try", data, size);
    lua_call(state, 1, 0);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    push_call("mutate", data, size);
    lua_pushinteger(state, seed);
    lua_call(state, 2, 1);
    size_t new_size = 0;
    const char *changed = lua_tolstring(state, -1, &new_size);
    if (!changed || new_size > most) return LLVMFuzzerMutate(data, size, most);
    memcpy(data, changed, new_size);
    return new_size;
}
