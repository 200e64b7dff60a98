/* csrc/runtime/pace.h: when a run that goes by stages has to stop. */
#ifndef TVM_RUNTIME_PACE_H
#define TVM_RUNTIME_PACE_H

#include "runtime/platform.h"

/* Not a failure, and no error is set: the run has stopped at a point from which it can go on. */
enum { TVM_PAUSED = 2 };

typedef struct TvmPace {
    bool is_sliced;  /* it keeps to the calling thread, and may stop within a step */
    double deadline; /* of a slice, by tvm_platform_seconds */
    atomic_bool is_cancelled;
} TvmPace;

static inline bool tvm_pace_is_over(TvmPace *pace) {
    return atomic_load_explicit(&pace->is_cancelled, memory_order_relaxed) ||
           (pace->is_sliced && tvm_platform_seconds() >= pace->deadline);
}

/* A job's own thread holds forks back while it changes its model. It lets them pass wherever it may
 * stay for long: during a step, and where a loop goes round. */
static inline void tvm_pace_allow_forks(const TvmPace *pace) {
    if (!pace->is_sliced) tvm_platform_allow_forks();
}

static inline void tvm_pace_hold_forks(const TvmPace *pace) {
    if (!pace->is_sliced) tvm_platform_hold_forks();
}

#endif
