/* spec/device/ptx/blocks.c: run a launch's blocks one by one, and their threads as coroutines.
 *
 * Each warp runs alone up to the next barrier, so one that is missing gives a wrong result. */
#include "thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum { MOST_THREADS = 1024, STACK_BYTES = 512 << 10, SHARED_BYTES = 227 << 10 };

typedef enum State { READY, AT_WARP, AT_BARRIER, EXITED } State;

typedef struct Coroutine {
    Thread thread;
    ucontext_t context;
    State state;
    const char *site;
} Coroutine;

static Coroutine coroutines[MOST_THREADS], *current;
static ucontext_t scheduler;
static const Launch *running;
static char stacks[MOST_THREADS][STACK_BYTES];
static _Alignas(16) char dynamic_shared[SHARED_BYTES];
static Word posted[MOST_THREADS][MOST_OPERANDS];

void ptx_require(bool holds, const char *rule, const char *site) {
    if (holds) return;
    fprintf(stderr, "a GPU needs %s at: %s\n", rule, site);
    _Exit(1);
}

void ptx_meet(bool is_whole_block, const char *site) {
    current->state = is_whole_block ? AT_BARRIER : AT_WARP;
    current->site = site;
    swapcontext(&current->context, &scheduler);
}

static void run_thread(void) {
    running->kernel(&current->thread);
    current->state = EXITED;
}

/* False if none of them is in that state. */
static bool release(Coroutine *first, unsigned count, State state) {
    const char *site = NULL;
    for (unsigned i = 0; i < count; i++) {
        if (first[i].state == state) site = first[i].site;
    }
    for (unsigned i = 0; site && i < count; i++) {
        ptx_require(first[i].state == state && first[i].site == site, "all threads", site);
        first[i].state = READY;
    }
    return site;
}

static void run_warp(Coroutine *first) {
    do {
        for (current = first; current < first + LANES; current++) {
            if (current->state == READY) swapcontext(&scheduler, &current->context);
        }
    } while (release(first, LANES, AT_WARP));
}

static void start_thread(unsigned rank, unsigned x, unsigned y, unsigned z) {
    const unsigned *extents = running->threads;
    Coroutine *own = &coroutines[rank];
    own->thread = (Thread){
        .tid = {rank % extents[0], rank / extents[0] % extents[1], rank / extents[0] / extents[1]},
        .ctaid = {x, y, z},
        .lane = (int)(rank % LANES),
        .parameters = running->parameters,
        .dynamic_shared = dynamic_shared,
        .dynamic_bytes = running->dynamic_bytes,
        .posted = &posted[rank - rank % LANES]};
    own->state = READY;
    getcontext(&own->context);
    own->context.uc_stack = (stack_t){.ss_sp = stacks[rank], .ss_size = STACK_BYTES};
    own->context.uc_link = &scheduler;
    makecontext(&own->context, run_thread, 0);
}

static void run_block(unsigned x, unsigned y, unsigned z) {
    unsigned count = running->threads[0] * running->threads[1] * running->threads[2];
    memset(dynamic_shared, 0xFF, running->dynamic_bytes);
    for (unsigned rank = 0; rank < count; rank++)
        start_thread(rank, x, y, z);
    for (unsigned rank = count; rank % LANES; rank++)
        coroutines[rank].state = EXITED;
    do {
        for (unsigned rank = 0; rank < count; rank += LANES)
            run_warp(coroutines + rank);
    } while (release(coroutines, count, AT_BARRIER));
}

/* Backwards along x, since blocks have no order. */
void ptx_run(const Launch *launch) {
    running = launch;
    for (unsigned z = 0; z < launch->blocks[2]; z++) {
        for (unsigned y = 0; y < launch->blocks[1]; y++) {
            for (unsigned x = launch->blocks[0]; x-- > 0;)
                run_block(x, y, z);
        }
    }
}
