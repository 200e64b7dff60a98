/* csrc/codegen/llvm/trial.c: trying in a child process what may make LLVM end the process. */
#include "codegen/llvm/machine.h"

#include "ir/error.h"

#include <errno.h>
#include <fcntl.h>
#include <llvm-c/ErrorHandling.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A lock that another thread held at the fork would keep the child waiting for ever. */
enum { TRIAL_SECONDS = 120, REPORT_SIZE = 512 };

/* ---- The child reports LLVM's reason for giving up, or a zero byte if it did not. ---- */

static int report_pipe;

static _Noreturn void report(const char *reason) {
    _exit(write(report_pipe, reason, strlen(reason) + 1) < 0);
}

static _Noreturn void run_trial(void (*work)(void *), void *data, int pipe) {
    report_pipe = pipe;
    close(STDERR_FILENO);
    alarm(TRIAL_SECONDS);
    LLVMResetFatalErrorHandler();
    LLVMInstallFatalErrorHandler(report);
    tvm_protect(work, data); /* the parent will meet any ordinary error for itself */
    report("");
}

const char *tvm_llvm_find_fatal_error(void (*work)(void *), void *data) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) tvm_raise("cannot open a pipe: %s", strerror(errno));
    pid_t child = fork();
    if (child == 0) run_trial(work, data, ends[1]);
    close(ends[1]);
    char reason[REPORT_SIZE] = "";
    ssize_t size = TEMP_FAILURE_RETRY(read(ends[0], reason, sizeof reason - 1));
    close(ends[0]);
    if (child < 0) tvm_raise("cannot start a process in which to try LLVM");
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    if (size <= 0) return "it crashed";
    return *reason ? tvm_format("%.*s", (int)strcspn(reason, "\n"), reason) : NULL;
}
