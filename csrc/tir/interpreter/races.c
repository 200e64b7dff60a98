/* csrc/tir/interpreter/races.c: notices two threads of a kernel that meet without a barrier.
 *
 * The interpreter runs threads in one order, in which a missing barrier may do no harm. So each
 * element of a buffer that the kernel writes remembers who touched it last. */
#include <string.h>

#include "ir/error.h"
#include "ir/visit.h"
#include "tir/gpu/passes.h"
#include "tir/interpreter/interpreter.h"

enum { SEVERAL = -1 };

/* `phase` counts barriers. A block of 0 means that there was no such access. */
typedef struct Visitor {
    int64_t block, phase, thread;
} Visitor;

typedef struct History {
    Visitor writer, reader;
} History;

typedef struct Watched {
    History *elements; /* from the tensor's first on */
    int64_t count;
} Watched;

struct TvmWatch {
    TvmTable *buffers; /* a Watched for each */
    int64_t shared_phase, global_phase;
};

static int64_t reach(const DLTensor *tensor) {
    int64_t last = 0;
    for (int axis = 0; axis < tensor->ndim; axis++)
        last += (tensor->shape[axis] - 1) * tensor->strides[axis];
    return last + 1;
}

static void watch_written(TvmNode *node, void *data) {
    TvmInterpreter *interpreter = data;
    const TvmStoreNode *store = TVM_AS(Store, node);
    if (!store || tvm_is_private(store->buffer)) return;
    if (tvm_table_get(interpreter->watch->buffers, store->buffer)) return;
    TvmStep *buffer = tvm_interpreter_prepare(interpreter, store->buffer);
    const TvmTensor *tensor =
        buffer->tensor ? buffer->tensor : tvm_interpreter_allocate(interpreter, buffer);
    Watched *watched = TVM_ALLOCATE(Watched, 1);
    watched->count = reach(&tensor->dl) > 0 ? reach(&tensor->dl) : 0;
    watched->elements = TVM_ALLOCATE(History, watched->count);
    tvm_table_set(interpreter->watch->buffers, store->buffer, watched);
}

void tvm_interpreter_watch(TvmInterpreter *interpreter, const TvmStmt *kernel) {
    interpreter->watch = TVM_ALLOCATE(TvmWatch, 1);
    interpreter->watch->buffers = tvm_table();
    tvm_walk(kernel, watch_written, interpreter);
}

void tvm_interpreter_note_barrier(TvmInterpreter *interpreter, bool fences_global) {
    interpreter->watch->shared_phase++;
    interpreter->watch->global_phase += fences_global;
}

static bool is_unordered(Visitor earlier, Visitor now, bool is_global) {
    if (earlier.block != now.block) return is_global && earlier.block != 0;
    return earlier.phase == now.phase && earlier.thread != now.thread;
}

void tvm_interpreter_note_access(TvmInterpreter *interpreter, const TvmStep *buffer,
                                 const void *address, const TvmScalar *stored) {
    const TvmWatch *watch = interpreter->watch;
    const Watched *watched = tvm_table_get(watch->buffers, buffer->node);
    if (!watched) return;
    DLDataType dtype = buffer->node->dtype;
    int64_t offset = ((const char *)address - (char *)buffer->tensor->dl.data) / (dtype.bits / 8);
    if (offset < 0 || offset >= watched->count) return;
    History *history = &watched->elements[offset];
    bool is_global = tvm_scope_of(buffer->node) == TVM_SCOPE_GLOBAL;
    Visitor now = {interpreter->block, is_global ? watch->global_phase : watch->shared_phase,
                   interpreter->thread};
    /* Shifted tiles store one value twice. */
    bool is_repeat = stored && tvm_scalar_load(dtype, address).as_int == stored->as_int;
    bool meets_writer = !is_repeat && is_unordered(history->writer, now, is_global);
    if (meets_writer || (stored && is_unordered(history->reader, now, is_global))) {
        tvm_raise("a race: one thread %s element %lld of '%s', and another %s it, with no barrier "
                  "between them",
                  meets_writer ? "writes" : "reads", (long long)offset,
                  TVM_CAST(Buffer, buffer->node)->name->data, stored ? "writes" : "reads");
    }
    if (stored) {
        history->writer = now;
    } else if (!is_unordered(history->reader, now, is_global)) {
        history->reader = now;
    } else {
        history->reader.thread = SEVERAL;
    }
}
