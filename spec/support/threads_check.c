/* Checks of the thread pool that Lua cannot stage: `threads_check NAME` exits with 0 if it holds.
 */
#include "runtime/platform.h"
#include "runtime/threads.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_TASKS = 700, MOST_THREADS = 6, ROUNDS = 3000, TIME_LIMIT_SECONDS = 60 };

typedef struct Tally {
    int threads;
    atomic_int runs[MOST_TASKS];
    atomic_bool is_active[MOST_THREADS];
} Tally;

static void require(bool holds) {
    if (!holds) _exit(1);
}

static void count_runs(void *data, int thread, int64_t begin, int64_t end) {
    Tally *tally = data;
    require(thread < tally->threads && begin < end);
    require(!atomic_exchange(&tally->is_active[thread], true));
    for (int64_t task = begin; task < end; task++) {
        tally->runs[task]++;
    }
    tally->is_active[thread] = false;
}

static void run_random_jobs(void *seed) {
    for (int round = 0; round < ROUNDS; round++) {
        Tally tally = {.threads = 1 + rand_r(seed) % MOST_THREADS};
        int tasks = rand_r(seed) % (round % 2 ? MOST_TASKS : 10);
        tvm_threads_run(count_runs, &tally, tasks, tally.threads);
        for (int task = 0; task < MOST_TASKS; task++) {
            require(tally.runs[task] == (task < tasks));
        }
    }
}

static void check_rival_callers(void) {
    unsigned seeds[] = {1, 2};
    TvmThread *rival = tvm_platform_start_thread(run_random_jobs, &seeds[0]);
    run_random_jobs(&seeds[1]);
    tvm_platform_join_thread(rival);
}

/* Ends only if two threads are inside at once. */
static void meet(void *data, int thread, int64_t begin, int64_t end) {
    (void)thread, (void)begin, (void)end;
    atomic_int *arrivals = data;
    for (++*arrivals; *arrivals < 2;) {
        tvm_platform_yield();
    }
}

static void run_meeting(void) {
    atomic_int arrivals = 0;
    tvm_threads_run(meet, &arrivals, 2, 2);
}

static void check_waking(void) {
    for (long microseconds = 0; microseconds < 600; microseconds += 5) {
        run_meeting();
        nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000}, NULL);
    }
}

static double cpu_seconds_while_asleep(void) {
    clock_t before = clock();
    nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
    return (double)(clock() - before) / CLOCKS_PER_SEC;
}

/* A worker that kept spinning would use all of the pause, or as much as it was given. */
static void check_idle(void) {
    run_meeting();
    require(cpu_seconds_while_asleep() < 0.005);
}

static void check_fork(void) {
    run_meeting();
    pid_t child = fork();
    alarm(TIME_LIMIT_SECONDS);
    run_meeting();
    if (child == 0) _exit(0);
    int status;
    require(waitpid(child, &status, 0) == child && status == 0);
}

int main(int count, char **words) {
    require(count == 2);
    alarm(TIME_LIMIT_SECONDS);
    if (strcmp(words[1], "rivals") == 0) {
        check_rival_callers();
    } else if (strcmp(words[1], "waking") == 0) {
        check_waking();
    } else if (strcmp(words[1], "idle") == 0) {
        check_idle();
    } else {
        require(strcmp(words[1], "fork") == 0);
        check_fork();
    }
    return 0;
}
