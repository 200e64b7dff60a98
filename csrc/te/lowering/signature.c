/* csrc/te/lowering/signature.c: check a schedule's argument list, and find which arguments may
 * alias. */
#include "te/lowering/signature.h"

#include "ir/error.h"
#include "ir/visit.h"

static bool is_stored_as_declared(const TvmStageNode *stage) {
    return !stage->is_inlined && !stage->host && !stage->alias &&
           tvm_stage_is_stored_in_order(stage);
}

static void check_argument(const TvmSchedule *schedule, const TvmNode *argument, int position) {
    const TvmVarNode *var = TVM_AS(Var, argument);
    if (var && !var->extent) return;
    if (!TVM_IS(TeTensor, argument)) {
        tvm_raise("argument %d must be a te tensor or a te.var, not %s", position,
                  tvm_node_text(argument));
    }
    if (TVM_IS(PlaceholderOp, TVM_CAST(TeTensor, argument)->op)) {
        for (int64_t i = 0; i < schedule->stages->count; i++) {
            const TvmStageNode *stage = tvm_schedule_stage(schedule, i);
            if (stage->tensor != argument || !stage->alias) continue;
            tvm_raise("'%s' is a scan's state, not an input; list the scan's result",
                      tvm_te_name(argument));
        }
        return;
    }
    if (!is_stored_as_declared(tvm_schedule_stage_of(schedule, argument))) {
        tvm_raise("'%s' is an argument, so it must be stored whole: it cannot be inlined, computed "
                  "at another stage, or have its storage reordered",
                  tvm_te_name(argument));
    }
}

void tvm_te_check_arguments(const TvmSchedule *schedule, const TvmArray *arguments) {
    TvmTable *listed = tvm_table();
    for (int i = 0; i < arguments->count; i++) {
        const TvmNode *argument = tvm_at(arguments, i);
        check_argument(schedule, argument, i + 1);
        if (tvm_table_get(listed, argument)) tvm_raise("argument %d is listed twice", i + 1);
        tvm_table_set(listed, argument, argument);
    }
    for (int64_t i = 0; i < schedule->stages->count; i++) {
        const TvmNode *tensor = tvm_schedule_stage(schedule, i)->tensor;
        if (TVM_IS(PlaceholderOp, TVM_CAST(TeTensor, tensor)->op) &&
            !tvm_schedule_stage(schedule, i)->alias && !tvm_table_get(listed, tensor)) {
            tvm_raise("the placeholder '%s' is read, but is not among the arguments",
                      tvm_te_name(tensor));
        }
    }
    for (int64_t i = 0; i < schedule->outputs->count; i++) {
        const TvmNode *output = tvm_at(schedule->outputs, i);
        if (tvm_table_get(listed, output)) continue;
        tvm_raise("the output '%s' is not among the arguments", tvm_te_name(output));
    }
}

/* The only stage that has loops, if it computes each element just once, straight from inputs. */
static const TvmStageNode *single_pass_stage(const TvmSchedule *schedule) {
    const TvmStageNode *only = NULL;
    for (int64_t i = 0; i < schedule->stages->count; i++) {
        const TvmStageNode *stage = tvm_schedule_stage(schedule, i);
        const TvmNode *op = TVM_CAST(TeTensor, stage->tensor)->op;
        if (stage->is_inlined || TVM_IS(PlaceholderOp, op)) continue;
        if (only || !stage->body || stage->outputs->count > 1 || stage->reduce_axis->count > 0)
            return NULL;
        only = stage;
    }
    return only && !tvm_stage_has_shifted_tail(only) && tvm_stage_tensorized_loop(only) < 0 ? only
                                                                                            : NULL;
}

static bool is_read_elementwise(const TvmStageNode *stage, TvmNode *input) {
    const TvmTeTensorNode *from = TVM_CAST(TeTensor, input),
                          *to = TVM_CAST(TeTensor, stage->tensor);
    if (from->shape->count != to->shape->count ||
        !tvm_dtype_equal(from->header.dtype, to->header.dtype)) {
        return false;
    }
    for (int64_t i = 0; i < from->shape->count; i++) {
        if (!tvm_node_equal(tvm_at(from->shape, i), tvm_at(to->shape, i))) return false;
    }
    const TvmExpr *same_element = tvm_te_read(input, stage->axis);
    TvmVector *reads = tvm_collect(stage->body, TVM_NODE_Read);
    for (int64_t i = 0; i < reads->count; i++) {
        const TvmReadNode *read = reads->items[i];
        if (read->tensor == input && !tvm_node_equal(reads->items[i], same_element)) return false;
    }
    return true;
}

TvmArray *tvm_te_in_place_pairs(const TvmSchedule *schedule, const TvmTable *buffers) {
    const TvmStageNode *stage = single_pass_stage(schedule);
    if (stage && stage->body->has_calls) stage = NULL; /* a callee may read on from an address */
    TvmVector *pairs = tvm_vector();
    TvmVector *inputs = stage ? tvm_te_tensors_read(stage->body) : tvm_vector();
    for (int64_t i = 0; stage && i < inputs->count; i++) {
        if (!is_read_elementwise(stage, inputs->items[i])) continue;
        tvm_vector_push(pairs, TVM_NEW(InPlace, .input = tvm_table_get(buffers, inputs->items[i]),
                                       .output = tvm_table_get(buffers, stage->tensor)));
    }
    return tvm_vector_to_list(pairs);
}
