/* csrc/ir/error.c: unwinding. No other file calls setjmp or longjmp. */
#include "ir/error.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include "ir/pool.h"

/* Room for the frames between two checks, and for reporting the error. */
enum { STACK_RESERVE = 256 * 1024 };

static _Thread_local jmp_buf *handler;
static _Thread_local uintptr_t stack_floor;

static _Noreturn void unwind(void) {
    if (handler) longjmp(*handler, 1);
    (void)fprintf(stderr, "tvm: error outside tvm_protect: %s\n", tvm_error_message());
    abort();
}

void tvm_raise(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = tvm_format_list(format, arguments);
    va_end(arguments);
    tvm_fail("%s", message);
    unwind();
}

void tvm_raise_out_of_memory(void) {
    tvm_fail("the compiler ran out of memory");
    unwind();
}

void tvm_check(TvmStatus status) {
    if (status != TVM_OK) unwind();
}

static TvmStatus run_with_handler(void (*body)(void *data), void *data) {
    jmp_buf here;
    jmp_buf *outer = handler;
    if (setjmp(here)) {
        handler = outer;
        return TVM_FAILED;
    }
    handler = &here;
    body(data);
    handler = outer;
    return TVM_OK;
}

TvmStatus tvm_protect(void (*body)(void *data), void *data) {
    size_t mark = tvm_pool_mark();
    TvmStatus status = run_with_handler(body, data);
    tvm_pool_drain(mark);
    return status;
}

static uintptr_t find_stack_floor(void) {
    pthread_attr_t attributes;
    void *lowest = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) {
        tvm_raise("cannot find the extent of this thread's stack");
    }
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return (uintptr_t)lowest + (size / 4 < STACK_RESERVE ? size / 4 : STACK_RESERVE);
}

void tvm_check_depth(void) {
    if (!stack_floor) stack_floor = find_stack_floor();
    if ((uintptr_t)__builtin_frame_address(0) < stack_floor) {
        tvm_raise("an expression or statement is nested too deeply; split it into several stages");
    }
}
