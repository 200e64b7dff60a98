/* A stand-in for an engine's job system: a few threads that share the indices of one loop. */
#ifndef JOBS_H
#define JOBS_H

#include <stdint.h>

enum { JOB_THREADS = 3 };

/* Returns 0 if it has started. */
int jobs_start(void);
/* Calls body(data, index) for each index below `count`, and waits. One thread at a time calls it.
 */
void jobs_run(void *user, void (*body)(void *data, int32_t index), void *data, int32_t count);
/* Returns how many loops it ran. */
long jobs_stop(void);

#endif
