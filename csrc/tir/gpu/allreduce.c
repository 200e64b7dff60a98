/* csrc/tir/gpu/allreduce.c: combines the values of a block's threads, always in one order.
 *
 *   before:  allreduce(sum, T[0]) over threadIdx.x(64)
 *   after:   for d in 1, 2, 4, 8, 16 { other = shuffle(T[0], lane ~ d);  T[0] = T[0] + other }
 *            if lane == 0 { S[warp] = T[0] };  barrier();  T[0] = S[0] + S[1];  barrier()
 *
 * Without shuffles every level goes through shared memory. Neighbours are combined first, with the
 * earlier thread on the left, so a reducer need not commute. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/bindings.h"
#include "tir/gpu/passes.h"
#include "tir/passes.h"

/* How many values a thread combines between two barriers. */
enum { RADIX = 8 };

typedef struct Lowering {
    TvmLaunch launch;
    bool has_shuffles;
} Lowering;

typedef struct Team {
    const TvmAllreduceNode *all;
    TvmExpr *rank, *number; /* of the thread in its team, and of the team in the block */
    int64_t size, count;
    TvmArray *values;   /* Loads of what the thread has so far */
    TvmVector *buffers; /* to allocate */
    TvmVector *steps;
} Team;

/* A new buffer for each of the reducer's values. */
static TvmArray *new_buffers(Team *team, const char *name, int64_t length, TvmScope scope) {
    TvmVector *made = tvm_vector();
    for (int64_t i = 0; i < team->all->elements->count; i++) {
        DLDataType dtype = tvm_at(team->all->elements, i)->dtype;
        tvm_vector_push(made, tvm_buffer(name, dtype, TVM_LIST(tvm_int(length)), scope));
        tvm_vector_push(team->buffers, made->items[i]);
    }
    return tvm_vector_to_list(made);
}

static TvmNode *load_at(TvmNode *buffer, void *index) {
    return tvm_load(buffer, TVM_LIST(index), NULL);
}

static TvmArray *loads_at(TvmArray *buffers, TvmExpr *index) {
    return tvm_mutate_list(buffers, load_at, index);
}

static TvmArray *combine(const Team *team, const TvmArray *left, const TvmArray *right) {
    const TvmReducerNode *reducer = TVM_CAST(Reducer, team->all->reducer);
    TvmTable *operands = tvm_table();
    for (int64_t i = 0; i < left->count; i++) {
        tvm_table_set(operands, tvm_at(reducer->lhs, i), tvm_at(left, i));
        tvm_table_set(operands, tvm_at(reducer->rhs, i), tvm_at(right, i));
    }
    return tvm_components(tvm_substitute(reducer->result, operands));
}

static TvmArray *choose(TvmExpr *condition, const TvmArray *if_true, const TvmArray *if_false) {
    TvmVector *chosen = tvm_vector();
    for (int64_t i = 0; i < if_true->count; i++)
        tvm_vector_push(chosen, tvm_select(condition, tvm_at(if_true, i), tvm_at(if_false, i)));
    return tvm_vector_to_list(chosen);
}

static bool is_plain_operation(const Team *team) {
    const TvmReducerNode *reducer = TVM_CAST(Reducer, team->all->reducer);
    const TvmBinaryNode *operation = tvm_as_binary(reducer->result);
    return reducer->is_commutative && operation && TVM_IS(Var, operation->a) &&
           TVM_IS(Var, operation->b);
}

static void combine_lanes(Team *team, TvmExpr *lane, int64_t width) {
    TvmArray *others = loads_at(new_buffers(team, "other", 1, TVM_SCOPE_LOCAL), tvm_int(0));
    for (int64_t distance = 1; distance < width; distance *= 2) {
        TvmExpr *partner = tvm_call(TVM_CALL_BITWISE_XOR, TVM_LIST(lane, tvm_int(distance)));
        for (int64_t i = 0; i < others->count; i++) {
            const TvmLoadNode *other = TVM_CAST(Load, tvm_at(others, i));
            tvm_vector_push(team->steps,
                            TVM_NEW(Shuffle, .buffer = other->buffer, .indices = other->indices,
                                    .value = tvm_at(team->values, i), .lane = partner));
        }
        TvmArray *joined = combine(team, team->values, others);
        if (!is_plain_operation(team))
            joined = choose(tvm_lt(lane, partner), joined, combine(team, others, team->values));
        tvm_vector_push(team->steps, tvm_assign_all(team->values, joined));
    }
}

/* Where a team keeps its part. Neighbouring threads get neighbouring elements. */
static TvmExpr *slot(const Team *team, TvmExpr *part, int64_t parts) {
    if (team->all->axes & 1) return tvm_add(tvm_mul(team->number, tvm_int(parts)), part);
    return tvm_add(tvm_mul(part, tvm_int(team->count)), team->number);
}

/* The first of every `spacing` threads has a part of the result. Leaves it with fewer of them. */
static int64_t combine_parts(Team *team, int64_t spacing) {
    int64_t parts = (team->size + spacing - 1) / spacing;
    TvmArray *shared = new_buffers(team, "parts", team->count * parts, TVM_SCOPE_SHARED);
    TvmExpr *own = tvm_floordiv(team->rank, tvm_int(spacing));
    TvmExpr *has_part = tvm_eq(tvm_floormod(team->rank, tvm_int(spacing)), tvm_int(0));
    TvmStmt *publish = tvm_assign_all(loads_at(shared, slot(team, own, parts)), team->values);
    tvm_vector_push(team->steps, tvm_if(has_part, publish, NULL));
    tvm_vector_push(team->steps, TVM_NEW(Barrier, .fences_global = false));

    bool is_last = parts <= RADIX;
    TvmExpr *first = is_last ? tvm_int(0) : own;
    TvmVector *sums = tvm_vector();
    for (int64_t i = 0; i < RADIX && i < parts; i++) {
        TvmExpr *part = tvm_add(first, tvm_int(i));
        TvmArray *next = loads_at(shared, slot(team, part, parts));
        TvmStmt *add =
            tvm_assign_all(team->values, i == 0 ? next : combine(team, team->values, next));
        TvmExpr *exists = parts % RADIX ? tvm_lt(part, tvm_int(parts)) : tvm_bool(true);
        tvm_vector_push(sums, tvm_if(exists, add, NULL));
    }
    TvmExpr *leads = tvm_eq(tvm_floormod(team->rank, tvm_int(spacing * RADIX)), tvm_int(0));
    tvm_vector_push(team->steps, tvm_if(is_last ? tvm_bool(true) : leads,
                                        tvm_seq(tvm_vector_to_list(sums)), NULL));
    return is_last ? team->size : spacing * RADIX;
}

/* Whether the team is whole warps, or an aligned part of one. */
static bool can_shuffle(const Lowering *lowering, const Team *team) {
    bool fits = lowering->has_shuffles && team->size * team->count % TVM_WARP_LANES == 0 &&
                (team->size % TVM_WARP_LANES == 0 || TVM_WARP_LANES % team->size == 0);
    for (int64_t i = 0; i < team->values->count; i++)
        fits = fits && tvm_at(team->values, i)->dtype.bits == 32;
    bool is_past_team = false;
    for (int axis = 0; axis < TVM_LAUNCH_AXES - TVM_FIRST_THREAD_AXIS; axis++) {
        if (tvm_thread_extent(&lowering->launch, axis) == 1) continue;
        bool is_combined = team->all->axes & (1 << axis);
        fits = fits && !(is_combined && is_past_team);
        is_past_team |= !is_combined;
    }
    return fits;
}

static TvmNode *lower(TvmNode *node, void *data) {
    const Lowering *lowering = data;
    const TvmAllreduceNode *all = TVM_AS(Allreduce, node);
    if (!all) return node;
    Team team = {.all = all, .buffers = tvm_vector(), .steps = tvm_vector()};
    team.rank = tvm_thread_rank(&lowering->launch, all->axes, &team.size);
    team.number = tvm_thread_rank(&lowering->launch, ~all->axes, &team.count);
    if (team.size == 1) return tvm_nothing();
    team.values = loads_at(new_buffers(&team, "combined", 1, TVM_SCOPE_LOCAL), tvm_int(0));
    TvmArray *identity = tvm_components(TVM_CAST(Reducer, all->reducer)->identity);
    tvm_vector_push(team.steps,
                    tvm_assign_all(team.values, choose(all->condition, all->elements, identity)));

    int64_t spacing = 1, threads = 0;
    if (can_shuffle(lowering, &team)) {
        TvmExpr *thread = tvm_thread_rank(&lowering->launch, TVM_ALL_THREAD_AXES, &threads);
        spacing = team.size < TVM_WARP_LANES ? team.size : TVM_WARP_LANES;
        combine_lanes(&team, tvm_floormod(thread, tvm_int(TVM_WARP_LANES)), spacing);
    }
    bool uses_memory = spacing < team.size;
    while (spacing < team.size)
        spacing = combine_parts(&team, spacing);
    /* The statement may be in a loop, whose next trip writes the same memory. */
    if (uses_memory) tvm_vector_push(team.steps, TVM_NEW(Barrier, .fences_global = false));
    tvm_vector_push(team.steps,
                    tvm_if(all->condition, tvm_assign_all(all->elements, team.values), NULL));
    TvmStmt *body = tvm_seq(tvm_vector_to_list(team.steps));
    return tvm_allocate_all(team.buffers, body);
}

static TvmStmt *lower_kernel(TvmStmt *kernel, void *target) {
    Lowering lowering = {tvm_launch_of(kernel), tvm_has_shuffles(target)};
    return tvm_rewrite(kernel, lower, &lowering);
}

TvmNode *tvm_tir_lower_allreduce(TvmNode *func, const TvmTargetNode *target) {
    return tvm_map_kernels(func, lower_kernel, (void *)target);
}

TVM_REGISTER_TARGET_PASS(lower_allreduce, tvm_tir_lower_allreduce)
