/* csrc/runtime/kernel.h: how the runtime calls generated code.
 *
 * A kernel imports no symbol of ours: what it needs comes in its context. The code generator
 * mirrors these layouts. */
#ifndef TVM_RUNTIME_KERNEL_H
#define TVM_RUNTIME_KERNEL_H

#include <stdint.h>

struct TvmValue;

typedef struct TvmKernelContext TvmKernelContext;

enum {
    TVM_KERNEL_OK,
    TVM_KERNEL_BAD_INDEX,
    TVM_KERNEL_CALL_FAILED,
    TVM_KERNEL_ASSERT_FAILED,   /* bad_label is its message */
    TVM_KERNEL_ASSERT_BAD_INDEX /* the same, and bad_index and bad_extent are its culprits */
};

/* Runs tasks [begin, end). `scalars` holds integers as they are, and floats as the bits of a
 * double. Buffers need only element alignment, and one that is written overlaps no other,
 * except where PrimFunc.in_place allows. */
typedef int32_t (*TvmKernelEntry)(TvmKernelContext *context, void *const *buffers,
                                  const int64_t *scalars, int64_t begin, int64_t end);

/* Each thread has its own. */
struct TvmKernelContext {
    char *scratch; /* aligned to 64 bytes, and as large as the kernel asked for */
    /* Runs tasks [0, tasks) of `body`, each with its thread's context, and returns the first
     * failure, with its details copied here. It serves parallel loops that are not outermost. */
    int32_t (*parallel)(TvmKernelContext *context, TvmKernelEntry body, void *const *buffers,
                        const int64_t *scalars, int64_t tasks);
    int64_t bad_index; /* set with TVM_KERNEL_BAD_INDEX */
    int64_t bad_extent;
    const char *bad_label; /* the check's label; a check that has none leaves it NULL */
    /* Calls a registered function; never from a parallel loop. A string argument is a C string in
     * `as_pointer`. `result` comes with the type that is wanted: none, integer, bool or float. */
    int32_t (*call)(const char *name, struct TvmValue *args, int32_t count,
                    struct TvmValue *result);
};

#endif
