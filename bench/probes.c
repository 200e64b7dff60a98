/* bench/probes.c: loops that do nothing but multiply and add, or read, and so show the
 * machine's limits. None of it is the library's code. */
#include <lauxlib.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { MOST_THREADS = 256, PAGE = 4096, HUGE_PAGE = 2 << 20, READ_CHAINS = 8 };

/* Independent sums: enough to fill every pipeline, and few enough to stay in registers. */
#ifdef __x86_64__
enum { FMA_CHAINS = 12 };
#else
enum { FMA_CHAINS = 24 };
#endif

typedef struct Task {
    void (*loop)(struct Task *task);
    atomic_int *absent; /* threads that are not yet ready to start */
    int64_t repeats;
    const char *data;
    size_t size;
    double start, stop;
    volatile float result; /* keeps the loop from being optimised away */
} Task;

#define EACH(chain, count)                                                                         \
    _Pragma("GCC unroll 24") for (int(chain) = 0; (chain) < (count); (chain)++)

#define DEFINE_LOOPS(bytes, ...)                                                                   \
    typedef float Vector##bytes __attribute__((vector_size(bytes)));                               \
    __attribute__((__VA_ARGS__)) static void multiply_add_##bytes(Task *task) {                    \
        Vector##bytes sums[FMA_CHAINS], half = (Vector##bytes){0} + task->result + 0.5F;           \
        EACH(chain, FMA_CHAINS) sums[chain] = half + (float)chain;                                 \
        for (int64_t left = task->repeats; left > 0; left--) {                                     \
            EACH(chain, FMA_CHAINS) sums[chain] = sums[chain] * half + half;                       \
        }                                                                                          \
        EACH(chain, FMA_CHAINS) half += sums[chain];                                               \
        for (int lane = 0; lane < (bytes) / 4; lane++)                                             \
            task->result += half[lane];                                                            \
    }                                                                                              \
    __attribute__((__VA_ARGS__)) static void read_##bytes(Task *task) {                            \
        Vector##bytes sums[READ_CHAINS] = {0}, total = {0};                                        \
        const Vector##bytes *first = (const void *)task->data;                                     \
        const Vector##bytes *end = first + task->size / (bytes);                                   \
        for (int64_t left = task->repeats; left > 0; left--) {                                     \
            for (const Vector##bytes *at = first; at < end; at += READ_CHAINS) {                   \
                EACH(chain, READ_CHAINS) sums[chain] += at[chain];                                 \
            }                                                                                      \
        }                                                                                          \
        EACH(chain, READ_CHAINS) total += sums[chain];                                             \
        for (int lane = 0; lane < (bytes) / 4; lane++)                                             \
            task->result += total[lane];                                                           \
    }

DEFINE_LOOPS(16, noinline)
#ifdef __x86_64__
DEFINE_LOOPS(32, target("avx,fma"))
DEFINE_LOOPS(64, target("avx512f"))

#define DEFINE_DOT_PRODUCTS(bytes, features, instruction)                                          \
    __attribute__((target(features))) static void dot_product_##bytes(Task *task) {                \
        Vector##bytes sums[FMA_CHAINS] = {0}, words = (Vector##bytes){0} + task->result + 0.3F;    \
        for (int64_t left = task->repeats; left > 0; left--) {                                     \
            EACH(chain, FMA_CHAINS) {                                                              \
                __asm__ volatile(instruction " %1, %1, %0" : "+x"(sums[chain]) : "x"(words));      \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_DOT_PRODUCTS(32, "avx2", "%{vex%} vpdpbusd")
DEFINE_DOT_PRODUCTS(64, "avx512f", "vpdpbusd")
#endif

typedef struct Loops {
    int vector_bytes;
    void (*multiply_add)(Task *task);
    void (*read)(Task *task);
    void (*dot_product)(Task *task); /* needs VNNI; may be NULL */
} Loops;

static const Loops LOOPS[] = {
    {16, multiply_add_16, read_16, NULL},
#ifdef __x86_64__
    {32, multiply_add_32, read_32, dot_product_32},
    {64, multiply_add_64, read_64, dot_product_64},
#endif
};

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void *run_task(void *argument) {
    Task *task = argument;
    atomic_fetch_sub(task->absent, 1);
    while (atomic_load(task->absent) > 0)
        sched_yield();
    task->start = seconds(CLOCK_MONOTONIC);
    task->loop(task);
    task->stop = seconds(CLOCK_MONOTONIC);
    return NULL;
}

/* Seconds from the first start to the last stop, with each thread on its own part of the data.
 * 0 if a thread could not be made. */
static double run_together(Task first, int threads) {
    atomic_int absent = threads;
    first.absent = &absent;
    Task tasks[MOST_THREADS];
    pthread_t workers[MOST_THREADS];
    int started = 1;
    for (; started < threads; started++) {
        tasks[started] = first;
        if (first.data) tasks[started].data += started * first.size;
        if (pthread_create(&workers[started], NULL, run_task, &tasks[started])) break;
    }
    atomic_fetch_sub(&absent, threads - started);
    run_task(&first);
    double start = first.start, stop = first.stop;
    for (int i = 1; i < started; i++) {
        pthread_join(workers[i], NULL);
        if (tasks[i].start < start) start = tasks[i].start;
        if (tasks[i].stop > stop) stop = tasks[i].stop;
    }
    return started == threads ? stop - start : 0;
}

/* The most repeats a second, over all threads, in any of `tries` runs. */
static double best_rate(Task task, int threads, lua_Integer tries) {
    double best = 0;
    for (; tries > 0; tries--) {
        double elapsed = run_together(task, threads);
        double rate = elapsed > 0 ? (double)task.repeats * threads / elapsed : 0;
        if (rate > best) best = rate;
    }
    return best;
}

static const Loops *check_loops(lua_State *L, int index) {
    lua_Integer vector_bytes = luaL_checkinteger(L, index);
    size_t found = 0, count = sizeof LOOPS / sizeof *LOOPS;
    while (found < count && LOOPS[found].vector_bytes != vector_bytes)
        found++;
    luaL_argcheck(L, found < count, index, "no vectors of that size");
    return &LOOPS[found];
}

static int check_threads(lua_State *L, int index) {
    lua_Integer threads = luaL_checkinteger(L, index);
    luaL_argcheck(L, threads >= 1 && threads <= MOST_THREADS, index, "out of range");
    return (int)threads;
}

static int push_peak(lua_State *L, void (*loop)(Task *task), int lanes) {
    luaL_argcheck(L, loop != NULL, 1, "no such loop for vectors of that size");
    /* About a millisecond, so that some tries are never interrupted. */
    Task task = {.loop = loop, .repeats = 1 << 19};
    double rate = best_rate(task, check_threads(L, 2), luaL_checkinteger(L, 3));
    lua_pushnumber(L, rate * 2 * FMA_CHAINS * lanes);
    return 1;
}

/* peak(vector_bytes, threads, tries): float32 operations a second. */
static int peak(lua_State *L) {
    const Loops *loops = check_loops(L, 1);
    return push_peak(L, loops->multiply_add, loops->vector_bytes / (int)sizeof(float));
}

/* integer_peak(vector_bytes, threads, tries): the same for bytes, on a processor with VNNI. */
static int integer_peak(lua_State *L) {
    const Loops *loops = check_loops(L, 1);
    return push_peak(L, loops->dot_product, loops->vector_bytes);
}

/* bandwidth(vector_bytes, threads, tries, size): bytes a second, reading `size` bytes repeatedly.
 */
static int bandwidth(lua_State *L) {
    const size_t bytes_per_try = 256 << 20;
    Task task = {.loop = check_loops(L, 1)->read};
    int threads = check_threads(L, 2);
    lua_Integer tries = luaL_checkinteger(L, 3), size = luaL_checkinteger(L, 4);
    luaL_argcheck(L, size >= 0, 4, "negative");
    task.size = size / threads > PAGE ? size / threads / PAGE * PAGE : PAGE;
    task.repeats = (int64_t)(bytes_per_try / task.size) + 1;
    size_t allocated = (task.size * threads / HUGE_PAGE + 1) * HUGE_PAGE;
    char *data = aligned_alloc(HUGE_PAGE, allocated);
    if (!data) return luaL_error(L, "out of memory");
    madvise(data, allocated, MADV_HUGEPAGE);
    /* Pages that were never written would all be the same one. */
    task.data = memset(data, 0x30, allocated);
    double rate = best_rate(task, threads, tries);
    free(data);
    lua_pushnumber(L, rate * (double)task.size);
    return 1;
}

/* Sleeps until no other thread of the process is spinning, or for about a second. */
static int wait_for_quiet(lua_State *L) {
    (void)L;
    /* Longer than a scheduler's tick, which is when other threads' time is counted. */
    const struct timespec pause = {.tv_nsec = 12000000};
    for (int pauses = 0; pauses < 80; pauses++) {
        double before = seconds(CLOCK_PROCESS_CPUTIME_ID);
        nanosleep(&pause, NULL);
        if (seconds(CLOCK_PROCESS_CPUTIME_ID) - before < 1e-3) break;
    }
    return 0;
}

static int empty(lua_State *L) {
    (void)L;
    return 0;
}

int luaopen_probes(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"peak", peak},           {"integer_peak", integer_peak},
        {"bandwidth", bandwidth}, {"wait_for_quiet", wait_for_quiet},
        {"empty", empty},         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
