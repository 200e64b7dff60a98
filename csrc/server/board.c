/* csrc/server/board.c: the server of a board, which has one export linked in and no system.
 *
 * A request and then its reply lie in one buffer, where the export reads and writes the tensors.
 * Each operation gives NULL, or why it failed. */
#include "server/frames.h"
#include "server/sampling.h"

#include <string.h>

typedef struct Board {
    const TvmLine *line;
    const TvmServedExport *served;
    void *arena;
    TvmWireReader request;
    TvmWireWriter reply;
    TvmServedValue values[TVM_SERVER_MOST_ARGUMENTS];
    int status; /* of the latest run */
} Board;

static const char malformed[] = "the request is malformed";
static const char no_room[] = "the server's buffer is too small for this";

static const char *explain(int status) {
    switch (status) {
    case 0: return NULL;
    case 1: return "an index that came from the data is out of range";
    case 2: return "a size or scalar is out of range, or breaks a requirement";
    case 3: return "an assertion failed";
    case 5: return "the server's arena is not aligned";
    default: return "the export cannot run on this processor";
    }
}

/* ---- Descriptions ---- */

static const char *hello(Board *board) {
    tvm_wire_put(&board->reply, TVM_WIRE_MAP, 3);
    tvm_wire_put_text_field(&board->reply, "target", board->served->target);
    tvm_wire_put_field(&board->reply, "threads", TVM_WIRE_INT, 1);
    tvm_wire_put_field(&board->reply, "is_bare", TVM_WIRE_BOOL, true);
    return board->served->argument_count > TVM_SERVER_MOST_ARGUMENTS
               ? "the export has more than 32 arguments"
               : NULL;
}

static void put_param(TvmWireWriter *reply, const TvmServedArgument *argument) {
    tvm_wire_put(reply, TVM_WIRE_MAP, argument->rank < 0 ? 2 : 3);
    tvm_wire_put_text_field(reply, "name", argument->name);
    tvm_wire_put_text_field(reply, "dtype", argument->dtype);
    if (argument->rank >= 0) tvm_wire_put_field(reply, "shape", TVM_WIRE_LIST, argument->rank);
    for (int32_t axis = 0; axis < argument->rank; axis++)
        tvm_wire_put(reply, TVM_WIRE_INT, argument->shape[axis]);
}

static int32_t count_written(const TvmServedExport *served) {
    int32_t count = 0;
    for (int32_t i = 0; i < served->argument_count; i++)
        count += served->arguments[i].is_written;
    return count;
}

static void put_places(Board *board, const char *key, bool is_written, int32_t count) {
    tvm_wire_put_field(&board->reply, key, TVM_WIRE_LIST, count);
    for (int32_t i = 0; i < board->served->argument_count; i++)
        if (board->served->arguments[i].is_written == is_written)
            tvm_wire_put(&board->reply, TVM_WIRE_INT, i);
}

/* () */
static const char *linked(Board *board) {
    const TvmServedExport *served = board->served;
    tvm_wire_put(&board->reply, TVM_WIRE_MAP, 6);
    tvm_wire_put_field(&board->reply, "handle", TVM_WIRE_INT, 0);
    tvm_wire_put_text_field(&board->reply, "kind", served->is_model ? "model" : "kernel");
    tvm_wire_put_text_field(&board->reply, "name", served->name);
    tvm_wire_put_field(&board->reply, "params", TVM_WIRE_LIST, served->argument_count);
    for (int32_t i = 0; i < served->argument_count; i++)
        put_param(&board->reply, &served->arguments[i]);
    put_places(board, "inputs", false, served->argument_count - count_written(served));
    put_places(board, "outputs", true, count_written(served));
    return explain(served->init(board->arena));
}

/* ---- Calls ---- */

static bool take_value(const TvmServedArgument *argument, const TvmWireItem *item,
                       TvmServedValue *value) {
    if (argument->rank >= 0) {
        if (item->tag != TVM_WIRE_TENSOR) return false;
        value->elements = item->bytes;
        return item->integer == argument->rank && item->size == argument->size &&
               strcmp(item->dtype, argument->dtype) == 0 &&
               (argument->rank == 0 ||
                memcmp(item->shape, argument->shape, argument->rank * sizeof(int64_t)) == 0);
    }
    if (!strstr(argument->dtype, "float")) {
        value->integer = item->integer;
        return item->tag == (strcmp(argument->dtype, "bool") == 0 ? TVM_WIRE_BOOL : TVM_WIRE_INT);
    }
    value->real = item->tag == TVM_WIRE_INT ? (double)item->integer : item->real;
    return item->tag == TVM_WIRE_INT || item->tag == TVM_WIRE_FLOAT;
}

static const char *take_arguments(Board *board) {
    const TvmServedExport *served = board->served;
    TvmWireItem item;
    if (served->argument_count > TVM_SERVER_MOST_ARGUMENTS ||
        !tvm_wire_expect(&board->request, TVM_WIRE_LIST, &item))
        return malformed;
    if (item.integer != served->argument_count - (served->is_model ? count_written(served) : 0))
        return "it got the wrong number of arguments";
    for (int32_t i = 0; i < served->argument_count; i++) {
        if (served->is_model && served->arguments[i].is_written) continue;
        if (!tvm_wire_read(&board->request, &item)) return malformed;
        if (item.tag == TVM_WIRE_SAME) return "on a board, one tensor cannot be two arguments";
        if (!take_value(&served->arguments[i], &item, &board->values[i]))
            return "an argument does not have its parameter's dtype and shape";
    }
    return NULL;
}

/* Each tensor that is written moves to its place in the reply. */
static void place_results(Board *board) {
    const TvmServedExport *served = board->served;
    tvm_wire_put(&board->reply, TVM_WIRE_LIST,
                 served->is_model ? count_written(served) : 1 + served->argument_count);
    if (!served->is_model) tvm_wire_put(&board->reply, TVM_WIRE_NONE, 0);
    for (int32_t i = 0; i < served->argument_count; i++) {
        const TvmServedArgument *argument = &served->arguments[i];
        if (!argument->is_written) {
            if (!served->is_model) tvm_wire_put(&board->reply, TVM_WIRE_NONE, 0);
            continue;
        }
        void *place = tvm_wire_put_tensor(&board->reply, argument->dtype, argument->rank,
                                          argument->shape, argument->size);
        if (place && !served->is_model) memcpy(place, board->values[i].elements, argument->size);
        board->values[i].elements = place;
    }
}

static bool run(void *data) {
    Board *board = data;
    board->status = board->served->run(board->arena, board->values);
    return board->status == 0;
}

/* (handle, arguments) */
static const char *call(Board *board) {
    const char *failure = take_arguments(board);
    if (failure) return failure;
    place_results(board);
    if (board->reply.is_full) return no_room;
    run(board);
    return explain(board->status);
}

/* (handle, arguments, seconds). The state is kept meanwhile at the far end of the buffer. */
static const char *time_calls(Board *board) {
    const char *failure = take_arguments(board);
    TvmWireItem seconds;
    if (failure) return failure;
    if (!tvm_wire_expect(&board->request, TVM_WIRE_FLOAT, &seconds)) return malformed;
    size_t state_bytes = board->served->state_bytes;
    if (board->reply.capacity < state_bytes) return no_room;
    board->reply.capacity -= state_bytes;
    tvm_wire_put(&board->reply, TVM_WIRE_LIST, 2);
    place_results(board);
    if (board->reply.is_full) return no_room;
    void *saved = memcpy(board->reply.bytes + board->reply.capacity, board->arena, state_bytes);
    tvm_sample_calls(board->line, run, board, seconds.real, &board->reply);
    memcpy(board->arena, saved, state_bytes);
    return explain(board->status);
}

/* ---- State ---- */

/* (handle). The state starts with the seed, which stays. */
static const char *reset(Board *board) {
    uint64_t seed;
    memcpy(&seed, board->arena, sizeof seed);
    int status = board->served->init(board->arena);
    memcpy(board->arena, &seed, sizeof seed);
    return explain(status);
}

/* (handle, seed) */
static const char *seed(Board *board) {
    TvmWireItem item;
    if (!tvm_wire_expect(&board->request, TVM_WIRE_INT, &item)) return malformed;
    board->served->seed(board->arena, (uint64_t)item.integer);
    return NULL;
}

/* (handle) */
static const char *get_state(Board *board) {
    void *place = tvm_wire_put_string(&board->reply, board->served->state_bytes);
    if (place) memcpy(place, board->arena, board->served->state_bytes);
    return NULL;
}

/* (handle, bytes) */
static const char *set_state(Board *board) {
    TvmWireItem item;
    if (!tvm_wire_expect(&board->request, TVM_WIRE_STRING, &item)) return malformed;
    if (item.size != board->served->state_bytes) return "the state is not this model's";
    memcpy(board->arena, item.bytes, item.size);
    return NULL;
}

/* ---- Serving ---- */

static const struct {
    const char *name;
    const char *(*answer)(Board *board);
    bool takes_handle;
} operations[] = {
    {"hello", hello, false},        {"linked", linked, false},      {"call", call, true},
    {"time", time_calls, true},     {"reset", reset, true},         {"seed", seed, true},
    {"get_state", get_state, true}, {"set_state", set_state, true},
};

static const char *answer(Board *board) {
    TvmWireItem item;
    if (!tvm_wire_expect(&board->request, TVM_WIRE_LIST, &item) ||
        !tvm_wire_expect(&board->request, TVM_WIRE_STRING, &item))
        return malformed;
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        const char *name = operations[i].name;
        if (strlen(name) != item.size || memcmp(name, item.bytes, item.size) != 0) continue;
        if (operations[i].takes_handle && !tvm_wire_expect(&board->request, TVM_WIRE_HANDLE, &item))
            return malformed;
        const char *failure = operations[i].answer(board);
        if (board->reply.size == 0) tvm_wire_put(&board->reply, TVM_WIRE_NONE, 0);
        return !failure && board->reply.is_full ? no_room : failure;
    }
    return "a device with no operating system cannot do that";
}

void tvm_serve_export(const TvmLine *line, const TvmServedExport *served, void *arena, void *buffer,
                      size_t buffer_size) {
    Board board = {.line = line, .served = served, .arena = arena};
    size_t capacity = buffer_size - buffer_size % TVM_SERVER_ALIGN;
    served->init(arena);
    tvm_frame_send(line, TVM_FRAME_STARTED, 0, NULL, 0);
    for (TvmFrame frame; tvm_frame_await(line, &frame);) {
        const char *failure = no_room;
        if (frame.size <= capacity) {
            if (!tvm_frame_receive(line, &frame, buffer)) continue;
            size_t size = (size_t)frame.size, used = size + -size % TVM_SERVER_ALIGN;
            board.request = (TvmWireReader){.bytes = buffer, .size = size};
            board.reply = (TvmWireWriter){(char *)buffer + used, .capacity = capacity - used};
            failure = answer(&board);
        }
        if (failure)
            tvm_frame_send_failure(line, &frame, failure);
        else
            tvm_frame_send(line, TVM_FRAME_RESULT, frame.sequence, board.reply.bytes,
                           board.reply.size);
    }
}
