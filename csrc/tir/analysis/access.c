/* csrc/tir/analysis/access.c: accesses by reflection, and the facts that each child lies under. */
#include "tir/analysis/access.h"

#include <string.h>

#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/verify.h"
#include "tir/facts.h"

bool tvm_as_access(const TvmNode *node, TvmAccess *access) {
    const TvmField *buffer = tvm_find_field(tvm_kind(node), "buffer");
    const TvmField *indices = buffer ? tvm_find_field(tvm_kind(node), "indices") : NULL;
    if (!indices) return false;
    const TvmField *predicate = tvm_find_field(tvm_kind(node), "predicate");
    *access = (TvmAccess){.buffer = TVM_FIELD_OF(node, node, buffer),
                          .indices = TVM_FIELD_OF(list, node, indices),
                          .predicate = predicate ? TVM_FIELD_OF(node, node, predicate) : NULL,
                          .writes = tvm_find_field(tvm_kind(node), "value") != NULL};
    return true;
}

TvmNode *tvm_with_indices(const TvmNode *access, TvmArray *indices) {
    TvmAnyNode copy;
    memcpy(&copy, access, tvm_info(access)->size);
    TVM_FIELD_OF(list, &copy, tvm_find_field(tvm_kind(access), "indices")) = indices;
    return tvm_node_make_verified(tvm_kind(access), &copy);
}

void tvm_assume_in_child(TvmAnalyzer *analyzer, const TvmNode *node, int position) {
    const TvmForNode *loop = TVM_AS(For, node);
    const TvmLetNode *let = TVM_AS(Let, node);
    const TvmBindNode *bind = TVM_AS(Bind, node);
    const TvmIfNode *branch = TVM_AS(If, node);
    const TvmSelectNode *select = TVM_AS(Select, node);
    if (position == 0) return;
    if (loop && position == 2) tvm_assume_loop(analyzer, loop->var, loop->min, loop->extent);
    if (let) tvm_assume_binding(analyzer, let->var, let->value);
    if (bind) tvm_assume_binding(analyzer, bind->var, bind->value);
    if (branch) tvm_assume_guard(analyzer, branch->condition, position == 1);
    if (select && select->condition->dtype.lanes == 1)
        tvm_assume_guard(analyzer, select->condition, position == 1);
}
