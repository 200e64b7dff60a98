/* csrc/tir/gpu/gpu.h: GPU kernels among the loops, and the form in which a back end gets them. */
#ifndef TVM_TIR_GPU_GPU_H
#define TVM_TIR_GPU_GPU_H

#include "ir/node.h"

/* What tvm_tir_finish is for a CPU. It takes any lowered function: `parallel` loops are spread over
 * blocks and threads, and a statement with no such loop becomes a kernel of one thread. It raises
 * if a kernel exceeds the target's limits.
 *
 * The result's body is Allocates of global buffers around a Seq of kernels and CallPackeds, or
 * around one of those. They run in order. A kernel, which tvm_launch_of reads, is:
 *
 *   for b in blockIdx.z(...), blockIdx.y(...), blockIdx.x(...)     any of them, at least one
 *     for t in threadIdx.z(...), threadIdx.y(...), threadIdx.x(...)     any of them, or none
 *       local S = allocate(..., "shared")                           all its shared buffers
 *       body
 *
 * - These loops start at 0. A thread extent is a constant. A block extent mentions only sizes and
 *   scalar parameters, and may be 0, when nothing runs.
 * - The body's loops are serial, and its Allocates are private (local or register). All shapes
 *   inside a kernel are constants.
 * - Accesses are flat, and indices are int64, as for a CPU. There may be vectors, usually of
 *   at most 16 bytes, with or without predicates, and there may be AtomicAdds, Asserts and checked
 *   indices.
 * - Barriers are placed. Shuffles occur only if the target has them, and Mma and LoadMatrices only
 *   if it is CUDA. There is no Allreduce, TileMultiply, warp scope or virtual thread. */
TvmNode *tvm_tir_finish_gpu(TvmNode *func, const TvmTargetNode *target);

enum { TVM_LAUNCH_AXES = 6, TVM_FIRST_THREAD_AXIS = 3, TVM_WARP_LANES = 32 };

/* The arrays go from blockIdx.x to threadIdx.z, as the kinds of loop do. */
typedef struct TvmLaunch {
    TvmExpr *vars[TVM_LAUNCH_AXES];    /* NULL for an axis with no loop */
    TvmExpr *extents[TVM_LAUNCH_AXES]; /* 1 for such an axis */
    TvmStmt *body;                     /* what is inside those loops */
} TvmLaunch;

static inline bool tvm_is_launch_kind(TvmLoopKind kind) {
    return kind >= TVM_LOOP_BLOCK_X && kind <= TVM_LOOP_THREAD_Z;
}

static inline bool tvm_is_thread_kind(TvmLoopKind kind) {
    return kind >= TVM_LOOP_THREAD_X && kind <= TVM_LOOP_THREAD_Z;
}

/* Whether the node is a loop over blocks or threads. */
static inline bool tvm_is_launch_loop(const TvmNode *node) {
    return TVM_IS(For, node) && tvm_is_launch_kind(TVM_CAST(For, node)->kind);
}

/* Whether the node is a statement that threads run together. */
static inline bool tvm_is_cooperative(const TvmNode *node) {
    return tvm_kind(node) >= TVM_NODE_Barrier && tvm_kind(node) <= TVM_NODE_TileMultiply;
}

/* Reads the loops over blocks and threads with which a statement starts. */
TvmLaunch tvm_launch_of(TvmStmt *kernel);
/* The reverse. */
TvmStmt *tvm_launch_statement(const TvmLaunch *launch);
/* The threads of a block, or 0 if an extent is not a positive constant. */
int64_t tvm_launch_threads(const TvmLaunch *launch);
/* The first loop, buffer or statement under `root` that only a GPU has, or NULL. */
const TvmNode *tvm_find_gpu_node(const TvmNode *root);

#endif
