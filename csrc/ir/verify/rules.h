/* csrc/ir/verify/rules.h: what the parts of the verifier share.
 *
 * Each raises if the child does not fit, and names it by its `place`, such as "For.body". */
#ifndef TVM_IR_VERIFY_RULES_H
#define TVM_IR_VERIFY_RULES_H

#include "ir/reflect.h"

typedef void (*TvmChildRule)(const char *place, const TvmNode *child);

_Noreturn void tvm_refuse_child(const char *place, const char *wanted, const TvmNode *child);
void tvm_expect_expr(const char *place, const TvmNode *child);
void tvm_expect_dtype(const char *place, const TvmNode *child, DLDataType dtype);
void tvm_expect_kind(const char *place, const TvmNode *child, TvmNodeKind kind);
void tvm_expect_family(const char *place, const TvmNode *child, const char *family);
void tvm_expect_index(const char *place, const TvmNode *child);
void tvm_expect_axis(const char *place, const TvmNode *child);
void tvm_expect_stmt(const char *place, const TvmNode *child);
void tvm_expect_condition(const char *place, const TvmNode *child);
void tvm_expect_argument(const char *place, const TvmNode *child); /* a buffer or a scalar */
void tvm_expect_each(const char *place, const TvmArray *list, TvmChildRule rule);
/* As many values as `models`, each with its model's dtype. */
void tvm_expect_like(const char *field, const TvmArray *values, const TvmArray *models);
void tvm_expect_each_kind(const char *place, const TvmArray *list, TvmNodeKind kind);
void tvm_expect_each_family(const char *place, const TvmArray *list, const char *family);

/* Each verifies the parts, and returns the dtype that they give. */
DLDataType tvm_expr_dtype(TvmNodeKind kind, const TvmNode *node);
DLDataType tvm_access_dtype(const TvmNode *buffer, const TvmArray *indices,
                            const TvmExpr *predicate);

DLDataType tvm_foreign_dtype(const TvmForeignNode *call);
void tvm_verify_address(const TvmAddressNode *address);
void tvm_verify_stmt(TvmNodeKind kind, const TvmAnyNode *node);
/* The statements that a GPU's threads run together. Any other kind passes. */
void tvm_verify_cooperation(TvmNodeKind kind, const TvmAnyNode *node);
/* Likewise, the nodes of the Relay language. */
void tvm_verify_language(TvmNodeKind kind, const TvmAnyNode *node);

#endif
