/* csrc/tir/gpu/virtual_threads.c: lets one thread run the trips of a virtual loop, interleaved.
 *
 *   before:  for v in vthread(2) { local T[4];  for k { S[..] = A[k];  T[i] += S[v * 64 + i] } }
 *   after:   local T[2][4];  for k { S[..] = A[k];  for v in unrolled(2) { T[v][i] += ... } }
 *
 * What does not depend on the loop, as a fetch into shared memory does not, runs once. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/bindings.h"
#include "tir/facts.h"
#include "tir/gpu/passes.h"
#include "tir/passes.h"

typedef struct Virtual {
    const TvmForNode *loop;
    TvmVector *varying; /* its variable, and the variables and buffers that follow from it */
    bool has_grown;
} Virtual;

static void add_varying(Virtual *virtual, TvmNode *unique) {
    if (tvm_vector_find(virtual->varying, unique) >= 0) return;
    tvm_vector_push(virtual->varying, unique);
    virtual->has_grown = true;
}

static void mark_outcome(TvmNode *node, void *data) {
    TvmAccess access;
    if (tvm_as_touch(node, &access) && access.writes) add_varying(data, access.buffer);
}

typedef struct Heading {
    const Virtual *virtual;
    bool varies;
} Heading;

static void note_operand(TvmNode *child, void *data) {
    Heading *heading = data;
    if (!tvm_is_stmt(child)) heading->varies |= tvm_mentions_any(child, heading->virtual->varying);
}

/* Whether anything but its inner statements differs between the trips. */
static bool heading_varies(const Virtual *virtual, const TvmStmt *statement) {
    Heading heading = {virtual, TVM_IS(AtomicAdd, statement) || TVM_IS(While, statement)};
    tvm_visit_children(statement, note_operand, &heading);
    return heading.varies || (statement->has_effects && !TVM_IS(Seq, statement));
}

static void find_varying(TvmNode *node, void *data) {
    if (tvm_is_stmt(node) && heading_varies(data, node)) tvm_walk(node, mark_outcome, data);
}

static TvmStmt *each_trip(const Virtual *virtual, TvmStmt *body) {
    const TvmForNode *loop = virtual->loop;
    return tvm_for(loop->var, loop->min, loop->extent, TVM_LOOP_UNROLLED, body);
}

static TvmNode *sink(TvmNode *node, void *data);

static TvmStmt *sink_allocate(Virtual *virtual, const TvmAllocateNode *allocate) {
    const TvmForNode *loop = virtual->loop;
    TvmNode *copies = tvm_buffer_copies(allocate->buffer, TVM_CAST(IntImm, loop->extent)->value,
                                        tvm_scope_of(allocate->buffer));
    add_varying(virtual, copies);
    TvmStmt *body =
        tvm_use_copy(allocate->body, allocate->buffer, copies, tvm_sub(loop->var, loop->min));
    return TVM_NEW(Allocate, .buffer = copies, .body = sink(body, virtual));
}

static TvmNode *sink(TvmNode *node, void *data) {
    Virtual *virtual = data;
    if (!tvm_is_stmt(node)) return node;
    const TvmAllocateNode *allocate = TVM_AS(Allocate, node);
    if (allocate && tvm_vector_find(virtual->varying, allocate->buffer) >= 0)
        return sink_allocate(virtual, allocate);
    bool is_vector = tvm_is_loop(node, TVM_LOOP_VECTORIZED);
    bool varies =
        is_vector ? tvm_mentions_any(node, virtual->varying) : heading_varies(virtual, node);
    if (varies && TVM_IS(Specialize, node)) return sink(TVM_CAST(Specialize, node)->body, virtual);
    return varies ? each_trip(virtual, node) : tvm_mutate_children(node, sink, virtual);
}

static TvmNode *inject(TvmNode *node, void *data) {
    (void)data;
    const TvmForNode *loop = TVM_AS(For, node);
    if (!loop || loop->kind != TVM_LOOP_VIRTUAL) return node;
    int64_t trips = 0;
    if (!tvm_int_value(loop->extent, &trips) || !tvm_is_pure(loop->min)) {
        tvm_raise("the loop '%s' is bound to virtual threads, so it needs a constant extent",
                  TVM_CAST(Var, loop->var)->name->data);
    }
    if (trips <= 0) return tvm_nothing();
    Virtual virtual = {loop, tvm_vector(), false};
    TvmStmt *body = tvm_inline_indices(loop->body);
    add_varying(&virtual, loop->var);
    while (virtual.has_grown) {
        virtual.has_grown = false;
        tvm_walk(body, find_varying, &virtual);
    }
    return sink(body, &virtual);
}

TvmNode *tvm_tir_inject_virtual_threads(TvmNode *func) {
    return tvm_rewrite(func, inject, NULL);
}

TVM_REGISTER_PASS(inject_virtual_threads, tvm_tir_inject_virtual_threads)
