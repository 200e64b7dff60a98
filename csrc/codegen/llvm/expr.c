/* csrc/codegen/llvm/expr.c: expressions as LLVM values: the simple kinds, and sharing. */
#include "codegen/llvm/emitter.h"

#include "ir/visit.h"

typedef struct Emitted {
    LLVMValueRef value;
    const TvmRegion *region;
} Emitted;

void tvm_open_region(TvmEmitter *emitter) {
    TvmRegion *region = TVM_ALLOCATE(TvmRegion, 1);
    *region = (TvmRegion){.outer = emitter->frame.region, .is_open = true};
    emitter->frame.region = region;
}

void tvm_close_region(TvmEmitter *emitter) {
    emitter->frame.region->is_open = false;
    emitter->frame.region = emitter->frame.region->outer;
}

LLVMValueRef tvm_emit_isolated(TvmEmitter *emitter, TvmExpr *expr) {
    tvm_open_region(emitter);
    LLVMValueRef value = tvm_emit_expr(emitter, expr);
    tvm_close_region(emitter);
    return value;
}

LLVMValueRef tvm_binding(const TvmEmitter *emitter, const TvmNode *unique) {
    LLVMValueRef value = tvm_table_get(emitter->frame.bindings, unique);
    if (!value)
        tvm_raise("kernel '%s' uses '%s', which nothing defines", emitter->kernel->name->data,
                  tvm_node_text(unique));
    return value;
}

typedef struct ReadSearch {
    TvmEmitter *emitter;
    bool found;
} ReadSearch;

static void search_child(TvmNode *child, void *data) {
    ReadSearch *search = data;
    search->found = search->found || tvm_reads_memory(search->emitter, child);
}

bool tvm_reads_memory(TvmEmitter *emitter, TvmExpr *expr) {
    static const bool answers[] = {false, true};
    const TvmCallNode *call = TVM_AS(Call, expr);
    if (expr->has_calls) return true;
    if (TVM_IS(Load, expr) || (call && call->intrinsic == TVM_CALL_CHECKED_INDEX)) return true;
    const bool *known = tvm_table_get(emitter->reads_memory, expr);
    if (known) return *known;
    ReadSearch search = {emitter, false};
    tvm_visit_children(expr, search_child, &search);
    tvm_table_set(emitter->reads_memory, expr, &answers[search.found]);
    return search.found;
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
    LLVMValueRef result = tvm_emit_isolated(emitter, bind->body);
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
    if (tvm_as_binary(expr)) return tvm_emit_binary(emitter, tvm_as_binary(expr));
    switch (tvm_kind(expr)) {
    case TVM_NODE_Not:
        return LLVMBuildNot(emitter->builder, tvm_emit_expr(emitter, TVM_CAST(Not, expr)->a), "");
    case TVM_NODE_Cast: {
        TvmExpr *value = TVM_CAST(Cast, expr)->value;
        return tvm_emit_cast(emitter, tvm_emit_expr(emitter, value), value->dtype, expr->dtype);
    }
    case TVM_NODE_Broadcast:
        return tvm_llvm_splat(emitter, tvm_emit_expr(emitter, TVM_CAST(Broadcast, expr)->value),
                              expr->dtype.lanes);
    case TVM_NODE_Select: return tvm_emit_select(emitter, TVM_CAST(Select, expr));
    case TVM_NODE_Call: return tvm_emit_call(emitter, TVM_CAST(Call, expr));
    case TVM_NODE_Foreign: return tvm_emit_foreign(emitter, TVM_CAST(Foreign, expr));
    case TVM_NODE_Bind: return emit_bind(emitter, TVM_CAST(Bind, expr));
    case TVM_NODE_Ramp: return emit_ramp(emitter, TVM_CAST(Ramp, expr));
    case TVM_NODE_Load: return tvm_emit_load(emitter, TVM_CAST(Load, expr));
    default: tvm_raise("cannot generate code for a %s", tvm_kind_name(tvm_kind(expr)));
    }
}

LLVMValueRef tvm_emit_expr(TvmEmitter *emitter, TvmExpr *expr) {
    if (TVM_IS(Var, expr)) return tvm_binding(emitter, expr);
    if (TVM_IS(IntImm, expr))
        return tvm_llvm_integer(tvm_llvm_type(emitter, expr->dtype), TVM_CAST(IntImm, expr)->value);
    if (TVM_IS(FloatImm, expr)) return emit_float(emitter, TVM_CAST(FloatImm, expr));

    Emitted *emitted = tvm_table_get(emitter->frame.emitted, expr);
    if (emitted && emitted->region->is_open) return emitted->value;
    tvm_check_depth();
    LLVMValueRef value = emit_compound(emitter, expr);
    if (!emitted) {
        emitted = TVM_ALLOCATE(Emitted, 1);
        tvm_table_set(emitter->frame.emitted, expr, emitted);
    }
    *emitted = (Emitted){value, emitter->frame.region};
    return value;
}
