/* csrc/codegen/llvm/failure.c: checks that end a kernel, with the details left in its context. */
#include "codegen/llvm/gpu.h"

#include "runtime/kernel.h"

/* The element of `values` in the first lane where `is_bad` holds. */
static LLVMValueRef first_bad(TvmEmitter *emitter, LLVMValueRef values, LLVMValueRef is_bad,
                              int lanes) {
    if (lanes == 1) return values;
    LLVMTypeRef bits_type = LLVMIntTypeInContext(emitter->context, (unsigned)lanes);
    LLVMValueRef bits = LLVMBuildBitCast(emitter->builder, is_bad, bits_type, "");
    LLVMValueRef is_never_zero = tvm_llvm_integer(tvm_llvm_type(emitter, TVM_BOOL), true);
    LLVMValueRef lane = tvm_llvm_operation(emitter, "llvm.cttz", TVM_VALUES(bits, is_never_zero));
    lane = LLVMBuildIntCast2(emitter->builder, lane, tvm_llvm_type(emitter, TVM_INT32), false, "");
    return LLVMBuildExtractElement(emitter->builder, values, lane, "");
}

static void report(TvmEmitter *emitter, size_t member, LLVMValueRef value) {
    LLVMBuildStore(emitter->builder, value, tvm_llvm_context_member(emitter, member));
}

static void fail_on_host(TvmEmitter *emitter, LLVMValueRef is_bad, int lanes, int status,
                         const char *label, const LLVMValueRef *culprits) {
    LLVMBuilderRef builder = emitter->builder;
    if (label) {
        report(emitter, offsetof(TvmKernelContext, bad_label),
               LLVMBuildGlobalString(builder, label, ""));
    }
    if (culprits) {
        report(emitter, offsetof(TvmKernelContext, bad_index),
               first_bad(emitter, culprits[0], is_bad, lanes));
        report(emitter, offsetof(TvmKernelContext, bad_extent),
               first_bad(emitter, culprits[1], is_bad, lanes));
    }
    LLVMBuildRet(builder, tvm_llvm_int32(emitter, status));
}

/* `label` and `culprits` (an index and its extent) may each be NULL. */
static void fail_if(TvmEmitter *emitter, LLVMValueRef is_bad, int lanes, int status,
                    const char *label, const LLVMValueRef *culprits) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMBasicBlockRef failure = tvm_llvm_block(emitter, "failed");
    LLVMBasicBlockRef success = tvm_llvm_block(emitter, "checked");
    LLVMBuildCondBr(builder, tvm_llvm_any_lane(emitter, is_bad), failure, success);
    tvm_llvm_continue_in(emitter, failure);
    if (emitter->gpu)
        tvm_gpu_fail(emitter, status, label, culprits, success);
    else
        fail_on_host(emitter, is_bad, lanes, status, label, culprits);
    tvm_llvm_continue_in(emitter, success);
}

LLVMValueRef tvm_emit_index_check(TvmEmitter *emitter, const TvmCallNode *check,
                                  const LLVMValueRef *args) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef index = args[0], extent = args[1], is_active = args[2];
    LLVMValueRef limit = tvm_llvm_operation(emitter, "llvm.smax",
                                            TVM_VALUES(extent, LLVMConstNull(LLVMTypeOf(extent))));
    LLVMValueRef is_outside = LLVMBuildICmp(builder, LLVMIntUGE, index, limit, "");
    LLVMValueRef is_bad = LLVMBuildAnd(builder, is_active, is_outside, "");
    fail_if(emitter, is_bad, check->header.dtype.lanes, TVM_KERNEL_BAD_INDEX,
            tvm_check_label(check), args);
    if (!emitter->gpu || !emitter->gpu->failed) return index;
    return LLVMBuildSelect(builder, is_bad, LLVMConstNull(LLVMTypeOf(index)), index, "");
}

void tvm_emit_assert(TvmEmitter *emitter, const TvmAssertNode *check) {
    LLVMValueRef culprits[2] = {NULL, NULL};
    tvm_open_region(emitter);
    LLVMValueRef holds = tvm_emit_expr(emitter, check->condition);
    for (int64_t i = 0; i < check->culprits->count; i++)
        culprits[i] = tvm_emit_expr(emitter, tvm_at(check->culprits, i));
    tvm_close_region(emitter);
    fail_if(emitter, LLVMBuildNot(emitter->builder, holds, ""), check->condition->dtype.lanes,
            culprits[0] ? TVM_KERNEL_ASSERT_BAD_INDEX : TVM_KERNEL_ASSERT_FAILED,
            check->message->data, culprits[0] ? culprits : NULL);
}
