/* csrc/process/broken_pipe.h: writing to a peer that may be dead, without SIGPIPE.
 *
 * The signal is held back and then taken, which leaves the host's own handling of it alone. */
#ifndef TVM_PROCESS_BROKEN_PIPE_H
#define TVM_PROCESS_BROKEN_PIPE_H

#include <errno.h>
#include <pthread.h>
#include <signal.h>

static inline sigset_t tvm_broken_pipe_signal(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    return signals;
}

/* Gives the thread's mask as it was. */
static inline sigset_t tvm_broken_pipe_hold(void) {
    sigset_t signals = tvm_broken_pipe_signal(), before;
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    return before;
}

/* Leaves errno as it is. */
static inline void tvm_broken_pipe_discard(const sigset_t *before) {
    int error = errno;
    sigset_t signals = tvm_broken_pipe_signal();
    sigtimedwait(&signals, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, before, NULL);
    errno = error;
}

#endif
