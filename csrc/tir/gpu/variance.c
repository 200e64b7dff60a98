/* csrc/tir/gpu/variance.c: which values may differ between a kernel's blocks or threads. */
#include "ir/visit.h"
#include "tir/gpu/passes.h"

struct TvmVariance {
    TvmTable *axes; /* an int for each variable */
};

TvmVariance *tvm_variance(const TvmLaunch *launch) {
    TvmVariance *variance = TVM_ALLOCATE(TvmVariance, 1);
    variance->axes = tvm_table();
    for (int axis = 0; axis < TVM_LAUNCH_AXES; axis++) {
        if (launch->vars[axis]) tvm_set_variance(variance, launch->vars[axis], 1 << axis);
    }
    return variance;
}

void tvm_set_variance(TvmVariance *variance, const TvmExpr *var, int axes) {
    int *kept = TVM_ALLOCATE(int, 1);
    *kept = axes;
    tvm_table_set(variance->axes, var, kept);
}

typedef struct Search {
    const TvmVariance *variance;
    int axes;
} Search;

static void note_source(TvmNode *node, void *data) {
    Search *search = data;
    const int *known = TVM_IS(Var, node) ? tvm_table_get(search->variance->axes, node) : NULL;
    if (known) search->axes |= *known;
    if (!TVM_IS(Buffer, node) || tvm_scope_of(node) == TVM_SCOPE_GLOBAL) return;
    search->axes |= TVM_BY_BLOCK;
    if (tvm_scope_of(node) != TVM_SCOPE_SHARED) search->axes |= TVM_BY_THREAD;
}

int tvm_variance_of(const TvmVariance *variance, const TvmNode *expr) {
    if (!expr) return 0;
    Search search = {variance, expr->has_effects ? TVM_BY_BLOCK | TVM_BY_THREAD : 0};
    tvm_walk(expr, note_source, &search);
    return search.axes;
}

int tvm_variance_enter(TvmVariance *variance, const TvmStmt *statement) {
    const TvmForNode *loop = TVM_AS(For, statement);
    const TvmLetNode *let = TVM_AS(Let, statement);
    if (let) tvm_set_variance(variance, let->var, tvm_variance_of(variance, let->value));
    if (loop) {
        int axes = tvm_variance_of(variance, loop->min) | tvm_variance_of(variance, loop->extent);
        tvm_set_variance(variance, loop->var, axes);
        return axes;
    }
    if (TVM_IS(If, statement)) return tvm_variance_of(variance, TVM_CAST(If, statement)->condition);
    if (!TVM_IS(While, statement)) return 0;
    return tvm_variance_of(variance, TVM_CAST(While, statement)->condition);
}
