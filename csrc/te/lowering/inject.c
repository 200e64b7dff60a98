/* csrc/te/lowering/inject.c: put a stage into the loop that it is computed at.
 *
 *   before:  for i: <marker> ... B(i) ... B(i + 1) ...
 *   after:   for i: <marker> allocate B[2]; compute B(i), B(i + 1); ... B[0] ... B[1] ...
 *
 * Its readers are loops already, so what it must compute is simply what the statement under the
 * marker reads. Those Reads become Loads of its buffer there and then. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "te/lowering/lowering.h"
#include "te/threads.h"
#include "tir/facts.h"

typedef struct Injection {
    TvmLowering *lowering;
    const TvmStageNode *stage;
    TvmAnalyzer *analyzer;
    TvmSlide slide;           /* the innermost loop so far, and what lies under it */
    const TvmStorage *shared; /* what that loop's iterations share, until it is allocated */
    TvmVector *around;        /* all the statements so far, outermost first */
} Injection;

static TvmStmt *allocate(const TvmStorage *storage, TvmStmt *body) {
    for (int64_t i = storage->stage->outputs->count - 1; i >= 0; i--) {
        body = TVM_NEW(Allocate, .buffer = storage[i].buffer, .body = body);
    }
    return body;
}

/* A scan's update computes the current step, straight into the result. */
static TvmStmt *compute_step(const Injection *injection, TvmStmt *rest) {
    const TvmNode *update = injection->stage->tensor;
    TvmSpan *spans = tvm_spans_whole(update);
    spans[0] = (TvmSpan){.start = injection->slide.loop->var, .extent = tvm_int(1)};
    const TvmStorage *storage = tvm_table_get(injection->lowering->storages, update);
    return tvm_seq(
        TVM_LIST(tvm_lower_loops(injection->lowering, storage, spans, injection->analyzer), rest));
}

static TvmStmt *compute_before(Injection *injection, TvmStmt *reader) {
    const TvmStageNode *stage = injection->stage;
    if (stage->alias) return compute_step(injection, reader);
    TvmStmt *readers =
        tvm_readers_of_scope(tvm_stage_inner_scope(stage), injection->around, reader);
    TvmSpan *needed = tvm_spans_read(stage->outputs, readers, injection->analyzer);
    tvm_stage_check_threads_agree(stage, needed, injection->around);
    /* A copy of a scan's state may cover steps that are not written yet, so none can be kept.
     */
    bool is_at_scan = TVM_IS(ScanOp, TVM_CAST(TeTensor, stage->host)->op);
    TvmSpan *shared = tvm_stage_slides(injection->lowering->schedule, stage) && !is_at_scan
                          ? tvm_spans_slide(stage, &injection->slide, needed, injection->analyzer)
                          : NULL;
    TvmTable *storages = tvm_table();
    TvmStorage *storage = tvm_store_outputs(stage, shared ? shared : needed, storages);
    TvmStmt *producer = tvm_lower_loops(injection->lowering, storage, needed, injection->analyzer);
    if (stage->is_double_buffered) {
        producer = TVM_NEW(Pragma, .key = tvm_string(TVM_DOUBLE_BUFFER),
                           .value = tvm_value_bool(true), .body = producer);
    }
    TvmStmt *body =
        tvm_seq(TVM_LIST(producer, tvm_rewrite(reader, tvm_load_from_storage, storages)));
    injection->shared = shared ? storage : NULL;
    return shared ? body : allocate(storage, body);
}

static bool needs_stage(const TvmStageNode *stage, const TvmStmt *statement) {
    return stage->alias || tvm_mentions_any(statement, tvm_vector_from_list(stage->outputs));
}

static TvmNode *inject(TvmNode *node, void *data);

static TvmNode *inject_in_loop(Injection injection, TvmNode *node) {
    const TvmForNode *loop = TVM_CAST(For, node);
    tvm_assume_range(injection.analyzer, loop->var, loop->min, loop->extent);
    injection.slide = (TvmSlide){loop, tvm_vector()};
    TvmNode *result = tvm_mutate_children(node, inject, &injection);
    return injection.shared ? allocate(injection.shared, result) : result;
}

static TvmNode *inject_below(Injection *injection, TvmNode *node) {
    if (TVM_IS(For, node)) return inject_in_loop(*injection, node);
    const TvmLetNode *let = TVM_AS(Let, node);
    const TvmIfNode *guard = TVM_AS(If, node);
    if (let) tvm_assume_value(injection->analyzer, let->var, let->value);
    if (guard && !guard->if_false) tvm_assume(injection->analyzer, guard->condition);
    tvm_vector_push(injection->slide.path, node);
    TvmNode *result = tvm_mutate_children(node, inject, injection);
    injection->slide.path->count--;
    return result;
}

static TvmNode *inject(TvmNode *node, void *data) {
    Injection *injection = data;
    if (!tvm_is_stmt(node) || !needs_stage(injection->stage, node)) return node;
    const TvmLetNode *let = TVM_AS(Let, node);
    const TvmExpr *marker = tvm_table_get(injection->lowering->markers, injection->stage->tensor);
    if (let && let->var == marker && injection->slide.loop) {
        return tvm_let(let->var, let->value, compute_before(injection, let->body));
    }
    size_t facts = tvm_analyzer_enter(injection->analyzer);
    tvm_vector_push(injection->around, node);
    TvmNode *result = inject_below(injection, node);
    injection->around->count--;
    tvm_analyzer_leave(injection->analyzer, facts);
    return result;
}

TvmStmt *tvm_inject_stage(TvmLowering *lowering, const TvmStageNode *stage, TvmStmt *root) {
    Injection injection = {lowering, stage,       tvm_analyzer(), {NULL, tvm_vector()},
                           NULL,     tvm_vector()};
    return inject(root, &injection);
}
