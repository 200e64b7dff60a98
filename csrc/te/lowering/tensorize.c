/* csrc/te/lowering/tensorize.c: put a tensor intrinsic's statements in place of the loops that it
 * matched.
 *
 *   before:  for j_inner in range(8) do if j < n then C[j] = A(j) * 2 end end
 *   after:   if j_outer * 8 + 7 < n then <the intrinsic, on C and A from j_outer * 8>
 *            else <as before> end
 *
 * An access of one of its buffers becomes one of the tensor. Where that cannot be done, the buffer
 * is a compact copy of the window. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "te/lowering/match.h"
#include "tir/analysis/access.h"

enum { MAX_COPY_LANES = 64 };

/* What one of the intrinsic's buffers stands for. */
typedef struct Operand {
    const TvmBufferNode *buffer;
    const TvmWindow *window;
    const TvmStorage *storage; /* of an output that is no tile; an input has no buffer yet */
    TvmNode *tile;
    bool is_read;
} Operand;

static TvmExpr *element_of(const Operand *operand, const TvmArray *indices) {
    TvmArray *positions = tvm_window_indices(operand->window, indices);
    if (operand->tile) return tvm_load(operand->tile, positions, NULL);
    if (!operand->storage) return tvm_te_read(operand->window->tensor, positions);
    return tvm_load(operand->storage->buffer, tvm_storage_indices(operand->storage, positions),
                    NULL);
}

static TvmStmt *store_to(const Operand *operand, const TvmArray *indices, TvmExpr *value) {
    const TvmLoadNode *place = TVM_CAST(Load, element_of(operand, indices));
    return tvm_store(place->buffer, place->indices, value, NULL);
}

/* The element that is one step along `axis`, or with -1 the first. */
static TvmExpr *step_along(const Operand *operand, int64_t axis) {
    TvmVector *indices = tvm_vector();
    for (int64_t i = 0; i < operand->buffer->shape->count; i++) {
        tvm_vector_push(indices, tvm_int(i == axis));
    }
    return element_of(operand, tvm_vector_to_list(indices));
}

static TvmNode *less_one(TvmNode *extent, void *data) {
    (void)data;
    return tvm_sub(extent, tvm_int(1));
}

static TvmArray *last_indices(const Operand *operand) {
    return tvm_mutate_list(operand->buffer->shape, less_one, NULL);
}

/* ---- In place ---- */

/* Whether the window's rows are contiguous, and evenly spaced. */
static bool is_strided(const TvmNest *nest, const Operand *operand) {
    int64_t rank = operand->buffer->shape->count;
    if (operand->tile || rank == 0) return true;
    const TvmWindow *window = operand->window;
    const TvmStageNode *stage = tvm_schedule_stage_of(nest->schedule, window->tensor);
    return !stage->is_stored_apart && tvm_stage_is_contiguous(stage, window->axes[rank - 1]);
}

typedef struct Uses {
    const TvmNode *buffer;
    bool are_plain;
} Uses;

static void note_use(TvmNode *node, void *data) {
    Uses *uses = data;
    if (TVM_IS(Prefetch, node) && TVM_CAST(Prefetch, node)->buffer == uses->buffer)
        uses->are_plain = false;
    TvmAccess access;
    if (!tvm_as_access(node, &access) || access.buffer != uses->buffer) return;
    uses->are_plain &= !access.predicate && !TVM_IS(AtomicAdd, node);
    for (int64_t i = 0; i < access.indices->count; i++) {
        uses->are_plain &= tvm_at(access.indices, i)->dtype.lanes == 1;
    }
}

/* Shifted tiles overlap, so another thread must never meet a value that is not the final one. */
static bool can_stay_in_place(const TvmNest *nest, const Operand *operand, const TvmStmt *code) {
    Uses uses = {&operand->buffer->header, true};
    tvm_walk(code, note_use, &uses);
    return uses.are_plain && is_strided(nest, operand) && !(operand->storage && nest->has_shift);
}

static TvmNode *redirect(TvmNode *node, void *data) {
    const Operand *operand = data;
    TvmAccess access;
    if (!tvm_as_access(node, &access) || access.buffer != &operand->buffer->header) return node;
    if (!access.writes) return element_of(operand, access.indices);
    return store_to(operand, access.indices, TVM_CAST(Store, node)->value);
}

/* An axis of one element has no second to measure to, and any stride serves. */
static TvmStmt *bind_strides(const Operand *operand, bool is_in_place, TvmStmt *code) {
    const TvmArray *shape = operand->buffer->shape;
    TvmTable *strides = tvm_table();
    for (int64_t axis = 0; axis < shape->count - 1; axis++) {
        TvmExpr *stride = tvm_product(tvm_list_splice(shape, 0, axis + 1, NULL));
        if (is_in_place && !tvm_is_int(tvm_at(shape, axis), 1)) {
            stride = TVM_NEW(Distance, .header.dtype = TVM_INDEX, .from = step_along(operand, -1),
                             .to = step_along(operand, axis));
        }
        tvm_table_set(strides, tvm_at(operand->buffer->strides, axis), stride);
    }
    return tvm_substitute(code, strides);
}

/* ---- Through a copy ---- */

static TvmNode *new_index(TvmNode *extent, void *data) {
    (void)extent, (void)data;
    return tvm_var("element", TVM_INDEX);
}

static TvmStmt *copy_loops(const Operand *operand, TvmNode *copy, bool is_inward) {
    TvmArray *shape = operand->buffer->shape, *indices = tvm_mutate_list(shape, new_index, NULL);
    TvmStmt *body = is_inward ? tvm_store(copy, indices, element_of(operand, indices), NULL)
                              : store_to(operand, indices, tvm_load(copy, indices, NULL));
    for (int64_t axis = shape->count - 1; axis >= 0; axis--) {
        TvmExpr *extent = tvm_at(shape, axis);
        bool is_vector =
            axis == shape->count - 1 && TVM_CAST(IntImm, extent)->value <= MAX_COPY_LANES;
        body = tvm_for(tvm_at(indices, axis), tvm_int(0), extent,
                       is_vector ? TVM_LOOP_VECTORIZED : TVM_LOOP_SERIAL, body);
    }
    return body;
}

static TvmStmt *through_copy(const Operand *operand, TvmStmt *code) {
    const TvmBufferNode *buffer = operand->buffer;
    TvmNode *copy =
        tvm_buffer(buffer->name->data, buffer->header.dtype, buffer->shape, TVM_SCOPE_LOCAL);
    bool is_output = operand->storage || operand->tile;
    TvmArray *steps = TVM_LIST(operand->is_read ? copy_loops(operand, copy, true) : tvm_nothing(),
                               tvm_substitute_one(code, &buffer->header, copy),
                               is_output ? copy_loops(operand, copy, false) : tvm_nothing());
    return TVM_NEW(Allocate, .buffer = copy, .body = tvm_seq(steps));
}

static TvmStmt *bind_operand(const TvmNest *nest, Operand *operand, TvmStmt *code) {
    bool is_in_place = can_stay_in_place(nest, operand, code);
    code = bind_strides(operand, is_in_place, code);
    return is_in_place ? tvm_rewrite(code, redirect, operand) : through_copy(operand, code);
}

/* ---- Which tiles are full ---- */

static TvmExpr *guards_hold(const TvmNest *nest, TvmNestPart part) {
    int64_t level = nest->match->level;
    TvmTable *domains = tvm_table();
    for (int64_t inner = level; inner < nest->loop_count; inner++) {
        tvm_add_domain(domains, nest->loops[inner].var, tvm_int(0), nest->loops[inner].extent);
    }
    TvmExpr *all = tvm_bool(true);
    for (int64_t i = 0; i < nest->items->count; i++) {
        const TvmNestItem *item = nest->items->items[i];
        bool is_outside = item->level < level && !nest->defers_guards;
        if (!item->guard || is_outside || (item->is_reduce && !(part & TVM_NEST_REDUCE))) continue;
        TvmExpr *guard = tvm_nest_expand(nest, level, item->guard);
        if (TVM_IS(Call, guard)) guard = tvm_at(TVM_CAST(Call, guard)->args, 0); /* masked */
        const TvmBinaryNode *order = tvm_as_binary(guard);
        TvmExpr *most =
            order ? tvm_interval(nest->analyzer, tvm_sub(order->a, order->b), domains).max : NULL;
        all = tvm_and(all, most ? tvm_binary(tvm_kind(guard), most, tvm_int(0)) : tvm_bool(false));
    }
    return all;
}

/* The intrinsic may touch elements of an input that its formula does not. */
static TvmExpr *lies_inside(const Operand *input) {
    const TvmArray *last = tvm_window_indices(input->window, last_indices(input));
    const TvmArray *shape = TVM_CAST(TeTensor, input->window->tensor)->shape;
    TvmExpr *all = tvm_bool(true);
    for (int64_t axis = 0; axis < shape->count; axis++) {
        all = tvm_and(all, tvm_and(tvm_le(tvm_int(0), tvm_at(input->window->origin, axis)),
                                   tvm_lt(tvm_at(last, axis), tvm_at(shape, axis))));
    }
    return all;
}

/* Dead code, from which bounds inference learns what a callee reads on from an address. */
static TvmStmt *mention_corners(const Operand *input) {
    TvmArray *reads = TVM_LIST(TVM_NEW(Evaluate, .value = step_along(input, -1)),
                               TVM_NEW(Evaluate, .value = element_of(input, last_indices(input))));
    return TVM_NEW(If, .condition = tvm_bool(false), .if_true = tvm_seq(reads));
}

/* The replaced spatial loops index the last axes of a reduction's tile. */
static const TvmWindow *tile_window(const TvmNest *nest, TvmNode *accumulator, int64_t rank) {
    for (int64_t level = nest->match->level; level < nest->loop_count; level++)
        accumulator = tvm_substitute_one(accumulator, nest->loops[level].var, tvm_int(0));
    TvmWindow *window = TVM_ALLOCATE(TvmWindow, 1);
    window->origin = TVM_CAST(Load, accumulator)->indices;
    window->axes = TVM_ALLOCATE(int64_t, rank);
    for (int64_t i = 0; i < rank; i++)
        window->axes[i] = window->origin->count - rank + i;
    return window;
}

static Operand output_operand(const TvmNest *nest, const TvmExpr *accumulator, bool is_updated) {
    int64_t position = nest->match->intrin->inputs->count;
    const TvmBufferNode *buffer = TVM_CAST(Buffer, tvm_at(nest->match->intrin->buffers, position));
    if (!accumulator)
        return (Operand){buffer, &nest->match->windows[position], nest->storage, NULL, false};
    const TvmLoadNode *load = TVM_CAST(Load, accumulator);
    return (Operand){buffer, tile_window(nest, (TvmNode *)load, buffer->shape->count), NULL,
                     load->buffer, is_updated};
}

TvmStmt *tvm_nest_tensorize(const TvmNest *nest, int64_t level, TvmNestPart part,
                            const TvmExpr *accumulator, TvmStmt *loops) {
    const TvmMatch *match = nest->match;
    if (!match || match->level != level) return loops;
    const TvmTensorIntrinNode *intrin = match->intrin;
    bool uses_body = intrin->body && !match->is_resumed, is_reset = part == TVM_NEST_SPATIAL;
    if (is_reset && (uses_body || !intrin->reset)) return loops;
    TvmStmt *code = uses_body ? intrin->body : intrin->update;
    if (is_reset) code = intrin->reset;
    size_t facts = tvm_analyzer_enter(nest->analyzer);
    tvm_nest_assume_loops(nest, level - 1);
    TvmExpr *is_full = guards_hold(nest, part);
    for (int64_t i = 0; !is_reset && i < intrin->inputs->count; i++) {
        Operand input = {TVM_CAST(Buffer, tvm_at(intrin->buffers, i)), &match->windows[i], NULL,
                         NULL, true};
        code = tvm_seq(TVM_LIST(mention_corners(&input), bind_operand(nest, &input, code)));
        is_full = tvm_and(is_full, lies_inside(&input));
    }
    /* Loops that never run would still cost barriers. */
    if (nest->defers_guards && tvm_prove(nest->analyzer, is_full)) is_full = tvm_bool(true);
    tvm_analyzer_leave(nest->analyzer, facts);
    Operand output = output_operand(nest, accumulator, !is_reset && !uses_body);
    return tvm_if(is_full, bind_operand(nest, &output, code), loops);
}
