/* csrc/tir/vectorize/accesses.c: widens what touches memory, under the mask of active lanes.
 *
 *   before:  B[x + lane] = A[lane * 2] + C[x] + D[I[lane]]
 *   after:   B[ramp(x, 1)] = A[ramp(0, 2)] + broadcast(C[x]) + D[I[ramp(0, 1)]] */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/flatten.h"
#include "tir/vectorize/vectorizer.h"

/* A scalar, a Ramp, or failing those a general vector. */
static TvmExpr *widen_offset(TvmVectorizer *vectorizer, TvmNode *buffer, const TvmArray *indices) {
    TvmExpr *offset = tvm_flat_offset(buffer, indices);
    TvmExpr *base, *stride;
    if (tvm_split_linear(vectorizer->analyzer, offset, vectorizer->lane, &base, &stride)) {
        base = tvm_widen_expr(vectorizer, base);
        stride = tvm_widen_expr(vectorizer, stride);
        if (!tvm_is_vector(base) && !tvm_is_vector(stride)) {
            return tvm_is_int(stride, 0) ? base : tvm_ramp(base, stride, vectorizer->lanes);
        }
    }
    return tvm_widen_expr(vectorizer, tvm_simplify(vectorizer->analyzer, offset));
}

static bool is_below(TvmAnalyzer *analyzer, TvmExpr *index, TvmExpr *extent) {
    /* An index that is read or checked means nothing in an inactive lane. */
    return tvm_is_pure(index) && tvm_prove(analyzer, tvm_le(tvm_int(0), index)) &&
           tvm_prove(analyzer, tvm_lt(index, extent));
}

static bool is_inside(TvmAnalyzer *analyzer, const TvmLoadNode *load) {
    const TvmBufferNode *buffer = TVM_CAST(Buffer, load->buffer);
    bool each_axis_fits = load->indices->count == buffer->shape->count;
    for (int64_t axis = 0; each_axis_fits && axis < load->indices->count; axis++) {
        each_axis_fits =
            is_below(analyzer, tvm_at(load->indices, axis), tvm_at(buffer->shape, axis));
    }
    if (each_axis_fits) return true;
    return buffer->strides->count == 0 &&
           is_below(analyzer, tvm_flat_offset(load->buffer, load->indices),
                    tvm_product(buffer->shape));
}

static bool is_register(const TvmNode *buffer) {
    return TVM_CAST(Buffer, buffer)->scope == TVM_SCOPE_REGISTER;
}

/* `condition` (widened; may be NULL), and that the lane is active. For a uniform operation the
 * result is a scalar, where the mask lets us tell whether any lane is. */
static TvmExpr *and_active(const TvmVectorizer *vectorizer, TvmExpr *condition, bool is_uniform) {
    TvmMask mask = vectorizer->mask;
    if (!mask.predicate) return condition;
    is_uniform = is_uniform && !mask.has_holes && !(condition && tvm_is_vector(condition));
    TvmExpr *active = is_uniform ? tvm_mask_any(vectorizer, mask) : mask.predicate;
    return condition ? tvm_and(condition, active) : active;
}

static TvmExpr *widen_optional(TvmVectorizer *vectorizer, TvmExpr *expr) {
    return expr ? tvm_widen_expr(vectorizer, expr) : NULL;
}

TvmExpr *tvm_widen_load(TvmVectorizer *vectorizer, const TvmLoadNode *load) {
    TvmExpr *offset = widen_offset(vectorizer, load->buffer, load->indices);
    TvmExpr *predicate = widen_optional(vectorizer, load->predicate);
    if (vectorizer->mask.predicate && !is_register(load->buffer) &&
        !is_inside(vectorizer->analyzer, load)) {
        predicate = and_active(vectorizer, predicate, !tvm_is_vector(offset));
    }
    return tvm_load(load->buffer, TVM_LIST(offset), predicate);
}

TvmStmt *tvm_widen_store(TvmVectorizer *vectorizer, const TvmStoreNode *store) {
    TvmExpr *offset = widen_offset(vectorizer, store->buffer, store->indices);
    /* Lanes store in order, so they may share an element that they do not read. Shifted tiles do.
     */
    bool is_shared = !tvm_is_vector(offset);
    if (is_shared && tvm_mentions(store->value, store->buffer)) {
        tvm_raise("vectorize: every lane of loop '%s' updates the same element of '%s'; vectorize "
                  "an axis of that tensor instead",
                  vectorizer->loop_name, TVM_CAST(Buffer, store->buffer)->name->data);
    }
    TvmExpr *value = tvm_widen_expr(vectorizer, store->value);
    TvmExpr *predicate = widen_optional(vectorizer, store->predicate);
    if (is_shared || !is_register(store->buffer)) {
        predicate = and_active(vectorizer, predicate, false);
    }
    offset = tvm_broadcast(offset, vectorizer->lanes);
    return tvm_store(store->buffer, TVM_LIST(offset), value, predicate);
}

/* Only the first lane's element is fetched, and none if the lanes are scattered. */
TvmStmt *tvm_widen_prefetch(TvmVectorizer *vectorizer, const TvmPrefetchNode *prefetch) {
    TvmExpr *offset = widen_offset(vectorizer, prefetch->buffer, prefetch->indices);
    if (TVM_IS(Ramp, offset)) offset = TVM_CAST(Ramp, offset)->base;
    if (tvm_is_vector(offset)) return tvm_nothing();
    return tvm_prefetch(prefetch->buffer, TVM_LIST(offset), prefetch->locality);
}

TvmExpr *tvm_widen_checked_index(TvmVectorizer *vectorizer, const TvmCallNode *call) {
    TvmExpr *index = tvm_widen_expr(vectorizer, tvm_at(call->args, 0));
    TvmExpr *extent = tvm_widen_expr(vectorizer, tvm_at(call->args, 1));
    TvmExpr *active = tvm_widen_expr(vectorizer, tvm_at(call->args, 2));
    bool is_uniform = !tvm_is_vector(index) && !tvm_is_vector(extent);
    active = and_active(vectorizer, active, is_uniform);
    return tvm_recheck(call, index, extent, active);
}

TvmStmt *tvm_widen_assert(TvmVectorizer *vectorizer, const TvmAssertNode *check) {
    TvmExpr *fails = tvm_not(tvm_widen_expr(vectorizer, check->condition));
    TvmVector *culprits = tvm_vector();
    for (int64_t i = 0; i < check->culprits->count; i++) {
        TvmExpr *culprit = tvm_widen_expr(vectorizer, tvm_at(check->culprits, i));
        if (tvm_is_vector(culprit)) fails = tvm_broadcast(fails, vectorizer->lanes);
        tvm_vector_push(culprits, culprit);
    }
    fails = and_active(vectorizer, fails, true);
    for (int64_t i = 0; i < culprits->count; i++)
        culprits->items[i] = tvm_broadcast(culprits->items[i], fails->dtype.lanes);
    return TVM_NEW(Assert, .condition = tvm_not(fails), .message = check->message,
                   .culprits = tvm_vector_to_list(culprits));
}

/* ---- A buffer inside the loop gets a copy for each lane, as a new innermost axis. ---- */

typedef struct LaneCopies {
    TvmNode *narrow, *wide;
    TvmExpr *lane;
} LaneCopies;

static TvmArray *indices_in_copy(const LaneCopies *copies, const TvmArray *indices) {
    return TVM_LIST(tvm_flat_offset(copies->narrow, indices), copies->lane);
}

static TvmNode *redirect_access(TvmNode *node, void *data) {
    const LaneCopies *copies = data;
    const TvmLoadNode *load = TVM_AS(Load, node);
    if (load && load->buffer == copies->narrow) {
        return tvm_load(copies->wide, indices_in_copy(copies, load->indices), load->predicate);
    }
    const TvmStoreNode *store = TVM_AS(Store, node);
    if (store && store->buffer == copies->narrow) {
        return tvm_store(copies->wide, indices_in_copy(copies, store->indices), store->value,
                         store->predicate);
    }
    const TvmPrefetchNode *prefetch = TVM_AS(Prefetch, node);
    return prefetch && prefetch->buffer == copies->narrow ? tvm_nothing() : node;
}

TvmStmt *tvm_widen_allocate(TvmVectorizer *vectorizer, const TvmAllocateNode *allocate) {
    const TvmBufferNode *narrow = TVM_CAST(Buffer, allocate->buffer);
    if (narrow->strides->count > 0) {
        tvm_raise("vectorize: loop '%s' allocates '%s' with strides; allocate it outside the loop",
                  vectorizer->loop_name, narrow->name->data);
    }
    TvmArray *shape = TVM_LIST(tvm_product(narrow->shape), tvm_int(vectorizer->lanes));
    TvmNode *wide = tvm_buffer(narrow->name->data, allocate->buffer->dtype, shape, narrow->scope);
    LaneCopies copies = {allocate->buffer, wide, vectorizer->lane};
    TvmStmt *body = tvm_widen(vectorizer, tvm_rewrite(allocate->body, redirect_access, &copies));
    return TVM_NEW(Allocate, .buffer = wide, .body = body);
}
