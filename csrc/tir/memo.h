/* csrc/tir/memo.h: the results of a top-down rewrite, by scope.
 *
 * An expression may be shared between places where it has different results, as when a variable
 * is bound twice. A result holds in the scope that found it, and in the scopes inside that. */
#ifndef TVM_TIR_MEMO_H
#define TVM_TIR_MEMO_H

#include "ir/node.h"

typedef struct TvmMemo {
    const struct TvmMemo *outer; /* may be NULL */
    TvmTable *results;
} TvmMemo;

static inline TvmMemo tvm_memo_inside(const TvmMemo *outer) {
    return (TvmMemo){outer, tvm_table()};
}

/* NULL if no scope has a result. */
static inline TvmNode *tvm_memo_find(const TvmMemo *memo, const TvmNode *node) {
    for (; memo; memo = memo->outer) {
        TvmNode *result = tvm_table_get(memo->results, node);
        if (result) return result;
    }
    return NULL;
}

#endif
