/* csrc/runtime/platform.c: threads, waits, the clock and shared libraries, on Linux. */
#include "runtime/platform.h"

#ifndef _WIN32

#include <dlfcn.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct TvmThread {
    pthread_t handle;
    void (*body)(void *data);
    void *data;
};

int tvm_platform_cpu_count(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
    /* The call fails when the machine has more processors than the set has bits. */
    return CPU_SETSIZE;
}

static void *run_thread(void *self) {
    const TvmThread *thread = self;
    thread->body(thread->data);
    return NULL;
}

TvmThread *tvm_platform_start_thread(void (*body)(void *data), void *data) {
    TvmThread *thread = malloc(sizeof *thread);
    if (!thread) {
        tvm_fail("cannot start a thread: out of memory");
        return NULL;
    }
    thread->body = body;
    thread->data = data;

    /* A thread inherits its mask, and the host's handlers expect the host's own threads. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(&thread->handle, NULL, run_thread, thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error) {
        free(thread);
        tvm_fail("cannot start a thread: %s", strerror(error));
        return NULL;
    }
    return thread;
}

void tvm_platform_join_thread(TvmThread *thread) {
    pthread_join(thread->handle, NULL);
    free(thread);
}

void tvm_platform_detach_thread(TvmThread *thread) {
    pthread_detach(thread->handle);
}

void tvm_platform_after_fork(void (*handler)(void)) {
    pthread_atfork(NULL, NULL, handler);
}

static _Atomic uint32_t fork_count;

static atomic_int forks_under_way, holders;

static void await_holders(void) {
    for (forks_under_way++; holders;) {
        sched_yield();
    }
}

static void end_fork(void) {
    forks_under_way--;
}

static void count_fork(void) {
    fork_count++;
    forks_under_way = holders = 0;
}

void tvm_platform_hold_forks(void) {
    for (holders++; forks_under_way; holders++) {
        for (holders--; forks_under_way;) {
            sched_yield();
        }
    }
}

void tvm_platform_allow_forks(void) {
    holders--;
}

uint32_t tvm_platform_fork_count(void) {
    uint32_t unwatched = 0;
    if (!fork_count && atomic_compare_exchange_strong(&fork_count, &unwatched, 1)) {
        pthread_atfork(await_holders, end_fork, count_fork);
    }
    return fork_count;
}

void tvm_platform_wait(_Atomic uint32_t *word, uint32_t value) {
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0);
}

void tvm_platform_wake_all(_Atomic uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void tvm_platform_yield(void) {
    sched_yield();
}

void tvm_platform_prefer_huge_pages(void *memory, size_t size) {
    madvise(memory, size, MADV_HUGEPAGE);
}

void tvm_platform_prefault(void *memory, size_t size) {
    enum { POPULATE_WRITE = 23 }; /* Linux 5.14's advice, which older headers lack */
    size_t before = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)memory - before, before + size, POPULATE_WRITE);
}

double tvm_platform_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void *tvm_platform_open_library(const char *path) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library) tvm_fail("%s", dlerror());
    return library;
}

void *tvm_platform_find_symbol(void *library, const char *name) {
    void *symbol = dlsym(library, name);
    if (!symbol) tvm_fail("the library has no symbol '%s'", name);
    return symbol;
}

#endif
