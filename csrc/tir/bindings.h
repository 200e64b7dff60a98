/* csrc/tir/bindings.h: making and removing Lets and Binds. */
#ifndef TVM_TIR_BINDINGS_H
#define TVM_TIR_BINDINGS_H

#include "ir/node.h"
#include "ir/pool.h"

/* A Let around a statement, or a Bind around an expression. */
TvmNode *tvm_let_or_bind(TvmExpr *var, TvmExpr *value, TvmNode *body);
/* Stores each value in the element that a Load of `places` reads. All are computed before any is
 * stored, so each may read every place. */
TvmStmt *tvm_assign_all(const TvmArray *places, const TvmArray *values);

/* The expression with the value of each Let among `around` in place of its variable. The statements
 * are from the outermost in, and those before `first` are left alone. */
TvmExpr *tvm_expand_lets(const TvmVector *around, int64_t first, TvmExpr *expr);

/* Whether the expression is a constant or a variable. */
bool tvm_is_trivial(const TvmExpr *expr);
/* Inlines trivial values under any node, and drops the bindings and allocations not used. */
TvmNode *tvm_inline_trivial(TvmNode *root);
/* Also inlines short, pure index arithmetic, so that offsets can be analysed whole. */
TvmNode *tvm_inline_indices(TvmNode *root);

#endif
