/* csrc/device/course.h: one call's work on a device, worked out ahead.
 *
 * A course holds for the same values and the same device tensors; tensors on the host may move. It
 * is a list of legs, and a program with no step on the CPU has just one:
 *
 *   the host fills the staging block -> one submission -> the host empties it -> a step on the CPU
 *
 * placement.c says where each buffer is on either side, and course.c follows which side is up to
 * date through the steps. */
#ifndef TVM_DEVICE_COURSE_H
#define TVM_DEVICE_COURSE_H

#include "device/device.h"
#include "runtime/instance_state.h"

/* An instance's memory, which all its courses use. */
typedef struct TvmWorkspace {
    TvmDevice *device;
    const TvmResident *resident;
    TvmBlock work, staging;
    char *host; /* for the failures, and for device tensors that the CPU works on */
    int64_t host_bytes;
} TvmWorkspace;

/* A buffer of the program's. One more, after those, holds the launches' failures. */
typedef struct TvmPlacement {
    int64_t bytes;       /* from its first element to the end of its last */
    int64_t work_offset; /* in the workspace's `work`; -1 if it is not there */
    int64_t host_offset; /* likewise */
    char *given;         /* a weight's or a caller's address on the device; otherwise NULL */
    bool is_launched, is_used_by_host, is_written_by_host;
    bool is_written, has_gaps;
    bool is_on_host, is_on_device; /* up to date there, as the steps go by */
} TvmPlacement;

/* Between a buffer's place on the host and the staging block. */
typedef struct TvmTransfer {
    int32_t buffer;
    bool is_upload;
    int64_t offset;
} TvmTransfer;

typedef struct TvmLeg {
    int32_t first_command, command_count, first_transfer, transfer_count;
    int32_t step; /* that the CPU then runs, or the one launch of a timed leg; otherwise -1 */
    bool has_checks;
    void *recording; /* NULL until it is first submitted */
} TvmLeg;

typedef struct TvmCourse {
    int64_t *key;
    bool is_timed;        /* each launch ends a leg */
    int32_t buffer_count; /* and so the number of the failures' buffer */
    TvmPlacement *placements;
    int64_t work_bytes, host_bytes, staging_bytes;

    int32_t leg_count, command_count, transfer_count, range_count, scalar_count;
    TvmLeg *legs;
    TvmCommand *commands;
    TvmTransfer *transfers;
    TvmRange *ranges;
    int64_t *scalars;
} TvmCourse;

static inline bool tvm_is_device_param(const TvmInstance *instance, int32_t buffer) {
    return buffer < instance->program->param_count && instance->homes[buffer].device_type > kDLCPU;
}

/* Where launches find the buffer. */
static inline char *tvm_placed_address(const TvmWorkspace *space, const TvmPlacement *placement) {
    if (placement->work_offset < 0) return placement->given;
    return space->work.address ? space->work.address + placement->work_offset : NULL;
}

/* A step's buffers, or a packed step's operands. */
typedef struct TvmUse {
    int32_t buffer; /* -1 for a scalar */
    bool reads, writes;
} TvmUse;

static inline int32_t tvm_use_count(const TvmStep *step) {
    return step->callee ? step->operand_count : step->buffer_count;
}

TvmUse tvm_use_at(const TvmProgram *program, const TvmStep *step, int32_t index);
bool tvm_step_is_left_out(const TvmInstance *instance, const TvmStep *step);
bool tvm_step_has_checks(const TvmProgram *program, const TvmStep *step);
/* The failures are so far apart. */
int64_t tvm_failure_stride(const TvmDevice *device);

/* Fills in the placements, `work_bytes` and `host_bytes`. */
TvmStatus tvm_course_place(TvmCourse *course, const TvmInstance *instance,
                           const TvmWorkspace *space);
/* Counts the lists and `staging_bytes`; and then, once the workspace is large enough, fills them.
 */
TvmStatus tvm_course_measure(TvmCourse *course, const TvmInstance *instance,
                             const TvmWorkspace *space);
TvmStatus tvm_course_fill(TvmCourse *course, const TvmInstance *instance,
                          const TvmWorkspace *space);
/* None of its work is unfinished. Accepts NULL. */
void tvm_course_free(TvmCourse *course, TvmDevice *device);

#endif
