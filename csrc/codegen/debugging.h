/* csrc/codegen/debugging.h: what the user has asked for that leaves files behind. */
#ifndef TVM_CODEGEN_DEBUGGING_H
#define TVM_CODEGEN_DEBUGGING_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static inline bool tvm_is_asked_for(const char *variable) {
    const char *value = getenv(variable);
    return value && *value && strcmp(value, "0") != 0;
}

/* perf reads the names of kernels after the process has ended. */
static inline bool tvm_serves_perf(void) {
    return tvm_is_asked_for("TVM_PERF");
}

/* A debugger shows lines only of a source that is in a file. */
static inline bool tvm_wants_line_tables(void) {
    return tvm_is_asked_for("TVM_LINE_TABLES");
}

#endif
