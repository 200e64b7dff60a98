/* csrc/frontend/hdf5/read.c: reading an HDF5 file in a child process.
 *
 * libhdf5 trusts its input: a damaged file can crash it, or keep it looping or allocating. So only
 * a child calls it, which can open no file and has limits on its time and memory. */
#include "frontend/hdf5/records.h"
#include "ir/error.h"
#include "ir/pool.h"
#include "ir/register.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LEAST_SECONDS = 2, BYTES_A_SECOND = 4 << 20, LEAST_MEMORY = 512 << 20, MEMORY_A_BYTE = 32 };
enum { PATIENCE = 60 }; /* seconds of waiting for each of processor time */

typedef struct Child {
    pid_t id;
    int output;
    char *records;
} Child;

static void limit(int resource, rlim_t most) {
    const struct rlimit both = {most, most};
    (void)setrlimit(resource, &both);
}

static void limit_growth(size_t bytes) {
    char pages[64] = "";
    int status = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (status < 0 || read(status, pages, sizeof pages - 1) <= 0) return;
    limit(RLIMIT_AS, strtoull(pages, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE) + bytes);
}

/* A crash must run none of the host's handlers, print nothing and leave no core. */
static void confine(size_t size, int output) {
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* Another thread of the host may have held the library's lock at the fork. */
    alarm(PATIENCE * (LEAST_SECONDS + size / BYTES_A_SECOND));
    if (output != STDERR_FILENO) close(STDERR_FILENO);
    limit(RLIMIT_CORE, 0);
    limit(RLIMIT_CPU, LEAST_SECONDS + size / BYTES_A_SECOND);
    limit_growth(LEAST_MEMORY + MEMORY_A_BYTE * size);
    limit(RLIMIT_NOFILE, 0);
}

/* A child that still writes ends when its pipe closes. The host may have waited for it already. */
static void finish(void *data) {
    const Child *child = data;
    close(child->output);
    while (child->id > 0 && waitpid(child->id, NULL, 0) < 0 && errno == EINTR) {
    }
    free(child->records);
}

static size_t collect(Child *child, size_t expected) {
    size_t size = 0, room = 0;
    for (;;) {
        if (size == room) {
            room = room > 0 ? 2 * room : expected + 1;
            char *grown = realloc(child->records, room);
            if (!grown) tvm_raise_out_of_memory();
            child->records = grown;
        }
        ssize_t count = read(child->output, child->records + size, room - size);
        if (count == 0) return size;
        if (count < 0 && errno != EINTR) tvm_raise("cannot read a pipe: %s", strerror(errno));
        size += count < 0 ? 0 : (size_t)count;
    }
}

/* (bytes, skipped): the records of records.h. They stop short if the library crashed. */
TVM_REGISTER(hdf5_records, "hdf5.records") {
    const TvmString *bytes = tvm_arg_object(args, 0, TVM_TYPE_STRING);
    const char *skipped = tvm_arg_string(args, 1);
    const Hdf5 *hdf5 = tvm_hdf5();
    Child *child = TVM_ALLOCATE(Child, 1);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) tvm_raise("cannot make a pipe: %s", strerror(errno));
    *child = (Child){fork(), ends[0], NULL};
    if (child->id == 0) {
        close(ends[0]);
        confine(bytes->size, ends[1]);
        tvm_hdf5_write_records(hdf5, bytes->data, bytes->size, skipped, ends[1]);
    }
    int failure = errno;
    close(ends[1]);
    tvm_pool_defer(finish, child);
    if (child->id < 0) tvm_raise("cannot start a process to read it: %s", strerror(failure));
    size_t size = collect(child, bytes->size);
    return tvm_value_object(tvm_string_of(child->records, size));
}
