/* csrc/codegen/llvm/expr.c: expressions as LLVM values: the simple kinds, and sharing. */
#include "codegen/llvm/gpu.h"

void tvm_open_region(TvmEmitter *emitter) {
    tvm_sharing_open(emitter->frame.sharing);
}

void tvm_close_region(TvmEmitter *emitter) {
    tvm_sharing_close(emitter->frame.sharing);
}

LLVMValueRef tvm_emit_isolated(TvmEmitter *emitter, TvmExpr *expr) {
    tvm_open_region(emitter);
    LLVMValueRef value = tvm_emit_expr(emitter, expr);
    tvm_close_region(emitter);
    return value;
}

LLVMValueRef tvm_binding(const TvmEmitter *emitter, const TvmNode *unique) {
    return tvm_defined(emitter->kernel, emitter->frame.bindings, unique);
}

bool tvm_reads_memory(TvmEmitter *emitter, TvmExpr *expr) {
    return tvm_sharing_reads_memory(emitter->frame.sharing, expr);
}

static LLVMValueRef emit_float(TvmEmitter *emitter, const TvmFloatImmNode *constant) {
    DLDataType dtype = constant->header.dtype;
    LLVMTypeRef type = tvm_llvm_type(emitter, dtype);
    if (!tvm_is_half(dtype)) return LLVMConstReal(type, constant->value);
    uint16_t bits = 0;
    tvm_element_store(tvm_with_lanes(dtype, 1), &bits, tvm_value_float(constant->value));
    return tvm_llvm_integer(type, bits);
}

static LLVMValueRef emit_bind(TvmEmitter *emitter, const TvmBindNode *bind) {
    tvm_table_set(emitter->frame.bindings, bind->var, tvm_emit_expr(emitter, bind->value));
    tvm_sharing_bind(emitter->frame.sharing, bind->var);
    LLVMValueRef result = tvm_emit_expr(emitter, bind->body);
    tvm_table_set(emitter->frame.bindings, bind->var, NULL);
    return result;
}

static LLVMValueRef emit_ramp(TvmEmitter *emitter, const TvmRampNode *ramp) {
    int lanes = ramp->header.dtype.lanes;
    LLVMValueRef base = tvm_emit_expr(emitter, ramp->base);
    LLVMValueRef distances =
        tvm_llvm_multiples(emitter, tvm_emit_expr(emitter, ramp->stride), lanes);
    return LLVMBuildAdd(emitter->builder, tvm_llvm_splat(emitter, base, lanes), distances, "");
}

static LLVMValueRef emit_compound(TvmEmitter *emitter, TvmExpr *expr) {
    LLVMValueRef idiom = emitter->gpu ? NULL : tvm_emit_idiom(emitter, expr);
    if (idiom) return idiom;
    if (tvm_as_binary(expr)) return tvm_emit_binary(emitter, tvm_as_binary(expr));
    switch (tvm_kind(expr)) {
    case TVM_NODE_Not:
        return LLVMBuildNot(emitter->builder, tvm_emit_expr(emitter, TVM_CAST(Not, expr)->a), "");
    case TVM_NODE_Cast: return tvm_emit_cast(emitter, TVM_CAST(Cast, expr));
    case TVM_NODE_Broadcast:
        return tvm_llvm_splat(emitter, tvm_emit_expr(emitter, TVM_CAST(Broadcast, expr)->value),
                              expr->dtype.lanes);
    case TVM_NODE_Select: return tvm_emit_select(emitter, TVM_CAST(Select, expr));
    case TVM_NODE_Call: return tvm_emit_call(emitter, TVM_CAST(Call, expr));
    case TVM_NODE_Foreign: return tvm_emit_foreign(emitter, TVM_CAST(Foreign, expr));
    case TVM_NODE_Bind: return emit_bind(emitter, TVM_CAST(Bind, expr));
    case TVM_NODE_Ramp: return emit_ramp(emitter, TVM_CAST(Ramp, expr));
    case TVM_NODE_Load:
        return (emitter->gpu ? tvm_gpu_load : tvm_emit_load)(emitter, TVM_CAST(Load, expr));
    default: tvm_raise("cannot generate code for a %s", tvm_kind_name(tvm_kind(expr)));
    }
}

LLVMValueRef tvm_emit_expr(TvmEmitter *emitter, TvmExpr *expr) {
    if (TVM_IS(Var, expr)) return tvm_binding(emitter, expr);
    if (TVM_IS(IntImm, expr))
        return tvm_llvm_integer(tvm_llvm_type(emitter, expr->dtype), TVM_CAST(IntImm, expr)->value);
    if (TVM_IS(FloatImm, expr)) return emit_float(emitter, TVM_CAST(FloatImm, expr));

    LLVMValueRef value = tvm_sharing_find(emitter->frame.sharing, expr);
    if (value) return value;
    tvm_check_depth();
    value = emit_compound(emitter, expr);
    tvm_sharing_remember(emitter->frame.sharing, expr, value);
    return value;
}
