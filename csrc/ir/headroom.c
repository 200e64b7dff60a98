/* csrc/ir/headroom.c: asking ahead for memory, on behalf of a library that aborts without it. */
#include "ir/error.h"

#include <sys/mman.h>

void tvm_check_headroom(size_t bytes) {
    void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED) tvm_raise_out_of_memory();
    munmap(trial, bytes);
}
