/* csrc/tir/gpu/warp_memory.c: keeps a warp's buffer in its threads' registers, where that can be.
 *
 *   before:  local W[64] in warp;  for i { W[i * 32 + t] = ... };  C[t] = W[(t + 1) % 32]
 *   after:   local W[2];  for i { W[i] = ... }
 *            got[0] = shuffle(W[0], (t + 1) % 32);  C[t] = got[0]
 *
 * That needs shuffles, each element written by the thread that holds it, and reads that all threads
 * make together from one register. Any other buffer becomes a part of shared memory. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/facts.h"
#include "tir/flatten.h"
#include "tir/gpu/passes.h"
#include "tir/passes.h"

typedef struct Lowering {
    TvmLaunch launch;
    bool has_shuffles;
    TvmAnalyzer *analyzer;
    TvmVariance *variance;
    const TvmNode *buffer;
    TvmNode *registers;
    int64_t width, register_count;
    bool has_failed;
    TvmVector *shuffles; /* that the statement in hand needs first */
} Lowering;

static TvmExpr *part_of(Lowering *lowering, TvmNodeKind division, const TvmAccess *access) {
    TvmExpr *offset = tvm_flat_offset(access->buffer, access->indices);
    lowering->has_failed |= !tvm_is_pure(offset) || offset->dtype.lanes > 1;
    return tvm_simplify(lowering->analyzer, tvm_binary(division, offset, tvm_int(lowering->width)));
}

static TvmExpr *shuffled(Lowering *lowering, const TvmAccess *access) {
    TvmExpr *slot = part_of(lowering, TVM_NODE_FloorDiv, access);
    TvmExpr *holder = part_of(lowering, TVM_NODE_FloorMod, access);
    lowering->has_failed |= (tvm_variance_of(lowering->variance, slot) & TVM_BY_THREAD_X) != 0;
    if (lowering->has_failed) return NULL;
    /* The shuffle runs even where a guard would have skipped the read. */
    slot = tvm_max(tvm_min(slot, tvm_int(lowering->register_count - 1)), tvm_int(0));
    int64_t threads = 0;
    TvmExpr *lane = tvm_floormod(tvm_thread_rank(&lowering->launch, TVM_ALL_THREAD_AXES, &threads),
                                 tvm_int(TVM_WARP_LANES));
    lane = tvm_add(tvm_sub(lane, tvm_thread_index(&lowering->launch, 0)), holder);
    TvmArray *first = TVM_LIST(tvm_int(0));
    TvmNode *got = tvm_buffer("got", access->buffer->dtype, TVM_LIST(tvm_int(1)), TVM_SCOPE_LOCAL);
    tvm_vector_push(lowering->shuffles,
                    TVM_NEW(Shuffle, .buffer = got, .indices = first, .lane = lane,
                            .value = tvm_load(lowering->registers, TVM_LIST(slot), NULL)));
    return tvm_load(got, first, access->predicate);
}

static TvmNode *redirect(TvmNode *node, void *data) {
    Lowering *lowering = data;
    TvmAccess access;
    lowering->has_failed |= TVM_IS(Bind, node) || TVM_IS(Address, node);
    if (!tvm_as_access(node, &access) || access.buffer != lowering->buffer) return node;
    if (!access.writes) {
        TvmExpr *value = shuffled(lowering, &access);
        return value ? value : node;
    }
    TvmExpr *holder = part_of(lowering, TVM_NODE_FloorMod, &access);
    lowering->has_failed |=
        lowering->has_failed || !TVM_IS(Store, node) ||
        !tvm_prove(lowering->analyzer, tvm_eq(holder, tvm_thread_index(&lowering->launch, 0)));
    if (lowering->has_failed) return node;
    return tvm_with_place(node, lowering->registers,
                          TVM_LIST(part_of(lowering, TVM_NODE_FloorDiv, &access)));
}

static bool is_guarded_store(const TvmStmt *statement) {
    while (TVM_IS(If, statement) && !TVM_CAST(If, statement)->if_false)
        statement = TVM_CAST(If, statement)->if_true;
    return TVM_IS(Store, statement);
}

static TvmNode *distribute(TvmNode *node, void *data) {
    Lowering *lowering = data;
    if (lowering->has_failed || !tvm_mentions(node, lowering->buffer)) return node;
    if (is_guarded_store(node)) {
        lowering->shuffles = tvm_vector();
        TvmStmt *body = tvm_rewrite(node, redirect, lowering);
        for (int64_t i = lowering->shuffles->count - 1; i >= 0; i--) {
            TvmStmt *shuffle = lowering->shuffles->items[i];
            body = TVM_NEW(Allocate, .buffer = TVM_CAST(Shuffle, shuffle)->buffer,
                           .body = tvm_seq(TVM_LIST(shuffle, body)));
        }
        return body;
    }
    const TvmForNode *loop = TVM_AS(For, node);
    lowering->has_failed |= !tvm_is_stmt(node) || (loop && loop->kind == TVM_LOOP_VECTORIZED) ||
                            (tvm_variance_enter(lowering->variance, node) & TVM_BY_THREAD);
    size_t facts = tvm_analyzer_enter(lowering->analyzer);
    if (loop) tvm_assume_loop(lowering->analyzer, loop->var, loop->min, loop->extent);
    node = tvm_mutate_children(node, distribute, lowering);
    tvm_analyzer_leave(lowering->analyzer, facts);
    return node;
}

static TvmStmt *in_registers(Lowering *lowering, const TvmAllocateNode *allocate) {
    const TvmBufferNode *buffer = TVM_CAST(Buffer, allocate->buffer);
    int64_t count = 0, width = tvm_thread_extent(&lowering->launch, 0);
    if (!lowering->has_shuffles || buffer->header.dtype.bits != 32 || TVM_WARP_LANES % width ||
        tvm_launch_threads(&lowering->launch) % TVM_WARP_LANES ||
        !tvm_int_value(tvm_product(buffer->shape), &count) || count == 0)
        return NULL;
    lowering->buffer = allocate->buffer;
    lowering->width = width;
    lowering->register_count = (count + width - 1) / width;
    lowering->registers = tvm_buffer(buffer->name->data, buffer->header.dtype,
                                     TVM_LIST(tvm_int(lowering->register_count)), TVM_SCOPE_LOCAL);
    lowering->has_failed = false;
    TvmStmt *body = distribute(allocate->body, lowering);
    if (lowering->has_failed) return NULL;
    return TVM_NEW(Allocate, .buffer = lowering->registers, .body = body);
}

static TvmStmt *in_shared_memory(const Lowering *lowering, const TvmAllocateNode *allocate) {
    int64_t warps = 0;
    TvmExpr *warp = tvm_thread_rank(&lowering->launch, TVM_ALL_THREAD_AXES & ~1, &warps);
    TvmNode *copies = tvm_buffer_copies(allocate->buffer, warps, TVM_SCOPE_SHARED);
    return TVM_NEW(Allocate, .buffer = copies,
                   .body = tvm_use_copy(allocate->body, allocate->buffer, copies, warp));
}

static TvmNode *lower(TvmNode *node, void *data) {
    Lowering lowering = *(const Lowering *)data;
    if (!tvm_is_stmt(node)) return node;
    if (tvm_variance_enter(lowering.variance, node) & TVM_BY_THREAD) lowering.has_shuffles = false;
    node = tvm_mutate_children(node, lower, &lowering);
    const TvmAllocateNode *allocate = TVM_AS(Allocate, node);
    if (!allocate || tvm_scope_of(allocate->buffer) != TVM_SCOPE_WARP) return node;
    TvmStmt *distributed = in_registers(&lowering, allocate);
    return distributed ? distributed : in_shared_memory(&lowering, allocate);
}

static TvmStmt *lower_kernel(TvmStmt *kernel, void *target) {
    if (!tvm_threads_meet(kernel)) return kernel;
    Lowering lowering = {.launch = tvm_launch_of(kernel), .has_shuffles = tvm_has_shuffles(target)};
    lowering.analyzer = tvm_launch_analyzer(&lowering.launch);
    lowering.variance = tvm_variance(&lowering.launch);
    lowering.launch.body = lower(lowering.launch.body, &lowering);
    return tvm_launch_statement(&lowering.launch);
}

TvmNode *tvm_tir_lower_warp_memory(TvmNode *func, const TvmTargetNode *target) {
    return tvm_map_kernels(func, lower_kernel, (void *)target);
}

TVM_REGISTER_TARGET_PASS(lower_warp_memory, tvm_tir_lower_warp_memory)
