/* A stand-in for an engine's job system; see jobs.h. */
#include "jobs.h"

#include <pthread.h>
#include <stdbool.h>

static pthread_t threads[JOB_THREADS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static struct {
    void (*body)(void *data, int32_t index);
    void *data;
    int32_t unstarted, unfinished;
} loop;
static long loops;
static bool is_stopping;

static void *work(void *unused) {
    pthread_mutex_lock(&lock);
    while (!is_stopping) {
        if (loop.unstarted == 0) {
            pthread_cond_wait(&changed, &lock);
            continue;
        }
        int32_t index = --loop.unstarted;
        pthread_mutex_unlock(&lock);
        loop.body(loop.data, index);
        pthread_mutex_lock(&lock);
        if (--loop.unfinished == 0) pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

int jobs_start(void) {
    for (int i = 0; i < JOB_THREADS; i++) {
        if (pthread_create(&threads[i], NULL, work, NULL) != 0) return -1;
    }
    return 0;
}

void jobs_run(void *user, void (*body)(void *data, int32_t index), void *data, int32_t count) {
    (void)user;
    pthread_mutex_lock(&lock);
    loop.body = body;
    loop.data = data;
    loop.unstarted = loop.unfinished = count;
    loops++;
    pthread_cond_broadcast(&changed);
    while (loop.unfinished > 0) {
        pthread_cond_wait(&changed, &lock);
    }
    pthread_mutex_unlock(&lock);
}

long jobs_stop(void) {
    pthread_mutex_lock(&lock);
    is_stopping = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < JOB_THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    return loops;
}
