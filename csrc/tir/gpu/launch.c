/* csrc/tir/gpu/launch.c: the loops over blocks and threads that a kernel starts with. */
#include <string.h>

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/facts.h"
#include "tir/gpu/passes.h"

/* Above every device's limit, and small enough that three multiply safely. */
enum { MAX_THREAD_EXTENT = 1 << 20 };

TvmLaunch tvm_launch_of(TvmStmt *kernel) {
    TvmLaunch launch = {.body = kernel};
    for (int axis = 0; axis < TVM_LAUNCH_AXES; axis++)
        launch.extents[axis] = tvm_int(1);
    while (tvm_is_launch_loop(launch.body)) {
        const TvmForNode *loop = TVM_CAST(For, launch.body);
        int axis = (int)loop->kind - TVM_LOOP_BLOCK_X;
        if (launch.vars[axis]) break;
        launch.vars[axis] = loop->var;
        launch.extents[axis] = loop->extent;
        launch.body = loop->body;
    }
    return launch;
}

TvmStmt *tvm_launch_statement(const TvmLaunch *launch) {
    TvmStmt *body = launch->body;
    for (int i = 0; i < TVM_LAUNCH_AXES; i++) {
        int axis = (i + TVM_FIRST_THREAD_AXIS) % TVM_LAUNCH_AXES;
        if (!launch->vars[axis]) continue;
        body = tvm_for(launch->vars[axis], tvm_int(0), launch->extents[axis],
                       (TvmLoopKind)(TVM_LOOP_BLOCK_X + axis), body);
    }
    return body;
}

int64_t tvm_launch_threads(const TvmLaunch *launch) {
    int64_t threads = 1;
    for (int axis = TVM_FIRST_THREAD_AXIS; axis < TVM_LAUNCH_AXES; axis++) {
        int64_t extent = 0;
        if (!tvm_int_value(launch->extents[axis], &extent) || extent < 1) return 0;
        threads *= extent < MAX_THREAD_EXTENT ? extent : MAX_THREAD_EXTENT;
    }
    return threads;
}

static void note_gpu_node(TvmNode *node, void *data) {
    const TvmNode **found = data;
    const TvmForNode *loop = TVM_AS(For, node);
    const TvmBufferNode *buffer = TVM_AS(Buffer, node);
    bool is_gpu = tvm_is_cooperative(node) || (loop && loop->kind >= TVM_LOOP_BLOCK_X) ||
                  (buffer && buffer->scope >= TVM_SCOPE_SHARED);
    if (is_gpu && !*found) *found = node;
}

const TvmNode *tvm_find_gpu_node(const TvmNode *root) {
    const TvmNode *found = NULL;
    tvm_walk(root, note_gpu_node, (void *)&found);
    return found;
}

static bool is_meeting(const TvmNode *node) {
    return tvm_is_cooperative(node) ||
           (TVM_IS(Buffer, node) && tvm_scope_of(node) >= TVM_SCOPE_SHARED);
}

bool tvm_threads_meet(const TvmNode *root) {
    return tvm_holds(root, is_meeting);
}

bool tvm_is_pragma(const TvmNode *node, const char *key) {
    return TVM_IS(Pragma, node) && strcmp(TVM_CAST(Pragma, node)->key->data, key) == 0;
}

TvmAnalyzer *tvm_launch_analyzer(const TvmLaunch *launch) {
    TvmAnalyzer *analyzer = tvm_analyzer();
    for (int axis = 0; axis < TVM_LAUNCH_AXES; axis++) {
        if (launch->vars[axis])
            tvm_assume_loop(analyzer, launch->vars[axis], tvm_int(0), launch->extents[axis]);
    }
    return analyzer;
}

int64_t tvm_thread_extent(const TvmLaunch *launch, int axis) {
    int64_t extent = 0;
    if (!tvm_int_value(launch->extents[TVM_FIRST_THREAD_AXIS + axis], &extent) || extent < 1 ||
        extent > MAX_THREAD_EXTENT)
        tvm_raise("a loop over threads needs a constant extent from 1 to %d", MAX_THREAD_EXTENT);
    return extent;
}

TvmExpr *tvm_thread_index(const TvmLaunch *launch, int axis) {
    if (tvm_thread_extent(launch, axis) == 1) return tvm_int(0);
    return launch->vars[TVM_FIRST_THREAD_AXIS + axis];
}

TvmExpr *tvm_thread_rank(const TvmLaunch *launch, int64_t axes, int64_t *count) {
    TvmExpr *rank = tvm_int(0);
    *count = 1;
    for (int axis = 0; axis < TVM_LAUNCH_AXES - TVM_FIRST_THREAD_AXIS; axis++) {
        if (!(axes & (1 << axis))) continue;
        rank = tvm_add(tvm_mul(tvm_thread_index(launch, axis), tvm_int(*count)), rank);
        *count *= tvm_thread_extent(launch, axis);
    }
    return rank;
}

typedef struct Mapping {
    TvmKernelMutator mutator;
    void *data;
} Mapping;

static bool joins_kernels(const TvmStmt *statement) {
    const TvmAllocateNode *allocate = TVM_AS(Allocate, statement);
    if (allocate) return tvm_scope_of(allocate->buffer) == TVM_SCOPE_GLOBAL;
    if (TVM_IS(Let, statement)) return tvm_is_pure(TVM_CAST(Let, statement)->value);
    if (TVM_IS(If, statement)) return tvm_is_pure(TVM_CAST(If, statement)->condition);
    return TVM_IS(Seq, statement) || TVM_IS(Pragma, statement) || TVM_IS(Specialize, statement);
}

static TvmNode *map_kernels(TvmNode *node, void *data) {
    const Mapping *mapping = data;
    if (!tvm_is_stmt(node)) return node;
    if (joins_kernels(node)) return tvm_mutate_children(node, map_kernels, data);
    return tvm_find_gpu_node(node) ? mapping->mutator(node, mapping->data) : node;
}

TvmNode *tvm_map_kernels(TvmNode *func, TvmKernelMutator mutator, void *data) {
    TvmStmt *body = TVM_CAST(PrimFunc, func)->body;
    TvmStmt *mapped = map_kernels(body, &(Mapping){mutator, data});
    return mapped == body ? func : tvm_func_with_body(func, mapped);
}
