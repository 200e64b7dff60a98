/* csrc/tir/rewrite_unsafe_select.c: keeps a vector Select from reading in lanes it does not choose.
 *
 *   before:  select(mask, A[ramp(i, 1)], B[ramp(i, 1)])
 *   after:   select(mask, A[ramp(i, 1) if mask], B[ramp(i, 1) if not mask])
 *
 * A Select with a scalar condition evaluates one arm, so it is safe as it is. One with a vector
 * condition evaluates both. The vectorizer makes those with predicates; this serves the rest. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/facts.h"
#include "tir/passes.h"

static TvmExpr *within(TvmExpr *mask, TvmExpr *predicate) {
    return predicate && !tvm_node_equal(predicate, mask) ? tvm_and(predicate, mask) : mask;
}

/* A scalar access becomes a vector, so a Broadcast around it has nothing left to do. */
static TvmNode *confine(TvmNode *node, void *mask) {
    const TvmLoadNode *load = TVM_AS(Load, node);
    if (load) return tvm_load(load->buffer, load->indices, within(mask, load->predicate));
    const TvmCallNode *call = TVM_AS(Call, node);
    if (call && call->intrinsic == TVM_CALL_CHECKED_INDEX) {
        TvmExpr *active = within(mask, tvm_at(call->args, 2));
        return tvm_recheck(call, tvm_at(call->args, 0), tvm_at(call->args, 1), active);
    }
    const TvmBroadcastNode *broadcast = TVM_AS(Broadcast, node);
    return broadcast && broadcast->value->dtype.lanes > 1 ? broadcast->value : node;
}

static void refuse_if_unconfinable(TvmNode *part, void *data) {
    (void)data;
    if (part->dtype.lanes > 1 || !tvm_is_expr(part) || tvm_is_pure(part)) return;
    tvm_raise("RewriteUnsafeSelect: the scalar %.200s cannot be confined to some lanes; compute "
              "it as a vector",
              tvm_node_text(part));
}

static void check_scalars(TvmNode *node, void *data) {
    if (TVM_IS(Foreign, node)) {
        tvm_raise("RewriteUnsafeSelect: the call of '%s' cannot be confined to some lanes",
                  TVM_CAST(Foreign, node)->callee->data);
    }
    bool spreads_load = TVM_IS(Broadcast, node) && TVM_IS(Load, TVM_CAST(Broadcast, node)->value);
    if (!spreads_load) tvm_visit_children(node, refuse_if_unconfinable, data);
}

static TvmExpr *confined(TvmExpr *arm, TvmExpr *mask) {
    tvm_walk(arm, check_scalars, NULL);
    return tvm_rewrite(arm, confine, mask);
}

static TvmNode *make_safe(TvmNode *node, void *data) {
    (void)data;
    const TvmSelectNode *select = TVM_AS(Select, node);
    if (!select || select->condition->dtype.lanes == 1) return node;
    TvmExpr *mask = TVM_IS(Var, select->condition) ? select->condition
                                                   : tvm_var("mask", select->condition->dtype);
    TvmExpr *if_true = confined(select->if_true, mask);
    TvmExpr *safe = tvm_select(mask, if_true, confined(select->if_false, tvm_not(mask)));
    return mask == select->condition ? safe : tvm_bind(mask, select->condition, safe);
}

static TvmNode *rewrite_unsafe_select(TvmNode *func) {
    return tvm_rewrite(func, make_safe, NULL);
}

TVM_REGISTER_PASS(rewrite_unsafe_select, rewrite_unsafe_select)
