/* csrc/server/hosted/main.c: tvm-server, which serves over its standard input and output. */
#include "runtime/platform.h"
#include "server/frames.h"
#include "server/hosted/session.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { INPUT_BUFFER_SIZE = 1 << 16, MOST_BYTES_AT_ONCE = 1 << 30 };

static const char usage[] =
    "Usage: tvm-server [LIBRARY...]\n\n"
    "Runs models and kernels for tvm on another machine, which speaks to it over standard input\n"
    "and output, as in: tvm run model.onnx --remote 'ssh pi ./tvm-server'\n"
    "Each LIBRARY is loaded first, and may register functions. The protocol's version is %d.\n";

static struct {
    int input, output;
    char buffer[INPUT_BUFFER_SIZE];
    size_t position, size;
} ends;

static size_t at_most(size_t size, size_t limit) {
    return size < limit ? size : limit;
}

static size_t read_line(void *user, void *into, size_t most) {
    (void)user;
    while (ends.position == ends.size) {
        ssize_t count = read(ends.input, ends.buffer, sizeof ends.buffer);
        if (count == 0 || (count < 0 && errno != EINTR)) return 0;
        ends.position = 0;
        ends.size = count < 0 ? 0 : (size_t)count;
    }
    size_t count = at_most(ends.size - ends.position, most);
    memcpy(into, ends.buffer + ends.position, count);
    ends.position += count;
    return count;
}

/* What kernels have printed goes first, so that on a shared line it never falls inside a frame. */
static void write_line(void *user, const void *bytes, size_t size) {
    (void)user;
    (void)fflush(stdout);
    for (size_t done = 0; done < size;) {
        ssize_t count = write(ends.output, (const char *)bytes + done,
                              at_most(size - done, MOST_BYTES_AT_ONCE));
        if (count < 0 && errno != EINTR) exit(EXIT_FAILURE);
        if (count > 0) done += (size_t)count;
    }
}

static double seconds(void *user) {
    (void)user;
    return tvm_platform_seconds();
}

#ifdef _WIN32

#define NOTHING "NUL"

static void prepare_line(void) {
    setmode(ends.input, O_BINARY);
    setmode(ends.output, O_BINARY);
}

#else

#include <dlfcn.h>
#include <poll.h>
#include <termios.h>

#define NOTHING "/dev/null"

static struct termios cooked;

static void restore_terminal(void) {
    tcsetattr(ends.input, TCSADRAIN, &cooked);
}

/* A kernel that never returns must not keep the device busy once nobody waits for it. */
static void watch_client(void *data) {
    (void)data;
    while (poll(&(struct pollfd){.fd = ends.output}, 1, -1) <= 0)
        continue;
    _exit(EXIT_FAILURE);
}

static void prepare_line(void) {
#ifdef TVM_STATIC_SERVER
    /* Kernels expect memcpy and its like to be loaded, and a static program offers no symbols. */
    dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);
#endif
    if (tcgetattr(ends.input, &cooked) == 0) {
        struct termios raw = cooked;
        cfmakeraw(&raw);
        tcsetattr(ends.input, TCSANOW, &raw);
        (void)atexit(restore_terminal);
    }
    TvmThread *watcher = tvm_platform_start_thread(watch_client, NULL);
    if (watcher) tvm_platform_detach_thread(watcher);
}

#endif

/* Kernels and libraries are left with standard error for their output, and nothing to read. */
static void take_standard_streams(void) {
    ends.input = dup(STDIN_FILENO);
    ends.output = dup(STDOUT_FILENO);
    int nothing = open(NOTHING, O_RDWR);
    dup2(nothing, STDIN_FILENO);
    if (dup2(STDERR_FILENO, STDOUT_FILENO) < 0) dup2(nothing, STDOUT_FILENO);
    close(nothing);
}

int main(int count, char **words) {
    if (count > 1 && words[1][0] == '-') {
        bool is_asked = strcmp(words[1], "--help") == 0 || strcmp(words[1], "-h") == 0;
        (void)fprintf(is_asked ? stdout : stderr, usage, TVM_PROTOCOL_VERSION);
        return is_asked ? EXIT_SUCCESS : 2;
    }
    take_standard_streams();
    prepare_line();
    for (int i = 1; i < count; i++) {
        if (tvm_platform_open_library(words[i])) continue;
        (void)fprintf(stderr, "tvm-server: %s\n", tvm_error_message());
        return EXIT_FAILURE;
    }
    tvm_serve(&(TvmLine){read_line, write_line, seconds, NULL});
    return EXIT_SUCCESS;
}
