/* csrc/tir/gpu/barriers.c: puts a barrier between the accesses by which threads pass values.
 *
 *   before:  for k { S[t] = A[k][t];  sum[0] += S[31 - t] }
 *   after:   for k { barrier();  S[t] = A[k][t];  barrier();  sum[0] += S[31 - t] }
 *
 * Each statement is summed up by the accesses before its first barrier and after its last. Two
 * accesses of a buffer conflict if one writes, unless an index tells them apart for all threads. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/visit.h"
#include "tir/facts.h"
#include "tir/gpu/passes.h"

typedef struct Touch {
    TvmAccess access;
    const TvmNode *statement;
    bool commutes; /* with any other that does: atomic adds, and a warp's steps on its tile */
} Touch;

typedef struct Summary {
    TvmStmt *statement;
    TvmVector *first, *last; /* Touches */
    bool always_waits;
} Summary;

typedef struct Placer {
    TvmVariance *variance;
    TvmTable *ordered; /* the global buffers that are both read and written */
    bool fences_global;
    int steering; /* the axes that decide whether the statement in hand is reached */
} Placer;

/* Outside its loop, a variable no longer stands for one value. */
enum { UNSETTLED = 0100 };

/* ---- Conflicts ---- */

static bool always_differ(const Placer *placer, TvmExpr *a, TvmExpr *b) {
    if (a->dtype.lanes > 1 || b->dtype.lanes > 1 || !tvm_is_pure(a) || !tvm_is_pure(b))
        return false;
    if (tvm_variance_of(placer->variance, tvm_sub(a, b)) & ~TVM_BY_BLOCK) return false;
    const TvmFloorModNode *slot = TVM_AS(FloorMod, a), *other = TVM_AS(FloorMod, b);
    TvmExpr *gap = slot && other && tvm_node_equal(slot->b, other->b)
                       ? tvm_floormod(tvm_sub(slot->a, other->a), slot->b)
                       : tvm_sub(a, b);
    gap = tvm_simplify(tvm_analyzer(), gap);
    return TVM_IS(IntImm, gap) && !tvm_is_int(gap, 0);
}

static bool conflict(const Placer *placer, const Touch *a, const Touch *b, bool is_next_trip) {
    const TvmAccess *earlier = &a->access, *later = &b->access;
    if (earlier->buffer != later->buffer || (a->commutes && b->commutes)) return false;
    if (TVM_IS(Pragma, a->statement)) return earlier->writes || later->writes;
    /* The trips of a loop that fills a buffer write other elements. */
    if (earlier->writes == later->writes && (!later->writes || is_next_trip)) return false;
    if (earlier->indices->count != later->indices->count) return true;
    bool is_update = a->statement == b->statement;
    for (int64_t i = 0; i < later->indices->count; i++) {
        TvmExpr *index = tvm_at(earlier->indices, i), *other = tvm_at(later->indices, i);
        if (always_differ(placer, index, other)) return false;
        is_update = is_update && tvm_node_equal(index, other);
    }
    return !is_update;
}

static const Touch *find_conflict(const Placer *placer, const TvmVector *earlier,
                                  const TvmVector *later, bool is_next_trip) {
    for (int64_t i = 0; i < earlier->count; i++) {
        for (int64_t j = 0; j < later->count; j++) {
            if (conflict(placer, earlier->items[i], later->items[j], is_next_trip))
                return later->items[j];
        }
    }
    return NULL;
}

static TvmStmt *barrier_for(const Placer *placer, const Touch *touch) {
    if (placer->steering & TVM_BY_THREAD) {
        tvm_raise("the threads need a barrier before %.200s, but not all of them get there; move "
                  "the condition that depends on the thread inwards, to the stores",
                  tvm_node_text(tvm_load(touch->access.buffer, touch->access.indices, NULL)));
    }
    return TVM_NEW(Barrier, .fences_global = placer->fences_global);
}

/* ---- Summaries ---- */

typedef struct Gathering {
    const Placer *placer;
    const TvmNode *statement;
    TvmVector *touches;
} Gathering;

static void gather(TvmNode *node, void *data) {
    const Gathering *gathering = data;
    const TvmNode *binder = tvm_binder(node);
    if (TVM_IS(Var, binder)) tvm_set_variance(gathering->placer->variance, binder, UNSETTLED);
    Touch touch = {.statement = gathering->statement, .commutes = TVM_IS(AtomicAdd, node)};
    if (!tvm_as_touch(node, &touch.access) || tvm_is_private(touch.access.buffer)) return;
    if (tvm_scope_of(touch.access.buffer) == TVM_SCOPE_GLOBAL &&
        !tvm_table_get(gathering->placer->ordered, touch.access.buffer))
        return;
    const TvmTileMultiplyNode *tiles = TVM_AS(TileMultiply, gathering->statement);
    touch.commutes |= tiles && tvm_mentions(tiles->c, touch.access.buffer);
    Touch *kept = TVM_ALLOCATE(Touch, 1);
    *kept = touch;
    tvm_vector_push(gathering->touches, kept);
}

static Summary without_barrier(const Placer *placer, TvmNode *node) {
    Gathering gathering = {placer, node, tvm_vector()};
    tvm_walk(node, gather, &gathering);
    return (Summary){node, gathering.touches, gathering.touches, false};
}

static TvmVector *joined(const TvmVector *a, const TvmVector *b) {
    TvmVector *both = tvm_vector();
    for (int64_t i = 0; i < a->count + b->count; i++)
        tvm_vector_push(both, i < a->count ? a->items[i] : b->items[i - a->count]);
    return both;
}

static Summary after_barrier(TvmStmt *barrier, Summary summary) {
    return (Summary){tvm_seq(TVM_LIST(barrier, summary.statement)), tvm_vector(), summary.last,
                     true};
}

/* Both in a row. Its statement is only the second, with any barrier that it needs before it. */
static Summary follow(const Placer *placer, Summary earlier, Summary later) {
    const Touch *touch = find_conflict(placer, earlier.last, later.first, false);
    if (touch) later = after_barrier(barrier_for(placer, touch), later);
    return (Summary){later.statement,
                     earlier.always_waits ? earlier.first : joined(earlier.first, later.first),
                     later.always_waits ? later.last : joined(earlier.last, later.last),
                     earlier.always_waits || later.always_waits};
}

static Summary summarize(Placer placer, TvmStmt *node);

static Summary summarize_sequence(Placer placer, const TvmArray *statements) {
    Summary all = without_barrier(&placer, tvm_nothing());
    TvmVector *placed = tvm_vector();
    for (int64_t i = 0; i < statements->count; i++) {
        all = follow(&placer, all, summarize(placer, tvm_at(statements, i)));
        tvm_vector_push(placed, all.statement);
    }
    all.statement = tvm_seq(tvm_vector_to_list(placed));
    return all;
}

/* A body, after the expression that its statement evaluates first. */
static Summary summarize_body(Placer placer, TvmExpr *heading, TvmStmt *body) {
    return follow(&placer, without_barrier(&placer, heading), summarize(placer, body));
}

static Summary summarize_for(Placer placer, TvmForNode loop) {
    Summary body = summarize(placer, loop.body);
    tvm_set_variance(placer.variance, loop.var, UNSETTLED);
    const Touch *touch =
        tvm_is_int(loop.extent, 1) ? NULL : find_conflict(&placer, body.last, body.first, true);
    if (touch) body = after_barrier(barrier_for(&placer, touch), body);
    body = follow(&placer, without_barrier(&placer, tvm_add(loop.min, loop.extent)), body);
    loop.body = body.statement;
    body.statement = tvm_node_make(TVM_NODE_For, &loop);
    body.always_waits &= TVM_IS(IntImm, loop.extent) && TVM_CAST(IntImm, loop.extent)->value > 0;
    return body;
}

static Summary summarize_while(Placer placer, const TvmWhileNode *loop) {
    Summary body = summarize_body(placer, loop->condition, loop->body);
    const Touch *touch = find_conflict(&placer, body.last, body.first, true);
    if (touch) body.statement = tvm_seq(TVM_LIST(body.statement, barrier_for(&placer, touch)));
    TvmVector *tested = without_barrier(&placer, loop->condition).first;
    return (Summary){TVM_NEW(While, .condition = loop->condition, .body = body.statement),
                     body.first, touch ? tested : joined(body.last, tested), false};
}

static Summary summarize_if(Placer placer, const TvmIfNode *branch) {
    Summary taken = summarize_body(placer, branch->condition, branch->if_true);
    Summary other = summarize_body(placer, branch->condition,
                                   branch->if_false ? branch->if_false : tvm_nothing());
    return (Summary){tvm_if(branch->condition, taken.statement, other.statement),
                     joined(taken.first, other.first), joined(taken.last, other.last),
                     taken.always_waits && other.always_waits};
}

static Summary summarize_let(Placer placer, const TvmLetNode *let) {
    Summary body = summarize_body(placer, let->value, let->body);
    tvm_set_variance(placer.variance, let->var, UNSETTLED);
    body.statement = tvm_let(let->var, let->value, body.statement);
    return body;
}

static TvmNode *replace_statement(TvmNode *child, void *body) {
    return tvm_is_stmt(child) ? body : child;
}

/* Threads that took different copies of a Specialize would wait at different barriers. */
static Summary summarize_wrapper(Placer placer, TvmStmt *wrapper, TvmStmt *body) {
    Summary summary = summarize(placer, body);
    if (!TVM_IS(Specialize, wrapper) || !tvm_threads_meet(summary.statement))
        summary.statement = tvm_mutate_children(wrapper, replace_statement, summary.statement);
    return summary;
}

static Summary summarize_cooperation(const Placer *placer, TvmStmt *statement) {
    bool is_whole_block = TVM_IS(Barrier, statement) || TVM_IS(Allreduce, statement);
    if (placer->steering & (is_whole_block ? TVM_BY_THREAD : TVM_BY_THREAD_X)) {
        tvm_raise("%.200s is for all threads at once, but it is under a condition or in a loop "
                  "that depends on the thread",
                  tvm_node_text(statement));
    }
    if (!TVM_IS(Barrier, statement)) return without_barrier(placer, statement);
    if (placer->fences_global) statement = TVM_NEW(Barrier, .fences_global = true);
    return (Summary){statement, tvm_vector(), tvm_vector(), true};
}

static Summary summarize(Placer placer, TvmStmt *node) {
    tvm_check_depth();
    placer.steering |= tvm_variance_enter(placer.variance, node);
    if (tvm_is_cooperative(node)) return summarize_cooperation(&placer, node);
    switch (tvm_kind(node)) {
    case TVM_NODE_Seq: return summarize_sequence(placer, TVM_CAST(Seq, node)->statements);
    case TVM_NODE_For:
        if (TVM_CAST(For, node)->kind == TVM_LOOP_VECTORIZED) break;
        return summarize_for(placer, *TVM_CAST(For, node));
    case TVM_NODE_While: return summarize_while(placer, TVM_CAST(While, node));
    case TVM_NODE_If: return summarize_if(placer, TVM_CAST(If, node));
    case TVM_NODE_Let: return summarize_let(placer, TVM_CAST(Let, node));
    case TVM_NODE_Allocate: return summarize_wrapper(placer, node, TVM_CAST(Allocate, node)->body);
    case TVM_NODE_Specialize:
        return summarize_wrapper(placer, node, TVM_CAST(Specialize, node)->body);
    case TVM_NODE_Pragma:
        if (tvm_is_pragma(node, TVM_INDEPENDENT)) break;
        return summarize_wrapper(placer, node, TVM_CAST(Pragma, node)->body);
    default: break;
    }
    return without_barrier(&placer, node);
}

/* ---- The kernel ---- */

static void find_ordered(Placer *placer, const TvmStmt *body) {
    TvmVector *written = tvm_buffers_written(body), *loads = tvm_collect(body, TVM_NODE_Load);
    /* Independent loops may each write the same buffer, and the last must win. */
    bool has_phases = false;
    const TvmVector *pragmas = tvm_collect(body, TVM_NODE_Pragma);
    for (int64_t i = 0; i < pragmas->count; i++)
        has_phases |= tvm_is_pragma(pragmas->items[i], TVM_INDEPENDENT);
    for (int64_t i = 0; i < written->count; i++) {
        bool is_ordered = has_phases;
        for (int64_t j = 0; j < loads->count; j++)
            is_ordered |= TVM_CAST(Load, loads->items[j])->buffer == written->items[i];
        if (!is_ordered || tvm_scope_of(written->items[i]) != TVM_SCOPE_GLOBAL) continue;
        tvm_table_set(placer->ordered, written->items[i], written->items[i]);
        placer->fences_global = true;
    }
}

TvmStmt *tvm_place_barriers(TvmStmt *kernel, bool orders_global) {
    TvmLaunch launch = tvm_launch_of(kernel);
    if (tvm_launch_threads(&launch) == 1) return kernel;
    Placer placer = {tvm_variance(&launch), tvm_table(), false, 0};
    if (orders_global) find_ordered(&placer, launch.body);
    if (!placer.fences_global && !tvm_threads_meet(launch.body)) return kernel;
    launch.body = summarize(placer, launch.body).statement;
    return tvm_launch_statement(&launch);
}
