/* csrc/tir/skip_assert.c: removes a function's requirements, Asserts and index checks.
 *
 *   before:  assert(m < n); B[i] = A[checked_index(I[i], n, true)]
 *   after:   B[i] = A[I[i]]
 *
 * Input that would have failed one is then undefined behaviour. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/passes.h"

static TvmNode *drop_check(TvmNode *node, void *data) {
    if (TVM_IS(Assert, node)) return tvm_nothing();
    const TvmSeqNode *seq = TVM_AS(Seq, node);
    if (seq) return tvm_seq(seq->statements);
    return tvm_without_check(node, data);
}

static TvmNode *skip_assert(TvmNode *func) {
    TvmPrimFuncNode copy =
        *TVM_CAST(PrimFunc, tvm_rewrite(tvm_tir_order_calls(func), drop_check, NULL));
    copy.requirements = NULL;
    return tvm_node_make(TVM_NODE_PrimFunc, &copy);
}

TVM_REGISTER_PASS(skip_assert, skip_assert)
