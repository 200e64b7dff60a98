/* csrc/process/process.c: child processes with pipes, as functions for Lua.
 *
 * It is a plug-in of its own, so that a shipped runtime does not carry it and its users load no
 * LLVM. Its one caller, lua/tvm/process.lua, checks the arguments. */
#include "process/broken_pipe.h"
#include "process/wait.h"
#include "runtime/memory.h"
#include "runtime/platform.h"
#include "runtime/result.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READ_SIZE = 1 << 16 };

typedef struct Child {
    TvmObject object;
    pid_t id; /* 0 once it has been reaped */
    bool has_own_group;
    int input, output; /* our ends; -1 once closed */
    int status;        /* the exit code, or minus the signal */
} Child;

static int32_t child_type;

/* ---- Starting and ending ---- */

static void close_once(int *descriptor) {
    if (*descriptor >= 0) close(*descriptor);
    *descriptor = -1;
}

/* Until it is reaped, its number and its group's cannot belong to anyone else. */
static void kill_and_reap(Child *child) {
    if (!child->id) return;
    if (child->has_own_group) kill(-child->id, SIGKILL);
    kill(child->id, SIGKILL);
    int status = 0;
    while (waitpid(child->id, &status, 0) < 0 && errno == EINTR)
        continue;
    child->status = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
    child->id = 0;
}

static void delete_child(void *self, int flags) {
    (void)flags;
    Child *child = self;
    kill_and_reap(child);
    close_once(&child->input);
    close_once(&child->output);
    tvm_free(child);
}

static char **words_new(const TvmArray *strings) {
    char **words = tvm_memory_allocate((size_t)strings->count + 1, sizeof *words);
    for (int64_t i = 0; words && i < strings->count; i++)
        words[i] = (char *)((const TvmString *)strings->items[i].as_pointer)->data;
    return words;
}

static int start(Child *child, char **words, char **variables, const int ends[2], const char *log) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, pipe_only = tvm_broken_pipe_signal();
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    if (log)
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log,
                                         O_WRONLY | O_CREAT | O_APPEND, 0600);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &pipe_only);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (child->has_own_group ? POSIX_SPAWN_SETPGROUP : 0));
    pid_t id = 0;
    int error = posix_spawnp(&id, words[0], &actions, &attributes, words, variables);
    if (!error) child->id = id;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* (words, "NAME=value" list, has_own_group, the path for standard error or none) */
static TvmStatus spawn(const TvmValue *args, TvmValue *result) {
    Child *child = tvm_object_new(sizeof *child, child_type, delete_child);
    if (!child) return TVM_FAILED;
    char **words = words_new(args[0].as_pointer), **variables = words_new(args[1].as_pointer);
    const TvmString *log = args[3].type == TVM_TYPE_STRING ? args[3].as_pointer : NULL;
    int in[2] = {-1, -1}, out[2] = {-1, -1}, error = words && variables ? 0 : ENOMEM;
    child->has_own_group = args[2].as_int;
    if (!error && (pipe2(in, O_CLOEXEC) != 0 || pipe2(out, O_CLOEXEC) != 0)) error = errno;
    if (!error) error = start(child, words, variables, (int[]){in[0], out[1]}, log ? log->data : 0);
    tvm_free(words);
    tvm_free(variables);
    close_once(&in[0]);
    close_once(&out[1]);
    child->input = in[1];
    child->output = out[0];
    if (error) {
        tvm_object_release(child);
        return tvm_fail("%s", strerror(error));
    }
    fcntl(child->input, F_SETFL, O_NONBLOCK);
    fcntl(child->output, F_SETFL, O_NONBLOCK);
    *result = tvm_value_object(child);
    return TVM_OK;
}

/* (): this process's "NAME=value" list. */
static TvmStatus list_variables(const TvmValue *args, TvmValue *result) {
    (void)args;
    int64_t count = 0;
    while (environ[count])
        count++;
    TvmArray *list = tvm_array_new(NULL, count);
    for (int64_t i = 0; list && i < count; i++)
        list->items[i] = tvm_value_object(tvm_string_new(environ[i], strlen(environ[i])));
    return tvm_result_give(list, result);
}

/* (child) */
static TvmStatus get_id(const TvmValue *args, TvmValue *result) {
    *result = tvm_value_int(((const Child *)args[0].as_pointer)->id);
    return TVM_OK;
}

/* (child, is_forced): its status if it has ended, which ends the rest of its group; else none. */
static TvmStatus reap(const TvmValue *args, TvmValue *result) {
    Child *child = args[0].as_pointer;
    siginfo_t ended = {0};
    if (child->id && !args[1].as_int &&
        waitid(P_PID, (id_t)child->id, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && !ended.si_pid)
        return TVM_OK;
    kill_and_reap(child);
    *result = tvm_value_int(child->status);
    return TVM_OK;
}

/* ---- Reading and writing ---- */

/* (child, deadline): some bytes, or an outcome. */
static TvmStatus read_some(const TvmValue *args, TvmValue *result) {
    const Child *child = args[0].as_pointer;
    char bytes[READ_SIZE];
    ssize_t length = -1;
    TvmWaitOutcome outcome = child->output < 0 ? TVM_WAIT_CLOSED : TVM_WAIT_READY;
    while (outcome == TVM_WAIT_READY && (length = read(child->output, bytes, sizeof bytes)) <= 0) {
        if (length == 0 || (errno != EAGAIN && errno != EINTR))
            outcome = TVM_WAIT_CLOSED;
        else
            outcome = tvm_wait_for(&(struct pollfd){child->output, POLLIN, 0}, 1, args[1].as_float);
    }
    *result = outcome == TVM_WAIT_READY ? tvm_value_object(tvm_string_new(bytes, (size_t)length))
                                        : tvm_value_int(outcome);
    return result->type == TVM_TYPE_NONE ? TVM_FAILED : TVM_OK;
}

static ssize_t write_without_signal(int descriptor, const char *bytes, size_t size) {
    sigset_t before = tvm_broken_pipe_hold();
    ssize_t length = write(descriptor, bytes, size);
    tvm_broken_pipe_discard(&before);
    return length;
}

/* (child, bytes, deadline, heeds_output): how many were written, or an outcome. With the last, it
 * stops as soon as there is output, of which a child may have to be relieved before it reads on. */
static TvmStatus write_some(const TvmValue *args, TvmValue *result) {
    const Child *child = args[0].as_pointer;
    const TvmString *bytes = args[1].as_pointer;
    struct pollfd events[] = {{child->input, POLLOUT, 0}, {child->output, POLLIN, 0}};
    TvmWaitOutcome outcome = child->input < 0 ? TVM_WAIT_CLOSED : TVM_WAIT_READY;
    size_t done = 0;
    while (outcome == TVM_WAIT_READY && done < bytes->size && !events[1].revents) {
        ssize_t length = write_without_signal(child->input, bytes->data + done, bytes->size - done);
        if (length >= 0)
            done += (size_t)length;
        else if (errno == EAGAIN || errno == EINTR)
            outcome = tvm_wait_for(events, args[3].as_int ? 2 : 1, args[2].as_float);
        else
            outcome = TVM_WAIT_CLOSED;
    }
    bool has_count = outcome == TVM_WAIT_READY || (outcome == TVM_WAIT_TIMEOUT && done);
    *result = tvm_value_int(has_count ? (int64_t)done : outcome);
    return TVM_OK;
}

/* (child, is_output_too) */
static TvmStatus close_pipes(const TvmValue *args, TvmValue *result) {
    (void)result;
    Child *child = args[0].as_pointer;
    close_once(&child->input);
    if (args[1].as_int) close_once(&child->output);
    return TVM_OK;
}

/* ---- Waiting ---- */

/* (is_entering) */
static TvmStatus guard(const TvmValue *args, TvmValue *result) {
    (void)result;
    if (args[0].as_int)
        tvm_interrupt_catch();
    else
        tvm_interrupt_release();
    return TVM_OK;
}

static TvmStatus count_interrupts(const TvmValue *args, TvmValue *result) {
    (void)args;
    *result = tvm_value_int(tvm_interrupt_count());
    return TVM_OK;
}

/* (deadline): an outcome. */
static TvmStatus sleep_until(const TvmValue *args, TvmValue *result) {
    *result = tvm_value_int(tvm_wait_for(NULL, 0, args[0].as_float));
    return TVM_OK;
}

static TvmStatus now(const TvmValue *args, TvmValue *result) {
    (void)args;
    *result = tvm_value_float(tvm_platform_seconds());
    return TVM_OK;
}

/* ---- Registration ---- */

typedef struct Entry {
    const char *name;
    TvmStatus (*call)(const TvmValue *args, TvmValue *result);
    int32_t argument_count;
    bool takes_child;
} Entry;

static const Entry entries[] = {
    {"process.guard", guard, 1, false},
    {"process.count_interrupts", count_interrupts, 0, false},
    {"process.spawn", spawn, 4, false},
    {"process.list_variables", list_variables, 0, false},
    {"process.get_id", get_id, 1, true},
    {"process.reap", reap, 2, true},
    {"process.read_some", read_some, 2, true},
    {"process.write_some", write_some, 4, true},
    {"process.close_pipes", close_pipes, 2, true},
    {"process.sleep_until", sleep_until, 1, false},
    {"process.now", now, 0, false},
};

static TvmStatus dispatch(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    const Entry *entry = handle;
    if (count != entry->argument_count || (entry->takes_child && args[0].type != child_type))
        return tvm_fail("%s: wrong arguments", entry->name);
    return entry->call(args, result);
}

__attribute__((constructor)) static void register_functions(void) {
    static const TvmTypeInfo info = {.name = "ChildProcess"};
    child_type = tvm_type_register(-1, &info);
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        TvmFunction *function = tvm_function_new(dispatch, (void *)&entries[i], NULL);
        if (function) tvm_function_register(entries[i].name, function);
        tvm_object_release(function);
    }
}
