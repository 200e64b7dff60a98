/* csrc/ir/verify/stmt.c: the rules for statements. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/verify/rules.h"

static void verify_prefetch(const TvmPrefetchNode *prefetch) {
    tvm_access_dtype(prefetch->buffer, prefetch->indices, NULL);
    tvm_expect_each("Prefetch.indices", prefetch->indices, tvm_expect_index);
    if (prefetch->locality < 0 || prefetch->locality > 3) {
        tvm_raise("a prefetch's locality is from 0 to 3, not %lld", (long long)prefetch->locality);
    }
}

static void verify_atomic_add(const TvmAtomicAddNode *add) {
    DLDataType dtype = tvm_access_dtype(add->buffer, add->indices, NULL);
    tvm_expect_dtype("AtomicAdd.value", add->value, dtype);
    bool is_supported = tvm_is_integer(dtype) || (tvm_is_float(dtype) && dtype.bits >= 32);
    if (!is_supported || dtype.lanes > 1)
        tvm_refuse_child("AtomicAdd.value", "one integer, float32 or float64", add->value);
}

static void verify_assert(const TvmAssertNode *check) {
    tvm_expect_expr("Assert.condition", check->condition);
    int lanes = check->condition->dtype.lanes;
    tvm_expect_dtype("Assert.condition", check->condition, tvm_with_lanes(TVM_BOOL, lanes));
    if (check->culprits->count != 0 && check->culprits->count != 2)
        tvm_raise("Assert.culprits must be empty, or hold an index and its extent");
    for (int64_t i = 0; i < check->culprits->count; i++) {
        tvm_expect_dtype("Assert.culprits", tvm_at(check->culprits, i),
                         tvm_with_lanes(TVM_INDEX, lanes));
    }
}

void tvm_verify_stmt(TvmNodeKind kind, const TvmAnyNode *node) {
    switch (kind) {
    case TVM_NODE_Store: {
        const TvmStoreNode *store = &node->as_Store;
        DLDataType dtype = tvm_access_dtype(store->buffer, store->indices, store->predicate);
        tvm_expect_dtype("Store.value", store->value, dtype);
        break;
    }
    case TVM_NODE_For:
        tvm_expect_kind("For.var", node->as_For.var, TVM_NODE_Var);
        tvm_expect_index("For.var", node->as_For.var);
        tvm_expect_index("For.min", node->as_For.min);
        tvm_expect_index("For.extent", node->as_For.extent);
        tvm_expect_stmt("For.body", node->as_For.body);
        break;
    case TVM_NODE_While:
        tvm_expect_condition("While.condition", node->as_While.condition);
        tvm_expect_stmt("While.body", node->as_While.body);
        break;
    case TVM_NODE_AtomicAdd: verify_atomic_add(&node->as_AtomicAdd); break;
    case TVM_NODE_Assert: verify_assert(&node->as_Assert); break;
    case TVM_NODE_Let:
        tvm_expect_kind("Let.var", node->as_Let.var, TVM_NODE_Var);
        tvm_expect_dtype("Let.value", node->as_Let.value, node->as_Let.var->dtype);
        tvm_expect_stmt("Let.body", node->as_Let.body);
        break;
    case TVM_NODE_If:
        tvm_expect_condition("If.condition", node->as_If.condition);
        tvm_expect_stmt("If.if_true", node->as_If.if_true);
        if (node->as_If.if_false) tvm_expect_stmt("If.if_false", node->as_If.if_false);
        break;
    case TVM_NODE_Seq:
        tvm_expect_each("Seq.statements", node->as_Seq.statements, tvm_expect_stmt);
        break;
    case TVM_NODE_Allocate:
        tvm_expect_kind("Allocate.buffer", node->as_Allocate.buffer, TVM_NODE_Buffer);
        tvm_expect_stmt("Allocate.body", node->as_Allocate.body);
        break;
    case TVM_NODE_Specialize:
        tvm_expect_each("Specialize.conditions", node->as_Specialize.conditions,
                        tvm_expect_condition);
        tvm_expect_stmt("Specialize.body", node->as_Specialize.body);
        break;
    case TVM_NODE_Pragma: tvm_expect_stmt("Pragma.body", node->as_Pragma.body); break;
    case TVM_NODE_Prefetch: verify_prefetch(&node->as_Prefetch); break;
    case TVM_NODE_Evaluate: tvm_expect_expr("Evaluate.value", node->as_Evaluate.value); break;
    case TVM_NODE_CallPacked:
        tvm_expect_each("CallPacked.args", node->as_CallPacked.args, tvm_expect_argument);
        break;
    default: tvm_verify_cooperation(kind, node); break;
    }
}
