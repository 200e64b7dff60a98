/* csrc/codegen/gpu/failures.c: let a thread whose check has failed go on to the next barrier.
 *
 *   before:  assert(i < n)  S[t] = A[i]  barrier()
 *   after:   failed[0] = 0  assert(i < n)
 *            local v = select(failed[0] == 0, A[i], 0)  if failed[0] == 0 then S[t] = v end
 *            barrier()
 *
 * Threads that wait for nothing just return. An index that fails becomes 0, so accesses need these
 * guards only after an Assert, or the check of an axis that may be empty. */
#include "codegen/gpu/kernel.h"

#include "ir/visit.h"

typedef struct Survey {
    bool has_checks, needs_guards, cooperates;
} Survey;

static void note(TvmNode *node, void *data) {
    Survey *survey = data;
    const TvmCallNode *call = TVM_AS(Call, node);
    int64_t extent = 0;
    survey->cooperates |= tvm_is_cooperative(node);
    if (call && call->intrinsic == TVM_CALL_CHECKED_INDEX)
        tvm_int_value(tvm_at(call->args, 1), &extent);
    else if (!TVM_IS(Assert, node))
        return;
    survey->has_checks = true;
    survey->needs_guards |= extent < 1;
}

static Survey survey_of(const TvmStmt *statement) {
    Survey survey = {0};
    tvm_walk(statement, note, &survey);
    return survey;
}

typedef struct Guarding {
    TvmNode *failed;
    TvmTable *results;
} Guarding;

/* A new node each time, since an emitter evaluates a shared one once. */
static TvmExpr *is_well(const Guarding *guarding) {
    TvmExpr *flag = tvm_load(guarding->failed, TVM_LIST(tvm_int(0)), NULL);
    return tvm_eq(flag, tvm_integer_like(flag, 0));
}

/* The offset comes first, since its own check may be the one that fails. */
static TvmExpr *guard_load(const Guarding *guarding, const TvmLoadNode *load) {
    TvmExpr *offset = tvm_var("offset", TVM_INDEX);
    TvmExpr *value = tvm_load(load->buffer, TVM_LIST(offset), NULL);
    return tvm_bind(offset, tvm_at(load->indices, 0),
                    tvm_select(is_well(guarding), value, tvm_int_of(value->dtype, 0)));
}

static TvmStmt *guard_write(const Guarding *guarding, TvmStmt *write, const TvmArray *indices,
                            TvmExpr *written) {
    const TvmStoreNode *store = TVM_AS(Store, write);
    TvmExpr *offset = tvm_var("offset", TVM_INDEX), *value = tvm_var("value", written->dtype);
    write = store ? tvm_store(store->buffer, TVM_LIST(offset), value, NULL)
                  : TVM_NEW(AtomicAdd, .buffer = TVM_CAST(AtomicAdd, write)->buffer,
                            .indices = TVM_LIST(offset), .value = value);
    return tvm_let(value, written,
                   tvm_let(offset, tvm_at(indices, 0), tvm_if(is_well(guarding), write, NULL)));
}

static TvmNode *guard_itself(const Guarding *guarding, TvmNode *node) {
    const TvmStoreNode *store = TVM_AS(Store, node);
    const TvmAtomicAddNode *add = TVM_AS(AtomicAdd, node);
    const TvmWhileNode *loop = TVM_AS(While, node);
    if (TVM_IS(Load, node)) return guard_load(guarding, TVM_CAST(Load, node));
    if (store) return guard_write(guarding, node, store->indices, store->value);
    if (add) return guard_write(guarding, node, add->indices, add->value);
    /* With its stores left out, a loop might never end. */
    if (loop && !survey_of(loop->body).cooperates)
        return TVM_NEW(While, .condition = tvm_and(loop->condition, is_well(guarding)),
                       .body = loop->body);
    return node;
}

static TvmNode *guard(TvmNode *node, void *data) {
    const Guarding *guarding = data;
    if (node->weight <= 1 || TVM_IS(Address, node)) return node;
    TvmNode *result = tvm_table_get(guarding->results, node);
    if (!result) result = guard_itself(guarding, tvm_mutate_children(node, guard, data));
    tvm_table_set(guarding->results, node, result);
    return result;
}

TvmStmt *tvm_gpu_outlive_failures(TvmGpuKernel *kernel, TvmStmt *body) {
    Survey survey = survey_of(body);
    if (!survey.has_checks || !survey.cooperates) return body;
    kernel->failed = tvm_buffer("failed", TVM_INT32, TVM_LIST(tvm_int(1)), TVM_SCOPE_LOCAL);
    if (survey.needs_guards) body = guard(body, &(Guarding){kernel->failed, tvm_table()});
    TvmStmt *clear =
        tvm_store(kernel->failed, TVM_LIST(tvm_int(0)), tvm_int_of(TVM_INT32, 0), NULL);
    return TVM_NEW(Allocate, .buffer = kernel->failed, .body = tvm_seq(TVM_LIST(clear, body)));
}
