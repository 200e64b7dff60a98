/* csrc/codegen/llvm/callees.c: finds the calls that cannot work, before they do harm.
 *
 * LLVM ends the process when it has no instruction for an intrinsic, and cannot be asked first. So
 * a kernel that names one is compiled once in a child process, which is all that then ends. */
#include "codegen/llvm/compile.h"

#include "codegen/callees.h"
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

typedef struct Trial {
    const TvmArray *kernel; /* alone in a list */
    const TvmTargetNode *target;
} Trial;

static void compile(void *data) {
    const Trial *trial = data;
    tvm_llvm_compile(trial->kernel, 0, 1, trial->target);
}

static _Noreturn void run_trial(Trial trial, int pipe) {
    report_pipe = pipe;
    close(STDERR_FILENO);
    alarm(TRIAL_SECONDS);
    LLVMResetFatalErrorHandler();
    LLVMInstallFatalErrorHandler(report);
    tvm_protect(compile, &trial); /* the parent will meet any ordinary error for itself */
    report("");
}

/* NULL if LLVM survives the kernel. */
static const char *find_fatal_error(Trial trial) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) tvm_raise("cannot open a pipe: %s", strerror(errno));
    pid_t child = fork();
    if (child == 0) run_trial(trial, ends[1]);
    close(ends[1]);
    char reason[REPORT_SIZE] = "";
    ssize_t size = TEMP_FAILURE_RETRY(read(ends[0], reason, sizeof reason - 1));
    close(ends[0]);
    if (child < 0) tvm_raise("cannot start a process in which to try LLVM's intrinsics");
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    if (size <= 0) return "it crashed";
    return *reason ? tvm_format("%.*s", (int)strcspn(reason, "\n"), reason) : NULL;
}

void tvm_llvm_check_intrinsics(const TvmArray *kernels, const TvmTargetNode *target) {
    for (int64_t k = 0; k < kernels->count; k++) {
        const TvmVector *names = tvm_callees(tvm_at(kernels, k), TVM_LINK_LLVM);
        if (names->count == 0) continue;
        const char *reason = find_fatal_error((Trial){TVM_LIST(tvm_at(kernels, k)), target});
        if (!reason) continue;
        const char *list = names->items[0];
        for (int64_t i = 1; i < names->count; i++)
            list = tvm_format("%s or %s", list, (const char *)names->items[i]);
        tvm_raise("the target (%s) has no instruction for %s (LLVM: %s)", target->cpu->data, list,
                  reason);
    }
}
