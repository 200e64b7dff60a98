#include "stream.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 256, MOST_INSTRUCTIONS = 1 << 22 };

void vta_stream_clear(VtaStream *stream) {
    for (int32_t i = 0; i < stream->count; i++) {
        const VtaInstruction *instruction = &stream->instructions[i];
        if (instruction->opcode == VTA_OP_LOAD_MICRO_OPS) free(instruction->steps.contents);
    }
    free(stream->instructions);
    memset(stream, 0, sizeof *stream);
}

static TvmStatus grow(VtaStream *stream) {
    if (stream->capacity == MOST_INSTRUCTIONS)
        return tvm_fail("vta: a run has at most %d instructions; use larger tiles", stream->count);
    int32_t capacity = stream->capacity ? 2 * stream->capacity : FIRST_CAPACITY;
    VtaInstruction *grown = realloc(stream->instructions, capacity * sizeof(VtaInstruction));
    if (!grown) return tvm_fail("vta: out of memory");
    stream->instructions = grown;
    stream->capacity = capacity;
    return TVM_OK;
}

static TvmStatus append(VtaStream *stream, VtaInstruction instruction) {
    if (stream->count == stream->capacity && grow(stream)) return TVM_FAILED;
    bool *awaits = stream->awaits[instruction.module];
    memcpy(instruction.pops, awaits, sizeof instruction.pops);
    memset(awaits, 0, sizeof instruction.pops);
    stream->instructions[stream->count++] = instruction;
    stream->latest.of[instruction.module] = stream->count;
    return TVM_OK;
}

TvmStatus vta_stream_transfer(VtaStream *stream, VtaOpcode opcode, VtaTransfer transfer) {
    VtaModule loader = transfer.memory == VTA_ACCUMULATOR ? VTA_COMPUTE : VTA_LOAD;
    VtaModule module = opcode == VTA_OP_STORE ? VTA_STORE : loader;
    return append(stream, (VtaInstruction){opcode, module, .transfer = transfer});
}

/* ---- Micro-ops ---- */

TvmStatus vta_stream_list_micro_op(VtaStream *stream, VtaMicroOp op) {
    if (stream->listed_count == VTA_MICRO_OPS)
        return tvm_fail("vta: an instruction has at most %d micro-ops", VTA_MICRO_OPS);
    stream->listed[stream->listed_count++] = op;
    return TVM_OK;
}

/* Where the listed micro-ops are on the chip, or -1. */
static int64_t find_resident(const VtaStream *stream) {
    size_t bytes = stream->listed_count * sizeof(VtaMicroOp);
    for (int64_t first = 0; first + stream->listed_count <= stream->resident_count; first++) {
        if (memcmp(&stream->resident[first], stream->listed, bytes) == 0) return first;
    }
    return -1;
}

/* A full memory starts again. That needs no token: one module loads micro-ops and runs them. */
static TvmStatus load_listed(VtaStream *stream) {
    VtaInstruction load = {VTA_OP_LOAD_MICRO_OPS, VTA_COMPUTE, .steps.count = stream->listed_count};
    if (stream->resident_count + load.steps.count > VTA_MICRO_OPS) stream->resident_count = 0;
    load.steps.first = stream->resident_count;
    if (append(stream, load)) return TVM_FAILED;
    size_t bytes = load.steps.count * sizeof(VtaMicroOp);
    VtaMicroOp *contents = malloc(bytes);
    if (!contents) return tvm_fail("vta: out of memory");
    stream->instructions[stream->count - 1].steps.contents =
        memcpy(contents, stream->listed, bytes);
    memcpy(&stream->resident[load.steps.first], stream->listed, bytes);
    stream->resident_count += load.steps.count;
    return TVM_OK;
}

TvmStatus vta_stream_steps(VtaStream *stream, VtaOpcode opcode, VtaSteps steps) {
    if (stream->listed_count == 0) return TVM_OK;
    steps.count = stream->listed_count;
    steps.first = find_resident(stream);
    if (steps.first < 0) {
        if (load_listed(stream)) return TVM_FAILED;
        steps.first = stream->resident_count - steps.count;
    }
    stream->listed_count = 0;
    return append(stream, (VtaInstruction){opcode, VTA_COMPUTE, .steps = steps});
}

/* ---- Tokens. An instruction has one bit for each, so any more need one that only waits. ---- */

static TvmStatus append_wait(VtaStream *stream, VtaModule module) {
    return append(stream, (VtaInstruction){.opcode = VTA_OP_WAIT, .module = module});
}

static bool is_awaiting(const VtaStream *stream, VtaModule module) {
    const bool *awaits = stream->awaits[module];
    return awaits[VTA_LOAD] || awaits[VTA_COMPUTE] || awaits[VTA_STORE];
}

TvmStatus vta_stream_push(VtaStream *stream, VtaModule from, VtaModule to) {
    const int32_t *latest = &stream->latest.of[from];
    bool has_carrier =
        *latest > 0 && !stream->instructions[*latest - 1].pushes[to] && !is_awaiting(stream, from);
    if (!has_carrier && append_wait(stream, from)) return TVM_FAILED;
    stream->instructions[*latest - 1].pushes[to] = true;
    return TVM_OK;
}

TvmStatus vta_stream_pop(VtaStream *stream, VtaModule from, VtaModule to) {
    if (stream->awaits[to][from] && append_wait(stream, to)) return TVM_FAILED;
    stream->awaits[to][from] = true;
    return TVM_OK;
}

/* ---- Running ---- */

static TvmStatus locate(VtaTransfer *transfer, const VtaRegion *regions, int32_t count) {
    if (transfer->rows == 0 || transfer->columns == 0) return TVM_OK;
    if (transfer->region >= count)
        return tvm_fail("vta: the run is given no region %" PRId64 " of DRAM", transfer->region);
    const VtaRegion *region = &regions[transfer->region];
    int64_t bytes = vta_transfer_element_bytes(transfer);
    int64_t size = region->start ? region->bytes / bytes : 0;
    int64_t first = transfer->first, last = first + (transfer->rows - 1) * transfer->stride;
    int64_t begin = first < last ? first : last;
    int64_t stop = (first < last ? last : first) + transfer->columns;
    if (begin < 0 || stop > size) {
        return tvm_fail("vta: the elements from %" PRId64 " up to %" PRId64
                        " are not within the %" PRId64 " in DRAM",
                        begin, stop, size);
    }
    transfer->dram = region->start + first * bytes;
    return TVM_OK;
}

TvmStatus vta_stream_run(VtaStream *stream, VtaMachine *machine, const VtaRegion *regions,
                         int32_t count) {
    TvmStatus status = TVM_OK;
    for (int32_t i = 0; status == TVM_OK && i < stream->count; i++) {
        VtaInstruction *instruction = &stream->instructions[i];
        if (instruction->opcode == VTA_OP_LOAD || instruction->opcode == VTA_OP_STORE)
            status = locate(&instruction->transfer, regions, count);
    }
    for (VtaModule module = VTA_LOAD; status == TVM_OK && module < VTA_MODULE_COUNT; module++) {
        if (is_awaiting(stream, module)) status = append_wait(stream, module);
    }
    if (status == TVM_OK) status = vta_machine_run(machine, stream->instructions, stream->count);
    vta_stream_clear(stream);
    return status;
}
