/* csrc/tir/serialize_calls.c: makes a loop serial if it holds a call that its kind cannot run.
 *
 *   before:  for i in parallel [0, n) { for j in vectorized [0, 8) { B[i][j] = packed f(j) } }
 *   after:   for i in [0, n) { for j in [0, 8) { B[i][j] = packed f(j) } }
 *
 * No callee takes lanes that it was not written for. A registered function may be Lua's, which
 * runs only on its own thread, and its error is that thread's too. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/passes.h"

static bool is_packed_call(const TvmNode *node) {
    return TVM_IS(Foreign, node) && TVM_CAST(Foreign, node)->linkage == TVM_LINK_PACKED;
}

static TvmNode *serialize(TvmNode *node, void *data) {
    (void)data;
    const TvmForNode *loop = TVM_AS(For, node);
    if (!loop || !node->has_calls) return node;
    bool must_be_serial = loop->kind == TVM_LOOP_VECTORIZED ||
                          (loop->kind == TVM_LOOP_PARALLEL && tvm_holds(node, is_packed_call));
    if (!must_be_serial) return node;
    return tvm_for(loop->var, loop->min, loop->extent, TVM_LOOP_SERIAL, loop->body);
}

static TvmNode *serialize_calls(TvmNode *func) {
    return tvm_rewrite(tvm_tir_order_calls(func), serialize, NULL);
}

TVM_REGISTER_PASS(serialize_calls, serialize_calls)
