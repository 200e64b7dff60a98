/* csrc/codegen/llvm/call.c: our intrinsics, as instructions, LLVM's intrinsics or calls of libm. */
#include "codegen/llvm/emitter.h"

enum { MOST_ARGS = 3 };

/* How a function of floats is computed: by one of the two. */
typedef struct FloatFunction {
    const char *intrinsic;
    const char *in_libm;
} FloatFunction;

static const FloatFunction float_functions[] = {
    [TVM_CALL_ABS] = {.intrinsic = "llvm.fabs"},
    [TVM_CALL_FLOOR] = {.intrinsic = "llvm.floor"},
    [TVM_CALL_CEIL] = {.intrinsic = "llvm.ceil"},
    [TVM_CALL_TRUNC] = {.intrinsic = "llvm.trunc"},
    [TVM_CALL_ROUND] = {.intrinsic = "llvm.round"},
    [TVM_CALL_NEARBYINT] = {.intrinsic = "llvm.nearbyint"},
    [TVM_CALL_SQRT] = {.intrinsic = "llvm.sqrt"},
    [TVM_CALL_FMA] = {.intrinsic = "llvm.fmuladd"},
    [TVM_CALL_LIBM_EXP] = {.in_libm = "exp"},
    [TVM_CALL_LIBM_LOG] = {.in_libm = "log"},
    [TVM_CALL_EXP] = {.in_libm = "exp"},
    [TVM_CALL_LOG] = {.in_libm = "log"},
    [TVM_CALL_TANH] = {.in_libm = "tanh"},
    [TVM_CALL_ERF] = {.in_libm = "erf"},
    [TVM_CALL_SIN] = {.in_libm = "sin"},
    [TVM_CALL_COS] = {.in_libm = "cos"},
    [TVM_CALL_EXP2] = {.in_libm = "exp2"},
    [TVM_CALL_EXP10] = {.in_libm = "exp10"},
    [TVM_CALL_EXPM1] = {.in_libm = "expm1"},
    [TVM_CALL_LOG2] = {.in_libm = "log2"},
    [TVM_CALL_LOG10] = {.in_libm = "log10"},
    [TVM_CALL_LOG1P] = {.in_libm = "log1p"},
    [TVM_CALL_TAN] = {.in_libm = "tan"},
    [TVM_CALL_SINH] = {.in_libm = "sinh"},
    [TVM_CALL_COSH] = {.in_libm = "cosh"},
    [TVM_CALL_ASIN] = {.in_libm = "asin"},
    [TVM_CALL_ACOS] = {.in_libm = "acos"},
    [TVM_CALL_ATAN] = {.in_libm = "atan"},
    [TVM_CALL_ASINH] = {.in_libm = "asinh"},
    [TVM_CALL_ACOSH] = {.in_libm = "acosh"},
    [TVM_CALL_ATANH] = {.in_libm = "atanh"},
    [TVM_CALL_ATAN2] = {.in_libm = "atan2"},
    [TVM_CALL_HYPOT] = {.in_libm = "hypot"},
    [TVM_CALL_POWER] = {.in_libm = "pow"},
};

static LLVMValueRef declare_libm(TvmEmitter *emitter, const char *name, DLDataType dtype,
                                 unsigned arg_count) {
    const char *symbol = tvm_format("%s%s", name, dtype.bits == 32 ? "f" : "");
    LLVMValueRef function = LLVMGetNamedFunction(emitter->module, symbol);
    if (function) return function;
    LLVMTypeRef real = tvm_llvm_type(emitter, tvm_with_lanes(dtype, 1));
    LLVMTypeRef type = LLVMFunctionType(real, TVM_TYPES(real, real, real), arg_count, false);
    function = LLVMAddFunction(emitter->module, symbol, type);
    /* `memory` with no value is memory(none). `nobuiltin` stops LLVM from swapping in others of
     * the family (exp10, sincos), which not every libm has. */
    static const char *const attributes[] = {"memory", "nounwind", "willreturn", "nobuiltin"};
    for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++)
        tvm_llvm_add_attribute(emitter, function, LLVMAttributeFunctionIndex, attributes[i]);
    return function;
}

static LLVMValueRef call_libm(TvmEmitter *emitter, const char *name, DLDataType dtype,
                              const LLVMValueRef *args) {
    unsigned count = args[1] ? 2 : 1;
    LLVMValueRef function = declare_libm(emitter, name, dtype, count);
    LLVMValueRef result = LLVMGetPoison(tvm_llvm_type(emitter, dtype));
    for (int lane = 0; lane < dtype.lanes; lane++) {
        LLVMValueRef lane_args[2];
        for (unsigned i = 0; i < count; i++)
            lane_args[i] = tvm_llvm_lane(emitter, args[i], lane);
        LLVMValueRef value = LLVMBuildCall2(emitter->builder, LLVMGlobalGetValueType(function),
                                            function, lane_args, count, "");
        result = tvm_llvm_with_lane(emitter, result, lane, value);
    }
    return result;
}

/* NULL if floats have no such function. */
static LLVMValueRef emit_float_call(TvmEmitter *emitter, const TvmCallNode *call,
                                    LLVMValueRef *args) {
    DLDataType dtype = call->header.dtype;
    if (tvm_is_half(dtype) || call->intrinsic > TVM_CALL_FMA) return NULL;
    emitter->multiply_adds += call->intrinsic == TVM_CALL_FMA;
    FloatFunction function = float_functions[call->intrinsic];
    if (function.intrinsic) return tvm_llvm_operation(emitter, function.intrinsic, args);
    return function.in_libm ? call_libm(emitter, function.in_libm, dtype, args) : NULL;
}

/* NULL if integers have no such function. */
static LLVMValueRef emit_integer_call(TvmEmitter *emitter, const TvmCallNode *call,
                                      LLVMValueRef *args) {
    LLVMBuilderRef builder = emitter->builder;
    switch (call->intrinsic) {
    case TVM_CALL_POPCOUNT: return tvm_llvm_operation(emitter, "llvm.ctpop", args);
    case TVM_CALL_CLZ: {
        LLVMValueRef is_never_zero = tvm_llvm_integer(tvm_llvm_type(emitter, TVM_BOOL), false);
        return tvm_llvm_operation(emitter, "llvm.ctlz", TVM_VALUES(args[0], is_never_zero));
    }
    case TVM_CALL_BITWISE_AND: return LLVMBuildAnd(builder, args[0], args[1], "");
    case TVM_CALL_BITWISE_OR: return LLVMBuildOr(builder, args[0], args[1], "");
    case TVM_CALL_BITWISE_XOR: return LLVMBuildXor(builder, args[0], args[1], "");
    case TVM_CALL_SHIFT_LEFT: return LLVMBuildShl(builder, args[0], args[1], "");
    case TVM_CALL_SHIFT_RIGHT:
        return LLVMBuildBinOp(builder, call->header.dtype.code == kDLInt ? LLVMAShr : LLVMLShr,
                              args[0], args[1], "");
    default: return NULL;
    }
}

LLVMValueRef tvm_emit_call(TvmEmitter *emitter, const TvmCallNode *call) {
    DLDataType dtype = call->header.dtype;
    LLVMValueRef args[MOST_ARGS + 1] = {NULL};
    for (int64_t i = 0; i < call->args->count && i < MOST_ARGS; i++)
        args[i] = tvm_emit_expr(emitter, tvm_at(call->args, i));

    if (call->intrinsic == TVM_CALL_REINTERPRET)
        return LLVMBuildBitCast(emitter->builder, args[0], tvm_llvm_type(emitter, dtype), "");
    if (call->intrinsic == TVM_CALL_CHECKED_INDEX) return tvm_emit_index_check(emitter, call, args);
    LLVMValueRef result = tvm_is_float(dtype) ? emit_float_call(emitter, call, args)
                                              : emit_integer_call(emitter, call, args);
    if (!result)
        tvm_raise("cannot generate code for %s in %s", tvm_node_text(&call->header),
                  tvm_dtype_text(dtype));
    return result;
}
