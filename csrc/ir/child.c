/* csrc/ir/child.c: work that may crash, done in a copy of the process. */
#include "ir/child.h"

#include "ir/error.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_ROOM = 4096 };

typedef struct Child {
    pid_t id;
    int output;
    char *bytes;
} Child;

/* A crash must run none of the host's handlers, print nothing and leave no core. */
static void part_from_host(int output) {
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (output != STDERR_FILENO) close(STDERR_FILENO);
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

/* A child that still writes ends when its pipe closes. The host may have waited for it already. */
static void finish(void *data) {
    const Child *child = data;
    close(child->output);
    while (child->id > 0 && waitpid(child->id, NULL, 0) < 0 && errno == EINTR) {
    }
    free(child->bytes);
}

static size_t collect(Child *child) {
    size_t size = 0, room = 0;
    for (;;) {
        if (size == room) {
            room = room > 0 ? 2 * room : FIRST_ROOM;
            char *grown = realloc(child->bytes, room);
            if (!grown) tvm_raise_out_of_memory();
            child->bytes = grown;
        }
        ssize_t count = read(child->output, child->bytes + size, room - size);
        if (count == 0) return size;
        if (count < 0 && errno != EINTR) tvm_raise("cannot read a pipe: %s", strerror(errno));
        size += count < 0 ? 0 : (size_t)count;
    }
}

TvmString *tvm_child_output(void (*body)(void *data, int output), void *data, unsigned seconds) {
    Child *child = TVM_ALLOCATE(Child, 1);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) tvm_raise("cannot make a pipe: %s", strerror(errno));
    *child = (Child){fork(), ends[0], NULL};
    if (child->id == 0) {
        close(ends[0]);
        part_from_host(ends[1]);
        alarm(seconds);
        body(data, ends[1]);
        _exit(0);
    }
    int failure = errno;
    close(ends[1]);
    tvm_pool_defer(finish, child);
    if (child->id < 0) tvm_raise("cannot start a process: %s", strerror(failure));
    size_t size = collect(child);
    return tvm_string_of(child->bytes, size);
}
