/* csrc/tir/analysis/races.c: finds a parallel or vectorized loop whose iterations may conflict.
 *
 * The body is taken twice, with variables of its own each time, for an earlier iteration and a
 * later one. Each write of either must provably miss each access of the other. A loop needs no
 * proof if it touches shared memory just as one that is already known to be safe. */
#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/register.h"
#include "ir/visit.h"
#include "tir/analysis/access.h"
#include "tir/analysis/paths.h"
#include "tir/bindings.h"
#include "tir/facts.h"
#include "tir/flatten.h"
#include "tir/gpu/passes.h"

/* ---- What a loop shares ---- */

static void note_shared(TvmNode *node, void *shared) {
    TvmAccess access;
    if (tvm_as_touch(node, &access) && access.writes)
        tvm_table_set(shared, access.buffer, access.buffer);
    if (TVM_IS(Allocate, node)) tvm_table_set(shared, TVM_CAST(Allocate, node)->buffer, NULL);
}

/* The buffers that the loop writes, and does not allocate. */
static TvmTable *shared_buffers(const TvmForNode *loop) {
    TvmTable *shared = tvm_table();
    tvm_walk(loop->body, note_shared, shared);
    return shared;
}

static TvmNode *as_serial(TvmNode *node, void *data) {
    (void)data;
    const TvmForNode *loop = TVM_AS(For, node);
    return loop ? tvm_for(loop->var, loop->min, loop->extent, TVM_LOOP_SERIAL, loop->body) : node;
}

static TvmNode *without_detail(TvmNode *node, void *shared) {
    const TvmStoreNode *store = TVM_AS(Store, node);
    if (!store) return as_serial(node, NULL);
    const TvmVector *read = tvm_collect(store->value, TVM_NODE_Buffer);
    for (int64_t i = 0; i < read->count; i++) {
        if (tvm_table_get(shared, read->items[i])) return node;
    }
    return tvm_store(store->buffer, store->indices, tvm_int_of(store->value->dtype, 0),
                     store->predicate);
}

/* The loop, without the kinds of its inner loops and the values that read nothing shared. */
static TvmNode *footprint(const TvmForNode *loop) {
    TvmStmt *body = tvm_rewrite(loop->body, without_detail, shared_buffers(loop));
    return tvm_for(loop->var, loop->min, loop->extent, loop->kind, body);
}

/* ---- One iteration ---- */

typedef struct Touch {
    TvmAccess access;
    const TvmPath *path;
    bool is_atomic;
} Touch;

typedef struct Iteration {
    const TvmTable *shared;
    TvmExpr *var;
    TvmVector *touches;
} Iteration;

static TvmExpr *copy_of(const TvmExpr *var) {
    return tvm_var(TVM_CAST(Var, var)->name->data, var->dtype);
}

static TvmNode *with_own_variable(TvmNode *node, void *data) {
    (void)data;
    const TvmForNode *loop = TVM_AS(For, node);
    const TvmLetNode *let = TVM_AS(Let, node);
    const TvmBindNode *bind = TVM_AS(Bind, node);
    if (!loop && !let && !bind) return node;
    TvmExpr *old = loop ? loop->var : let ? let->var : bind->var, *var = copy_of(old);
    TvmNode *body = tvm_substitute_one(loop ? loop->body : let ? let->body : bind->body, old, var);
    if (loop) return tvm_for(var, loop->min, loop->extent, loop->kind, body);
    return tvm_let_or_bind(var, let ? let->value : bind->value, body);
}

static void note_touch(const TvmNode *node, const TvmPath *path, void *data) {
    const Iteration *iteration = data;
    TvmAccess access;
    if (!tvm_as_touch(node, &access) || !tvm_table_get(iteration->shared, access.buffer)) return;
    Touch *touch = TVM_ALLOCATE(Touch, 1);
    *touch = (Touch){access, path, TVM_IS(AtomicAdd, node)};
    tvm_vector_push(iteration->touches, touch);
}

static Iteration iteration_of(TvmNode *loop) {
    TvmNode *copy = tvm_rewrite(loop, with_own_variable, NULL);
    Iteration iteration = {shared_buffers(TVM_CAST(For, loop)), TVM_CAST(For, copy)->var,
                           tvm_vector()};
    tvm_visit_with_paths(copy, note_touch, &iteration);
    return iteration;
}

/* ---- Two iterations ---- */

/* A scalar that takes each value of the index, or NULL if memory or a gather decides it. */
static TvmExpr *any_lane(TvmAnalyzer *analyzer, TvmExpr *index) {
    index = tvm_rewrite(index, tvm_without_check, NULL);
    if (!tvm_is_pure(index)) return NULL;
    const TvmRampNode *ramp = TVM_AS(Ramp, index);
    if (!ramp) return index->dtype.lanes == 1 ? index : NULL;
    TvmExpr *lane = tvm_var("lane", TVM_INDEX);
    tvm_assume_range(analyzer, lane, tvm_int(0), tvm_int(index->dtype.lanes));
    return tvm_add(ramp->base, tvm_mul(lane, ramp->stride));
}

/* Iterations that take turns, as i does in `round * 16 + i`, differ in a remainder. */
static bool differ_in_remainder(TvmAnalyzer *analyzer, TvmExpr *a, TvmExpr *b) {
    const TvmVector *products = tvm_collect(a, TVM_NODE_Mul);
    for (int64_t i = 0; i < products->count; i++) {
        TvmExpr *step = TVM_CAST(Mul, products->items[i])->b;
        if (!TVM_IS(IntImm, step) || !tvm_dtype_equal(step->dtype, TVM_INDEX)) continue;
        TvmExpr *own = tvm_simplify(analyzer, tvm_floormod(a, step));
        if (tvm_prove(analyzer, tvm_lt(own, tvm_simplify(analyzer, tvm_floormod(b, step)))))
            return true;
    }
    return false;
}

static bool differ(TvmAnalyzer *analyzer, TvmExpr *a, TvmExpr *b) {
    a = any_lane(analyzer, a);
    b = any_lane(analyzer, b);
    return a && b &&
           (tvm_prove(analyzer, tvm_lt(a, b)) || tvm_prove(analyzer, tvm_lt(b, a)) ||
            tvm_prove(analyzer, tvm_ne(a, b)) || differ_in_remainder(analyzer, a, b));
}

static bool miss(TvmAnalyzer *analyzer, const TvmAccess *a, const TvmAccess *b) {
    for (int64_t i = 0; a->indices->count == b->indices->count && i < a->indices->count; i++) {
        if (differ(analyzer, tvm_at(a->indices, i), tvm_at(b->indices, i))) return true;
    }
    return differ(analyzer, tvm_flat_offset(a->buffer, a->indices),
                  tvm_flat_offset(b->buffer, b->indices));
}

static const char *describe(const TvmAccess *access) {
    return tvm_node_text(tvm_load(access->buffer, access->indices, NULL));
}

static bool may_conflict(const Touch *a, const Touch *b) {
    return a->access.buffer == b->access.buffer && (a->access.writes || b->access.writes) &&
           !(a->is_atomic && b->is_atomic);
}

static bool are_apart(TvmAnalyzer *analyzer, TvmExpr *is_ordered, const Touch *a, const Touch *b,
                      void (*assume)(TvmAnalyzer *, const TvmPath *)) {
    size_t facts = tvm_analyzer_enter(analyzer);
    assume(analyzer, a->path);
    assume(analyzer, b->path);
    bool is_safe = tvm_prove(analyzer, tvm_not(is_ordered));
    tvm_assume(analyzer, is_ordered);
    is_safe = is_safe || miss(analyzer, &a->access, &b->access);
    tvm_analyzer_leave(analyzer, facts);
    return is_safe;
}

static const char *find_conflict(TvmAnalyzer *analyzer, TvmNode *loop) {
    Iteration earlier = iteration_of(loop), later = iteration_of(loop);
    TvmExpr *is_ordered = tvm_lt(earlier.var, later.var);
    for (int64_t i = 0; i < earlier.touches->count; i++) {
        for (int64_t j = 0; j < later.touches->count; j++) {
            const Touch *a = earlier.touches->items[i], *b = later.touches->items[j];
            /* Most proofs need no guard, and a peeled loop's many would use up the search. */
            if (!may_conflict(a, b) || are_apart(analyzer, is_ordered, a, b, tvm_assume_bindings) ||
                are_apart(analyzer, is_ordered, a, b, tvm_assume_path))
                continue;
            return tvm_format("one iteration %s %.200s, and a later one %s %.200s",
                              a->access.writes ? "writes" : "reads", describe(&a->access),
                              b->access.writes ? "writes" : "reads", describe(&b->access));
        }
    }
    return NULL;
}

/* ---- Functions ---- */

typedef struct Search {
    const TvmNode *func;
    TvmTable *safe; /* footprints */
    const char *fault;
} Search;

static const TvmForNode *as_concurrent_loop(const TvmNode *node) {
    const TvmForNode *loop = TVM_AS(For, node);
    if (!loop) return NULL;
    /* Barriers order the threads that meet. */
    if (tvm_is_thread_kind(loop->kind)) return tvm_threads_meet(loop->body) ? NULL : loop;
    bool is_concurrent = loop->kind != TVM_LOOP_SERIAL && loop->kind != TVM_LOOP_UNROLLED;
    return is_concurrent ? loop : NULL;
}

static void trust_loop(TvmNode *node, void *safe) {
    const TvmForNode *loop = as_concurrent_loop(node);
    if (loop) tvm_table_set(safe, footprint(loop), loop);
}

static void check_loop(const TvmNode *node, const TvmPath *path, void *data) {
    Search *search = data;
    const TvmForNode *loop = as_concurrent_loop(node);
    if (!loop || search->fault || tvm_table_get(search->safe, footprint(loop))) return;
    TvmAnalyzer *analyzer = tvm_func_analyzer(search->func);
    tvm_assume_path(analyzer, path);
    TvmStmt *body = tvm_inline_indices(loop->body);
    const char *conflict =
        find_conflict(analyzer, tvm_for(loop->var, loop->min, loop->extent, loop->kind, body));
    if (!conflict) return;
    search->fault = tvm_format("the %s loop '%s' may race: %s, which may be the same element",
                               tvm_enum_texts(TVM_FIELD_LoopKind)[loop->kind],
                               TVM_CAST(Var, loop->var)->name->data, conflict);
}

static void check_block_loop(const TvmNode *node, const TvmPath *path, void *data) {
    if (tvm_is_launch_loop(node) && !tvm_is_thread_kind(TVM_CAST(For, node)->kind))
        check_loop(node, path, data);
}

const char *tvm_find_race_of_blocks(const TvmNode *func, TvmStmt *statement) {
    Search search = {func, tvm_table_structural(), NULL};
    tvm_visit_with_paths(statement, check_block_loop, &search);
    return search.fault;
}

/* (func, a func whose loops are known to be safe or none): a message, or none. */
TVM_REGISTER(find_race, "tir.find_race") {
    Search search = {tvm_arg_node(args, 0, TVM_NODE_PrimFunc), tvm_table_structural(), NULL};
    tvm_walk(tvm_value_node(tvm_arg(args, 1)), trust_loop, search.safe);
    tvm_visit_with_paths(TVM_CAST(PrimFunc, search.func)->body, check_loop, &search);
    return tvm_value_object(search.fault ? tvm_string(search.fault) : NULL);
}

TVM_REGISTER(differ_in_loop_kinds_only, "tir.differ_in_loop_kinds_only") {
    TvmNode *a = tvm_rewrite(tvm_arg_node(args, 0, TVM_NODE_PrimFunc), as_serial, NULL);
    TvmNode *b = tvm_rewrite(tvm_arg_node(args, 1, TVM_NODE_PrimFunc), as_serial, NULL);
    return tvm_value_bool(tvm_node_equal(a, b));
}
