/* The accelerator: its instructions, its memories, and what each costs.
 *
 * Three modules each run a queue of instructions in order, and know of one another only through
 * tokens. The load module fills the input and weight memories. The compute module reads those, and
 * fills and changes the accumulators, which the store module writes out.
 *
 * A memory is addressed in elements: 16 int8 inputs, 16 by 16 int8 weights, 16 int32 accumulators,
 * or one micro-op. A function that fails leaves the cause as tvm's error. */
#ifndef VTA_MACHINE_H
#define VTA_MACHINE_H

#include <tvm/runtime.h>

enum {
    VTA_LANES = 16,
    VTA_INPUTS = 2048,
    VTA_WEIGHTS = 1024,
    VTA_ACCUMULATORS = 2048,
    VTA_MICRO_OPS = 8192
};

/* The timing model. Any instruction takes one cycle, and then what its work takes. */
enum {
    VTA_DRAM_LATENCY = 32, /* cycles before a transfer's first byte */
    VTA_BUS_BYTES = 8,     /* in each cycle after that */
    VTA_ALU_CYCLES = 2     /* for a step; a step of the GEMM core, or padding an element, takes 1 */
};

/* Tokens pass only between neighbours. */
typedef enum VtaModule { VTA_LOAD, VTA_COMPUTE, VTA_STORE, VTA_MODULE_COUNT } VtaModule;

typedef enum VtaMemory { VTA_INPUT, VTA_WEIGHT, VTA_ACCUMULATOR, VTA_MEMORY_COUNT } VtaMemory;

typedef enum VtaOpcode {
    VTA_OP_GEMM, /* accumulator[target] += weight[weight] x input[source] */
    VTA_OP_RESET,
    VTA_OP_ADD, /* accumulator[target] += accumulator[source], or the immediate; likewise below */
    VTA_OP_MULTIPLY,
    VTA_OP_MIN,
    VTA_OP_MAX,
    VTA_OP_SHIFT_RIGHT, /* to the left for a negative count */
    VTA_OP_LOAD,
    VTA_OP_LOAD_MICRO_OPS,
    VTA_OP_STORE,
    VTA_OP_WAIT /* only carries tokens */
} VtaOpcode;

/* By the members of the three enumerations. */
extern const char *const vta_module_names[], *const vta_memory_names[], *const vta_opcode_names[];

/* The elements that one step works on. */
typedef struct VtaMicroOp {
    uint32_t target : 11, source : 11, weight : 10;
} VtaMicroOp;

/* Each trip adds these to the addresses of the micro-ops. */
typedef struct VtaLoop {
    int64_t trips, target, source, weight;
} VtaLoop;

/* For each trip of both loops, a step for each of `count` micro-ops from `first` on. */
typedef struct VtaSteps {
    int64_t first, count;
    VtaLoop outer, inner;
    bool has_immediate;
    int32_t immediate;
    VtaMicroOp *contents; /* what VTA_OP_LOAD_MICRO_OPS puts there; the instruction owns it */
} VtaSteps;

/* Rows of elements, which are `stride` elements apart in DRAM and end to end on the chip. */
typedef struct VtaTransfer {
    VtaMemory memory;
    int64_t address;
    int64_t region, first; /* which of the run's regions of DRAM, and the element there */
    char *dram;            /* that element, once the run starts */
    int64_t rows, columns, stride;
    int64_t top, bottom, left, right; /* the elements that a load adds around them */
    int32_t padding;                  /* each lane of those */
    bool is_narrow;                   /* a store keeps only the low byte of each lane */
} VtaTransfer;

typedef struct VtaInstruction {
    VtaOpcode opcode;
    VtaModule module;
    /* By neighbour: it waits for a token from there before it starts; it sends one as it ends. */
    bool pops[VTA_MODULE_COUNT], pushes[VTA_MODULE_COUNT];
    union {
        VtaSteps steps;
        VtaTransfer transfer;
    };
} VtaInstruction;

/* For each module, the number of one of its instructions in the stream, from 1; or 0. */
typedef struct VtaMarks {
    int32_t of[VTA_MODULE_COUNT];
} VtaMarks;

/* The latest instructions that used an element. */
typedef struct VtaUses {
    VtaMarks reads, writes;
} VtaUses;

typedef struct VtaCounters {
    int64_t runs, instructions, cycles, busy[VTA_MODULE_COUNT];
    int64_t gemm_steps, alu_steps, loaded_bytes, stored_bytes;
} VtaCounters;

typedef struct VtaMachine {
    int8_t inputs[VTA_INPUTS][VTA_LANES];
    int8_t weights[VTA_WEIGHTS][VTA_LANES][VTA_LANES]; /* by output, and then by input */
    int32_t accumulators[VTA_ACCUMULATORS][VTA_LANES];
    VtaMicroOp micro_ops[VTA_MICRO_OPS];
    VtaUses uses[VTA_MEMORY_COUNT][VTA_INPUTS]; /* no memory has more elements */
    VtaCounters counters;
} VtaMachine;

static inline int64_t vta_memory_depth(VtaMemory memory) {
    return memory == VTA_INPUT ? VTA_INPUTS : memory == VTA_WEIGHT ? VTA_WEIGHTS : VTA_ACCUMULATORS;
}

/* Of one element, in DRAM. */
static inline int64_t vta_transfer_element_bytes(const VtaTransfer *transfer) {
    if (transfer->memory == VTA_INPUT || transfer->is_narrow) return VTA_LANES;
    return VTA_LANES * (transfer->memory == VTA_WEIGHT ? VTA_LANES : (int64_t)sizeof(int32_t));
}

/* Does the work of one instruction, and gives its cycles. `seen` has its own number, and those of
 * the latest instructions that tokens have shown to be complete. It fails if it meets an element
 * that is out of range, or one that a later instruction than those has used in a way that
 * conflicts. So a missing token is found even where the timing would have hidden it. */
TvmStatus vta_machine_execute(VtaMachine *machine, const VtaInstruction *instruction, VtaMarks seen,
                              int64_t *cycles);

/* Runs the three queues side by side until all are empty, and adds to the counters. It also fails
 * on a deadlock, and if a token is left over. The memories keep their contents. */
TvmStatus vta_machine_run(VtaMachine *machine, const VtaInstruction *stream, int32_t count);

#endif
