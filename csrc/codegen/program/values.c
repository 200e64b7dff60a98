/* csrc/codegen/program/values.c: give each number that a call needs a slot, and derive them.
 *
 *   slots:  n, 512, (n + 5) // 6, n * 512
 *   plan:   function(n, values) { values[2] = (n + 5) // 6  values[3] = n * 512 } */
#include "codegen/program/builder.h"

#include "codegen/codegen.h"
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/passes.h"

/* The plan is now redone whenever one of the expression's variables changes. */
static void depend_on(TvmBuilder *builder, const TvmExpr *expr) {
    const TvmProgram *program = builder->program;
    TvmVector *variables = tvm_captures(expr).variables;
    for (int64_t i = 0; i < variables->count; i++) {
        const TvmVarNode *var = variables->items[i];
        const TvmSlot *slot = tvm_table_get(builder->slots, var);
        if (!slot) {
            tvm_raise("%s: the value of '%s' cannot be told from the arguments; give some argument "
                      "an extent that is exactly '%s', or add it to the arguments",
                      program->name, var->name->data, var->name->data);
        }
        builder->params[program->bindings[*slot].param].is_planned = true;
    }
}

TvmSlot tvm_builder_slot(TvmBuilder *builder, TvmExpr *expr) {
    if (!tvm_is_literal(expr) && !tvm_table_get(builder->slots, expr)) {
        if (!tvm_is_plannable(expr)) {
            tvm_raise("%s: '%s' must depend only on sizes and scalar arguments",
                      builder->program->name, tvm_node_text(expr));
        }
        depend_on(builder, expr);
    }
    return tvm_intern(builder->values, builder->slots, expr);
}

void tvm_builder_require(TvmBuilder *builder, TvmExpr *condition, const char *message) {
    if (tvm_is_int(condition, 1) || tvm_table_get(builder->required, condition)) return;
    if (tvm_is_int(condition, 0)) tvm_raise("%s: %s", builder->program->name, message);
    tvm_table_set(builder->required, condition, condition);
    depend_on(builder, condition);
    TvmRequirement *requirement = TVM_ALLOCATE(TvmRequirement, 1);
    requirement->slot = tvm_builder_slot(builder, condition);
    requirement->message = tvm_builder_keep_text(builder, message);
    tvm_vector_push(builder->requirements, requirement);
}

void tvm_builder_require_all(TvmBuilder *builder, const TvmArray *requirements) {
    for (int64_t i = 0; i < requirements->count; i++) {
        const TvmRequirementNode *requirement = TVM_CAST(Requirement, tvm_at(requirements, i));
        tvm_builder_require(builder, requirement->condition, requirement->message->data);
    }
}

/* Sizes that come from empty tensors or scalars can be huge, and their product wrap to a small
 * number. So each product is also taken in floating point. */
static void refuse_overflow(TvmBuilder *builder, const TvmExpr *extent) {
    TvmVector *products = tvm_collect(extent, TVM_NODE_Mul);
    for (int64_t i = 0; i < products->count; i++) {
        const TvmMulNode *product = products->items[i];
        TvmExpr *exact =
            tvm_mul(tvm_cast(TVM_FLOAT64, product->a), tvm_cast(TVM_FLOAT64, product->b));
        TvmExpr *fits =
            tvm_lt(tvm_call(TVM_CALL_ABS, TVM_LIST(exact)), tvm_float_of(TVM_FLOAT64, 0x1p60));
        tvm_builder_require(builder, fits,
                            tvm_format("the extent %s is too large", tvm_node_text(extent)));
    }
}

TvmSlot tvm_builder_extent_slot(TvmBuilder *builder, TvmExpr *extent) {
    TvmSlot slot = tvm_builder_slot(builder, extent);
    if (tvm_is_literal(extent) || tvm_table_get(builder->extents, extent)) return slot;
    tvm_table_set(builder->extents, extent, extent);
    depend_on(builder, extent);
    refuse_overflow(builder, extent);
    return slot;
}

static const TvmSlot *extent_slots(TvmBuilder *builder, const TvmArray *extents) {
    TvmSlot *slots = TVM_KEEP(builder, TvmSlot, extents->count);
    for (int64_t axis = 0; axis < extents->count; axis++) {
        slots[axis] = tvm_builder_extent_slot(builder, tvm_at(extents, axis));
    }
    return slots;
}

TvmLayout tvm_builder_layout(TvmBuilder *builder, const TvmNode *buffer, const TvmArray *shape,
                             const TvmArray *strides) {
    TvmLayout layout = {buffer->dtype, (int32_t)shape->count, extent_slots(builder, shape), NULL};
    if (strides && strides->count > 0) layout.strides = extent_slots(builder, strides);
    return layout;
}

/* ---- The table, and the plan kernel ---- */

static int64_t constant_bits(const TvmExpr *constant) {
    const TvmFloatImmNode *real = TVM_AS(FloatImm, constant);
    return real ? tvm_value_float(real->value).as_int : TVM_CAST(IntImm, constant)->value;
}

static TvmExpr *to_bits(TvmExpr *value) {
    if (!tvm_is_float(value->dtype)) return tvm_cast(TVM_INDEX, value);
    return tvm_reinterpret(TVM_INDEX, tvm_cast(TVM_FLOAT64, value));
}

static void add_plan_kernel(TvmBuilder *builder) {
    TvmProgram *program = builder->program;
    TvmNode *table =
        tvm_buffer("values", TVM_INDEX, TVM_LIST(tvm_int(program->value_count)), TVM_SCOPE_GLOBAL);
    TvmVector *params = tvm_vector(), *stores = tvm_vector();
    for (TvmSlot slot = 0; slot < program->value_count; slot++) {
        TvmExpr *value = builder->values->items[slot];
        if (slot < program->bound_count) {
            tvm_vector_push(params, value);
        } else if (!tvm_is_literal(value)) {
            tvm_vector_push(stores,
                            tvm_store(table, TVM_LIST(tvm_int(slot)), to_bits(value), NULL));
        }
    }
    program->plan_kernel = -1;
    if (stores->count == 0) return;
    tvm_vector_push(params, table);
    TvmNode *plan =
        TVM_NEW(PrimFunc, .name = tvm_string("plan"), .params = tvm_vector_to_list(params),
                .body = tvm_seq(tvm_vector_to_list(stores)));
    program->plan_kernel = tvm_intern(builder->kernels, builder->kernel_numbers,
                                      tvm_tir_finish(plan, tvm_host_target(builder->target)));
}

/* NULL if no message needs it. */
static const char *value_name(TvmBuilder *builder, const TvmExpr *value) {
    const TvmVarNode *var = TVM_AS(Var, value);
    if (!var && !tvm_table_get(builder->extents, value)) return NULL;
    return tvm_builder_keep_text(builder, var ? var->name->data : tvm_node_text(value));
}

void tvm_builder_finish_values(TvmBuilder *builder) {
    TvmProgram *program = builder->program;
    program->value_count = (int32_t)builder->values->count;
    int64_t *values = TVM_KEEP(builder, int64_t, program->value_count);
    const char **names = TVM_KEEP(builder, const char *, program->value_count);
    for (TvmSlot slot = 0; slot < program->value_count; slot++) {
        const TvmExpr *value = builder->values->items[slot];
        if (tvm_is_literal(value)) values[slot] = constant_bits(value);
        names[slot] = value_name(builder, value);
    }
    program->values = values;
    program->value_names = names;
    program->requirement_count = (int32_t)builder->requirements->count;
    program->requirements =
        tvm_builder_keep_all(builder, builder->requirements, sizeof(TvmRequirement));
    add_plan_kernel(builder);
}
