/* csrc/ir/depth.c: turn a recursion that would overflow the thread's stack into an error. */
#include "ir/error.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

/* Room for the frames between two checks, and for reporting the error. */
enum { STACK_RESERVE = 256 * 1024 };

/* What is used of a stack that has no limit. */
enum { LARGEST_STACK = 1 << 30 };

typedef struct Span {
    uintptr_t lowest;
    size_t size;
} Span;

/* The kernel puts the program's name at the top of the first thread's stack. */
static Span initial_stack(void) {
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_STACK, &limit);
    size_t size = limit.rlim_cur < LARGEST_STACK ? limit.rlim_cur : LARGEST_STACK;
    return (Span){getauxval(AT_EXECFN) - size, size};
}

static Span own_stack(void) {
    pthread_attr_t attributes;
    /* For the first thread this reads /proc, which a container or a chroot may lack. */
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return initial_stack();
    void *lowest = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return (Span){(uintptr_t)lowest, size};
}

void tvm_check_depth(void) {
    static _Thread_local Span reserve;
    if (!reserve.size) {
        reserve = own_stack();
        reserve.size = reserve.size / 4 < STACK_RESERVE ? reserve.size / 4 : STACK_RESERVE;
    }
    /* A frame below the stack is on one of the host's fibers, whose extent is not known. */
    if ((uintptr_t)__builtin_frame_address(0) - reserve.lowest < reserve.size) {
        tvm_raise("an expression or statement is nested too deeply; split it into several stages");
    }
}
