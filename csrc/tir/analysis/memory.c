/* csrc/tir/analysis/memory.c: finds the accesses that may be out of range. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/register.h"
#include "tir/analysis/access.h"
#include "tir/analysis/paths.h"
#include "tir/facts.h"

typedef struct Search {
    TvmAnalyzer *analyzer;
    const char *fault; /* the first */
} Search;

static bool is_checked(const TvmExpr *index, TvmExpr *extent, TvmExpr *active) {
    const TvmCallNode *call = TVM_AS(Call, index);
    int64_t lanes = index->dtype.lanes;
    return call && call->intrinsic == TVM_CALL_CHECKED_INDEX &&
           tvm_node_equal(tvm_at(call->args, 1), tvm_broadcast(extent, lanes)) &&
           tvm_node_equal(tvm_at(call->args, 2), tvm_broadcast(active, lanes));
}

static void find_unproved(const TvmNode *node, const TvmPath *path, void *data) {
    Search *search = data;
    TvmAccess access;
    if (search->fault || !tvm_as_access(node, &access)) return;
    TvmExpr *active = access.predicate ? access.predicate : tvm_bool(true);
    size_t facts = tvm_analyzer_enter(search->analyzer);
    tvm_assume_path(search->analyzer, path);
    for (int64_t i = 0; i < access.indices->count; i++) {
        TvmExpr *index = tvm_at(access.indices, i), *extent = tvm_access_extent(&access, i);
        if (is_checked(index, extent, active) ||
            tvm_index_is_proved(search->analyzer, index, extent, active))
            continue;
        search->fault =
            tvm_format("the index %.200s of '%s' is neither proved in range nor checked",
                       tvm_node_text(index), TVM_CAST(Buffer, access.buffer)->name->data);
    }
    tvm_analyzer_leave(search->analyzer, facts);
}

/* Assumes what holds in every lane, and tells whether there is a vectorized loop. */
static bool assume_in_all_lanes(TvmAnalyzer *analyzer, const TvmPath *path) {
    if (!path) return false;
    tvm_check_depth();
    bool has_lanes = assume_in_all_lanes(analyzer, path->outer);
    if (!has_lanes || !(TVM_IS(If, path->node) || TVM_IS(Select, path->node)))
        tvm_assume_step(analyzer, path);
    const TvmForNode *loop = TVM_AS(For, path->node);
    return has_lanes || (loop && loop->kind == TVM_LOOP_VECTORIZED);
}

/* Vector code touches a register tile even in the lanes that a guard leaves out, where no check
 * is made. */
static void find_unsafe_tile(const TvmNode *node, const TvmPath *path, void *data) {
    Search *search = data;
    TvmAccess access;
    if (search->fault || !tvm_as_access(node, &access)) return;
    const TvmBufferNode *tile = TVM_CAST(Buffer, access.buffer);
    if (tile->scope != TVM_SCOPE_REGISTER) return;
    size_t facts = tvm_analyzer_enter(search->analyzer);
    bool has_lanes = assume_in_all_lanes(search->analyzer, path);
    for (int64_t i = 0; has_lanes && i < access.indices->count; i++) {
        TvmExpr *index = tvm_at(access.indices, i), *extent = tvm_access_extent(&access, i);
        if (tvm_is_pure(index) &&
            tvm_index_is_proved(search->analyzer, index, extent, tvm_bool(true)))
            continue;
        search->fault =
            tvm_format("the index %.200s of '%s' may be out of range in some lane; give "
                       "that buffer the scope 'local' instead of 'register'",
                       tvm_node_text(index), tile->name->data);
    }
    tvm_analyzer_leave(search->analyzer, facts);
}

/* (func): a message, or none. */
static TvmValue search_func(TvmArgs args, TvmPathVisitor find) {
    const TvmNode *func = tvm_arg_node(args, 0, TVM_NODE_PrimFunc);
    Search search = {tvm_func_analyzer(func), NULL};
    tvm_visit_with_paths(TVM_CAST(PrimFunc, func)->body, find, &search);
    return tvm_value_object(search.fault ? tvm_string(search.fault) : NULL);
}

TVM_REGISTER(find_unproved_access, "tir.find_unproved_access") {
    return search_func(args, find_unproved);
}

TVM_REGISTER(find_unsafe_tile, "tir.find_unsafe_tile") {
    return search_func(args, find_unsafe_tile);
}
