/* csrc/codegen/llvm/stmt.c: statements as blocks and branches. */
#include "codegen/llvm/address.h"
#include "codegen/llvm/gpu.h"

#include <string.h>

/* An innermost loop with this many multiply-adds is a tile's, and starts on a cache line. */
enum { HOT_LOOP_MULTIPLY_ADDS = 4, HOT_LOOP_ALIGNMENT = 64 };

static void align_loop(TvmEmitter *emitter, LLVMValueRef back_edge) {
    /* There LLVM aborts on padding, as it cannot then tell the function's length. */
    TvmMachine machine = tvm_machine_of(emitter->target);
    if (tvm_machine_is_of_family(machine, "aarch64") && strstr(machine.triple, "-windows")) return;
    tvm_llvm_hint_loop(emitter, back_edge, "llvm.loop.align", HOT_LOOP_ALIGNMENT);
}

static void emit_with_binding(TvmEmitter *emitter, const TvmNode *unique, LLVMValueRef value,
                              TvmStmt *body) {
    tvm_table_set(emitter->frame.bindings, unique, value);
    tvm_emit_statement(emitter, body);
    tvm_table_set(emitter->frame.bindings, unique, NULL);
}

/* A 32-bit processor would take two registers, and twice the instructions, for an int64. */
static bool has_narrow_counter(const TvmEmitter *emitter, const TvmForNode *loop) {
    int64_t min = 0, extent = 0;
    return LLVMPointerSize(LLVMGetModuleDataLayout(emitter->module)) == sizeof(int32_t) &&
           tvm_int_value(loop->min, &min) && tvm_int_value(loop->extent, &extent) && min >= 0 &&
           extent >= 0 && extent <= INT32_MAX - min;
}

/* The test is at the bottom, so that LLVM may hoist loads out of the body without rotating it. */
void tvm_emit_iterations(TvmEmitter *emitter, const TvmForNode *loop, LLVMValueRef begin,
                         LLVMValueRef end) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
    LLVMBasicBlockRef body = tvm_llvm_block(emitter, "loop");
    LLVMBasicBlockRef after = tvm_llvm_block(emitter, "done");
    LLVMTypeRef wide = LLVMTypeOf(begin);
    if (has_narrow_counter(emitter, loop)) {
        begin = LLVMBuildTrunc(builder, begin, tvm_llvm_type(emitter, TVM_INT32), "");
        end = LLVMBuildTrunc(builder, end, LLVMTypeOf(begin), "");
    }
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntSLT, begin, end, ""), body, after);
    tvm_llvm_continue_in(emitter, body);
    LLVMValueRef counter = LLVMBuildPhi(builder, LLVMTypeOf(begin), "");
    LLVMAddIncoming(counter, &begin, &before, 1);

    emitter->multiply_adds = 0;
    emit_with_binding(emitter, loop->var, LLVMBuildZExtOrBitCast(builder, counter, wide, ""),
                      loop->body);

    tvm_lines_enter_statement(emitter, &loop->header);
    LLVMValueRef next =
        LLVMBuildNSWAdd(builder, counter, tvm_llvm_integer(LLVMTypeOf(counter), 1), "");
    LLVMBasicBlockRef last = LLVMGetInsertBlock(builder);
    LLVMAddIncoming(counter, &next, &last, 1);
    LLVMValueRef back_edge =
        LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntNE, next, end, ""), body, after);
    if (emitter->multiply_adds >= HOT_LOOP_MULTIPLY_ADDS && !emitter->gpu)
        align_loop(emitter, back_edge);
    emitter->multiply_adds = 0;
    tvm_llvm_continue_in(emitter, after);
}

static void emit_for(TvmEmitter *emitter, const TvmForNode *loop) {
    if (loop->kind == TVM_LOOP_PARALLEL && !emitter->frame.is_parallel &&
        tvm_emit_parallel_loop(emitter, loop))
        return;
    LLVMValueRef begin = tvm_emit_isolated(emitter, loop->min);
    LLVMValueRef extent = tvm_emit_isolated(emitter, loop->extent);
    tvm_emit_iterations(emitter, loop, begin, LLVMBuildNSWAdd(emitter->builder, begin, extent, ""));
}

static void emit_while(TvmEmitter *emitter, const TvmWhileNode *loop) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMBasicBlockRef test = tvm_llvm_block(emitter, "while");
    LLVMBasicBlockRef body = tvm_llvm_block(emitter, "loop");
    LLVMBasicBlockRef after = tvm_llvm_block(emitter, "done");
    LLVMBuildBr(builder, test);
    tvm_llvm_continue_in(emitter, test);
    LLVMBuildCondBr(builder, tvm_emit_isolated(emitter, loop->condition), body, after);
    tvm_llvm_continue_in(emitter, body);
    tvm_emit_statement(emitter, loop->body);
    LLVMBuildBr(builder, test);
    tvm_llvm_continue_in(emitter, after);
}

static void emit_let(TvmEmitter *emitter, const TvmLetNode *let) {
    emit_with_binding(emitter, let->var, tvm_emit_isolated(emitter, let->value), let->body);
}

static void emit_if(TvmEmitter *emitter, const TvmIfNode *branch) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef condition = tvm_emit_isolated(emitter, branch->condition);
    LLVMBasicBlockRef then = tvm_llvm_block(emitter, "then");
    LLVMBasicBlockRef join = tvm_llvm_block(emitter, "join");
    LLVMBasicBlockRef otherwise = branch->if_false ? tvm_llvm_block(emitter, "else") : join;
    LLVMBuildCondBr(builder, condition, then, otherwise);
    tvm_llvm_continue_in(emitter, then);
    tvm_emit_statement(emitter, branch->if_true);
    LLVMBuildBr(builder, join);
    if (branch->if_false) {
        tvm_llvm_continue_in(emitter, otherwise);
        tvm_emit_statement(emitter, branch->if_false);
        LLVMBuildBr(builder, join);
    }
    tvm_llvm_continue_in(emitter, join);
}

/* Each Allocate has an array of its own, since copies of a tile may be cut into registers
 * differently. Marking their lives lets those that stay in memory share it. */
static void emit_on_stack(TvmEmitter *emitter, const TvmAllocateNode *allocate, int64_t elements) {
    DLDataType dtype = allocate->buffer->dtype;
    LLVMValueRef array =
        tvm_llvm_stack_array(emitter, tvm_llvm_memory_type(emitter, dtype), elements);
    LLVMSetAlignment(array, emitter->gpu ? TVM_LAUNCH_ALIGNMENT : TVM_ALIGNMENT);
    LLVMTypeRef *overloads = TVM_TYPES(LLVMTypeOf(array));
    int64_t bytes = elements * (dtype.bits / 8);
    LLVMValueRef *args = TVM_VALUES(tvm_llvm_int64(emitter, bytes), array);
    if (TVM_CAST(Buffer, allocate->buffer)->scope == TVM_SCOPE_REGISTER && !emitter->gpu)
        tvm_emit_room_for_tile(emitter, bytes);
    tvm_llvm_intrinsic(emitter, "llvm.lifetime.start", overloads, args);
    emit_with_binding(emitter, allocate->buffer, array, allocate->body);
    tvm_llvm_intrinsic(emitter, "llvm.lifetime.end", overloads, args);
}

static void emit_in_scratch(TvmEmitter *emitter, const TvmAllocateNode *allocate, TvmExpr *offset) {
    LLVMValueRef bytes =
        tvm_emit_isolated(emitter, tvm_lower_expr(offset, tvm_llvm_abilities(emitter)));
    LLVMValueRef address = LLVMBuildGEP2(emitter->builder, LLVMInt8TypeInContext(emitter->context),
                                         emitter->frame.scratch, &bytes, 1, "");
    emit_with_binding(emitter, allocate->buffer, address, allocate->body);
}

static void emit_allocate(TvmEmitter *emitter, const TvmAllocateNode *allocate) {
    TvmFootprint outside = emitter->footprint;
    TvmPlacement placement = emitter->gpu ? (TvmPlacement){NULL, tvm_gpu_elements(allocate->buffer)}
                                          : tvm_place_buffer(&emitter->footprint, allocate->buffer);
    if (placement.scratch_offset)
        emit_in_scratch(emitter, allocate, placement.scratch_offset);
    else
        emit_on_stack(emitter, allocate, placement.stack_elements);
    emitter->footprint = outside;
}

static void emit_prefetch(TvmEmitter *emitter, const TvmPrefetchNode *prefetch) {
    tvm_open_region(emitter);
    LLVMValueRef address = tvm_element_address(emitter, prefetch->buffer, prefetch->indices);
    tvm_close_region(emitter);
    LLVMValueRef for_reading = tvm_llvm_int32(emitter, 0), of_data = tvm_llvm_int32(emitter, 1);
    LLVMValueRef locality = tvm_llvm_int32(emitter, prefetch->locality);
    tvm_llvm_operation(emitter, "llvm.prefetch",
                       TVM_VALUES(address, for_reading, locality, of_data));
}

void tvm_emit_statement(TvmEmitter *emitter, TvmStmt *statement) {
    tvm_check_depth();
    tvm_lines_enter_statement(emitter, statement);
    if (emitter->gpu && tvm_gpu_statement(emitter, statement)) return;
    switch (tvm_kind(statement)) {
    case TVM_NODE_Store: tvm_emit_store(emitter, TVM_CAST(Store, statement)); break;
    case TVM_NODE_For: emit_for(emitter, TVM_CAST(For, statement)); break;
    case TVM_NODE_Prefetch: emit_prefetch(emitter, TVM_CAST(Prefetch, statement)); break;
    case TVM_NODE_Evaluate: tvm_emit_isolated(emitter, TVM_CAST(Evaluate, statement)->value); break;
    case TVM_NODE_While: emit_while(emitter, TVM_CAST(While, statement)); break;
    case TVM_NODE_AtomicAdd: tvm_emit_atomic_add(emitter, TVM_CAST(AtomicAdd, statement)); break;
    case TVM_NODE_Assert: tvm_emit_assert(emitter, TVM_CAST(Assert, statement)); break;
    case TVM_NODE_Let: emit_let(emitter, TVM_CAST(Let, statement)); break;
    case TVM_NODE_If: emit_if(emitter, TVM_CAST(If, statement)); break;
    case TVM_NODE_Allocate: emit_allocate(emitter, TVM_CAST(Allocate, statement)); break;
    case TVM_NODE_Seq: {
        const TvmArray *statements = TVM_CAST(Seq, statement)->statements;
        for (int64_t i = 0; i < statements->count; i++)
            tvm_emit_statement(emitter, tvm_at(statements, i));
        break;
    }
    default: tvm_raise("cannot generate code for a %s", tvm_kind_name(tvm_kind(statement)));
    }
}
