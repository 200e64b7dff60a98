/* csrc/runtime/arguments.c: check a call's arguments against the params, and bind open dimensions.
 *
 * Arguments that are laid out like the last ones are only compared with them. */
#include "runtime/complaints.h"
#include "runtime/instance_state.h"
#include "runtime/overlap.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <math.h>

/* ---- Scalars ---- */

static bool fits_integer(const TvmParam *param, int64_t number) {
    DLDataType dtype = param->layout.dtype;
    if (param->is_size) return number >= 0 && number <= TVM_MAX_EXTENT;
    if (dtype.bits == 64) return true; /* a uint64 keeps its bits */
    int64_t lowest = dtype.code == kDLInt ? -(INT64_C(1) << (dtype.bits - 1)) : 0;
    return number >= lowest && number < lowest + (INT64_C(1) << dtype.bits);
}

static bool is_whole(double number) {
    return number == floor(number) && number >= -0x1p63 && number < 0x1p63;
}

/* Gives the argument as its slot holds it, or returns false if it does not fit the param. */
static bool encode_scalar(const TvmParam *param, TvmValue arg, int64_t *encoded) {
    uint8_t code = param->layout.dtype.code;
    *encoded = arg.as_int;
    if (code == TVM_DTYPE_BOOL) return arg.type == TVM_TYPE_BOOL;
    if (arg.type != TVM_TYPE_INT && arg.type != TVM_TYPE_FLOAT) return false;
    if (code == kDLFloat || code == kDLBfloat) {
        if (arg.type == TVM_TYPE_INT) *encoded = tvm_value_float((double)arg.as_int).as_int;
        return true;
    }
    if (arg.type == TVM_TYPE_FLOAT) {
        if (!is_whole(arg.as_float)) return false;
        *encoded = (int64_t)arg.as_float;
    }
    return fits_integer(param, *encoded);
}

static TvmStatus fail_scalar(const TvmProgram *program, int32_t index, TvmValue arg) {
    const TvmParam *param = &program->params[index];
    char dtype[TVM_DTYPE_NAME_SIZE];
    const char *kind = param->is_size ? "size from 0 to 2^48" : "scalar of dtype ";
    const char *name = param->is_size ? "" : tvm_dtype_name(param->layout.dtype, dtype);
    if (arg.type == TVM_TYPE_INT) {
        return tvm_fail_param(program, index, "must be a %s%s, got %" PRId64, kind, name,
                              arg.as_int);
    }
    if (arg.type == TVM_TYPE_FLOAT) {
        return tvm_fail_param(program, index, "must be a %s%s, got %g", kind, name, arg.as_float);
    }
    return tvm_fail_param(program, index, "must be a %s%s, got %s", kind, name,
                          tvm_type_name(arg.type));
}

/* ---- The full check ---- */

static void bind(TvmInstance *instance, TvmSlot slot, int64_t value, bool is_planned) {
    if (is_planned && instance->values[slot] != value) instance->is_planned = false;
    instance->values[slot] = value;
}

static TvmStatus check_device(const TvmInstance *instance, int32_t index, const DLTensor *tensor) {
    int32_t api = instance->program->device.api;
    if (tvm_is_on_host(tensor) || (int32_t)tensor->device.device_type == api || instance->is_in_vm)
        return TVM_OK;
    char device[TVM_DEVICE_TEXT_SIZE];
    const char *kind = tvm_device_kind(api ? api : kDLCPU);
    return tvm_fail_param(instance->program, index,
                          "is on %s, but the code is for %s; pass its :to(\"%s\")",
                          tvm_device_text(tensor->device, device), kind, kind);
}

static TvmStatus check_kind(TvmInstance *instance, int32_t index, TvmValue arg) {
    const TvmProgram *program = instance->program;
    const TvmParam *param = &program->params[index];
    if (param->is_scalar) {
        int64_t encoded;
        if (!encode_scalar(param, arg, &encoded)) return fail_scalar(program, index, arg);
        bind(instance, param->slot, encoded, param->is_planned);
        return TVM_OK;
    }
    if (arg.type != TVM_TYPE_TENSOR) {
        return tvm_fail_param(program, index, "must be a tensor, got %s", tvm_type_name(arg.type));
    }
    const DLTensor *tensor = tvm_tensor_of(arg);
    if (!tvm_dtype_equal(tensor->dtype, param->layout.dtype)) {
        char expected[TVM_DTYPE_NAME_SIZE], given[TVM_DTYPE_NAME_SIZE];
        return tvm_fail_param(program, index, "must have dtype %s, got %s",
                              tvm_dtype_name(param->layout.dtype, expected),
                              tvm_dtype_name(tensor->dtype, given));
    }
    if (tensor->ndim != param->layout.rank) {
        return tvm_fail_shape(program, instance->values, index, tensor, -1);
    }
    return check_device(instance, index, tensor);
}

static TvmStatus bind_dimension(TvmInstance *instance, TvmSlot slot, const TvmValue *args,
                                int32_t count) {
    const TvmProgram *program = instance->program;
    const TvmBinding *binding = &program->bindings[slot];
    if (binding->param >= count && binding->kind == TVM_BIND_STRIDE) return TVM_OK;
    if (binding->param >= count) {
        return tvm_fail_param(program, binding->param, "is needed, to know the value of '%s'",
                              program->value_names[slot]);
    }
    if (binding->kind == TVM_BIND_SCALAR) return TVM_OK;
    const DLTensor *tensor = tvm_tensor_of(args[binding->param]);
    bool is_extent = binding->kind == TVM_BIND_EXTENT;
    int64_t value = (is_extent ? tensor->shape : tensor->strides)[binding->axis];
    if (is_extent && value > TVM_MAX_EXTENT) {
        return tvm_fail_param(program, binding->param, "has an extent above 2^48: %" PRId64, value);
    }
    bind(instance, slot, value, true);
    return TVM_OK;
}

/* Derived extents are passed over until the plan has made them. */
static TvmStatus check_shapes(const TvmInstance *instance, const TvmValue *args, int32_t count) {
    const TvmProgram *program = instance->program;
    for (int32_t index = 0; index < count; index++) {
        const TvmLayout *layout = &program->params[index].layout;
        for (int axis = 0; axis < layout->rank; axis++) {
            const DLTensor *tensor = tvm_tensor_of(args[index]);
            TvmSlot slot = layout->shape[axis];
            bool is_derived = slot >= program->bound_count && program->value_names[slot];
            if (is_derived && !instance->is_planned) continue;
            if (tensor->shape[axis] != instance->values[slot]) {
                return tvm_fail_shape(program, instance->values, index, tensor, axis);
            }
        }
    }
    return TVM_OK;
}

/* The first axis whose stride is not the one that the param's own strides give; or -1. */
static int misfit_axis(const TvmInstance *instance, const TvmLayout *layout,
                       const DLTensor *tensor) {
    if (tvm_tensor_element_count(tensor) == 0) return -1;
    for (int axis = 0; axis < layout->rank; axis++) {
        int64_t expected = instance->values[layout->strides[axis]];
        if (tensor->shape[axis] != 1 && tensor->strides[axis] != expected) return axis;
    }
    return -1;
}

bool tvm_arguments_have_strides(const TvmInstance *instance, int32_t index,
                                const DLTensor *tensor) {
    const TvmLayout *layout = &instance->program->params[index].layout;
    return layout->strides ? misfit_axis(instance, layout, tensor) < 0
                           : tvm_tensor_is_compact(tensor);
}

static TvmStatus check_strides(TvmInstance *instance, int32_t index, const DLTensor *tensor) {
    const TvmLayout *layout = &instance->program->params[index].layout;
    if (tvm_arguments_have_strides(instance, index, tensor)) return TVM_OK;
    bool is_model = instance->program->output_count > 0;
    if (!layout->strides || is_model) {
        instance->is_strided = true;
        return TVM_OK;
    }
    int axis = misfit_axis(instance, layout, tensor);
    char strides[TVM_SHAPE_TEXT_SIZE];
    return tvm_fail_param(instance->program, index,
                          "must have stride %" PRId64 " on %saxis %d, got strides %s; "
                          "pass a compact copy",
                          instance->values[layout->strides[axis]],
                          axis == layout->rank - 1 ? "its innermost " : "", axis,
                          tvm_shape_text(tensor->ndim, tensor->strides, strides));
}

static uint64_t serial_of(TvmValue tensor) {
    return ((const TvmNumberedTensor *)tensor.as_object)->serial;
}

static TvmStatus remember_layouts(TvmInstance *instance, const TvmValue *args, int32_t count) {
    int64_t *accepted = instance->accepted;
    for (int32_t index = 0; index < count; index++) {
        if (instance->program->params[index].is_scalar) continue;
        const DLTensor *tensor = tvm_tensor_of(args[index]);
        if (check_strides(instance, index, tensor)) return TVM_FAILED;
        for (int axis = 0; axis < tensor->ndim; axis++) {
            *accepted++ = tensor->shape[axis];
            *accepted++ = tensor->strides[axis];
        }
        instance->addresses[index] = tensor->data;
        instance->homes[index] = tensor->device;
        instance->serials[index] = serial_of(args[index]);
    }
    instance->accepted_count = count;
    return TVM_OK;
}

__attribute__((noinline)) static TvmStatus check_all(TvmInstance *instance, const TvmValue *args,
                                                     int32_t count) {
    instance->accepted_count = -1;
    instance->is_strided = false;
    instance->is_disjoint = false;
    for (int32_t index = 0; index < count; index++) {
        if (check_kind(instance, index, args[index])) return TVM_FAILED;
    }
    for (TvmSlot slot = 0; slot < instance->program->bound_count; slot++) {
        if (bind_dimension(instance, slot, args, count)) return TVM_FAILED;
    }
    /* A plain mismatch is a clearer cause than the requirement that it may also break. */
    const char *obstacle = instance->executable->obstacle;
    if (obstacle) return tvm_fail("%s: %s", instance->program->name, obstacle);
    if (check_shapes(instance, args, count) || tvm_plan_update(instance)) return TVM_FAILED;
    if (check_shapes(instance, args, count)) return TVM_FAILED;
    return remember_layouts(instance, args, count);
}

/* ---- The usual case ---- */

static bool accept_scalar_as_before(TvmInstance *instance, const TvmParam *param, TvmValue arg) {
    int64_t encoded;
    if (!encode_scalar(param, arg, &encoded)) return false;
    bind(instance, param->slot, encoded, param->is_planned);
    return instance->is_planned;
}

static bool accept_as_before(TvmInstance *instance, const TvmValue *args, int32_t count) {
    const TvmParam *params = instance->program->params;
    const int64_t *accepted = instance->accepted;
    if (count > instance->accepted_count) return false;
    for (int32_t index = 0; index < count; index++) {
        const TvmParam *param = &params[index];
        if (param->is_scalar) {
            if (!accept_scalar_as_before(instance, param, args[index])) return false;
            continue;
        }
        if (args[index].type != TVM_TYPE_TENSOR) return false;
        const DLTensor *tensor = tvm_tensor_of(args[index]);
        if (tensor->ndim != param->layout.rank) return false;
        if (!tvm_dtype_equal(tensor->dtype, param->layout.dtype)) return false;
        if (!tvm_device_equal(tensor->device, instance->homes[index])) return false;
        for (int axis = 0; axis < tensor->ndim; axis++, accepted += 2) {
            if (tensor->shape[axis] != accepted[0]) return false;
            if (tensor->strides[axis] != accepted[1]) return false;
        }
        if (instance->addresses[index] != tensor->data) instance->is_disjoint = false;
        instance->addresses[index] = tensor->data;
        instance->serials[index] = serial_of(args[index]);
    }
    return true;
}

__attribute__((noinline)) static TvmStatus accept_others(TvmInstance *instance,
                                                         const TvmValue *args, int32_t count) {
    /* With fewer arguments than before, an open dimension may have none to bind it. */
    bool may_be_unbound = count == 0 && instance->program->bound_count > 0;
    if (!may_be_unbound && accept_as_before(instance, args, count)) return TVM_OK;
    return check_all(instance, args, count);
}

/* A scalar's serial number stays 0, which is no tensor's. */
static bool are_same_tensors(const TvmInstance *instance, const TvmValue *args, int32_t count) {
    if (count == 0 || count > instance->accepted_count) return false;
    for (int32_t index = 0; index < count; index++) {
        if (args[index].type != TVM_TYPE_TENSOR) return false;
        if (serial_of(args[index]) != instance->serials[index]) return false;
    }
    return true;
}

TvmStatus tvm_arguments_accept(TvmInstance *instance, const TvmValue *args, int32_t count) {
    return are_same_tensors(instance, args, count) ? TVM_OK : accept_others(instance, args, count);
}

/* ---- Overlap ---- */

const TvmAlias *tvm_arguments_find_alias(const TvmProgram *program, int32_t input, int32_t output) {
    for (int32_t i = 0; i < program->alias_count; i++) {
        const TvmAlias *alias = &program->aliases[i];
        if (alias->input == input && alias->output == output) return alias;
    }
    return NULL;
}

static bool may_share(const TvmAlias *alias, const DLTensor *input, const DLTensor *output) {
    if (!alias) return false;
    return (alias->copy_step < 0 ? tvm_tensors_coincide : tvm_tensor_begins)(input, output);
}

static TvmStatus check_written(const TvmInstance *instance, const TvmValue *args, int32_t index) {
    const TvmProgram *program = instance->program;
    const DLTensor *written = tvm_tensor_of(args[index]);
    TvmSpan span = instance->spans[index];
    if (!tvm_tensor_is_compact(written) && tvm_tensor_may_overlap_itself(written)) {
        return tvm_fail_param(program, index, "is written, but its elements overlap each other");
    }
    for (int32_t other = 0; other < program->param_count; other++) {
        TvmSpan other_span = instance->spans[other];
        if (other == index || span.end <= other_span.begin || other_span.end <= span.begin)
            continue;
        const DLTensor *tensor = tvm_tensor_of(args[other]);
        if (tvm_tensors_interleave(written, tensor)) continue;
        if (may_share(tvm_arguments_find_alias(program, other, index), tensor, written)) continue;
        char text[TVM_PHRASE_SIZE];
        return tvm_fail_param(program, index, "is written, but overlaps %s",
                              tvm_param_text(program, other, text));
    }
    return TVM_OK;
}

TvmStatus tvm_arguments_check_overlap(TvmInstance *instance, const TvmValue *args) {
    const TvmProgram *program = instance->program;
    for (int32_t index = 0; index < program->param_count; index++) {
        if (program->params[index].is_scalar) continue;
        TvmSpan span = tvm_tensor_span(tvm_tensor_of(args[index]));
        instance->spans[index] = span.begin == span.end ? (TvmSpan){0, 0} : span;
    }
    for (int32_t index = 0; index < program->param_count; index++) {
        if (!program->params[index].is_written) continue;
        if (check_written(instance, args, index)) return TVM_FAILED;
    }
    instance->is_disjoint = true;
    return TVM_OK;
}
