/* csrc/te/primitives/restate.c: give a stage another formula for the same values, over new stages.
 *
 *   before:  C(n, y, x, o) = relu(sum(A(n, y + r, x + s, c) * W(o, r, s, c)))
 *   after:   P(row, o) = sum(left(row, k) * right(k, o))    C(n, y, x, o) = relu(P(.., o))
 *
 * The automatic schedules build the new formulas from parts of the stage's own, whose reads are
 * checked already, so these are not checked again. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "te/schedule.h"

/* (schedule, tensor, name, axes, formula): a new tensor, whose stage goes just before that one's.
 */
TVM_REGISTER(add_stage, "te.add_stage") {
    TvmStageEdit edit = tvm_stage_edit(args);
    TvmExpr *body = tvm_arg_expr(args, 4);
    TvmNode *tensor =
        tvm_te_compute(tvm_arg_string(args, 2), tvm_arg_list_of(args, 3, TVM_NODE_Var), body, "");
    tvm_stage_commit_after(&edit, tvm_stage_new(tensor, body));
    return tvm_value_object(tensor);
}

/* (schedule, tensor, what takes the place of its reduction). Its loops start afresh. */
TVM_REGISTER(restate, "te.restate") {
    TvmStageEdit edit = tvm_stage_edit(args);
    TvmStageNode *stage = &edit.stage;
    if (!tvm_te_find_reduce(stage->body)) tvm_stage_refuse(&edit, "it has no reduction");
    stage->body = tvm_te_replace_reduce(stage->body, tvm_arg_expr(args, 2));
    const TvmReduceNode *reduce = tvm_te_find_reduce(stage->body);
    stage->reduce_axis = reduce ? reduce->axis : tvm_list(NULL, 0);
    TvmVector *loops = tvm_vector_from_list(tvm_list_splice(stage->reduce_axis, 0, 0, stage->axis));
    for (int64_t i = 0; i < loops->count; i++)
        loops->items[i] = tvm_loop_new(loops->items[i]);
    stage->loops = tvm_vector_to_list(loops);
    stage->relations = NULL;
    tvm_stage_commit(&edit);
    return tvm_value_none();
}
