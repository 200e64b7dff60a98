/* csrc/codegen/llvm/nvptx_stmt.c: a GPU thread's accesses, failures, and work with other threads.
 *
 * Each access is of one element, and says all that is known of its alignment. From that, LLVM's
 * back end joins adjacent ones into vectors of up to 16 bytes. */
#include "codegen/llvm/address.h"
#include "codegen/llvm/nvptx.h"

enum { MMA_A_REGISTERS = 4, MMA_B_REGISTERS = 2, MMA_SUMS = 4 };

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

LLVMValueRef tvm_nvptx_load(TvmEmitter *emitter, const TvmLoadNode *load) {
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

static LLVMValueRef nth(TvmEmitter *emitter, LLVMTypeRef type, LLVMValueRef first, int64_t number) {
    LLVMValueRef distance = tvm_llvm_int32(emitter, number);
    return LLVMBuildInBoundsGEP2(emitter->builder, type, first, &distance, 1, "");
}

/* ---- Failures ---- */

void tvm_nvptx_fail(TvmEmitter *emitter, int status, const char *label,
                    const LLVMValueRef *culprits, LLVMBasicBlockRef next) {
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
                       nth(emitter, LLVMTypeOf(culprits[i]), record, FIRST_CULPRIT + i));
    LLVMBuildBr(builder, end);
    tvm_llvm_continue_in(emitter, end);
    if (!kernel->failed) {
        LLVMBuildRetVoid(builder);
        return;
    }
    LLVMBuildStore(builder, tvm_llvm_int32(emitter, 1), tvm_binding(emitter, kernel->failed));
    LLVMBuildBr(builder, next);
}

/* ---- Warps ---- */

static void emit_shuffle(TvmEmitter *emitter, const TvmShuffleNode *shuffle) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef word = tvm_llvm_type(emitter, TVM_INT32);
    LLVMValueRef value = tvm_emit_expr(emitter, shuffle->value);
    LLVMValueRef lane = LLVMBuildTrunc(builder, tvm_emit_expr(emitter, shuffle->lane), word, "");
    LLVMValueRef all_lanes = tvm_llvm_int32(emitter, -1);
    LLVMValueRef last_lane = tvm_llvm_int32(emitter, TVM_WARP_LANES - 1);
    LLVMValueRef bits = LLVMBuildBitCast(builder, value, word, "");
    bits = tvm_nvptx_call(emitter, "llvm.nvvm.shfl.sync.idx.i32",
                          TVM_VALUES(all_lanes, bits, lane, last_lane));
    store(emitter, shuffle->buffer, shuffle->indices,
          LLVMBuildBitCast(builder, bits, LLVMTypeOf(value), ""));
}

static const TvmLoadNode *element_of(const TvmNode *address) {
    return TVM_CAST(Load, TVM_CAST(Address, address)->element);
}

static LLVMValueRef address_of(TvmEmitter *emitter, const TvmNode *address) {
    return tvm_element_address(emitter, element_of(address)->buffer, element_of(address)->indices);
}

static void load_registers(TvmEmitter *emitter, LLVMTypeRef type, LLVMValueRef first, int count,
                           LLVMValueRef *registers) {
    for (int i = 0; i < count; i++)
        registers[i] = LLVMBuildLoad2(emitter->builder, type, nth(emitter, type, first, i), "");
}

/* LLVM does not know that a whole warp must make this call at one place, and without the attribute
 * may copy it into both sides of a branch that the threads take differently. */
static void store_warp_result(TvmEmitter *emitter, LLVMValueRef registers, LLVMValueRef first) {
    tvm_llvm_add_attribute(emitter, LLVMGetCalledValue(registers), LLVMAttributeFunctionIndex,
                           "convergent");
    for (unsigned i = 0; i < LLVMCountStructElementTypes(LLVMTypeOf(registers)); i++) {
        LLVMValueRef value = LLVMBuildExtractValue(emitter->builder, registers, i, "");
        LLVMBuildStore(emitter->builder, value, nth(emitter, LLVMTypeOf(value), first, i));
    }
}

static void emit_mma(TvmEmitter *emitter, const TvmMmaNode *mma) {
    enum { PAIRS = MMA_A_REGISTERS + MMA_B_REGISTERS };
    bool is_bfloat = element_of(mma->a)->buffer->dtype.code == kDLBfloat;
    LLVMTypeRef word = tvm_llvm_type(emitter, TVM_INT32);
    LLVMValueRef args[PAIRS + MMA_SUMS + 1] = {NULL}, sums = address_of(emitter, mma->c);
    load_registers(emitter, word, address_of(emitter, mma->a), MMA_A_REGISTERS, args);
    load_registers(emitter, word, address_of(emitter, mma->b), MMA_B_REGISTERS,
                   args + MMA_A_REGISTERS);
    load_registers(emitter, tvm_llvm_type(emitter, TVM_FLOAT32), sums, MMA_SUMS, args + PAIRS);
    LLVMTypeRef halves = LLVMVectorType(LLVMHalfTypeInContext(emitter->context), 2);
    for (int i = 0; !is_bfloat && i < PAIRS; i++)
        args[i] = LLVMBuildBitCast(emitter->builder, args[i], halves, "");
    const char *name = is_bfloat ? "llvm.nvvm.mma.m16n8k16.row.col.bf16"
                                 : "llvm.nvvm.mma.m16n8k16.row.col.f32.f32";
    store_warp_result(emitter, tvm_nvptx_call(emitter, name, args), sums);
}

static void emit_load_matrices(TvmEmitter *emitter, const TvmLoadMatricesNode *load) {
    const char *name = load->is_transposed ? "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16"
                                           : "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16";
    LLVMValueRef registers =
        tvm_llvm_operation(emitter, name, TVM_VALUES(address_of(emitter, load->row)));
    store_warp_result(emitter, registers, address_of(emitter, load->to));
}

bool tvm_nvptx_statement(TvmEmitter *emitter, TvmStmt *statement) {
    const TvmStoreNode *plain = TVM_AS(Store, statement);
    if (!plain && !tvm_is_cooperative(statement)) return false;
    tvm_open_region(emitter);
    switch (tvm_kind(statement)) {
    case TVM_NODE_Store:
        store(emitter, plain->buffer, plain->indices, tvm_emit_expr(emitter, plain->value));
        break;
    case TVM_NODE_Barrier:
        tvm_nvptx_call(emitter, "llvm.nvvm.barrier0", (LLVMValueRef[]){NULL});
        break;
    case TVM_NODE_Shuffle: emit_shuffle(emitter, TVM_CAST(Shuffle, statement)); break;
    case TVM_NODE_Mma: emit_mma(emitter, TVM_CAST(Mma, statement)); break;
    case TVM_NODE_LoadMatrices:
        emit_load_matrices(emitter, TVM_CAST(LoadMatrices, statement));
        break;
    default: tvm_raise("cannot generate code for a %s", tvm_kind_name(tvm_kind(statement)));
    }
    tvm_close_region(emitter);
    return true;
}
