/* What each instruction does to the memories, and how long that takes. */
#include <inttypes.h>
#include <string.h>

#include "machine.h"

const char *const vta_module_names[] = {"load", "compute", "store"};
const char *const vta_memory_names[] = {"input", "weight", "accumulator"};
const char *const vta_opcode_names[] = {"gemm", "reset",       "add",  "multiply",       "min",
                                        "max",  "shift_right", "load", "load micro-ops", "store",
                                        "wait"};

typedef struct Execution {
    VtaMachine *machine;
    const VtaInstruction *instruction;
    VtaMarks seen;
    int64_t cycles;
} Execution;

typedef enum Access { READ, WRITE } Access;

static TvmStatus refuse(const Execution *execution, VtaMemory memory, int64_t address,
                        Access access, int other) {
    VtaModule own = execution->instruction->module;
    const VtaUses *uses = &execution->machine->uses[memory][address];
    bool was_written = uses->writes.of[other] > execution->seen.of[other];
    return tvm_fail("vta: hazard: instruction %d (%s) %s %s %" PRId64 ", which instruction %d %s, "
                    "with no token between the %s and %s modules to order them",
                    execution->seen.of[own], vta_opcode_names[execution->instruction->opcode],
                    access == WRITE ? "writes" : "reads", vta_memory_names[memory], address,
                    (was_written ? uses->writes : uses->reads).of[other],
                    was_written ? "writes" : "reads", vta_module_names[other],
                    vta_module_names[own]);
}

/* Every use of an element is announced here first. */
static inline TvmStatus touch(Execution *execution, VtaMemory memory, int64_t address,
                              Access access) {
    VtaModule own = execution->instruction->module;
    if (address < 0 || address >= vta_memory_depth(memory)) {
        return tvm_fail("vta: instruction %d (%s) uses %s %" PRId64 ", but there are %" PRId64,
                        execution->seen.of[own], vta_opcode_names[execution->instruction->opcode],
                        vta_memory_names[memory], address, vta_memory_depth(memory));
    }
    VtaUses *uses = &execution->machine->uses[memory][address];
    for (int other = 0; other < VTA_MODULE_COUNT; other++) {
        int32_t complete = execution->seen.of[other];
        if (uses->writes.of[other] > complete ||
            (access == WRITE && uses->reads.of[other] > complete))
            return refuse(execution, memory, address, access, other);
    }
    (access == WRITE ? &uses->writes : &uses->reads)->of[own] = execution->seen.of[own];
    return TVM_OK;
}

/* ---- Transfers ---- */

static int64_t bus_cycles(int64_t bytes) {
    return bytes == 0 ? 0 : VTA_DRAM_LATENCY + (bytes + VTA_BUS_BYTES - 1) / VTA_BUS_BYTES;
}

static void *element_at(VtaMachine *machine, VtaMemory memory, int64_t address) {
    if (memory == VTA_INPUT) return machine->inputs[address];
    if (memory == VTA_WEIGHT) return machine->weights[address];
    return machine->accumulators[address];
}

static void pad(const VtaTransfer *transfer, void *element) {
    if (transfer->memory != VTA_ACCUMULATOR) {
        memset(element, transfer->padding, vta_transfer_element_bytes(transfer));
        return;
    }
    for (int lane = 0; lane < VTA_LANES; lane++)
        ((int32_t *)element)[lane] = transfer->padding;
}

static TvmStatus load(Execution *execution, const VtaTransfer *transfer) {
    int64_t width = transfer->left + transfer->columns + transfer->right;
    int64_t count = (transfer->top + transfer->rows + transfer->bottom) * width;
    int64_t bytes = vta_transfer_element_bytes(transfer);
    for (int64_t i = 0; i < count; i++) {
        if (touch(execution, transfer->memory, transfer->address + i, WRITE)) return TVM_FAILED;
        void *element = element_at(execution->machine, transfer->memory, transfer->address + i);
        int64_t row = i / width - transfer->top, column = i % width - transfer->left;
        if (row < 0 || row >= transfer->rows || column < 0 || column >= transfer->columns) {
            pad(transfer, element);
        } else {
            memcpy(element, transfer->dram + (row * transfer->stride + column) * bytes, bytes);
        }
    }
    int64_t fetched = transfer->rows * transfer->columns;
    execution->machine->counters.loaded_bytes += fetched * bytes;
    execution->cycles += bus_cycles(fetched * bytes) + count - fetched;
    return TVM_OK;
}

static TvmStatus store(Execution *execution, const VtaTransfer *transfer) {
    int64_t count = transfer->rows * transfer->columns;
    int64_t bytes = vta_transfer_element_bytes(transfer);
    for (int64_t i = 0; i < count; i++) {
        if (touch(execution, VTA_ACCUMULATOR, transfer->address + i, READ)) return TVM_FAILED;
        const int32_t *sums = execution->machine->accumulators[transfer->address + i];
        int64_t row = i / transfer->columns, column = i % transfer->columns;
        uint8_t *place = (uint8_t *)transfer->dram + (row * transfer->stride + column) * bytes;
        if (!transfer->is_narrow) memcpy(place, sums, bytes);
        for (int lane = 0; transfer->is_narrow && lane < VTA_LANES; lane++)
            place[lane] = (uint8_t)sums[lane];
    }
    execution->machine->counters.stored_bytes += count * bytes;
    execution->cycles += bus_cycles(count * bytes);
    return TVM_OK;
}

static void load_micro_ops(Execution *execution, const VtaSteps *steps) {
    int64_t bytes = steps->count * (int64_t)sizeof(VtaMicroOp);
    memcpy(&execution->machine->micro_ops[steps->first], steps->contents, bytes);
    execution->machine->counters.loaded_bytes += bytes;
    execution->cycles += bus_cycles(bytes);
}

/* ---- The GEMM core and the ALU. Their arithmetic wraps. ---- */

static void multiply_add(int32_t *restrict totals, const int8_t *input, const int8_t *weight) {
    for (int out = 0; out < VTA_LANES; out++) {
        int32_t sum = 0;
        for (int in = 0; in < VTA_LANES; in++)
            sum += weight[out * VTA_LANES + in] * input[in];
        totals[out] = (int32_t)((uint32_t)totals[out] + (uint32_t)sum);
    }
}

static TvmStatus gemm_step(Execution *execution, int64_t target, int64_t source, int64_t weight) {
    if (touch(execution, VTA_INPUT, source, READ) || touch(execution, VTA_WEIGHT, weight, READ))
        return TVM_FAILED;
    VtaMachine *machine = execution->machine;
    multiply_add(machine->accumulators[target], machine->inputs[source],
                 (const int8_t *)machine->weights[weight]);
    machine->counters.gemm_steps++;
    execution->cycles++;
    return TVM_OK;
}

static int32_t combine(VtaOpcode opcode, int32_t a, int32_t b) {
    switch (opcode) {
    case VTA_OP_ADD: return (int32_t)((uint32_t)a + (uint32_t)b);
    case VTA_OP_MULTIPLY: return (int32_t)((uint32_t)a * (uint32_t)b);
    case VTA_OP_MIN: return a < b ? a : b;
    case VTA_OP_MAX: return a > b ? a : b;
    default:
        if (b >= 0) return a >> (b < 32 ? b : 31);
        return b > -32 ? (int32_t)((uint32_t)a << -b) : 0;
    }
}

static TvmStatus alu_step(Execution *execution, int64_t target, int64_t source) {
    const VtaSteps *steps = &execution->instruction->steps;
    if (!steps->has_immediate && touch(execution, VTA_ACCUMULATOR, source, READ)) return TVM_FAILED;
    int32_t(*sums)[VTA_LANES] = execution->machine->accumulators;
    for (int lane = 0; lane < VTA_LANES; lane++) {
        int32_t operand = steps->has_immediate ? steps->immediate : sums[source][lane];
        sums[target][lane] = combine(execution->instruction->opcode, sums[target][lane], operand);
    }
    execution->machine->counters.alu_steps++;
    execution->cycles += VTA_ALU_CYCLES;
    return TVM_OK;
}

static TvmStatus step(Execution *execution, int64_t target, int64_t source, int64_t weight) {
    if (touch(execution, VTA_ACCUMULATOR, target, WRITE)) return TVM_FAILED;
    VtaOpcode opcode = execution->instruction->opcode;
    if (opcode == VTA_OP_GEMM) return gemm_step(execution, target, source, weight);
    if (opcode != VTA_OP_RESET) return alu_step(execution, target, source);
    memset(execution->machine->accumulators[target], 0, sizeof(int32_t) * VTA_LANES);
    execution->cycles++;
    return TVM_OK;
}

static TvmStatus run_steps(Execution *execution, const VtaSteps *steps) {
    const VtaLoop *outer = &steps->outer, *inner = &steps->inner;
    for (int64_t trip = 0; trip < outer->trips * inner->trips; trip++) {
        int64_t i = trip / inner->trips, j = trip % inner->trips;
        for (int64_t k = steps->first; k < steps->first + steps->count; k++) {
            VtaMicroOp op = execution->machine->micro_ops[k];
            if (step(execution, op.target + i * outer->target + j * inner->target,
                     op.source + i * outer->source + j * inner->source,
                     op.weight + i * outer->weight + j * inner->weight))
                return TVM_FAILED;
        }
    }
    return TVM_OK;
}

TvmStatus vta_machine_execute(VtaMachine *machine, const VtaInstruction *instruction, VtaMarks seen,
                              int64_t *cycles) {
    Execution execution = {machine, instruction, seen, .cycles = 1};
    TvmStatus status = TVM_OK;
    switch (instruction->opcode) {
    case VTA_OP_WAIT: break;
    case VTA_OP_LOAD: status = load(&execution, &instruction->transfer); break;
    case VTA_OP_STORE: status = store(&execution, &instruction->transfer); break;
    case VTA_OP_LOAD_MICRO_OPS: load_micro_ops(&execution, &instruction->steps); break;
    default: status = run_steps(&execution, &instruction->steps);
    }
    *cycles = execution.cycles;
    return status;
}
