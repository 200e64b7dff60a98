/* csrc/te/graph.c: taking formulas apart, and what tensors depend on. */
#include "ir/expr.h"
#include "ir/verify.h"
#include "ir/visit.h"
#include "te/operation.h"

const TvmReduceNode *tvm_te_find_reduce(const TvmExpr *body) {
    TvmVector *found = tvm_collect(body, TVM_NODE_Reduce);
    return found->count > 0 ? found->items[0] : NULL;
}

TvmArray *tvm_te_results(TvmExpr *reduce) {
    int64_t count = tvm_components(TVM_CAST(Reduce, reduce)->source)->count;
    TvmVector *results = tvm_vector();
    for (int64_t i = 0; i < count; i++) {
        tvm_vector_push(results, count == 1
                                     ? reduce
                                     : TVM_NEW_VERIFIED(Component, .value = reduce, .index = i));
    }
    return tvm_vector_to_list(results);
}

TvmExpr *tvm_te_terms_where(TvmExpr *condition, TvmExpr *source, const TvmReducerNode *reducer) {
    const TvmArray *terms = tvm_components(source), *identities = tvm_components(reducer->identity);
    TvmVector *chosen = tvm_vector();
    for (int64_t i = 0; i < terms->count; i++) {
        tvm_vector_push(chosen, tvm_select(condition, tvm_at(terms, i), tvm_at(identities, i)));
    }
    return tvm_group(tvm_vector_to_list(chosen));
}

static TvmNode *replace_reduce(TvmNode *node, void *replacement) {
    const TvmComponentNode *component = TVM_AS(Component, node);
    if (component && TVM_IS(Group, component->value))
        return tvm_at(tvm_components(component->value), component->index);
    return TVM_IS(Reduce, node) ? replacement : node;
}

TvmExpr *tvm_te_replace_reduce(TvmExpr *body, TvmExpr *replacement) {
    return tvm_rewrite(body, replace_reduce, replacement);
}

TvmVector *tvm_te_tensors_read(const TvmExpr *body) {
    return tvm_collect(body, TVM_NODE_TeTensor);
}

TvmVector *tvm_te_inputs(const TvmNode *tensor) {
    const TvmNode *op = TVM_CAST(TeTensor, tensor)->op;
    if (TVM_IS(ComputeOp, op)) return tvm_te_tensors_read(TVM_CAST(ComputeOp, op)->body);
    if (TVM_IS(ExternOp, op)) return tvm_vector_from_list(TVM_CAST(ExternOp, op)->inputs);
    const TvmScanOpNode *scan = TVM_AS(ScanOp, op);
    if (!scan) return tvm_vector();
    TvmArray *computed = tvm_list_splice(scan->updates, 0, 0, scan->inits);
    return tvm_vector_from_list(tvm_list_splice(computed, 0, 0, scan->states));
}

TvmVector *tvm_te_tensors_needed(const TvmArray *tensors) {
    TvmVector *pending = tvm_vector_from_list(tensors), *needed = tvm_vector();
    TvmTable *seen = tvm_table();
    while (pending->count > 0) {
        TvmNode *tensor = pending->items[--pending->count];
        if (tvm_table_get(seen, tensor)) continue;
        tvm_table_set(seen, tensor, tensor);
        tvm_vector_push(needed, tensor);
        TvmVector *inputs = tvm_te_inputs(tensor);
        for (int64_t i = 0; i < inputs->count; i++) {
            tvm_vector_push(pending, inputs->items[i]);
        }
    }
    /* A tensor is made after those that it reads, so age puts producers first. */
    tvm_sort_by_age(needed);
    return needed;
}

bool tvm_te_is_of_sizes(const TvmExpr *expr) {
    TvmVector *vars = tvm_collect(expr, TVM_NODE_Var);
    for (int64_t i = 0; i < vars->count; i++) {
        if (TVM_CAST(Var, vars->items[i])->role != TVM_ROLE_SIZE) return false;
    }
    return true;
}
