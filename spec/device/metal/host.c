/* spec/device/metal/host.c: run launches on the buffers in a file, for stand_in.lua.
 *
 *   host MEMORY JOB
 *
 * JOB is int64s. For each launch: the number of its copies, and the destination, source and size of
 * each; its kernel; its threads and its blocks along three axes; the number of its bindings, and
 * where each starts in MEMORY. */
#include "../ptx/thread.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_BINDINGS = 31 };

extern void (*const metal_kernels[])(const Thread *thread);

static void *mapped(const char *path, size_t *size) {
    int file = open(path, O_RDWR);
    ptx_require(file >= 0, "a file", path);
    *size = (size_t)lseek(file, 0, SEEK_END);
    return *size ? mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : NULL;
}

int main(int count, char **words) {
    if (count != 3) return 2;
    size_t size = 0;
    char *memory = mapped(words[1], &size);
    const int64_t *job = mapped(words[2], &size);
    for (size_t at = 0; at < size / sizeof *job;) {
        for (int64_t copies = job[at++]; copies > 0; copies--, at += 3)
            memcpy(memory + job[at], memory + job[at + 1], (size_t)job[at + 2]);
        Word bindings[MOST_BINDINGS];
        Launch launch = {.kernel = metal_kernels[job[at++]], .parameters = bindings};
        for (int axis = 0; axis < 3; axis++)
            launch.threads[axis] = (unsigned)job[at++];
        for (int axis = 0; axis < 3; axis++)
            launch.blocks[axis] = (unsigned)job[at++];
        int64_t binding_count = job[at++];
        ptx_require(binding_count <= MOST_BINDINGS, "at most 31 buffers", "a launch");
        for (int64_t i = 0; i < binding_count; i++)
            bindings[i] = (Word)(memory + job[at++]);
        ptx_run(&launch);
    }
    return 0;
}
