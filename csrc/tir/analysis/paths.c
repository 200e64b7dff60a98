/* csrc/tir/analysis/paths.c: the way down to each node, and the facts along it. */
#include "tir/analysis/paths.h"

#include "ir/error.h"
#include "ir/reflect.h"
#include "ir/visit.h"
#include "tir/facts.h"

typedef struct Walk {
    TvmPathVisitor visitor;
    void *data;
    TvmPath here;
    TvmTable *seen; /* at the end of this very path */
} Walk;

static void walk(TvmNode *node, void *data) {
    Walk *outer = data, inner = *outer;
    const TvmNode *parent = outer->here.node;
    const TvmPath *path = outer->here.outer;
    bool adds_facts = outer->here.position > 0 && (tvm_info(parent)->has_binder ||
                                                   TVM_IS(If, parent) || TVM_IS(Select, parent));
    if (adds_facts) {
        TvmPath *step = TVM_ALLOCATE(TvmPath, 1);
        *step = outer->here;
        path = step;
        inner.seen = tvm_table();
    }
    outer->here.position++;
    if (tvm_table_get(inner.seen, node)) return;
    tvm_table_set(inner.seen, node, node);
    inner.visitor(node, path, inner.data);
    inner.here = (TvmPath){path, node, 0};
    tvm_visit_children(node, walk, &inner);
}

void tvm_visit_with_paths(TvmNode *root, TvmPathVisitor visitor, void *data) {
    walk(root, &(Walk){visitor, data, .seen = tvm_table()});
}

void tvm_assume_step(TvmAnalyzer *analyzer, const TvmPath *path) {
    const TvmForNode *loop = TVM_AS(For, path->node);
    const TvmLetNode *let = TVM_AS(Let, path->node);
    const TvmBindNode *bind = TVM_AS(Bind, path->node);
    const TvmIfNode *branch = TVM_AS(If, path->node);
    const TvmSelectNode *select = TVM_AS(Select, path->node);
    if (loop && path->position == 2) tvm_assume_loop(analyzer, loop->var, loop->min, loop->extent);
    if (let) tvm_assume_binding(analyzer, let->var, let->value);
    if (bind) tvm_assume_binding(analyzer, bind->var, bind->value);
    if (branch) tvm_assume_guard(analyzer, branch->condition, path->position == 1);
    if (select && select->condition->dtype.lanes == 1)
        tvm_assume_guard(analyzer, select->condition, path->position == 1);
}

void tvm_assume_path(TvmAnalyzer *analyzer, const TvmPath *path) {
    if (!path) return;
    tvm_check_depth();
    tvm_assume_path(analyzer, path->outer);
    tvm_assume_step(analyzer, path);
}

void tvm_assume_bindings(TvmAnalyzer *analyzer, const TvmPath *path) {
    if (!path) return;
    tvm_check_depth();
    tvm_assume_bindings(analyzer, path->outer);
    if (tvm_info(path->node)->has_binder) tvm_assume_step(analyzer, path);
}
