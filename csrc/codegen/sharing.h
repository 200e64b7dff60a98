/* csrc/codegen/sharing.h: emitting a shared expression once, for any back end.
 *
 * A region is a stretch of code in which the values that were emitted stay valid: the expressions
 * of one statement, or one arm of a branch inside them. */
#ifndef TVM_CODEGEN_SHARING_H
#define TVM_CODEGEN_SHARING_H

#include "ir/node.h"

typedef struct TvmSharing TvmSharing;

TvmSharing *tvm_sharing(void); /* for one function; the pool owns it */
void tvm_sharing_open(TvmSharing *sharing);
void tvm_sharing_close(TvmSharing *sharing);
/* The back end's value for the expression, or NULL if it has none that is still valid. */
void *tvm_sharing_find(const TvmSharing *sharing, const TvmExpr *expr);
void tvm_sharing_remember(TvmSharing *sharing, const TvmExpr *expr, void *value);
/* Comes before the body of a Bind, which may give the variable its second value. */
void tvm_sharing_bind(TvmSharing *sharing, const TvmExpr *var);

/* Whether it holds a Load, an index check or a Foreign call: if not, it is harmless to evaluate. */
bool tvm_sharing_reads_memory(TvmSharing *sharing, const TvmExpr *expr);

#endif
