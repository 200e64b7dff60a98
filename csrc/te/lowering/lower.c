/* csrc/te/lowering/lower.c: from a schedule to a PrimFunc.
 *
 * Stages are lowered from consumers to producers. One that is computed whole becomes a statement
 * of its own, and any other is put into its host's (inject.c). */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "te/lowering/lowering.h"
#include "te/lowering/match.h"
#include "te/lowering/signature.h"
#include "te/sharing.h"
#include "te/threads.h"
#include "tir/facts.h"
#include "tir/passes.h"

TvmStorage *tvm_store_outputs(const TvmStageNode *stage, const TvmSpan *spans, TvmTable *storages) {
    TvmStorage *storage = TVM_ALLOCATE(TvmStorage, stage->outputs->count);
    for (int64_t i = 0; i < stage->outputs->count; i++) {
        const TvmNode *tensor = tvm_at(stage->outputs, i);
        storage[i] = tvm_storage_new(stage, tensor, spans ? spans : tvm_spans_whole(tensor),
                                     spans ? tvm_stage_inner_scope(stage) : TVM_SCOPE_GLOBAL);
        tvm_table_set(storages, tensor, &storage[i]);
    }
    return storage;
}

TvmNode *tvm_load_from_storage(TvmNode *node, void *storages) {
    const TvmReadNode *read = TVM_AS(Read, node);
    const TvmStorage *storage = read ? tvm_table_get(storages, read->tensor) : NULL;
    if (!storage) return node;
    return tvm_load(storage->buffer, tvm_storage_indices(storage, read->indices), NULL);
}

static void mark_place(TvmLowering *lowering, TvmNest *nest, const TvmStageNode *guest) {
    int64_t level = tvm_stage_expect_loop("compute_at", nest->storage->stage, guest->host_axis);
    for (int64_t i = 0; i <= level; i++) {
        tvm_stage_check_place(guest, nest->storage->stage, i);
    }
    for (int64_t i = 0; i < nest->items->count; i++) {
        const TvmNestItem *item = nest->items->items[i];
        if (!item->guard || item->level > level ||
            !tvm_mentions_any(item->guard, tvm_vector_from_list(guest->outputs)))
            continue;
        tvm_raise("skip_else: the condition of '%s' reads '%s', so compute that further out",
                  tvm_te_name(nest->storage->stage->tensor), tvm_te_name(guest->tensor));
    }
    nest->loops[level].marker = tvm_table_get(lowering->markers, guest->tensor);
}

/* Inferred spans may be too wide, and at another step a scan's cell reads what is not there. */
static const TvmSpan *within_steps(const TvmLowering *lowering, const TvmStageNode *stage,
                                   const TvmSpan *spans) {
    if (!stage->step_axis) return spans;
    const TvmStageNode *root = stage;
    while (root->host) {
        root = tvm_schedule_stage_of(lowering->schedule, root->host);
    }
    TvmExpr *step = tvm_table_get(lowering->steps, root->tensor);
    TvmSpan *limited = TVM_ALLOCATE(TvmSpan, stage->axis->count);
    for (int64_t i = 0; i < stage->axis->count; i++) {
        limited[i] = spans[i];
        if (tvm_at(stage->axis, i) != stage->step_axis) continue;
        limited[i].needed = (TvmInterval){step ? step : stage->first_step, step};
    }
    return limited;
}

TvmStmt *tvm_lower_loops(TvmLowering *lowering, const TvmStorage *storage, const TvmSpan *spans,
                         TvmAnalyzer *analyzer) {
    TvmNest *nest = tvm_nest_new(storage, within_steps(lowering, storage->stage, spans), analyzer);
    nest->defers_guards = lowering->uses_threads;
    nest->whole_tensors = lowering->storages;
    nest->schedule = lowering->schedule;
    nest->match = tvm_match_intrinsic(nest, true);
    for (int64_t i = 0; i < lowering->schedule->stages->count; i++) {
        const TvmStageNode *guest = tvm_schedule_stage(lowering->schedule, i);
        if (guest->host == storage->stage->tensor) mark_place(lowering, nest, guest);
    }
    return tvm_nest_statement(nest);
}

/* Stages that are computed at one loop share its marker. */
static void make_markers(TvmLowering *lowering) {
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

static void store_whole(TvmLowering *lowering, const TvmStageNode *stage,
                        const TvmTable *is_argument) {
    const TvmStorage *storage = tvm_store_outputs(stage, NULL, lowering->storages);
    for (int64_t i = 0; i < stage->outputs->count; i++) {
        const TvmNode *tensor = tvm_at(stage->outputs, i);
        tvm_table_set(lowering->buffers, tensor, storage[i].buffer);
        if (!tvm_table_get(is_argument, tensor))
            tvm_vector_push(lowering->temporary, storage[i].buffer);
    }
}

static void store_in_scan(TvmLowering *lowering, const TvmStageNode *stage) {
    TvmStorage *view = TVM_ALLOCATE(TvmStorage, 1);
    *view = *(const TvmStorage *)tvm_table_get(lowering->storages, stage->alias);
    view->stage = stage;
    tvm_table_set(lowering->storages, stage->tensor, view);
}

static TvmArray *make_buffers(TvmLowering *lowering, const TvmArray *arguments) {
    const TvmTable *is_argument = tvm_te_pair(arguments, arguments);
    for (int64_t i = lowering->schedule->stages->count - 1; i >= 0; i--) {
        const TvmStageNode *stage = tvm_schedule_stage(lowering->schedule, i);
        if (stage->alias) store_in_scan(lowering, stage);
        if (!stage->alias && !stage->is_inlined && !stage->host)
            store_whole(lowering, stage, is_argument);
    }
    TvmVector *params = tvm_vector_from_list(arguments);
    for (int64_t i = 0; i < params->count; i++) {
        TvmNode *argument = params->items[i];
        if (!TVM_IS(TeTensor, argument)) continue;
        if (!tvm_table_get(lowering->buffers, argument))
            store_whole(lowering, TVM_CAST(Stage, tvm_stage_new(argument, NULL)), is_argument);
        params->items[i] = tvm_table_get(lowering->buffers, argument);
    }
    return tvm_vector_to_list(params);
}

static TvmNode *input_buffer(const TvmLowering *lowering, const TvmExternOpNode *op, int64_t i) {
    TvmNode *buffer = tvm_table_get(lowering->buffers, tvm_at(op->inputs, i));
    if (buffer) return buffer;
    tvm_raise("'%s' cannot take part of a scan; give it the scan's result", op->name->data);
}

/* The earliest of a kernel's outputs runs it. Those that nothing needs are temporary. */
static TvmStmt *lower_kernel(TvmLowering *lowering, const TvmExternOpNode *op) {
    const TvmPrimFuncNode *func = TVM_CAST(PrimFunc, op->func);
    TvmTable *buffers = tvm_table();
    for (int64_t i = 0; i < op->inputs->count; i++) {
        tvm_table_set(buffers, tvm_at(func->params, i), input_buffer(lowering, op, i));
    }
    bool is_met = false;
    for (int64_t i = 0; i < lowering->schedule->stages->count; i++) {
        const TvmNode *tensor = tvm_schedule_stage(lowering->schedule, i)->tensor;
        const TvmExternOpNode *sibling = TVM_AS(ExternOp, TVM_CAST(TeTensor, tensor)->op);
        if (!sibling || sibling->func != op->func) continue;
        if (!is_met && sibling != op) return tvm_nothing();
        is_met = true;
        tvm_table_set(buffers, tvm_at(func->params, sibling->position),
                      tvm_table_get(lowering->buffers, tensor));
    }
    for (int64_t i = op->inputs->count; i < func->params->count; i++) {
        TvmNode *output = tvm_at(func->params, i);
        if (!tvm_table_get(buffers, output)) tvm_vector_push(lowering->temporary, output);
    }
    return tvm_substitute(func->body, buffers);
}

static TvmStmt *lower_extern(TvmLowering *lowering, const TvmNode *tensor) {
    const TvmExternOpNode *op = TVM_CAST(ExternOp, TVM_CAST(TeTensor, tensor)->op);
    if (op->func) return lower_kernel(lowering, op);
    TvmVector *buffers = tvm_vector();
    for (int64_t i = 0; i < op->inputs->count; i++) {
        tvm_vector_push(buffers, input_buffer(lowering, op, i));
    }
    tvm_vector_push(buffers, tvm_table_get(lowering->buffers, tensor));
    TvmArray *args = tvm_list_splice(op->constants, 0, 0, tvm_vector_to_list(buffers));
    return TVM_NEW(CallPacked, .name = op->callee, .args = args);
}

/* An empty loop over the steps, which the updates and the other cells are then put into. */
static TvmStmt *lower_scan(const TvmLowering *lowering, const TvmNode *tensor) {
    const TvmScanOpNode *scan = TVM_CAST(ScanOp, TVM_CAST(TeTensor, tensor)->op);
    const TvmVarNode *steps = TVM_CAST(Var, scan->scan_axis);
    TvmExpr *marker = tvm_table_get(lowering->markers, tvm_at(scan->updates, 0));
    TvmStmt *body = TVM_NEW(Let, .value = tvm_int(0), .var = marker, .body = tvm_nothing());
    TvmExpr *step = tvm_var(steps->name->data, TVM_INDEX);
    tvm_table_set(lowering->steps, tensor, step);
    return TVM_NEW(For, .min = steps->min, .extent = steps->extent, .var = step, .body = body);
}

static TvmStmt *lower_root(TvmLowering *lowering, const TvmStageNode *stage) {
    const TvmNode *op = TVM_CAST(TeTensor, stage->tensor)->op;
    if (TVM_IS(ExternOp, op)) return lower_extern(lowering, stage->tensor);
    if (TVM_IS(ScanOp, op))
        return tvm_stage_add_env_threads(stage, lower_scan(lowering, stage->tensor));
    if (!stage->body) return tvm_nothing();
    if (stage->scope >= TVM_SCOPE_SHARED || stage->is_double_buffered) {
        tvm_raise("stage '%s' %s, so it must be computed at a loop of its reader; call compute_at",
                  tvm_te_name(stage->tensor),
                  stage->is_double_buffered ? "has a double buffer" : "is in a block's memory");
    }
    TvmStmt *loops = tvm_lower_loops(lowering, tvm_table_get(lowering->storages, stage->tensor),
                                     tvm_spans_whole(stage->tensor), tvm_analyzer());
    return tvm_stage_add_env_threads(stage, loops);
}

/* A scan's states and updates have their values only inside its loop. */
static void check_steps_stay_inside(const TvmLowering *lowering, TvmStmt *const *statements) {
    const TvmSchedule *schedule = lowering->schedule;
    for (int64_t i = 0; i < schedule->stages->count; i++) {
        const TvmStageNode *part = tvm_schedule_stage(schedule, i);
        if (!part->alias) continue;
        int64_t scan = tvm_schedule_position(schedule, part->alias);
        for (int64_t other = 0; other < schedule->stages->count; other++) {
            if (other == scan || !tvm_mentions(statements[other], part->tensor)) continue;
            tvm_raise("stage '%s' reads '%s' outside the loop of the scan '%s'; compute it at a "
                      "stage of that scan, or read the scan's result",
                      tvm_te_name(tvm_schedule_stage(schedule, other)->tensor),
                      tvm_te_name(part->tensor), tvm_te_name(part->alias));
        }
    }
}

static TvmStmt *lower_stages(TvmLowering *lowering) {
    int64_t count = lowering->schedule->stages->count;
    TvmStmt **statements = TVM_ALLOCATE(TvmStmt *, count);
    for (int64_t i = count - 1; i >= 0; i--) {
        const TvmStageNode *stage = tvm_schedule_stage(lowering->schedule, i);
        bool is_root = !stage->host && !stage->is_inlined;
        if (is_root) tvm_stage_slides(lowering->schedule, stage);
        statements[i] = is_root ? lower_root(lowering, stage) : tvm_nothing();
        TvmStmt **root = stage->host ? tvm_table_get(lowering->roots, stage->host) : &statements[i];
        if (stage->host) *root = tvm_inject_stage(lowering, stage, *root);
        tvm_table_set(lowering->roots, stage->tensor, root);
    }
    check_steps_stay_inside(lowering, statements);
    return tvm_seq(tvm_list(statements, count));
}

/* A result that nothing in the schedule reads is known to its stage by a stand-in. */
static TvmNode *as_scheduled(TvmNode *argument, void *schedule) {
    if (!TVM_IS(TeTensor, argument) || !tvm_te_has_siblings(argument)) return argument;
    const TvmStageNode *stage = tvm_schedule_stage_of(schedule, argument);
    return tvm_at(stage->outputs, TVM_CAST(TeTensor, argument)->index);
}

/* Only whole tensors are left to be read by now. */
static TvmNode *finish_node(TvmNode *node, void *data) {
    TvmLowering *lowering = data;
    node = tvm_load_from_storage(node, lowering->storages);
    if (TVM_IS(Read, node)) {
        const TvmNode *tensor = TVM_CAST(Read, node)->tensor;
        const TvmStageNode *stage = tvm_schedule_stage_of(lowering->schedule, tensor);
        tvm_raise("compute_at: stage '%s' is also read outside the loop '%s' of '%s'; compute it "
                  "at a loop around all its readers, or at the root",
                  tvm_te_name(tensor), tvm_te_axis_name(stage->host_axis),
                  tvm_te_name(stage->host));
    }
    const TvmLetNode *let = TVM_AS(Let, node);
    if (let) return tvm_let(let->var, tvm_te_bind_shared(let->value), let->body);
    const TvmStoreNode *store = TVM_AS(Store, node);
    if (!store) return node;
    return tvm_store(store->buffer, store->indices, tvm_te_bind_shared(store->value),
                     store->predicate);
}

/* A scan's steps are one kernel, in which no block can wait for another's step. */
static TvmStmt *check_blocks(TvmStmt *kernel, void *func) {
    const char *race = tvm_find_race_of_blocks(func, kernel);
    if (race) tvm_raise("bind: %s; bind a scan's cells to threads only", race);
    return kernel;
}

static TvmNode *make_kernels(const TvmLowering *lowering, TvmNode *func) {
    if (lowering->uses_threads) func = tvm_tir_run_pass("inject_virtual_threads", func, NULL);
    for (int64_t i = 0; i < lowering->schedule->stages->count; i++) {
        if (!tvm_schedule_stage(lowering->schedule, i)->is_double_buffered) continue;
        func = tvm_tir_run_pass("inject_double_buffers", func, NULL);
        break;
    }
    return lowering->uses_threads ? tvm_tir_run_pass("thread_sync", func, NULL) : func;
}

static bool has_scan(const TvmSchedule *schedule) {
    for (int64_t i = 0; i < schedule->stages->count; i++) {
        if (tvm_schedule_stage(schedule, i)->alias) return true;
    }
    return false;
}

/* (schedule, arguments, name) */
TVM_REGISTER(lower, "te.lower") {
    TvmSchedule *schedule = tvm_arg_schedule(args, 0);
    TvmArray *arguments = tvm_mutate_list(tvm_arg_list(args, 1), as_scheduled, schedule);
    tvm_te_check_arguments(schedule, arguments);
    TvmLowering lowering = {
        schedule,    tvm_table(), tvm_table(),  tvm_table(),
        tvm_table(), tvm_table(), tvm_vector(), tvm_schedule_uses_threads(schedule)};
    TvmArray *params = make_buffers(&lowering, arguments);
    make_markers(&lowering);
    TvmStmt *body = tvm_rewrite(lower_stages(&lowering), finish_node, &lowering);
    body = tvm_measure_distances(body, &params);
    for (int64_t i = 0; i < lowering.temporary->count; i++) {
        body = TVM_NEW(Allocate, .buffer = lowering.temporary->items[i], .body = body);
    }
    TvmNode *func =
        TVM_NEW(PrimFunc, .name = tvm_string(tvm_arg_string(args, 2)), .params = params,
                .requirements = schedule->requirements,
                .in_place = tvm_te_in_place_pairs(schedule, lowering.buffers), .body = body);
    func = tvm_tir_run_pass("specialize", make_kernels(&lowering, func), NULL);
    func = tvm_tir_run_pass("simplify", func, NULL);
    if (lowering.uses_threads && has_scan(schedule)) tvm_map_kernels(func, check_blocks, func);
    return tvm_value_object(func);
}
