/* csrc/tir/gpu/launch.c: the loops over blocks and threads that a kernel starts with. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/gpu/gpu.h"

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
