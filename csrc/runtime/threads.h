/* csrc/runtime/threads.h: the process's pool of worker threads. */
#ifndef TVM_RUNTIME_THREADS_H
#define TVM_RUNTIME_THREADS_H

#include "tvm/runtime.h"

enum { TVM_MAX_THREADS = 256 };

/* How many threads a call uses, the caller among them, unless its executable has a number of its
 * own. It starts as TVM_NUM_THREADS, or else the processors that the process may run on.
 * 0, with an error, if that variable is not a valid count. */
TVM_API int tvm_threads_get_count(void);
TVM_API TvmStatus tvm_threads_set_count(int64_t count);
/* Fails, naming `what`, unless `count` is from 1 to TVM_MAX_THREADS. */
TVM_API TvmStatus tvm_threads_check_count(const char *what, int64_t count);

/* Notes a call that could use workers, and tells whether they would have been spinning still had
 * the one before used them. A host's own job system always counts as ready. */
bool tvm_threads_are_in_demand(void);

/* Runs tasks [begin, end). `thread` is 0 for the caller, and no two bodies that run at the same
 * time for one job have the same. */
typedef void (*TvmTaskBody)(void *data, int thread, int64_t begin, int64_t end);

/* Runs each of tasks [0, tasks) once, on at most `threads` threads, and returns when all are done.
 * If the pool is busy, the caller runs them all. */
void tvm_threads_run(TvmTaskBody body, void *data, int64_t tasks, int threads);

#endif
