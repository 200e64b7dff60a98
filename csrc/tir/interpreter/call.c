/* csrc/tir/interpreter/call.c: calls a PrimFunc in the interpreter.
 *
 * It checks the arguments against the params, finds the sizes from the tensors' shapes, and checks
 * the requirements, all before anything is written. */
#include "ir/error.h"
#include "ir/promote.h"
#include "ir/reflect.h"
#include "ir/register.h"
#include "ir/visit.h"
#include "tir/gpu/passes.h"
#include "tir/interpreter/interpreter.h"
#include "tir/passes.h"

typedef struct Call {
    TvmInterpreter *interpreter;
    const TvmPrimFuncNode *func;
    const char *name;
} Call;

static TvmStep *step_of(const Call *call, const TvmNode *node) {
    return tvm_interpreter_prepare(call->interpreter, node);
}

static int64_t integer_value(const Call *call, const TvmExpr *expr) {
    return tvm_interpreter_evaluate(call->interpreter, step_of(call, expr)).as_int;
}

static const char *place_of(const Call *call, int64_t index) {
    const TvmNode *param = tvm_at(call->func->params, index);
    const TvmString *name = TVM_FIELD_OF(string, param, tvm_find_field(tvm_kind(param), "name"));
    return tvm_format("%s: argument %lld ('%s')", call->name, (long long)index + 1, name->data);
}

static void bind_scalar(const char *place, TvmStep *var, TvmValue value) {
    if (value.type != TVM_TYPE_INT && value.type != TVM_TYPE_FLOAT && value.type != TVM_TYPE_BOOL) {
        tvm_raise("%s must be a number, but got %s", place, tvm_value_describe(value));
    }
    tvm_constant_value(tvm_convert(place, var->node->dtype, value), &var->value);
    var->is_bound = true;
    if (TVM_CAST(Var, var->node)->role == TVM_ROLE_SIZE && var->value.as_int < 0) {
        tvm_raise("%s is a size, but got %s", place, tvm_value_describe(value));
    }
}

static void bind_buffer(const char *place, TvmStep *buffer, TvmValue value) {
    if (value.type != TVM_TYPE_TENSOR) {
        tvm_raise("%s must be a tensor, but got %s", place, tvm_value_describe(value));
    }
    buffer->tensor = value.as_pointer;
    const DLTensor *tensor = &buffer->tensor->dl;
    if (!tvm_dtype_equal(tensor->dtype, buffer->node->dtype)) {
        tvm_raise("%s must have dtype %s, but has %s", place, tvm_dtype_text(buffer->node->dtype),
                  tvm_dtype_text(tensor->dtype));
    }
    if (tensor->ndim != buffer->child_count) {
        tvm_raise("%s must have rank %d, but has rank %d", place, (int)buffer->child_count,
                  tensor->ndim);
    }
}

/* If `expr` has one unknown, takes it to be linear in that, and solves expr == actual. A wrong
 * guess is caught when the shapes are checked. */
static bool solve(const Call *call, const TvmExpr *expr, int64_t actual) {
    const TvmVector *vars = tvm_collect(expr, TVM_NODE_Var);
    TvmStep *unknown = NULL;
    for (int64_t i = 0; i < vars->count; i++) {
        TvmStep *var = step_of(call, vars->items[i]);
        if (var->is_bound) continue;
        if (unknown) return false;
        unknown = var;
    }
    if (!unknown) return false;
    unknown->is_bound = true;
    int64_t at[3] = {0};
    for (int64_t x = 0; x < 3; x++) {
        unknown->value.as_int = x;
        at[x] = integer_value(call, expr);
    }
    /* In doubles, which hold every extent exactly, and cannot overflow. */
    double slope = (double)at[1] - (double)at[0];
    unknown->is_bound = slope != 0 && (double)at[2] - (double)at[1] == slope;
    if (!unknown->is_bound) return false;
    double size = ((double)actual - (double)at[0]) / slope;
    unknown->value = tvm_scalar_from_float(TVM_INDEX, size > 0 ? size : 0);
    return true;
}

/* Returns whether it found any. With `plain_only`, it looks only at extents that are variables. */
static bool find_sizes(const Call *call, bool plain_only) {
    bool found = false;
    for (int64_t i = 0; i < call->func->params->count; i++) {
        const TvmBufferNode *buffer = TVM_AS(Buffer, tvm_at(call->func->params, i));
        if (!buffer) continue;
        const DLTensor *tensor = &step_of(call, &buffer->header)->tensor->dl;
        for (int axis = 0; axis < tensor->ndim; axis++) {
            const TvmExpr *extent = tvm_at(buffer->shape, axis);
            if (plain_only && !TVM_IS(Var, extent)) continue;
            found |= solve(call, extent, tensor->shape[axis]);
        }
        for (int axis = 0; !plain_only && axis < buffer->strides->count; axis++) {
            const TvmExpr *stride = tvm_at(buffer->strides, axis);
            if (TVM_IS(Var, stride)) found |= solve(call, stride, tensor->strides[axis]);
        }
    }
    return found;
}

static void check_shape(const Call *call, int64_t index) {
    const TvmBufferNode *buffer = TVM_AS(Buffer, tvm_at(call->func->params, index));
    if (!buffer) return;
    const DLTensor *tensor = &step_of(call, &buffer->header)->tensor->dl;
    for (int axis = 0; axis < tensor->ndim; axis++) {
        const TvmExpr *extent = tvm_at(buffer->shape, axis);
        long long expected = integer_value(call, extent);
        if (expected == tensor->shape[axis]) continue;
        const char *formula = TVM_IS(IntImm, extent) ? "" : tvm_node_text(extent);
        tvm_raise("%s must have extent %s%s%lld on axis %d of its shape, but has %lld",
                  place_of(call, index), formula, *formula ? " = " : "", expected, axis,
                  (long long)tensor->shape[axis]);
    }
}

static void check_requirement(const Call *call, const TvmRequirementNode *requirement) {
    if (integer_value(call, requirement->condition)) return;
    tvm_raise("%s: %s (it requires %s)", call->name, requirement->message->data,
              tvm_node_text(requirement->condition));
}

/* It places no barrier, so that one which is missing shows. */
static TvmNode *with_plain_kernels(TvmNode *func) {
    if (!tvm_find_gpu_node(func)) return func;
    func = tvm_map_kernels(tvm_tir_inject_virtual_threads(func), tvm_form_kernel, NULL);
    func = tvm_tir_lower_tensor_cores(tvm_tir_lower_allreduce(func, NULL), NULL);
    return tvm_tir_lower_warp_memory(func, NULL);
}

/* (func, a tensor or number for each param...) */
TVM_REGISTER(interpret, "tir.interpret") {
    const TvmPrimFuncNode *func = TVM_CAST(PrimFunc, tvm_arg_node(args, 0, TVM_NODE_PrimFunc));
    Call call = {tvm_interpreter(), func, func->name->size ? func->name->data : "the function"};
    if (args.count - 1 != func->params->count) {
        tvm_raise("%s takes %lld arguments, but got %d", call.name, (long long)func->params->count,
                  args.count - 1);
    }
    for (int i = 0; i < func->params->count; i++) {
        TvmStep *param = step_of(&call, tvm_at(func->params, i));
        if (TVM_IS(Buffer, param->node)) {
            bind_buffer(place_of(&call, i), param, args.values[i + 1]);
        } else {
            bind_scalar(place_of(&call, i), param, args.values[i + 1]);
        }
    }
    find_sizes(&call, true);
    while (find_sizes(&call, false))
        continue;
    for (int64_t i = 0; i < func->params->count; i++)
        check_shape(&call, i);
    for (int64_t i = 0; i < func->requirements->count; i++) {
        check_requirement(&call, TVM_CAST(Requirement, tvm_at(func->requirements, i)));
    }
    const TvmPrimFuncNode *ordered =
        TVM_CAST(PrimFunc, with_plain_kernels(tvm_tir_order_calls(tvm_arg_any_node(args, 0))));
    tvm_interpreter_execute(call.interpreter, step_of(&call, ordered->body));
    return tvm_value_none();
}
