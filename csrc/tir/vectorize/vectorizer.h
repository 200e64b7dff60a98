/* csrc/tir/vectorize/vectorizer.h: what the parts of the vectorizer share.
 *
 * To widen an expression is to evaluate it for all lanes at once. The result stays a scalar where
 * it is the same in every lane, which is called uniform. */
#ifndef TVM_TIR_VECTORIZE_VECTORIZER_H
#define TVM_TIR_VECTORIZE_VECTORIZER_H

#include "tir/facts.h"
#include "tir/memo.h"

/* The lanes that are active. */
typedef struct TvmMask {
    TvmExpr *predicate; /* a vector of bools, or NULL for all lanes */
    TvmLoopSpan span;   /* uniform limits, outside which no lane is active */
    bool has_holes;     /* whether a lane inside the span may be inactive */
} TvmMask;

/* One scope inside a vectorized loop. The analyzer knows only what holds in every lane, active or
 * not, so a load that it proves in range needs no mask. */
typedef struct TvmVectorizer {
    TvmAnalyzer *analyzer;
    const char *loop_name;
    TvmExpr *lane; /* counts from 0 */
    int64_t lanes;
    TvmMask mask;
    TvmMemo memo; /* widened expressions, and the vector variable that stands for a scalar one */
} TvmVectorizer;

static inline TvmVectorizer tvm_vectorizer_inside(const TvmVectorizer *outer) {
    TvmVectorizer inner = *outer;
    inner.memo = tvm_memo_inside(&outer->memo);
    return inner;
}

static inline bool tvm_is_vector(const TvmExpr *expr) {
    return expr->dtype.lanes > 1;
}

/* ---- statements.c ---- */

/* Widens an expression or a statement. */
TvmNode *tvm_widen(TvmVectorizer *vectorizer, TvmNode *node);

/* ---- expressions.c ---- */

TvmExpr *tvm_widen_expr(TvmVectorizer *vectorizer, TvmExpr *expr);
/* A Let or a Bind, as `body` is a statement or an expression. */
TvmNode *tvm_widen_binding(TvmVectorizer *vectorizer, TvmExpr *var, TvmExpr *value, TvmNode *body);
/* An If or a Select. `if_false` may be NULL. */
TvmNode *tvm_widen_choice(TvmVectorizer *vectorizer, TvmExpr *condition, TvmNode *if_true,
                          TvmNode *if_false);

/* ---- accesses.c ---- */

TvmExpr *tvm_widen_load(TvmVectorizer *vectorizer, const TvmLoadNode *load);
TvmStmt *tvm_widen_store(TvmVectorizer *vectorizer, const TvmStoreNode *store);
TvmStmt *tvm_widen_prefetch(TvmVectorizer *vectorizer, const TvmPrefetchNode *prefetch);
TvmExpr *tvm_widen_checked_index(TvmVectorizer *vectorizer, const TvmCallNode *call);
TvmStmt *tvm_widen_assert(TvmVectorizer *vectorizer, const TvmAssertNode *check);
TvmStmt *tvm_widen_allocate(TvmVectorizer *vectorizer, const TvmAllocateNode *allocate);

/* ---- masks.c ---- */

/* The lanes, active or not, in which a condition that is not uniform holds. */
TvmMask tvm_mask_of(TvmVectorizer *vectorizer, TvmExpr *condition);
TvmMask tvm_mask_and(TvmMask a, TvmMask b);
TvmMask tvm_mask_not(TvmMask mask);
/* A uniform condition that some lane of the mask's span exists. */
TvmExpr *tvm_mask_any(const TvmVectorizer *vectorizer, TvmMask mask);
/* A uniform condition which implies that `condition` holds in all lanes, or NULL. */
TvmExpr *tvm_in_all_lanes(TvmVectorizer *vectorizer, TvmExpr *condition);

#endif
