/* spec/device/ptx/thread.h: what a translated kernel knows of the thread that runs it. */
#ifndef SPEC_PTX_THREAD_H
#define SPEC_PTX_THREAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint64_t Word; /* a register of any type */

enum { LANES = 32, MOST_OPERANDS = 10 };

typedef struct Thread {
    unsigned tid[3], ctaid[3];
    int lane;
    const Word *parameters;
    char *dynamic_shared;
    size_t dynamic_bytes;
    Word (*posted)[MOST_OPERANDS]; /* by each lane of its warp */
} Thread;

/* translate.lua defines one for each kernel. */
typedef struct Function {
    void (*kernel)(const Thread *thread);
    const char *parameter_bytes; /* a digit for each */
    unsigned most_threads, dynamic_bytes;
} Function;

typedef struct Launch {
    void (*kernel)(const Thread *thread);
    unsigned blocks[3], threads[3], dynamic_bytes;
    const Word *parameters;
} Launch;

void ptx_run(const Launch *launch);
/* Ends the process unless it holds. A site is an instruction's text. */
void ptx_require(bool holds, const char *rule, const char *site);
/* Returns once all the warp's or the block's threads wait at this very site. */
void ptx_meet(bool is_whole_block, const char *site);
bool ptx_is_allocated(Word address, size_t bytes);

#endif
