/* csrc/ir/verify/node.c: the rules for the nodes that are neither expressions nor statements. */
#include <string.h>

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/verify.h"
#include "ir/verify/rules.h"

static void expect_extent(const char *place, const TvmNode *child) {
    int64_t extent = 0;
    tvm_expect_index(place, child);
    if (tvm_int_value(child, &extent) && extent < 0) tvm_refuse_child(place, "at least 0", child);
}

static void expect_param(const char *place, const TvmNode *child) {
    if (!TVM_IS(Buffer, child) && !TVM_IS(Var, child))
        tvm_refuse_child(place, "a Buffer or a Var", child);
}

static void verify_shaped(TvmNodeKind kind, const TvmNode *node, const TvmArray *shape) {
    if (node->dtype.lanes != 1) tvm_raise("%s needs a scalar dtype", tvm_kind_name(kind));
    if (shape->count > TVM_MAX_RANK) {
        tvm_raise("a shape has at most %d axes, but got %d", TVM_MAX_RANK, (int)shape->count);
    }
    tvm_expect_each("each extent of a shape", shape, expect_extent);
}

static void verify_buffer(const TvmBufferNode *buffer) {
    verify_shaped(TVM_NODE_Buffer, &buffer->header, buffer->shape);
    tvm_expect_each("Buffer.strides", buffer->strides, tvm_expect_index);
    if (buffer->strides->count > 0 && buffer->strides->count != buffer->shape->count) {
        tvm_raise("Buffer.strides must be empty, or hold one stride for each axis");
    }
}

static void verify_invoke(const TvmInvokeNode *invoke) {
    tvm_expect_kind("Invoke.func", invoke->func, TVM_NODE_PrimFunc);
    tvm_expect_each("Invoke.args", invoke->args, tvm_expect_argument);
    const TvmArray *params = TVM_CAST(PrimFunc, invoke->func)->params;
    if (invoke->args->count != params->count) {
        tvm_raise("Invoke.args must hold %d arguments, but got %d", (int)params->count,
                  (int)invoke->args->count);
    }
    for (int64_t i = 0; i < params->count; i++) {
        const TvmNode *param = tvm_at(params, i), *argument = tvm_at(invoke->args, i);
        if (TVM_IS(Buffer, param)) {
            tvm_expect_kind("Invoke.args", argument, TVM_NODE_Buffer);
        } else {
            tvm_expect_dtype("Invoke.args", argument, param->dtype);
        }
    }
}

static void verify_program(const TvmProgramNode *program) {
    tvm_expect_each("Program.params", program->params, expect_param);
    tvm_expect_each_kind("Program.weights", program->weights, TVM_NODE_Weight);
    tvm_expect_each_kind("Program.requirements", program->requirements, TVM_NODE_Requirement);
    tvm_expect_each_kind("Program.invokes", program->invokes, TVM_NODE_Invoke);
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
    case TVM_NODE_Address: tvm_verify_address(&node->as_Address); break;
    case TVM_NODE_Buffer: verify_buffer(&node->as_Buffer); break;
    case TVM_NODE_Requirement:
        tvm_expect_condition("Requirement.condition", node->as_Requirement.condition);
        break;
    case TVM_NODE_InPlace:
        tvm_expect_kind("InPlace.input", node->as_InPlace.input, TVM_NODE_Buffer);
        tvm_expect_kind("InPlace.output", node->as_InPlace.output, TVM_NODE_Buffer);
        break;
    case TVM_NODE_PrimFunc:
        tvm_expect_each("PrimFunc.params", node->as_PrimFunc.params, expect_param);
        tvm_expect_each_kind("PrimFunc.requirements", node->as_PrimFunc.requirements,
                             TVM_NODE_Requirement);
        tvm_expect_each_kind("PrimFunc.in_place", node->as_PrimFunc.in_place, TVM_NODE_InPlace);
        tvm_expect_stmt("PrimFunc.body", node->as_PrimFunc.body);
        break;
    case TVM_NODE_Invoke: verify_invoke(&node->as_Invoke); break;
    case TVM_NODE_Weight:
        tvm_expect_kind("Weight.buffer", node->as_Weight.buffer, TVM_NODE_Buffer);
        holds_tensor("Weight.data", node->as_Weight.data);
        break;
    case TVM_NODE_Program: verify_program(&node->as_Program); break;
    default: break;
    }
}

static void verify_axes(const TvmTeTensorNode *tensor) {
    const TvmComputeOpNode *op = TVM_AS(ComputeOp, tensor->op);
    if (!op) return;
    bool fits = op->axis->count == tensor->shape->count;
    for (int64_t i = 0; fits && i < op->axis->count; i++) {
        const TvmVarNode *axis = TVM_CAST(Var, tvm_at(op->axis, i));
        fits = tvm_is_int(axis->min, 0) && tvm_node_equal(axis->extent, tvm_at(tensor->shape, i));
    }
    if (!fits) tvm_raise("TeTensor.shape must hold the extents of its operation's axes");
}

static void verify_kernel_op(const TvmExternOpNode *op) {
    tvm_expect_kind("ExternOp.func", op->func, TVM_NODE_PrimFunc);
    const TvmArray *params = TVM_CAST(PrimFunc, op->func)->params;
    tvm_expect_each_kind("the params of ExternOp.func", params, TVM_NODE_Buffer);
    if (op->position < op->inputs->count || op->position >= params->count)
        tvm_raise("ExternOp.position must be that of one of its function's outputs");
}

static void verify_scan_parts(const char *field, const TvmArray *parts, const TvmArray *states) {
    tvm_expect_each_kind(field, parts, TVM_NODE_TeTensor);
    tvm_expect_like(field, parts, states);
}

static void verify_index(const TvmTeTensorNode *tensor) {
    const TvmComputeOpNode *compute = TVM_AS(ComputeOp, tensor->op);
    const TvmScanOpNode *scan = TVM_AS(ScanOp, tensor->op);
    if (!compute && !scan) return;
    const TvmArray *results = compute ? tvm_components(compute->body) : scan->states;
    if (tensor->index < 0 || tensor->index >= results->count ||
        !tvm_dtype_equal(tensor->header.dtype, tvm_at(results, tensor->index)->dtype))
        tvm_raise("TeTensor.index must name a result of its operation that has its dtype");
}

static void verify_formula(TvmNodeKind kind, const TvmAnyNode *node) {
    switch (kind) {
    case TVM_NODE_TeTensor:
        verify_shaped(kind, &node->header, node->as_TeTensor.shape);
        tvm_expect_family("TeTensor.op", node->as_TeTensor.op, "Operation");
        tvm_expect_each_kind("TeTensor.requirements", node->as_TeTensor.requirements,
                             TVM_NODE_Requirement);
        verify_axes(&node->as_TeTensor);
        verify_index(&node->as_TeTensor);
        break;
    case TVM_NODE_ComputeOp:
        tvm_expect_each("ComputeOp.axis", node->as_ComputeOp.axis, tvm_expect_axis);
        tvm_expect_each("ComputeOp.reduce_axis", node->as_ComputeOp.reduce_axis, tvm_expect_axis);
        tvm_expect_expr("ComputeOp.body", node->as_ComputeOp.body);
        break;
    case TVM_NODE_ExternOp:
        tvm_expect_each_kind("ExternOp.inputs", node->as_ExternOp.inputs, TVM_NODE_TeTensor);
        tvm_expect_each("ExternOp.constants", node->as_ExternOp.constants, tvm_expect_expr);
        if (node->as_ExternOp.func) verify_kernel_op(&node->as_ExternOp);
        break;
    case TVM_NODE_ScanOp:
        tvm_expect_axis("ScanOp.scan_axis", node->as_ScanOp.scan_axis);
        verify_scan_parts("ScanOp.states", node->as_ScanOp.states, node->as_ScanOp.states);
        verify_scan_parts("ScanOp.inits", node->as_ScanOp.inits, node->as_ScanOp.states);
        verify_scan_parts("ScanOp.updates", node->as_ScanOp.updates, node->as_ScanOp.states);
        break;
    case TVM_NODE_Reducer: {
        const TvmReducerNode *reducer = &node->as_Reducer;
        tvm_expect_each_kind("Reducer.lhs", reducer->lhs, TVM_NODE_Var);
        tvm_expect_each_kind("Reducer.rhs", reducer->rhs, TVM_NODE_Var);
        tvm_expect_like("Reducer.rhs", reducer->rhs, reducer->lhs);
        tvm_expect_expr("Reducer.result", reducer->result);
        tvm_expect_expr("Reducer.identity", reducer->identity);
        tvm_expect_like("Reducer.result", tvm_components(reducer->result), reducer->lhs);
        tvm_expect_like("Reducer.identity", tvm_components(reducer->identity), reducer->lhs);
        break;
    }
    default: break;
    }
}

static void verify_constant(const TvmConstantNode *constant) {
    holds_tensor("Constant.data", constant->data);
    const DLTensor *data = &((const TvmTensor *)constant->data.as_pointer)->dl;
    const TvmTensorTypeNode *type = TVM_AS(TensorType, constant->type);
    bool fits = type && tvm_dtype_equal(type->header.dtype, data->dtype) &&
                type->shape->count == data->ndim;
    for (int axis = 0; fits && axis < data->ndim; axis++)
        fits = tvm_is_int(tvm_at(type->shape, axis), data->shape[axis]);
    if (!fits) tvm_raise("Constant.type must have the dtype and the shape of its data");
}

static void verify_graph(TvmNodeKind kind, const TvmAnyNode *node) {
    if (strcmp(tvm_kinds[kind].type.family, "GraphValue") == 0) {
        const TvmNode *type = TVM_FIELD_OF(node, node, tvm_find_field(kind, "type"));
        tvm_expect_family("the type of a graph value", type, "GraphType");
    }
    switch (kind) {
    case TVM_NODE_TensorType: verify_shaped(kind, &node->header, node->as_TensorType.shape); break;
    case TVM_NODE_TupleType:
        tvm_expect_each_family("TupleType.fields", node->as_TupleType.fields, "GraphType");
        break;
    case TVM_NODE_Constant: verify_constant(&node->as_Constant); break;
    case TVM_NODE_GraphCall:
        tvm_expect_each_family("GraphCall.args", node->as_GraphCall.args, "GraphValue");
        break;
    case TVM_NODE_Tuple:
        tvm_expect_each_family("Tuple.fields", node->as_Tuple.fields, "GraphValue");
        break;
    case TVM_NODE_Item: tvm_expect_family("Item.tuple", node->as_Item.tuple, "GraphValue"); break;
    case TVM_NODE_Branch:
        tvm_expect_each_family("Branch.args", node->as_Branch.args, "GraphValue");
        break;
    case TVM_NODE_Repeat:
        tvm_expect_each_family("Repeat.args", node->as_Repeat.args, "GraphValue");
        break;
    case TVM_NODE_Builtin:
        tvm_expect_each_family("Builtin.args", node->as_Builtin.args, "GraphValue");
        break;
    case TVM_NODE_Size:
        tvm_expect_family("Size.source", node->as_Size.source, "GraphValue");
        if (node->as_Size.bound) tvm_expect_index("Size.bound", node->as_Size.bound);
        break;
    case TVM_NODE_Function:
        tvm_expect_each_kind("Function.params", node->as_Function.params, TVM_NODE_GraphVar);
        tvm_expect_family("Function.body", node->as_Function.body, "GraphValue");
        break;
    default: break;
    }
}

void tvm_verify(TvmNodeKind kind, void *prototype) {
    TvmNode *header = prototype;
    if (kind == TVM_NODE_TensorIntrin || kind == TVM_NODE_Distance)
        tvm_raise("a %s cannot be made from fields; use te.decl_tensor_intrin",
                  tvm_kind_name(kind));
    if (tvm_kinds[kind].is_expr) {
        header->dtype = tvm_expr_dtype(kind, header);
    } else if (tvm_kinds[kind].is_stmt) {
        tvm_verify_stmt(kind, prototype);
    } else {
        verify_code(kind, prototype);
        verify_formula(kind, prototype);
        verify_graph(kind, prototype);
        tvm_verify_language(kind, prototype);
    }
}

TvmNode *tvm_node_make_verified(TvmNodeKind kind, void *prototype) {
    tvm_verify(kind, prototype);
    return tvm_node_make(kind, prototype);
}
