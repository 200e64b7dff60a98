/* csrc/tir/gpu/form_kernel.c: makes one launch of a statement's loops over blocks and threads.
 *
 *   before:  for b in blockIdx.x(n) { for i in threadIdx.x(16) { S[i] = ... }
 *                                     for j in threadIdx.x(32) { ... };  B[b] = S[0] }
 *   after:   for b in blockIdx.x(n) { for i in threadIdx.x(32) {
 *              if i < 16 { S[i] = ... };  ...;  if i == 0 { B[b] = S[0] } } }
 *
 * Each axis gets the longest extent that it is bound with. What several threads would store in one
 * place is left to the first. Both kinds of guard go on the innermost statements, so that they
 * never keep a thread from a barrier. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/register.h"
#include "ir/visit.h"
#include "tir/bindings.h"
#include "tir/facts.h"
#include "tir/gpu/passes.h"
#include "tir/passes.h"

/* ---- The launch ---- */

typedef struct Survey {
    TvmLaunch launch;
    TvmVector *inner; /* the variables that the statement binds */
} Survey;

static int axis_of(const TvmForNode *loop) {
    return (int)loop->kind - TVM_LOOP_BLOCK_X;
}

static const char *kind_text(int axis) {
    return tvm_enum_texts(TVM_FIELD_LoopKind)[TVM_LOOP_BLOCK_X + axis];
}

static const char *name_of(const TvmForNode *loop) {
    return TVM_CAST(Var, loop->var)->name->data;
}

static void add_to_launch(Survey *survey, const TvmForNode *loop) {
    bool is_thread = tvm_is_thread_kind(loop->kind);
    if (is_thread ? !TVM_IS(IntImm, loop->extent)
                  : !tvm_is_pure(loop->extent) || tvm_mentions_any(loop->extent, survey->inner)) {
        tvm_raise("the loop '%s' is bound to %s, so its extent must %s, but it is %s",
                  name_of(loop), kind_text(axis_of(loop)),
                  is_thread ? "be a constant" : "depend only on sizes",
                  tvm_node_text(loop->extent));
    }
    TvmExpr **extent = &survey->launch.extents[axis_of(loop)];
    TvmExpr **var = &survey->launch.vars[axis_of(loop)];
    if (!*var) {
        *var = loop->var;
        *extent = is_thread ? tvm_max(loop->extent, tvm_int(1)) : loop->extent;
    } else if (!tvm_node_equal(*extent, loop->extent)) {
        *extent = tvm_max(*extent, loop->extent);
    }
}

static void survey_statement(TvmNode *node, void *data) {
    Survey *survey = data;
    if (!tvm_is_stmt(node)) return;
    if (tvm_is_launch_loop(node)) add_to_launch(survey, TVM_CAST(For, node));
    if (TVM_IS(Var, tvm_binder(node))) tvm_vector_push(survey->inner, tvm_binder(node));
    tvm_visit_children(node, survey_statement, survey);
}

/* ---- Its body ---- */

typedef struct Place {
    const TvmLaunch *launch;
    TvmVariance *variance;
    TvmTable *births;                         /* the Place of each private buffer's Allocate */
    const TvmForNode *loops[TVM_LAUNCH_AXES]; /* the innermost around it, on each axis */
    TvmExpr *guard;                           /* that the thread is within those loops */
    int steering;                             /* the axes that decide whether it is reached */
} Place;

static TvmNode *form(TvmNode *node, void *data);

static TvmStmt *form_bound_loop(Place place, const TvmForNode *loop) {
    int axis = axis_of(loop);
    const TvmForNode *outer = place.loops[axis];
    if (outer && !tvm_prove(tvm_analyzer(), tvm_le(loop->extent, outer->extent))) {
        tvm_raise("the loop '%s' needs %s trips of %s, but it is inside '%s', which has only %s; "
                  "split it with { nparts = %s }",
                  name_of(loop), tvm_node_text(loop->extent), kind_text(axis), name_of(outer),
                  tvm_node_text(outer->extent), tvm_node_text(outer->extent));
    }
    TvmExpr *index = place.launch->vars[axis];
    if (!tvm_node_equal(loop->extent, place.launch->extents[axis]))
        place.guard = tvm_and(place.guard, tvm_lt(index, loop->extent));
    place.loops[axis] = loop;
    return form(tvm_substitute_one(loop->body, loop->var, tvm_add(loop->min, index)), &place);
}

static int variance_of_place(const Place *place, const TvmAccess *access) {
    int axes = tvm_variance_of(place->variance, access->predicate);
    for (int64_t i = 0; i < access->indices->count; i++)
        axes |= tvm_variance_of(place->variance, tvm_at(access->indices, i));
    return axes;
}

static void check_private_write(const Place *place, const TvmAccess *access) {
    const Place *birth = tvm_table_get(place->births, access->buffer);
    for (int axis = 0; birth && axis < TVM_LAUNCH_AXES; axis++) {
        if (!place->loops[axis] || birth->loops[axis] == place->loops[axis]) continue;
        if (!(variance_of_place(place, access) & (1 << axis))) continue;
        tvm_raise("each trip of '%s', which is bound to %s, writes a part of '%s', but that is "
                  "private to a thread; give it the scope \"%s\"",
                  name_of(place->loops[axis]), kind_text(axis),
                  TVM_CAST(Buffer, access->buffer)->name->data,
                  axis < TVM_FIRST_THREAD_AXIS ? "global" : "shared");
    }
}

/* The condition that this thread is the first of those that would all do the same write. */
static TvmExpr *is_first_writer(const Place *place, const TvmStmt *write, const TvmAccess *access) {
    static const int SHARERS[] = {[TVM_SCOPE_GLOBAL] = TVM_BY_BLOCK | TVM_BY_THREAD,
                                  [TVM_SCOPE_SHARED] = TVM_BY_THREAD,
                                  [TVM_SCOPE_WARP] = TVM_BY_THREAD_X};
    int distinct =
        TVM_IS(AtomicAdd, write) ? ~0 : place->steering | variance_of_place(place, access);
    TvmExpr *is_first = tvm_bool(true);
    for (int axis = 0; axis < TVM_LAUNCH_AXES; axis++) {
        bool is_shared = SHARERS[tvm_scope_of(access->buffer)] & (1 << axis);
        if (!is_shared || tvm_is_int(place->launch->extents[axis], 1)) continue;
        if (place->loops[axis] && (distinct & (1 << axis))) continue;
        is_first = tvm_and(is_first, tvm_eq(place->launch->vars[axis], tvm_int(0)));
    }
    return is_first;
}

static TvmStmt *form_allocate(Place *place, const TvmAllocateNode *allocate) {
    TvmNode *buffer = allocate->buffer;
    if (tvm_scope_of(buffer) == TVM_SCOPE_GLOBAL)
        buffer = tvm_buffer_in_scope(buffer, TVM_SCOPE_LOCAL);
    tvm_table_set(place->births, buffer, place);
    TvmStmt *body = form(tvm_substitute_one(allocate->body, allocate->buffer, buffer), place);
    tvm_table_set(place->births, buffer, NULL);
    return TVM_NEW(Allocate, .buffer = buffer, .body = body);
}

/* Whether a thread that is outside its loops may still go through the statement's own control. */
static bool is_harmless(const TvmStmt *statement) {
    const TvmForNode *loop = TVM_AS(For, statement);
    if (loop) return tvm_is_pure(loop->min) && tvm_is_pure(loop->extent);
    if (TVM_IS(Let, statement)) return tvm_is_pure(TVM_CAST(Let, statement)->value);
    if (TVM_IS(If, statement)) return tvm_is_pure(TVM_CAST(If, statement)->condition);
    return TVM_IS(Seq, statement) || TVM_IS(Pragma, statement) || TVM_IS(Specialize, statement) ||
           TVM_IS(Barrier, statement);
}

static TvmNode *form(TvmNode *node, void *data) {
    if (!tvm_is_stmt(node)) return node;
    Place place = *(const Place *)data;
    if (tvm_is_launch_loop(node)) return form_bound_loop(place, TVM_CAST(For, node));
    if (TVM_IS(Allocate, node)) return form_allocate(&place, TVM_CAST(Allocate, node));
    if (TVM_IS(Allreduce, node)) {
        TvmAllreduceNode all = *TVM_CAST(Allreduce, node);
        all.condition = tvm_and(all.condition, place.guard);
        return tvm_node_make(TVM_NODE_Allreduce, &all);
    }
    TvmAccess access;
    if (tvm_as_access(node, &access)) {
        if (tvm_is_private(access.buffer)) check_private_write(&place, &access);
        return tvm_if(tvm_and(place.guard, is_first_writer(&place, node, &access)), node, NULL);
    }
    TvmExpr *guard = is_harmless(node) ? tvm_bool(true) : place.guard;
    if (!is_harmless(node)) place.guard = tvm_bool(true);
    place.steering |= tvm_variance_enter(place.variance, node);
    return tvm_if(guard, tvm_mutate_children(node, form, &place), NULL);
}

TvmStmt *tvm_form_kernel(TvmStmt *statement, void *data) {
    (void)data;
    Survey survey = {tvm_launch_of(tvm_nothing()), tvm_vector()};
    survey_statement(statement, &survey);
    TvmLaunch *launch = &survey.launch;
    if (!launch->vars[0] && !launch->vars[1] && !launch->vars[2])
        launch->vars[0] = tvm_var("block", TVM_INDEX);
    Place place = {launch, tvm_variance(launch), tvm_table(), .guard = tvm_bool(true)};
    launch->body = form(statement, &place);
    return tvm_launch_statement(launch);
}

static TvmStmt *form_and_order(TvmStmt *statement, void *data) {
    /* Where the bound loops were outermost already, their trips were independent as written. */
    bool orders_global = tvm_holds(tvm_launch_of(statement).body, tvm_is_launch_loop);
    return tvm_place_barriers(tvm_form_kernel(statement, data), orders_global);
}

TvmNode *tvm_tir_thread_sync(TvmNode *func) {
    if (!tvm_find_gpu_node(func)) return func;
    return tvm_map_kernels(tvm_tir_inject_virtual_threads(func), form_and_order, NULL);
}

TVM_REGISTER(uses_gpu, "tir.uses_gpu") {
    return tvm_value_bool(tvm_find_gpu_node(tvm_arg_any_node(args, 0)) != NULL);
}

TVM_REGISTER_PASS(thread_sync, tvm_tir_thread_sync)
