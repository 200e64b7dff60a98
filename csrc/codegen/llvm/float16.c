/* csrc/codegen/llvm/float16.c: float16 and bfloat16 to and from wider floats, on any processor.
 *
 * Where there is no instruction LLVM would call a helper that the process may lack, so the
 * conversion is spelled out on the bits. All round to nearest even. */
#include "codegen/llvm/emitter.h"

enum {
    FLOAT32_MAGNITUDE = 0x7fffffff,
    FLOAT32_INFINITY = 0x7f800000,
    FLOAT32_ONE_HALF = 0x3f000000,
    FLOAT16_SIGN = 0x8000,
    FLOAT16_MAGNITUDE = 0x7fff,
    FLOAT16_INFINITY = 0x7c00,
    FLOAT16_NAN = 0x7e00,
    FLOAT16_SMALLEST_NORMAL = 0x0400,
    BFLOAT16_QUIET_BIT = 0x0040,
    FLOAT16_DROPPED_BITS = 13,
    BFLOAT16_DROPPED_BITS = 16,
    /* What a float32's exponent has more than that of the same float16. */
    EXPONENT_BIAS_GAP = (127 - 15) << 23,
};

static bool target_converts_float16(TvmEmitter *emitter) {
    if (emitter->converts_float16 < 0) {
        TvmMachine machine = tvm_machine_of(emitter->target);
        emitter->converts_float16 =
            (int8_t)tvm_machine_has(machine, tvm_machine_architecture(machine)->float16_feature);
    }
    return emitter->converts_float16;
}

static LLVMTypeRef native_half_type(TvmEmitter *emitter, int lanes) {
    LLVMTypeRef half = LLVMHalfTypeInContext(emitter->context);
    return lanes == 1 ? half : LLVMVectorType(half, (unsigned)lanes);
}

static LLVMValueRef apply(TvmEmitter *emitter, LLVMOpcode opcode, LLVMValueRef bits,
                          int64_t constant) {
    return LLVMBuildBinOp(emitter->builder, opcode, bits,
                          tvm_llvm_integer(LLVMTypeOf(bits), constant), "");
}

/* magnitude < limit ? below : otherwise */
static LLVMValueRef pick(TvmEmitter *emitter, LLVMValueRef magnitude, int64_t limit,
                         LLVMValueRef below, LLVMValueRef otherwise) {
    LLVMValueRef is_below = LLVMBuildICmp(emitter->builder, LLVMIntSLT, magnitude,
                                          tvm_llvm_integer(LLVMTypeOf(magnitude), limit), "");
    return LLVMBuildSelect(emitter->builder, is_below, below, otherwise, "");
}

static LLVMValueRef widen_float16_bits(TvmEmitter *emitter, LLVMValueRef bits, LLVMTypeRef real) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef magnitude = apply(emitter, LLVMAnd, bits, FLOAT16_MAGNITUDE);
    LLVMValueRef shifted = apply(emitter, LLVMShl, magnitude, FLOAT16_DROPPED_BITS);
    LLVMValueRef normal = apply(emitter, LLVMAdd, shifted, EXPONENT_BIAS_GAP);
    LLVMValueRef not_finite = apply(emitter, LLVMOr, shifted, FLOAT32_INFINITY);
    LLVMValueRef tiny = LLVMBuildFMul(builder, LLVMBuildSIToFP(builder, magnitude, real, ""),
                                      LLVMConstReal(real, 0x1p-24), "");
    LLVMValueRef subnormal = LLVMBuildBitCast(builder, tiny, LLVMTypeOf(bits), "");

    LLVMValueRef result = pick(emitter, magnitude, FLOAT16_INFINITY, normal, not_finite);
    result = pick(emitter, magnitude, FLOAT16_SMALLEST_NORMAL, subnormal, result);
    LLVMValueRef sign = apply(emitter, LLVMShl, apply(emitter, LLVMAnd, bits, FLOAT16_SIGN), 16);
    return LLVMBuildOr(builder, result, sign, "");
}

LLVMValueRef tvm_emit_half_to_float32(TvmEmitter *emitter, LLVMValueRef value, DLDataType half) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef real = tvm_llvm_type(emitter, tvm_with_lanes(TVM_FLOAT32, half.lanes));
    if (half.code == kDLFloat && target_converts_float16(emitter)) {
        value = LLVMBuildBitCast(builder, value, native_half_type(emitter, half.lanes), "");
        /* Unfrozen, LLVM narrows the arithmetic that follows to halves, and then does it by lanes.
         */
        return LLVMBuildFreeze(builder, LLVMBuildFPExt(builder, value, real, ""), "");
    }
    LLVMTypeRef word = tvm_llvm_type(emitter, tvm_with_lanes(TVM_INT32, half.lanes));
    LLVMValueRef bits = LLVMBuildZExt(builder, value, word, "");
    bits = half.code == kDLFloat ? widen_float16_bits(emitter, bits, real)
                                 : apply(emitter, LLVMShl, bits, BFLOAT16_DROPPED_BITS);
    return LLVMBuildBitCast(builder, bits, real, "");
}

static LLVMValueRef shift_rounding_to_even(TvmEmitter *emitter, LLVMValueRef bits, int count) {
    LLVMValueRef is_odd = apply(emitter, LLVMAnd, apply(emitter, LLVMLShr, bits, count), 1);
    LLVMValueRef nearly_half = apply(emitter, LLVMAdd, bits, (1 << (count - 1)) - 1);
    return apply(emitter, LLVMLShr, LLVMBuildAdd(emitter->builder, nearly_half, is_odd, ""), count);
}

static LLVMValueRef narrow_to_bfloat16_bits(TvmEmitter *emitter, LLVMValueRef bits) {
    LLVMValueRef truncated = apply(emitter, LLVMLShr, bits, BFLOAT16_DROPPED_BITS);
    return pick(emitter, apply(emitter, LLVMAnd, bits, FLOAT32_MAGNITUDE), FLOAT32_INFINITY + 1,
                shift_rounding_to_even(emitter, bits, BFLOAT16_DROPPED_BITS),
                apply(emitter, LLVMOr, truncated, BFLOAT16_QUIET_BIT));
}

static LLVMValueRef narrow_to_float16_bits(TvmEmitter *emitter, LLVMValueRef bits,
                                           LLVMTypeRef real) {
    enum {
        FIRST_NORMAL = EXPONENT_BIAS_GAP + (FLOAT16_SMALLEST_NORMAL << FLOAT16_DROPPED_BITS),
        FIRST_TOO_LARGE = EXPONENT_BIAS_GAP + (FLOAT16_INFINITY << FLOAT16_DROPPED_BITS),
    };
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef word = LLVMTypeOf(bits);
    LLVMValueRef magnitude = apply(emitter, LLVMAnd, bits, FLOAT32_MAGNITUDE);
    LLVMValueRef normal = shift_rounding_to_even(
        emitter, apply(emitter, LLVMSub, magnitude, EXPONENT_BIAS_GAP), FLOAT16_DROPPED_BITS);
    /* Floats just above 0.5 are as far apart as subnormal float16s, so adding it rounds. */
    LLVMValueRef raised = LLVMBuildFAdd(builder, LLVMBuildBitCast(builder, magnitude, real, ""),
                                        LLVMConstReal(real, 0.5), "");
    LLVMValueRef subnormal =
        apply(emitter, LLVMSub, LLVMBuildBitCast(builder, raised, word, ""), FLOAT32_ONE_HALF);

    LLVMValueRef result =
        pick(emitter, magnitude, FLOAT32_INFINITY + 1, tvm_llvm_integer(word, FLOAT16_INFINITY),
             tvm_llvm_integer(word, FLOAT16_NAN));
    result = pick(emitter, magnitude, FIRST_TOO_LARGE, normal, result);
    result = pick(emitter, magnitude, FIRST_NORMAL, subnormal, result);
    LLVMValueRef sign = apply(emitter, LLVMAnd, apply(emitter, LLVMLShr, bits, 16), FLOAT16_SIGN);
    return LLVMBuildOr(builder, result, sign, "");
}

/* Truncates a float64, and sets the last bit if anything was lost. Rounding that again to fewer
 * bits gives what rounding the float64 would; rounding to nearest twice does not. */
static LLVMValueRef round_to_odd_float32(TvmEmitter *emitter, LLVMValueRef value, LLVMTypeRef real,
                                         LLVMTypeRef word) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef nearest = LLVMBuildFPTrunc(builder, value, real, "");
    LLVMValueRef kept = LLVMBuildFPExt(builder, nearest, LLVMTypeOf(value), "");
    LLVMValueRef kept_size = tvm_llvm_operation(emitter, "llvm.fabs", TVM_VALUES(kept));
    LLVMValueRef size = tvm_llvm_operation(emitter, "llvm.fabs", TVM_VALUES(value));
    LLVMValueRef grew = LLVMBuildFCmp(builder, LLVMRealOGT, kept_size, size, "");
    LLVMValueRef is_inexact = LLVMBuildFCmp(builder, LLVMRealONE, kept, value, "");
    LLVMValueRef bits = LLVMBuildBitCast(builder, nearest, word, "");
    bits = LLVMBuildSub(builder, bits, LLVMBuildZExt(builder, grew, word, ""), "");
    bits = LLVMBuildOr(builder, bits, LLVMBuildZExt(builder, is_inexact, word, ""), "");
    return LLVMBuildBitCast(builder, bits, real, "");
}

LLVMValueRef tvm_emit_float_to_half(TvmEmitter *emitter, LLVMValueRef value, DLDataType from,
                                    DLDataType half) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef real = tvm_llvm_type(emitter, tvm_with_lanes(TVM_FLOAT32, half.lanes));
    LLVMTypeRef word = tvm_llvm_type(emitter, tvm_with_lanes(TVM_INT32, half.lanes));
    if (from.bits == 64) value = round_to_odd_float32(emitter, value, real, word);
    if (half.code == kDLFloat && target_converts_float16(emitter)) {
        value = LLVMBuildFPTrunc(builder, value, native_half_type(emitter, half.lanes), "");
        return LLVMBuildBitCast(builder, value, tvm_llvm_type(emitter, half), "");
    }
    LLVMValueRef bits = LLVMBuildBitCast(builder, value, word, "");
    bits = half.code == kDLFloat ? narrow_to_float16_bits(emitter, bits, real)
                                 : narrow_to_bfloat16_bits(emitter, bits);
    return LLVMBuildTrunc(builder, bits, tvm_llvm_type(emitter, half), "");
}
