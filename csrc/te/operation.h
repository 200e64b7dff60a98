/* csrc/te/operation.h: tensors and the formulas that define them. */
#ifndef TVM_TE_OPERATION_H
#define TVM_TE_OPERATION_H

#include "ir/node.h"

TvmExpr *tvm_te_axis(const char *name, TvmVarRole role, TvmExpr *min, TvmExpr *extent);
/* Fresh spatial axes with the names and ranges of `axes`. */
TvmArray *tvm_te_copy_axes(const TvmArray *axes);
/* The first tensor whose element at `axes` is `body`. Raises if the body is not a valid formula. */
TvmNode *tvm_te_compute(const char *name, TvmArray *axes, TvmExpr *body, const char *tag);
TvmNode *tvm_te_copy(const char *name, TvmNode *tensor);
/* Fresh tensors for all the results of a compute or a scan. */
TvmArray *tvm_te_outputs(TvmNode *op);
bool tvm_te_has_siblings(const TvmNode *tensor);
TvmExpr *tvm_te_read(TvmNode *tensor, TvmArray *indices);

/* The one Reduce in a formula, or NULL. */
const TvmReduceNode *tvm_te_find_reduce(const TvmExpr *body);
/* One expression for each value that a Reduce gives. */
TvmArray *tvm_te_results(TvmExpr *reduce);
/* A reduction's terms where the condition holds, and elsewhere the reducer's identity. */
TvmExpr *tvm_te_terms_where(TvmExpr *condition, TvmExpr *source, const TvmReducerNode *reducer);
/* The formula with its Reduce replaced by another, or by the values (a Group) that it gives. */
TvmExpr *tvm_te_replace_reduce(TvmExpr *body, TvmExpr *replacement);
/* Whether each variable that it mentions is a size. */
bool tvm_te_is_of_sizes(const TvmExpr *expr);
/* What the tensor's operation takes. */
TvmVector *tvm_te_inputs(const TvmNode *tensor);
/* The tensors and all that they depend on, producers first. */
TvmVector *tvm_te_tensors_needed(const TvmArray *tensors);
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

static inline TvmExpr *tvm_te_extent(const TvmExpr *axis) {
    return TVM_CAST(Var, axis)->extent;
}

static inline bool tvm_te_is_reduce_axis(const TvmExpr *axis) {
    return TVM_CAST(Var, axis)->role == TVM_ROLE_REDUCE;
}

#endif
