/* The driver: it gathers the instructions of one run, hangs tokens on them, and keeps track of the
 * micro-ops that are on the chip. A stream that is all zeros is empty. */
#ifndef VTA_STREAM_H
#define VTA_STREAM_H

#include "machine.h"

typedef struct VtaStream {
    VtaInstruction *instructions;
    int32_t count, capacity;
    VtaMarks latest;
    bool awaits[VTA_MODULE_COUNT]
               [VTA_MODULE_COUNT];      /* the pops of each module's next instruction */
    VtaMicroOp listed[VTA_MICRO_OPS];   /* for the next instruction of steps */
    VtaMicroOp resident[VTA_MICRO_OPS]; /* the chip's, once the stream so far has run */
    int64_t listed_count, resident_count;
} VtaStream;

/* The host's memory, which the chip may use during one run. */
typedef struct VtaRegion {
    char *start;
    int64_t bytes;
} VtaRegion;

/* Forgets all that was gathered, and frees its memory. */
void vta_stream_clear(VtaStream *stream);

/* `opcode` is VTA_OP_LOAD or VTA_OP_STORE. */
TvmStatus vta_stream_transfer(VtaStream *stream, VtaOpcode opcode, VtaTransfer transfer);
TvmStatus vta_stream_list_micro_op(VtaStream *stream, VtaMicroOp op);
/* An instruction that runs the micro-ops which were listed since the last. It sets `first` and
 * `count`, and loads them first unless they are on the chip. */
TvmStatus vta_stream_steps(VtaStream *stream, VtaOpcode opcode, VtaSteps steps);

/* A token is sent when all that `from` has been given so far is complete. */
TvmStatus vta_stream_push(VtaStream *stream, VtaModule from, VtaModule to);
/* Whatever `to` is given from now on waits for a token. */
TvmStatus vta_stream_pop(VtaStream *stream, VtaModule from, VtaModule to);

/* Runs it, unless a transfer lies outside its region, and clears it whether or not that fails. */
TvmStatus vta_stream_run(VtaStream *stream, VtaMachine *machine, const VtaRegion *regions,
                         int32_t count);

#endif
