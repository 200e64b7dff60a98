/* csrc/tir/bindings.c: inlines cheap bindings, and drops unused ones.
 *
 *   before:  let a = n; let b = A[0]; allocate T; B[a] = 1
 *   after:   B[n] = 1 */
#include "tir/bindings.h"

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/facts.h"
#include "tir/memo.h"

/* Each link of a chain of reshapes can double an index, so inlining stops at this many nodes. */
enum { INDEX_SIZE_LIMIT = 96 };

typedef struct Inliner {
    bool (*should_inline)(const TvmExpr *value);
    TvmMemo memo;
} Inliner;

static TvmNode *rewrite(TvmNode *node, void *data);

static Inliner inside(const Inliner *outer) {
    return (Inliner){outer->should_inline, tvm_memo_inside(&outer->memo)};
}

TvmNode *tvm_let_or_bind(TvmExpr *var, TvmExpr *value, TvmNode *body) {
    return tvm_is_expr(body) ? tvm_bind(var, value, body) : tvm_let(var, value, body);
}

TvmStmt *tvm_assign_all(const TvmArray *places, const TvmArray *values) {
    TvmVector *names = tvm_vector(), *stores = tvm_vector();
    for (int64_t i = 0; i < places->count; i++) {
        const TvmLoadNode *place = TVM_CAST(Load, tvm_at(places, i));
        TvmExpr *value = tvm_at(values, i);
        tvm_vector_push(names, places->count > 1 ? tvm_var("next", value->dtype) : value);
        tvm_vector_push(stores, tvm_store(place->buffer, place->indices, names->items[i], NULL));
    }
    TvmStmt *body = tvm_seq(tvm_vector_to_list(stores));
    for (int64_t i = places->count - 1; places->count > 1 && i >= 0; i--)
        body = tvm_let(names->items[i], tvm_at(values, i), body);
    return body;
}

static TvmNode *rewrite_binding(Inliner *outer, TvmExpr *var, TvmExpr *value, TvmNode *body) {
    value = rewrite(value, outer);
    Inliner inner = inside(outer);
    bool is_inlined = outer->should_inline(value);
    if (is_inlined) tvm_table_set(inner.memo.results, var, value);
    body = rewrite(body, &inner);
    if (is_inlined || !tvm_mentions(body, var)) return body;
    return tvm_let_or_bind(var, value, body);
}

static void note_buffer(TvmNode *node, void *used) {
    if (TVM_IS(Buffer, node)) tvm_table_set(used, node, node);
}

/* A long pipeline nests one Allocate for each stage, and one search serves them all. */
static TvmStmt *rewrite_allocations(Inliner *inliner, TvmStmt *body) {
    TvmVector *buffers = tvm_vector();
    for (; TVM_IS(Allocate, body); body = TVM_CAST(Allocate, body)->body) {
        tvm_vector_push(buffers, TVM_CAST(Allocate, body)->buffer);
    }
    body = rewrite(body, inliner);
    TvmTable *used = tvm_table();
    tvm_walk(body, note_buffer, used);
    for (int64_t i = buffers->count - 1; i >= 0; i--) {
        if (!tvm_table_get(used, buffers->items[i])) continue;
        body = TVM_NEW(Allocate, .buffer = buffers->items[i], .body = body);
    }
    return body;
}

static TvmNode *rewrite_once(TvmNode *node, Inliner *inliner) {
    switch (tvm_kind(node)) {
    case TVM_NODE_Let: {
        const TvmLetNode *let = TVM_CAST(Let, node);
        return rewrite_binding(inliner, let->var, let->value, let->body);
    }
    case TVM_NODE_Bind: {
        const TvmBindNode *bind = TVM_CAST(Bind, node);
        return rewrite_binding(inliner, bind->var, bind->value, bind->body);
    }
    case TVM_NODE_For: {
        Inliner inner = inside(inliner);
        return tvm_mutate_children(node, rewrite, &inner);
    }
    case TVM_NODE_Allocate: return rewrite_allocations(inliner, node);
    case TVM_NODE_Seq:
        return tvm_seq(tvm_mutate_list(TVM_CAST(Seq, node)->statements, rewrite, inliner));
    default: return tvm_mutate_children(node, rewrite, inliner);
    }
}

static TvmNode *rewrite(TvmNode *node, void *data) {
    Inliner *inliner = data;
    /* A variable's replacement is in the memo. */
    if (node->weight < TVM_HEAVY && !TVM_IS(Var, node)) return rewrite_once(node, inliner);
    TvmNode *result = tvm_memo_find(&inliner->memo, node);
    if (result) return result;
    tvm_check_depth();
    result = rewrite_once(node, inliner);
    tvm_table_set(inliner->memo.results, node, result);
    return result;
}

TvmExpr *tvm_expand_lets(const TvmVector *around, int64_t first, TvmExpr *expr) {
    for (int64_t i = around->count - 1; i >= first; i--) {
        const TvmLetNode *let = TVM_AS(Let, around->items[i]);
        if (let) expr = tvm_substitute_one(expr, let->var, let->value);
    }
    return expr;
}

bool tvm_is_trivial(const TvmExpr *expr) {
    return TVM_IS(Var, expr) || tvm_is_literal(expr);
}

/* Counts shared nodes as often as they occur. A Bind is too long: it could land inside itself. */
static void spend_on(TvmNode *node, void *data) {
    int *budget = data;
    *budget -= TVM_IS(Bind, node) ? INDEX_SIZE_LIMIT : 1;
    if (*budget > 0) tvm_visit_children(node, spend_on, budget);
}

static bool is_trivial_or_short_index(const TvmExpr *value) {
    if (tvm_is_trivial(value)) return true;
    if (!tvm_dtype_equal(value->dtype, TVM_INDEX)) return false;
    int budget = INDEX_SIZE_LIMIT - 1;
    tvm_visit_children(value, spend_on, &budget);
    return budget > 0 && !TVM_IS(Bind, value) && tvm_is_pure(value);
}

TvmNode *tvm_inline_trivial(TvmNode *root) {
    Inliner inliner = {tvm_is_trivial, tvm_memo_inside(NULL)};
    return rewrite(root, &inliner);
}

TvmNode *tvm_inline_indices(TvmNode *root) {
    Inliner inliner = {is_trivial_or_short_index, tvm_memo_inside(NULL)};
    return rewrite(root, &inliner);
}
