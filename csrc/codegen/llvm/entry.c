/* csrc/codegen/llvm/entry.c: functions that the runtime calls: kernels, and their parallel loops.
 *
 *   entry(context, buffers, scalars, begin, end):
 *       return body(context, begin, end, buffers[0], buffers[1], ..., scalars[0], ...)
 *
 * The body is a function of its own because only an argument can be `noalias`. */
#include "codegen/llvm/emitter.h"

#include "runtime/kernel.h"

#include <string.h>

enum { ENTRY_CONTEXT, ENTRY_BUFFERS, ENTRY_SCALARS, ENTRY_BEGIN, ENTRY_END, ENTRY_ARG_COUNT };
enum { BODY_CONTEXT, BODY_BEGIN, BODY_END, BODY_FIRST_INPUT };

static LLVMValueRef slot(TvmEmitter *emitter, LLVMTypeRef type, LLVMValueRef array, int64_t index) {
    LLVMValueRef position = tvm_llvm_int64(emitter, index);
    return LLVMBuildInBoundsGEP2(emitter->builder, type, array, &position, 1, "");
}

static LLVMValueRef load_slot(TvmEmitter *emitter, LLVMTypeRef type, LLVMValueRef array,
                              int64_t index) {
    return LLVMBuildLoad2(emitter->builder, type, slot(emitter, type, array, index), "");
}

static void store_slot(TvmEmitter *emitter, LLVMValueRef value, LLVMValueRef array, int64_t index) {
    LLVMBuildStore(emitter->builder, value, slot(emitter, LLVMTypeOf(value), array, index));
}

LLVMTypeRef tvm_llvm_function_type(LLVMTypeRef result, const LLVMValueRef *args, unsigned count) {
    LLVMTypeRef *types = TVM_ALLOCATE(LLVMTypeRef, count);
    for (unsigned i = 0; i < count; i++)
        types[i] = LLVMTypeOf(args[i]);
    return LLVMFunctionType(result, types, count, false);
}

static LLVMValueRef add_function(TvmEmitter *emitter, const char *symbol, LLVMTypeRef type) {
    LLVMValueRef function = LLVMAddFunction(emitter->module, symbol, type);
    tvm_llvm_add_attribute(emitter, function, LLVMAttributeFunctionIndex, "nounwind");
    /* Unwind tables that hold at every instruction, since a profiler may stop at any. */
    enum { ASYNCHRONOUS = 2 };
    unsigned tables = LLVMGetEnumAttributeKindForName("uwtable", strlen("uwtable"));
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            LLVMCreateEnumAttribute(emitter->context, tables, ASYNCHRONOUS));
    return function;
}

static void begin_function(TvmEmitter *emitter, LLVMValueRef function) {
    LLVMPositionBuilderAtEnd(emitter->builder,
                             LLVMAppendBasicBlockInContext(emitter->context, function, "start"));
    tvm_lines_enter_function(emitter, function);
}

static const char *symbol_after(LLVMValueRef function, const char *suffix) {
    size_t length = 0;
    return tvm_format("%s_%s", LLVMGetValueName2(function, &length), suffix);
}

/* Fills in the entry, and declares the body that it calls. */
static LLVMValueRef emit_unpacking(TvmEmitter *emitter, LLVMValueRef entry, TvmInputs inputs) {
    begin_function(emitter, entry);
    LLVMValueRef *args = TVM_ALLOCATE(LLVMValueRef, BODY_FIRST_INPUT + inputs.buffers->count +
                                                        inputs.scalars->count);
    args[BODY_CONTEXT] = LLVMGetParam(entry, ENTRY_CONTEXT);
    args[BODY_BEGIN] = LLVMGetParam(entry, ENTRY_BEGIN);
    args[BODY_END] = LLVMGetParam(entry, ENTRY_END);
    unsigned count = BODY_FIRST_INPUT;
    for (int64_t i = 0; i < inputs.buffers->count; i++)
        args[count++] = load_slot(emitter, tvm_llvm_pointer_type(emitter),
                                  LLVMGetParam(entry, ENTRY_BUFFERS), i);
    for (int64_t i = 0; i < inputs.scalars->count; i++)
        args[count++] = load_slot(emitter, tvm_llvm_type(emitter, TVM_INDEX),
                                  LLVMGetParam(entry, ENTRY_SCALARS), i);
    LLVMTypeRef type = tvm_llvm_function_type(tvm_llvm_type(emitter, TVM_INT32), args, count);
    LLVMValueRef body = add_function(emitter, symbol_after(entry, "body"), type);
    LLVMSetLinkage(body, LLVMInternalLinkage);
    LLVMValueRef status = LLVMBuildCall2(emitter->builder, type, body, args, count, "");
    LLVMSetTailCall(status, true);
    LLVMBuildRet(emitter->builder, status);
    return body;
}

LLVMValueRef tvm_emit_unpacked(TvmEmitter *emitter, DLDataType dtype, LLVMValueRef word) {
    TvmExpr *var = tvm_var("word", TVM_INDEX);
    tvm_table_set(emitter->frame.bindings, var, word);
    return tvm_emit_isolated(emitter, tvm_unpacked_scalar(tvm_llvm_abilities(emitter), dtype, var));
}

static void bind_inputs(TvmEmitter *emitter, TvmInputs inputs) {
    LLVMValueRef body = emitter->frame.function;
    unsigned position = BODY_FIRST_INPUT;
    for (int64_t i = 0; i < inputs.buffers->count; i++, position++) {
        const TvmNode *buffer = inputs.buffers->items[i];
        tvm_table_set(emitter->frame.bindings, buffer, LLVMGetParam(body, position));
        if (!tvm_may_be_in_place(emitter->kernel, buffer))
            tvm_llvm_add_attribute(emitter, body, position + 1, "noalias"); /* counts from 1 */
    }
    for (int64_t i = 0; i < inputs.scalars->count; i++, position++) {
        const TvmExpr *scalar = inputs.scalars->items[i];
        LLVMValueRef value =
            tvm_emit_unpacked(emitter, scalar->dtype, LLVMGetParam(body, position));
        tvm_table_set(emitter->frame.bindings, scalar, value);
    }
}

/* The iterations of a parallel loop are the tasks. Any other statement is the only one. */
static void emit_tasks(TvmEmitter *emitter, TvmStmt *statement) {
    LLVMBuilderRef builder = emitter->builder;
    const TvmForNode *loop = tvm_as_tasks(statement);
    emitter->frame.is_parallel = loop != NULL;
    if (!loop) {
        tvm_emit_statement(emitter, statement);
        return;
    }
    tvm_lines_enter_statement(emitter, statement);
    LLVMValueRef min = tvm_emit_isolated(emitter, loop->min);
    LLVMValueRef begin = LLVMGetParam(emitter->frame.function, BODY_BEGIN);
    LLVMValueRef end = LLVMGetParam(emitter->frame.function, BODY_END);
    begin = LLVMBuildNSWAdd(builder, min, begin, "");
    tvm_emit_iterations(emitter, loop, begin, LLVMBuildNSWAdd(builder, min, end, ""));
}

static LLVMValueRef emit_entry(TvmEmitter *emitter, const char *symbol, TvmInputs inputs,
                               TvmStmt *statement) {
    LLVMTypeRef pointer = tvm_llvm_pointer_type(emitter);
    LLVMTypeRef index = tvm_llvm_type(emitter, TVM_INDEX);
    LLVMTypeRef type = LLVMFunctionType(tvm_llvm_type(emitter, TVM_INT32),
                                        TVM_TYPES(pointer, pointer, pointer, index, index),
                                        ENTRY_ARG_COUNT, false);
    LLVMValueRef entry = add_function(emitter, symbol, type);
    LLVMValueRef body = emit_unpacking(emitter, entry, inputs);

    TvmFrame outer = emitter->frame;
    emitter->frame = (TvmFrame){.function = body,
                                .kernel_context = LLVMGetParam(body, BODY_CONTEXT),
                                .bindings = tvm_table(),
                                .sharing = tvm_sharing()};
    begin_function(emitter, body);
    emitter->frame.scratch =
        LLVMBuildLoad2(emitter->builder, pointer,
                       tvm_llvm_context_member(emitter, offsetof(TvmKernelContext, scratch)), "");
    bind_inputs(emitter, inputs);
    emit_tasks(emitter, statement);
    LLVMBuildRet(emitter->builder, tvm_llvm_int32(emitter, TVM_KERNEL_OK));
    emitter->frame = outer;
    return entry;
}

void tvm_emit_kernel(TvmEmitter *emitter, const TvmNode *kernel, const char *symbol) {
    emitter->kernel = tvm_lower_kernel(kernel, tvm_llvm_abilities(emitter));
    tvm_lines_enter_kernel(emitter, symbol);
    emit_entry(emitter, symbol, tvm_kernel_inputs(emitter->kernel), emitter->kernel->body);
}

/* ---- A parallel loop inside a kernel ---- */

static LLVMValueRef pack_buffers(TvmEmitter *emitter, const TvmVector *buffers) {
    LLVMValueRef array =
        tvm_llvm_stack_array(emitter, tvm_llvm_pointer_type(emitter), buffers->count);
    for (int64_t i = 0; i < buffers->count; i++)
        store_slot(emitter, tvm_binding(emitter, buffers->items[i]), array, i);
    return array;
}

static LLVMValueRef pack_scalars(TvmEmitter *emitter, const TvmVector *scalars) {
    LLVMValueRef array =
        tvm_llvm_stack_array(emitter, tvm_llvm_type(emitter, TVM_INDEX), scalars->count);
    for (int64_t i = 0; i < scalars->count; i++) {
        TvmExpr *word = tvm_packed_scalar(tvm_llvm_abilities(emitter), scalars->items[i]);
        store_slot(emitter, tvm_emit_isolated(emitter, word), array, i);
    }
    return array;
}

void tvm_emit_context_call(TvmEmitter *emitter, size_t offset, LLVMValueRef *args, unsigned count) {
    LLVMValueRef function = LLVMBuildLoad2(emitter->builder, tvm_llvm_pointer_type(emitter),
                                           tvm_llvm_context_member(emitter, offset), "");
    LLVMTypeRef type = tvm_llvm_function_type(tvm_llvm_type(emitter, TVM_INT32), args, count);
    LLVMValueRef status = LLVMBuildCall2(emitter->builder, type, function, args, count, "");
    LLVMBasicBlockRef failure = tvm_llvm_block(emitter, "failed");
    LLVMBasicBlockRef success = tvm_llvm_block(emitter, "joined");
    LLVMBuildCondBr(emitter->builder, LLVMBuildIsNull(emitter->builder, status, ""), success,
                    failure);
    tvm_llvm_continue_in(emitter, failure);
    LLVMBuildRet(emitter->builder, status);
    tvm_llvm_continue_in(emitter, success);
}

bool tvm_emit_parallel_loop(TvmEmitter *emitter, const TvmForNode *loop) {
    LLVMBuilderRef builder = emitter->builder;
    TvmInputs inputs;
    if (!tvm_loop_inputs(emitter->kernel, loop, emitter->frame.bindings, &inputs)) return false;

    LLVMBasicBlockRef here = LLVMGetInsertBlock(builder);
    LLVMValueRef tasks_entry = emit_entry(emitter, symbol_after(emitter->frame.function, "tasks"),
                                          inputs, (TvmStmt *)&loop->header);
    LLVMSetLinkage(tasks_entry, LLVMInternalLinkage);
    LLVMPositionBuilderAtEnd(builder, here);
    tvm_lines_enter_statement(emitter, &loop->header);

    LLVMValueRef buffers = pack_buffers(emitter, inputs.buffers);
    LLVMValueRef scalars = pack_scalars(emitter, inputs.scalars);
    LLVMValueRef extent = tvm_emit_isolated(emitter, loop->extent);
    LLVMValueRef tasks =
        tvm_llvm_operation(emitter, "llvm.smax", TVM_VALUES(extent, tvm_llvm_int64(emitter, 0)));
    LLVMValueRef args[] = {emitter->frame.kernel_context, tasks_entry, buffers, scalars, tasks};
    tvm_emit_context_call(emitter, offsetof(TvmKernelContext, parallel), args,
                          sizeof args / sizeof(LLVMValueRef));
    return true;
}
