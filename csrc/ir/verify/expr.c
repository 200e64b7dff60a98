/* csrc/ir/verify/expr.c: the dtype that each kind of expression gets from its operands. */
#include "ir/expr.h"
#include "ir/custom.h"
#include "ir/error.h"
#include "ir/reflect.h"
#include "ir/verify/rules.h"

static void needs_dtype(TvmNodeKind kind, const TvmNode *node) {
    if (node->dtype.lanes == 0) tvm_raise("%s needs a dtype", tvm_kind_name(kind));
}

static void verify_var(const TvmVarNode *var) {
    needs_dtype(TVM_NODE_Var, &var->header);
    if (var->role != TVM_ROLE_SCALAR && !tvm_dtype_equal(var->header.dtype, TVM_INDEX)) {
        tvm_raise("the size or axis '%s' must be an int64", var->name ? var->name->data : "");
    }
    if (var->role == TVM_ROLE_SPATIAL || var->role == TVM_ROLE_REDUCE) {
        tvm_expect_index("Var.min", var->min);
        tvm_expect_index("Var.extent", var->extent);
    } else if (var->min || var->extent) {
        tvm_raise("only a spatial or reduce Var has a min and an extent");
    }
}

static void verify_constant(TvmNodeKind kind, const TvmNode *node) {
    needs_dtype(kind, node);
    if (node->dtype.lanes != 1 || tvm_is_real(node->dtype) != (kind == TVM_NODE_FloatImm)) {
        tvm_raise("%s cannot have dtype %s", tvm_kind_name(kind), tvm_dtype_text(node->dtype));
    }
}

static DLDataType binary_dtype(TvmNodeKind kind, const TvmBinaryNode *node) {
    const char *name = tvm_kind_name(kind);
    if (!tvm_is_expr(node->a)) tvm_expect_expr(tvm_format("%s.a", name), node->a);
    DLDataType dtype = node->a->dtype;
    if (!tvm_is_expr(node->b) || !tvm_dtype_equal(dtype, node->b->dtype)) {
        tvm_expect_dtype(tvm_format("%s.b", name), node->b, dtype);
    }
    bool is_bool = dtype.code == TVM_DTYPE_BOOL;
    if (kind < TVM_NODE_Min && is_bool)
        tvm_refuse_child(tvm_format("%s.a", name), "a number", node->a);
    if (kind >= TVM_NODE_And && !is_bool)
        tvm_refuse_child(tvm_format("%s.a", name), "a bool", node->a);
    return kind >= TVM_NODE_EQ ? tvm_with_lanes(TVM_BOOL, dtype.lanes) : dtype;
}

static DLDataType not_dtype(const TvmNotNode *node) {
    tvm_expect_expr("Not.a", node->a);
    tvm_expect_dtype("Not.a", node->a, tvm_with_lanes(TVM_BOOL, node->a->dtype.lanes));
    return node->a->dtype;
}

static DLDataType cast_dtype(const TvmCastNode *cast) {
    needs_dtype(TVM_NODE_Cast, &cast->header);
    tvm_expect_expr("Cast.value", cast->value);
    return tvm_with_lanes(cast->header.dtype, cast->value->dtype.lanes);
}

static DLDataType select_dtype(const TvmSelectNode *select) {
    tvm_expect_expr("Select.condition", select->condition);
    tvm_expect_expr("Select.if_true", select->if_true);
    DLDataType dtype = select->if_true->dtype;
    int64_t condition_lanes = select->condition->dtype.lanes == 1 ? 1 : dtype.lanes;
    tvm_expect_dtype("Select.condition", select->condition,
                     tvm_with_lanes(TVM_BOOL, condition_lanes));
    tvm_expect_dtype("Select.if_false", select->if_false, dtype);
    return dtype;
}

enum { FLOATS = 1, INTEGERS = 2, BOOLS = 4, WORDS = 8 };

typedef struct Signature {
    int operand_count;
    unsigned accepted;
} Signature;

static Signature signature_of(TvmIntrinsic intrinsic) {
    switch (intrinsic) {
    case TVM_CALL_ABS: return (Signature){1, FLOATS | INTEGERS};
    case TVM_CALL_ATAN2:
    case TVM_CALL_HYPOT:
    case TVM_CALL_POWER: return (Signature){2, FLOATS};
    case TVM_CALL_FMA: return (Signature){3, FLOATS | INTEGERS};
    case TVM_CALL_BITWISE_AND:
    case TVM_CALL_BITWISE_OR:
    case TVM_CALL_BITWISE_XOR: return (Signature){2, INTEGERS | BOOLS};
    case TVM_CALL_POPCOUNT:
    case TVM_CALL_CLZ: return (Signature){1, INTEGERS};
    case TVM_CALL_DOT_I8:
    case TVM_CALL_DOT_U8_I8: return (Signature){2, WORDS};
    case TVM_CALL_INTEGER_POWER:
    case TVM_CALL_SHIFT_LEFT:
    case TVM_CALL_SHIFT_RIGHT: return (Signature){2, INTEGERS};
    case TVM_CALL_REINTERPRET: return (Signature){1, FLOATS | INTEGERS};
    case TVM_CALL_CHECKED_INDEX: return (Signature){3, INTEGERS};
    case TVM_CALL_LIKELY:
    case TVM_CALL_MASKED: return (Signature){1, BOOLS};
    default: return (Signature){1, FLOATS};
    }
}

static unsigned class_of(DLDataType dtype) {
    if (tvm_is_real(dtype)) return FLOATS;
    if (dtype.code == kDLInt && dtype.bits == 32) return INTEGERS | WORDS;
    return tvm_is_integer(dtype) ? INTEGERS : BOOLS;
}

static DLDataType reinterpreted_dtype(DLDataType to, DLDataType from) {
    if (to.bits != from.bits || to.code == TVM_DTYPE_BOOL) {
        tvm_raise("reinterpret needs a numeric dtype of the same width as %s",
                  tvm_dtype_text(from));
    }
    return tvm_with_lanes(to, from.lanes);
}

static DLDataType call_dtype(const TvmCallNode *call) {
    const char *name = tvm_enum_texts(TVM_FIELD_Intrinsic)[call->intrinsic];
    Signature signature = signature_of(call->intrinsic);
    bool checks_index = call->intrinsic == TVM_CALL_CHECKED_INDEX;
    bool is_labelled =
        checks_index && call->args->count == 4 && TVM_IS(Text, tvm_at(call->args, 3));
    if (call->args->count - is_labelled != signature.operand_count) {
        tvm_raise("%s takes %d operand(s), but got %d", name, signature.operand_count,
                  (int)call->args->count);
    }
    for (int i = 0; i < signature.operand_count; i++)
        tvm_expect_expr("Call.args", tvm_at(call->args, i));
    DLDataType dtype = tvm_at(call->args, 0)->dtype;
    if (!(signature.accepted & class_of(dtype))) {
        tvm_raise("%s is not defined for %s", name, tvm_dtype_text(dtype));
    }
    if (checks_index) dtype = tvm_with_lanes(TVM_INDEX, dtype.lanes);
    for (int i = 0; i < signature.operand_count; i++) {
        bool is_flag = checks_index && i == 2;
        tvm_expect_dtype("Call.args", tvm_at(call->args, i),
                         is_flag ? tvm_with_lanes(TVM_BOOL, dtype.lanes) : dtype);
    }
    if (call->intrinsic != TVM_CALL_REINTERPRET) return dtype;
    return reinterpreted_dtype(call->header.dtype, dtype);
}

static DLDataType bind_dtype(const TvmBindNode *bind) {
    tvm_expect_kind("Bind.var", bind->var, TVM_NODE_Var);
    tvm_expect_dtype("Bind.value", bind->value, bind->var->dtype);
    tvm_expect_expr("Bind.body", bind->body);
    return bind->body->dtype;
}

static DLDataType vector_dtype(const char *place, const TvmNode *vector, const TvmExpr *element) {
    tvm_expect_expr(place, element);
    if (element->dtype.lanes != 1) tvm_refuse_child(place, "a scalar", element);
    if (vector->dtype.lanes < 2) tvm_raise("a Ramp or Broadcast needs a dtype of several lanes");
    return tvm_with_lanes(element->dtype, vector->dtype.lanes);
}

static DLDataType ramp_dtype(const TvmRampNode *ramp) {
    DLDataType dtype = vector_dtype("Ramp.base", &ramp->header, ramp->base);
    if (!tvm_is_integer(dtype)) tvm_refuse_child("Ramp.base", "an integer", ramp->base);
    tvm_expect_dtype("Ramp.stride", ramp->stride, ramp->base->dtype);
    return dtype;
}

static void verify_rank(const TvmString *name, const TvmArray *shape, const TvmArray *indices) {
    if (indices->count == shape->count) return;
    tvm_raise("'%s' has rank %d, but is given %d indices", name->data, (int)shape->count,
              (int)indices->count);
}

DLDataType tvm_access_dtype(const TvmNode *buffer, const TvmArray *indices,
                            const TvmExpr *predicate) {
    tvm_expect_kind("the buffer of a Load or Store", buffer, TVM_NODE_Buffer);
    const TvmBufferNode *storage = TVM_CAST(Buffer, buffer);
    if (indices->count != 1) verify_rank(storage->name, storage->shape, indices);
    tvm_expect_each("an index", indices, tvm_expect_expr);
    int64_t lanes = indices->count > 0 ? tvm_at(indices, 0)->dtype.lanes : 1;
    for (int64_t i = 0; i < indices->count; i++) {
        tvm_expect_dtype("an index", tvm_at(indices, i), tvm_with_lanes(TVM_INDEX, lanes));
    }
    if (predicate) tvm_expect_dtype("a predicate", predicate, tvm_with_lanes(TVM_BOOL, lanes));
    return tvm_with_lanes(buffer->dtype, lanes);
}

static DLDataType read_dtype(const TvmReadNode *read) {
    tvm_expect_kind("Read.tensor", read->tensor, TVM_NODE_TeTensor);
    const TvmTeTensorNode *tensor = TVM_CAST(TeTensor, read->tensor);
    verify_rank(tensor->name, tensor->shape, read->indices);
    tvm_expect_each("Read.indices", read->indices, tvm_expect_index);
    return read->tensor->dtype;
}

static DLDataType reduce_dtype(const TvmReduceNode *reduce) {
    tvm_expect_kind("Reduce.reducer", reduce->reducer, TVM_NODE_Reducer);
    tvm_expect_each("Reduce.axis", reduce->axis, tvm_expect_axis);
    tvm_expect_expr("Reduce.source", reduce->source);
    tvm_expect_like("Reduce.source", tvm_components(reduce->source),
                    TVM_CAST(Reducer, reduce->reducer)->lhs);
    return reduce->source->dtype;
}

static DLDataType group_dtype(const TvmGroupNode *group) {
    if (group->values->count < 2) tvm_raise("Group.values must hold two values or more");
    tvm_expect_each("Group.values", group->values, tvm_expect_expr);
    return tvm_at(group->values, 0)->dtype;
}

static DLDataType component_dtype(const TvmComponentNode *component) {
    tvm_expect_kind("Component.value", component->value, TVM_NODE_Reduce);
    const TvmArray *values = tvm_components(TVM_CAST(Reduce, component->value)->source);
    if (component->index < 0 || component->index >= values->count)
        tvm_raise("Component.index must be from 0 to %d", (int)values->count - 1);
    return tvm_at(values, component->index)->dtype;
}

DLDataType tvm_expr_dtype(TvmNodeKind kind, const TvmNode *node) {
    if (kind >= TVM_NODE_Add && kind <= TVM_NODE_Or) {
        return binary_dtype(kind, (const TvmBinaryNode *)node);
    }
    const TvmLoadNode *load = TVM_CAST(Load, node);
    switch (kind) {
    case TVM_NODE_Var: verify_var(TVM_CAST(Var, node)); return node->dtype;
    case TVM_NODE_IntImm:
    case TVM_NODE_FloatImm: verify_constant(kind, node); return node->dtype;
    case TVM_NODE_Not: return not_dtype(TVM_CAST(Not, node));
    case TVM_NODE_Cast: return cast_dtype(TVM_CAST(Cast, node));
    case TVM_NODE_Select: return select_dtype(TVM_CAST(Select, node));
    case TVM_NODE_Call: return call_dtype(TVM_CAST(Call, node));
    case TVM_NODE_Foreign: return tvm_foreign_dtype(TVM_CAST(Foreign, node));
    case TVM_NODE_Bind: return bind_dtype(TVM_CAST(Bind, node));
    case TVM_NODE_Ramp: return ramp_dtype(TVM_CAST(Ramp, node));
    case TVM_NODE_Broadcast:
        return vector_dtype("Broadcast.value", node, TVM_CAST(Broadcast, node)->value);
    case TVM_NODE_Load: return tvm_access_dtype(load->buffer, load->indices, load->predicate);
    case TVM_NODE_Read: return read_dtype(TVM_CAST(Read, node));
    case TVM_NODE_Group: return group_dtype(TVM_CAST(Group, node));
    case TVM_NODE_Component: return component_dtype(TVM_CAST(Component, node));
    case TVM_NODE_Reduce: return reduce_dtype(TVM_CAST(Reduce, node));
    default: needs_dtype(kind, node); return node->dtype;
    }
}
