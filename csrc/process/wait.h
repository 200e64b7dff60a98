/* csrc/process/wait.h: waits with a limit, which Ctrl-C can end. */
#ifndef TVM_PROCESS_WAIT_H
#define TVM_PROCESS_WAIT_H

#include <poll.h>

/* Why a wait ended. Lua knows these numbers. */
typedef enum TvmWaitOutcome {
    TVM_WAIT_READY = 0,
    TVM_WAIT_TIMEOUT = -1,
    TVM_WAIT_CLOSED = -2,
    TVM_WAIT_INTERRUPTED = -3
} TvmWaitOutcome;

/* Between these, which may nest, Ctrl-C ends one wait and nothing else. */
void tvm_interrupt_catch(void);
void tvm_interrupt_release(void);
/* How many have been caught so far. */
int tvm_interrupt_count(void);

/* Polls until an event, or a deadline on the clock of tvm_platform_seconds. */
TvmWaitOutcome tvm_wait_for(struct pollfd *events, nfds_t count, double deadline);

#endif
