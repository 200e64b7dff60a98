/* csrc/codegen/llvm/entry.c: functions that the runtime calls: kernels, and their parallel loops.
 *
 *   entry(context, buffers, scalars, begin, end):
 *       return body(context, begin, end, buffers[0], buffers[1], ..., scalars[0], ...)
 *
 * The body is a function of its own because only an argument can be `noalias`. */
#include "codegen/llvm/emitter.h"

#include "ir/visit.h"
#include "runtime/kernel.h"

enum { ENTRY_CONTEXT, ENTRY_BUFFERS, ENTRY_SCALARS, ENTRY_BEGIN, ENTRY_END, ENTRY_ARG_COUNT };
enum { BODY_CONTEXT, BODY_BEGIN, BODY_END, BODY_FIRST_INPUT };

/* What an entry finds in its two arrays. */
typedef struct Inputs {
    TvmVector *buffers, *scalars;
} Inputs;

static void add_input(Inputs *inputs, const TvmNode *input) {
    tvm_vector_push(TVM_IS(Buffer, input) ? inputs->buffers : inputs->scalars, input);
}

DLDataType tvm_carrier_of(const TvmExpr *scalar) {
    return tvm_is_float(scalar->dtype) ? TVM_FLOAT64 : TVM_INDEX;
}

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
    return function;
}

static void begin_function(TvmEmitter *emitter, LLVMValueRef function) {
    LLVMPositionBuilderAtEnd(emitter->builder,
                             LLVMAppendBasicBlockInContext(emitter->context, function, "start"));
}

static const char *symbol_after(LLVMValueRef function, const char *suffix) {
    size_t length = 0;
    return tvm_format("%s_%s", LLVMGetValueName2(function, &length), suffix);
}

/* Fills in the entry, and declares the body that it calls. */
static LLVMValueRef emit_unpacking(TvmEmitter *emitter, LLVMValueRef entry, Inputs inputs) {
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
    for (int64_t i = 0; i < inputs.scalars->count; i++) {
        const TvmExpr *scalar = inputs.scalars->items[i];
        LLVMValueRef carried = load_slot(emitter, tvm_llvm_type(emitter, tvm_carrier_of(scalar)),
                                         LLVMGetParam(entry, ENTRY_SCALARS), i);
        args[count++] = tvm_emit_cast(emitter, carried, tvm_carrier_of(scalar), scalar->dtype);
    }
    LLVMTypeRef type = tvm_llvm_function_type(tvm_llvm_type(emitter, TVM_INT32), args, count);
    LLVMValueRef body = add_function(emitter, symbol_after(entry, "body"), type);
    LLVMSetLinkage(body, LLVMInternalLinkage);
    LLVMValueRef status = LLVMBuildCall2(emitter->builder, type, body, args, count, "");
    LLVMSetTailCall(status, true);
    LLVMBuildRet(emitter->builder, status);
    return body;
}

static bool may_be_in_place(const TvmPrimFuncNode *kernel, const TvmNode *buffer) {
    for (int64_t i = 0; i < kernel->in_place->count; i++) {
        const TvmInPlaceNode *pair = TVM_CAST(InPlace, tvm_at(kernel->in_place, i));
        if (pair->input == buffer || pair->output == buffer) return true;
    }
    return false;
}

static void bind_inputs(TvmEmitter *emitter, Inputs inputs) {
    LLVMValueRef body = emitter->frame.function;
    unsigned position = BODY_FIRST_INPUT;
    for (int64_t i = 0; i < inputs.buffers->count; i++, position++) {
        const TvmNode *buffer = inputs.buffers->items[i];
        tvm_table_set(emitter->frame.bindings, buffer, LLVMGetParam(body, position));
        if (!may_be_in_place(emitter->kernel, buffer))
            tvm_llvm_add_attribute(emitter, body, position + 1, "noalias"); /* counts from 1 */
    }
    for (int64_t i = 0; i < inputs.scalars->count; i++, position++)
        tvm_table_set(emitter->frame.bindings, inputs.scalars->items[i],
                      LLVMGetParam(body, position));
}

/* The iterations of a parallel loop are the tasks. Any other statement is the only one. */
static void emit_tasks(TvmEmitter *emitter, TvmStmt *statement) {
    LLVMBuilderRef builder = emitter->builder;
    const TvmForNode *loop = TVM_AS(For, statement);
    emitter->frame.is_parallel = loop && loop->kind == TVM_LOOP_PARALLEL;
    if (!emitter->frame.is_parallel) {
        tvm_emit_statement(emitter, statement);
        return;
    }
    LLVMValueRef min = tvm_emit_isolated(emitter, loop->min);
    LLVMValueRef begin = LLVMGetParam(emitter->frame.function, BODY_BEGIN);
    LLVMValueRef end = LLVMGetParam(emitter->frame.function, BODY_END);
    begin = LLVMBuildNSWAdd(builder, min, begin, "");
    tvm_emit_iterations(emitter, loop, begin, LLVMBuildNSWAdd(builder, min, end, ""));
}

static LLVMValueRef emit_entry(TvmEmitter *emitter, const char *symbol, Inputs inputs,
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
                                .emitted = tvm_table()};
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

void tvm_emit_kernel(TvmEmitter *emitter, const TvmPrimFuncNode *kernel, const char *symbol) {
    Inputs inputs = {tvm_vector(), tvm_vector()};
    for (int64_t i = 0; i < kernel->params->count; i++)
        add_input(&inputs, tvm_at(kernel->params, i));
    emitter->kernel = kernel;
    emitter->analyzer = tvm_analyzer();
    emit_entry(emitter, symbol, inputs, kernel->body);
}

/* ---- A parallel loop inside a kernel ---- */

typedef struct Capture {
    const TvmFrame *frame;
    Inputs inputs;
    bool needs_vector; /* which the array of scalars cannot carry */
} Capture;

static void capture_if_bound(TvmNode *node, void *data) {
    Capture *capture = data;
    if (!tvm_table_get(capture->frame->bindings, node)) return;
    if (tvm_vector_find(capture->inputs.scalars, node) < 0) add_input(&capture->inputs, node);
    capture->needs_vector |= node->dtype.lanes > 1;
}

static Capture capture_for(TvmEmitter *emitter, const TvmForNode *loop) {
    Capture capture = {&emitter->frame, {tvm_vector(), tvm_vector()}, false};
    /* The loop need not mention the sizes that place its buffers in the scratch. */
    const TvmArray *params = emitter->kernel->params;
    for (int64_t i = 0; i < params->count; i++)
        if (TVM_IS(Var, tvm_at(params, i))) add_input(&capture.inputs, tvm_at(params, i));
    tvm_walk(&loop->header, capture_if_bound, &capture);
    return capture;
}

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
        const TvmExpr *scalar = scalars->items[i];
        LLVMValueRef value = tvm_binding(emitter, scalar);
        store_slot(emitter, tvm_emit_cast(emitter, value, scalar->dtype, tvm_carrier_of(scalar)),
                   array, i);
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
    Capture capture = capture_for(emitter, loop);
    if (capture.needs_vector) return false;

    LLVMBasicBlockRef here = LLVMGetInsertBlock(builder);
    LLVMValueRef tasks_entry = emit_entry(emitter, symbol_after(emitter->frame.function, "tasks"),
                                          capture.inputs, (TvmStmt *)&loop->header);
    LLVMSetLinkage(tasks_entry, LLVMInternalLinkage);
    LLVMPositionBuilderAtEnd(builder, here);

    LLVMValueRef buffers = pack_buffers(emitter, capture.inputs.buffers);
    LLVMValueRef scalars = pack_scalars(emitter, capture.inputs.scalars);
    LLVMValueRef extent = tvm_emit_isolated(emitter, loop->extent);
    LLVMValueRef tasks =
        tvm_llvm_operation(emitter, "llvm.smax", TVM_VALUES(extent, tvm_llvm_int64(emitter, 0)));
    LLVMValueRef args[] = {emitter->frame.kernel_context, tasks_entry, buffers, scalars, tasks};
    tvm_emit_context_call(emitter, offsetof(TvmKernelContext, parallel), args,
                          sizeof args / sizeof(LLVMValueRef));
    return true;
}
