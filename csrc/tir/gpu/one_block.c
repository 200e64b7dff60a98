/* csrc/tir/gpu/one_block.c: runs a serial loop around parallel ones in a single block.
 *
 *   before:  for step { for i in parallel(n) { B[i] = A[n - 1 - i] };  A[0] = B[0] }
 *   after:   for t in threadIdx.x(256) { for step {
 *              barrier();  for round { B[round * 256 + t] = ... }
 *              barrier();  if t == 0 { A[0] = B[0] } } }
 *
 * Only a block's threads can wait for one another. */
#include "tir/facts.h"
#include "tir/gpu/spread.h"

static bool writes(const TvmStmt *statement) {
    return tvm_holds_kind(statement, TVM_NODE_Store) ||
           tvm_holds_kind(statement, TVM_NODE_AtomicAdd);
}

typedef struct Hazards {
    bool may_fail_alone, is_steered_by_memory;
} Hazards;

static void note_hazard(TvmNode *node, void *data) {
    Hazards *hazards = data;
    if (!tvm_is_stmt(node)) {
        hazards->is_steered_by_memory |= tvm_is_expr(node) && !tvm_is_pure(node);
    } else if (holds_step(node) && !tvm_is_loop(node, TVM_LOOP_PARALLEL)) {
        tvm_visit_children(node, note_hazard, data);
    } else {
        hazards->may_fail_alone |= tvm_holds_kind(node, TVM_NODE_Assert) && writes(node);
    }
}

/* A thread that has failed a check reads no more memory, so it could not follow the others. */
static bool threads_stay_together(TvmStmt *statement) {
    Hazards hazards = {false, false};
    note_hazard(statement, &hazards);
    return !(hazards.may_fail_alone && hazards.is_steered_by_memory);
}

typedef struct Block {
    int64_t threads;
    TvmVector *buffers;
} Block;

/* All threads follow the serial control, whose variables are in global memory. */
static TvmNode *bind_within_block(TvmNode *node, void *data) {
    const Block *block = data;
    if (!tvm_is_stmt(node)) return node;
    if (TVM_IS(Allocate, node) && holds_step(node))
        return bind_within_block(to_global(block->buffers, TVM_CAST(Allocate, node)), data);
    if (holds_step(node) && !tvm_is_loop(node, TVM_LOOP_PARALLEL))
        return tvm_mutate_children(node, bind_within_block, data);
    if (!writes(node)) return node; /* a check, which must stop every thread */
    TvmExpr *thread = tvm_var("thread", TVM_INDEX);
    TvmStmt *body = tvm_is_loop(node, TVM_LOOP_PARALLEL)
                        ? share_of(TVM_CAST(For, node), thread, block->threads)
                        : node;
    /* As a condition of its own, this keeps one thread's statements together. */
    if (!tvm_is_loop(node, TVM_LOOP_PARALLEL))
        body = tvm_if(tvm_eq(thread, tvm_int(0)), body, NULL);
    body = TVM_NEW(Pragma, .key = tvm_string(TVM_INDEPENDENT), .value = tvm_value_bool(true),
                   .body = body);
    return tvm_for(thread, tvm_int(0), tvm_int(block->threads), TVM_LOOP_THREAD_X, body);
}

TvmStmt *tvm_kernel_of_one_block(TvmStmt *loop, int64_t threads, TvmVector *buffers) {
    if (!threads_stay_together(loop)) threads = 1;
    TvmStmt *kernel = tvm_form_kernel(bind_within_block(loop, &(Block){threads, buffers}), NULL);
    return tvm_place_barriers(kernel, true);
}
