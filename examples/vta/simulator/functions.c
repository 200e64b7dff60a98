/* The packed functions by which kernels and Lua reach the simulator. README.md lists them.
 *
 * Each thread has a machine of its own, so no call waits for another. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "stream.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

/* Far more than a memory holds, and small enough that no product of two overflows. */
enum { MOST_ON_CHIP = 1 << 16 };
enum { MOST_REGIONS = 256 };

static _Thread_local VtaMachine machine;
static _Thread_local VtaStream stream;

/* ---- Arguments. After a wrong one the rest read as zeros, so a caller checks once. ---- */

typedef struct Call {
    const char *name;
    const TvmValue *args;
    int32_t count, position;
    TvmStatus status;
    TvmValue *result;
} Call;

static TvmValue next(Call *call, int32_t type) {
    int32_t position = call->position++;
    if (call->status != TVM_OK) return tvm_value_none();
    if (position < call->count && call->args[position].type == type) return call->args[position];
    call->status = tvm_fail("%s: argument %d must be of the type %s", call->name, position + 1,
                            tvm_type_name(type));
    return tvm_value_none();
}

static int64_t next_integer(Call *call, int64_t least, int64_t most) {
    int64_t value = next(call, TVM_TYPE_INT).as_int;
    if (call->status != TVM_OK || (least <= value && value <= most)) return value;
    call->status = tvm_fail("%s: argument %d is %" PRId64 ", not from %" PRId64 " to %" PRId64,
                            call->name, call->position, value, least, most);
    return 0;
}

static int32_t next_int32(Call *call) {
    return (int32_t)next_integer(call, INT32_MIN, INT32_MAX);
}

static int64_t next_count(Call *call) {
    return next_integer(call, 0, MOST_ON_CHIP);
}

/* The position of a string among the first `count` names. */
static int next_choice(Call *call, const char *const *names, int count) {
    const TvmString *name = next(call, TVM_TYPE_STRING).as_pointer;
    if (!name) return 0;
    for (int i = 0; i < count; i++) {
        if (strcmp(names[i], name->data) == 0) return i;
    }
    call->status =
        tvm_fail("%s: argument %d cannot be '%s'", call->name, call->position, name->data);
    return 0;
}

/* ---- Instructions ---- */

static void next_rows(Call *call, VtaTransfer *transfer) {
    transfer->address = next_count(call);
    transfer->region = next_integer(call, 0, MOST_REGIONS - 1);
    transfer->first = next_int32(call);
    transfer->rows = next_count(call);
    transfer->columns = next_count(call);
    transfer->stride = next_int32(call);
}

static TvmStatus load(Call *call) {
    VtaTransfer transfer = {.memory = next_choice(call, vta_memory_names, VTA_MEMORY_COUNT)};
    next_rows(call, &transfer);
    transfer.top = next_count(call);
    transfer.bottom = next_count(call);
    transfer.left = next_count(call);
    transfer.right = next_count(call);
    transfer.padding = next_int32(call);
    return call->status ? TVM_FAILED : vta_stream_transfer(&stream, VTA_OP_LOAD, transfer);
}

static TvmStatus store(Call *call) {
    static const char *const dtypes[] = {"int32", "int8"};
    VtaTransfer transfer = {.memory = VTA_ACCUMULATOR};
    transfer.is_narrow = next_choice(call, dtypes, COUNT_OF(dtypes)) == 1;
    next_rows(call, &transfer);
    return call->status ? TVM_FAILED : vta_stream_transfer(&stream, VTA_OP_STORE, transfer);
}

static TvmStatus micro_op(Call *call) {
    VtaMicroOp op = {.target = next_integer(call, 0, VTA_ACCUMULATORS - 1)};
    op.source = next_integer(call, 0, VTA_INPUTS - 1);
    op.weight = next_integer(call, 0, VTA_WEIGHTS - 1);
    return call->status ? TVM_FAILED : vta_stream_list_micro_op(&stream, op);
}

static VtaLoop next_loop(Call *call) {
    VtaLoop loop = {.trips = next_count(call)};
    loop.target = next_int32(call);
    loop.source = next_int32(call);
    loop.weight = next_int32(call);
    return loop;
}

static TvmStatus compute(Call *call) {
    VtaOpcode opcode = next_choice(call, vta_opcode_names, VTA_OP_SHIFT_RIGHT + 1);
    VtaSteps steps = {.outer = next_loop(call)};
    steps.inner = next_loop(call);
    steps.has_immediate = call->position < call->count;
    if (steps.has_immediate) steps.immediate = next_int32(call);
    return call->status ? TVM_FAILED : vta_stream_steps(&stream, opcode, steps);
}

static TvmStatus token(Call *call, TvmStatus (*add)(VtaStream *, VtaModule, VtaModule)) {
    int from = next_choice(call, vta_module_names, VTA_MODULE_COUNT);
    int to = next_choice(call, vta_module_names, VTA_MODULE_COUNT);
    if (call->status) return TVM_FAILED;
    if (abs(from - to) == 1) return add(&stream, from, to);
    return tvm_fail("%s: no tokens pass from the %s module to the %s module", call->name,
                    vta_module_names[from], vta_module_names[to]);
}

static TvmStatus push(Call *call) {
    return token(call, vta_stream_push);
}

static TvmStatus pop(Call *call) {
    return token(call, vta_stream_pop);
}

/* A kernel that failed may have left instructions. */
static TvmStatus begin(Call *call) {
    (void)call;
    vta_stream_clear(&stream);
    return TVM_OK;
}

static TvmStatus run(Call *call) {
    VtaRegion regions[MOST_REGIONS];
    int32_t count = 0;
    for (; call->position < call->count && count < MOST_REGIONS; count++) {
        regions[count].start = next(call, TVM_TYPE_POINTER).as_pointer;
        regions[count].bytes = next_integer(call, 0, INT64_MAX);
    }
    return call->status ? TVM_FAILED : vta_stream_run(&stream, &machine, regions, count);
}

/* ---- Numbers for Lua ---- */

typedef struct Figure {
    const char *name;
    int64_t value;
} Figure;

/* The result is a list in which each name is followed by its value. */
static TvmStatus give(Call *call, const Figure *figures, int64_t count) {
    TvmArray *list = tvm_array_new(NULL, 2 * count);
    if (!list) return TVM_FAILED;
    for (int64_t i = 0; i < count; i++) {
        TvmString *name = tvm_string_new(figures[i].name, strlen(figures[i].name));
        if (!name) {
            tvm_object_release(list);
            return TVM_FAILED;
        }
        list->items[2 * i] = tvm_value_object(name);
        list->items[2 * i + 1] = tvm_value_int(figures[i].value);
    }
    *call->result = tvm_value_object(list);
    return TVM_OK;
}

static TvmStatus constants(Call *call) {
    static const Figure figures[] = {
        {"lanes", VTA_LANES},
        {"input", VTA_INPUTS},
        {"weight", VTA_WEIGHTS},
        {"accumulator", VTA_ACCUMULATORS},
        {"dram_latency", VTA_DRAM_LATENCY},
        {"bus_bytes", VTA_BUS_BYTES},
        {"alu_cycles", VTA_ALU_CYCLES},
    };
    return give(call, figures, COUNT_OF(figures));
}

static TvmStatus counters(Call *call) {
    const VtaCounters *own = &machine.counters;
    const Figure figures[] = {
        {"runs", own->runs},
        {"instructions", own->instructions},
        {"cycles", own->cycles},
        {"load_cycles", own->busy[VTA_LOAD]},
        {"compute_cycles", own->busy[VTA_COMPUTE]},
        {"store_cycles", own->busy[VTA_STORE]},
        {"gemm_steps", own->gemm_steps},
        {"alu_steps", own->alu_steps},
        {"loaded_bytes", own->loaded_bytes},
        {"stored_bytes", own->stored_bytes},
    };
    return give(call, figures, COUNT_OF(figures));
}

/* ---- Registering ---- */

typedef struct Entry {
    const char *name;
    TvmStatus (*body)(Call *call);
} Entry;

static Entry entries[] = {
    {"vta.begin", begin},       {"vta.load", load},       {"vta.store", store},
    {"vta.micro_op", micro_op}, {"vta.compute", compute}, {"vta.push", push},
    {"vta.pop", pop},           {"vta.run", run},         {"vta.constants", constants},
    {"vta.counters", counters},
};

/* A stream that lacks an instruction must never run. */
static TvmStatus dispatch(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    const Entry *entry = handle;
    TvmStatus status = entry->body(&(Call){entry->name, args, count, .result = result});
    if (status != TVM_OK) vta_stream_clear(&stream);
    return status;
}

__attribute__((constructor)) static void register_functions(void) {
    for (int i = 0; i < COUNT_OF(entries); i++) {
        TvmFunction *function = tvm_function_new(dispatch, &entries[i], NULL);
        if (function) tvm_function_register(entries[i].name, function);
        tvm_object_release(function);
    }
}
