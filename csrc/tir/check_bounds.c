/* csrc/tir/check_bounds.c: checks each index that cannot be proved in range, as the kernel runs.
 *
 *   before:  for i in [0, n) { B[i] = A[i + 1] }                     (A has n elements)
 *   after:   for i in [0, n) { B[i] = A[checked_index(i + 1, n)] } */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/register.h"
#include "tir/analysis/access.h"
#include "tir/facts.h"

typedef struct Checker {
    const TvmPrimFuncNode *func;
    TvmAnalyzer *analyzer;
    TvmAnalyzer *unguarded; /* knows no condition that lies inside a vectorized loop */
    const TvmNode **first_unproved;
    TvmTable *done; /* for the heavy nodes of this very scope */
    const TvmNode *parent;
    int position; /* of the parent's next child */
    bool is_vectorized;
} Checker;

static bool is_inside(TvmAnalyzer *analyzer, TvmExpr *index, TvmExpr *extent) {
    const TvmCallNode *call = TVM_AS(Call, index);
    if (call && call->intrinsic == TVM_CALL_CHECKED_INDEX && tvm_is_int(tvm_at(call->args, 2), 1) &&
        tvm_node_equal(tvm_at(call->args, 1), extent))
        return true;
    const TvmRampNode *ramp = TVM_AS(Ramp, index);
    if (ramp) {
        TvmExpr *last = tvm_add(ramp->base, tvm_mul(ramp->stride, tvm_int(index->dtype.lanes - 1)));
        return is_inside(analyzer, ramp->base, extent) && is_inside(analyzer, last, extent);
    }
    return index->dtype.lanes == 1 && tvm_prove(analyzer, tvm_le(tvm_int(0), index)) &&
           tvm_prove(analyzer, tvm_lt(index, extent));
}

/* What a single offset must stay below. */
static TvmExpr *flat_extent(const Checker *checker, const TvmBufferNode *buffer) {
    if (buffer->strides->count > 0 &&
        tvm_vector_find(tvm_vector_from_list(checker->func->params), buffer) >= 0) {
        tvm_raise("the argument '%s' has strides, so an access needs an index for each axis",
                  buffer->name->data);
    }
    const TvmArray *factors = buffer->strides->count > 0
                                  ? TVM_LIST(tvm_at(buffer->shape, 0), tvm_at(buffer->strides, 0))
                                  : buffer->shape;
    TvmExpr *extent = tvm_int(1);
    for (int64_t i = 0; i < factors->count; i++)
        extent = tvm_mul(extent, tvm_max(tvm_at(factors, i), tvm_int(0)));
    return tvm_simplify(tvm_analyzer(), extent);
}

static TvmExpr *check_index(const Checker *checker, const TvmAccess *access, int64_t axis) {
    const TvmBufferNode *buffer = TVM_CAST(Buffer, access->buffer);
    TvmExpr *index = tvm_at(access->indices, axis);
    bool is_flat = access->indices->count != buffer->shape->count;
    TvmExpr *extent = is_flat ? flat_extent(checker, buffer) : tvm_at(buffer->shape, axis);
    /* Vector code touches a register tile even in the lanes that a guard leaves out. */
    if (buffer->scope == TVM_SCOPE_REGISTER && checker->is_vectorized &&
        !(tvm_is_pure(index) && is_inside(checker->unguarded, index, extent))) {
        tvm_raise("the index %s of '%s' may be out of range in some lane; give that buffer the "
                  "scope 'local' instead of 'register'",
                  tvm_node_text(index), buffer->name->data);
    }
    if (is_inside(checker->analyzer, index, extent)) return index;
    int64_t lanes = index->dtype.lanes;
    TvmExpr *active = access->predicate ? access->predicate : tvm_broadcast(tvm_bool(true), lanes);
    return tvm_call(TVM_CALL_CHECKED_INDEX, TVM_LIST(index, tvm_broadcast(extent, lanes), active));
}

static TvmNode *check_access(const Checker *checker, TvmNode *node) {
    TvmAccess access;
    if (!tvm_as_access(node, &access)) return node;
    TvmVector *indices = tvm_vector();
    bool is_proved = true;
    for (int64_t axis = 0; axis < access.indices->count; axis++) {
        tvm_vector_push(indices, check_index(checker, &access, axis));
        is_proved = is_proved && indices->items[axis] == tvm_at(access.indices, axis);
    }
    if (is_proved) return node;
    if (!*checker->first_unproved) *checker->first_unproved = node;
    return tvm_with_indices(node, tvm_vector_to_list(indices));
}

static TvmNode *check(TvmNode *node, void *data) {
    Checker *outer = data, inner = *outer;
    int position = outer->position++;
    const TvmNode *parent = outer->parent;
    const TvmForNode *loop = TVM_AS(For, parent);
    bool is_branch = TVM_IS(If, parent) || TVM_IS(Select, parent);
    if (position > 0 && (is_branch || loop || TVM_IS(Let, parent) || TVM_IS(Bind, parent)))
        inner.done = tvm_table();
    TvmNode *result = tvm_table_get(inner.done, node);
    if (result) return result;

    size_t facts = tvm_analyzer_enter(inner.analyzer);
    size_t unguarded_facts = tvm_analyzer_enter(inner.unguarded);
    tvm_assume_in_child(inner.analyzer, parent, position);
    if (!is_branch || !inner.is_vectorized) tvm_assume_in_child(inner.unguarded, parent, position);
    inner.is_vectorized |= loop && loop->kind == TVM_LOOP_VECTORIZED;
    inner.parent = node;
    inner.position = 0;
    result = check_access(&inner, tvm_mutate_children(node, check, &inner));
    tvm_analyzer_leave(inner.unguarded, unguarded_facts);
    tvm_analyzer_leave(inner.analyzer, facts);
    if (node->weight >= TVM_HEAVY) tvm_table_set(inner.done, node, result);
    return result;
}

static TvmNode *check_func(TvmNode *func, const TvmNode **first_unproved) {
    Checker checker = {.func = TVM_CAST(PrimFunc, func),
                       .analyzer = tvm_func_analyzer(func),
                       .unguarded = tvm_func_analyzer(func),
                       .first_unproved = first_unproved,
                       .done = tvm_table()};
    return tvm_func_with_body(func, check(checker.func->body, &checker));
}

TVM_REGISTER(check_bounds, "tir.transform.check_bounds") {
    const TvmNode *unproved = NULL;
    return tvm_value_object(check_func(tvm_arg_node(args, 0, TVM_NODE_PrimFunc), &unproved));
}

/* A message about the first access that the pass would check, or none. */
TVM_REGISTER(find_unproved_access, "tir.find_unproved_access") {
    const TvmNode *unproved = NULL;
    check_func(tvm_arg_node(args, 0, TVM_NODE_PrimFunc), &unproved);
    if (!unproved) return tvm_value_none();
    return tvm_value_object(tvm_string(
        tvm_format("%.200s is neither proved in range nor checked", tvm_node_text(unproved))));
}
