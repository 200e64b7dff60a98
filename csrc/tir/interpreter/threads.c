/* csrc/tir/interpreter/threads.c: runs a GPU kernel in the interpreter, block after block.
 *
 * A statement in which threads cooperate is walked once, for all of them. Any other is run by each
 * thread in turn, with its own values in the variables and private buffers. */
#include <string.h>

#include "ir/error.h"
#include "ir/expr.h"
#include "tir/gpu/passes.h"
#include "tir/interpreter/interpreter.h"

enum { MOST_THREADS = 1 << 16, HALF_TILE = 8 };

/* A variable or a private buffer, with what it is for each thread. */
typedef struct Own {
    const struct Own *outer;
    TvmStep *step;
    TvmScalar *values;
    TvmTensor **tensors;
} Own;

typedef struct Team {
    TvmInterpreter *interpreter;
    const Own *owned;
    int64_t size;          /* of the block */
    const bool *is_active; /* for each thread */
} Team;

/* Gives the interpreter the thread's state, unless it does not take part. */
static bool become(const Team *team, int64_t thread) {
    if (!team->is_active[thread]) return false;
    for (const Own *own = team->owned; own; own = own->outer) {
        if (own->values) own->step->value = own->values[thread];
        if (own->tensors) own->step->tensor = own->tensors[thread];
    }
    team->interpreter->thread = thread;
    return true;
}

static TvmScalar *in_each_thread(const Team *team, TvmStep *expr) {
    TvmScalar *values = TVM_ALLOCATE(TvmScalar, team->size);
    for (int64_t thread = 0; thread < team->size; thread++) {
        if (become(team, thread))
            values[thread] = tvm_interpreter_evaluate(team->interpreter, expr);
    }
    return values;
}

static int64_t count_active(const Team *team, int64_t first, int64_t count) {
    int64_t active = 0;
    for (int64_t thread = first; thread < first + count && thread < team->size; thread++)
        active += team->is_active[thread];
    return active;
}

/* ---- What a warp does together ---- */

/* The elements from an Address on, in each lane of the warp that starts at `first`. */
static char **in_each_lane(const Team *team, int64_t first, const TvmStep *address, int count) {
    char **places = TVM_ALLOCATE(char *, TVM_WARP_LANES);
    for (int lane = 0; lane < TVM_WARP_LANES; lane++) {
        become(team, first + lane);
        places[lane] = tvm_interpreter_elements(team->interpreter, address->children[0], count);
    }
    return places;
}

static void shuffle(const Team *team, int64_t first, const TvmStep *step) {
    TvmScalar values[TVM_WARP_LANES];
    for (int lane = 0; lane < TVM_WARP_LANES; lane++) {
        become(team, first + lane);
        values[lane] =
            tvm_interpreter_evaluate(team->interpreter, step->children[step->child_count - 2]);
    }
    for (int lane = 0; lane < TVM_WARP_LANES; lane++) {
        become(team, first + lane);
        long long source =
            tvm_interpreter_evaluate(team->interpreter, step->children[step->child_count - 1])
                .as_int;
        if (source < 0 || source >= TVM_WARP_LANES) tvm_raise("a warp has no lane %lld", source);
        tvm_scalar_store(step->children[0]->node->dtype,
                         tvm_interpreter_elements(team->interpreter, step, 1), values[source]);
    }
}

static void load_matrices(const Team *team, int64_t first, const TvmStep *step) {
    char **to = in_each_lane(team, first, step->children[0], HALF_TILE);
    char **rows = in_each_lane(team, first, step->children[1], HALF_TILE);
    bool is_transposed = TVM_CAST(LoadMatrices, step->node)->is_transposed;
    for (int64_t lane = 0; lane < TVM_WARP_LANES; lane++) {
        if ((uintptr_t)rows[lane] % 16) tvm_raise("a row of LoadMatrices is not aligned");
        for (int64_t i = 0; i < HALF_TILE; i++) {
            int64_t group = lane / 4, pair = lane % 4 * 2 + i % 2;
            const char *row = rows[i / 2 * HALF_TILE + (is_transposed ? pair : group)];
            memcpy(to[lane] + i * 2, row + (is_transposed ? group : pair) * 2, 2);
        }
    }
}

/* It asks which lane holds each element, which is the reverse of how tensor_cores.c lays them. */
static void multiply(const Team *team, int64_t first, const TvmStep *step) {
    char **c = in_each_lane(team, first, step->children[0], 4);
    char **a = in_each_lane(team, first, step->children[1], HALF_TILE);
    char **b = in_each_lane(team, first, step->children[2], 4);
    DLDataType dtype = step->children[1]->children[0]->node->dtype;
    for (int64_t row = 0; row < 16; row++) {
        for (int64_t column = 0; column < HALF_TILE; column++) {
            char *place = c[row % 8 * 4 + column / 2] + (row / 8 * 2 + column % 2) * 4;
            double sum = tvm_scalar_load(TVM_FLOAT32, place).as_float;
            for (int64_t k = 0; k < 16; k++) {
                const char *left =
                    a[row % 8 * 4 + k % 8 / 2] + (k / 8 * 4 + row / 8 * 2 + k % 2) * 2;
                const char *right = b[column * 4 + k % 8 / 2] + (k / 8 * 2 + k % 2) * 2;
                sum +=
                    tvm_scalar_load(dtype, left).as_float * tvm_scalar_load(dtype, right).as_float;
            }
            tvm_scalar_store(TVM_FLOAT32, place, tvm_scalar_from_float(TVM_FLOAT32, sum));
        }
    }
}

static void in_each_warp(const Team *team, const TvmStep *step,
                         void (*action)(const Team *, int64_t, const TvmStep *)) {
    for (int64_t first = 0; first < team->size; first += TVM_WARP_LANES) {
        int64_t active = count_active(team, first, TVM_WARP_LANES);
        if (active == TVM_WARP_LANES) {
            action(team, first, step);
        } else if (active > 0) {
            tvm_raise("only %lld threads of a warp reach a %s", (long long)active,
                      tvm_kind_name(tvm_kind(step->node)));
        }
    }
}

/* ---- Control ---- */

static void run(Team team, TvmStep *step);

static void run_with(Team team, TvmStep *var, TvmScalar *values, TvmStep *body) {
    Own own = {team.owned, var, values, NULL};
    team.owned = &own;
    var->is_bound = true;
    run(team, body);
    var->is_bound = false;
}

/* The threads in which the value is, or is not, above `bound`. */
static Team those_with(Team team, const TvmScalar *values, int64_t bound, bool is_above) {
    bool *is_active = TVM_ALLOCATE(bool, team.size);
    for (int64_t thread = 0; thread < team.size; thread++)
        is_active[thread] = team.is_active[thread] && (values[thread].as_int > bound) == is_above;
    team.is_active = is_active;
    return team;
}

static void run_for(Team team, const TvmStep *step) {
    TvmScalar *counters = in_each_thread(&team, step->children[0]);
    const TvmScalar *extents = in_each_thread(&team, step->children[1]);
    for (int64_t trip = 0; count_active(&team, 0, team.size) > 0; trip++) {
        team = those_with(team, extents, trip, true);
        run_with(team, step->binder, counters, step->children[2]);
        for (int64_t thread = 0; thread < team.size; thread++)
            counters[thread].as_int++;
    }
}

static void run_allocate(Team team, const TvmStep *step) {
    TvmStep *buffer = step->binder;
    Own own = {team.owned, buffer, NULL, TVM_ALLOCATE(TvmTensor *, team.size)};
    TvmTensor *shared = NULL;
    for (int64_t thread = 0; thread < team.size; thread++) {
        if (!shared || tvm_is_private(buffer->node))
            shared = tvm_interpreter_allocate(team.interpreter, buffer);
        own.tensors[thread] = shared;
    }
    team.owned = &own;
    run(team, step->children[0]);
    buffer->tensor = NULL;
}

static void run_together(Team team, TvmStep *step) {
    TvmStep **children = step->children;
    switch (tvm_kind(step->node)) {
    case TVM_NODE_Barrier:
        if (count_active(&team, 0, team.size) < team.size)
            tvm_raise("not all the threads of a block reach a barrier");
        tvm_interpreter_note_barrier(team.interpreter,
                                     TVM_CAST(Barrier, step->node)->fences_global);
        break;
    case TVM_NODE_Shuffle: in_each_warp(&team, step, shuffle); break;
    case TVM_NODE_LoadMatrices: in_each_warp(&team, step, load_matrices); break;
    case TVM_NODE_Mma: in_each_warp(&team, step, multiply); break;
    case TVM_NODE_For: run_for(team, step); break;
    case TVM_NODE_Allocate: run_allocate(team, step); break;
    case TVM_NODE_Let:
        run_with(team, step->binder, in_each_thread(&team, children[0]), children[1]);
        break;
    case TVM_NODE_While:
        while (count_active(&team, 0, team.size) > 0) {
            team = those_with(team, in_each_thread(&team, children[0]), 0, true);
            run(team, children[1]);
        }
        break;
    case TVM_NODE_If: {
        const TvmScalar *holds = in_each_thread(&team, children[0]);
        for (int64_t branch = 1; branch < step->child_count; branch++)
            run(those_with(team, holds, 0, branch == 1), children[branch]);
        break;
    }
    default:
        for (int64_t i = 0; i < step->child_count; i++) {
            if (tvm_is_stmt(children[i]->node)) run(team, children[i]);
        }
    }
}

static void run(Team team, TvmStep *step) {
    tvm_check_depth();
    size_t mark = tvm_pool_mark();
    for (int64_t thread = 0; !step->is_joint && thread < team.size; thread++) {
        if (become(&team, thread)) tvm_interpreter_execute(team.interpreter, step);
    }
    if (step->is_joint && count_active(&team, 0, team.size) > 0) run_together(team, step);
    tvm_pool_drain(mark);
}

/* ---- The launch ---- */

/* `inside` is how many threads one trip of the enclosing loop has. */
static void run_thread_loops(Team team, TvmStep *step, int64_t inside) {
    if (!tvm_is_launch_loop(step->node)) {
        run(team, step);
        return;
    }
    int64_t extent = step->children[1]->value.as_int;
    TvmScalar *indices = TVM_ALLOCATE(TvmScalar, team.size);
    for (int64_t thread = 0; thread < team.size; thread++)
        indices[thread].as_int = thread % inside / (inside / extent);
    Own own = {team.owned, step->binder, indices, NULL};
    team.owned = &own;
    step->binder->is_bound = true;
    run_thread_loops(team, step->children[2], inside / extent);
    step->binder->is_bound = false;
}

static void run_blocks(TvmInterpreter *interpreter, TvmStep *step, int64_t threads) {
    if (tvm_is_launch_loop(step->node) && !tvm_is_thread_kind(TVM_CAST(For, step->node)->kind)) {
        int64_t extent = tvm_interpreter_evaluate(interpreter, step->children[1]).as_int;
        step->binder->is_bound = true;
        for (int64_t block = 0; block < extent; block++) {
            step->binder->value.as_int = block;
            run_blocks(interpreter, step->children[2], threads);
        }
        step->binder->is_bound = false;
        return;
    }
    size_t mark = tvm_pool_mark();
    bool *all = TVM_ALLOCATE(bool, threads);
    memset(all, true, (size_t)threads);
    interpreter->block++;
    run_thread_loops((Team){interpreter, NULL, threads, all}, step, threads);
    tvm_pool_drain(mark);
}

void tvm_interpreter_launch(TvmInterpreter *interpreter, TvmStep *kernel) {
    TvmLaunch launch = tvm_launch_of((TvmStmt *)kernel->node);
    int64_t threads = tvm_launch_threads(&launch);
    if (threads < 1 || threads > MOST_THREADS)
        tvm_raise("the interpreter runs blocks of 1 to %d threads", MOST_THREADS);
    size_t mark = tvm_pool_mark();
    tvm_interpreter_watch(interpreter, kernel->node);
    run_blocks(interpreter, kernel, threads);
    interpreter->watch = NULL;
    tvm_pool_drain(mark);
}
