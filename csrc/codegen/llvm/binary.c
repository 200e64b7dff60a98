/* csrc/codegen/llvm/binary.c: the kinds from Add to Or that lowering leaves. */
#include "codegen/llvm/emitter.h"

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

typedef struct Instruction {
    LLVMOpcode of_floats, of_signed, of_unsigned;
} Instruction;

static const Instruction instructions[] = {
    [TVM_NODE_Add] = {LLVMFAdd, LLVMAdd, LLVMAdd},
    [TVM_NODE_Sub] = {LLVMFSub, LLVMSub, LLVMSub},
    [TVM_NODE_Mul] = {LLVMFMul, LLVMMul, LLVMMul},
    [TVM_NODE_Div] = {LLVMFDiv, LLVMSDiv, LLVMUDiv},
    [TVM_NODE_Mod] = {LLVMFRem, LLVMSRem, LLVMURem},
    [TVM_NODE_And] = {.of_unsigned = LLVMAnd},
    [TVM_NODE_Or] = {.of_unsigned = LLVMOr},
};

/* No processor divides vectors of integers. A double's quotient of two 32-bit ones is never rounded
 * across a whole number, so it truncates to the exact one. */
static LLVMValueRef divide_as_doubles(TvmEmitter *emitter, LLVMValueRef a, LLVMValueRef b,
                                      bool is_signed) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef integers = LLVMTypeOf(a);
    LLVMTypeRef doubles =
        LLVMVectorType(LLVMDoubleTypeInContext(emitter->context), LLVMGetVectorSize(integers));
    LLVMOpcode widen = is_signed ? LLVMSIToFP : LLVMUIToFP;
    LLVMValueRef quotient = LLVMBuildFDiv(builder, LLVMBuildCast(builder, widen, a, doubles, ""),
                                          LLVMBuildCast(builder, widen, b, doubles, ""), "");
    return LLVMBuildCast(builder, is_signed ? LLVMFPToSI : LLVMFPToUI, quotient, integers, "");
}

LLVMValueRef tvm_emit_binary(TvmEmitter *emitter, const TvmBinaryNode *binary) {
    LLVMBuilderRef builder = emitter->builder;
    TvmNodeKind kind = tvm_kind(&binary->header);
    bool is_float = tvm_is_float(binary->a->dtype), is_signed = binary->a->dtype.code == kDLInt;
    LLVMValueRef a = tvm_emit_expr(emitter, binary->a);
    LLVMValueRef b = tvm_emit_expr(emitter, binary->b);
    if (kind == TVM_NODE_Min)
        return tvm_llvm_operation(emitter, is_signed ? "llvm.smin" : "llvm.umin", TVM_VALUES(a, b));
    if (kind == TVM_NODE_Max)
        return tvm_llvm_operation(emitter, is_signed ? "llvm.smax" : "llvm.umax", TVM_VALUES(a, b));
    if (kind >= TVM_NODE_EQ && kind <= TVM_NODE_LE) {
        Comparison comparison = comparisons[kind];
        if (is_float) return LLVMBuildFCmp(builder, comparison.of_floats, a, b, "");
        return LLVMBuildICmp(builder, is_signed ? comparison.of_signed : comparison.of_unsigned, a,
                             b, "");
    }
    DLDataType dtype = binary->a->dtype;
    if ((kind == TVM_NODE_Div || kind == TVM_NODE_Mod) && !is_float && dtype.lanes > 1 &&
        dtype.bits <= 32 && !LLVMIsConstant(b) && emitter->target->vector_bytes >= 16) {
        LLVMValueRef quotient = divide_as_doubles(emitter, a, b, is_signed);
        if (kind == TVM_NODE_Div) return quotient;
        return LLVMBuildSub(builder, a, LLVMBuildMul(builder, quotient, b, ""), "");
    }
    Instruction instruction = instructions[kind];
    LLVMOpcode of_integers = is_signed ? instruction.of_signed : instruction.of_unsigned;
    return LLVMBuildBinOp(builder, is_float ? instruction.of_floats : of_integers, a, b, "");
}
