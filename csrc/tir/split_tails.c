/* csrc/tir/split_tails.c: takes the peeled tail of an innermost loop out of that loop.
 *
 *   before:  for i in [0, 7) { if i < 6 { whole } else { partial } }
 *   after:   for i in [0, 6) { whole };  let i = 6; partial
 *
 * A load under a condition may not be hoisted, so each trip would otherwise fetch what does not
 * change, such as a row's variance, and compute again whatever follows from it. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/descent.h"
#include "tir/passes.h"

static bool repeats(const TvmNode *node) {
    return TVM_IS(For, node) || TVM_IS(While, node);
}

static TvmStmt *trips(TvmAnalyzer *analyzer, TvmExpr *var, TvmLoopSpan span, TvmStmt *body) {
    TvmExpr *extent = tvm_simplify(analyzer, tvm_sub(span.stop, span.first));
    if (tvm_is_int(extent, 1)) return tvm_let(var, span.first, body);
    return tvm_for(var, span.first, extent, TVM_LOOP_SERIAL, body);
}

static TvmNode *split(TvmDescent *descent, TvmNode *node) {
    if (!tvm_is_stmt(node)) return node;
    const TvmForNode *loop = TVM_AS(For, node);
    const TvmIfNode *branch = loop && loop->kind == TVM_LOOP_SERIAL ? TVM_AS(If, loop->body) : NULL;
    TvmLoopSpan whole;
    if (!branch || !branch->if_false || tvm_holds(branch->if_true, repeats) ||
        !tvm_is_pure(loop->min) || !tvm_is_pure(loop->extent) || !tvm_is_pure(branch->condition) ||
        !tvm_solve_for(descent->analyzer, branch->condition, loop->var, &whole) || whole.first ||
        !whole.stop)
        return tvm_descend_children(descent, node);

    TvmAnalyzer *analyzer = descent->analyzer;
    TvmExpr *end = tvm_add(loop->min, loop->extent);
    TvmExpr *cut = tvm_simplify(analyzer, tvm_max(tvm_min(whole.stop, end), loop->min));
    return tvm_seq(
        TVM_LIST(trips(analyzer, loop->var, (TvmLoopSpan){loop->min, cut}, branch->if_true),
                 trips(analyzer, loop->var, (TvmLoopSpan){cut, end}, branch->if_false)));
}

TvmNode *tvm_tir_split_tails(TvmNode *func) {
    return tvm_descend_func(func, split);
}
