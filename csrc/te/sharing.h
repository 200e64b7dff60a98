/* csrc/te/sharing.h: computing once what a formula uses several times. */
#ifndef TVM_TE_SHARING_H
#define TVM_TE_SHARING_H

#include "ir/node.h"

/* Makes structurally equal parts of the expression one node. */
TvmExpr *tvm_te_merge_equal(TvmExpr *expr);
/* Gives each shared value a Bind, so that later passes may treat the expression as a tree. */
TvmExpr *tvm_te_bind_shared(TvmExpr *expr);

#endif
