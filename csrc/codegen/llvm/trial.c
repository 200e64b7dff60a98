/* csrc/codegen/llvm/trial.c: trying in a child process what may make LLVM end the process. */
#include "codegen/llvm/machine.h"

#include "ir/child.h"
#include "ir/error.h"

#include <llvm-c/ErrorHandling.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { TRIAL_SECONDS = 600 };

typedef enum Ending { MADE_NOTHING, MADE_PRODUCT, GAVE_UP } Ending;

/* So many bytes follow it: the product, or LLVM's reason for giving up. */
typedef struct Report {
    Ending ending;
    size_t size;
} Report;

typedef struct Job {
    TvmString *(*work)(void *data);
    void *data;
} Job;

/* ---- The child ---- */

static int report_pipe;

static void send_bytes(const char *bytes, size_t size) {
    for (const char *end = bytes + size; bytes < end;) {
        ssize_t count = write(report_pipe, bytes, (size_t)(end - bytes));
        if (count < 0) _exit(1);
        bytes += count;
    }
}

static _Noreturn void report(Ending ending, const char *bytes, size_t size) {
    static Report header; /* so that its padding is zero */
    alarm(0);
    header.ending = ending, header.size = size;
    send_bytes((const char *)&header, sizeof header);
    send_bytes(bytes, size);
    _exit(0);
}

static _Noreturn void give_up(const char *reason) {
    report(GAVE_UP, reason, strcspn(reason, "\n"));
}

static void run_out_of_time(int signal_number) {
    (void)signal_number;
    give_up("it had not finished after ten minutes");
}

static void do_job(void *data) {
    const Job *job = data;
    const TvmString *product = job->work(job->data);
    if (product) report(MADE_PRODUCT, product->data, product->size);
}

static void run_trial(void *job, int output) {
    report_pipe = output;
    (void)signal(SIGALRM, run_out_of_time);
    LLVMResetFatalErrorHandler();
    LLVMInstallFatalErrorHandler(give_up);
    tvm_protect(do_job, job);
    report(MADE_NOTHING, "", 0);
}

/* ---- The parent ---- */

TvmTrial tvm_llvm_trial(TvmString *(*work)(void *data), void *data) {
    const TvmString *output = tvm_child_output(run_trial, &(Job){work, data}, TRIAL_SECONDS);
    Report header = {0};
    if (output->size >= sizeof header) memcpy(&header, output->data, sizeof header);
    if (output->size != sizeof header + header.size) return (TvmTrial){.fatal_error = "it crashed"};
    TvmString *rest = tvm_string_of(output->data + sizeof header, header.size);
    return (TvmTrial){.fatal_error = header.ending == GAVE_UP ? rest->data : NULL,
                      .product = header.ending == MADE_PRODUCT ? rest : NULL};
}
