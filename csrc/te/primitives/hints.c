/* csrc/te/primitives/hints.c: the primitives that change what a loop costs, not its meaning. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/visit.h"
#include "te/schedule.h"

#include <string.h>

static TvmValue add_hint(TvmStageEdit *edit, TvmExpr *axis, TvmNode *hint) {
    int64_t position = tvm_stage_expect_loop(edit->primitive, &edit->stage, axis);
    TvmLoopNode loop = *tvm_stage_loop(&edit->stage, position);
    loop.hints = tvm_list_splice(loop.hints, loop.hints->count, 0, TVM_LIST(hint));
    tvm_stage_replace_loop(edit, position, &loop);
    return tvm_value_none();
}

static bool prefetches(const TvmLoopNode *loop, const TvmNode *tensor) {
    for (int64_t i = 0; i < loop->hints->count; i++) {
        const TvmPrefetchHintNode *hint = TVM_AS(PrefetchHint, tvm_at(loop->hints, i));
        if (hint && tvm_fetched_tensor(hint->target) == tensor) return true;
    }
    return false;
}

void tvm_stage_check_not_prefetched(const TvmStageEdit *edit) {
    for (int64_t i = 0; i < edit->schedule->stages->count; i++) {
        const TvmStageNode *reader = tvm_schedule_stage(edit->schedule, i);
        for (int64_t j = 0; j < reader->loops->count * edit->stage.outputs->count; j++) {
            const TvmLoopNode *loop = tvm_stage_loop(reader, j % reader->loops->count);
            const TvmNode *tensor = tvm_at(edit->stage.outputs, j / reader->loops->count);
            if (!prefetches(loop, tensor) || !tvm_stage_reads(reader, tensor)) continue;
            tvm_stage_refuse(edit,
                             "the loop '%s' of '%s' prefetches it, so it must be stored whole; "
                             "prefetch what it reads instead",
                             tvm_te_axis_name(loop->axis), tvm_te_name(reader->tensor));
        }
    }
}

/* Whether it is one of the stage's axes, or one that a split or a fuse made of them. */
static bool owns_axis(const TvmStageNode *stage, const TvmExpr *axis) {
    bool is_own = tvm_stage_find_loop(stage, axis) >= 0;
    for (int64_t i = 0; i < stage->relations->count; i++) {
        const TvmSplitNode *split = TVM_AS(Split, tvm_at(stage->relations, i));
        const TvmFuseNode *fuse = TVM_AS(Fuse, tvm_at(stage->relations, i));
        is_own |= split ? split->parent == axis : fuse->outer == axis || fuse->inner == axis;
    }
    return is_own;
}

static void check_element(const TvmStageEdit *edit, const TvmExpr *element) {
    if (tvm_collect(element, TVM_NODE_Read)->count > 1)
        tvm_stage_refuse(edit, "the element's indices cannot read a tensor");
    TvmVector *vars = tvm_collect(element, TVM_NODE_Var);
    for (int64_t i = 0; i < vars->count; i++) {
        if (!TVM_CAST(Var, vars->items[i])->extent || owns_axis(&edit->stage, vars->items[i]))
            continue;
        tvm_stage_refuse(edit, "it has no axis '%s'; index the element with its own",
                         tvm_te_axis_name(vars->items[i]));
    }
}

/* Whether the stage reads a tensor that is computed from `tensor`. */
static bool reads_through(const TvmStageEdit *edit, const TvmNode *tensor) {
    TvmVector *inputs = tvm_collect(edit->stage.body, TVM_NODE_TeTensor);
    for (int64_t i = 0; i < inputs->count; i++) {
        if (tvm_stage_reads(tvm_schedule_stage_of(edit->schedule, inputs->items[i]), tensor))
            return true;
    }
    return false;
}

/* (schedule, tensor, a tensor or one of its elements, axis, offset) */
TVM_REGISTER(prefetch, "te.prefetch") {
    TvmStageEdit edit = tvm_stage_edit(args);
    TvmNode *target = tvm_arg_any_node(args, 2);
    const TvmNode *tensor = tvm_fetched_tensor(target);
    if (!TVM_IS(TeTensor, tensor) || !(tvm_stage_reads(&edit.stage, tensor) ||
                                       (TVM_IS(Read, target) && reads_through(&edit, tensor))))
        tvm_stage_refuse(&edit, "name a tensor that it reads, or one element of such a tensor");
    if (TVM_IS(Read, target)) check_element(&edit, target);
    const TvmStageNode *producer = tvm_schedule_stage_of(edit.schedule, tensor);
    if (producer->host && !producer->alias) {
        tvm_stage_refuse(&edit, "'%s' is not stored whole; prefetch what that reads instead",
                         tvm_te_name(tensor));
    }
    TvmNode *hint = TVM_NEW(PrefetchHint, .target = target, .offset = tvm_arg_int(args, 4));
    return add_hint(&edit, tvm_arg_node(args, 3, TVM_NODE_Var), hint);
}

/* (schedule, tensor, axis, key, value) */
TVM_REGISTER(pragma, "te.pragma") {
    TvmStageEdit edit = tvm_stage_edit(args);
    const char *key = tvm_arg_string(args, 3);
    TvmValue value = tvm_arg(args, 4);
    if (strcmp(key, "auto_unroll_max_step") == 0) value = tvm_value_int(tvm_arg_int(args, 4));
    if (value.type >= TVM_TYPE_FIRST_OBJECT && value.type != TVM_TYPE_STRING)
        tvm_stage_refuse(&edit, "a pragma's value is a number, a boolean or a string");
    TvmNode *hint = TVM_NEW(Pragma, .key = tvm_string(key), .value = value, .body = tvm_nothing());
    return add_hint(&edit, tvm_arg_node(args, 2, TVM_NODE_Var), hint);
}

/* (tensor, inputs, buffers, body, reset, update), which te.decl_tensor_intrin has checked. */
TVM_REGISTER(tensor_intrin, "te.tensor_intrin") {
    return tvm_value_object(
        TVM_NEW(TensorIntrin, .tensor = tvm_arg_node(args, 0, TVM_NODE_TeTensor),
                .inputs = tvm_arg_list_of(args, 1, TVM_NODE_TeTensor),
                .buffers = tvm_arg_list_of(args, 2, TVM_NODE_Buffer),
                .body = tvm_value_node(tvm_arg(args, 3)), .reset = tvm_value_node(tvm_arg(args, 4)),
                .update = tvm_value_node(tvm_arg(args, 5))));
}

/* (schedule, tensor, axis, intrinsic) */
TVM_REGISTER(tensorize, "te.tensorize") {
    TvmStageEdit edit = tvm_stage_edit(args);
    TvmExpr *axis = tvm_arg_node(args, 2, TVM_NODE_Var);
    int64_t position = tvm_stage_expect_loop(edit.primitive, &edit.stage, axis);
    if (tvm_loop_intrinsic(tvm_stage_loop(&edit.stage, position)))
        tvm_stage_refuse(&edit, "the loop '%s' is already tensorized", tvm_te_axis_name(axis));
    return add_hint(&edit, axis, tvm_arg_node(args, 3, TVM_NODE_TensorIntrin));
}
