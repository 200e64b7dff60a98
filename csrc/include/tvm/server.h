/* tvm/server.h: serving a standalone export over a serial line, with no system and no heap.
 *
 * Include it before the export's header, which then defines NAME_served. Compile the files of
 * csrc/server/ (not its folder hosted/) and csrc/runtime/module/checksum.c with the program. */
#ifndef TVM_SERVER_H
#define TVM_SERVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What carries the bytes, unchanged, and a clock. */
typedef struct TvmLine {
    /* Waits for at least one byte, and gives how many it took; 0 if the line has ended. */
    size_t (*read)(void *user, void *into, size_t most);
    void (*write)(void *user, const void *bytes, size_t size);
    /* Since any moment. It must be right across one call of the export. */
    double (*seconds)(void *user);
    void *user;
} TvmLine;

typedef struct TvmServedArgument {
    const char *name, *dtype;
    int32_t rank; /* -1 for a scalar */
    const int64_t *shape;
    size_t size; /* in bytes */
    bool is_written;
} TvmServedArgument;

typedef union TvmServedValue {
    void *elements;
    int64_t integer;
    double real;
} TvmServedValue;

typedef struct TvmServedExport {
    const char *name, *target;
    bool is_model; /* its caller passes only what it does not write */
    size_t state_bytes;
    int32_t argument_count;
    const TvmServedArgument *arguments;
    int (*init)(void *arena);
    void (*seed)(void *arena, uint64_t seed);
    int (*run)(void *arena, const TvmServedValue *values);
} TvmServedExport;

/* The buffer holds a request and its reply: twice the tensors is always enough for them, with
 * twice the state and this much more. */
enum { TVM_SERVER_SPARE_BYTES = 4096, TVM_SERVER_ALIGN = 16, TVM_SERVER_MOST_ARGUMENTS = 32 };

/* Answers requests until the line ends. The buffer is aligned to TVM_SERVER_ALIGN. */
void tvm_serve_export(const TvmLine *line, const TvmServedExport *served, void *arena, void *buffer,
                      size_t buffer_size);

#ifdef __cplusplus
}
#endif
#endif
