/* csrc/tir/gpu/spread.c: makes kernels of loops that no schedule has bound.
 *
 *   before:  local T;  let x = A[0];  for i in parallel(n) { T[i] = x };  B[0] = T[1]
 *   after:   global T, X
 *            one thread { X[0] = A[0] }
 *            for b in blockIdx.x { for t in threadIdx.x(256) { if b * 256 + t < n { T[..] = X[0] }
 * } } one thread { B[0] = T[1] }
 *
 * Only a block's threads can wait for one another, so a serial loop around parallel ones is a
 * kernel of one block. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/register.h"
#include "ir/visit.h"
#include "tir/facts.h"
#include "tir/gpu/passes.h"

/* The second is for a loop whose extent is in memory, which the host cannot see. */
enum { USUAL_THREADS = 256, BLOCKS_FOR_UNKNOWN_EXTENT = 256 };

typedef struct Spreader {
    int64_t most_threads;
    TvmVector *buffers, *steps;
    TvmExpr *known;  /* under which the statement in hand runs, and which the host can evaluate */
    TvmExpr *stored; /* the rest of that condition */
} Spreader;

static bool is_parallel(const TvmNode *node) {
    return TVM_IS(For, node) && TVM_CAST(For, node)->kind == TVM_LOOP_PARALLEL;
}

static void note_step(TvmNode *node, void *is_found) {
    if (is_parallel(node) || tvm_is_launch_loop(node) || TVM_IS(CallPacked, node))
        *(bool *)is_found = true;
}

static bool holds_step(const TvmStmt *statement) {
    bool is_found = false;
    tvm_walk(statement, note_step, &is_found);
    return is_found;
}

/* What a thread runs by itself. */
static TvmNode *for_one_thread(TvmNode *node, void *data) {
    (void)data;
    const TvmForNode *loop = TVM_AS(For, node);
    if (is_parallel(node))
        return tvm_for(loop->var, loop->min, loop->extent, TVM_LOOP_SERIAL, loop->body);
    const TvmAllocateNode *allocate = TVM_AS(Allocate, node);
    if (TVM_IS(CallPacked, node)) {
        tvm_raise("the call of '%s' is inside a loop, or depends on a tensor's elements",
                  TVM_CAST(CallPacked, node)->name->data);
    }
    if (!allocate || tvm_scope_of(allocate->buffer) != TVM_SCOPE_GLOBAL) return node;
    TvmNode *own = tvm_buffer_in_scope(allocate->buffer, TVM_SCOPE_LOCAL);
    return TVM_NEW(Allocate, .buffer = own,
                   .body = tvm_substitute_one(allocate->body, allocate->buffer, own));
}

static void add_kernel(Spreader *spreader, TvmLaunch launch) {
    if (tvm_is_nothing(launch.body)) return;
    if (!launch.vars[0]) launch.vars[0] = tvm_var("block", TVM_INDEX);
    launch.extents[0] = tvm_select(spreader->known, launch.extents[0], tvm_int(0));
    launch.body = tvm_if(spreader->stored, tvm_rewrite(launch.body, for_one_thread, NULL), NULL);
    tvm_vector_push(spreader->steps, tvm_launch_statement(&launch));
}

static TvmStmt *to_global(Spreader *spreader, const TvmAllocateNode *allocate) {
    TvmNode *buffer = tvm_buffer_in_scope(allocate->buffer, TVM_SCOPE_GLOBAL);
    tvm_vector_push(spreader->buffers, buffer);
    return tvm_substitute_one(allocate->body, allocate->buffer, buffer);
}

/* The value itself if the host can compute it, and otherwise a Load of where it is left. */
static TvmExpr *keep(Spreader *spreader, TvmExpr *value) {
    if (tvm_is_pure(value)) return value;
    bool is_flag = value->dtype.code == TVM_DTYPE_BOOL;
    DLDataType dtype = is_flag ? (DLDataType){kDLInt, 32, 1} : value->dtype;
    TvmNode *buffer = tvm_buffer("kept", dtype, TVM_LIST(tvm_int(1)), TVM_SCOPE_GLOBAL);
    TvmArray *first = TVM_LIST(tvm_int(0));
    tvm_vector_push(spreader->buffers, buffer);
    add_kernel(spreader, tvm_launch_of(tvm_store(buffer, first, tvm_cast(dtype, value), NULL)));
    return tvm_cast(value->dtype, tvm_load(buffer, first, NULL));
}

static TvmExpr *rounded_up(TvmExpr *count, int64_t unit) {
    return tvm_floordiv(tvm_add(tvm_max(count, tvm_int(0)), tvm_int(unit - 1)), tvm_int(unit));
}

static TvmStmt *trip_of(const TvmForNode *loop, TvmExpr *number) {
    TvmStmt *body = tvm_let(loop->var, tvm_add(loop->min, number), loop->body);
    return tvm_if(tvm_lt(number, loop->extent), body, NULL);
}

/* The trips of the loop that fall to one of `count` threads. */
static TvmStmt *share_of(const TvmForNode *loop, TvmExpr *thread, int64_t count) {
    TvmExpr *round = tvm_var("round", TVM_INDEX);
    return tvm_for(round, tvm_int(0), rounded_up(loop->extent, count), TVM_LOOP_SERIAL,
                   trip_of(loop, tvm_add(tvm_mul(round, tvm_int(count)), thread)));
}

/* A vector that was meant for a CPU is better as neighbouring threads. */
static TvmForNode with_lanes_as_trips(TvmForNode loop) {
    const TvmForNode *lanes = TVM_AS(For, loop.body);
    if (!lanes || lanes->kind != TVM_LOOP_VECTORIZED || !TVM_IS(IntImm, lanes->extent)) return loop;
    TvmExpr *trip = tvm_var(TVM_CAST(Var, loop.var)->name->data, TVM_INDEX);
    TvmStmt *body =
        tvm_let(lanes->var, tvm_add(lanes->min, tvm_floormod(trip, lanes->extent)), lanes->body);
    loop.body = tvm_let(loop.var, tvm_add(loop.min, tvm_floordiv(trip, lanes->extent)), body);
    loop.var = trip;
    loop.min = tvm_int(0);
    loop.extent = tvm_mul(loop.extent, tvm_max(lanes->extent, tvm_int(0)));
    return loop;
}

static void spread_parallel(Spreader *spreader, TvmForNode loop) {
    loop.min = keep(spreader, loop.min);
    loop.extent = keep(spreader, loop.extent);
    loop = with_lanes_as_trips(loop);
    int64_t threads =
        spreader->most_threads < USUAL_THREADS ? spreader->most_threads : USUAL_THREADS;
    TvmExpr *block = tvm_var("block", TVM_INDEX), *thread = tvm_var("thread", TVM_INDEX);
    TvmExpr *number = tvm_add(tvm_mul(block, tvm_int(threads)), thread);
    bool is_known = tvm_is_pure(loop.extent);
    TvmLaunch launch = tvm_launch_of(tvm_nothing());
    launch.vars[0] = block;
    launch.extents[0] =
        is_known ? rounded_up(loop.extent, threads) : tvm_int(BLOCKS_FOR_UNKNOWN_EXTENT);
    launch.vars[TVM_FIRST_THREAD_AXIS] = thread;
    launch.extents[TVM_FIRST_THREAD_AXIS] = tvm_int(threads);
    launch.body = is_known ? trip_of(&loop, number)
                           : share_of(&loop, number, threads * BLOCKS_FOR_UNKNOWN_EXTENT);
    add_kernel(spreader, launch);
}

/* All threads follow the serial control, whose variables are in global memory. */
static TvmNode *bind_within_block(TvmNode *node, void *data) {
    Spreader *spreader = data;
    if (!tvm_is_stmt(node)) return node;
    if (TVM_IS(Allocate, node) && holds_step(node))
        return bind_within_block(to_global(spreader, TVM_CAST(Allocate, node)), spreader);
    if (holds_step(node) && !is_parallel(node))
        return tvm_mutate_children(node, bind_within_block, spreader);
    int64_t threads = is_parallel(node) ? spreader->most_threads : 1;
    TvmExpr *thread = tvm_var("thread", TVM_INDEX);
    TvmStmt *body = is_parallel(node) ? share_of(TVM_CAST(For, node), thread, threads) : node;
    /* As a condition of its own, this keeps one thread's statements together. */
    if (threads == 1) body = tvm_if(tvm_eq(thread, tvm_int(0)), body, NULL);
    body = TVM_NEW(Pragma, .key = tvm_string(TVM_INDEPENDENT), .value = tvm_value_bool(true),
                   .body = body);
    return tvm_for(thread, tvm_int(0), tvm_int(spreader->most_threads), TVM_LOOP_THREAD_X, body);
}

static void spread(Spreader *spreader, TvmStmt *statement);

static void spread_branch(Spreader spreader, TvmExpr *condition, TvmStmt *body) {
    if (tvm_is_pure(condition)) {
        spreader.known = tvm_and(spreader.known, condition);
    } else {
        spreader.stored = tvm_select(spreader.stored, condition, tvm_bool(false));
    }
    if (body) spread(&spreader, body);
}

static void spread_sequence(Spreader *spreader, const TvmArray *statements) {
    TvmVector *serial = tvm_vector();
    for (int64_t i = 0; i <= statements->count; i++) {
        TvmStmt *statement = i < statements->count ? tvm_at(statements, i) : NULL;
        if (statement && !holds_step(statement)) {
            tvm_vector_push(serial, statement);
            continue;
        }
        add_kernel(spreader, tvm_launch_of(tvm_seq(tvm_vector_to_list(serial))));
        serial->count = 0;
        if (statement) spread(spreader, statement);
    }
}

static void spread(Spreader *spreader, TvmStmt *node) {
    tvm_check_depth();
    const TvmAllocateNode *allocate = TVM_AS(Allocate, node);
    const TvmLetNode *let = TVM_AS(Let, node);
    const TvmIfNode *branch = TVM_AS(If, node);
    bool is_certain = tvm_is_int(tvm_and(spreader->known, spreader->stored), true);
    if (allocate && (tvm_scope_of(allocate->buffer) == TVM_SCOPE_GLOBAL || holds_step(node))) {
        spread(spreader, to_global(spreader, allocate));
    } else if (TVM_IS(CallPacked, node) && is_certain) {
        tvm_vector_push(spreader->steps, node);
    } else if (tvm_is_launch_loop(node) || !holds_step(node) || TVM_IS(CallPacked, node)) {
        add_kernel(spreader, tvm_launch_of(node));
    } else if (TVM_IS(Seq, node)) {
        spread_sequence(spreader, TVM_CAST(Seq, node)->statements);
    } else if (let) {
        spread(spreader, tvm_substitute_one(let->body, let->var, keep(spreader, let->value)));
    } else if (branch) {
        TvmExpr *condition = keep(spreader, branch->condition);
        spread_branch(*spreader, condition, branch->if_true);
        spread_branch(*spreader, tvm_not(condition), branch->if_false);
    } else if (is_parallel(node)) {
        spread_parallel(spreader, *TVM_CAST(For, node));
    } else {
        TvmStmt *kernel = tvm_form_kernel(bind_within_block(node, spreader), NULL);
        add_kernel(spreader, tvm_launch_of(tvm_place_barriers(kernel, true)));
    }
}

TvmNode *tvm_tir_spread_loops(TvmNode *func, const TvmTargetNode *target) {
    const TvmGpuNode *gpu = tvm_gpu_of(target);
    Spreader spreader = {gpu ? gpu->max_threads : USUAL_THREADS, tvm_vector(), tvm_vector(),
                         tvm_bool(true), tvm_bool(true)};
    spread(&spreader, TVM_CAST(PrimFunc, func)->body);
    TvmStmt *body = tvm_seq(tvm_vector_to_list(spreader.steps));
    for (int64_t i = spreader.buffers->count - 1; i >= 0; i--)
        body = TVM_NEW(Allocate, .buffer = spreader.buffers->items[i], .body = body);
    return tvm_func_with_body(func, body);
}

TVM_REGISTER(spread_loops, "tir.transform.spread_loops") {
    TvmNode *func = tvm_arg_node(args, 0, TVM_NODE_PrimFunc);
    const TvmNode *target = tvm_arg_node(args, 1, TVM_NODE_Target);
    return tvm_value_object(tvm_tir_spread_loops(func, TVM_CAST(Target, target)));
}
