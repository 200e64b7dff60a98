/* csrc/codegen/gpu/steering.c: find the loops and branches round a barrier that data steers.
 *
 *   while A[0] > 0 do ... barrier() ... end
 *
 * All of a block's threads go the same way there, but a compiler that checks this, as WGSL's do,
 * cannot tell: to it, whatever comes from memory or from a thread's index may differ. */
#include "codegen/gpu/kernel.h"

#include "ir/visit.h"

typedef struct Steering {
    TvmTable *doubtful; /* variables */
    TvmTable *found;
    bool has_barrier, is_doubted; /* of the statement in hand: its inside; its own expressions */
} Steering;

static void note_doubt(TvmNode *node, void *data) {
    Steering *steering = data;
    steering->is_doubted |= TVM_IS(Load, node) || tvm_table_get(steering->doubtful, node);
}

static void visit(TvmNode *node, void *data) {
    Steering *outer = data;
    if (!tvm_is_stmt(node)) {
        tvm_walk(node, note_doubt, outer);
        return;
    }
    Steering own = {outer->doubtful, outer->found, TVM_IS(Barrier, node), false};
    const TvmLetNode *let = TVM_AS(Let, node);
    if (let) {
        visit(let->value, &own);
        tvm_table_set(own.doubtful, let->var, own.is_doubted ? let : NULL);
        visit(let->body, &own);
    } else if (!TVM_IS(Store, node)) {
        tvm_visit_children(node, visit, &own);
        if (own.has_barrier && own.is_doubted) tvm_table_set(own.found, node, node);
    }
    outer->has_barrier |= own.has_barrier;
}

TvmTable *tvm_gpu_steered_by_data(const TvmGpuKernel *kernel) {
    Steering steering = {.doubtful = tvm_table(), .found = tvm_table()};
    for (int axis = TVM_FIRST_THREAD_AXIS; axis < TVM_LAUNCH_AXES; axis++) {
        if (kernel->indices[axis]) tvm_table_set(steering.doubtful, kernel->indices[axis], kernel);
    }
    visit(kernel->func->body, &steering);
    return steering.found;
}
