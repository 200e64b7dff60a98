/* csrc/te/primitives/inline.c: put a stage's formula in place of each read of it.
 *
 *   before:  B(i) = A(i) + 1    C(i) = B(i) * 2
 *   after:   C(i) = (A(i) + 1) * 2
 */
#include "arith/analyzer.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "te/schedule.h"
#include "te/sharing.h"

static bool is_output_of(const TvmStageNode *stage, const TvmNode *tensor) {
    int64_t index = TVM_CAST(TeTensor, tensor)->index;
    return index < stage->outputs->count && tvm_at(stage->outputs, index) == tensor;
}

static TvmNode *simplify_indices(TvmNode *node, void *analyzer) {
    if (!TVM_IS(Read, node)) return node;
    return tvm_simplify(analyzer, node);
}

static TvmNode *expand_read(TvmNode *node, void *data) {
    const TvmStageNode *producer = data;
    const TvmReadNode *read = TVM_AS(Read, node);
    if (!read || !is_output_of(producer, read->tensor)) return node;
    TvmExpr *formula =
        tvm_at(tvm_components(producer->body), TVM_CAST(TeTensor, read->tensor)->index);
    TvmExpr *value = tvm_substitute(formula, tvm_te_pair(producer->axis, read->indices));
    return tvm_rewrite(value, simplify_indices, tvm_analyzer());
}

/* Whether the index is an axis of just that extent, however involved its formula. */
static bool spans(TvmExpr *index, TvmExpr *extent) {
    const TvmVarNode *axis = TVM_AS(Var, index);
    return axis && axis->extent && tvm_is_int(axis->min, 0) &&
           tvm_prove(tvm_analyzer(), tvm_eq(axis->extent, extent));
}

/* The reduction will run for each of the reader's elements, whatever Select it stands in. */
static void check_always_inside(const TvmStageEdit *edit, const TvmStageNode *reader) {
    if (tvm_is_int(tvm_product(TVM_CAST(TeTensor, reader->tensor)->shape), 0)) return;
    TvmVector *reads = tvm_collect(reader->body, TVM_NODE_Read);
    const TvmArray *shape = TVM_CAST(TeTensor, edit->stage.tensor)->shape;
    for (int64_t i = 0; i < reads->count; i++) {
        const TvmReadNode *read = reads->items[i];
        for (int64_t j = 0; is_output_of(&edit->stage, read->tensor) && j < shape->count; j++) {
            TvmExpr *index = tvm_at(read->indices, j);
            TvmExpr *inside = tvm_and(tvm_le(tvm_int(0), index), tvm_lt(index, tvm_at(shape, j)));
            if (spans(index, tvm_at(shape, j)) || tvm_prove(tvm_analyzer(), inside)) continue;
            tvm_stage_refuse(edit, "'%s' may read this reduction out of range; use compute_at",
                             tvm_te_name(reader->tensor));
        }
    }
}

/* The reader takes over the reduction's loops, and the rest of its formula is the epilogue. */
static void adopt_reduction(const TvmStageEdit *edit, TvmStageNode *reader) {
    TvmVector *reductions = tvm_collect(reader->body, TVM_NODE_Reduce);
    if (reductions->count > 1 || reader->reduce_axis->count > 0) {
        tvm_stage_refuse(edit, "'%s' would then hold two reductions; use compute_at",
                         tvm_te_name(reader->tensor));
    }
    if (reductions->count == 0) return;
    reader->reduce_axis = TVM_CAST(Reduce, reductions->items[0])->axis;
    for (int64_t i = 0; i < reader->reduce_axis->count; i++) {
        TvmArray *loop = TVM_LIST(tvm_loop_new(tvm_at(reader->reduce_axis, i)));
        reader->loops = tvm_list_splice(reader->loops, reader->loops->count, 0, loop);
    }
}

static TvmNode *inline_into(TvmStageEdit *edit, TvmStageNode reader) {
    bool is_reduction = tvm_te_find_reduce(edit->stage.body) != NULL;
    if (is_reduction) check_always_inside(edit, &reader);
    TvmExpr *body = tvm_te_merge_equal(reader.body);
    reader.body = tvm_te_merge_equal(tvm_rewrite(body, expand_read, &edit->stage));
    if (is_reduction) adopt_reduction(edit, &reader);
    tvm_stage_check_intrinsic(edit->schedule, &reader);
    return tvm_node_make(TVM_NODE_Stage, &reader);
}

TVM_REGISTER(compute_inline, "te.compute_inline") {
    TvmStageEdit edit = tvm_stage_edit(args);
    tvm_stage_check_private(&edit);
    edit.stage.is_inlined = true;
    tvm_stage_check_calls(&edit);
    TvmVector *stages = tvm_vector_from_list(edit.schedule->stages);
    for (int64_t i = 0; i < stages->count; i++) {
        const TvmStageNode *other = stages->items[i];
        if (other->host == edit.stage.tensor || other->store_host == edit.stage.tensor) {
            tvm_stage_refuse(&edit, "'%s' is computed at one of its loops; move that first",
                             tvm_te_name(other->tensor));
        }
        if (tvm_stage_reads_any(other, edit.stage.outputs)) {
            stages->items[i] = inline_into(&edit, *other);
        }
    }
    tvm_schedule_set_stages(edit.schedule, tvm_vector_to_list(stages));
    edit.stage.host = edit.stage.host_axis = NULL;
    tvm_stage_commit(&edit);
    return tvm_value_none();
}
