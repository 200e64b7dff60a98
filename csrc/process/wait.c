/* csrc/process/wait.c: waits with a limit, which Ctrl-C can end. */
#include "process/wait.h"

#include "runtime/platform.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>

enum { LONGEST_POLL_MILLISECONDS = 50 };

static atomic_int interrupt_count, guard_count;
static atomic_bool is_interrupt_pending;
static struct sigaction unguarded;

static void note_interrupt(int signal_number) {
    (void)signal_number;
    interrupt_count++;
    is_interrupt_pending = true;
}

void tvm_interrupt_catch(void) {
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART};
    if (guard_count++ == 0) sigaction(SIGINT, &action, &unguarded);
}

void tvm_interrupt_release(void) {
    if (--guard_count != 0) return;
    sigaction(SIGINT, &unguarded, NULL);
    is_interrupt_pending = false;
}

int tvm_interrupt_count(void) {
    return interrupt_count;
}

/* Polls in slices, since the signal may wake another thread than this one. */
TvmWaitOutcome tvm_wait_for(struct pollfd *events, nfds_t count, double deadline) {
    for (;;) {
        if (atomic_exchange(&is_interrupt_pending, false)) return TVM_WAIT_INTERRUPTED;
        double left = 1e3 * (deadline - tvm_platform_seconds());
        int ready = poll(events, count, (int)ceil(fmin(fmax(left, 0), LONGEST_POLL_MILLISECONDS)));
        if (ready > 0) return TVM_WAIT_READY;
        if (ready == 0 && left <= 0) return TVM_WAIT_TIMEOUT;
        /* Without a guard, the interpreter's own handler stops the program once Lua runs again. */
        if (ready < 0 && errno == EINTR && guard_count == 0) return TVM_WAIT_TIMEOUT;
    }
}
