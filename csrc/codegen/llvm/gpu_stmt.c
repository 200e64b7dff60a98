/* csrc/codegen/llvm/gpu_stmt.c: a GPU thread's accesses, failures, and work with other threads.
 *
 * Each access is of one element, and says all that is known of its alignment. From that, LLVM's
 * back end joins adjacent ones into vectors of up to 16 bytes. */
#include "codegen/llvm/address.h"
#include "codegen/llvm/gpu.h"

/* ---- Accesses ---- */

/* The largest power of two, up to TVM_LAUNCH_ALIGNMENT, that is seen to divide an offset. */
static unsigned known_factor(const TvmExpr *offset) {
    int64_t constant = 0;
    if (tvm_int_value(offset, &constant)) {
        uint64_t bits = (uint64_t)constant | TVM_LAUNCH_ALIGNMENT;
        return (unsigned)(bits & -bits);
    }
    tvm_check_depth();
    if (TVM_IS(Cast, offset) && tvm_is_integer(TVM_CAST(Cast, offset)->value->dtype))
        return known_factor(TVM_CAST(Cast, offset)->value);
    if (!TVM_IS(Add, offset) && !TVM_IS(Sub, offset) && !TVM_IS(Mul, offset)) return 1;
    unsigned a = known_factor(tvm_as_binary(offset)->a), b = known_factor(tvm_as_binary(offset)->b);
    unsigned factor = TVM_IS(Mul, offset) ? a * b : a < b ? a : b;
    return factor < TVM_LAUNCH_ALIGNMENT ? factor : TVM_LAUNCH_ALIGNMENT;
}

static void align(LLVMValueRef access, const TvmNode *buffer, const TvmArray *indices) {
    unsigned bytes = known_factor(tvm_at(indices, 0)) * (buffer->dtype.bits / 8);
    LLVMSetAlignment(access, bytes < TVM_LAUNCH_ALIGNMENT ? bytes : TVM_LAUNCH_ALIGNMENT);
}

LLVMValueRef tvm_gpu_load(TvmEmitter *emitter, const TvmLoadNode *load) {
    DLDataType dtype = load->header.dtype;
    LLVMValueRef value =
        LLVMBuildLoad2(emitter->builder, tvm_llvm_memory_type(emitter, dtype),
                       tvm_element_address(emitter, load->buffer, load->indices), "");
    align(value, load->buffer, load->indices);
    return dtype.code == TVM_DTYPE_BOOL ? LLVMBuildIsNotNull(emitter->builder, value, "") : value;
}

static void store(TvmEmitter *emitter, const TvmNode *buffer, const TvmArray *indices,
                  LLVMValueRef value) {
    LLVMValueRef address = tvm_element_address(emitter, buffer, indices);
    value = tvm_to_memory(emitter, buffer->dtype, value);
    align(LLVMBuildStore(emitter->builder, value, address), buffer, indices);
}

LLVMValueRef tvm_gpu_nth(TvmEmitter *emitter, LLVMTypeRef type, LLVMValueRef first,
                         int64_t number) {
    LLVMValueRef distance = tvm_llvm_int32(emitter, number);
    return LLVMBuildInBoundsGEP2(emitter->builder, type, first, &distance, 1, "");
}

/* ---- Failures ---- */

void tvm_gpu_fail(TvmEmitter *emitter, int status, const char *label, const LLVMValueRef *culprits,
                  LLVMBasicBlockRef next) {
    LLVMBuilderRef builder = emitter->builder;
    const TvmGpuKernel *kernel = emitter->gpu;
    LLVMValueRef record =
        LLVMGetParam(emitter->frame.function, (unsigned)kernel->inputs.buffers->count);
    LLVMValueRef swap =
        LLVMBuildAtomicCmpXchg(builder, record, tvm_llvm_int32(emitter, 0),
                               tvm_llvm_int32(emitter, tvm_gpu_check_number(kernel, status, label)),
                               LLVMAtomicOrderingMonotonic, LLVMAtomicOrderingMonotonic, false);
    LLVMBasicBlockRef first = tvm_llvm_block(emitter, "first"),
                      end = tvm_llvm_block(emitter, "reported");
    LLVMBuildCondBr(builder, LLVMBuildExtractValue(builder, swap, 1, ""), first, end);
    tvm_llvm_continue_in(emitter, first);
    enum { FIRST_CULPRIT = offsetof(TvmLaunchFailure, bad_index) / sizeof(int64_t) };
    for (int i = 0; culprits && i < 2; i++)
        LLVMBuildStore(builder, culprits[i],
                       tvm_gpu_nth(emitter, LLVMTypeOf(culprits[i]), record, FIRST_CULPRIT + i));
    LLVMBuildBr(builder, end);
    tvm_llvm_continue_in(emitter, end);
    if (!kernel->failed) {
        LLVMBuildRetVoid(builder);
        return;
    }
    LLVMBuildStore(builder, tvm_llvm_int32(emitter, 1), tvm_binding(emitter, kernel->failed));
    LLVMBuildBr(builder, next);
}

/* ---- Work with other threads ---- */

static void emit_shuffle(TvmEmitter *emitter, const TvmShuffleNode *shuffle) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef word = tvm_llvm_type(emitter, TVM_INT32);
    LLVMValueRef value = tvm_emit_expr(emitter, shuffle->value);
    LLVMValueRef lane = LLVMBuildTrunc(builder, tvm_emit_expr(emitter, shuffle->lane), word, "");
    LLVMValueRef bits =
        emitter->isa->shuffle(emitter, LLVMBuildBitCast(builder, value, word, ""), lane);
    store(emitter, shuffle->buffer, shuffle->indices,
          LLVMBuildBitCast(builder, bits, LLVMTypeOf(value), ""));
}

bool tvm_gpu_statement(TvmEmitter *emitter, TvmStmt *statement) {
    const TvmStoreNode *plain = TVM_AS(Store, statement);
    if (!plain && !tvm_is_cooperative(statement)) return false;
    tvm_open_region(emitter);
    switch (tvm_kind(statement)) {
    case TVM_NODE_Store:
        store(emitter, plain->buffer, plain->indices, tvm_emit_expr(emitter, plain->value));
        break;
    case TVM_NODE_Barrier: emitter->isa->barrier(emitter); break;
    case TVM_NODE_Shuffle: emit_shuffle(emitter, TVM_CAST(Shuffle, statement)); break;
    case TVM_NODE_Mma:
    case TVM_NODE_LoadMatrices: emitter->isa->use_tensor_cores(emitter, statement); break;
    default: tvm_raise("cannot generate code for a %s", tvm_kind_name(tvm_kind(statement)));
    }
    tvm_close_region(emitter);
    return true;
}
