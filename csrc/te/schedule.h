/* csrc/te/schedule.h: a schedule is a mutable list of immutable stages.
 *
 * A primitive checks everything first, and then swaps in edited copies, so one that fails
 * leaves the schedule as it was. */
#ifndef TVM_TE_SCHEDULE_H
#define TVM_TE_SCHEDULE_H

#include "ir/register.h"
#include "te/operation.h"

typedef struct TvmSchedule {
    TvmObject object;
    TvmArray *outputs;      /* tensors */
    TvmArray *stages;       /* producers before their consumers */
    TvmArray *requirements; /* what keeps the formulas' reads in range */
} TvmSchedule;

TvmSchedule *tvm_schedule_new(TvmArray *outputs, TvmArray *stages, TvmArray *requirements);
TvmSchedule *tvm_arg_schedule(TvmArgs args, int index);

/* A primitive's view of its first two arguments, a schedule and a tensor. */
typedef struct TvmStageEdit {
    const char *primitive;
    TvmSchedule *schedule;
    TvmStageNode stage; /* a copy to edit */
} TvmStageEdit;

/* Raises unless the tensor has loops to schedule. */
TvmStageEdit tvm_stage_edit(TvmArgs args);
void tvm_stage_commit(const TvmStageEdit *edit);
/* Raises if the edit would repeat or drop an impure call, or move what a call has the address of.
 * Committing checks this. */
void tvm_stage_check_calls(const TvmStageEdit *edit);
/* Commits, and puts a new stage just before it. */
void tvm_stage_commit_after(const TvmStageEdit *edit, TvmNode *producer);
/* Raises if the stage must exist whole and in its declared layout, as outputs do, and what an
 * extern or a scan takes. */
void tvm_stage_check_private(const TvmStageEdit *edit);
/* The stage itself if it is an output, or else the extern or scan that takes it, or NULL. */
const TvmStageNode *tvm_stage_kept_whole_by(const TvmSchedule *schedule, const TvmStageNode *stage);
/* Commits with the loop at `position` replaced. */
void tvm_stage_replace_loop(TvmStageEdit *edit, int64_t position, const TvmLoopNode *loop);
/* The axis of a loop that is about to be replaced. Raises if anything was asked of that loop. */
const TvmVarNode *tvm_stage_plain_axis(const TvmStageEdit *edit, int64_t position);
/* Whether the iterations of the loop that the stage is computed at share its storage. Raises if
 * it is stored at a loop that is not around that one, or if they run at once. */
bool tvm_stage_slides(const TvmSchedule *schedule, const TvmStageNode *stage);
/* Raises a message that starts with the primitive and the stage. */
_Noreturn void tvm_stage_refuse(const TvmStageEdit *edit, const char *format, ...) TVM_PRINTF(2);

/* Each of these raises unless what it names is legal, or a later primitive may make it so. */

/* The marks of the edited loops, and the stages computed at them. Committing checks this. */
void tvm_stage_check_loops(const TvmStageEdit *edit);
/* That its tensorized loops, if any, match their intrinsic. */
void tvm_stage_check_intrinsic(const TvmSchedule *schedule, const TvmStageNode *stage);
/* That all which reads the edited stage is inside its host. */
void tvm_stage_check_readers(const TvmStageEdit *edit);
/* That the edited stage needs no step of a scan. */
void tvm_stage_check_outside_scan(const TvmStageEdit *edit);
/* That a loop of this kind may have this extent. */
void tvm_stage_check_extent(const TvmStageNode *stage, const TvmLoopNode *loop,
                            const TvmExpr *extent);
/* That partial results can wait in the stage's buffer between the trips of the reduce loop. */
void tvm_stage_check_blocks(const TvmStageNode *stage, const TvmExpr *axis, bool has_shift);
/* That the guest may be computed within the host's loop at `level`. */
void tvm_stage_check_place(const TvmStageNode *guest, const TvmStageNode *host, int64_t level);
/* That the trips of the loop over `axis` share no stage's storage. */
void tvm_stage_check_no_sliding_guest(const TvmStageEdit *edit, const TvmExpr *axis);
/* That no loop prefetches the edited stage. */
void tvm_stage_check_not_prefetched(const TvmStageEdit *edit);

/* The stage with no primitive applied. `body` may be NULL. */
TvmNode *tvm_stage_new(TvmNode *tensor, TvmExpr *body);
/* The same, for a formula that was taken from another stage, with `axes` in place of that one's. */
TvmNode *tvm_stage_taking_over(const TvmStageNode *from, TvmNode *tensor, TvmExpr *body,
                               const TvmArray *axes);
TvmNode *tvm_loop_new(TvmExpr *axis);
const TvmTensorIntrinNode *tvm_loop_intrinsic(const TvmLoopNode *loop); /* or NULL */
int64_t tvm_stage_tensorized_loop(const TvmStageNode *stage);           /* its position, or -1 */
/* The position of the loop over `axis`, or -1. */
int64_t tvm_stage_find_loop(const TvmStageNode *stage, const TvmExpr *axis);
/* The same, but raises with the loops to choose from. */
int64_t tvm_stage_expect_loop(const char *primitive, const TvmStageNode *stage,
                              const TvmExpr *axis);
bool tvm_stage_reads(const TvmStageNode *stage, const TvmNode *tensor);
bool tvm_stage_reads_any(const TvmStageNode *reader, const TvmArray *tensors);
bool tvm_stage_has_shifted_tail(const TvmStageNode *stage);
/* Whether its axes lie in memory as they were declared, with no padding. */
bool tvm_stage_is_stored_in_order(const TvmStageNode *stage);

/* Of a PrefetchHint's target. */
static inline const TvmNode *tvm_fetched_tensor(const TvmNode *target) {
    return TVM_IS(Read, target) ? TVM_CAST(Read, target)->tensor : target;
}

static inline const TvmLoopNode *tvm_stage_loop(const TvmStageNode *stage, int64_t position) {
    return TVM_CAST(Loop, tvm_at(stage->loops, position));
}

static inline const TvmStageNode *tvm_schedule_stage(const TvmSchedule *schedule, int64_t i) {
    return TVM_CAST(Stage, tvm_at(schedule->stages, i));
}

/* The position of the tensor's stage. Raises if it has none. */
int64_t tvm_schedule_position(const TvmSchedule *schedule, const TvmNode *tensor);
const TvmStageNode *tvm_schedule_stage_of(const TvmSchedule *schedule, const TvmNode *tensor);
void tvm_schedule_set_stages(TvmSchedule *schedule, TvmArray *stages);

/* The formula of a compute with each read that is not proved in range either checked in place,
 * or covered by a Requirement that is pushed onto `requirements`. In a scan, its first axis starts
 * at `first_step`. */
TvmExpr *tvm_te_check_reads(const TvmNode *tensor, TvmExpr *first_step, TvmVector *requirements);

#endif
