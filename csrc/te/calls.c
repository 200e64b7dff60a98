/* csrc/te/calls.c: what a schedule may not do around calls of code outside the kernel.
 *
 * An impure call is made once for each element, so its stage is computed whole, with no overlap.
 * A callee may read on from an address, so that tensor is stored whole and in order. */
#include "ir/visit.h"
#include "te/schedule.h"

static bool takes_address(const TvmStageNode *reader, const TvmNode *tensor) {
    if (!reader->body || !reader->body->has_calls) return false;
    const TvmVector *addresses = tvm_collect(reader->body, TVM_NODE_Address);
    for (int64_t i = 0; i < addresses->count; i++) {
        const TvmAddressNode *address = addresses->items[i];
        const TvmReadNode *read = TVM_AS(Read, address->element);
        if (read && TVM_CAST(TeTensor, read->tensor)->op == TVM_CAST(TeTensor, tensor)->op)
            return true;
    }
    return false;
}

static bool indexes_by_call(const TvmStageNode *reader, const TvmNode *tensor) {
    if (!reader->body || !reader->body->has_effects) return false;
    const TvmVector *reads = tvm_collect(reader->body, TVM_NODE_Read);
    for (int64_t i = 0; i < reads->count; i++) {
        const TvmReadNode *read = reads->items[i];
        if (read->tensor == tensor && read->header.has_effects) return true;
    }
    return false;
}

void tvm_stage_check_calls(const TvmStageEdit *edit) {
    const TvmStageNode *stage = &edit->stage;
    bool is_whole = !stage->is_inlined && !stage->host;
    if (stage->body && stage->body->has_effects &&
        (!is_whole || tvm_stage_has_shifted_tail(stage))) {
        tvm_stage_refuse(edit, "its impure call must be made once for each element; compute it at "
                               "the root with no shifted tail, or make the call a pure one");
    }
    if (is_whole && tvm_stage_is_stored_in_order(stage)) return;
    for (int64_t i = 0; i < edit->schedule->stages->count; i++) {
        const TvmStageNode *reader = tvm_schedule_stage(edit->schedule, i);
        if (takes_address(reader, stage->tensor) ||
            (stage->is_inlined && indexes_by_call(reader, stage->tensor))) {
            tvm_stage_refuse(
                edit,
                "'%s' takes its address, or its index from an impure call; leave it at "
                "the root, in its own layout",
                tvm_te_name(reader->tensor));
        }
    }
}

/* (schedule): whether any of its stages has a call that limits how it may be scheduled. */
TVM_REGISTER(has_binding_calls, "te.has_binding_calls") {
    const TvmSchedule *schedule = tvm_arg_schedule(args, 0);
    for (int64_t i = 0; i < schedule->stages->count; i++) {
        const TvmExpr *body = tvm_schedule_stage(schedule, i)->body;
        if (!body || !body->has_calls) continue;
        if (body->has_effects || tvm_holds_kind(body, TVM_NODE_Address))
            return tvm_value_bool(true);
    }
    return tvm_value_bool(false);
}
