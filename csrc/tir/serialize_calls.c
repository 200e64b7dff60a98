/* csrc/tir/serialize_calls.c: makes a loop serial if it holds a call that its kind cannot run.
 *
 *   before:  for i in parallel [0, n) { for j in vectorized [0, 8) { B[i][j] = packed f(j) } }
 *   after:   for i in [0, n) { for j in [0, 8) { B[i][j] = packed f(j) } }
 *
 * No callee takes lanes that it was not written for. A registered function may be Lua's, which
 * runs only on its own thread, and its error is that thread's too. */
#include "ir/expr.h"
#include "ir/register.h"
#include "ir/visit.h"
#include "tir/passes.h"

static void note_packed_call(TvmNode *node, void *is_found) {
    const TvmForeignNode *call = TVM_AS(Foreign, node);
    if (call && call->linkage == TVM_LINK_PACKED) *(bool *)is_found = true;
}

static TvmNode *serialize(TvmNode *node, void *data) {
    (void)data;
    const TvmForNode *loop = TVM_AS(For, node);
    if (!loop || !node->has_calls) return node;
    bool must_be_serial = loop->kind == TVM_LOOP_VECTORIZED;
    if (loop->kind == TVM_LOOP_PARALLEL) tvm_walk(node, note_packed_call, &must_be_serial);
    if (!must_be_serial) return node;
    return tvm_for(loop->var, loop->min, loop->extent, TVM_LOOP_SERIAL, loop->body);
}

TVM_REGISTER(serialize_calls, "tir.transform.serialize_calls") {
    TvmNode *func = tvm_tir_order_calls(tvm_arg_node(args, 0, TVM_NODE_PrimFunc));
    return tvm_value_object(tvm_rewrite(func, serialize, NULL));
}
