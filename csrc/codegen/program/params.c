/* csrc/codegen/program/params.c: the executable's signature, and what binds each open dimension.
 *
 * A variable takes its value from a scalar argument, or else from the first extent or stride that
 * is exactly that variable. Every other mention of it is checked against that value. */
#include "codegen/program/builder.h"

#include "ir/error.h"

static void bind(TvmBuilder *builder, TvmVector *bindings, TvmNode *var, TvmBinding binding) {
    if (!TVM_IS(Var, var) || tvm_table_get(builder->slots, var)) return;
    tvm_intern(builder->values, builder->slots, var);
    TvmBinding *kept = TVM_ALLOCATE(TvmBinding, 1);
    *kept = binding;
    tvm_vector_push(bindings, kept);
}

static void bind_variables(TvmBuilder *builder) {
    const TvmArray *params = builder->source->params;
    TvmVector *bindings = tvm_vector();
    for (int32_t i = 0; i < params->count; i++) {
        bind(builder, bindings, tvm_at(params, i), (TvmBinding){TVM_BIND_SCALAR, i, 0});
    }
    for (int32_t i = 0; i < params->count; i++) {
        const TvmBufferNode *buffer = TVM_AS(Buffer, tvm_at(params, i));
        if (!buffer) continue;
        for (int32_t axis = 0; axis < buffer->shape->count; axis++) {
            TvmBinding binding = {TVM_BIND_EXTENT, i, axis};
            bind(builder, bindings, tvm_at(buffer->shape, axis), binding);
        }
        for (int32_t axis = 0; axis < buffer->strides->count; axis++) {
            TvmBinding binding = {TVM_BIND_STRIDE, i, axis};
            bind(builder, bindings, tvm_at(buffer->strides, axis), binding);
        }
    }
    builder->program->bound_count = (int32_t)bindings->count;
    builder->program->bindings = tvm_builder_keep_all(builder, bindings, sizeof(TvmBinding));
}

static const char *name_of(const TvmNode *param) {
    const TvmBufferNode *buffer = TVM_AS(Buffer, param);
    return (buffer ? buffer->name : TVM_CAST(Var, param)->name)->data;
}

static void describe_param(TvmBuilder *builder, int32_t index) {
    TvmNode *node = tvm_at(builder->source->params, index);
    const TvmBufferNode *buffer = TVM_AS(Buffer, node);
    TvmParam *param = &builder->params[index];
    param->name = tvm_builder_keep_text(builder, name_of(node));
    if (buffer) {
        param->layout = tvm_builder_layout(builder, node, buffer->shape, buffer->strides);
        param->is_written = index >= builder->program->param_count - builder->program->output_count;
        tvm_builder_add_place(builder, node, (TvmPlace){TVM_PLACE_PARAM, index, NULL});
        return;
    }
    param->layout.dtype = node->dtype;
    param->is_scalar = true;
    param->is_size = TVM_CAST(Var, node)->role == TVM_ROLE_SIZE;
    param->slot = tvm_builder_slot(builder, node);
}

static void check_params(const TvmBuilder *builder) {
    const TvmArray *params = builder->source->params;
    int64_t first_output = params->count - builder->source->output_count;
    TvmTable *seen = tvm_table();
    for (int64_t i = 0; i < params->count; i++) {
        TvmNode *param = tvm_at(params, i);
        const char *name = name_of(param);
        if (tvm_table_get(seen, param)) {
            tvm_raise("%s: '%s' is among the arguments twice", builder->program->name, name);
        }
        if (i >= first_output && !TVM_IS(Buffer, param)) {
            tvm_raise("%s: output '%s' must be a buffer", builder->program->name, name);
        }
        tvm_table_set(seen, param, param);
    }
}

void tvm_builder_add_params(TvmBuilder *builder) {
    TvmProgram *program = builder->program;
    check_params(builder);
    program->param_count = (int32_t)builder->source->params->count;
    program->output_count = (int32_t)builder->source->output_count;
    program->params = builder->params = TVM_KEEP(builder, TvmParam, program->param_count);
    bind_variables(builder);
    for (int32_t i = 0; i < program->param_count; i++) {
        describe_param(builder, i);
    }
}
