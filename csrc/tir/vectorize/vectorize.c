/* csrc/tir/vectorize/vectorize.c: finds each vectorized loop, with the facts around it, and
 * replaces it with its body widened.
 *
 *   before:  for x in [0, 4) { for l in vectorized [0, 8) { B[x*8 + l] = A[x*8 + l] + 1 } }
 *   after:   for x in [0, 4) { B[ramp(x*8, 1)] = A[ramp(x*8, 1)] + broadcast(1) } */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/bindings.h"
#include "tir/passes.h"
#include "tir/vectorize/vectorizer.h"

/* LLVM cuts a long vector into registers, so its time grows with the lanes as with unrolling. */
enum { LANE_LIMIT = 4096 };

static TvmStmt *vectorize_loop(TvmAnalyzer *analyzer, const TvmForNode *loop) {
    const char *name = TVM_CAST(Var, loop->var)->name->data;
    int64_t lanes;
    if (!tvm_int_value(loop->extent, &lanes) || lanes > LANE_LIMIT) {
        tvm_raise("vectorize: loop '%s' has extent %s, which is not a constant of at most %d; "
                  "split it, and vectorize the inner loop",
                  name, tvm_node_text(loop->extent), LANE_LIMIT);
    }
    if (lanes <= 0) return tvm_nothing();

    /* A new variable counts from 0. Being the newest, it also comes last in every offset. */
    TvmExpr *lane = tvm_var(name, TVM_INDEX);
    TvmExpr *start = tvm_is_pure(loop->min) ? loop->min : tvm_var("start", TVM_INDEX);
    TvmStmt *body = tvm_substitute_one(loop->body, loop->var, tvm_add(start, lane));
    if (start != loop->min) body = tvm_let(start, loop->min, body);

    TvmVectorizer vectorizer = {.analyzer = analyzer,
                                .loop_name = name,
                                .lane = lane,
                                .lanes = lanes,
                                .memo = tvm_memo_inside(NULL)};
    tvm_table_set(vectorizer.memo.results, lane, tvm_ramp(tvm_int(0), tvm_int(1), lanes));
    size_t scope = tvm_analyzer_enter(analyzer);
    tvm_assume_range(analyzer, lane, tvm_int(0), loop->extent);
    body = tvm_widen(&vectorizer, body);
    tvm_analyzer_leave(analyzer, scope);
    return body;
}

static TvmNode *find_loops(TvmNode *node, void *data);

static TvmStmt *find_in_branch(TvmAnalyzer *analyzer, const TvmIfNode *branch, bool holds) {
    TvmStmt *body = holds ? branch->if_true : branch->if_false;
    if (!body) return NULL;
    size_t scope = tvm_analyzer_enter(analyzer);
    tvm_assume_guard(analyzer, branch->condition, holds);
    body = find_loops(body, analyzer);
    tvm_analyzer_leave(analyzer, scope);
    return body;
}

static TvmNode *find_loops(TvmNode *node, void *data) {
    TvmAnalyzer *analyzer = data;
    if (!tvm_is_stmt(node)) return node;
    tvm_check_depth();
    const TvmIfNode *branch = TVM_AS(If, node);
    if (branch) {
        TvmStmt *if_true = find_in_branch(analyzer, branch, true);
        return tvm_if(branch->condition, if_true, find_in_branch(analyzer, branch, false));
    }
    const TvmSeqNode *seq = TVM_AS(Seq, node);
    if (seq) return tvm_seq(tvm_mutate_list(seq->statements, find_loops, analyzer));
    const TvmForNode *loop = TVM_AS(For, node);
    if (loop && loop->kind == TVM_LOOP_VECTORIZED) {
        if (!tvm_is_int(loop->extent, 1)) return vectorize_loop(analyzer, loop);
        return find_loops(tvm_let(loop->var, loop->min, loop->body), analyzer);
    }

    size_t scope = tvm_analyzer_enter(analyzer);
    const TvmLetNode *let = TVM_AS(Let, node);
    if (let) tvm_assume_binding(analyzer, let->var, let->value);
    if (loop) tvm_assume_loop(analyzer, loop->var, loop->min, loop->extent);
    node = tvm_mutate_children(node, find_loops, analyzer);
    tvm_analyzer_leave(analyzer, scope);
    return node;
}

/* Turns vectorized loops into vector expressions, whose accesses are flat. It runs before or after
 * flatten, but before it more loads can be proved in range, axis by axis. */
static TvmNode *vectorize(TvmNode *func) {
    size_t mark = tvm_pool_mark();
    TvmStmt *body = tvm_inline_indices(TVM_CAST(PrimFunc, func)->body);
    body = tvm_inline_trivial(find_loops(body, tvm_func_analyzer(func)));
    return tvm_pool_drain_keeping(mark, tvm_func_with_body(func, body));
}

TVM_REGISTER_PASS(vectorize, vectorize)
