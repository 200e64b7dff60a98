/* csrc/te/hints.c: prefetches, pragmas and intrinsics change what a loop costs, not what it means.
 *
 *   prefetch(A, i, 2):   for i: for each cache line of A that iteration i + 2 reads: prefetch it
 *   prefetch(A(e), i):   for i: prefetch A(e)
 */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/visit.h"
#include "te/nest.h"

#include <string.h>

enum { CACHE_LINE_BYTES = 64, KEEP_IN_EVERY_CACHE = 3, KEEP_BEYOND_FIRST_CACHE = 2 };

static TvmValue add_hint(TvmStageEdit *edit, TvmExpr *axis, TvmNode *hint) {
    int64_t position = tvm_stage_expect_loop(edit->primitive, &edit->stage, axis);
    TvmLoopNode loop = *tvm_stage_loop(&edit->stage, position);
    loop.hints = tvm_list_splice(loop.hints, loop.hints->count, 0, TVM_LIST(hint));
    tvm_stage_replace_loop(edit, position, &loop);
    return tvm_value_none();
}

static const TvmNode *fetched_tensor(const TvmNode *target) {
    return TVM_IS(Read, target) ? TVM_CAST(Read, target)->tensor : target;
}

static bool prefetches(const TvmLoopNode *loop, const TvmNode *tensor) {
    for (int64_t i = 0; i < loop->hints->count; i++) {
        const TvmPrefetchHintNode *hint = TVM_AS(PrefetchHint, tvm_at(loop->hints, i));
        if (hint && fetched_tensor(hint->target) == tensor) return true;
    }
    return false;
}

void tvm_stage_check_not_prefetched(const TvmStageEdit *edit) {
    for (int64_t i = 0; i < edit->schedule->stages->count; i++) {
        const TvmStageNode *reader = tvm_schedule_stage(edit->schedule, i);
        for (int64_t j = 0; j < reader->loops->count * edit->stage.outputs->count; j++) {
            const TvmLoopNode *loop = tvm_stage_loop(reader, j % reader->loops->count);
            const TvmNode *tensor = tvm_at(edit->stage.outputs, j / reader->loops->count);
            if (!prefetches(loop, tensor) || !tvm_stage_reads(reader, tensor)) continue;
            tvm_stage_refuse(edit,
                             "the loop '%s' of '%s' prefetches it, so it must be stored whole; "
                             "prefetch what it reads instead",
                             tvm_te_axis_name(loop->axis), tvm_te_name(reader->tensor));
        }
    }
}

/* Whether it is one of the stage's axes, or one that a split or a fuse made of them. */
static bool owns_axis(const TvmStageNode *stage, const TvmExpr *axis) {
    bool is_own = tvm_stage_find_loop(stage, axis) >= 0;
    for (int64_t i = 0; i < stage->relations->count; i++) {
        const TvmSplitNode *split = TVM_AS(Split, tvm_at(stage->relations, i));
        const TvmFuseNode *fuse = TVM_AS(Fuse, tvm_at(stage->relations, i));
        is_own |= split ? split->parent == axis : fuse->outer == axis || fuse->inner == axis;
    }
    return is_own;
}

static void check_element(const TvmStageEdit *edit, const TvmExpr *element) {
    if (tvm_collect(element, TVM_NODE_Read)->count > 1)
        tvm_stage_refuse(edit, "the element's indices cannot read a tensor");
    TvmVector *vars = tvm_collect(element, TVM_NODE_Var);
    for (int64_t i = 0; i < vars->count; i++) {
        if (!TVM_CAST(Var, vars->items[i])->extent || owns_axis(&edit->stage, vars->items[i]))
            continue;
        tvm_stage_refuse(edit, "it has no axis '%s'; index the element with its own",
                         tvm_te_axis_name(vars->items[i]));
    }
}

/* Whether the stage reads a tensor that is computed from `tensor`. */
static bool reads_through(const TvmStageEdit *edit, const TvmNode *tensor) {
    TvmVector *inputs = tvm_collect(edit->stage.body, TVM_NODE_TeTensor);
    for (int64_t i = 0; i < inputs->count; i++) {
        if (tvm_stage_reads(tvm_schedule_stage_of(edit->schedule, inputs->items[i]), tensor))
            return true;
    }
    return false;
}

/* (schedule, tensor, a tensor or one of its elements, axis, offset) */
TVM_REGISTER(prefetch, "te.prefetch") {
    TvmStageEdit edit = tvm_stage_edit(args);
    TvmNode *target = tvm_arg_any_node(args, 2);
    const TvmNode *tensor = fetched_tensor(target);
    if (!TVM_IS(TeTensor, tensor) || !(tvm_stage_reads(&edit.stage, tensor) ||
                                       (TVM_IS(Read, target) && reads_through(&edit, tensor))))
        tvm_stage_refuse(&edit, "name a tensor that it reads, or one element of such a tensor");
    if (TVM_IS(Read, target)) check_element(&edit, target);
    const TvmStageNode *producer = tvm_schedule_stage_of(edit.schedule, tensor);
    if (producer->host && !producer->alias) {
        tvm_stage_refuse(&edit, "'%s' is not stored whole; prefetch what that reads instead",
                         tvm_te_name(tensor));
    }
    TvmNode *hint = TVM_NEW(PrefetchHint, .target = target, .offset = tvm_arg_int(args, 4));
    return add_hint(&edit, tvm_arg_node(args, 3, TVM_NODE_Var), hint);
}

/* (schedule, tensor, axis, key, value) */
TVM_REGISTER(pragma, "te.pragma") {
    TvmStageEdit edit = tvm_stage_edit(args);
    const char *key = tvm_arg_string(args, 3);
    TvmValue value = tvm_arg(args, 4);
    if (strcmp(key, "auto_unroll_max_step") == 0) value = tvm_value_int(tvm_arg_int(args, 4));
    if (value.type >= TVM_TYPE_FIRST_OBJECT && value.type != TVM_TYPE_STRING)
        tvm_stage_refuse(&edit, "a pragma's value is a number, a boolean or a string");
    TvmNode *hint = TVM_NEW(Pragma, .key = tvm_string(key), .value = value, .body = tvm_nothing());
    return add_hint(&edit, tvm_arg_node(args, 2, TVM_NODE_Var), hint);
}

/* (tensor, inputs, buffers, body, reset, update), which te.decl_tensor_intrin has checked. */
TVM_REGISTER(tensor_intrin, "te.tensor_intrin") {
    return tvm_value_object(
        TVM_NEW(TensorIntrin, .tensor = tvm_arg_node(args, 0, TVM_NODE_TeTensor),
                .inputs = tvm_arg_list_of(args, 1, TVM_NODE_TeTensor),
                .buffers = tvm_arg_list_of(args, 2, TVM_NODE_Buffer),
                .body = tvm_value_node(tvm_arg(args, 3)), .reset = tvm_value_node(tvm_arg(args, 4)),
                .update = tvm_value_node(tvm_arg(args, 5))));
}

/* (schedule, tensor, axis, intrinsic) */
TVM_REGISTER(tensorize, "te.tensorize") {
    TvmStageEdit edit = tvm_stage_edit(args);
    TvmExpr *axis = tvm_arg_node(args, 2, TVM_NODE_Var);
    int64_t position = tvm_stage_expect_loop(edit.primitive, &edit.stage, axis);
    if (tvm_loop_intrinsic(tvm_stage_loop(&edit.stage, position)))
        tvm_stage_refuse(&edit, "the loop '%s' is already tensorized", tvm_te_axis_name(axis));
    return add_hint(&edit, axis, tvm_arg_node(args, 3, TVM_NODE_TensorIntrin));
}

static const TvmStorage *whole_storage(const TvmNest *nest, const TvmNode *tensor) {
    const TvmStorage *storage = tvm_table_get(nest->whole_tensors, tensor);
    if (storage) return storage;
    tvm_raise("prefetch: stage '%s': '%s' is no longer stored whole; remove the prefetch",
              tvm_te_name(nest->storage->stage->tensor), tvm_te_name(tensor));
}

static TvmStmt *prefetch_at(const TvmStorage *storage, const TvmArray *positions, int locality) {
    return TVM_NEW(Prefetch, .buffer = storage->buffer,
                   .indices = tvm_storage_indices(storage, positions), .locality = locality);
}

/* An element of a later iteration is needed soon. Any other stays out of the first cache. */
static TvmStmt *prefetch_element(const TvmNest *nest, int64_t level,
                                 const TvmPrefetchHintNode *hint) {
    TvmExpr *element = tvm_nest_expand(nest, -1, tvm_substitute(hint->target, nest->positions));
    for (int64_t inner = level + 1; inner < nest->loop_count; inner++) {
        element = tvm_substitute_one(element, nest->loops[inner].var, tvm_int(0));
    }
    TvmVector *vars = tvm_collect(element, TVM_NODE_Var);
    for (int64_t i = 0; i < vars->count; i++) {
        if (!TVM_CAST(Var, vars->items[i])->extent) continue;
        tvm_raise("prefetch: stage '%s' has no axis '%s'; index the element with its own",
                  tvm_te_name(nest->storage->stage->tensor), tvm_te_axis_name(vars->items[i]));
    }
    const TvmReadNode *read = TVM_CAST(Read, element);
    return prefetch_at(whole_storage(nest, read->tensor), read->indices,
                       hint->offset > 0 ? KEEP_IN_EVERY_CACHE : KEEP_BEYOND_FIRST_CACHE);
}

static TvmStmt *prefetch_region(const TvmNest *nest, TvmNode *tensor, const TvmStmt *body) {
    const TvmStorage *storage = whole_storage(nest, tensor);
    const TvmSpan *spans = tvm_spans_read(TVM_LIST(tensor), body, tvm_analyzer());
    int64_t rank = TVM_CAST(TeTensor, tensor)->shape->count;
    int64_t line = CACHE_LINE_BYTES * 8 / tensor->dtype.bits;
    TvmExpr **vars = TVM_ALLOCATE(TvmExpr *, rank), **positions = TVM_ALLOCATE(TvmExpr *, rank);
    for (int64_t axis = 0; axis < rank; axis++) {
        vars[axis] = tvm_var("ahead", TVM_INDEX);
        TvmExpr *step = tvm_int(axis == rank - 1 ? line : 1);
        positions[axis] = tvm_add(spans[axis].start, tvm_mul(vars[axis], step));
    }
    TvmStmt *statement = prefetch_at(storage, tvm_list(positions, rank), KEEP_IN_EVERY_CACHE);
    for (int64_t axis = rank - 1; axis >= 0; axis--) {
        int64_t step = axis == rank - 1 ? line : 1;
        TvmExpr *count =
            tvm_floordiv(tvm_add(spans[axis].extent, tvm_int(step - 1)), tvm_int(step));
        statement = tvm_for(vars[axis], tvm_int(0), count, TVM_LOOP_SERIAL, statement);
    }
    return statement;
}

static TvmStmt *add_prefetch(const TvmNest *nest, int64_t level, const TvmPrefetchHintNode *hint,
                             TvmStmt *body) {
    const TvmReadNode *element = TVM_AS(Read, hint->target);
    const TvmNode *tensor = fetched_tensor(hint->target);
    if (tvm_stage_reads(nest->storage->stage, tensor) && !tvm_mentions(body, tensor)) return body;
    for (int64_t outer = 0; outer <= level; outer++) {
        if (nest->loops[outer].plan->kind != TVM_LOOP_VECTORIZED) continue;
        tvm_raise("prefetch: stage '%s': choose a loop outside the vectorized loop '%s'",
                  tvm_te_name(nest->storage->stage->tensor),
                  tvm_te_axis_name(nest->loops[outer].plan->axis));
    }
    TvmStmt *fetch =
        element ? prefetch_element(nest, level, hint) : prefetch_region(nest, hint->target, body);
    /* A prefetch may look out of range, and must not fail there. */
    fetch = tvm_rewrite(tvm_nest_expand(nest, -1, fetch), tvm_without_check, NULL);
    TvmExpr *var = nest->loops[level].var;
    fetch = tvm_substitute_one(fetch, var, tvm_add(var, tvm_int(hint->offset)));
    return tvm_seq(TVM_LIST(fetch, body));
}

TvmStmt *tvm_nest_add_prefetches(const TvmNest *nest, int64_t level, TvmStmt *body) {
    const TvmArray *hints = nest->loops[level].plan->hints;
    for (int64_t i = hints->count - 1; i >= 0; i--) {
        const TvmPrefetchHintNode *hint = TVM_AS(PrefetchHint, tvm_at(hints, i));
        if (hint) body = add_prefetch(nest, level, hint, body);
    }
    return body;
}

/* How many stores a statement is once its unrolled loops are written out; -1 with other loops. */
static int64_t straight_steps(const TvmStmt *body) {
    TvmVector *loops = tvm_collect(body, TVM_NODE_For);
    double steps = (double)tvm_collect(body, TVM_NODE_Store)->count;
    for (int64_t i = 0; i < loops->count; i++) {
        const TvmForNode *loop = loops->items[i];
        if (loop->kind == TVM_LOOP_VECTORIZED) continue;
        if (loop->kind != TVM_LOOP_UNROLLED) return -1;
        steps *= (double)TVM_CAST(IntImm, loop->extent)->value;
    }
    return steps < INT32_MAX ? (int64_t)steps : -1;
}

static TvmNode *unroll_if_short(TvmNode *node, void *most_steps) {
    const TvmForNode *loop = TVM_AS(For, node);
    int64_t trips = 0;
    if (!loop || loop->kind != TVM_LOOP_SERIAL || !tvm_int_value(loop->extent, &trips)) return node;
    int64_t steps = straight_steps(loop->body);
    if (steps <= 0 || trips > *(const int64_t *)most_steps / steps) return node;
    return tvm_for(loop->var, loop->min, loop->extent, TVM_LOOP_UNROLLED, loop->body);
}

TvmStmt *tvm_nest_add_pragmas(const TvmNest *nest, int64_t level, TvmStmt *loop) {
    const TvmArray *hints = nest->loops[level].plan->hints;
    for (int64_t i = hints->count - 1; i >= 0; i--) {
        const TvmPragmaNode *pragma = TVM_AS(Pragma, tvm_at(hints, i));
        if (!pragma) continue;
        int64_t most_steps = pragma->value.as_int;
        loop = strcmp(pragma->key->data, "auto_unroll_max_step") == 0
                   ? tvm_rewrite(loop, unroll_if_short, &most_steps)
                   : TVM_NEW(Pragma, .key = pragma->key, .value = pragma->value, .body = loop);
    }
    return loop;
}
