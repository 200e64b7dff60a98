/* csrc/codegen/llvm/foreign.c: calls of registered functions, C functions and LLVM's intrinsics. */
#include "codegen/llvm/address.h"

#include "codegen/callees.h"
#include "runtime/kernel.h"

static LLVMValueRef emit_text(TvmEmitter *emitter, const TvmString *text) {
    return LLVMBuildGlobalString(emitter->builder, text->data, "");
}

static LLVMValueRef emit_argument(TvmEmitter *emitter, TvmNode *argument) {
    if (TVM_IS(Text, argument)) return emit_text(emitter, TVM_CAST(Text, argument)->text);
    if (!TVM_IS(Address, argument)) return tvm_emit_expr(emitter, argument);
    const TvmLoadNode *load = TVM_AS(Load, TVM_CAST(Address, argument)->element);
    if (!load) tvm_raise("%s is not the address of an element", tvm_node_text(argument));
    return tvm_element_address(emitter, load->buffer, load->indices);
}

/* ---- Registered functions ---- */

static LLVMValueRef value_member(TvmEmitter *emitter, LLVMValueRef values, int64_t index,
                                 size_t offset) {
    LLVMValueRef bytes =
        tvm_llvm_int64(emitter, index * (int64_t)sizeof(TvmValue) + (int64_t)offset);
    return LLVMBuildInBoundsGEP2(emitter->builder, LLVMInt8TypeInContext(emitter->context), values,
                                 &bytes, 1, "");
}

static void store_value(TvmEmitter *emitter, LLVMValueRef values, int64_t index, int32_t type,
                        LLVMValueRef payload) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMBuildStore(builder, tvm_llvm_int32(emitter, type),
                   value_member(emitter, values, index, offsetof(TvmValue, type)));
    LLVMBuildStore(builder, tvm_llvm_int32(emitter, 0),
                   value_member(emitter, values, index, offsetof(TvmValue, zero)));
    LLVMBuildStore(builder, payload,
                   value_member(emitter, values, index, offsetof(TvmValue, as_int)));
}

static void pack_argument(TvmEmitter *emitter, LLVMValueRef values, int64_t index,
                          TvmNode *argument) {
    int32_t type = TVM_IS(Text, argument) ? TVM_TYPE_STRING : TVM_TYPE_POINTER;
    if (tvm_is_expr(argument)) {
        type = tvm_packed_type(argument->dtype);
        argument = tvm_packed_scalar(tvm_llvm_abilities(emitter), argument);
    }
    store_value(emitter, values, index, type, emit_argument(emitter, argument));
}

/* The result goes in the array after the arguments. */
static LLVMValueRef emit_packed(TvmEmitter *emitter, const TvmForeignNode *call) {
    LLVMBuilderRef builder = emitter->builder;
    const TvmExpr *expr = &call->header;
    int64_t count = call->args->count, words = sizeof(TvmValue) / sizeof(int64_t);
    LLVMValueRef values =
        tvm_llvm_stack_array(emitter, tvm_llvm_type(emitter, TVM_INDEX), (count + 1) * words);
    for (int64_t i = 0; i < count; i++)
        pack_argument(emitter, values, i, tvm_at(call->args, i));
    int32_t wanted = call->is_void ? TVM_TYPE_NONE : tvm_packed_type(expr->dtype);
    store_value(emitter, values, count, wanted, tvm_llvm_int64(emitter, 0));

    LLVMValueRef args[] = {emit_text(emitter, call->callee), values, tvm_llvm_int32(emitter, count),
                           value_member(emitter, values, count, 0)};
    tvm_emit_context_call(emitter, offsetof(TvmKernelContext, call), args,
                          sizeof args / sizeof(LLVMValueRef));
    LLVMValueRef result =
        LLVMBuildLoad2(builder, tvm_llvm_type(emitter, TVM_INDEX),
                       value_member(emitter, values, count, offsetof(TvmValue, as_int)), "");
    return tvm_emit_unpacked(emitter, expr->dtype, result);
}

/* ---- Direct calls ---- */

static LLVMTypeRef result_type(const TvmEmitter *emitter, const TvmForeignNode *call) {
    if (call->is_void) return LLVMVoidTypeInContext(emitter->context);
    bool is_c = call->linkage == TVM_LINK_EXTERN;
    return (is_c ? tvm_llvm_memory_type : tvm_llvm_type)(emitter, call->header.dtype);
}

/* Each call has its own type, so two may disagree about one function, as they may in C. */
static LLVMValueRef declare_extern(TvmEmitter *emitter, const char *name, LLVMTypeRef type) {
    LLVMValueRef function = LLVMGetNamedFunction(emitter->module, name);
    if (function) return function;
    function = LLVMAddFunction(emitter->module, name, type);
    tvm_llvm_add_attribute(emitter, function, LLVMAttributeFunctionIndex, "nobuiltin");
    return function;
}

static LLVMValueRef emit_direct(TvmEmitter *emitter, const TvmForeignNode *call) {
    bool is_c = call->linkage == TVM_LINK_EXTERN;
    unsigned count = (unsigned)call->args->count;
    LLVMValueRef *args = TVM_ALLOCATE(LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++) {
        TvmNode *argument = tvm_at(call->args, i);
        args[i] = emit_argument(emitter, is_c ? tvm_extern_argument(argument) : argument);
    }
    LLVMTypeRef type = tvm_llvm_function_type(result_type(emitter, call), args, count);
    LLVMValueRef function =
        is_c ? declare_extern(emitter, call->callee->data, type)
             : tvm_llvm_declare_intrinsic(emitter, call->callee->data, type, args);
    LLVMValueRef result = LLVMBuildCall2(emitter->builder, type, function, args, count, "");
    if (call->is_void) return tvm_llvm_int32(emitter, 0);
    bool is_byte = is_c && call->header.dtype.code == TVM_DTYPE_BOOL;
    return is_byte ? LLVMBuildIsNotNull(emitter->builder, result, "") : result;
}

LLVMValueRef tvm_emit_foreign(TvmEmitter *emitter, const TvmForeignNode *call) {
    return (call->linkage == TVM_LINK_PACKED ? emit_packed : emit_direct)(emitter, call);
}
