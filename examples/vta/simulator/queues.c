/* The three modules, each with its own clock. An instruction starts when its module is free and
 * its tokens have come. Of those that can, the earliest goes next, wherever it is in the stream. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "machine.h"

/* A cycle, and the instructions that are known to be complete by then. A token carries one. */
typedef struct Moment {
    int64_t cycle;
    VtaMarks seen;
} Moment;

typedef struct Run {
    const VtaInstruction *stream;
    int32_t count;
    int32_t next[VTA_MODULE_COUNT]; /* the head of each queue; `count` once it is empty */
    Moment now[VTA_MODULE_COUNT];
    Moment *ends; /* of each instruction that has run */
    /* By sender and receiver: all tokens of the instructions before this one have been taken. */
    int32_t taken[VTA_MODULE_COUNT][VTA_MODULE_COUNT];
} Run;

static void seek_instruction(Run *run, int module, int32_t position) {
    while (position < run->count && (int)run->stream[position].module != module)
        position++;
    run->next[module] = position;
}

/* The end of the instruction that sent the oldest token which is waiting, or NULL. */
static const Moment *oldest_token(Run *run, int from, int to) {
    for (int32_t *at = &run->taken[from][to]; *at < run->next[from]; ++*at) {
        const VtaInstruction *sender = &run->stream[*at];
        if ((int)sender->module == from && sender->pushes[to]) return &run->ends[*at];
    }
    return NULL;
}

static void wait_for(Moment *moment, const Moment *token) {
    if (token->cycle > moment->cycle) moment->cycle = token->cycle;
    for (int module = 0; module < VTA_MODULE_COUNT; module++) {
        if (token->seen.of[module] > moment->seen.of[module])
            moment->seen.of[module] = token->seen.of[module];
    }
}

/* Gives when the head of a queue starts; or the module whose token it lacks, and otherwise -1. */
static int find_start(Run *run, int module, Moment *start) {
    *start = run->now[module];
    for (int from = 0; from < VTA_MODULE_COUNT; from++) {
        if (!run->stream[run->next[module]].pops[from]) continue;
        const Moment *token = oldest_token(run, from, module);
        if (!token) return from;
        wait_for(start, token);
    }
    return -1;
}

/* The module that starts an instruction first, or -1 if none can. */
static int find_earliest(Run *run, Moment *earliest) {
    int chosen = -1;
    for (int module = 0; module < VTA_MODULE_COUNT; module++) {
        Moment start;
        if (run->next[module] == run->count || find_start(run, module, &start) >= 0) continue;
        if (chosen >= 0 && start.cycle >= earliest->cycle) continue;
        chosen = module;
        *earliest = start;
    }
    return chosen;
}

static TvmStatus advance(Run *run, VtaMachine *machine, int module, Moment moment) {
    int32_t position = run->next[module];
    const VtaInstruction *instruction = &run->stream[position];
    for (int from = 0; from < VTA_MODULE_COUNT; from++)
        run->taken[from][module] += instruction->pops[from];
    moment.seen.of[module] = position + 1;
    int64_t cycles = 0;
    if (vta_machine_execute(machine, instruction, moment.seen, &cycles)) return TVM_FAILED;
    moment.cycle += cycles;
    machine->counters.busy[module] += cycles;
    run->now[module] = run->ends[position] = moment;
    seek_instruction(run, module, position + 1);
    return TVM_OK;
}

static TvmStatus check_queues_empty(Run *run) {
    int stuck = 0;
    for (int module = 1; module < VTA_MODULE_COUNT; module++) {
        if (run->next[module] < run->next[stuck]) stuck = module;
    }
    if (run->next[stuck] == run->count) return TVM_OK;
    Moment start;
    return tvm_fail("vta: deadlock: from cycle %" PRId64 " the %s module waits at instruction %d "
                    "(%s) for a token that the %s module never sends",
                    run->now[stuck].cycle, vta_module_names[stuck], run->next[stuck] + 1,
                    vta_opcode_names[run->stream[run->next[stuck]].opcode],
                    vta_module_names[find_start(run, stuck, &start)]);
}

/* On real hardware such a token would let an instruction of the next run start too soon. */
static TvmStatus check_tokens_taken(Run *run) {
    for (int from = 0; from < VTA_MODULE_COUNT; from++) {
        for (int to = 0; to < VTA_MODULE_COUNT; to++) {
            if (!oldest_token(run, from, to)) continue;
            return tvm_fail("vta: the token that instruction %d sends from the %s module to the %s "
                            "module is left over",
                            run->taken[from][to] + 1, vta_module_names[from], vta_module_names[to]);
        }
    }
    return TVM_OK;
}

static TvmStatus drain(Run *run, VtaMachine *machine) {
    for (int module = 0; module < VTA_MODULE_COUNT; module++)
        seek_instruction(run, module, 0);
    Moment start = {0}, end = {0};
    for (int module; (module = find_earliest(run, &start)) >= 0;) {
        if (advance(run, machine, module, start)) return TVM_FAILED;
        wait_for(&end, &run->now[module]);
    }
    machine->counters.runs++;
    machine->counters.instructions += run->count;
    machine->counters.cycles += end.cycle;
    return check_queues_empty(run) ? TVM_FAILED : check_tokens_taken(run);
}

TvmStatus vta_machine_run(VtaMachine *machine, const VtaInstruction *stream, int32_t count) {
    Moment *ends = calloc((size_t)count + 1, sizeof(Moment));
    if (!ends) return tvm_fail("vta: out of memory");
    memset(machine->uses, 0, sizeof machine->uses);
    TvmStatus status = drain(&(Run){.stream = stream, .count = count, .ends = ends}, machine);
    free(ends);
    return status;
}
