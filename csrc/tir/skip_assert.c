/* csrc/tir/skip_assert.c: removes a function's requirements, Asserts and index checks.
 *
 *   before:  assert(m < n); B[i] = A[checked_index(I[i], n, true)]
 *   after:   B[i] = A[I[i]]
 *
 * Input that would have failed one is then undefined behaviour. */
#include "ir/expr.h"
#include "ir/register.h"
#include "ir/visit.h"
#include "tir/passes.h"

static TvmNode *drop_check(TvmNode *node, void *data) {
    (void)data;
    if (TVM_IS(Assert, node)) return tvm_nothing();
    const TvmSeqNode *seq = TVM_AS(Seq, node);
    if (seq) return tvm_seq(seq->statements);
    const TvmCallNode *call = TVM_AS(Call, node);
    return call && call->intrinsic == TVM_CALL_CHECKED_INDEX ? tvm_at(call->args, 0) : node;
}

TvmNode *tvm_tir_skip_assert(TvmNode *func) {
    TvmPrimFuncNode copy =
        *TVM_CAST(PrimFunc, tvm_rewrite(tvm_tir_order_calls(func), drop_check, NULL));
    copy.requirements = NULL;
    return tvm_node_make(TVM_NODE_PrimFunc, &copy);
}

TVM_REGISTER(skip_assert, "tir.transform.skip_assert") {
    return tvm_value_object(tvm_tir_skip_assert(tvm_arg_node(args, 0, TVM_NODE_PrimFunc)));
}
