/* csrc/device/runner.h: what an instance keeps on a device between calls. */
#ifndef TVM_DEVICE_RUNNER_H
#define TVM_DEVICE_RUNNER_H

#include "device/course.h"

/* State takes turns between two tensors, and a caller's own may take turns too. */
enum { TVM_KEPT_COURSES = 8 };

typedef struct TvmRunner {
    TvmObject object;
    TvmExecutable *executable; /* which keeps the device and the resident alive */
    TvmWorkspace space;
    TvmCourse *courses[TVM_KEPT_COURSES]; /* the latest first */
    int64_t *key;                         /* of the call that is beginning */
    size_t key_bytes;
    void **given; /* the params' addresses, while the CPU works on its copies of them */

    void *queue;       /* of the latest work */
    TvmStream *stream; /* which keeps that alive for a job that has paused; may be NULL */
    void *event;
    bool awaits_event;   /* it was submitted, and not yet waited for */
    bool has_loose_work; /* that was submitted with no event */
} TvmRunner;

/* Readies the instance's runner for the accepted arguments: its first course is then theirs. */
TvmRunner *tvm_runner_prepare(TvmInstance *instance, bool is_timed);

#endif
