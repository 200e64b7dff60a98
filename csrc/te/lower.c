/* csrc/te/lower.c: from a schedule to a PrimFunc.
 *
 * Stages are lowered from consumers to producers. A stage that is computed at another's loop is
 * put in once its readers are loops already, so what it must compute is simply what the statement
 * at that place reads. Those Reads become Loads of its buffer there and then. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "te/nest.h"
#include "te/sharing.h"
#include "te/signature.h"
#include "tir/passes.h"

typedef struct Lowering {
    const TvmSchedule *schedule;
    TvmTable *buffers;    /* tensor -> buffer, for arguments and other whole tensors */
    TvmTable *storages;   /* tensor -> TvmStorage, for the same */
    TvmTable *markers;    /* tensor -> the variable that marks where it is computed */
    TvmTable *roots;      /* tensor -> the TvmStmt ** of the outermost stage around it */
    TvmTable *kernels;    /* the functions of te.kernels that have been put in */
    TvmVector *temporary; /* the whole buffers that are not arguments */
} Lowering;

/* Putting one stage in at its marker. */
typedef struct Injection {
    Lowering *lowering;
    const TvmStageNode *stage;
    TvmAnalyzer *analyzer;
} Injection;

static TvmStorage *make_storage(const TvmStageNode *stage, TvmSpan *spans, TvmScope scope) {
    TvmStorage *storage = TVM_ALLOCATE(TvmStorage, 1);
    *storage = (TvmStorage){.stage = stage, .spans = spans};
    int64_t rank = TVM_CAST(TeTensor, stage->tensor)->shape->count;
    TvmExpr **extents = TVM_ALLOCATE(TvmExpr *, rank);
    for (int64_t i = 0; i < rank; i++) {
        extents[i] = spans[i].extent;
    }
    storage->buffer = tvm_buffer(tvm_te_name(stage->tensor), stage->tensor->dtype,
                                 tvm_storage_indices(storage, extents), scope);
    return storage;
}

static TvmNode *load_from_storage(TvmNode *node, void *storages) {
    const TvmReadNode *read = TVM_AS(Read, node);
    const TvmStorage *storage = read ? tvm_table_get(storages, read->tensor) : NULL;
    if (!storage) return node;
    TvmExpr **offsets = TVM_ALLOCATE(TvmExpr *, read->indices->count);
    for (int64_t i = 0; i < read->indices->count; i++) {
        offsets[i] = tvm_sub(tvm_at(read->indices, i), storage->spans[i].start);
    }
    return tvm_load(storage->buffer, tvm_storage_indices(storage, offsets), NULL);
}

static void mark_place(Lowering *lowering, TvmNest *nest, const TvmStageNode *guest) {
    int64_t level = tvm_stage_expect_loop("compute_at", nest->storage->stage, guest->host_axis);
    for (int64_t i = 0; i <= level; i++) {
        if (nest->loops[i].plan->kind != TVM_LOOP_VECTORIZED) continue;
        tvm_raise("compute_at: stage '%s' cannot be computed inside the vectorized loop '%s' of "
                  "'%s'; choose a loop outside it, or inline it",
                  tvm_te_name(guest->tensor), tvm_te_axis_name(nest->loops[i].plan->axis),
                  tvm_te_name(guest->host));
    }
    nest->loops[level].marker = tvm_table_get(lowering->markers, guest->tensor);
}

static TvmStmt *lower_loops(Lowering *lowering, const TvmStorage *storage, TvmAnalyzer *analyzer) {
    TvmNest *nest = tvm_nest_new(storage, analyzer);
    for (int64_t i = 0; i < lowering->schedule->stages->count; i++) {
        const TvmStageNode *guest = tvm_schedule_stage(lowering->schedule, i);
        if (guest->host == storage->stage->tensor) mark_place(lowering, nest, guest);
    }
    return tvm_nest_statement(nest);
}

static TvmStmt *compute_before(const Injection *injection, TvmStmt *reader) {
    const TvmStageNode *stage = injection->stage;
    TvmSpan *spans = tvm_spans_read(stage->tensor, reader, injection->analyzer);
    TvmStorage *storage = make_storage(stage, spans, TVM_SCOPE_LOCAL);
    TvmTable *storages = tvm_table();
    tvm_table_set(storages, stage->tensor, storage);
    TvmStmt *producer = lower_loops(injection->lowering, storage, injection->analyzer);
    TvmStmt *body = tvm_seq(TVM_LIST(producer, tvm_rewrite(reader, load_from_storage, storages)));
    return TVM_NEW(Allocate, .buffer = storage->buffer, .body = body);
}

static TvmNode *inject(TvmNode *node, void *data) {
    Injection *injection = data;
    if (!tvm_is_stmt(node) || !tvm_mentions(node, injection->stage->tensor)) return node;
    const TvmLetNode *let = TVM_AS(Let, node);
    if (let && let->var == tvm_table_get(injection->lowering->markers, injection->stage->tensor)) {
        return tvm_let(let->var, let->value, compute_before(injection, let->body));
    }
    const TvmForNode *loop = TVM_AS(For, node);
    const TvmIfNode *branch = TVM_AS(If, node);
    size_t facts = tvm_analyzer_enter(injection->analyzer);
    if (let) tvm_assume_value(injection->analyzer, let->var, let->value);
    if (loop) tvm_assume_range(injection->analyzer, loop->var, loop->min, loop->extent);
    if (branch && !branch->if_false) tvm_assume(injection->analyzer, branch->condition);
    TvmNode *result = tvm_mutate_children(node, inject, injection);
    tvm_analyzer_leave(injection->analyzer, facts);
    return result;
}

/* Stages that are computed at one loop share its marker. */
static void make_markers(Lowering *lowering) {
    TvmTable *hosts = tvm_table();
    for (int64_t i = 0; i < lowering->schedule->stages->count; i++) {
        const TvmStageNode *stage = tvm_schedule_stage(lowering->schedule, i);
        if (!stage->host) continue;
        if (!tvm_table_get(hosts, stage->host)) tvm_table_set(hosts, stage->host, tvm_table());
        TvmTable *by_axis = tvm_table_get(hosts, stage->host);
        if (!tvm_table_get(by_axis, stage->host_axis)) {
            tvm_table_set(by_axis, stage->host_axis, tvm_var("marker", TVM_INDEX));
        }
        tvm_table_set(lowering->markers, stage->tensor, tvm_table_get(by_axis, stage->host_axis));
    }
}

static const TvmStorage *store_whole(Lowering *lowering, const TvmStageNode *stage) {
    TvmStorage *storage = make_storage(stage, tvm_spans_whole(stage->tensor), TVM_SCOPE_GLOBAL);
    tvm_table_set(lowering->storages, stage->tensor, storage);
    tvm_table_set(lowering->buffers, stage->tensor, storage->buffer);
    return storage;
}

static TvmArray *make_buffers(Lowering *lowering, const TvmArray *arguments) {
    TvmVector *params = tvm_vector_from_list(arguments);
    for (int64_t i = 0; i < lowering->schedule->stages->count; i++) {
        const TvmStageNode *stage = tvm_schedule_stage(lowering->schedule, i);
        if (stage->is_inlined || stage->host) continue;
        TvmNode *buffer = store_whole(lowering, stage)->buffer;
        int64_t position = tvm_vector_find(params, stage->tensor);
        if (position >= 0) params->items[position] = buffer;
        if (position < 0) tvm_vector_push(lowering->temporary, buffer);
    }
    for (int64_t i = 0; i < params->count; i++) {
        if (!TVM_IS(TeTensor, params->items[i])) continue;
        const TvmStageNode *unused = TVM_CAST(Stage, tvm_stage_new(params->items[i], NULL));
        params->items[i] = store_whole(lowering, unused)->buffer;
    }
    return tvm_vector_to_list(params);
}

/* The first of a kernel's outputs to be lowered runs it. Those that nothing needs are temporary. */
static TvmStmt *lower_kernel(Lowering *lowering, const TvmExternOpNode *op) {
    const TvmPrimFuncNode *func = TVM_CAST(PrimFunc, op->func);
    if (tvm_table_get(lowering->kernels, func)) return tvm_nothing();
    tvm_table_set(lowering->kernels, func, func);
    TvmTable *buffers = tvm_table();
    for (int64_t i = 0; i < op->inputs->count; i++) {
        tvm_table_set(buffers, tvm_at(func->params, i),
                      tvm_table_get(lowering->buffers, tvm_at(op->inputs, i)));
    }
    for (int64_t i = 0; i < lowering->schedule->stages->count; i++) {
        const TvmNode *tensor = tvm_schedule_stage(lowering->schedule, i)->tensor;
        const TvmExternOpNode *sibling = TVM_AS(ExternOp, TVM_CAST(TeTensor, tensor)->op);
        if (!sibling || sibling->func != op->func) continue;
        tvm_table_set(buffers, tvm_at(func->params, sibling->position),
                      tvm_table_get(lowering->buffers, tensor));
    }
    for (int64_t i = op->inputs->count; i < func->params->count; i++) {
        TvmNode *output = tvm_at(func->params, i);
        if (!tvm_table_get(buffers, output)) tvm_vector_push(lowering->temporary, output);
    }
    return tvm_substitute(func->body, buffers);
}

static TvmStmt *lower_root(Lowering *lowering, const TvmStageNode *stage) {
    const TvmStorage *storage = tvm_table_get(lowering->storages, stage->tensor);
    if (stage->body) return lower_loops(lowering, storage, tvm_analyzer());
    const TvmExternOpNode *op = TVM_AS(ExternOp, TVM_CAST(TeTensor, stage->tensor)->op);
    if (!op) return tvm_nothing();
    if (op->func) return lower_kernel(lowering, op);
    TvmVector *buffers = tvm_vector();
    for (int64_t i = 0; i < op->inputs->count; i++) {
        tvm_vector_push(buffers, tvm_table_get(lowering->buffers, tvm_at(op->inputs, i)));
    }
    tvm_vector_push(buffers, storage->buffer);
    TvmArray *args = tvm_list_splice(op->constants, 0, 0, tvm_vector_to_list(buffers));
    return TVM_NEW(CallPacked, .name = op->callee, .args = args);
}

static TvmStmt *lower_stages(Lowering *lowering) {
    int64_t count = lowering->schedule->stages->count;
    TvmStmt **statements = TVM_ALLOCATE(TvmStmt *, count);
    for (int64_t i = count - 1; i >= 0; i--) {
        const TvmStageNode *stage = tvm_schedule_stage(lowering->schedule, i);
        bool is_root = !stage->host && !stage->is_inlined;
        statements[i] = is_root ? lower_root(lowering, stage) : tvm_nothing();
        TvmStmt **root = stage->host ? tvm_table_get(lowering->roots, stage->host) : &statements[i];
        if (stage->host) *root = inject(*root, &(Injection){lowering, stage, tvm_analyzer()});
        tvm_table_set(lowering->roots, stage->tensor, root);
    }
    return tvm_seq(tvm_list(statements, count));
}

/* Only whole tensors are left to be read by now. */
static TvmNode *finish_node(TvmNode *node, void *data) {
    Lowering *lowering = data;
    node = load_from_storage(node, lowering->storages);
    if (TVM_IS(Read, node)) {
        const TvmNode *tensor = TVM_CAST(Read, node)->tensor;
        const TvmStageNode *stage = tvm_schedule_stage(
            lowering->schedule, tvm_schedule_position(lowering->schedule, tensor));
        tvm_raise("compute_at: stage '%s' is also read outside the loop '%s' of '%s'; compute it "
                  "at a loop around all its readers, or at the root",
                  tvm_te_name(tensor), tvm_te_axis_name(stage->host_axis),
                  tvm_te_name(stage->host));
    }
    const TvmStoreNode *store = TVM_AS(Store, node);
    if (!store) return node;
    return tvm_store(store->buffer, store->indices, tvm_te_bind_shared(store->value), NULL);
}

/* (schedule, arguments, name) */
TVM_REGISTER(lower, "te.lower") {
    const TvmSchedule *schedule = tvm_arg_schedule(args, 0);
    TvmArray *arguments = tvm_arg_list(args, 1);
    tvm_te_check_arguments(schedule, arguments);
    Lowering lowering = {schedule,    tvm_table(), tvm_table(), tvm_table(),
                         tvm_table(), tvm_table(), tvm_vector()};
    TvmArray *params = make_buffers(&lowering, arguments);
    make_markers(&lowering);
    TvmStmt *body = tvm_rewrite(lower_stages(&lowering), finish_node, &lowering);
    for (int64_t i = lowering.temporary->count - 1; i >= 0; i--) {
        body = TVM_NEW(Allocate, .buffer = lowering.temporary->items[i], .body = body);
    }
    TvmNode *func =
        TVM_NEW(PrimFunc, .name = tvm_string(tvm_arg_string(args, 2)), .params = params,
                .requirements = schedule->requirements,
                .in_place = tvm_te_in_place_pairs(schedule, lowering.buffers), .body = body);
    func = tvm_tir_run_pass("specialize", func, NULL);
    return tvm_value_object(tvm_tir_run_pass("simplify", func, NULL));
}
