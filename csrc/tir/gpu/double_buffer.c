/* csrc/tir/gpu/double_buffer.c: fetches a loop's next tile while it works on this one.
 *
 *   before:  for k { local S;  double_buffer { S[t] = A[k][t] };  use(S) }
 *   after:   local S[2];  S[0][t] = A[0][t]
 *            for k { if k + 1 < n { next[0] = A[k + 1][t] }
 *                    use(S[k % 2])
 *                    if k + 1 < n { S[(k + 1) % 2][t] = next[0] } }
 *
 * The values wait in registers, since a store straight after its load would stall the thread. Each
 * trip then needs only one barrier. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/bindings.h"
#include "tir/gpu/passes.h"
#include "tir/passes.h"

enum { MAX_WAITING_ELEMENTS = 64 };

static void find_marked(TvmNode *node, void *data) {
    TvmNode **found = data;
    if (*found || !tvm_is_stmt(node) || TVM_IS(For, node) || TVM_IS(While, node)) return;
    if (tvm_is_pragma(node, TVM_DOUBLE_BUFFER)) *found = node;
    tvm_visit_children(node, find_marked, data);
}

/* ---- Cutting a fetch between its loads and its stores ---- */

typedef struct Halves {
    TvmNode *waiting; /* NULL if the fetch cannot be cut */
    TvmStmt *loads, *stores;
} Halves;

static Halves cut_store(const TvmStoreNode *store, const TvmVector *loops) {
    TvmVector *shape = tvm_vector(), *indices = tvm_vector();
    for (int64_t i = 0; i < loops->count; i++) {
        const TvmForNode *loop = loops->items[i];
        tvm_vector_push(shape, loop->extent);
        tvm_vector_push(indices, tvm_sub(loop->var, loop->min));
    }
    TvmArray *extents = tvm_vector_to_list(shape), *element = tvm_vector_to_list(indices);
    int64_t count = 0;
    if (!tvm_int_value(tvm_product(extents), &count) || count > MAX_WAITING_ELEMENTS ||
        store->value->dtype.lanes > 1)
        return (Halves){NULL, NULL, NULL};
    const char *name = tvm_format("%s_next", TVM_CAST(Buffer, store->buffer)->name->data);
    TvmNode *waiting = tvm_buffer(name, store->buffer->dtype, extents, TVM_SCOPE_LOCAL);
    return (Halves){waiting, tvm_store(waiting, element, store->value, store->predicate),
                    tvm_store(store->buffer, store->indices, tvm_load(waiting, element, NULL),
                              store->predicate)};
}

static TvmStmt *around(const TvmStmt *wrapper, TvmStmt *body) {
    const TvmForNode *loop = TVM_AS(For, wrapper);
    if (!loop) return tvm_if(TVM_CAST(If, wrapper)->condition, body, NULL);
    /* Registers have no addresses, so each index of them must become a constant. */
    TvmLoopKind kind = loop->kind == TVM_LOOP_SERIAL ? TVM_LOOP_UNROLLED : loop->kind;
    return tvm_for(loop->var, loop->min, loop->extent, kind, body);
}

static Halves cut_fetch(const TvmStmt *fetch, TvmVector *loops) {
    tvm_check_depth();
    if (TVM_IS(Store, fetch)) return cut_store(TVM_CAST(Store, fetch), loops);
    const TvmForNode *loop = TVM_AS(For, fetch);
    const TvmIfNode *guard = TVM_AS(If, fetch);
    if (!loop && (!guard || guard->if_false)) return (Halves){NULL, NULL, NULL};
    if (loop && !tvm_is_launch_kind(loop->kind)) tvm_vector_push(loops, loop);
    Halves inner = cut_fetch(loop ? loop->body : guard->if_true, loops);
    if (!inner.waiting) return inner;
    return (Halves){inner.waiting, around(fetch, inner.loads), around(fetch, inner.stores)};
}

/* ---- The loop ---- */

typedef struct Doubling {
    const TvmNode *marked, *buffer;
    TvmStmt *fetch, *replacement;
    bool is_allocated_here;
} Doubling;

static _Noreturn void refuse(const Doubling *doubling, const char *reason) {
    tvm_raise("double_buffer: stage '%s' %s", TVM_CAST(Buffer, doubling->buffer)->name->data,
              reason);
}

static TvmNode *take_out(TvmNode *node, void *data) {
    Doubling *doubling = data;
    if (node == doubling->marked) return doubling->replacement;
    if (!tvm_is_stmt(node)) return node;
    const TvmAllocateNode *allocate = TVM_AS(Allocate, node);
    if (allocate && allocate->buffer == doubling->buffer) {
        doubling->is_allocated_here = true;
        return take_out(allocate->body, doubling);
    }
    TvmAccess access;
    const TvmNode *made = tvm_as_access(node, &access) ? access.buffer : NULL;
    if (TVM_IS(Let, node)) made = TVM_CAST(Let, node)->var;
    if (made && tvm_mentions(doubling->fetch, made))
        refuse(doubling, "needs what the same trip computes, so it cannot run a trip ahead");
    return tvm_mutate_children(node, take_out, doubling);
}

static TvmExpr *slot_of(TvmExpr *trip) {
    return tvm_floormod(trip, tvm_int(2));
}

static TvmNode *double_loop(TvmNode *node, void *data) {
    const TvmForNode *loop = TVM_AS(For, node);
    TvmNode *marked = NULL;
    if (loop) find_marked(loop->body, (void *)&marked);
    if (!marked) return node;
    Doubling doubling = {.marked = marked, .fetch = TVM_CAST(Pragma, marked)->body};
    const TvmVector *stores = tvm_collect(doubling.fetch, TVM_NODE_Store);
    if (stores->count == 0) return node;
    doubling.buffer = TVM_CAST(Store, stores->items[stores->count - 1])->buffer;
    if (loop->kind != TVM_LOOP_SERIAL && loop->kind != TVM_LOOP_UNROLLED)
        refuse(&doubling, "must be computed at a serial loop, whose next trip it then fetches for");

    TvmNode *pair = tvm_buffer_copies(doubling.buffer, 2, tvm_scope_of(doubling.buffer));
    TvmExpr *next = tvm_add(loop->var, tvm_int(1));
    TvmExpr *has_next = tvm_lt(next, tvm_add(loop->min, loop->extent));
    TvmStmt *ahead = tvm_use_copy(tvm_substitute_one(doubling.fetch, loop->var, next),
                                  doubling.buffer, pair, slot_of(next));
    Halves halves = cut_fetch(ahead, tvm_vector());
    doubling.replacement = tvm_if(has_next, halves.waiting ? halves.loads : ahead, NULL);
    TvmStmt *body = take_out(loop->body, &doubling);
    if (!doubling.is_allocated_here) refuse(&doubling, "cannot also be stored at an outer loop");
    body = tvm_use_copy(body, doubling.buffer, pair, slot_of(loop->var));
    if (halves.waiting) {
        body = tvm_seq(TVM_LIST(body, tvm_if(has_next, halves.stores, NULL)));
        body = TVM_NEW(Allocate, .buffer = halves.waiting, .body = body);
    }
    TvmStmt *first = tvm_use_copy(tvm_substitute_one(doubling.fetch, loop->var, loop->min),
                                  doubling.buffer, pair, slot_of(loop->min));
    TvmStmt *rest =
        double_loop(tvm_for(loop->var, loop->min, loop->extent, loop->kind, body), data);
    first = tvm_if(tvm_lt(tvm_int(0), loop->extent), first, NULL);
    return TVM_NEW(Allocate, .buffer = pair, .body = tvm_seq(TVM_LIST(first, rest)));
}

static TvmNode *inject_double_buffers(TvmNode *func) {
    const TvmVector *pragmas = tvm_collect(func, TVM_NODE_Pragma);
    for (int64_t i = 0; i < pragmas->count; i++) {
        if (tvm_is_pragma(pragmas->items[i], TVM_DOUBLE_BUFFER))
            return tvm_rewrite(tvm_inline_indices(func), double_loop, NULL);
    }
    return func;
}

TVM_REGISTER_PASS(inject_double_buffers, inject_double_buffers)
