/* csrc/te/legality.c: refuse at a primitive's call what no later primitive could make legal.
 *
 * Lowering refuses the rest, such as an order of loops that a `reorder` might still have mended. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/visit.h"
#include "te/lowering/match.h"

void tvm_stage_check_extent(const TvmStageNode *stage, const TvmLoopNode *loop,
                            const TvmExpr *extent) {
    TvmExpr *declared = loop->thread ? TVM_CAST(Var, loop->thread)->extent : NULL;
    if (declared && !tvm_prove(tvm_analyzer(), tvm_le((TvmExpr *)extent, declared))) {
        tvm_raise("bind: stage '%s': the loop '%s' has the extent %s, but its axis %s has only %s",
                  tvm_te_name(stage->tensor), tvm_te_axis_name(loop->axis), tvm_node_text(extent),
                  tvm_te_axis_name(loop->thread), tvm_node_text(declared));
    }
    bool needs_constant = loop->kind == TVM_LOOP_UNROLLED || loop->kind == TVM_LOOP_VECTORIZED ||
                          loop->kind >= TVM_LOOP_THREAD_X;
    if (!needs_constant || tvm_int_value(extent, NULL)) return;
    tvm_raise("stage '%s': the %s loop '%s' has the extent %s, which is not a constant; split it "
              "by a factor, and mark the inner loop",
              tvm_te_name(stage->tensor), tvm_enum_texts(TVM_FIELD_LoopKind)[loop->kind],
              tvm_te_axis_name(loop->axis), tvm_node_text(extent));
}

void tvm_stage_check_blocks(const TvmStageNode *stage, const TvmExpr *axis, bool has_shift) {
    const char *where = tvm_format("stage '%s': with the reduce loop '%s' outside the accumulators",
                                   tvm_te_name(stage->tensor), tvm_te_axis_name(axis));
    const TvmExpr *term = tvm_te_find_reduce(stage->body)->source;
    if (has_shift) {
        tvm_raise("%s, a shifted tail would add some terms twice; use \"peel\" or \"guard\"",
                  where);
    }
    if (TVM_IS(Group, term) || stage->outputs->count > 1) {
        tvm_raise("%s, accumulate_at cannot keep the partial results of several values; put the "
                  "reduce loops inside, or use rfactor",
                  where);
    }
    if (!tvm_dtype_equal(stage->tensor->dtype, term->dtype)) {
        tvm_raise("%s, accumulate_at cannot keep %s partial results in a %s tensor; give the "
                  "reduction its own stage",
                  where, tvm_dtype_text(term->dtype), tvm_dtype_text(stage->tensor->dtype));
    }
}

static bool has_uneven_shift(const TvmStageNode *stage) {
    for (int64_t i = 0; i < stage->relations->count; i++) {
        const TvmSplitNode *split = TVM_AS(Split, tvm_at(stage->relations, i));
        if (!split || split->tail != TVM_TAIL_SHIFT) continue;
        TvmExpr *covered = tvm_mul(tvm_te_extent(split->outer), tvm_te_extent(split->inner));
        if (!tvm_prove(tvm_analyzer(), tvm_le(covered, tvm_te_extent(split->parent)))) return true;
    }
    return false;
}

/* Whether its loops will cover the whole tensor, as their axes say. */
static bool stays_at_root(const TvmSchedule *schedule, const TvmStageNode *stage) {
    return !stage->host && (!stage->body || tvm_stage_kept_whole_by(schedule, stage));
}

static void check_marks(const TvmStageEdit *edit, const TvmLoopNode *loop) {
    const TvmStageNode *stage = &edit->stage;
    bool is_reduce = tvm_te_is_reduce_axis(loop->axis);
    if (!TVM_IS(IntImm, tvm_te_extent(loop->axis)) && loop->kind != TVM_LOOP_SERIAL &&
        (is_reduce || stays_at_root(edit->schedule, stage)))
        tvm_stage_check_extent(stage, loop, tvm_te_extent(loop->axis));
    if (loop->axis == stage->accumulate_axis && is_reduce && loop->kind != TVM_LOOP_VECTORIZED &&
        !tvm_is_int(tvm_te_extent(loop->axis), 1)) {
        tvm_stage_check_blocks(stage, loop->axis,
                               stays_at_root(edit->schedule, stage) && has_uneven_shift(stage));
    }
    if (loop->thread && is_reduce && stage->accumulate_axis) {
        tvm_stage_refuse(edit,
                         "threads combine the reduce loop '%s', so it cannot use accumulate_at",
                         tvm_te_axis_name(loop->axis));
    }
    for (int64_t i = 0; loop->kind == TVM_LOOP_VECTORIZED && i < loop->hints->count; i++) {
        if (!TVM_IS(PrefetchHint, tvm_at(loop->hints, i))) continue;
        tvm_stage_refuse(edit,
                         "the loop '%s' cannot both prefetch and be vectorized; prefetch at "
                         "a loop outside it",
                         tvm_te_axis_name(loop->axis));
    }
}

void tvm_stage_check_place(const TvmStageNode *guest, const TvmStageNode *host, int64_t level) {
    const TvmLoopNode *loop = tvm_stage_loop(host, level);
    if (loop->kind != TVM_LOOP_VECTORIZED && !tvm_loop_intrinsic(loop)) return;
    tvm_raise("compute_at: stage '%s' cannot be computed inside the %s loop '%s' of '%s'; choose "
              "a loop outside it, or inline it",
              tvm_te_name(guest->tensor), tvm_loop_intrinsic(loop) ? "tensorized" : "vectorized",
              tvm_te_axis_name(loop->axis), tvm_te_name(host->tensor));
}

static void check_guests(const TvmStageEdit *edit) {
    for (int64_t i = 0; i < edit->schedule->stages->count; i++) {
        const TvmStageNode *guest = tvm_schedule_stage(edit->schedule, i);
        int64_t level = guest->host == edit->stage.tensor
                            ? tvm_stage_find_loop(&edit->stage, guest->host_axis)
                            : -1;
        if (level >= 0) tvm_stage_check_place(guest, &edit->stage, level);
    }
}

void tvm_stage_check_intrinsic(const TvmSchedule *schedule, const TvmStageNode *stage) {
    if (tvm_stage_tensorized_loop(stage) < 0) return;
    bool is_placed = stays_at_root(schedule, stage);
    TvmSpan *spans = tvm_spans_whole(stage->tensor);
    /* compute_at may yet give any axis a constant extent. */
    for (int64_t i = 0; !is_placed && i < stage->axis->count; i++) {
        if (!TVM_IS(IntImm, spans[i].extent)) spans[i].extent = tvm_int(1);
    }
    TvmStorage storage = tvm_storage_new(stage, stage->tensor, spans, TVM_SCOPE_LOCAL);
    tvm_match_intrinsic(tvm_nest_new(&storage, spans, tvm_analyzer()), is_placed);
}

void tvm_stage_check_loops(const TvmStageEdit *edit) {
    if (edit->stage.is_inlined) return;
    for (int64_t i = 0; i < edit->stage.loops->count; i++) {
        check_marks(edit, tvm_stage_loop(&edit->stage, i));
    }
    check_guests(edit);
    tvm_stage_check_intrinsic(edit->schedule, &edit->stage);
}

/* Follows the readers forward. Each must be the host, or be able to move into the host's loops. */
void tvm_stage_check_readers(const TvmStageEdit *edit) {
    const TvmSchedule *schedule = edit->schedule;
    const TvmStageNode *stage = &edit->stage;
    TvmArray *inside = stage->outputs;
    for (int64_t i = tvm_schedule_position(schedule, stage->tensor) + 1;
         i < schedule->stages->count; i++) {
        const TvmStageNode *reader = tvm_schedule_stage(schedule, i);
        bool is_host =
            reader->tensor == stage->host || (reader->alias && reader->host == stage->host);
        if (is_host || !tvm_stage_reads_any(reader, inside)) continue;
        if (!reader->body || tvm_stage_kept_whole_by(schedule, reader)) {
            tvm_stage_refuse(edit,
                             "it is also read outside the loop '%s' of '%s', for '%s'; compute it "
                             "at a loop around all its readers, or at the root",
                             tvm_te_axis_name(stage->host_axis), tvm_te_name(stage->host),
                             tvm_te_name(reader->tensor));
        }
        inside = tvm_list_splice(inside, 0, 0, reader->outputs);
    }
}

void tvm_stage_check_outside_scan(const TvmStageEdit *edit) {
    const TvmSchedule *schedule = edit->schedule;
    TvmArray *steps = tvm_list(NULL, 0);
    for (int64_t i = 0; i < tvm_schedule_position(schedule, edit->stage.tensor); i++) {
        const TvmStageNode *other = tvm_schedule_stage(schedule, i);
        bool is_step = other->alias ? !other->body || other->host
                                    : other->body && tvm_stage_reads_any(other, steps);
        if (is_step) steps = tvm_list_splice(steps, 0, 0, other->outputs);
    }
    if (!(edit->stage.alias && edit->stage.host) && !tvm_stage_reads_any(&edit->stage, steps))
        return;
    tvm_stage_refuse(edit, "it is part of each step, so it cannot be outside the loop of the scan; "
                           "compute it at a stage of that scan");
}
