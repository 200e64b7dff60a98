/* csrc/tir/finish.c: the passes between a lowered function and code generation, in order. */
#include "ir/error.h"
#include "ir/register.h"
#include "ir/visit.h"
#include "tir/gpu/gpu.h"
#include "tir/passes.h"

static TvmNode *drop_pragma(TvmNode *node, void *data) {
    (void)data;
    return TVM_IS(Pragma, node) ? TVM_CAST(Pragma, node)->body : node;
}

static TvmNode *finish_loops(TvmNode *func, const TvmTargetNode *target) {
    size_t mark = tvm_pool_mark();
    func = tvm_rewrite(func, drop_pragma, NULL);
    if (func->has_calls) func = tvm_tir_run_pass("serialize_calls", func, target);
    func = tvm_tir_run_pass("loop_partition", func, target);
    /* Unrolling comes first, so that each copy of a vector loop settles its own guard: most need
     * no mask, and those past the edge vanish. */
    func = tvm_tir_run_pass("unroll", func, target);
    func = tvm_tir_run_pass("vectorize", func, target);
    func = tvm_tir_run_pass("flatten", func, target);
    func = tvm_tir_split_tails(func);
    func = tvm_tir_hoist_divisions(func);
    func = tvm_tir_run_pass("expand_maths", func, target);
    return tvm_pool_drain_keeping(mark, func);
}

TvmNode *tvm_tir_finish(TvmNode *func, const TvmTargetNode *target) {
    if (tvm_find_gpu_node(func)) {
        tvm_raise("'%s' is scheduled for a GPU, with bound loops or shared memory, but the target "
                  "is '%s'; build it for \"cuda\", \"vulkan\" or \"opencl\"",
                  TVM_CAST(PrimFunc, func)->name->data, target->kind->data);
    }
    return finish_loops(func, target);
}

TvmNode *tvm_tir_finish_gpu(TvmNode *func, const TvmTargetNode *target) {
    return finish_loops(func, target);
}

TVM_REGISTER(finish, "tir.finish") {
    TvmNode *func = tvm_arg_node(args, 0, TVM_NODE_PrimFunc);
    const TvmNode *target = tvm_arg_node(args, 1, TVM_NODE_Target);
    return tvm_value_object(tvm_tir_finish(func, TVM_CAST(Target, target)));
}
