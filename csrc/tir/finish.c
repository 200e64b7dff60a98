/* csrc/tir/finish.c: the passes between a lowered function and code generation, in order. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/register.h"
#include "ir/visit.h"
#include "tir/gpu/passes.h"
#include "tir/passes.h"

static TvmNode *drop_pragma(TvmNode *node, void *data) {
    (void)data;
    return TVM_IS(Pragma, node) ? TVM_CAST(Pragma, node)->body : node;
}

static TvmNode *finish_loops(TvmNode *func, const TvmTargetNode *target, bool is_gpu) {
    size_t mark = tvm_pool_mark();
    func = tvm_rewrite(func, drop_pragma, NULL);
    if (func->has_calls) func = tvm_tir_run_pass("serialize_calls", func, target);
    func = tvm_tir_run_pass("loop_partition", func, target);
    /* Unrolling comes first, so that each copy of a vector loop settles its own guard: most need
     * no mask, and those past the edge vanish. */
    func = tvm_tir_run_pass("unroll", func, target);
    if (is_gpu) {
        func = tvm_tir_run_pass("lower_tensor_cores", func, target);
        func = tvm_tir_run_pass("lower_warp_memory", func, target);
    }
    func = tvm_tir_run_pass("vectorize", func, target);
    func = tvm_tir_run_pass("flatten", func, target);
    if (is_gpu) func = tvm_map_kernels(func, tvm_separate_padded_loads, NULL);
    func = tvm_tir_split_tails(func);
    func = tvm_tir_hoist_divisions(func);
    func = tvm_tir_run_pass("expand_maths", func, target);
    return tvm_pool_drain_keeping(mark, func);
}

TvmNode *tvm_tir_finish(TvmNode *func, const TvmTargetNode *target) {
    if (tvm_find_gpu_node(func)) {
        tvm_raise("'%s' is scheduled for a GPU, with bound loops or shared memory, but the target "
                  "is '%s'; build it for a GPU, such as \"cuda\" or \"vulkan\"",
                  TVM_CAST(PrimFunc, func)->name->data, target->kind->data);
    }
    return finish_loops(func, target, false);
}

static TvmNode *take_shared(TvmNode *node, void *buffers) {
    if (TVM_IS(Seq, node)) return tvm_seq(TVM_CAST(Seq, node)->statements);
    const TvmAllocateNode *allocate = TVM_AS(Allocate, node);
    if (!allocate || tvm_scope_of(allocate->buffer) != TVM_SCOPE_SHARED) return node;
    if (tvm_vector_find(buffers, allocate->buffer) < 0) tvm_vector_push(buffers, allocate->buffer);
    return allocate->body;
}

static TvmStmt *declare_shared_first(TvmStmt *kernel, void *data) {
    (void)data;
    TvmLaunch launch = tvm_launch_of(kernel);
    TvmVector *buffers = tvm_vector();
    launch.body = tvm_rewrite(launch.body, take_shared, buffers);
    for (int64_t i = 0; i < buffers->count; i++)
        launch.body = TVM_NEW(Allocate, .buffer = buffers->items[i], .body = launch.body);
    return tvm_launch_statement(&launch);
}

TvmNode *tvm_tir_finish_gpu(TvmNode *func, const TvmTargetNode *target) {
    size_t mark = tvm_pool_mark();
    func = tvm_tir_run_pass("spread_loops", tvm_rewrite(func, drop_pragma, NULL), target);
    func = tvm_tir_run_pass("lower_allreduce", func, target);
    func = tvm_map_kernels(finish_loops(func, target, true), declare_shared_first, NULL);
    tvm_tir_check_limits(func, target);
    return tvm_pool_drain_keeping(mark, func);
}

TVM_REGISTER(finish_gpu, "tir.finish_gpu") {
    TvmNode *func = tvm_arg_node(args, 0, TVM_NODE_PrimFunc);
    return tvm_value_object(tvm_tir_finish_gpu(func, tvm_arg_target(args, 1)));
}

TVM_REGISTER(finish, "tir.finish") {
    TvmNode *func = tvm_arg_node(args, 0, TVM_NODE_PrimFunc);
    return tvm_value_object(tvm_tir_finish(func, tvm_arg_target(args, 1)));
}
