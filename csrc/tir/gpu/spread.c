/* csrc/tir/gpu/spread.c: makes kernels of loops that no schedule has bound.
 *
 *   before:  local T;  let x = A[0];  for i in parallel(n) { T[i] = x };  B[0] = T[1]
 *   after:   global T, X
 *            one thread { X[0] = A[0] }
 *            for b in blockIdx.x { for t in threadIdx.x(256) {
 *              if b * 256 + t < n { T[..] = X[0] } } }
 *            one thread { B[0] = T[1] }
 *
 * A kernel that fails a check does not stop the next from being launched, so that one tests for it:
 * its own accesses may count on the check. */
#include "tir/gpu/spread.h"

#include "ir/error.h"
#include "tir/facts.h"
#include "tir/passes.h"

/* The second is for a loop whose extent is in memory, which the host cannot see. */
enum { USUAL_THREADS = 256, BLOCKS_FOR_UNKNOWN_EXTENT = 256 };

typedef struct Spreader {
    int64_t most_threads;
    TvmVector *buffers, *steps;
    TvmExpr *known;  /* under which the statement in hand runs, and which the host can evaluate */
    TvmExpr *stored; /* the rest of that condition */
    bool is_in_branch;
} Spreader;

/* What a thread runs by itself. */
static TvmNode *for_one_thread(TvmNode *node, void *data) {
    (void)data;
    const TvmForNode *loop = TVM_AS(For, node);
    if (tvm_is_loop(node, TVM_LOOP_PARALLEL))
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

/* The value itself if the host can compute it, and otherwise a Load of where it is left. */
static TvmExpr *keep(Spreader *spreader, TvmExpr *value) {
    if (tvm_is_pure(value)) return value;
    bool is_flag = value->dtype.code == TVM_DTYPE_BOOL;
    DLDataType dtype = is_flag ? TVM_INT32 : value->dtype;
    TvmNode *buffer = tvm_buffer("kept", dtype, TVM_LIST(tvm_int(1)), TVM_SCOPE_GLOBAL);
    TvmArray *first = TVM_LIST(tvm_int(0));
    tvm_vector_push(spreader->buffers, buffer);
    add_kernel(spreader, tvm_launch_of(tvm_store(buffer, first, tvm_cast(dtype, value), NULL)));
    return tvm_cast(value->dtype, tvm_load(buffer, first, NULL));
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

static void spread(Spreader *spreader, TvmStmt *node);

static void spread_branch(Spreader spreader, TvmExpr *condition, TvmStmt *body) {
    if (tvm_is_pure(condition)) {
        spreader.known = tvm_and(spreader.known, condition);
    } else {
        spreader.stored = tvm_select(spreader.stored, condition, tvm_bool(false));
    }
    spreader.is_in_branch = true;
    if (body) spread(&spreader, body);
}

/* If the statement is only a check that the host can make, what it requires. Otherwise NULL. */
static TvmExpr *known_requirement(const TvmStmt *statement) {
    const TvmIfNode *guard = TVM_AS(If, statement);
    if (guard && !guard->if_false && tvm_is_pure(guard->condition)) {
        TvmExpr *inner = known_requirement(guard->if_true);
        return inner ? tvm_or(tvm_not(guard->condition), inner) : NULL;
    }
    TvmExpr *condition = TVM_IS(Assert, statement) ? TVM_CAST(Assert, statement)->condition : NULL;
    return condition && condition->dtype.lanes == 1 && tvm_is_pure(condition) ? condition : NULL;
}

static void add_serial(Spreader *spreader, TvmVector *statements) {
    TvmStmt *body = tvm_seq(tvm_vector_to_list(statements));
    statements->count = 0;
    if (!tvm_holds_kind(body, TVM_NODE_Assert)) {
        add_kernel(spreader, tvm_launch_of(body));
        return;
    }
    DLDataType dtype = TVM_INT32;
    TvmNode *passed = tvm_buffer("passed", dtype, TVM_LIST(tvm_int(1)), TVM_SCOPE_GLOBAL);
    TvmArray *first = TVM_LIST(tvm_int(0));
    tvm_vector_push(spreader->buffers, passed);
    body = tvm_seq(TVM_LIST(tvm_store(passed, first, tvm_int_of(dtype, 0), NULL), body,
                            tvm_store(passed, first, tvm_int_of(dtype, 1), NULL)));
    add_kernel(spreader, tvm_launch_of(body));
    spreader->stored = tvm_select(
        spreader->stored, tvm_cast(TVM_BOOL, tvm_load(passed, first, NULL)), tvm_bool(false));
}

static void spread_sequence(Spreader *spreader, const TvmArray *statements) {
    TvmVector *serial = tvm_vector();
    for (int64_t i = 0; i < statements->count; i++) {
        TvmStmt *statement = tvm_at(statements, i);
        TvmExpr *requirement = serial->count == 0 ? known_requirement(statement) : NULL;
        if (requirement) {
            spread_branch(*spreader, tvm_not(requirement), statement);
            spreader->known = tvm_and(spreader->known, requirement);
        } else if (holds_step(statement)) {
            add_serial(spreader, serial);
            spread(spreader, statement);
        } else {
            tvm_vector_push(serial, statement);
        }
    }
    add_serial(spreader, serial);
}

static void spread(Spreader *spreader, TvmStmt *node) {
    tvm_check_depth();
    const TvmAllocateNode *allocate = TVM_AS(Allocate, node);
    const TvmLetNode *let = TVM_AS(Let, node);
    const TvmIfNode *branch = TVM_AS(If, node);
    if (allocate && (tvm_scope_of(allocate->buffer) == TVM_SCOPE_GLOBAL || holds_step(node))) {
        spread(spreader, to_global(spreader->buffers, allocate));
    } else if (TVM_IS(CallPacked, node) && !spreader->is_in_branch) {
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
    } else if (tvm_is_loop(node, TVM_LOOP_PARALLEL)) {
        spread_parallel(spreader, *TVM_CAST(For, node));
    } else {
        TvmStmt *kernel = tvm_kernel_of_one_block(node, spreader->most_threads, spreader->buffers);
        add_kernel(spreader, tvm_launch_of(kernel));
    }
}

/* Makes kernels of all that is not one yet, and moves what they share to global memory. */
static TvmNode *spread_loops(TvmNode *func, const TvmTargetNode *target) {
    const TvmGpuNode *gpu = tvm_gpu_of(target);
    Spreader spreader = {gpu ? gpu->max_threads : USUAL_THREADS,
                         tvm_vector(),
                         tvm_vector(),
                         tvm_bool(true),
                         tvm_bool(true),
                         false};
    spread(&spreader, TVM_CAST(PrimFunc, func)->body);
    TvmStmt *body = tvm_seq(tvm_vector_to_list(spreader.steps));
    for (int64_t i = spreader.buffers->count - 1; i >= 0; i--)
        body = TVM_NEW(Allocate, .buffer = spreader.buffers->items[i], .body = body);
    return tvm_func_with_body(func, body);
}

TVM_REGISTER_TARGET_PASS(spread_loops, spread_loops)
