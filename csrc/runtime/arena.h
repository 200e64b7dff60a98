/* csrc/runtime/arena.h: placing a program's intermediate tensors in one block of memory. */
#ifndef TVM_RUNTIME_ARENA_H
#define TVM_RUNTIME_ARENA_H

#include "runtime/executable.h"

/* One stretch of the arena. The caller fills in `size`, and reads `offset`. */
typedef struct TvmArenaRegion {
    int64_t size; /* a multiple of TVM_ALIGNMENT */
    int64_t offset;
    struct TvmArenaBlock *block;
} TvmArenaRegion;

/* The bytes of working memory that tvm_arena_plan needs. */
TVM_API size_t tvm_arena_workspace_bytes(const TvmProgram *program);

/* Places each of the program's tensors, so that two whose steps overlap share no byte, and returns
 * the arena's size. The sum of the sizes must fit an int64. Takes linear time. With
 * `has_threads` it may use up to 16 MB more, so that they contend less. */
TVM_API int64_t tvm_arena_plan(const TvmProgram *program, TvmArenaRegion *regions, void *workspace,
                               bool has_threads);

#endif
