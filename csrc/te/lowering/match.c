/* csrc/te/lowering/match.c: match a stage's inner loops with the formula of a tensor intrinsic.
 *
 *   loops:      for j_inner, for k_inner: C(i, j) = sum(A(i, k) * B(j, k))
 *   intrinsic:  c(j) = sum(a(k) * b(j, k))
 *   match:      a is A from (i, k_outer * 8), and b is B from (j_outer * 4, k_outer * 8)
 *
 * The spatial loops stand for the intrinsic's axes, in order, and the reduce loops likewise. */
#include "te/lowering/match.h"

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"

typedef struct Matcher {
    const TvmNest *nest;
    TvmMatch *match;
    TvmTable *partners; /* a node of the intrinsic's formula -> the stage's in its place */
} Matcher;

static _Noreturn TVM_PRINTF(2) void refuse(const Matcher *matcher, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *reason = tvm_format_list(format, arguments);
    va_end(arguments);
    tvm_raise("tensorize: stage '%s': the loops from '%s' inwards do not match '%s': %s",
              tvm_te_name(matcher->nest->storage->stage->tensor),
              tvm_te_axis_name(matcher->nest->loops[matcher->match->level].plan->axis),
              tvm_te_name(matcher->match->intrin->tensor), reason);
}

static void check_loops(const Matcher *matcher) {
    const TvmNest *nest = matcher->nest;
    for (int64_t level = 0; level < nest->loop_count; level++) {
        const TvmNestLoop *loop = &nest->loops[level];
        const char *name = tvm_te_axis_name(loop->plan->axis);
        bool is_inside = level >= matcher->match->level;
        if (loop->plan->kind == TVM_LOOP_VECTORIZED && (!is_inside || loop->is_reduce))
            refuse(matcher, "'%s' is vectorized; leave the vectors to the intrinsic", name);
        if (loop->plan->thread && (is_inside || loop->is_reduce))
            refuse(matcher, "'%s' is bound; bind only spatial loops outside them", name);
        if (level > matcher->match->level && tvm_loop_intrinsic(loop->plan))
            refuse(matcher, "'%s' is tensorized too; choose one of the two", name);
        if (is_inside && loop->plan->axis == nest->storage->stage->accumulate_axis)
            refuse(matcher, "the reduction accumulates at '%s'; choose a loop outside them", name);
        matcher->match->is_resumed |= !is_inside && loop->is_reduce && !tvm_is_int(loop->extent, 1);
    }
}

/* Whether a split gave the loop its extent, whatever part of the tensor is computed. */
static bool has_own_extent(const TvmStageNode *stage, const TvmExpr *axis) {
    for (int64_t i = 0; i < stage->relations->count; i++) {
        const TvmSplitNode *split = TVM_AS(Split, tvm_at(stage->relations, i));
        if (split && axis == (split->by_parts ? split->outer : split->inner)) return true;
    }
    return tvm_te_is_reduce_axis(axis);
}

static void pair_axes(const Matcher *matcher, const TvmArray *axes, bool is_reduce, bool is_placed,
                      TvmTable *values) {
    const TvmNest *nest = matcher->nest;
    TvmVector *loops = tvm_vector();
    for (int64_t level = matcher->match->level; level < nest->loop_count; level++) {
        if (nest->loops[level].is_reduce == is_reduce) tvm_vector_push(loops, &nest->loops[level]);
    }
    if (loops->count != axes->count) {
        refuse(matcher, "%d of them are %s loops, but it has %d such axes; split and reorder first",
               (int)loops->count, is_reduce ? "reduce" : "spatial", (int)axes->count);
    }
    for (int64_t i = 0; i < axes->count; i++) {
        const TvmNestLoop *loop = loops->items[i];
        const TvmVarNode *axis = TVM_CAST(Var, tvm_at(axes, i));
        bool is_known = is_placed || has_own_extent(nest->storage->stage, loop->plan->axis);
        if (is_known && !tvm_node_equal(loop->extent, axis->extent)) {
            refuse(matcher, "'%s' has the extent %s, but its axis '%s' has %s; split by that",
                   tvm_te_axis_name(loop->plan->axis), tvm_node_text(loop->extent),
                   axis->name->data, tvm_node_text(axis->extent));
        }
        tvm_table_set(values, axis, tvm_add(axis->min, loop->var));
    }
}

/* Whether an index is the same throughout the replaced loops, and safe to compute before them. */
static bool is_offset(const Matcher *matcher, const TvmExpr *index) {
    for (int64_t level = matcher->match->level; level < matcher->nest->loop_count; level++) {
        if (tvm_mentions(index, matcher->nest->loops[level].var)) return false;
    }
    return !tvm_holds_kind(index, TVM_NODE_Read) && !tvm_holds_kind(index, TVM_NODE_Call) &&
           !index->has_calls;
}

/* The intrinsic's axes run along some of the tensor's, in order, and the last ones that fit. */
static bool find_window(const Matcher *matcher, const TvmReadNode *own, const TvmArray *theirs,
                        TvmWindow *window) {
    TvmVector *origin = tvm_vector_from_list(own->indices);
    int64_t left = theirs->count;
    window->axes = TVM_ALLOCATE(int64_t, left);
    for (int64_t axis = origin->count - 1; axis >= 0; axis--) {
        TvmExpr *index = tvm_nest_expand(matcher->nest, matcher->match->level, origin->items[axis]);
        TvmExpr *offset =
            left > 0 ? tvm_simplify(tvm_analyzer(), tvm_sub(index, tvm_at(theirs, left - 1)))
                     : NULL;
        if (offset && is_offset(matcher, offset)) {
            window->axes[--left] = axis;
        } else {
            offset = tvm_simplify(tvm_analyzer(), index);
            if (!is_offset(matcher, offset)) return false;
        }
        origin->items[axis] = offset;
    }
    window->tensor = own->tensor;
    window->origin = tvm_vector_to_list(origin);
    return left == 0;
}

TvmArray *tvm_window_indices(const TvmWindow *window, const TvmArray *indices) {
    TvmVector *result = tvm_vector_from_list(window->origin);
    for (int64_t i = 0; i < indices->count; i++) {
        void **index = &result->items[window->axes[i]];
        *index = tvm_add(*index, tvm_at(indices, i));
    }
    return tvm_vector_to_list(result);
}

static bool is_in_window(const Matcher *matcher, const TvmReadNode *own, const TvmArray *theirs,
                         const TvmWindow *window) {
    const TvmArray *expected = tvm_window_indices(window, theirs);
    bool fits = own->tensor == window->tensor;
    for (int64_t i = 0; fits && i < expected->count; i++) {
        TvmExpr *index =
            tvm_nest_expand(matcher->nest, matcher->match->level, tvm_at(own->indices, i));
        fits = tvm_is_int(tvm_simplify(tvm_analyzer(), tvm_sub(index, tvm_at(expected, i))), 0);
    }
    return fits;
}

static void match_element(const Matcher *matcher, const TvmExpr *own, const TvmExpr *theirs,
                          TvmWindow *window) {
    const TvmArray *indices = TVM_CAST(Read, theirs)->indices;
    if (window->tensor ? is_in_window(matcher, TVM_CAST(Read, own), indices, window)
                       : find_window(matcher, TVM_CAST(Read, own), indices, window))
        return;
    refuse(matcher, "%s is not %s at one plain offset; reorder the loops, or copy to its layout",
           tvm_node_text(own), tvm_node_text(theirs));
}

static void match_reads(const Matcher *matcher, TvmNode *own, TvmNode *theirs) {
    if (tvm_table_get(matcher->partners, theirs)) return;
    tvm_table_set(matcher->partners, theirs, own);
    const TvmVector *own_children = tvm_children(own), *their_children = tvm_children(theirs);
    const TvmReadNode *read = TVM_AS(Read, theirs);
    if (tvm_kind(own) != tvm_kind(theirs) || !tvm_dtype_equal(own->dtype, theirs->dtype) ||
        (!read && own_children->count != their_children->count)) {
        refuse(matcher, "they compute the %s %s where it has the %s %s; write the two alike",
               tvm_dtype_text(own->dtype), tvm_node_text(own), tvm_dtype_text(theirs->dtype),
               tvm_node_text(theirs));
    }
    if (read) {
        int64_t input = tvm_list_find(matcher->match->intrin->inputs, read->tensor);
        match_element(matcher, own, theirs, &matcher->match->windows[input]);
    }
    for (int64_t i = 0; !read && i < own_children->count; i++) {
        match_reads(matcher, own_children->items[i], their_children->items[i]);
    }
}

static TvmNode *partner_of_read(TvmNode *node, void *partners) {
    TvmNode *partner = TVM_IS(Read, node) ? tvm_table_get(partners, node) : NULL;
    return partner ? partner : node;
}

static void match_formula(const Matcher *matcher, TvmExpr *own, TvmExpr *theirs) {
    const TvmReduceNode *own_reduce = tvm_te_find_reduce(own), *reduce = TVM_AS(Reduce, theirs);
    if (!own_reduce != !reduce) refuse(matcher, "only one of the two is a reduction");
    if (TVM_IS(Group, reduce ? own_reduce->source : own))
        refuse(matcher, "they compute several values; give each its own te.compute");
    if (reduce && !tvm_node_equal(own_reduce->reducer, reduce->reducer)) {
        refuse(matcher, "they reduce by the %s '%s', and it by the %s '%s'",
               tvm_dtype_text(own_reduce->source->dtype),
               TVM_CAST(Reducer, own_reduce->reducer)->name->data,
               tvm_dtype_text(reduce->source->dtype),
               TVM_CAST(Reducer, reduce->reducer)->name->data);
    }
    own = reduce ? own_reduce->source : own;
    theirs = reduce ? reduce->source : theirs;
    match_reads(matcher, own, theirs);
    if (tvm_node_equal(own, tvm_rewrite(theirs, partner_of_read, matcher->partners))) return;
    refuse(matcher, "they compute %s, and it %s; write the two alike", tvm_node_text(own),
           tvm_node_text(theirs));
}

static TvmExpr *element_at_axes(TvmNode *tensor, TvmArray *axes, const TvmTable *values) {
    return tvm_substitute(tvm_te_read(tensor, axes), values);
}

TvmMatch *tvm_match_intrinsic(const TvmNest *nest, bool is_placed) {
    int64_t level = tvm_stage_tensorized_loop(nest->storage->stage);
    if (level < 0) return NULL;
    const TvmTensorIntrinNode *intrin = tvm_loop_intrinsic(nest->loops[level].plan);
    const TvmComputeOpNode *op = TVM_CAST(ComputeOp, TVM_CAST(TeTensor, intrin->tensor)->op);
    TvmMatch *match = TVM_ALLOCATE(TvmMatch, 1);
    *match = (TvmMatch){intrin, level, false, TVM_ALLOCATE(TvmWindow, intrin->buffers->count)};
    Matcher matcher = {nest, match, tvm_table()};
    check_loops(&matcher);
    TvmTable *values = tvm_table();
    pair_axes(&matcher, op->axis, false, is_placed, values);
    pair_axes(&matcher, op->reduce_axis, true, is_placed, values);
    match_formula(&matcher, nest->value, tvm_substitute(op->body, values));
    if (match->is_resumed && !intrin->update)
        refuse(&matcher, "a reduce loop stands outside them, so it needs an update");
    if (TVM_IS(Reduce, op->body)) return match;
    const TvmStageNode *stage = nest->storage->stage;
    match_element(&matcher, element_at_axes(stage->tensor, stage->axis, nest->positions),
                  element_at_axes(intrin->tensor, op->axis, values),
                  &match->windows[intrin->inputs->count]);
    return match;
}
