/* csrc/codegen/llvm/intrinsic.c: declares an intrinsic that a user names, from the types of a call.
 *
 *   llvm.ctlz, i32 (i32, i1)   is   llvm.ctlz.i32
 *
 * Only the overloaded types go into the name. LLVM-C does not say which those are, but its verifier
 * does, so the call is first tried in a module of its own. */
#include "codegen/llvm/emitter.h"

#include <llvm-c/Analysis.h>
#include <string.h>

/* The verifier's complaint about such a call, which is empty if it has none. */
static const char *try_call(const TvmEmitter *emitter, const char *name, LLVMTypeRef type,
                            const LLVMValueRef *args) {
    unsigned count = LLVMCountParamTypes(type);
    LLVMValueRef *operands = TVM_ALLOCATE(LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++) {
        /* Some operands must be constants. Only a plain number belongs to no module. */
        bool is_number = LLVMIsAConstantInt(args[i]) || LLVMIsAConstantFP(args[i]);
        operands[i] = is_number ? args[i] : LLVMGetUndef(LLVMTypeOf(args[i]));
    }
    LLVMContextRef context = emitter->context;
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext("trial", context);
    LLVMTypeRef caller_type = LLVMFunctionType(LLVMVoidTypeInContext(context), NULL, 0, false);
    LLVMValueRef caller = LLVMAddFunction(module, "caller", caller_type);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, caller, ""));
    LLVMBuildCall2(builder, type, LLVMAddFunction(module, name, type), operands, count, "");
    LLVMBuildRetVoid(builder);
    LLVMDisposeBuilder(builder);
    char *report = NULL;
    LLVMVerifyModule(module, LLVMReturnStatusAction, &report);
    LLVMDisposeModule(module);
    return tvm_llvm_text(report);
}

static const char *first_line(const char *text) {
    return tvm_format("%.*s", (int)strcspn(text, "\n"), text);
}

LLVMValueRef tvm_llvm_declare_intrinsic(TvmEmitter *emitter, const char *name, LLVMTypeRef type,
                                        const LLVMValueRef *args) {
    static const char correction[] = "Should be: ";
    bool has_prefix = strncmp(name, "llvm.", strlen("llvm.")) == 0;
    if (!has_prefix || !LLVMLookupIntrinsicID(name, strlen(name)))
        tvm_raise("LLVM has no intrinsic '%s'", name);
    const char *full_name = name, *complaint = try_call(emitter, name, type, args);
    const char *advice = strstr(complaint, correction);
    if (advice) {
        full_name = first_line(advice + strlen(correction));
        complaint = try_call(emitter, full_name, type, args);
    }
    if (*complaint) {
        tvm_raise("the intrinsic '%s' cannot be called as %s: %s", name,
                  tvm_llvm_text(LLVMPrintTypeToString(type)), first_line(complaint));
    }
    LLVMValueRef function = LLVMGetNamedFunction(emitter->module, full_name);
    return function ? function : LLVMAddFunction(emitter->module, full_name, type);
}
