/* csrc/runtime/platform.h: all that the runtime asks of the operating system. */
#ifndef TVM_RUNTIME_PLATFORM_H
#define TVM_RUNTIME_PLATFORM_H

#include "tvm/runtime.h"

#include <stdatomic.h>

/* ---- Threads ---- */

/* The processors that this process may run on: at least 1. */
TVM_API int tvm_platform_cpu_count(void);

typedef struct TvmThread TvmThread;

/* Runs body(data) on a new thread that takes no signals. NULL, with an error, if it cannot. */
TVM_API TvmThread *tvm_platform_start_thread(void (*body)(void *data), void *data);
/* Waits for the body to return, and frees the thread. */
TVM_API void tvm_platform_join_thread(TvmThread *thread);
/* Lets a thread whose body never returns run on, unwatched. */
void tvm_platform_detach_thread(TvmThread *thread);
/* Calls `handler` in the child of every later fork, where only the forking thread lives on. */
void tvm_platform_after_fork(void (*handler)(void));
/* Changes in the child of each fork that follows its first call. */
uint32_t tvm_platform_fork_count(void);
/* Between these two a fork by another thread waits, so its child finds no change half made. */
void tvm_platform_hold_forks(void);
void tvm_platform_allow_forks(void);

/* Sleeps if `word` still holds `value`, until it is woken. It may also return for no reason. */
void tvm_platform_wait(_Atomic uint32_t *word, uint32_t value);
void tvm_platform_wake_all(_Atomic uint32_t *word);
/* Offers the processor to another thread. */
void tvm_platform_yield(void);

/* One turn of a spinning wait. */
static inline void tvm_platform_relax(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* ---- Memory ---- */

/* Only advice: a system that declines it serves small pages. */
void tvm_platform_prefer_huge_pages(void *memory, size_t size);
/* Likewise: asks for all its pages in one call, in place of a fault for each. */
void tvm_platform_prefault(void *memory, size_t size);

/* ---- The thread's floating-point flags ---- */

typedef uint64_t TvmFloatFlags;

static inline void tvm_platform_set_float_flags(TvmFloatFlags flags) {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr((unsigned)flags);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(flags));
#else
    (void)flags;
#endif
}

/* Makes denormals count as zeros where the processor can, and returns the flags as they were. */
static inline TvmFloatFlags tvm_platform_flush_denormals(void) {
    TvmFloatFlags flags = 0;
#if defined(__x86_64__)
    enum { DENORMALS_ARE_ZERO = 1 << 6, FLUSH_TO_ZERO = 1 << 15 };
    flags = __builtin_ia32_stmxcsr();
    tvm_platform_set_float_flags(flags | DENORMALS_ARE_ZERO | FLUSH_TO_ZERO);
#elif defined(__aarch64__)
    enum { FLUSH_TO_ZERO = 1 << 24 };
    __asm__ volatile("mrs %0, fpcr" : "=r"(flags));
    tvm_platform_set_float_flags(flags | FLUSH_TO_ZERO);
#endif
    return flags;
}

/* ---- The clock ---- */

/* Seconds since some moment. It never goes back. */
TVM_API double tvm_platform_seconds(void);

/* ---- Files ---- */

#ifdef _WIN32
#define TVM_PLATFORM_SEPARATORS "/\\:"
#else
#define TVM_PLATFORM_SEPARATORS "/"
#endif

typedef struct TvmFile TvmFile;

/* For reading. The path is UTF-8. NULL, with only the reason as its error, if it cannot. */
TvmFile *tvm_platform_open_file(const char *path, int64_t *size);
/* Fails unless all of `size` is there. */
TvmStatus tvm_platform_read_file(TvmFile *file, int64_t offset, void *into, size_t size);
void tvm_platform_close_file(TvmFile *file);
/* Renames a file over any that is there. The paths are as the C library takes them. */
TvmStatus tvm_platform_replace_file(const char *from, const char *to);

/* ---- Shared libraries from memory ---- */

typedef struct TvmImage TvmImage;

/* Loads a copy of a library, apart from any other copy. NULL, with an error, if it cannot. */
TvmImage *tvm_platform_open_image(const void *bytes, size_t size);
void *tvm_platform_find_in_image(TvmImage *image, const char *name); /* NULL, with an error */
void tvm_platform_close_image(TvmImage *image);

/* ---- Shared libraries ---- */

/* Binds lazily and locally, and stays open. NULL, with an error, if it cannot be loaded. */
TVM_API void *tvm_platform_open_library(const char *path);
/* NULL, with an error, if the library has no such symbol. */
TVM_API void *tvm_platform_find_symbol(void *library, const char *name);

#endif
