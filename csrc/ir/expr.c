/* csrc/ir/expr.c: making expressions, with constants folded and identities dropped.
 *
 *   before:  (2 + 3) * x + 0
 *   after:   5 * x */
#include "ir/expr.h"

#include <math.h>

#include "ir/custom.h"
#include "ir/error.h"
#include "ir/scalar.h"
#include "ir/verify.h"

/* ---- Constants and variables ---- */

TvmExpr *tvm_constant(DLDataType dtype, TvmScalar value) {
    DLDataType element = tvm_with_lanes(dtype, 1);
    TvmExpr *constant = tvm_is_real(dtype)
                            ? TVM_NEW(FloatImm, .header.dtype = element, .value = value.as_float)
                            : TVM_NEW(IntImm, .header.dtype = element, .value = value.as_int);
    return tvm_broadcast(constant, dtype.lanes);
}

bool tvm_constant_value(const TvmExpr *expr, TvmScalar *value) {
    if (TVM_IS(Broadcast, expr)) expr = TVM_CAST(Broadcast, expr)->value;
    if (!TVM_IS(FloatImm, expr)) return tvm_int_value(expr, &value->as_int);
    value->as_float = TVM_CAST(FloatImm, expr)->value;
    return !tvm_is_custom(expr->dtype);
}

TvmExpr *tvm_int(int64_t value) {
    return TVM_NEW(IntImm, .header.dtype = TVM_INDEX, .value = value);
}

TvmExpr *tvm_bool(bool value) {
    return TVM_NEW(IntImm, .header.dtype = TVM_BOOL, .value = value);
}

TvmExpr *tvm_int_of(DLDataType dtype, int64_t value) {
    return tvm_constant(dtype, tvm_scalar_from_int(dtype, value));
}

TvmExpr *tvm_float_of(DLDataType dtype, double value) {
    return tvm_constant(dtype, tvm_scalar_from_float(dtype, value));
}

TvmExpr *tvm_var(const char *name, DLDataType dtype) {
    return TVM_NEW_VERIFIED(Var, .header.dtype = dtype, .name = tvm_string(name));
}

bool tvm_int_value(const TvmExpr *expr, int64_t *value) {
    const TvmIntImmNode *constant = TVM_AS(IntImm, expr);
    if (constant && value) *value = constant->value;
    return constant != NULL;
}

bool tvm_is_int(const TvmExpr *expr, int64_t value) {
    int64_t actual = 0;
    return tvm_int_value(expr, &actual) && actual == value;
}

/* ---- Vectors ---- */

static DLDataType vector_of(DLDataType element, int64_t lanes) {
    if (lanes < 1 || lanes > UINT16_MAX) {
        tvm_raise("a vector has from 1 to %d lanes, but got %lld", UINT16_MAX, (long long)lanes);
    }
    return tvm_with_lanes(element, lanes);
}

TvmExpr *tvm_broadcast(TvmExpr *value, int64_t lanes) {
    if (value->dtype.lanes == lanes) return value;
    return TVM_NEW_VERIFIED(Broadcast, .header.dtype = vector_of(value->dtype, lanes),
                            .value = value);
}

TvmExpr *tvm_ramp(TvmExpr *base, TvmExpr *stride, int64_t lanes) {
    if (lanes == 1) return base;
    return TVM_NEW_VERIFIED(Ramp, .header.dtype = vector_of(base->dtype, lanes), .base = base,
                            .stride = stride);
}

static int64_t wider(int64_t lanes, const TvmExpr *expr) {
    return expr && expr->dtype.lanes > lanes ? expr->dtype.lanes : lanes;
}

/* What cannot be broadcast is left for the verifier to name. */
static TvmExpr *widen(TvmExpr *expr, int64_t lanes) {
    bool needs_lanes = lanes > 1 && tvm_is_expr(expr) && expr->dtype.lanes == 1;
    return needs_lanes ? tvm_broadcast(expr, lanes) : expr;
}

static TvmArray *widen_list(TvmArray *list, int64_t *lanes) {
    if (!list) return tvm_list(NULL, 0);
    for (int64_t i = 0; i < list->count; i++)
        *lanes = wider(*lanes, tvm_at(list, i));
    if (*lanes == 1) return list;
    TvmExpr **items = TVM_ALLOCATE(TvmExpr *, list->count);
    for (int64_t i = 0; i < list->count; i++)
        items[i] = widen(tvm_at(list, i), *lanes);
    return tvm_list(items, list->count);
}

/* ---- Operators ---- */

/* The result of `x <kind> constant` if the constant decides it, or else NULL. */
static TvmExpr *apply_identity(TvmNodeKind kind, TvmExpr *x, TvmExpr *constant, TvmScalar value) {
    if (tvm_is_float(x->dtype)) {
        return (kind == TVM_NODE_Mul || kind == TVM_NODE_Div) && value.as_float == 1 ? x : NULL;
    }
    if (value.as_int != 0 && value.as_int != 1) return NULL;
    bool is_one = value.as_int == 1;
    switch (kind) {
    case TVM_NODE_Add:
    case TVM_NODE_Sub: return is_one ? NULL : x;
    case TVM_NODE_Mul:
    case TVM_NODE_Div:
    case TVM_NODE_FloorDiv:
    case TVM_NODE_And: return is_one ? x : constant;
    case TVM_NODE_Mod:
    case TVM_NODE_FloorMod: return tvm_int_of(x->dtype, 0);
    case TVM_NODE_Or: return is_one ? constant : x;
    default: return NULL;
    }
}

static TvmExpr *fold_binary(TvmNodeKind kind, const TvmBinaryNode *node) {
    TvmScalar a = {0}, b = {0};
    bool a_is_constant = tvm_constant_value(node->a, &a);
    bool b_is_constant = tvm_constant_value(node->b, &b);
    if (a_is_constant && b_is_constant) {
        return tvm_constant(node->header.dtype, tvm_scalar_binary(kind, node->a->dtype, a, b));
    }
    if (b_is_constant) return apply_identity(kind, node->a, node->b, b);
    bool commutes = kind == TVM_NODE_Add || kind == TVM_NODE_Mul || kind >= TVM_NODE_And;
    if (a_is_constant && commutes) return apply_identity(kind, node->b, node->a, a);
    bool picks_one = kind == TVM_NODE_Min || kind == TVM_NODE_Max;
    return picks_one && node->a == node->b ? node->a : NULL;
}

TvmExpr *tvm_binary(TvmNodeKind kind, TvmExpr *a, TvmExpr *b) {
    int64_t lanes = wider(wider(1, a), b);
    TvmBinaryNode node = {.a = widen(a, lanes), .b = widen(b, lanes)};
    tvm_verify(kind, &node);
    TvmExpr *folded = fold_binary(kind, &node);
    bool has_effects = a->has_effects || b->has_effects;
    return folded && folded->has_effects == has_effects ? folded : tvm_node_make(kind, &node);
}

TvmExpr *tvm_not(TvmExpr *a) {
    TvmNotNode node = {.a = a};
    tvm_verify(TVM_NODE_Not, &node);
    TvmScalar value = {0};
    if (tvm_constant_value(a, &value)) return tvm_int_of(a->dtype, !value.as_int);
    return TVM_IS(Not, a) ? TVM_CAST(Not, a)->a : tvm_node_make(TVM_NODE_Not, &node);
}

TvmExpr *tvm_cast(DLDataType dtype, TvmExpr *value) {
    TvmCastNode node = {.header.dtype = dtype, .value = value};
    tvm_verify(TVM_NODE_Cast, &node);
    dtype = node.header.dtype;
    if (tvm_dtype_equal(dtype, value->dtype)) return value;
    TvmScalar constant = {0};
    if (tvm_is_custom(dtype) || !tvm_constant_value(value, &constant))
        return tvm_node_make(TVM_NODE_Cast, &node);
    return tvm_constant(dtype, tvm_scalar_cast(dtype, value->dtype, constant));
}

TvmExpr *tvm_select(TvmExpr *condition, TvmExpr *if_true, TvmExpr *if_false) {
    int64_t lanes = wider(wider(wider(1, condition), if_true), if_false);
    TvmSelectNode node = {.condition = condition,
                          .if_true = widen(if_true, lanes),
                          .if_false = widen(if_false, lanes)};
    tvm_verify(TVM_NODE_Select, &node);
    TvmScalar truth = {0};
    if (tvm_constant_value(condition, &truth)) return truth.as_int ? node.if_true : node.if_false;
    return tvm_node_make(TVM_NODE_Select, &node);
}

static TvmExpr *make_call(TvmIntrinsic intrinsic, DLDataType dtype, TvmArray *args) {
    int64_t lanes = 1;
    TvmCallNode node = {.header.dtype = dtype, .intrinsic = intrinsic};
    node.args = widen_list(args, &lanes);
    tvm_verify(TVM_NODE_Call, &node);
    TvmScalar operands[TVM_MAX_OPERANDS] = {{0}};
    bool folds = !tvm_is_custom(node.header.dtype);
    for (int64_t i = 0; folds && i < node.args->count && i < TVM_MAX_OPERANDS; i++) {
        folds = tvm_constant_value(tvm_at(node.args, i), &operands[i]);
    }
    if (folds && intrinsic == TVM_CALL_CHECKED_INDEX && operands[2].as_int) {
        folds = operands[0].as_int >= 0 && operands[0].as_int < operands[1].as_int;
    }
    if (!folds) return tvm_node_make(TVM_NODE_Call, &node);
    dtype = node.header.dtype;
    DLDataType operand_dtype = tvm_at(node.args, 0)->dtype;
    TvmScalar result = tvm_scalar_call(intrinsic, dtype, operand_dtype, operands);
    /* A constant would not keep the bits of a NaN. */
    if (intrinsic == TVM_CALL_REINTERPRET && tvm_is_float(dtype) && isnan(result.as_float)) {
        return tvm_node_make(TVM_NODE_Call, &node);
    }
    return tvm_constant(dtype, result);
}

TvmExpr *tvm_call(TvmIntrinsic intrinsic, TvmArray *args) {
    return make_call(intrinsic, (DLDataType){0}, args);
}

TvmExpr *tvm_checked_index(TvmExpr *index, TvmExpr *extent, TvmExpr *active, const char *label) {
    TvmNode *text = TVM_NEW(Text, .text = tvm_string(label));
    return tvm_call(TVM_CALL_CHECKED_INDEX, TVM_LIST(index, extent, active, text));
}

TvmNode *tvm_without_check(TvmNode *node, void *unused) {
    (void)unused;
    return tvm_is_call(node, TVM_CALL_CHECKED_INDEX) ? tvm_at(TVM_CAST(Call, node)->args, 0) : node;
}

const char *tvm_check_label(const TvmCallNode *check) {
    return check->args->count > 3 ? TVM_CAST(Text, tvm_at(check->args, 3))->text->data : NULL;
}

TvmExpr *tvm_recheck(const TvmCallNode *check, TvmExpr *index, TvmExpr *extent, TvmExpr *active) {
    TvmNode *operands[] = {index, extent, active, tvm_at(check->args, check->args->count - 1)};
    return tvm_call(TVM_CALL_CHECKED_INDEX, tvm_list(operands, check->args->count));
}

TvmExpr *tvm_reinterpret(DLDataType dtype, TvmExpr *value) {
    if (tvm_dtype_equal(tvm_with_lanes(dtype, value->dtype.lanes), value->dtype)) return value;
    return make_call(TVM_CALL_REINTERPRET, dtype, TVM_LIST(value));
}

TvmExpr *tvm_bind(TvmExpr *var, TvmExpr *value, TvmExpr *body) {
    return TVM_NEW_VERIFIED(Bind, .var = var, .value = value, .body = body);
}

TvmExpr *tvm_product(const TvmArray *extents) {
    TvmExpr *product = tvm_int(1);
    for (int64_t i = 0; i < extents->count; i++)
        product = tvm_mul(product, tvm_at(extents, i));
    return product;
}

/* ---- Memory ---- */

TvmNode *tvm_buffer(const char *name, DLDataType dtype, TvmArray *shape, TvmScope scope) {
    TvmArray *none = tvm_list(NULL, 0);
    return TVM_NEW_VERIFIED(Buffer, .header.dtype = dtype, .name = tvm_string(name),
                            .shape = shape ? shape : none, .strides = none, .scope = scope);
}

static TvmExpr *needed_predicate(TvmExpr *predicate, int64_t lanes) {
    TvmScalar truth = {0};
    bool always_holds = predicate && tvm_constant_value(predicate, &truth) && truth.as_int;
    return always_holds ? NULL : widen(predicate, lanes);
}

TvmExpr *tvm_load(TvmNode *buffer, TvmArray *indices, TvmExpr *predicate) {
    int64_t lanes = wider(1, predicate);
    indices = widen_list(indices, &lanes);
    return TVM_NEW_VERIFIED(Load, .buffer = buffer, .indices = indices,
                            .predicate = needed_predicate(predicate, lanes));
}

TvmStmt *tvm_store(TvmNode *buffer, TvmArray *indices, TvmExpr *value, TvmExpr *predicate) {
    int64_t lanes = wider(wider(1, value), predicate);
    indices = widen_list(indices, &lanes);
    return TVM_NEW_VERIFIED(Store, .buffer = buffer, .indices = indices,
                            .value = widen(value, lanes),
                            .predicate = needed_predicate(predicate, lanes));
}

TvmStmt *tvm_prefetch(TvmNode *buffer, TvmArray *indices, int64_t locality) {
    return TVM_NEW_VERIFIED(Prefetch, .buffer = buffer, .indices = indices, .locality = locality);
}

TvmArray *tvm_components(TvmExpr *expr) {
    return TVM_IS(Group, expr) ? TVM_CAST(Group, expr)->values : TVM_LIST(expr);
}

TvmExpr *tvm_group(TvmArray *values) {
    return values->count == 1 ? tvm_at(values, 0) : TVM_NEW_VERIFIED(Group, .values = values);
}
