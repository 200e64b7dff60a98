/* csrc/te/operation.h: tensors and the formulas that define them. */
#ifndef TVM_TE_OPERATION_H
#define TVM_TE_OPERATION_H

#include "ir/node.h"

TvmExpr *tvm_te_axis(const char *name, TvmVarRole role, TvmExpr *min, TvmExpr *extent);
/* Fresh spatial axes with the names and ranges of `axes`. */
TvmArray *tvm_te_copy_axes(const TvmArray *axes);
/* The tensor whose element at `axes` is `body`. Raises if the body is not a valid formula. */
TvmNode *tvm_te_compute(const char *name, TvmArray *axes, TvmExpr *body, const char *tag);
TvmExpr *tvm_te_read(TvmNode *tensor, TvmArray *indices);

/* The one Reduce in a formula, or NULL. */
const TvmReduceNode *tvm_te_find_reduce(const TvmExpr *body);
/* The distinct tensors that a formula reads. */
TvmVector *tvm_te_tensors_read(const TvmExpr *body);
/* A table from each of `keys` to the item of `values` at the same position. */
TvmTable *tvm_te_pair(const TvmArray *keys, const TvmArray *values);

static inline const char *tvm_te_name(const TvmNode *tensor) {
    return TVM_CAST(TeTensor, tensor)->name->data;
}

static inline const char *tvm_te_axis_name(const TvmExpr *axis) {
    return TVM_CAST(Var, axis)->name->data;
}

static inline bool tvm_te_is_reduce_axis(const TvmExpr *axis) {
    return TVM_CAST(Var, axis)->role == TVM_ROLE_REDUCE;
}

#endif
