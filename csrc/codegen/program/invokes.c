/* csrc/codegen/program/invokes.c: turn each Invoke into steps.
 *
 * Equal functions share one routine, whose pieces are applied to each Invoke's arguments. */
#include "codegen/codegen.h"
#include "codegen/inputs.h"
#include "codegen/program/builder.h"

#include "arith/analyzer.h"
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"

#include <string.h>

typedef struct Application {
    TvmBuilder *builder;
    const TvmInvokeNode *invoke;
    const TvmRoutine *routine;
    TvmTable *scalars;     /* the argument of each scalar param; NULL if each is itself */
    TvmTable *temporaries; /* the place of each TvmOperand; NULL while there is none */
} Application;

static TvmNode *apply(TvmNode *expr, void *data) {
    const Application *application = data;
    return application->scalars ? tvm_substitute(expr, application->scalars) : expr;
}

static TvmSlot slot_of(Application *application, TvmExpr *expr) {
    return tvm_builder_slot(application->builder, apply(expr, application));
}

static bool lists_equal(const TvmArray *a, const TvmArray *b) {
    for (int64_t i = 0; a->count == b->count && i < a->count; i++) {
        if (!tvm_node_equal(tvm_at(a, i), tvm_at(b, i))) return false;
    }
    return a->count == b->count;
}

/* ---- Arguments ---- */

static const char *misfit(const Application *application, int64_t index) {
    return tvm_format("argument %d of '%s' does not fit its parameter", (int)index + 1,
                      application->invoke->name->data);
}

static void bind_scalars(Application *application) {
    const TvmArray *params = application->routine->func->params, *args = application->invoke->args;
    for (int64_t i = 0; i < params->count; i++) {
        TvmNode *param = tvm_at(params, i), *arg = tvm_at(args, i);
        if (TVM_IS(Buffer, param) || param == arg) continue;
        if (!application->scalars) application->scalars = tvm_table();
        tvm_table_set(application->scalars, param, arg);
    }
}

/* The strides that matter: those of axes whose extent is not 1. */
static TvmArray *long_strides(const TvmArray *shape, const TvmArray *strides) {
    TvmVector *kept = tvm_vector();
    for (int64_t axis = 0; axis < strides->count; axis++) {
        if (!tvm_is_int(tvm_at(shape, axis), 1)) tvm_vector_push(kept, tvm_at(strides, axis));
    }
    return tvm_vector_to_list(kept);
}

static void check_buffer(Application *application, int64_t index) {
    const TvmBufferNode *param = TVM_AS(Buffer, tvm_at(application->routine->func->params, index));
    if (!param) return;
    const TvmBufferNode *arg = TVM_CAST(Buffer, tvm_at(application->invoke->args, index));
    TvmArray *shape = tvm_mutate_list(param->shape, apply, application);
    TvmArray *strides = tvm_mutate_list(param->strides, apply, application);
    if (!tvm_dtype_equal(param->header.dtype, arg->header.dtype) ||
        !lists_equal(long_strides(shape, strides), long_strides(arg->shape, arg->strides))) {
        tvm_raise("%s", misfit(application, index));
    }
    if (lists_equal(shape, arg->shape)) return;
    TvmExpr *fits = tvm_eq(tvm_product(shape), tvm_product(arg->shape));
    if (!TVM_IS(IntImm, fits)) fits = tvm_simplify(tvm_analyzer(), fits);
    tvm_builder_require(application->builder, fits, misfit(application, index));
}

/* ---- Working in place ---- */

/* Finds the arguments for an InPlace pair, unless the input is also passed in another position. */
static bool in_place_arguments(const Application *application, int64_t index, TvmNode **input,
                               TvmNode **output) {
    const TvmPrimFuncNode *func = application->routine->func;
    const TvmInPlaceNode *pair = TVM_CAST(InPlace, tvm_at(func->in_place, index));
    const TvmArray *args = application->invoke->args;
    int64_t from = tvm_list_find(func->params, pair->input);
    int64_t to = tvm_list_find(func->params, pair->output);
    if (from < 0 || to < 0 || pair->input->dtype.bits != pair->output->dtype.bits) return false;
    if (!lists_equal(TVM_CAST(Buffer, pair->input)->shape, TVM_CAST(Buffer, pair->output)->shape)) {
        return false;
    }
    *input = tvm_at(args, from);
    *output = tvm_at(args, to);
    return tvm_list_find(tvm_list_splice(args, from, 1, NULL), *input) < 0;
}

/* An output takes over the memory of an input that dies here, which is already in the cache. */
static void inherit_places(const Application *application, TvmTable *last_readers) {
    TvmTable *places = application->builder->places;
    for (int64_t i = 0; i < application->routine->func->in_place->count; i++) {
        TvmNode *input, *output;
        if (!in_place_arguments(application, i, &input, &output)) continue;
        const TvmPlace *place = tvm_table_get(places, input);
        if (!place || place->kind != TVM_PLACE_ARENA || tvm_table_get(places, output)) continue;
        if (tvm_table_get(last_readers, input) != application->invoke) continue;
        tvm_table_set(places, output, place);
        tvm_table_set(last_readers, input, input); /* it has only one heir */
    }
}

static void add_alias(TvmBuilder *builder, TvmNode *input, TvmNode *output, int32_t copy_step) {
    TvmAlias *alias = TVM_ALLOCATE(TvmAlias, 1);
    *alias = (TvmAlias){(int32_t)tvm_list_find(builder->source->params, input),
                        (int32_t)tvm_list_find(builder->source->params, output), copy_step};
    if (alias->input >= 0 && alias->output >= 0) tvm_vector_push(builder->aliases, alias);
}

/* What one function promises holds for the caller only if it is the whole program. */
static void allow_aliases(const Application *application) {
    for (int64_t i = 0; i < application->routine->func->in_place->count; i++) {
        TvmNode *input, *output;
        if (!in_place_arguments(application, i, &input, &output)) continue;
        add_alias(application->builder, input, output, -1);
    }
}

/* ---- Steps ---- */

static TvmPlace *temporary_place(Application *application, const TvmOperand *operand) {
    if (!application->temporaries) application->temporaries = tvm_table();
    TvmPlace *place = tvm_table_get(application->temporaries, operand);
    if (place) return place;
    TvmArray *shape = tvm_mutate_list(operand->shape, apply, application);
    place = tvm_builder_arena_place(application->builder, operand->buffer, shape);
    tvm_table_set(application->temporaries, operand, place);
    return place;
}

static TvmPlace *argument_place(Application *application, const TvmOperand *operand) {
    TvmBuilder *builder = application->builder;
    TvmNode *buffer = tvm_at(application->invoke->args, operand->param);
    TvmPlace *place = tvm_table_get(builder->places, buffer);
    if (!place) {
        place = tvm_builder_arena_place(builder, buffer, TVM_CAST(Buffer, buffer)->shape);
        tvm_table_set(builder->places, buffer, place);
    }
    if (!operand->is_written) return place;
    if (place->kind == TVM_PLACE_WEIGHT) {
        tvm_raise("'%s' writes to the weight '%s'", application->invoke->name->data,
                  TVM_CAST(Buffer, buffer)->name->data);
    }
    if (place->kind == TVM_PLACE_PARAM) builder->params[place->number].is_written = true;
    return place;
}

static int32_t use_operand(Application *application, const TvmOperand *operand) {
    TvmPlace *place = operand->param < 0 ? temporary_place(application, operand)
                                         : argument_place(application, operand);
    return tvm_builder_use(application->builder, place);
}

/* Under the name of the first step that runs it, which debuggers and profilers show. */
static TvmNode *named_kernel(const Application *application, const TvmPiece *piece,
                             const TvmStep *step) {
    const char *name = step->name, *function = application->routine->func->name->data;
    if (application->invoke->name->size == 0 && strcmp(name, function) != 0 &&
        strcmp(function, "kernel") != 0)
        name = tvm_format("%s: %s", function, name);
    TvmPrimFuncNode kernel = *TVM_CAST(PrimFunc, piece->code);
    kernel.name = tvm_string(tvm_identifier(name));
    return tvm_node_make(TVM_NODE_PrimFunc, &kernel);
}

static void describe_kernel_call(Application *application, const TvmPiece *piece, TvmStep *step) {
    TvmBuilder *builder = application->builder;
    TvmNode *kernel = named_kernel(application, piece, step);
    if (piece->blocks[0]) {
        step->kernel = -1;
        step->launch = tvm_intern(builder->launches, builder->launch_numbers, kernel) + 1;
        for (int axis = 0; axis < 3; axis++)
            step->blocks[axis] =
                tvm_builder_extent_slot(builder, apply(piece->blocks[axis], application));
    } else {
        step->kernel = tvm_intern(builder->kernels, builder->kernel_numbers, kernel);
    }
    step->buffer_count = (int32_t)piece->buffers->count;
    step->scalar_count = (int32_t)piece->scalars->count;
    int32_t *buffers = TVM_KEEP(builder, int32_t, step->buffer_count);
    TvmSlot *scalars = TVM_KEEP(builder, TvmSlot, step->scalar_count);
    for (int32_t i = 0; i < step->buffer_count; i++) {
        buffers[i] = use_operand(application, piece->buffers->items[i]);
    }
    for (int32_t i = 0; i < step->scalar_count; i++) {
        scalars[i] = slot_of(application, piece->scalars->items[i]);
    }
    step->buffers = buffers;
    step->scalars = scalars;
}

static TvmPackedOperand packed_tensor(Application *application, const TvmOperand *operand) {
    TvmArray *shape = tvm_mutate_list(operand->shape, apply, application);
    TvmArray *strides =
        tvm_mutate_list(TVM_CAST(Buffer, operand->buffer)->strides, apply, application);
    TvmLayout layout = tvm_builder_layout(application->builder, operand->buffer, shape, strides);
    return (TvmPackedOperand){.layout = layout, .buffer = use_operand(application, operand)};
}

static void describe_packed_call(Application *application, const TvmPiece *piece, TvmStep *step) {
    const TvmCallPackedNode *call = TVM_CAST(CallPacked, piece->code);
    step->kernel = -1;
    step->callee = tvm_builder_keep_text(application->builder, call->name->data);
    step->operand_count = (int32_t)call->args->count;
    TvmPackedOperand *operands =
        TVM_KEEP(application->builder, TvmPackedOperand, call->args->count);
    int64_t buffers = 0, scalars = 0;
    for (int32_t i = 0; i < step->operand_count; i++) {
        if (TVM_IS(Buffer, tvm_at(call->args, i))) {
            operands[i] = packed_tensor(application, piece->buffers->items[buffers++]);
        } else {
            TvmExpr *value = piece->scalars->items[scalars++];
            operands[i] =
                (TvmPackedOperand){{.dtype = value->dtype}, -1, slot_of(application, value)};
        }
    }
    step->operands = operands;
}

static const char *step_name(const Application *application, const TvmPiece *piece) {
    const TvmString *name = application->invoke->name;
    if (name->size == 0) return piece->stage;
    if (application->routine->pieces->count == 1) return name->data;
    return tvm_format("%s: %s", name->data, piece->stage);
}

static void add_step(Application *application, const TvmPiece *piece) {
    TvmStep *step = TVM_ALLOCATE(TvmStep, 1);
    const TvmCallPackedNode *call = TVM_AS(CallPacked, piece->code);
    bool is_on_device = tvm_step_is_on_device(
        &(TvmStep){.callee = call ? call->name->data : NULL, .launch = piece->blocks[0] != NULL});
    const char *note = application->builder->target->gpu && !is_on_device ? " (CPU)" : "";
    step->name = tvm_builder_keep_text(application->builder,
                                       tvm_format("%s%s", step_name(application, piece), note));
    if (TVM_IS(CallPacked, piece->code)) {
        describe_packed_call(application, piece, step);
    } else {
        describe_kernel_call(application, piece, step);
    }
    if (application->builder->target->gpu)
        step->access = tvm_builder_access(application->builder, piece);
    step->tasks = tvm_builder_extent_slot(application->builder, apply(piece->tasks, application));
    step->work = slot_of(application, piece->work);
    step->scratch_bytes = slot_of(application, piece->scratch_bytes);
    tvm_vector_push(application->builder->steps, step);
}

static void add_invoke(Application *application, TvmTable *last_readers) {
    const TvmRoutine *routine = application->routine;
    bind_scalars(application);
    tvm_builder_require_all(application->builder,
                            tvm_mutate_list(routine->func->requirements, apply, application));
    for (int64_t i = 0; i < routine->func->params->count; i++) {
        check_buffer(application, i);
    }
    inherit_places(application, last_readers);
    if (application->builder->source->invokes->count == 1) allow_aliases(application);
    const TvmArray *args = application->invoke->args;
    if (application->invoke->copies_prefix && args->count >= 2 && routine->pieces->count == 1) {
        add_alias(application->builder, tvm_at(args, 0), tvm_at(args, 1),
                  (int32_t)application->builder->steps->count);
    }
    for (int64_t i = 0; i < routine->pieces->count; i++) {
        add_step(application, routine->pieces->items[i]);
    }
}

static TvmTable *find_last_readers(const TvmArray *invokes) {
    TvmTable *last_readers = tvm_table();
    for (int64_t i = 0; i < invokes->count; i++) {
        const TvmInvokeNode *invoke = TVM_CAST(Invoke, tvm_at(invokes, i));
        for (int64_t arg = 0; arg < invoke->args->count; arg++) {
            tvm_table_set(last_readers, tvm_at(invoke->args, arg), invoke);
        }
    }
    return last_readers;
}

void tvm_builder_add_invokes(TvmBuilder *builder) {
    const TvmArray *invokes = builder->source->invokes;
    TvmTable *last_readers = find_last_readers(invokes);
    const TvmTargetNode *targets[] = {builder->target, tvm_host_target(builder->target)};
    TvmTable *known[] = {tvm_table_structural(), tvm_table_structural()};
    for (int64_t i = 0; i < invokes->count; i++) {
        const TvmInvokeNode *invoke = TVM_CAST(Invoke, tvm_at(invokes, i));
        TvmTable *routines = known[invoke->is_on_host];
        const TvmRoutine *routine = tvm_table_get(routines, invoke->func);
        if (!routine) {
            routine = tvm_routine(invoke->func, targets[invoke->is_on_host]);
            tvm_table_set(routines, invoke->func, routine);
        }
        add_invoke(&(Application){builder, invoke, routine, NULL, NULL}, last_readers);
    }
}
