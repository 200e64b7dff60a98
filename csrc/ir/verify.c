/* csrc/ir/verify.c: the typing rules of nodes, one level at a time.
 *
 * A child is named in messages by its place, such as "For.body". */
#include "ir/verify.h"

#include <string.h>

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/reflect.h"

/* ---- What a child may be ---- */

typedef void (*Rule)(const char *place, const TvmNode *child);

static _Noreturn void refuse(const char *place, const char *wanted, const TvmNode *child) {
    if (tvm_is_expr(child)) {
        tvm_raise("%s must be %s, but got the %s expression %.200s", place, wanted,
                  tvm_dtype_text(child->dtype), tvm_node_text(child));
    }
    tvm_raise("%s must be %s, but got %s", place, wanted,
              child ? tvm_kind_name(tvm_kind(child)) : "nothing");
}

static void an_expr(const char *place, const TvmNode *child) {
    if (!tvm_is_expr(child)) refuse(place, "an expression", child);
}

static void of_dtype(const char *place, const TvmNode *child, DLDataType dtype) {
    if (!tvm_is_expr(child) || !tvm_dtype_equal(child->dtype, dtype)) {
        refuse(place, tvm_format("of dtype %s", tvm_dtype_text(dtype)), child);
    }
}

static void of_kind(const char *place, const TvmNode *child, TvmNodeKind kind) {
    if (!tvm_node_as(child, kind)) refuse(place, tvm_format("a %s", tvm_kind_name(kind)), child);
}

static void of_family(const char *place, const TvmNode *child, const char *family) {
    if (!child || strcmp(tvm_info(child)->type.family, family) != 0) {
        refuse(place, tvm_format("of the family %s", family), child);
    }
}

static void a_stmt(const char *place, const TvmNode *child) {
    if (!tvm_is_stmt(child)) refuse(place, "a statement", child);
}

static void an_index(const char *place, const TvmNode *child) {
    of_dtype(place, child, TVM_INDEX);
}

static void a_condition(const char *place, const TvmNode *child) {
    of_dtype(place, child, TVM_BOOL);
}

static void an_extent(const char *place, const TvmNode *child) {
    int64_t extent = 0;
    an_index(place, child);
    if (tvm_int_value(child, &extent) && extent < 0) refuse(place, "at least 0", child);
}

static void an_axis(const char *place, const TvmNode *child) {
    const TvmVarNode *var = TVM_AS(Var, child);
    if (!var || !var->extent) refuse(place, "an axis", child);
}

static void a_param(const char *place, const TvmNode *child) {
    if (!TVM_IS(Buffer, child) && !TVM_IS(Var, child)) refuse(place, "a Buffer or a Var", child);
}

static void an_argument(const char *place, const TvmNode *child) {
    if (!TVM_IS(Buffer, child) && (!tvm_is_expr(child) || child->dtype.lanes != 1)) {
        refuse(place, "a Buffer or a scalar expression", child);
    }
}

static void each(const char *place, const TvmArray *list, Rule rule) {
    for (int64_t i = 0; i < list->count; i++)
        rule(place, tvm_at(list, i));
}

static void each_of_kind(const char *place, const TvmArray *list, TvmNodeKind kind) {
    for (int64_t i = 0; i < list->count; i++)
        of_kind(place, tvm_at(list, i), kind);
}

static void each_of_family(const char *place, const TvmArray *list, const char *family) {
    for (int64_t i = 0; i < list->count; i++)
        of_family(place, tvm_at(list, i), family);
}

static void needs_dtype(TvmNodeKind kind, const TvmNode *node) {
    if (node->dtype.lanes == 0) tvm_raise("%s needs a dtype", tvm_kind_name(kind));
}

/* ---- Expressions ---- */

static void verify_var(const TvmVarNode *var) {
    needs_dtype(TVM_NODE_Var, &var->header);
    if (var->role != TVM_ROLE_SCALAR && !tvm_dtype_equal(var->header.dtype, TVM_INDEX)) {
        tvm_raise("the size or axis '%s' must be an int64", var->name ? var->name->data : "");
    }
    if (var->role == TVM_ROLE_SPATIAL || var->role == TVM_ROLE_REDUCE) {
        an_index("Var.min", var->min);
        an_index("Var.extent", var->extent);
    } else if (var->min || var->extent) {
        tvm_raise("only a spatial or reduce Var has a min and an extent");
    }
}

static void verify_constant(TvmNodeKind kind, const TvmNode *node) {
    needs_dtype(kind, node);
    if (node->dtype.lanes != 1 || tvm_is_float(node->dtype) != (kind == TVM_NODE_FloatImm)) {
        tvm_raise("%s cannot have dtype %s", tvm_kind_name(kind), tvm_dtype_text(node->dtype));
    }
}

static DLDataType binary_dtype(TvmNodeKind kind, const TvmBinaryNode *node) {
    const char *name = tvm_kind_name(kind);
    if (!tvm_is_expr(node->a)) an_expr(tvm_format("%s.a", name), node->a);
    DLDataType dtype = node->a->dtype;
    if (!tvm_is_expr(node->b) || !tvm_dtype_equal(dtype, node->b->dtype)) {
        of_dtype(tvm_format("%s.b", name), node->b, dtype);
    }
    bool is_bool = dtype.code == TVM_DTYPE_BOOL;
    if (kind < TVM_NODE_Min && is_bool) refuse(tvm_format("%s.a", name), "a number", node->a);
    if (kind >= TVM_NODE_And && !is_bool) refuse(tvm_format("%s.a", name), "a bool", node->a);
    return kind >= TVM_NODE_EQ ? tvm_with_lanes(TVM_BOOL, dtype.lanes) : dtype;
}

static DLDataType not_dtype(const TvmNotNode *node) {
    an_expr("Not.a", node->a);
    of_dtype("Not.a", node->a, tvm_with_lanes(TVM_BOOL, node->a->dtype.lanes));
    return node->a->dtype;
}

static DLDataType cast_dtype(const TvmCastNode *cast) {
    needs_dtype(TVM_NODE_Cast, &cast->header);
    an_expr("Cast.value", cast->value);
    return tvm_with_lanes(cast->header.dtype, cast->value->dtype.lanes);
}

static DLDataType select_dtype(const TvmSelectNode *select) {
    an_expr("Select.condition", select->condition);
    an_expr("Select.if_true", select->if_true);
    DLDataType dtype = select->if_true->dtype;
    int64_t condition_lanes = select->condition->dtype.lanes == 1 ? 1 : dtype.lanes;
    of_dtype("Select.condition", select->condition, tvm_with_lanes(TVM_BOOL, condition_lanes));
    of_dtype("Select.if_false", select->if_false, dtype);
    return dtype;
}

enum { FLOATS = 1, INTEGERS = 2, BOOLS = 4 };

typedef struct Signature {
    int operand_count;
    unsigned accepted;
} Signature;

static Signature signature_of(TvmIntrinsic intrinsic) {
    switch (intrinsic) {
    case TVM_CALL_ABS: return (Signature){1, FLOATS | INTEGERS};
    case TVM_CALL_POWER: return (Signature){2, FLOATS};
    case TVM_CALL_FMA: return (Signature){3, FLOATS | INTEGERS};
    case TVM_CALL_BITWISE_AND:
    case TVM_CALL_BITWISE_OR:
    case TVM_CALL_BITWISE_XOR: return (Signature){2, INTEGERS | BOOLS};
    case TVM_CALL_SHIFT_LEFT:
    case TVM_CALL_SHIFT_RIGHT: return (Signature){2, INTEGERS};
    case TVM_CALL_REINTERPRET: return (Signature){1, FLOATS | INTEGERS};
    case TVM_CALL_CHECKED_INDEX: return (Signature){3, INTEGERS};
    case TVM_CALL_MASKED: return (Signature){1, BOOLS};
    default: return (Signature){1, FLOATS};
    }
}

static unsigned class_of(DLDataType dtype) {
    if (tvm_is_float(dtype)) return FLOATS;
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
    if (call->args->count != signature.operand_count) {
        tvm_raise("%s takes %d operand(s), but got %d", name, signature.operand_count,
                  (int)call->args->count);
    }
    each("Call.args", call->args, an_expr);
    DLDataType dtype = tvm_at(call->args, 0)->dtype;
    if (!(signature.accepted & class_of(dtype))) {
        tvm_raise("%s is not defined for %s", name, tvm_dtype_text(dtype));
    }
    bool checks_index = call->intrinsic == TVM_CALL_CHECKED_INDEX;
    if (checks_index) dtype = tvm_with_lanes(TVM_INDEX, dtype.lanes);
    for (int i = 0; i < signature.operand_count; i++) {
        bool is_flag = checks_index && i == 2;
        of_dtype("Call.args", tvm_at(call->args, i),
                 is_flag ? tvm_with_lanes(TVM_BOOL, dtype.lanes) : dtype);
    }
    if (call->intrinsic != TVM_CALL_REINTERPRET) return dtype;
    return reinterpreted_dtype(call->header.dtype, dtype);
}

static DLDataType bind_dtype(const TvmBindNode *bind) {
    of_kind("Bind.var", bind->var, TVM_NODE_Var);
    of_dtype("Bind.value", bind->value, bind->var->dtype);
    an_expr("Bind.body", bind->body);
    return bind->body->dtype;
}

static DLDataType vector_dtype(const char *place, const TvmNode *vector, const TvmExpr *element) {
    an_expr(place, element);
    if (element->dtype.lanes != 1) refuse(place, "a scalar", element);
    if (vector->dtype.lanes < 2) tvm_raise("a Ramp or Broadcast needs a dtype of several lanes");
    return tvm_with_lanes(element->dtype, vector->dtype.lanes);
}

static DLDataType ramp_dtype(const TvmRampNode *ramp) {
    DLDataType dtype = vector_dtype("Ramp.base", &ramp->header, ramp->base);
    if (!tvm_is_integer(dtype)) refuse("Ramp.base", "an integer", ramp->base);
    of_dtype("Ramp.stride", ramp->stride, ramp->base->dtype);
    return dtype;
}

static void verify_rank(const TvmString *name, const TvmArray *shape, const TvmArray *indices) {
    if (indices->count == shape->count) return;
    tvm_raise("'%s' has rank %d, but is given %d indices", name->data, (int)shape->count,
              (int)indices->count);
}

static DLDataType access_dtype(const TvmNode *buffer, const TvmArray *indices,
                               const TvmExpr *predicate) {
    of_kind("the buffer of a Load or Store", buffer, TVM_NODE_Buffer);
    const TvmBufferNode *storage = TVM_CAST(Buffer, buffer);
    if (indices->count != 1) verify_rank(storage->name, storage->shape, indices);
    each("an index", indices, an_expr);
    int64_t lanes = indices->count > 0 ? tvm_at(indices, 0)->dtype.lanes : 1;
    for (int64_t i = 0; i < indices->count; i++) {
        of_dtype("an index", tvm_at(indices, i), tvm_with_lanes(TVM_INDEX, lanes));
    }
    if (predicate) of_dtype("a predicate", predicate, tvm_with_lanes(TVM_BOOL, lanes));
    return tvm_with_lanes(buffer->dtype, lanes);
}

static DLDataType read_dtype(const TvmReadNode *read) {
    of_kind("Read.tensor", read->tensor, TVM_NODE_TeTensor);
    const TvmTeTensorNode *tensor = TVM_CAST(TeTensor, read->tensor);
    verify_rank(tensor->name, tensor->shape, read->indices);
    each("Read.indices", read->indices, an_index);
    return read->tensor->dtype;
}

static DLDataType reduce_dtype(const TvmReduceNode *reduce) {
    of_kind("Reduce.reducer", reduce->reducer, TVM_NODE_Reducer);
    each("Reduce.axis", reduce->axis, an_axis);
    of_dtype("Reduce.source", reduce->source, TVM_CAST(Reducer, reduce->reducer)->lhs->dtype);
    return reduce->source->dtype;
}

static DLDataType expr_dtype(TvmNodeKind kind, const TvmNode *node) {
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
    case TVM_NODE_Bind: return bind_dtype(TVM_CAST(Bind, node));
    case TVM_NODE_Ramp: return ramp_dtype(TVM_CAST(Ramp, node));
    case TVM_NODE_Broadcast:
        return vector_dtype("Broadcast.value", node, TVM_CAST(Broadcast, node)->value);
    case TVM_NODE_Load: return access_dtype(load->buffer, load->indices, load->predicate);
    case TVM_NODE_Read: return read_dtype(TVM_CAST(Read, node));
    case TVM_NODE_Reduce: return reduce_dtype(TVM_CAST(Reduce, node));
    default: needs_dtype(kind, node); return node->dtype;
    }
}

/* ---- Statements, and the rest ---- */

static void verify_stmt(TvmNodeKind kind, const TvmAnyNode *node) {
    switch (kind) {
    case TVM_NODE_Store: {
        const TvmStoreNode *store = &node->as_Store;
        DLDataType dtype = access_dtype(store->buffer, store->indices, store->predicate);
        of_dtype("Store.value", store->value, dtype);
        break;
    }
    case TVM_NODE_For:
        of_kind("For.var", node->as_For.var, TVM_NODE_Var);
        an_index("For.var", node->as_For.var);
        an_index("For.min", node->as_For.min);
        an_index("For.extent", node->as_For.extent);
        a_stmt("For.body", node->as_For.body);
        break;
    case TVM_NODE_Let:
        of_kind("Let.var", node->as_Let.var, TVM_NODE_Var);
        of_dtype("Let.value", node->as_Let.value, node->as_Let.var->dtype);
        a_stmt("Let.body", node->as_Let.body);
        break;
    case TVM_NODE_If:
        a_condition("If.condition", node->as_If.condition);
        a_stmt("If.if_true", node->as_If.if_true);
        if (node->as_If.if_false) a_stmt("If.if_false", node->as_If.if_false);
        break;
    case TVM_NODE_Seq: each("Seq.statements", node->as_Seq.statements, a_stmt); break;
    case TVM_NODE_Allocate:
        of_kind("Allocate.buffer", node->as_Allocate.buffer, TVM_NODE_Buffer);
        a_stmt("Allocate.body", node->as_Allocate.body);
        break;
    case TVM_NODE_Specialize:
        each("Specialize.conditions", node->as_Specialize.conditions, a_condition);
        a_stmt("Specialize.body", node->as_Specialize.body);
        break;
    case TVM_NODE_CallPacked: each("CallPacked.args", node->as_CallPacked.args, an_argument); break;
    default: break;
    }
}

static void verify_shaped(TvmNodeKind kind, const TvmNode *node, const TvmArray *shape) {
    if (node->dtype.lanes != 1) tvm_raise("%s needs a scalar dtype", tvm_kind_name(kind));
    if (shape->count > TVM_MAX_RANK) {
        tvm_raise("a shape has at most %d axes, but got %d", TVM_MAX_RANK, (int)shape->count);
    }
    each("each extent of a shape", shape, an_extent);
}

static void verify_buffer(const TvmBufferNode *buffer) {
    verify_shaped(TVM_NODE_Buffer, &buffer->header, buffer->shape);
    each("Buffer.strides", buffer->strides, an_index);
    if (buffer->strides->count > 0 && buffer->strides->count != buffer->shape->count) {
        tvm_raise("Buffer.strides must be empty, or hold one stride for each axis");
    }
}

static void verify_invoke(const TvmInvokeNode *invoke) {
    of_kind("Invoke.func", invoke->func, TVM_NODE_PrimFunc);
    each("Invoke.args", invoke->args, an_argument);
    const TvmArray *params = TVM_CAST(PrimFunc, invoke->func)->params;
    if (invoke->args->count != params->count) {
        tvm_raise("Invoke.args must hold %d arguments, but got %d", (int)params->count,
                  (int)invoke->args->count);
    }
    for (int64_t i = 0; i < params->count; i++) {
        const TvmNode *param = tvm_at(params, i), *argument = tvm_at(invoke->args, i);
        if (TVM_IS(Buffer, param)) {
            of_kind("Invoke.args", argument, TVM_NODE_Buffer);
        } else {
            of_dtype("Invoke.args", argument, param->dtype);
        }
    }
}

static void verify_program(const TvmProgramNode *program) {
    each("Program.params", program->params, a_param);
    each_of_kind("Program.weights", program->weights, TVM_NODE_Weight);
    each_of_kind("Program.requirements", program->requirements, TVM_NODE_Requirement);
    each_of_kind("Program.invokes", program->invokes, TVM_NODE_Invoke);
    if (program->output_count < 0 || program->output_count > program->params->count) {
        tvm_raise("Program.output_count must be from 0 to the number of params");
    }
}

static void holds_tensor(const char *place, TvmValue data) {
    if (data.type == TVM_TYPE_TENSOR) return;
    tvm_raise("%s must be a tensor, but got %s", place, tvm_type_name(data.type));
}

static void verify_code(TvmNodeKind kind, const TvmAnyNode *node) {
    switch (kind) {
    case TVM_NODE_Buffer: verify_buffer(&node->as_Buffer); break;
    case TVM_NODE_Requirement:
        a_condition("Requirement.condition", node->as_Requirement.condition);
        break;
    case TVM_NODE_InPlace:
        of_kind("InPlace.input", node->as_InPlace.input, TVM_NODE_Buffer);
        of_kind("InPlace.output", node->as_InPlace.output, TVM_NODE_Buffer);
        break;
    case TVM_NODE_PrimFunc:
        each("PrimFunc.params", node->as_PrimFunc.params, a_param);
        each_of_kind("PrimFunc.requirements", node->as_PrimFunc.requirements, TVM_NODE_Requirement);
        each_of_kind("PrimFunc.in_place", node->as_PrimFunc.in_place, TVM_NODE_InPlace);
        a_stmt("PrimFunc.body", node->as_PrimFunc.body);
        break;
    case TVM_NODE_Invoke: verify_invoke(&node->as_Invoke); break;
    case TVM_NODE_Weight:
        of_kind("Weight.buffer", node->as_Weight.buffer, TVM_NODE_Buffer);
        holds_tensor("Weight.data", node->as_Weight.data);
        break;
    case TVM_NODE_Program: verify_program(&node->as_Program); break;
    default: break;
    }
}

static void verify_formula(TvmNodeKind kind, const TvmAnyNode *node) {
    switch (kind) {
    case TVM_NODE_TeTensor:
        verify_shaped(kind, &node->header, node->as_TeTensor.shape);
        of_family("TeTensor.op", node->as_TeTensor.op, "Operation");
        break;
    case TVM_NODE_ComputeOp:
        each("ComputeOp.axis", node->as_ComputeOp.axis, an_axis);
        each("ComputeOp.reduce_axis", node->as_ComputeOp.reduce_axis, an_axis);
        an_expr("ComputeOp.body", node->as_ComputeOp.body);
        break;
    case TVM_NODE_ExternOp:
        each_of_kind("ExternOp.inputs", node->as_ExternOp.inputs, TVM_NODE_TeTensor);
        each("ExternOp.constants", node->as_ExternOp.constants, an_expr);
        break;
    case TVM_NODE_Reducer: {
        const TvmReducerNode *reducer = &node->as_Reducer;
        of_kind("Reducer.lhs", reducer->lhs, TVM_NODE_Var);
        of_kind("Reducer.rhs", reducer->rhs, TVM_NODE_Var);
        of_dtype("Reducer.rhs", reducer->rhs, reducer->lhs->dtype);
        of_dtype("Reducer.result", reducer->result, reducer->lhs->dtype);
        of_dtype("Reducer.identity", reducer->identity, reducer->lhs->dtype);
        break;
    }
    default: break;
    }
}

static void verify_graph(TvmNodeKind kind, const TvmAnyNode *node) {
    if (strcmp(tvm_kinds[kind].type.family, "GraphValue") == 0) {
        const TvmNode *type = TVM_FIELD_OF(node, node, tvm_find_field(kind, "type"));
        of_family("the type of a graph value", type, "GraphType");
    }
    switch (kind) {
    case TVM_NODE_TensorType: verify_shaped(kind, &node->header, node->as_TensorType.shape); break;
    case TVM_NODE_TupleType:
        each_of_family("TupleType.fields", node->as_TupleType.fields, "GraphType");
        break;
    case TVM_NODE_Constant: holds_tensor("Constant.data", node->as_Constant.data); break;
    case TVM_NODE_GraphCall:
        each_of_family("GraphCall.args", node->as_GraphCall.args, "GraphValue");
        break;
    case TVM_NODE_Tuple: each_of_family("Tuple.fields", node->as_Tuple.fields, "GraphValue"); break;
    case TVM_NODE_Item: of_family("Item.tuple", node->as_Item.tuple, "GraphValue"); break;
    case TVM_NODE_Function:
        each_of_kind("Function.params", node->as_Function.params, TVM_NODE_GraphVar);
        of_family("Function.body", node->as_Function.body, "GraphValue");
        break;
    default: break;
    }
}

void tvm_verify(TvmNodeKind kind, void *prototype) {
    TvmNode *header = prototype;
    if (tvm_kinds[kind].is_expr) {
        header->dtype = expr_dtype(kind, header);
    } else if (tvm_kinds[kind].is_stmt) {
        verify_stmt(kind, prototype);
    } else {
        verify_code(kind, prototype);
        verify_formula(kind, prototype);
        verify_graph(kind, prototype);
    }
}

TvmNode *tvm_node_make_verified(TvmNodeKind kind, void *prototype) {
    tvm_verify(kind, prototype);
    return tvm_node_make(kind, prototype);
}
