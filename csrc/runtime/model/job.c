/* csrc/runtime/model/job.c: a run on the model's own thread, or in slices on the caller's.
 *
 * A job holds its model's flag from its start to its end. One thread at a time uses a job; the
 * worker touches it only until it stores the job's last phase. */
#include "runtime/memory.h"
#include "runtime/model/inside.h"

#include <math.h>
#include <stdio.h>

enum { MESSAGE_SIZE = 1024 };

typedef enum Phase { RUNNING, SUCCEEDED, FAILED } Phase;

struct TvmJob {
    TvmObject object;
    TvmModel *model;
    DLTensor *outputs; /* a host's, or NULL */
    TvmPace pace;
    bool is_advancing; /* a callback of the model's may try to use the job */
    uint32_t forks;    /* tvm_platform_fork_count at its start */
    uint64_t seed;     /* the model goes back to it unless the job succeeds */
    _Atomic Phase phase;
    char message[MESSAGE_SIZE]; /* of a failure, which may have been on another thread */
    TvmValue args[];
};

typedef enum Order { REST, RUN, QUIT } Order;

/* It belongs to the model, so either side may wake the other after the job is gone. */
typedef struct TvmWorker {
    TvmThread *thread;
    uint32_t forks;
    TvmJob *job;
    _Atomic uint32_t order;
    _Atomic uint32_t ended_jobs;
} Worker;

static int32_t job_type;

__attribute__((constructor)) static void register_job_type(void) {
    static const TvmTypeInfo info = {.name = "Job"};
    job_type = tvm_type_register(-1, &info);
}

int32_t tvm_job_type(void) {
    return job_type;
}

const TvmModelFace *tvm_job_get_face(const TvmJob *job) {
    return &job->model->face;
}

const TvmValue *tvm_job_get_arguments(const TvmJob *job) {
    return job->args;
}

static const char *name_of(const TvmJob *job) {
    return job->model->face.program->name;
}

/* ---- Running ---- */

/* TVM_PAUSED stands for a cancellation. */
static void end_job(TvmJob *job, TvmStatus status) {
    if (status == TVM_PAUSED) {
        snprintf(job->message, MESSAGE_SIZE, "%s: the job was cancelled", name_of(job));
    } else if (status != TVM_OK) {
        snprintf(job->message, MESSAGE_SIZE, "%s", tvm_error_message());
    }
    if (status == TVM_OK && job->outputs) tvm_model_report_shapes(job->model, job->outputs);
    if (status != TVM_OK) *job->model->instance->generator = job->seed;
    tvm_model_leave(job->model, status);
    atomic_store(&job->phase, status == TVM_OK ? SUCCEEDED : FAILED);
}

static TvmStatus proceed(TvmJob *job) {
    return tvm_model_proceed(job->model, job->args, &job->pace, NULL, NULL);
}

static void run_worker(void *self) {
    Worker *worker = self;
    for (;;) {
        Order order = atomic_exchange(&worker->order, REST);
        if (order == QUIT) return;
        if (order == REST) {
            tvm_platform_wait(&worker->order, REST);
            continue;
        }
        TvmJob *job = worker->job;
        tvm_platform_hold_forks();
        end_job(job, proceed(job));
        tvm_platform_allow_forks();
        atomic_fetch_add(&worker->ended_jobs, 1);
        tvm_platform_wake_all(&worker->ended_jobs);
    }
}

static void give_order(Worker *worker, Order order) {
    atomic_store(&worker->order, order);
    tvm_platform_wake_all(&worker->order);
}

void tvm_worker_free(Worker *worker) {
    if (worker && worker->thread && worker->forks == tvm_platform_fork_count()) {
        give_order(worker, QUIT);
        tvm_platform_join_thread(worker->thread);
    }
    tvm_free(worker);
}

static TvmStatus reserve_worker(TvmModel *model) {
    if (!model->worker) model->worker = tvm_memory_allocate(1, sizeof(Worker));
    Worker *worker = model->worker;
    if (!worker) return TVM_FAILED;
    if (worker->thread && worker->forks == tvm_platform_fork_count()) return TVM_OK;
    atomic_store(&worker->order, REST);
    worker->forks = tvm_platform_fork_count();
    worker->thread = tvm_platform_start_thread(run_worker, worker);
    return worker->thread ? TVM_OK : TVM_FAILED;
}

/* ---- Watching ---- */

bool tvm_job_done(TvmJob *job) {
    if (!job || atomic_load(&job->phase) != RUNNING) return true;
    if (job->pace.is_sliced || job->forks == tvm_platform_fork_count()) return false;
    end_job(job, tvm_fail("%s: the job's thread stayed with the parent process", name_of(job)));
    return true;
}

static void wait_for_worker(TvmJob *job) {
    _Atomic uint32_t *ended_jobs = &job->model->worker->ended_jobs;
    for (uint32_t seen = *ended_jobs; !tvm_job_done(job); seen = *ended_jobs) {
        tvm_platform_wait(ended_jobs, seen);
    }
}

static TvmStatus outcome_of(const TvmJob *job) {
    return atomic_load(&job->phase) == FAILED ? tvm_fail("%s", job->message) : TVM_OK;
}

TvmStatus tvm_job_advance(TvmJob *job, double seconds) {
    if (!job) return tvm_fail("the job is NULL");
    if (!job->pace.is_sliced) {
        return tvm_fail("%s: this job runs on a thread of its own, and needs no advancing",
                        name_of(job));
    }
    if (job->is_advancing) return tvm_fail_running(job->model->face.program);
    if (!(seconds >= 0)) return tvm_fail("a job advances by 0 seconds or more, not %g", seconds);
    if (tvm_job_done(job)) return outcome_of(job);
    job->pace.deadline = tvm_platform_seconds() + seconds;
    job->is_advancing = true;
    TvmStatus status = proceed(job);
    job->is_advancing = false;
    if (status == TVM_PAUSED && !job->pace.is_cancelled) return TVM_OK;
    end_job(job, status);
    return status == TVM_FAILED ? TVM_FAILED : outcome_of(job);
}

TvmStatus tvm_job_wait(TvmJob *job) {
    if (!job || job->pace.is_sliced) return tvm_job_advance(job, INFINITY);
    wait_for_worker(job);
    return outcome_of(job);
}

void tvm_job_cancel(TvmJob *job) {
    if (tvm_job_done(job)) return;
    atomic_store(&job->pace.is_cancelled, true);
    if (!job->pace.is_sliced) {
        wait_for_worker(job);
    } else if (!job->is_advancing) {
        end_job(job, TVM_PAUSED);
    }
}

/* ---- Its life ---- */

static void delete_job(void *self, int flags) {
    (void)flags;
    TvmJob *job = self;
    tvm_job_cancel(job);
    for (int32_t i = 0; i < job->model->face.input_count + job->model->face.output_count; i++) {
        tvm_value_release(job->args[i]);
    }
    tvm_object_release(job->model);
    tvm_free(self);
}

static TvmStatus begin(TvmJob *job) {
    TvmModel *model = job->model;
    if (tvm_model_enter(model)) return TVM_FAILED;
    if (tvm_model_begin(model, job->args) || (!job->pace.is_sliced && reserve_worker(model))) {
        return tvm_model_leave(model, TVM_FAILED);
    }
    job->seed = tvm_model_get_seed(model);
    job->forks = tvm_platform_fork_count();
    atomic_store(&job->phase, RUNNING);
    if (job->pace.is_sliced) return TVM_OK;
    model->worker->job = job;
    give_order(model->worker, RUN);
    return TVM_OK;
}

TvmJob *tvm_job_new(TvmModel *model, const TvmValue *args, bool has_thread, DLTensor *outputs) {
    int32_t count = model->face.input_count + model->face.output_count;
    TvmJob *job = tvm_object_new(sizeof(TvmJob) + count * sizeof(TvmValue), job_type, delete_job);
    if (!job) return NULL;
    job->model = tvm_object_retain(model);
    job->outputs = outputs;
    job->pace.is_sliced = !has_thread;
    atomic_store(&job->phase, FAILED);
    for (int32_t i = 0; i < count; i++) {
        job->args[i] = tvm_value_retain(args[i]);
    }
    if (begin(job) == TVM_OK) return job;
    tvm_object_release(job);
    return NULL;
}

void tvm_job_free(TvmJob *job) {
    tvm_object_release(job);
}
