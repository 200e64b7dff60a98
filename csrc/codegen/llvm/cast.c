/* csrc/codegen/llvm/cast.c: the conversions that lowering leaves, each one instruction. */
#include "codegen/llvm/gpu.h"

static bool target_converts_float16(void *data) {
    TvmEmitter *emitter = data;
    if (emitter->converts_float16 < 0) {
        TvmMachine machine = tvm_machine_of(emitter->target);
        const char *feature = tvm_machine_architecture(machine)->float16_feature;
        emitter->converts_float16 = (int8_t)(feature && tvm_machine_has(machine, feature));
    }
    return emitter->converts_float16;
}

TvmAbilities tvm_llvm_abilities(TvmEmitter *emitter) {
    return (TvmAbilities){.converts_float16 = target_converts_float16,
                          .back_end = emitter,
                          .has_byte_dot = emitter->target->byte_dot != TVM_DOT_PLAIN};
}

static LLVMTypeRef native_half_type(TvmEmitter *emitter, int lanes) {
    LLVMTypeRef half = LLVMHalfTypeInContext(emitter->context);
    return lanes == 1 ? half : LLVMVectorType(half, (unsigned)lanes);
}

LLVMValueRef tvm_emit_cast(TvmEmitter *emitter, const TvmCastNode *cast) {
    LLVMBuilderRef builder = emitter->builder;
    DLDataType from = cast->value->dtype, to = cast->header.dtype;
    LLVMValueRef value = tvm_emit_expr(emitter, cast->value);
    LLVMTypeRef type = tvm_llvm_type(emitter, to);
    if (tvm_is_half(from)) {
        value = LLVMBuildBitCast(builder, value, native_half_type(emitter, from.lanes), "");
        value = LLVMBuildFPExt(builder, value, type, "");
        if (emitter->isa && emitter->isa->lacks_arithmetic_fence) return value;
        /* Unfenced, LLVM narrows the arithmetic that follows to halves, and does it by lanes. */
        return tvm_llvm_intrinsic(emitter, "llvm.arithmetic.fence", TVM_TYPES(type),
                                  TVM_VALUES(value));
    }
    if (tvm_is_half(to)) {
        value = LLVMBuildFPTrunc(builder, value, native_half_type(emitter, to.lanes), "");
        return LLVMBuildBitCast(builder, value, type, "");
    }
    LLVMOpcode opcode = LLVMGetCastOpcode(value, from.code == kDLInt, type, to.code == kDLInt);
    return LLVMBuildCast(builder, opcode, value, type, "");
}
