/* csrc/runtime/error.c: each thread's latest error.
 *
 * It owns no memory, so running out of memory can be reported, and a thread leaves nothing. */
#include "tvm/runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_SIZE = 4096 };

static _Thread_local char message[MESSAGE_SIZE];
static _Thread_local const void *attached_payload;

TvmStatus tvm_fail(const char *format, ...) {
    static const char ellipsis[] = "...";
    char text[MESSAGE_SIZE] = ""; /* apart from `message`, which an argument may point to */
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (length >= MESSAGE_SIZE) {
        memcpy(text + sizeof text - sizeof ellipsis, ellipsis, sizeof ellipsis);
    }
    memcpy(message, text, sizeof text);
    attached_payload = NULL;
    return TVM_FAILED;
}

const char *tvm_error_message(void) {
    return message;
}

void tvm_error_attach(const void *payload) {
    attached_payload = payload;
}

const void *tvm_error_payload(void) {
    return attached_payload;
}
