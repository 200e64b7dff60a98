/* csrc/tir/descent.c: gives each child of a loop, binding or choice the facts that it adds. */
#include "tir/descent.h"

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/bindings.h"

static TvmNode *descend(TvmNode *node, void *data) {
    TvmDescent *descent = data;
    TvmNode *result = tvm_memo_find(&descent->memo, node);
    if (result) return result;
    tvm_check_depth();
    result = descent->step(descent, node);
    tvm_table_set(descent->memo.results, node, result);
    return result;
}

/* Descends under the facts added since `scope`, and then forgets them. */
static TvmNode *finish_scope(const TvmDescent *outer, size_t scope, TvmNode *body) {
    TvmDescent inner = {outer->analyzer, outer->step, tvm_memo_inside(&outer->memo)};
    body = body ? descend(body, &inner) : NULL;
    tvm_analyzer_leave(outer->analyzer, scope);
    return body;
}

static TvmNode *descend_arm(TvmDescent *descent, TvmExpr *condition, bool holds, TvmNode *arm) {
    size_t scope = tvm_analyzer_enter(descent->analyzer);
    if (condition->dtype.lanes == 1) tvm_assume_guard(descent->analyzer, condition, holds);
    return finish_scope(descent, scope, arm);
}

static TvmNode *descend_choice(TvmDescent *descent, TvmExpr *condition, TvmNode *if_true,
                               TvmNode *if_false) {
    if_true = descend_arm(descent, condition, true, if_true);
    if_false = descend_arm(descent, condition, false, if_false);
    condition = descend(condition, descent);
    return (tvm_is_expr(if_true) ? tvm_select : tvm_if)(condition, if_true, if_false);
}

static TvmNode *descend_binding(TvmDescent *descent, TvmExpr *var, TvmExpr *value, TvmNode *body) {
    size_t scope = tvm_analyzer_enter(descent->analyzer);
    tvm_assume_binding(descent->analyzer, var, value);
    body = finish_scope(descent, scope, body);
    return tvm_let_or_bind(var, descend(value, descent), body);
}

static TvmStmt *descend_loop(TvmDescent *descent, const TvmForNode *loop) {
    TvmExpr *min = descend(loop->min, descent), *extent = descend(loop->extent, descent);
    size_t scope = tvm_analyzer_enter(descent->analyzer);
    tvm_assume_loop(descent->analyzer, loop->var, loop->min, loop->extent);
    return tvm_for(loop->var, min, extent, loop->kind, finish_scope(descent, scope, loop->body));
}

TvmNode *tvm_descend_children(TvmDescent *descent, TvmNode *node) {
    switch (tvm_kind(node)) {
    case TVM_NODE_For: return descend_loop(descent, TVM_CAST(For, node));
    case TVM_NODE_Let: {
        const TvmLetNode *let = TVM_CAST(Let, node);
        return descend_binding(descent, let->var, let->value, let->body);
    }
    case TVM_NODE_Bind: {
        const TvmBindNode *bind = TVM_CAST(Bind, node);
        return descend_binding(descent, bind->var, bind->value, bind->body);
    }
    case TVM_NODE_If: {
        const TvmIfNode *branch = TVM_CAST(If, node);
        return descend_choice(descent, branch->condition, branch->if_true, branch->if_false);
    }
    case TVM_NODE_Select: {
        const TvmSelectNode *select = TVM_CAST(Select, node);
        return descend_choice(descent, select->condition, select->if_true, select->if_false);
    }
    case TVM_NODE_Seq:
        return tvm_seq(tvm_mutate_list(TVM_CAST(Seq, node)->statements, descend, descent));
    default: return tvm_mutate_children(node, descend, descent);
    }
}

TvmNode *tvm_descend_func(TvmNode *func, TvmDescentStep step) {
    size_t mark = tvm_pool_mark();
    TvmDescent descent = {tvm_func_analyzer(func), step, tvm_memo_inside(NULL)};
    TvmStmt *body = descend(TVM_CAST(PrimFunc, func)->body, &descent);
    return tvm_pool_drain_keeping(mark, tvm_func_with_body(func, body));
}
