/* csrc/te/lowering/hints.c: put a loop's prefetches and pragmas into its statement.
 *
 *   prefetch(A, i, 2):   for i: for each cache line of A that iteration i + 2 reads: prefetch it
 *   prefetch(A(e), i):   for i: prefetch A(e)
 */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "te/lowering/nest.h"

#include <string.h>

enum { CACHE_LINE_BYTES = 64, KEEP_IN_EVERY_CACHE = 3, KEEP_BEYOND_FIRST_CACHE = 2 };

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
    const TvmNode *tensor = tvm_fetched_tensor(hint->target);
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
