/* csrc/codegen/llvm/cast.c: conversions between dtypes, as tvm_element_store makes them. */
#include "codegen/llvm/emitter.h"

#include <math.h>

/* LLVM's saturating intrinsic would do, but on x86 it goes lane by lane. */
static LLVMValueRef float_to_integer(TvmEmitter *emitter, LLVMValueRef value, DLDataType to) {
    LLVMBuilderRef builder = emitter->builder;
    bool is_signed = to.code == kDLInt;
    int magnitude_bits = to.bits - is_signed;
    int64_t highest = (int64_t)(UINT64_MAX >> (64 - magnitude_bits));
    int64_t lowest = is_signed ? ~highest : 0;

    /* Processors convert to nothing narrower than int32. */
    DLDataType wide = to.bits < 32 ? tvm_with_lanes(TVM_INT32, to.lanes) : to;
    LLVMTypeRef type = tvm_llvm_type(emitter, wide);
    LLVMValueRef result =
        LLVMBuildCast(builder, wide.code == kDLInt ? LLVMFPToSI : LLVMFPToUI, value, type, "");

    LLVMValueRef upper = LLVMConstReal(LLVMTypeOf(value), ldexp(1, magnitude_bits));
    LLVMValueRef lower = LLVMConstReal(LLVMTypeOf(value), (double)lowest);
    LLVMValueRef is_high = LLVMBuildFCmp(builder, LLVMRealOGE, value, upper, "");
    LLVMValueRef is_low = LLVMBuildFCmp(builder, LLVMRealOLE, value, lower, "");
    LLVMValueRef is_nan = LLVMBuildFCmp(builder, LLVMRealUNO, value, value, "");
    result = LLVMBuildSelect(builder, is_high, tvm_llvm_integer(type, highest), result, "");
    result = LLVMBuildSelect(builder, is_low, tvm_llvm_integer(type, lowest), result, "");
    result = LLVMBuildSelect(builder, is_nan, LLVMConstNull(type), result, "");
    return LLVMBuildIntCast2(builder, result, tvm_llvm_type(emitter, to), is_signed, "");
}

/* Folds the bits that a float64 has no room for into the lowest that it has, so that converting
 * is exact, and a later rounding goes the way that the whole integer would. */
static LLVMValueRef fit_in_float64(TvmEmitter *emitter, LLVMValueRef value, bool is_signed) {
    enum { SIGNIFICANT_BITS = 53, LOST_BITS = (1 << (64 - SIGNIFICANT_BITS)) - 1 };
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMValueRef lost_bits = tvm_llvm_integer(type, LOST_BITS);
    LLVMValueRef carry =
        LLVMBuildAdd(builder, LLVMBuildAnd(builder, value, lost_bits, ""), lost_bits, "");
    LLVMValueRef folded = LLVMBuildAnd(builder, LLVMBuildOr(builder, value, carry, ""),
                                       LLVMBuildNot(builder, lost_bits, ""), "");
    LLVMValueRef wraps = tvm_llvm_integer(tvm_llvm_type(emitter, TVM_BOOL), false);
    LLVMValueRef magnitude =
        is_signed ? tvm_llvm_operation(emitter, "llvm.abs", TVM_VALUES(value, wraps)) : value;
    LLVMValueRef limit = tvm_llvm_integer(type, INT64_C(1) << SIGNIFICANT_BITS);
    LLVMValueRef fits = LLVMBuildICmp(builder, LLVMIntULT, magnitude, limit, "");
    return LLVMBuildSelect(builder, fits, value, folded, "");
}

static LLVMValueRef to_half(TvmEmitter *emitter, LLVMValueRef value, DLDataType from,
                            DLDataType to) {
    if (tvm_is_float(from)) return tvm_emit_float_to_half(emitter, value, from, to);
    if (from.bits == 64) value = fit_in_float64(emitter, value, from.code == kDLInt);
    DLDataType exact = tvm_with_lanes(from.bits <= 16 ? TVM_FLOAT32 : TVM_FLOAT64, from.lanes);
    return tvm_emit_float_to_half(emitter, tvm_emit_cast(emitter, value, from, exact), exact, to);
}

LLVMValueRef tvm_emit_cast(TvmEmitter *emitter, LLVMValueRef value, DLDataType from,
                           DLDataType to) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef type = tvm_llvm_type(emitter, to);
    if (tvm_dtype_equal(from, to)) return value;
    if (tvm_is_half(from))
        return tvm_emit_cast(emitter, tvm_emit_half_to_float32(emitter, value, from),
                             tvm_with_lanes(TVM_FLOAT32, from.lanes), to);
    if (tvm_is_half(to)) return to_half(emitter, value, from, to);

    if (tvm_is_float(from)) {
        if (to.code == TVM_DTYPE_BOOL)
            return LLVMBuildFCmp(builder, LLVMRealUNE, value, LLVMConstNull(LLVMTypeOf(value)), "");
        return tvm_is_float(to) ? LLVMBuildFPCast(builder, value, type, "")
                                : float_to_integer(emitter, value, to);
    }
    bool is_signed = from.code == kDLInt;
    if (to.code == TVM_DTYPE_BOOL) return LLVMBuildIsNotNull(builder, value, "");
    if (tvm_is_float(to))
        return LLVMBuildCast(builder, is_signed ? LLVMSIToFP : LLVMUIToFP, value, type, "");
    return LLVMBuildIntCast2(builder, value, type, is_signed, "");
}
