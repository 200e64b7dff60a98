/* csrc/codegen/llvm/binary.c: the kinds from Add to Or, but for integer division.
 *
 * The only licence taken with floats is that a product and a sum may round once. */
#include "codegen/llvm/emitter.h"

#include <math.h>

typedef struct Comparison {
    LLVMRealPredicate of_floats;
    LLVMIntPredicate of_signed, of_unsigned;
} Comparison;

static const Comparison comparisons[] = {
    [TVM_NODE_EQ] = {LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ},
    [TVM_NODE_NE] = {LLVMRealUNE, LLVMIntNE, LLVMIntNE},
    [TVM_NODE_LT] = {LLVMRealOLT, LLVMIntSLT, LLVMIntULT},
    [TVM_NODE_LE] = {LLVMRealOLE, LLVMIntSLE, LLVMIntULE},
};

/* a * b + c, a * b - c, c + a * b or c - a * b; NULL if it is none of those. Of two products the
 * later is fused, since a sum that was written out accumulates on the left. */
static LLVMValueRef emit_multiply_add(TvmEmitter *emitter, const TvmBinaryNode *sum) {
    TvmNodeKind kind = tvm_kind(&sum->header);
    bool is_product_last = TVM_IS(Mul, sum->b);
    const TvmMulNode *product = TVM_AS(Mul, is_product_last ? sum->b : sum->a);
    if ((kind != TVM_NODE_Add && kind != TVM_NODE_Sub) || !product) return NULL;

    LLVMValueRef addend = tvm_emit_expr(emitter, is_product_last ? sum->a : sum->b);
    LLVMValueRef a = tvm_emit_expr(emitter, product->a);
    LLVMValueRef b = tvm_emit_expr(emitter, product->b);
    if (kind == TVM_NODE_Sub && is_product_last) a = LLVMBuildFNeg(emitter->builder, a, "");
    if (kind == TVM_NODE_Sub && !is_product_last)
        addend = LLVMBuildFNeg(emitter->builder, addend, "");
    emitter->multiply_adds++;
    return tvm_llvm_operation(emitter, "llvm.fmuladd", TVM_VALUES(a, b, addend));
}

static bool is_never_nan(const TvmExpr *expr) {
    if (TVM_IS(Broadcast, expr)) expr = TVM_CAST(Broadcast, expr)->value;
    return TVM_IS(FloatImm, expr) && !isnan(TVM_CAST(FloatImm, expr)->value);
}

/* `first beats second ? first : second` is one instruction on x86, and keeps a NaN in `second`.
 * Only a NaN in `first` needs more. */
static LLVMValueRef emit_float_extreme(TvmEmitter *emitter, const TvmBinaryNode *binary,
                                       LLVMValueRef a, LLVMValueRef b) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMRealPredicate beats = TVM_IS(Min, &binary->header) ? LLVMRealOLT : LLVMRealOGT;
    LLVMValueRef first = is_never_nan(binary->b) ? b : a;
    LLVMValueRef second = is_never_nan(binary->b) ? a : b;
    LLVMValueRef first_wins = LLVMBuildFCmp(builder, beats, first, second, "");
    LLVMValueRef extreme = LLVMBuildSelect(builder, first_wins, first, second, "");
    if (is_never_nan(binary->a) || is_never_nan(binary->b)) return extreme;
    LLVMValueRef is_nan = LLVMBuildFCmp(builder, LLVMRealUNO, first, first, "");
    return LLVMBuildSelect(builder, is_nan, first, extreme, "");
}

static LLVMValueRef emit_float_floor_mod(TvmEmitter *emitter, LLVMValueRef a, LLVMValueRef b) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef zero = LLVMConstNull(LLVMTypeOf(a));
    LLVMValueRef remainder = LLVMBuildFRem(builder, a, b, "");
    LLVMValueRef is_negative = LLVMBuildFCmp(builder, LLVMRealOLT, remainder, zero, "");
    LLVMValueRef is_positive = LLVMBuildFCmp(builder, LLVMRealOGT, remainder, zero, "");
    LLVMValueRef should_be_negative = LLVMBuildFCmp(builder, LLVMRealOLT, b, zero, "");
    LLVMValueRef is_wrong =
        LLVMBuildSelect(builder, should_be_negative, is_positive, is_negative, "");
    LLVMValueRef corrected = LLVMBuildFAdd(builder, remainder, b, "");
    return LLVMBuildSelect(builder, is_wrong, corrected, remainder, "");
}

static LLVMValueRef emit_float_binary(TvmEmitter *emitter, const TvmBinaryNode *binary) {
    LLVMBuilderRef builder = emitter->builder;
    TvmNodeKind kind = tvm_kind(&binary->header);
    LLVMValueRef fused = emit_multiply_add(emitter, binary);
    if (fused) return fused;
    LLVMValueRef a = tvm_emit_expr(emitter, binary->a);
    LLVMValueRef b = tvm_emit_expr(emitter, binary->b);
    switch (kind) {
    case TVM_NODE_Add: return LLVMBuildFAdd(builder, a, b, "");
    case TVM_NODE_Sub: return LLVMBuildFSub(builder, a, b, "");
    case TVM_NODE_Mul: return LLVMBuildFMul(builder, a, b, "");
    case TVM_NODE_Div: return LLVMBuildFDiv(builder, a, b, "");
    case TVM_NODE_Mod: return LLVMBuildFRem(builder, a, b, "");
    case TVM_NODE_FloorDiv:
        return tvm_llvm_operation(emitter, "llvm.floor",
                                  TVM_VALUES(LLVMBuildFDiv(builder, a, b, "")));
    case TVM_NODE_FloorMod: return emit_float_floor_mod(emitter, a, b);
    case TVM_NODE_Min:
    case TVM_NODE_Max: return emit_float_extreme(emitter, binary, a, b);
    default: return LLVMBuildFCmp(builder, comparisons[kind].of_floats, a, b, "");
    }
}

static LLVMValueRef emit_integer_binary(TvmEmitter *emitter, const TvmBinaryNode *binary) {
    LLVMBuilderRef builder = emitter->builder;
    TvmNodeKind kind = tvm_kind(&binary->header);
    if (kind >= TVM_NODE_Div && kind <= TVM_NODE_FloorMod)
        return tvm_emit_integer_division(emitter, binary);
    bool is_signed = binary->a->dtype.code == kDLInt;
    LLVMValueRef a = tvm_emit_expr(emitter, binary->a);
    LLVMValueRef b = tvm_emit_expr(emitter, binary->b);
    switch (kind) {
    case TVM_NODE_Add: return LLVMBuildAdd(builder, a, b, "");
    case TVM_NODE_Sub: return LLVMBuildSub(builder, a, b, "");
    case TVM_NODE_Mul: return LLVMBuildMul(builder, a, b, "");
    case TVM_NODE_Min:
        return tvm_llvm_operation(emitter, is_signed ? "llvm.smin" : "llvm.umin", TVM_VALUES(a, b));
    case TVM_NODE_Max:
        return tvm_llvm_operation(emitter, is_signed ? "llvm.smax" : "llvm.umax", TVM_VALUES(a, b));
    case TVM_NODE_And: return LLVMBuildAnd(builder, a, b, "");
    case TVM_NODE_Or: return LLVMBuildOr(builder, a, b, "");
    default: {
        Comparison comparison = comparisons[kind];
        return LLVMBuildICmp(builder, is_signed ? comparison.of_signed : comparison.of_unsigned, a,
                             b, "");
    }
    }
}

LLVMValueRef tvm_emit_binary(TvmEmitter *emitter, const TvmBinaryNode *binary) {
    DLDataType dtype = binary->a->dtype;
    if (tvm_is_half(dtype))
        tvm_raise("arithmetic in %s must be expanded before code generation",
                  tvm_dtype_text(dtype));
    return tvm_is_float(dtype) ? emit_float_binary(emitter, binary)
                               : emit_integer_binary(emitter, binary);
}
