/* csrc/tir/gpu/tensor_cores.c: spells a warp's product of tiles as each thread's instructions.
 *
 *   before:  local C[16][16] in warp;  tile_multiply(C, A, B);  D[..] = C[t // 4][t % 4 * 2]
 *   after:   local C[8], a[8], b[8];  ldmatrix(a, A);  ldmatrix(b, B)
 *            mma(C[0], a[0], b[0]);  mma(C[4], a[0], b[4]);  D[..] = C[0]
 *
 * With g = lane // 4 and t = lane % 4, the PTX ISA gives a thread these elements of m16n8k16:
 *
 *   a[i]:  row g + i // 2 % 2 * 8,  term t * 2 + i % 2 + i // 4 * 8
 *   b[i]:  term t * 2 + i % 2 + i // 2 * 8,  column g
 *   c[i]:  row g + i // 2 * 8,  column t * 2 + i % 2
 *
 * The sums stay in registers if each other access of them is by the thread that holds the element.
 * Otherwise they pass through memory, as do factors that ldmatrix cannot load. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/verify.h"
#include "ir/visit.h"
#include "tir/facts.h"
#include "tir/flatten.h"
#include "tir/gpu/passes.h"
#include "tir/passes.h"

enum { TILE = 16, HALF = 8, FRAGMENT = 8, SUMS = 4 };

typedef struct Lowering {
    TvmExpr *lane;
    TvmExpr *group, *member; /* g and t as variables, whose ranges prove more than the lane's */
    TvmAnalyzer *analyzer;
    /* The sums that are being moved to registers. */
    const TvmNode *sums;
    TvmNode *registers;
    int64_t pitch;
    bool has_failed;
} Lowering;

static TvmExpr *quotient(TvmExpr *a, int64_t b) {
    return tvm_floordiv(a, tvm_int(b));
}

static TvmExpr *rest(TvmExpr *a, int64_t b) {
    return tvm_floormod(a, tvm_int(b));
}

static TvmExpr *scaled(TvmExpr *a, int64_t factor, TvmExpr *plus) {
    return tvm_add(tvm_mul(a, tvm_int(factor)), plus);
}

static const TvmLoadNode *element_at(const TvmNode *address) {
    return TVM_CAST(Load, TVM_CAST(Address, address)->element);
}

static TvmNode *address_of(TvmNode *buffer, TvmExpr *offset, bool is_written) {
    return TVM_NEW(Address, .element = tvm_load(buffer, TVM_LIST(offset), NULL),
                   .is_written = is_written);
}

static TvmExpr *offset_of(const TvmLoadNode *element) {
    return tvm_flat_offset(element->buffer, element->indices);
}

static bool is_multiple(const Lowering *lowering, TvmExpr *index, int64_t factor) {
    return tvm_is_int(tvm_simplify(lowering->analyzer, rest(index, factor)), 0);
}

/* ---- Sums in registers ---- */

static TvmExpr *split_lane(const Lowering *lowering) {
    return scaled(lowering->group, 4, lowering->member);
}

/* Without its loops' ranges, no index is seen to be aligned. */
static TvmNode *descend(Lowering *lowering, TvmNode *node, TvmNode *(*mutate)(TvmNode *, void *)) {
    size_t facts = tvm_analyzer_enter(lowering->analyzer);
    const TvmForNode *loop = TVM_AS(For, node);
    if (loop) tvm_assume_loop(lowering->analyzer, loop->var, loop->min, loop->extent);
    node = tvm_mutate_children(node, mutate, lowering);
    tvm_analyzer_leave(lowering->analyzer, facts);
    return node;
}

static TvmNode *to_registers(TvmNode *node, void *data);

/* Under a guard that one thread of each four passes, its index has become a constant. */
static TvmStmt *branch_to_registers(Lowering *lowering, const TvmIfNode *branch, bool holds) {
    TvmStmt *body = holds ? branch->if_true : branch->if_false;
    if (!body) return NULL;
    size_t facts = tvm_analyzer_enter(lowering->analyzer);
    TvmExpr *guard = tvm_substitute_one(branch->condition, lowering->lane, split_lane(lowering));
    tvm_assume_guard(lowering->analyzer, tvm_simplify(lowering->analyzer, guard), holds);
    body = to_registers(body, lowering);
    tvm_analyzer_leave(lowering->analyzer, facts);
    return body;
}

static TvmNode *to_registers(TvmNode *node, void *data) {
    Lowering *lowering = data;
    if (!tvm_mentions(node, lowering->sums)) return node;
    const TvmIfNode *branch = TVM_AS(If, node);
    if (branch) {
        return tvm_if(to_registers(branch->condition, lowering),
                      branch_to_registers(lowering, branch, true),
                      branch_to_registers(lowering, branch, false));
    }
    const TvmTileMultiplyNode *tiles = TVM_AS(TileMultiply, node);
    TvmAccess access;
    bool is_access = tvm_as_access(tiles ? &element_at(tiles->c)->header : node, &access) &&
                     access.buffer == lowering->sums;
    if (!is_access) {
        lowering->has_failed |= TVM_IS(Buffer, node) || TVM_IS(Address, node);
        return descend(lowering, node, to_registers);
    }
    TvmExpr *offset = tvm_flat_offset(access.buffer, access.indices);
    TvmExpr *lane = split_lane(lowering);
    offset = tvm_substitute_one(offset, lowering->lane, lane);
    TvmExpr *row = quotient(offset, lowering->pitch), *column = rest(offset, lowering->pitch);
    TvmExpr *tile = scaled(quotient(row, TILE), lowering->pitch / HALF, quotient(column, HALF));
    TvmExpr *slot = scaled(tile, SUMS, scaled(rest(quotient(row, HALF), 2), 2, rest(column, 2)));
    slot = tvm_simplify(lowering->analyzer, slot);
    lowering->has_failed |=
        tvm_mentions(slot, lowering->group) || tvm_mentions(slot, lowering->member);
    if (tiles) {
        lowering->has_failed |= !tvm_is_int(tvm_at(tiles->pitches, 0), lowering->pitch) ||
                                !is_multiple(lowering, row, TILE) ||
                                !is_multiple(lowering, column, HALF);
        TvmTileMultiplyNode moved = *tiles;
        moved.c = address_of(lowering->registers, slot, true);
        return tvm_node_make(TVM_NODE_TileMultiply, &moved);
    }
    TvmExpr *holder = scaled(rest(row, HALF), 4, rest(quotient(column, 2), 4));
    lowering->has_failed |= !TVM_IS(Load, node) || offset->dtype.lanes > 1 ||
                            !tvm_is_int(tvm_simplify(lowering->analyzer, tvm_sub(holder, lane)), 0);
    return lowering->has_failed ? node : tvm_with_place(node, lowering->registers, TVM_LIST(slot));
}

static TvmNode *place_sums(TvmNode *node, void *data) {
    Lowering *lowering = data;
    const TvmAllocateNode *allocate = TVM_AS(Allocate, node);
    if (!allocate || tvm_scope_of(allocate->buffer) != TVM_SCOPE_WARP) return node;
    const TvmBufferNode *sums = TVM_CAST(Buffer, allocate->buffer);
    int64_t count = 0;
    if (sums->shape->count < 2 || !tvm_int_value(tvm_product(sums->shape), &count) || count == 0 ||
        !tvm_int_value(tvm_at(sums->shape, sums->shape->count - 1), &lowering->pitch) ||
        lowering->pitch % HALF || count % (lowering->pitch * TILE))
        return node;
    lowering->sums = allocate->buffer;
    lowering->registers = tvm_buffer(sums->name->data, sums->header.dtype,
                                     TVM_LIST(tvm_int(count / TVM_WARP_LANES)), TVM_SCOPE_LOCAL);
    lowering->has_failed = false;
    TvmStmt *body = to_registers(allocate->body, lowering);
    if (lowering->has_failed) return node;
    return TVM_NEW(Allocate, .buffer = lowering->registers, .body = body);
}

/* ---- Instructions ---- */

/* Products in a row, which load each factor once. */
typedef struct Run {
    const Lowering *lowering;
    TvmTable *fragments; /* by a Group of the factor's first element, pitch and role */
    TvmVector *buffers, *steps;
} Run;

typedef enum Role { LEFT, RIGHT, RIGHT_TRANSPOSED } Role;

static TvmNode *new_fragment(Run *run, const char *name, DLDataType dtype) {
    TvmNode *buffer = tvm_buffer(name, dtype, TVM_LIST(tvm_int(FRAGMENT)), TVM_SCOPE_LOCAL);
    tvm_vector_push(run->buffers, buffer);
    return buffer;
}

static TvmArray *place_in(const TvmLoadNode *first, TvmExpr *pitch, TvmExpr *row, TvmExpr *column) {
    return TVM_LIST(tvm_add(offset_of(first), tvm_add(tvm_mul(row, pitch), column)));
}

static void gather_factor(Run *run, TvmNode *fragment, const TvmLoadNode *first, TvmExpr *pitch,
                          Role role) {
    TvmExpr *lane = run->lowering->lane;
    for (int64_t i = 0; i < FRAGMENT; i++) {
        int64_t low = i / 2 % 2 * HALF, high = i / 4 * HALF;
        TvmExpr *line = tvm_add(quotient(lane, 4), tvm_int(role == LEFT ? low : high));
        TvmExpr *term = scaled(rest(lane, 4), 2, tvm_int(i % 2 + (role == LEFT ? high : low)));
        TvmArray *place =
            role == RIGHT ? place_in(first, pitch, term, line) : place_in(first, pitch, line, term);
        tvm_vector_push(run->steps, tvm_store(fragment, TVM_LIST(tvm_int(i)),
                                              tvm_load(first->buffer, place, NULL), NULL));
    }
}

/* Lanes 8 * m to 8 * m + 7 name the rows of the matrix that becomes register m. */
static void load_factor(Run *run, TvmNode *fragment, const TvmLoadNode *first, TvmExpr *pitch,
                        Role role) {
    TvmExpr *lane = run->lowering->lane;
    TvmExpr *row = rest(lane, TILE), *half = quotient(lane, TILE);
    if (role == RIGHT_TRANSPOSED) {
        row = scaled(half, HALF, rest(lane, HALF));
        half = rest(quotient(lane, HALF), 2);
    }
    TvmExpr *offset = tvm_at(place_in(first, pitch, row, tvm_mul(half, tvm_int(HALF))), 0);
    tvm_vector_push(run->steps, TVM_NEW(LoadMatrices, .to = address_of(fragment, tvm_int(0), true),
                                        .row = address_of(first->buffer, offset, false),
                                        .is_transposed = role == RIGHT));
}

static TvmNode *factor(Run *run, const TvmNode *address, TvmExpr *pitch, Role role) {
    const TvmLoadNode *first = element_at(address);
    TvmExpr *key = tvm_group(TVM_LIST((TvmExpr *)first, pitch, tvm_int(role)));
    TvmNode *fragment = tvm_table_get(run->fragments, key);
    if (fragment) return fragment;
    fragment = new_fragment(run, role == LEFT ? "a" : "b", first->header.dtype);
    tvm_table_set(run->fragments, key, fragment);
    bool is_aligned = tvm_scope_of(first->buffer) == TVM_SCOPE_SHARED &&
                      is_multiple(run->lowering, offset_of(first), HALF) &&
                      is_multiple(run->lowering, pitch, HALF);
    (is_aligned ? load_factor : gather_factor)(run, fragment, first, pitch, role);
    return fragment;
}

static void move_sums(Run *run, const TvmTileMultiplyNode *tiles, TvmNode *fragment, bool is_load) {
    const TvmLoadNode *first = element_at(tiles->c);
    TvmExpr *lane = run->lowering->lane;
    for (int64_t i = 0; i < FRAGMENT; i++) {
        TvmArray *own = TVM_LIST(tvm_int(i));
        TvmArray *place = place_in(first, tvm_at(tiles->pitches, 0),
                                   tvm_add(quotient(lane, 4), tvm_int(i / 2 % 2 * HALF)),
                                   scaled(rest(lane, 4), 2, tvm_int(i % 2 + i / SUMS * HALF)));
        tvm_vector_push(run->steps,
                        is_load
                            ? tvm_store(fragment, own, tvm_load(first->buffer, place, NULL), NULL)
                            : tvm_store(first->buffer, place, tvm_load(fragment, own, NULL), NULL));
    }
}

static void multiply(Run *run, const TvmTileMultiplyNode *tiles) {
    const TvmLoadNode *first = element_at(tiles->c);
    bool is_held = tvm_is_private(first->buffer);
    TvmNode *sums = is_held ? first->buffer : new_fragment(run, "c", TVM_FLOAT32);
    TvmExpr *start = is_held ? offset_of(first) : tvm_int(0);
    if (tiles->a) {
        TvmNode *a = factor(run, tiles->a, tvm_at(tiles->pitches, 1), LEFT);
        TvmNode *b = factor(run, tiles->b, tvm_at(tiles->pitches, 2),
                            tiles->is_transposed ? RIGHT_TRANSPOSED : RIGHT);
        if (!is_held) move_sums(run, tiles, sums, true);
        for (int64_t i = 0; i < FRAGMENT; i += SUMS) {
            tvm_vector_push(run->steps,
                            TVM_NEW(Mma, .c = address_of(sums, tvm_add(start, tvm_int(i)), true),
                                    .a = address_of(a, tvm_int(0), false),
                                    .b = address_of(b, tvm_int(i), false)));
        }
    }
    for (int64_t i = 0; !tiles->a && i < FRAGMENT; i++) {
        tvm_vector_push(run->steps, tvm_store(sums, TVM_LIST(tvm_add(start, tvm_int(i))),
                                              tvm_float_of(TVM_FLOAT32, 0), NULL));
    }
    if (!is_held) move_sums(run, tiles, sums, false);
}

static TvmNode *spell_out(TvmNode *node, void *lowering) {
    if (!tvm_is_stmt(node)) return node;
    if (!TVM_IS(Seq, node) && !TVM_IS(TileMultiply, node))
        return descend(lowering, node, spell_out);
    const TvmArray *statements =
        TVM_IS(Seq, node) ? TVM_CAST(Seq, node)->statements : TVM_LIST(node);
    Run run = {lowering, tvm_table_structural(), tvm_vector(), tvm_vector()};
    for (int64_t i = 0; i < statements->count; i++) {
        TvmStmt *statement = tvm_at(statements, i);
        if (TVM_IS(TileMultiply, statement)) {
            multiply(&run, TVM_CAST(TileMultiply, statement));
        } else {
            tvm_table_clear(run.fragments);
            tvm_vector_push(run.steps, spell_out(statement, lowering));
        }
    }
    TvmStmt *body = tvm_seq(tvm_vector_to_list(run.steps));
    return tvm_allocate_all(run.buffers, body);
}

static TvmStmt *lower_kernel(TvmStmt *kernel, void *target) {
    const TvmVector *products = tvm_collect(kernel, TVM_NODE_TileMultiply);
    if (products->count == 0) return kernel;
    if (target && !(tvm_gpu_of(target) && tvm_gpu_of(target)->has_tensor_cores))
        tvm_raise("tensor cores need the target \"cuda -arch=sm_80\", or a later architecture");
    TvmLaunch launch = tvm_launch_of(kernel);
    bool is_warp = tvm_thread_extent(&launch, 0) == TVM_WARP_LANES;
    for (int64_t i = 0; i < products->count; i++) {
        const TvmTileMultiplyNode *tiles = products->items[i];
        is_warp = is_warp && tvm_scope_of(element_at(tiles->c)->buffer) == TVM_SCOPE_WARP;
    }
    if (!is_warp) {
        tvm_raise("tensor cores need a loop of 32 bound to threadIdx.x, and a stage of the scope "
                  "\"warp\" that holds only the sums, with its rows and columns last");
    }
    Lowering lowering = {.lane = tvm_thread_index(&launch, 0),
                         .group = tvm_var("group", TVM_INDEX),
                         .member = tvm_var("member", TVM_INDEX),
                         .analyzer = tvm_launch_analyzer(&launch)};
    tvm_assume_range(lowering.analyzer, lowering.group, tvm_int(0), tvm_int(HALF));
    tvm_assume_range(lowering.analyzer, lowering.member, tvm_int(0), tvm_int(4));
    return spell_out(tvm_rewrite(kernel, place_sums, &lowering), &lowering);
}

TvmNode *tvm_tir_lower_tensor_cores(TvmNode *func, const TvmTargetNode *target) {
    return tvm_map_kernels(func, lower_kernel, (void *)target);
}

TVM_REGISTER_TARGET_PASS(lower_tensor_cores, tvm_tir_lower_tensor_cores)
