/* csrc/runtime/threads.c: share the tasks of one job at a time among worker threads.
 *
 * The tasks are grouped into units, and each thread is dealt a contiguous share of them, so that
 * from one layer to the next it tends to meet the rows that are in its own cache. It works through
 * its share from the front, and then takes from the back of the others'. A worker that is asleep
 * or descheduled therefore holds up nothing that it has not begun.
 *
 * A share is one atomic word. A worker reads the job only after it has claimed units, and the job
 * stays in place until every claimed unit is done, so a late worker never sees a stale one. */
#include "runtime/threads.h"

#include "runtime/platform.h"

#include <inttypes.h>
#include <stdlib.h>

enum { CACHE_LINE = 64, UNITS_PER_THREAD = 32, CLAIMS_PER_SEAT = 8, SPINS_PER_LOOK = 128 };

/* Long enough to bridge the serial layers of a model, and short beside a game's frame. */
static _Atomic double spin_seconds = 150e-6;
static _Atomic(const TvmParallel *) host_parallel;

/* Units [front, back) of a job that only threads [0, threads) may work on. */
typedef struct Share {
    _Alignas(uint64_t) uint16_t front;
    uint16_t back;
    uint32_t threads;
} Share;

typedef struct Seat {
    _Alignas(CACHE_LINE) _Atomic Share share;
    _Atomic uint32_t is_asleep;
} Seat;

typedef struct Job {
    TvmTaskBody body;
    void *data;
    int64_t tasks_per_unit;
    int spare_tasks; /* fewer than the units, among which they are spread evenly */
    int units;
} Job;

static struct {
    _Alignas(CACHE_LINE) atomic_bool is_busy; /* its holder owns `workers` and `job` */
    bool is_watching_forks;
    int workers;
    _Alignas(CACHE_LINE) Job job;
    _Alignas(CACHE_LINE) atomic_int units_left;
    Seat seats[TVM_MAX_THREADS]; /* the first is the caller's */
} pool;

static atomic_int thread_count; /* 0 until it is first set or asked for */

/* ---- The number of threads ---- */

TvmStatus tvm_threads_check_count(const char *what, int64_t count) {
    if (count >= 1 && count <= TVM_MAX_THREADS) return TVM_OK;
    return tvm_fail("%s must be from 1 to %d, got %" PRId64, what, TVM_MAX_THREADS, count);
}

TvmStatus tvm_threads_set_count(int64_t count) {
    if (tvm_threads_check_count("the number of threads", count)) return TVM_FAILED;
    atomic_store(&thread_count, (int)count);
    return TVM_OK;
}

static int default_count(void) {
    const char *setting = getenv("TVM_NUM_THREADS");
    if (!setting || !*setting) {
        int processors = tvm_platform_cpu_count();
        return processors < TVM_MAX_THREADS ? processors : TVM_MAX_THREADS;
    }
    char *end;
    long count = strtol(setting, &end, 10);
    if (*end) {
        tvm_fail("TVM_NUM_THREADS must be a whole number, got '%s'", setting);
        return 0;
    }
    return tvm_threads_check_count("TVM_NUM_THREADS", count) ? 0 : (int)count;
}

int tvm_threads_get_count(void) {
    int count = atomic_load_explicit(&thread_count, memory_order_relaxed);
    if (count) return count;
    int unset = 0;
    atomic_compare_exchange_strong(&thread_count, &unset, default_count());
    return atomic_load(&thread_count);
}

TvmStatus tvm_set_threads(int32_t count) {
    return tvm_threads_set_count(count);
}

int32_t tvm_get_threads(void) {
    return tvm_threads_get_count();
}

/* ---- Spinning ---- */

TvmStatus tvm_set_spin(double seconds) {
    if (!(seconds >= 0 && seconds <= 1)) {
        return tvm_fail("the spin time must be from 0 to 1 second, got %g", seconds);
    }
    spin_seconds = seconds;
    return TVM_OK;
}

double tvm_get_spin(void) {
    return spin_seconds;
}

bool tvm_threads_are_in_demand(void) {
    static _Atomic double latest_call;
    if (atomic_load_explicit(&host_parallel, memory_order_relaxed)) return true;
    double now = tvm_platform_seconds();
    double before = atomic_load_explicit(&latest_call, memory_order_relaxed);
    atomic_store_explicit(&latest_call, now, memory_order_relaxed);
    return now - before < spin_seconds;
}

/* ---- Working on a job ---- */

static int64_t first_task_of(int unit) {
    return unit * pool.job.tasks_per_unit + unit * pool.job.spare_tasks / pool.job.units;
}

/* Claims half of what is left of a share at a time: few claims, and small ones at the end. */
static void drain_share(int owner, int thread) {
    _Atomic Share *word = &pool.seats[owner].share;
    int done = 0;
    Share share = atomic_load(word);
    while (share.front < share.back && (uint32_t)thread < share.threads) {
        int count = (share.back - share.front + 1) / 2;
        int first = owner == thread ? share.front : share.back - count;
        Share rest = share;
        if (owner == thread) {
            rest.front = (uint16_t)(first + count);
        } else {
            rest.back = (uint16_t)first;
        }
        if (!atomic_compare_exchange_weak(word, &share, rest)) continue;
        pool.job.body(pool.job.data, thread, first_task_of(first), first_task_of(first + count));
        done += count;
        share = atomic_load(word);
    }
    if (done) atomic_fetch_sub(&pool.units_left, done);
}

static void work(int thread, int threads) {
    for (int distance = 0; distance < threads; distance++) {
        drain_share((thread + distance) % threads, thread);
    }
}

/* ---- Workers ---- */

static bool has_work(Seat *seat) {
    Share share = atomic_load(&seat->share);
    return share.front < share.back;
}

static bool spin_for_work(Seat *seat) {
    double deadline = tvm_platform_seconds() + spin_seconds;
    do {
        for (int spin = 0; spin < SPINS_PER_LOOK; spin++) {
            if (has_work(seat)) return true;
            tvm_platform_relax();
        }
    } while (tvm_platform_seconds() < deadline);
    return false;
}

/* The dealer writes the share and then reads the flag; this does the reverse, so that one of the
 * two always sees the other. */
static void sleep_until_dealt(Seat *seat) {
    atomic_store(&seat->is_asleep, 1);
    if (!has_work(seat)) tvm_platform_wait(&seat->is_asleep, 1);
    atomic_store(&seat->is_asleep, 0);
}

static void run_worker(void *own_seat) {
    Seat *seat = own_seat;
    for (;;) {
        if (!spin_for_work(seat)) sleep_until_dealt(seat);
        Share share = atomic_load(&seat->share);
        work((int)(seat - pool.seats), (int)share.threads);
    }
}

static void forget_workers(void) {
    for (int thread = 0; thread <= pool.workers; thread++) {
        atomic_store(&pool.seats[thread].share, (Share){0});
        atomic_store(&pool.seats[thread].is_asleep, 0);
    }
    pool.workers = 0;
    atomic_store(&pool.is_busy, false);
}

/* Returns how many of the `threads` there are: the system may refuse some. */
static int start_workers(int threads) {
    if (!pool.is_watching_forks) tvm_platform_after_fork(forget_workers);
    pool.is_watching_forks = true;
    while (pool.workers + 1 < threads) {
        TvmThread *worker = tvm_platform_start_thread(run_worker, &pool.seats[pool.workers + 1]);
        if (!worker) return pool.workers + 1;
        tvm_platform_detach_thread(worker);
        pool.workers++;
    }
    return threads;
}

/* ---- The host's own job system ---- */

typedef struct HostJob {
    TvmTaskBody body;
    void *data;
    int64_t tasks, tasks_per_claim;
    _Atomic int64_t next_task;
} HostJob;

void tvm_set_parallel(const TvmParallel *parallel) {
    atomic_store(&host_parallel, parallel);
}

/* Each seat takes tasks until none is left, so it does not matter which of them run at once. */
static void fill_seat(void *self, int32_t seat) {
    HostJob *job = self;
    for (;;) {
        int64_t begin = atomic_fetch_add(&job->next_task, job->tasks_per_claim);
        if (begin >= job->tasks) return;
        int64_t end = begin + job->tasks_per_claim;
        job->body(job->data, seat, begin, end < job->tasks ? end : job->tasks);
    }
}

/* ---- The caller ---- */

static void deal(int units, int threads) {
    atomic_store_explicit(&pool.units_left, units, memory_order_relaxed);
    for (int thread = 0; thread < threads; thread++) {
        Share share = {(uint16_t)(thread * units / threads),
                       (uint16_t)((thread + 1) * units / threads), (uint32_t)threads};
        atomic_store_explicit(&pool.seats[thread].share, share, memory_order_release);
    }
    atomic_thread_fence(memory_order_seq_cst);
    for (int thread = 1; thread < threads; thread++) {
        _Atomic uint32_t *is_asleep = &pool.seats[thread].is_asleep;
        if (atomic_load(is_asleep) && atomic_exchange(is_asleep, 0)) {
            tvm_platform_wake_all(is_asleep);
        }
    }
}

static void wait_for_workers(void) {
    for (;;) {
        for (int spin = 0; spin < SPINS_PER_LOOK; spin++) {
            if (atomic_load(&pool.units_left) == 0) return;
            tvm_platform_relax();
        }
        tvm_platform_yield(); /* the last worker may be waiting for this very processor */
    }
}

void tvm_threads_run(TvmTaskBody body, void *data, int64_t tasks, int threads) {
    if (tasks <= 0) return;
    if (threads > tasks) threads = (int)tasks;
    const TvmParallel *host = atomic_load_explicit(&host_parallel, memory_order_acquire);
    if (host && threads > 1) {
        HostJob job = {body, data, tasks, 1 + tasks / (threads * (int64_t)CLAIMS_PER_SEAT), 0};
        host->run(host->user, fill_seat, &job, threads);
        return;
    }
    if (threads <= 1 || atomic_exchange(&pool.is_busy, true)) {
        body(data, 0, 0, tasks);
        return;
    }
    threads = start_workers(threads);
    int units = threads * UNITS_PER_THREAD;
    if (units > tasks) units = (int)tasks;
    pool.job = (Job){body, data, tasks / units, (int)(tasks % units), units};
    deal(units, threads);
    work(0, threads);
    wait_for_workers();
    atomic_store_explicit(&pool.is_busy, false, memory_order_release);
}
