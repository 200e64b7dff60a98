/* csrc/te/sharing.c: name the values that an expression uses more than once.
 *
 *   before:  (A[i] + 1) * sigmoid(A[i] + 1)
 *   after:   let shared = A[i] + 1 in shared * sigmoid(shared)
 *
 * Without this, a chain of inlined stages that each use their input twice doubles at each link.
 * A value is bound only where it is certain to be evaluated, since the reads in a Select's arm
 * may be out of range when that arm is not chosen. */
#include "te/sharing.h"

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"

/* The simplifier must see through small indices and conditions, so they stay in place. */
enum { MAX_REPEATED_INDEX_WEIGHT = TVM_HEAVY - 1 };

static TvmNode *intern(TvmNode *node, void *table) {
    if (!tvm_is_expr(node)) return node;
    TvmNode *known = tvm_table_get(table, node);
    if (!known) tvm_table_set(table, node, node);
    return known ? known : node;
}

TvmExpr *tvm_te_merge_equal(TvmExpr *expr) {
    return tvm_rewrite(expr, intern, tvm_table_structural());
}

typedef struct Binder {
    TvmTable *used, *shared;
    TvmTable *done;    /* node -> what stands for it */
    TvmVector *order;  /* the keys of `done`, so that an arm can forget its own */
    TvmVector *values; /* the current scope's bindings: variable, value, variable, ... */
} Binder;

static void count_use(TvmNode *child, void *data) {
    Binder *binder = data;
    tvm_table_set(tvm_table_get(binder->used, child) ? binder->shared : binder->used, child, child);
}

static void count_uses(TvmNode *node, void *binder) {
    tvm_visit_children(node, count_use, binder);
}

static bool is_worth_binding(const TvmNode *node) {
    if (!tvm_is_expr(node) || node->weight <= 1 || TVM_IS(Load, node)) return false;
    bool is_index =
        tvm_dtype_equal(node->dtype, TVM_INDEX) || tvm_dtype_equal(node->dtype, TVM_BOOL);
    return !is_index || node->weight > MAX_REPEATED_INDEX_WEIGHT;
}

static TvmNode *bind_node(TvmNode *node, void *data);

static TvmExpr *bind_scope(Binder binder, TvmExpr *expr) {
    int64_t first_own = binder.order->count;
    binder.values = tvm_vector();
    TvmExpr *body = bind_node(expr, &binder);
    for (int64_t i = binder.values->count; i > 0; i -= 2) {
        body = tvm_bind(binder.values->items[i - 2], binder.values->items[i - 1], body);
    }
    while (binder.order->count > first_own) {
        tvm_table_set(binder.done, binder.order->items[--binder.order->count], NULL);
    }
    return body;
}

static TvmNode *bind_children(Binder *binder, TvmNode *node) {
    const TvmSelectNode *select = TVM_AS(Select, node);
    if (!select) return tvm_mutate_children(node, bind_node, binder);
    tvm_check_depth();
    TvmExpr *condition = bind_node(select->condition, binder);
    return tvm_select(condition, bind_scope(*binder, select->if_true),
                      bind_scope(*binder, select->if_false));
}

static TvmNode *bind_node(TvmNode *node, void *data) {
    Binder *binder = data;
    TvmNode *result = tvm_table_get(binder->done, node);
    if (result) return result;
    result = bind_children(binder, node);
    if (tvm_table_get(binder->shared, node) && is_worth_binding(node)) {
        TvmExpr *var = tvm_var("shared", node->dtype);
        tvm_vector_push(binder->values, var);
        tvm_vector_push(binder->values, result);
        result = var;
    }
    tvm_table_set(binder->done, node, result);
    tvm_vector_push(binder->order, node);
    return result;
}

TvmExpr *tvm_te_bind_shared(TvmExpr *expr) {
    Binder binder = {tvm_table(), tvm_table(), tvm_table(), tvm_vector(), NULL};
    tvm_walk(expr, count_uses, &binder);
    return bind_scope(binder, expr);
}
