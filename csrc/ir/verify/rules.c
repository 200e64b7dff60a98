/* csrc/ir/verify/rules.c: what a child may be, and the message when it is something else. */
#include "ir/verify/rules.h"

#include <string.h>

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/reflect.h"

_Noreturn void tvm_refuse_child(const char *place, const char *wanted, const TvmNode *child) {
    if (child && tvm_is_expr(child)) {
        tvm_raise("%s must be %s, but got the %s expression %.200s", place, wanted,
                  tvm_dtype_text(child->dtype), tvm_node_text(child));
    }
    tvm_raise("%s must be %s, but got %s", place, wanted,
              child ? tvm_kind_name(tvm_kind(child)) : "nothing");
}

void tvm_expect_expr(const char *place, const TvmNode *child) {
    if (!tvm_is_expr(child)) tvm_refuse_child(place, "an expression", child);
}

void tvm_expect_dtype(const char *place, const TvmNode *child, DLDataType dtype) {
    if (!tvm_is_expr(child) || !tvm_dtype_equal(child->dtype, dtype)) {
        tvm_refuse_child(place, tvm_format("of dtype %s", tvm_dtype_text(dtype)), child);
    }
}

void tvm_expect_kind(const char *place, const TvmNode *child, TvmNodeKind kind) {
    if (!tvm_node_as(child, kind))
        tvm_refuse_child(place, tvm_format("a %s", tvm_kind_name(kind)), child);
}

void tvm_expect_family(const char *place, const TvmNode *child, const char *family) {
    if (!child || strcmp(tvm_info(child)->type.family, family) != 0) {
        tvm_refuse_child(place, tvm_format("of the family %s", family), child);
    }
}

void tvm_expect_index(const char *place, const TvmNode *child) {
    tvm_expect_dtype(place, child, TVM_INDEX);
}

void tvm_expect_axis(const char *place, const TvmNode *child) {
    const TvmVarNode *var = TVM_AS(Var, child);
    if (!var || !var->extent) tvm_refuse_child(place, "an axis", child);
}

void tvm_expect_each(const char *place, const TvmArray *list, TvmChildRule rule) {
    for (int64_t i = 0; i < list->count; i++)
        rule(place, tvm_at(list, i));
}

void tvm_expect_each_kind(const char *place, const TvmArray *list, TvmNodeKind kind) {
    for (int64_t i = 0; i < list->count; i++)
        tvm_expect_kind(place, tvm_at(list, i), kind);
}

void tvm_expect_each_family(const char *place, const TvmArray *list, const char *family) {
    for (int64_t i = 0; i < list->count; i++)
        tvm_expect_family(place, tvm_at(list, i), family);
}

void tvm_expect_like(const char *field, const TvmArray *values, const TvmArray *models) {
    if (values->count != models->count || models->count == 0)
        tvm_raise("%s must hold %d values, and at least one", field, (int)models->count);
    for (int64_t i = 0; i < values->count; i++) {
        DLDataType found = tvm_at(values, i)->dtype, wanted = tvm_at(models, i)->dtype;
        if (tvm_dtype_equal(found, wanted)) continue;
        tvm_raise("%s must be %s, not %s", field, tvm_dtype_text(wanted), tvm_dtype_text(found));
    }
}

void tvm_expect_stmt(const char *place, const TvmNode *child) {
    if (!tvm_is_stmt(child)) tvm_refuse_child(place, "a statement", child);
}

void tvm_expect_condition(const char *place, const TvmNode *child) {
    tvm_expect_dtype(place, child, TVM_BOOL);
}

void tvm_expect_argument(const char *place, const TvmNode *child) {
    if (!TVM_IS(Buffer, child) && (!tvm_is_expr(child) || child->dtype.lanes != 1)) {
        tvm_refuse_child(place, "a Buffer or a scalar expression", child);
    }
}
