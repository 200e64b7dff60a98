/* csrc/tir/bindings.h: removing Lets and Binds. Both functions take any node, and also drop the
 * bindings and allocations that nothing uses. */
#ifndef TVM_TIR_BINDINGS_H
#define TVM_TIR_BINDINGS_H

#include "ir/node.h"

/* Whether the expression is a constant or a variable. */
bool tvm_is_trivial(const TvmExpr *expr);
TvmNode *tvm_inline_trivial(TvmNode *root);
/* Also inlines short, pure index arithmetic, so that offsets can be analysed whole. */
TvmNode *tvm_inline_indices(TvmNode *root);

#endif
