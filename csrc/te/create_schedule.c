/* csrc/te/create_schedule.c: the plain schedule of some outputs, with a stage for each operation.
 *
 * Everything is computed whole, except the cells of a scan, which start inside its loop. */
#include "arith/analyzer.h"
#include "ir/error.h"
#include "ir/expr.h"
#include "te/scan.h"
#include "te/schedule.h"

typedef struct Creation {
    TvmTable *scans;   /* a cell's operation -> its scan's first result */
    TvmTable *aliases; /* a state, init or update -> the result that it is a view of */
    TvmVector *requirements;
} Creation;

static void note_scan(Creation *creation, const TvmStageNode *stage) {
    const TvmScanOpNode *scan = TVM_CAST(ScanOp, TVM_CAST(TeTensor, stage->tensor)->op);
    TvmVector *cells = tvm_scan_cells(scan);
    for (int64_t i = 0; i < cells->count; i++) {
        tvm_table_set(creation->scans, TVM_CAST(TeTensor, cells->items[i])->op, stage->tensor);
    }
    const TvmArray *parts[] = {scan->states, scan->inits, scan->updates};
    for (int64_t i = 0; i < 3 * stage->outputs->count; i++) {
        const TvmNode *part = tvm_at(parts[i % 3], i / 3);
        if (tvm_table_get(creation->aliases, part))
            tvm_raise("'%s' is part of two scans; give each its own", tvm_te_name(part));
        tvm_table_set(creation->aliases, part, tvm_at(stage->outputs, i / 3));
    }
    TvmExpr *fits = tvm_le(tvm_int(0), TVM_CAST(Var, scan->scan_axis)->extent);
    const char *message = tvm_format("scan '%s' has fewer steps than its init", scan->name->data);
    tvm_vector_push(creation->requirements,
                    TVM_NEW(Requirement, .condition = fits, .message = tvm_string(message)));
}

/* Two negative extents, once fused, would make a loop that runs. */
static void require_shape(const TvmNode *tensor, TvmVector *requirements) {
    const TvmArray *shape = TVM_CAST(TeTensor, tensor)->shape;
    for (int i = 0; i < shape->count; i++) {
        TvmExpr *extent = tvm_at(shape, i);
        if (TVM_IS(IntImm, extent)) continue;
        TvmExpr *condition = tvm_simplify(tvm_analyzer(), tvm_le(tvm_int(0), extent));
        if (tvm_is_int(condition, true)) continue;
        const char *message = tvm_format("axis %d of '%s' would have a negative extent, %s", i,
                                         tvm_te_name(tensor), tvm_node_text(extent));
        tvm_vector_push(requirements, TVM_NEW(Requirement, .condition = condition,
                                              .message = tvm_string(message)));
    }
}

/* One stage for each operation, whose outputs are the very tensors that formulas read. */
static TvmVector *gather_stages(const TvmArray *outputs, TvmVector *requirements) {
    TvmVector *tensors = tvm_te_tensors_needed(outputs), *stages = tvm_vector();
    TvmTable *by_op = tvm_table(), *is_output = tvm_te_pair(outputs, outputs);
    for (int64_t i = 0; i < tensors->count; i++) {
        const TvmTeTensorNode *tensor = tensors->items[i];
        for (int64_t j = 0; j < tensor->requirements->count; j++) {
            tvm_vector_push(requirements, tvm_at(tensor->requirements, j));
        }
        bool is_argument = TVM_IS(PlaceholderOp, tensor->op) || tvm_table_get(is_output, tensor);
        if (!is_argument) require_shape(tensors->items[i], requirements);
        bool has_siblings = tvm_te_has_siblings(tensors->items[i]);
        TvmStageNode *stage = has_siblings ? tvm_table_get(by_op, tensor->op) : NULL;
        if (!stage) {
            stage = TVM_ALLOCATE(TvmStageNode, 1);
            *stage = *TVM_CAST(Stage, tvm_stage_new(tensors->items[i], NULL));
            tvm_table_set(by_op, tensor->op, stage);
            tvm_vector_push(stages, stage);
        } else {
            stage->outputs =
                tvm_list_splice(stage->outputs, tensor->index, 1, TVM_LIST(tensors->items[i]));
            stage->tensor = tvm_at(stage->outputs, 0);
        }
    }
    return stages;
}

static TvmNode *finish_stage(Creation *creation, TvmStageNode *stage) {
    stage->alias = tvm_table_get(creation->aliases, stage->tensor);
    stage->host = tvm_table_get(creation->scans, TVM_CAST(TeTensor, stage->tensor)->op);
    const TvmScanOpNode *scan =
        stage->host ? TVM_CAST(ScanOp, TVM_CAST(TeTensor, stage->host)->op) : NULL;
    stage->host_axis = scan ? scan->scan_axis : NULL;
    stage->step_axis = scan ? tvm_at(stage->axis, 0) : NULL;
    stage->first_step = scan ? tvm_scan_first_step(scan) : NULL;
    stage->body = tvm_te_check_reads(stage->tensor, stage->first_step, creation->requirements);
    return tvm_node_make(TVM_NODE_Stage, stage);
}

TVM_REGISTER(create_schedule, "te.create_schedule") {
    TvmArray *outputs = tvm_arg_list_of(args, 0, TVM_NODE_TeTensor);
    if (outputs->count == 0) tvm_raise("te.create_schedule needs at least one tensor");
    Creation creation = {tvm_table(), tvm_table(), tvm_vector()};
    TvmVector *stages = gather_stages(outputs, creation.requirements);
    for (int64_t i = 0; i < stages->count; i++) {
        const TvmStageNode *stage = stages->items[i];
        if (TVM_IS(ScanOp, TVM_CAST(TeTensor, stage->tensor)->op)) note_scan(&creation, stage);
    }
    for (int64_t i = 0; i < stages->count; i++) {
        stages->items[i] = finish_stage(&creation, stages->items[i]);
    }
    return tvm_value_object(tvm_schedule_new(outputs, tvm_vector_to_list(stages),
                                             tvm_vector_to_list(creation.requirements)));
}
