/* csrc/tir/gpu/passes.h: the passes on GPU kernels, and what they share.
 *
 * A schedule binds loops wherever they stand, and may bind one axis many times. The passes with
 * which te's lowering ends (inject_virtual_threads, inject_double_buffers and thread_sync) make of
 * that a kernel as gpu.h shows it. */
#ifndef TVM_TIR_GPU_PASSES_H
#define TVM_TIR_GPU_PASSES_H

#include "tir/analysis/access.h"
#include "tir/gpu/gpu.h"

/* A Pragma around a stage that is to be computed one trip ahead. */
#define TVM_DOUBLE_BUFFER "double_buffer"
/* A Pragma around code in which the threads need no barrier between them. */
#define TVM_INDEPENDENT "independent_threads"

TvmNode *tvm_tir_inject_virtual_threads(TvmNode *func);
/* Forms each kernel, and places its barriers. */
TvmNode *tvm_tir_thread_sync(TvmNode *func);

/* Without a target, these lower for the interpreter. */
TvmNode *tvm_tir_lower_allreduce(TvmNode *func, const TvmTargetNode *target);
TvmNode *tvm_tir_lower_tensor_cores(TvmNode *func, const TvmTargetNode *target);
TvmNode *tvm_tir_lower_warp_memory(TvmNode *func, const TvmTargetNode *target);
/* Raises if a kernel asks for more than the target has. */
void tvm_tir_check_limits(TvmNode *func, const TvmTargetNode *target);

/* Rewrites each outermost statement that holds bound loops, other than what only joins kernels. */
typedef TvmStmt *(*TvmKernelMutator)(TvmStmt *kernel, void *data);
TvmNode *tvm_map_kernels(TvmNode *func, TvmKernelMutator mutator, void *data);
/* The statement with one loop for each axis that it binds, all outermost. A mutator of kernels. */
TvmStmt *tvm_form_kernel(TvmStmt *statement, void *data);
/* A mutator of kernels that are vectorized. */
TvmStmt *tvm_separate_padded_loads(TvmStmt *kernel, void *data);
/* `orders_global`: the threads may pass values through global memory too. */
TvmStmt *tvm_place_barriers(TvmStmt *kernel, bool orders_global);

/* Why two blocks of a formed kernel of `func` may conflict, or NULL if they provably do not. */
const char *tvm_find_race_of_blocks(const TvmNode *func, TvmStmt *statement);

/* Whether there is a cooperative statement, or memory that threads share, under `root`. */
bool tvm_threads_meet(const TvmNode *root);
bool tvm_is_pragma(const TvmNode *node, const char *key);

static inline TvmScope tvm_scope_of(const TvmNode *buffer) {
    return TVM_CAST(Buffer, buffer)->scope;
}

static inline bool tvm_is_private(const TvmNode *buffer) {
    return tvm_scope_of(buffer) == TVM_SCOPE_LOCAL || tvm_scope_of(buffer) == TVM_SCOPE_REGISTER;
}

static inline const TvmGpuNode *tvm_gpu_of(const TvmTargetNode *target) {
    return target ? TVM_AS(Gpu, target->gpu) : NULL;
}

/* Whether it can shuffle among TVM_WARP_LANES threads. `target` may be NULL. */
static inline bool tvm_has_shuffles(const TvmTargetNode *target) {
    const TvmGpuNode *gpu = tvm_gpu_of(target);
    return gpu && gpu->has_shuffles;
}

/* ---- Threads of a formed kernel. An axis counts from threadIdx.x. ---- */

TvmAnalyzer *tvm_launch_analyzer(const TvmLaunch *launch); /* which knows each axis's range */
int64_t tvm_thread_extent(const TvmLaunch *launch, int axis);
TvmExpr *tvm_thread_index(const TvmLaunch *launch, int axis);
/* A thread's number among those that differ only on `axes`, a bit for each; and their count. */
TvmExpr *tvm_thread_rank(const TvmLaunch *launch, int64_t axes, int64_t *count);
enum { TVM_ALL_THREAD_AXES = 7 };

/* ---- Buffers ---- */

TvmNode *tvm_buffer_in_scope(const TvmNode *buffer, TvmScope scope);
/* A buffer for `count` copies of one, along a new first axis. */
TvmNode *tvm_buffer_copies(const TvmNode *buffer, int64_t count, TvmScope scope);
/* Makes each access of `buffer` one of the copy at `position`. Prefetches of it are dropped. */
TvmNode *tvm_use_copy(TvmNode *root, const TvmNode *buffer, TvmNode *copies, TvmExpr *position);

/* ---- Which of a launch's axes a value may depend on: a bit for each, from blockIdx.x ---- */

enum { TVM_BY_BLOCK = 007, TVM_BY_THREAD = 070, TVM_BY_THREAD_X = 010 };

typedef struct TvmVariance TvmVariance;
TvmVariance *tvm_variance(const TvmLaunch *launch);
void tvm_set_variance(TvmVariance *variance, const TvmExpr *var, int axes);
int tvm_variance_of(const TvmVariance *variance, const TvmNode *expr); /* which may be NULL */
/* Notes the variable of a For or a Let. Gives the axes that steer the statement's own control. */
int tvm_variance_enter(TvmVariance *variance, const TvmStmt *statement);

#endif
