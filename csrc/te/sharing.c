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
#include "ir/register.h"
#include "ir/visit.h"

/* The simplifier must see through small indices and conditions, so they stay in place. */
enum { MAX_REPEATED_INDEX_WEIGHT = TVM_HEAVY - 1 };
/* A value that only separate arms use is computed in each, and a chain of those doubles. */
enum { MAX_COPIES_IN_ARMS = 32 };

static TvmNode *intern(TvmNode *node, void *table) {
    if (!tvm_is_expr(node)) return node;
    TvmNode *known = tvm_table_get(table, node);
    if (!known) tvm_table_set(table, node, node);
    return known ? known : node;
}

TvmExpr *tvm_te_merge_equal(TvmExpr *expr) {
    return tvm_rewrite(expr, intern, tvm_table_structural());
}

/* ---- What is certain to be evaluated ---- */

typedef uint64_t Word;
enum { WORD_BITS = 64 };

typedef struct Analysis {
    TvmTable *used, *shared;
    TvmTable *numbers; /* a heavy shared node -> its int64_t * bit in the sets below */
    TvmTable *certain; /* node -> the set that evaluating it always evaluates; NULL if empty */
    int64_t node_count, number_count;
    bool has_selects;
    int64_t visits_left;
} Analysis;

static void count_use(TvmNode *child, void *data) {
    Analysis *analysis = data;
    if (!tvm_table_get(analysis->used, child)) {
        tvm_table_set(analysis->used, child, child);
    } else if (!tvm_table_get(analysis->shared, child)) {
        tvm_table_set(analysis->shared, child, child);
        if (child->weight < TVM_HEAVY) return;
        int64_t *number = TVM_ALLOCATE(int64_t, 1);
        *number = analysis->number_count++;
        tvm_table_set(analysis->numbers, child, number);
    }
}

static void count_uses(TvmNode *node, void *data) {
    Analysis *analysis = data;
    analysis->node_count++;
    analysis->has_selects |= TVM_IS(Select, node);
    tvm_visit_children(node, count_use, analysis);
}

static Word word_of(const Analysis *analysis, const TvmNode *node, int64_t position) {
    const Word *set = tvm_table_get(analysis->certain, node);
    return set ? set[position] : 0;
}

static void find_certain(TvmNode *node, void *data) {
    Analysis *analysis = data;
    if (node->weight < TVM_HEAVY) return;
    int64_t word_count = analysis->number_count / WORD_BITS + 1;
    Word *set = TVM_ALLOCATE(Word, word_count);
    const TvmSelectNode *select = TVM_AS(Select, node);
    TvmVector *always = select ? tvm_vector() : tvm_children(node);
    if (select) tvm_vector_push(always, select->condition);
    for (int64_t word = 0; word < word_count; word++) {
        if (select) {
            set[word] = word_of(analysis, select->if_true, word) &
                        word_of(analysis, select->if_false, word);
        }
        for (int64_t i = 0; i < always->count; i++) {
            set[word] |= word_of(analysis, always->items[i], word);
        }
    }
    const int64_t *number = tvm_table_get(analysis->numbers, node);
    if (number) set[*number / WORD_BITS] |= (Word)1 << (*number % WORD_BITS);
    tvm_table_set(analysis->certain, node, set);
}

/* ---- Binding ---- */

/* The whole expression, or an arm of a Select. */
typedef struct Scope {
    struct Scope *outer;
    Analysis *analysis;
    const TvmExpr *root;
    TvmTable *done;    /* node -> what stands for it */
    TvmVector *values; /* the bindings: variable, value, variable, ... */
} Scope;

static bool is_worth_binding(const TvmNode *node) {
    if (!tvm_is_expr(node) || node->weight <= 1) return false;
    bool is_index = TVM_IS(Load, node) || tvm_dtype_equal(node->dtype, TVM_INDEX) ||
                    tvm_dtype_equal(node->dtype, TVM_BOOL);
    return !is_index || node->weight > MAX_REPEATED_INDEX_WEIGHT;
}

static TvmNode *bind_node(TvmNode *node, void *data);

static TvmExpr *bind_scope(Analysis *analysis, Scope *outer, TvmExpr *root) {
    Scope scope = {outer, analysis, root, tvm_table(), tvm_vector()};
    TvmExpr *body = bind_node(root, &scope);
    for (int64_t i = scope.values->count; i > 0; i -= 2) {
        body = tvm_bind(scope.values->items[i - 2], scope.values->items[i - 1], body);
    }
    return body;
}

static TvmNode *bind_children(Scope *scope, TvmNode *node) {
    const TvmSelectNode *select = TVM_AS(Select, node);
    if (!select) return tvm_mutate_children(node, bind_node, scope);
    tvm_check_depth();
    TvmExpr *condition = bind_node(select->condition, scope);
    TvmExpr *if_true = bind_scope(scope->analysis, scope, select->if_true);
    return tvm_select(condition, if_true, bind_scope(scope->analysis, scope, select->if_false));
}

/* The outermost scope that is certain to evaluate the node. */
static Scope *home_of(Scope *scope, const TvmNode *node) {
    const int64_t *number = tvm_table_get(scope->analysis->numbers, node);
    Scope *home = scope;
    for (; number && scope; scope = scope->outer) {
        Word word = word_of(scope->analysis, scope->root, *number / WORD_BITS);
        if ((word >> (*number % WORD_BITS)) & 1) home = scope;
    }
    return home;
}

static TvmNode *bind_node(TvmNode *node, void *data) {
    Scope *scope = data;
    Analysis *analysis = scope->analysis;
    if (node->weight <= 1) return node;
    bool is_shared = tvm_table_get(analysis->shared, node) != NULL;
    for (const Scope *known = scope; is_shared && known; known = known->outer) {
        TvmNode *result = tvm_table_get(known->done, node);
        if (result) return result;
    }
    if (node->weight >= TVM_HEAVY && analysis->visits_left-- == 0) {
        tvm_raise("a formula uses the same values in the arms of so many te.if_then_else that its "
                  "code would be enormous; give some of them their own te.compute");
    }
    scope = home_of(scope, node);
    TvmNode *result = bind_children(scope, node);
    if (is_shared && is_worth_binding(node)) {
        TvmExpr *var = tvm_var("shared", node->dtype);
        tvm_vector_push(scope->values, var);
        tvm_vector_push(scope->values, result);
        result = var;
    }
    if (is_shared) tvm_table_set(scope->done, node, result);
    return result;
}

TvmExpr *tvm_te_bind_shared(TvmExpr *expr) {
    Analysis analysis = {
        .used = tvm_table(), .shared = tvm_table(), .numbers = tvm_table(), .certain = tvm_table()};
    tvm_walk(expr, count_uses, &analysis);
    if (analysis.has_selects && analysis.number_count > 0) tvm_walk(expr, find_certain, &analysis);
    analysis.visits_left = analysis.node_count * MAX_COPIES_IN_ARMS;
    return bind_scope(&analysis, NULL, expr);
}

/* (expression) */
TVM_REGISTER(bind_shared, "te.bind_shared") {
    return tvm_value_object(tvm_te_bind_shared(tvm_arg_expr(args, 0)));
}
