/* csrc/tir/gpu/spread.h: what spread.c and one_block.c share while they bind parallel loops. */
#ifndef TVM_TIR_GPU_SPREAD_H
#define TVM_TIR_GPU_SPREAD_H

#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/gpu/passes.h"

static inline bool is_step(const TvmNode *node) {
    return tvm_is_loop(node, TVM_LOOP_PARALLEL) || tvm_is_launch_loop(node) ||
           TVM_IS(CallPacked, node);
}

static inline bool holds_step(const TvmStmt *statement) {
    return tvm_holds(statement, is_step);
}

static inline TvmStmt *to_global(TvmVector *buffers, const TvmAllocateNode *allocate) {
    TvmNode *buffer = tvm_buffer_in_scope(allocate->buffer, TVM_SCOPE_GLOBAL);
    tvm_vector_push(buffers, buffer);
    return tvm_substitute_one(allocate->body, allocate->buffer, buffer);
}

static inline TvmExpr *rounded_up(TvmExpr *count, int64_t unit) {
    return tvm_floordiv(tvm_add(tvm_max(count, tvm_int(0)), tvm_int(unit - 1)), tvm_int(unit));
}

static inline TvmStmt *trip_of(const TvmForNode *loop, TvmExpr *number) {
    TvmStmt *body = tvm_let(loop->var, tvm_add(loop->min, number), loop->body);
    return tvm_if(tvm_lt(number, loop->extent), body, NULL);
}

/* The trips of the loop that fall to one of `count` threads. */
static inline TvmStmt *share_of(const TvmForNode *loop, TvmExpr *thread, int64_t count) {
    TvmExpr *round = tvm_var("round", TVM_INDEX);
    return tvm_for(round, tvm_int(0), rounded_up(loop->extent, count), TVM_LOOP_SERIAL,
                   trip_of(loop, tvm_add(tvm_mul(round, tvm_int(count)), thread)));
}

/* A kernel of `threads` threads, or else of one, for a serial loop around parallel ones. The
 * buffers that it moves to global memory are pushed onto `buffers`. */
TvmStmt *tvm_kernel_of_one_block(TvmStmt *loop, int64_t threads, TvmVector *buffers);

#endif
