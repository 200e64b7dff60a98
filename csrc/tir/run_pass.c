/* csrc/tir/run_pass.c: runs a built-in pass by name, through the host's runner if there is one. */
#include "ir/error.h"
#include "ir/register.h"
#include "tir/passes.h"

static _Thread_local const TvmFunction *runner;

TvmNode *tvm_tir_run_pass(const char *key, TvmNode *func, const TvmTargetNode *target) {
    const char *name = tvm_format("tir.transform.%s", key);
    const TvmFunction *pass = tvm_function_find(name);
    if (!pass) tvm_raise("there is no pass '%s'", name);
    TvmValue args[] = {tvm_value_object(tvm_string(key)), tvm_value_object(func),
                       tvm_value_object(target)};
    TvmValue result =
        runner ? tvm_call_function(runner, args, 3) : tvm_call_function(pass, args + 1, 2);
    return tvm_arg_node((TvmArgs){name, &result, 1}, 0, TVM_NODE_PrimFunc);
}

static void restore_runner(void *outer) {
    runner = outer;
}

/* (runner, function, its arguments...). The runner takes (key, func, target), and gives a func. */
TVM_REGISTER(with_pass_runner, "tir.with_pass_runner") {
    const TvmFunction *inner = tvm_arg_object(args, 0, TVM_TYPE_FUNCTION);
    const TvmFunction *function = tvm_arg_object(args, 1, TVM_TYPE_FUNCTION);
    tvm_pool_defer(restore_runner, (void *)runner);
    runner = inner;
    return tvm_call_function(function, args.values + 2, args.count - 2);
}
