/* csrc/ir/error.c: unwinding. No other file calls setjmp or longjmp. */
#include "ir/error.h"

#include <errno.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include "ir/pool.h"

static _Thread_local jmp_buf *handler;

static _Noreturn void unwind(void) {
    if (handler) longjmp(*handler, 1);
    (void)fprintf(stderr, "tvm: error outside tvm_protect: %s\n", tvm_error_message());
    abort();
}

void tvm_raise(const char *format, ...) {
    /* A library that is refused memory tends to blame its input. */
    bool was_refused = errno == ENOMEM;
    va_list arguments;
    va_start(arguments, format);
    const char *message = tvm_format_list(format, arguments);
    va_end(arguments);
    tvm_fail("%s%s", message, was_refused ? " (the system ran out of memory)" : "");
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
    errno = 0;
    TvmStatus status = run_with_handler(body, data);
    tvm_pool_drain(mark);
    return status;
}
